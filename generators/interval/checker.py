"""Hold a trace to both standards: valid (the paper's) and proved (ours)."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from tracegym.core.errors import brief
from tracegym.generators.fields import Names
from tracegym.generators.interval.algebra import ALL, EQUALS, converse, read_claim, spell
from tracegym.generators.interval.network import Fact, Network
from tracegym.generators.interval.proof import (
    Claim,
    Known,
    find_proof,
    known_from,
    learn,
    one_round,
    shortest_chain,
    without_spare_steps,
)
from tracegym.generators.interval.questions import ANY, decision
from tracegym.generators.interval.routes import Route, composed, two_routes
from tracegym.generators.task import BadStep, Check, Step

_LOOP = 4  # An unfinished trace that derives a step and states it this often is looping, and earns nothing.
_ARTICLE = "the "


class Checker:
    """Knows only the givens, so a reply gets one verdict whether its problem was drawn or loaded."""

    def __init__(self, events: Sequence[str], facts: Sequence[Fact], question: Fact, network: Network) -> None:
        self._events = events
        self._facts = facts
        self._network = network
        self._names = Names(events)
        self._numbers = {name: number for number, name in enumerate(events)}
        self._lhs, self._asked, self._rhs = question
        self._pair = (self._lhs, self._rhs)
        self._given: Known = {event: {} for event in range(len(events))} | known_from(facts)

    @cached_property
    def proof(self) -> list[Claim]:
        """The proof that a search of the facts finds. There is none if they leave the question open."""
        if not self._settles(self._network.between(*self._pair)):
            return []
        return without_spare_steps(self._facts, find_proof(self._network, self._facts, self._pair) or [])

    def check(self, steps: Sequence[Step]) -> Check:
        claims = [self.read_step(step) for step in steps]
        readable = [claim for claim in claims if claim]
        known = {event: row.copy() for event, row in self._given.items()}
        bad_step, idle_steps, weak_steps = self._follow(steps, claims, known)
        settled = self._settles(known[self._lhs].get(self._rhs, ALL))
        conclusion = self._conclusion(readable)
        complete = bad_step is None and settled and conclusion is not None
        looping = not complete and self._loops(readable)
        all_readable = len(readable) == len(steps)
        between = self._network.between
        return Check(
            valid=bool(steps) and all_readable and all(relations == between(u, v) for u, relations, v in readable),
            complete=complete,
            progress=0.0 if looping else self._progress(known, settled),
            conclusion=conclusion if all_readable and (complete or self._reaches_the_question(readable)) else None,
            bad_step=bad_step,
            invented=any(not claim and None not in step.values() for step, claim in zip(steps, claims, strict=True)),
            stagnant=all_readable and all(self._given[u].get(v) == relations for u, relations, v in readable),
            idle_steps=idle_steps,
            weak_steps=tuple(weak_steps),
        )

    def read_step(self, step: Step) -> Claim | None:
        u = self._event(step["lhs"])
        v = self._event(step["rhs"])
        relations = read_claim(step["rel"])
        if u is None or v is None or not relations:
            return None
        return u, relations, v

    def _event(self, value: object) -> int | None:
        if isinstance(value, str) and value in self._numbers:
            return self._numbers[value]
        name = self._names.find(value)
        if name is None and isinstance(value, str) and value[: len(_ARTICLE)].lower() == _ARTICLE:
            name = self._names.find(value[len(_ARTICLE) :])
        return None if name is None else self._numbers[name]

    def _follow(
        self, steps: Sequence[Step], claims: Sequence[Claim | None], known: Known
    ) -> tuple[BadStep | None, int, list[int]]:
        """Add to `known` up to the first unjustified step. Return that step, and the idle and weak ones before it."""
        idle_steps = 0
        weak_steps: list[int] = []
        for number, claim in enumerate(claims, 1):
            if claim is None:
                return self._misread(number, steps[number - 1]), idle_steps, weak_steps
            u, relations, v = claim
            earlier = EQUALS if u == v else known[u].get(v, ALL)
            if not earlier & ~relations:  # It adds nothing. Restating what is known is not counted as idle.
                if (relations != earlier or relations == ALL) and not self._denies_the_question(claim):
                    idle_steps += 1
                continue
            derivable = EQUALS if u == v else one_round(known, u, v)
            if derivable & ~relations:
                contradicts_a_step = not earlier & relations and v in known[u] and v not in self._given[u]
                if contradicts_a_step:  # Trying relations in turn: the lucky one is withdrawn.
                    del known[u][v]
                    del known[v][u]
                return self._unjustified(number, claim, derivable), idle_steps, weak_steps
            if earlier & relations != derivable:
                weak_steps.append(number)
            learn(known, u, earlier & relations, v)
        return None, idle_steps, weak_steps

    def _misread(self, number: int, step: Step) -> BadStep:
        if None in step.values():
            return BadStep(number, "unreadable", "a step needs lhs, rel and rhs")
        for side in ("lhs", "rhs"):
            if self._event(step[side]) is None:
                return BadStep(number, "invented", f"there is no event {brief(step[side])}")
        return BadStep(number, "invented", f"there is no relation {brief(step['rel'])}")

    def _unjustified(self, number: int, claim: Claim, derivable: int) -> BadStep:
        u, relations, v = claim
        true = self._network.between(u, v)
        claimed = self._in_words(u, relations, v)
        if true & ~relations:
            return BadStep(number, "false", f"it claims {claimed}, but the facts give {self._in_words(u, true, v)}")
        reason = f"{claimed} is true, but one composition gives only {self._in_words(u, derivable, v)}"
        return BadStep(number, "unjustified", reason)

    def _in_words(self, u: int, relations: int, v: int) -> str:
        spelt = "(any relation)" if relations == ALL else spell(relations)
        return f"{self._events[u]} {spelt} {self._events[v]}"

    def _settles(self, relations: int) -> bool:
        return decision(self._asked, relations) is not None

    def _denies_the_question(self, claim: Claim) -> bool:
        """Such a step is the answer NO in other words."""
        return claim == (self._lhs, ALL & ~self._asked, self._rhs) and self._asked != ANY

    def _reaches_the_question(self, claims: Sequence[Claim]) -> bool:
        """Whether steps, true or not, join the asked pair. Each can join only two events that a third links."""
        linked = {event: set(row) for event, row in self._given.items()}
        for u, _, v in claims:
            if not linked[u].isdisjoint(linked[v]):
                linked[u].add(v)
                linked[v].add(u)
        return self._rhs in linked[self._lhs]

    def _conclusion(self, claims: Sequence[Claim]) -> str | None:
        """What the trace's claims about the asked pair say, taken together. A later one overrules."""
        believed = ALL
        for u, relations, v in claims:
            if (u, v) == self._pair:
                claimed = relations
            elif (v, u) == self._pair:
                claimed = converse(relations)
            else:
                continue
            believed = believed & claimed if believed & claimed else claimed
        return decision(self._asked, believed)

    def _loops(self, claims: Sequence[Claim]) -> bool:
        derived = Counter(_lower_event_first(u, relations, v) for u, relations, v in claims if v not in self._given[u])
        return max(derived.values(), default=0) >= _LOOP

    def _progress(self, known: Known, settled: bool) -> float:
        """Along the two routes of a deep problem. Otherwise along `proof` or any chain that settles the question."""
        if known == self._given:
            return 0.0
        if settled:  # Only the final answer is left.
            return 1 - 1 / max(len(self.proof) + 1, 2)
        if self._two_routes:
            return self._share_of_routes(known)
        return max(self._share_of_proof(known), self._share_of_chain(known))

    @cached_property
    def _two_routes(self) -> list[Route]:
        return two_routes(self._given, self._pair) if self.proof else []

    def _share_of_routes(self, known: Known) -> float:
        """By how much two routes that are needed together have become shorter, each from either end."""
        first, second = self._two_routes
        links = len(first.links) + len(second.links)
        left = self._links_left(known, first, second) + self._links_left(known, second, first)
        steps = links - 3  # Each route comes down to two links, and one step joins them.
        return min(links - left, steps - 0.5) / (steps + 1)  # That step is still to come.

    def _links_left(self, known: Known, route: Route, other: Route) -> int:
        truth = self._network.between(*self._pair)
        by_other = composed(other.links)
        on_route = {u: {v: claim for v, claim in known[u].items() if v in route.events} for u in route.events}

        def does_its_part(relations: int) -> bool:
            return relations & by_other == truth or self._settles(relations)

        return shortest_chain(on_route, self._pair, does_its_part, limit=len(route.links)) or len(route.links)

    def _share_of_proof(self, known: Known) -> float:
        done = sum(not known[u].get(v, ALL) & ~relations for u, relations, v in self.proof)
        return done / (len(self.proof) + 1)

    def _share_of_chain(self, known: Known) -> float:
        """By how much the shortest chain that settles the question has become shorter."""
        needed = self._links_needed
        if needed is None:
            return 0.0
        left = shortest_chain(known, self._pair, self._settles, limit=needed - 1)
        return 0.0 if left is None else (needed - left) / needed

    @cached_property
    def _links_needed(self) -> int | None:
        return shortest_chain(self._given, self._pair, self._settles, limit=len(self._events))


def _lower_event_first(u: int, relations: int, v: int) -> Claim:
    return (u, relations, v) if u < v else (v, converse(relations), u)
