"""The planted sampler: choose the truth, lay a chain that implies it, then reveal other facts around it.

Every fact is read off real intervals, so the facts are consistent by construction. Each event has a
level, the chain runs through the levels 0 to `hops`, and no fact skips a level, so none shortens it.
"""

import itertools
from dataclasses import dataclass
from functools import lru_cache
from random import Random

from tracegym.generators.interval.algebra import NAME, RELATIONS, Span, converse, relate, with_converses
from tracegym.generators.interval.chains import Chains
from tracegym.generators.interval.difficulty import FEWEST_EVENTS, WEIGHT, Target
from tracegym.generators.interval.network import Fact, Network
from tracegym.generators.interval.proof import Claim, find_proof
from tracegym.generators.interval.questions import truth_and_foil
from tracegym.generators.interval.routes import Route
from tracegym.generators.interval.timeline import Timeline

# A relation is used as a truth if a fixed trial plants it this often. A real draw may then try so many
# times that it cannot fail in practice.
_TRIAL_SUCCESSES = 3
_TRIAL_ATTEMPTS = 100
_ATTEMPTS = 100_000
_DECOYS = 2  # One hangs on each asked event.
_USABLE_TOLERANCE = 0.99  # The rest is for the rounding of the reported score.


@dataclass(frozen=True)
class Planting:
    """A graph whose question is about the events 0 and `hops`."""

    facts: list[Fact]
    network: Network
    truth: int
    foil: int
    proof: list[Claim]
    routes: list[Route]
    """Those that it was built around, from the first asked event to the second."""


@dataclass(frozen=True)
class _Tree:
    """Real intervals, each but the first hung by one fact on an earlier one. The first facts are the chain."""

    spans: list[Span]
    levels: list[int]
    facts: list[Fact]

    def holds(self) -> bool:
        """False where intervals nest so deeply that rounding merged two endpoints."""
        spans = self.spans
        return all(relate(spans[u], spans[v]) == relation for u, relation, v in self.facts)


class Planter:
    def __init__(self, target: Target, hops: int, open_questions: bool) -> None:
        self.hops = hops
        self._target = target
        self._size = target.size()
        self._weight = target.weight()
        self._allowed = with_converses(target.relations)
        preferences = target.preferences(self._allowed)
        self._links = list(preferences)
        self._cumulative_preferences = list(itertools.accumulate(preferences.values()))
        self._chains = Chains(hops, preferences)
        plantable = [relation for relation in RELATIONS if self._can_plant(relation, open_questions)]
        allowed = [relation for relation in plantable if relation & self._allowed]
        self.truths = allowed if len(allowed) > 1 else plantable
        """The relations that questions ask about. Two are needed."""

    def draw(self, rng: Random, settled: bool) -> Planting:
        """If not `settled`, the facts allow the truth without implying it."""
        truth, foil = truth_and_foil(rng, self.truths)
        for _ in range(_ATTEMPTS):
            if planting := self._attempt(rng, truth, foil, settled):
                return planting
        raise RuntimeError(f"{NAME[truth]} passed its trial, yet could not be planted")

    def _can_plant(self, truth: int, open_questions: bool) -> bool:
        if truth not in self._chains.outcomes or not self._passes_trial(truth, settled=True):
            return False
        return not open_questions or self._passes_trial(truth, settled=False)

    def _passes_trial(self, truth: int, settled: bool) -> bool:
        rng = Random(truth)
        successes = 0
        for _ in range(_TRIAL_ATTEMPTS):
            if self._attempt(rng, truth, converse(truth), settled):
                successes += 1
            if successes == _TRIAL_SUCCESSES:
                return True
        return False

    def _attempt(self, rng: Random, truth: int, foil: int, settled: bool) -> Planting | None:
        chain = self._draw_chain(rng, truth, foil, settled)
        if chain is None:
            return None
        tree = self._lay_tree(rng, chain, foil)
        if not tree.holds():
            return None
        facts = list(tree.facts)
        network = Network(self._size, facts)
        if not self._reveal(rng, facts, network, self._hidden_facts(tree, truth | foil), settled):
            return None
        proof = find_proof(network, facts[: self.hops], (0, self.hops)) if settled else []
        routes = [Route(tuple(range(self.hops + 1)), tuple(chain))]
        return None if proof is None else Planting(facts, network, truth, foil, proof, routes)

    def _draw_chain(self, rng: Random, truth: int, foil: int, settled: bool) -> list[int] | None:
        if settled:
            outcomes = [truth]
        else:
            outcomes = [outcome for outcome in self._chains.outcomes if outcome & truth and outcome != truth]
        if not outcomes:
            return None
        chain = self._chains.draw(rng, rng.choice(outcomes))
        room_for_decoys = self._size >= self.hops + 1 + _DECOYS
        if settled and not room_for_decoys and foil not in chain and converse(foil) not in chain:
            return self._chains.draw(rng, truth)  # A second draw favours a chain that uses the foil itself.
        return chain

    def _lay_tree(self, rng: Random, chain: list[int], foil: int) -> _Tree:
        """The chain, and each other event hung on an earlier one.

        The first to be hung are the pieces of a chain that would imply the foil, with its end links on
        the two asked events. The facts near the question then suggest the foil as much as the truth.
        """
        hops = self.hops
        decoy = self._chains.draw(rng, foil) if foil in self._chains.outcomes else []
        decoy_ends = [(0, decoy[0]), (hops, converse(decoy[-1]))] if decoy else []
        rng.shuffle(decoy_ends)
        branches = [*enumerate(chain), *decoy_ends]
        fillers = iter(decoy[1:-1] + rng.choices(self._links, cum_weights=self._cumulative_preferences, k=self._size))
        timeline = Timeline(rng)
        levels = [0]
        facts = []
        for event in range(1, self._size):
            if event <= len(branches):
                anchor, relation = branches[event - 1]
            else:
                anchor = self._draw_anchor(rng, event)
                relation = next(fillers)
            timeline.place(anchor, relation)
            facts.append((anchor, relation, event))
            if event <= hops:
                levels.append(event)
            else:  # Near its anchor's, and strictly between those of the asked events.
                levels.append(min(max(levels[anchor] + rng.randint(-1, 1), 1), hops - 1))
        return _Tree(timeline.spans, levels, facts)

    def _draw_anchor(self, rng: Random, event: int) -> int:
        """Any earlier event but the two asked ones."""
        anchor = 1 + int(rng.random() * (event - 2))
        return anchor + 1 if anchor >= self.hops else anchor

    def _hidden_facts(self, tree: _Tree, rivals: int) -> list[Fact]:
        """True facts that may be added. None tips the balance between the rivals at an asked event."""
        spans = tree.spans
        levels = tree.levels
        asked = (0, self.hops)
        allowed = self._allowed
        allowed_near_question = allowed & ~with_converses(rivals)
        hidden = []
        for anchor, _, v in tree.facts:
            for u in range(v):
                if u != anchor and -1 <= levels[u] - levels[v] <= 1:
                    relation = relate(spans[u], spans[v])
                    if relation & (allowed_near_question if u in asked or v in asked else allowed):
                        hidden.append((u, relation, v))
        return hidden

    def _reveal(self, rng: Random, facts: list[Fact], network: Network, hidden: list[Fact], settled: bool) -> bool:
        """Add facts, light or heavy as the difficulty needs. Say whether it ends within the tolerance."""
        wanted = self._weight
        count = self._target.draw_fact_count(rng, self._size)
        margin = self._target.tolerance * wanted * _USABLE_TOLERANCE
        heavy = [fact for fact in hidden if WEIGHT[fact[1]] > wanted]
        light = [fact for fact in hidden if WEIGHT[fact[1]] <= wanted]
        excess = sum([WEIGHT[relation] - wanted for _, relation, _ in facts])
        while len(facts) < count and (heavy or light):
            needed, other = (light, heavy) if excess > 0 else (heavy, light)
            pool = needed or other
            fact = pool.pop(int(rng.random() * len(pool)))
            weight = WEIGHT[fact[1]]
            # Once the needed kind has run out, the other may use up half of the margin.
            if not needed and abs(excess + weight - wanted) > margin * len(facts) / 2:
                break
            if settled or self._stays_open(network, fact):
                network.add(*fact)
                facts.append(fact)
                excess += weight - wanted
        return self._size == FEWEST_EVENTS or abs(excess) <= margin * len(facts)

    def _stays_open(self, network: Network, fact: Fact) -> bool:
        before = network.between(0, self.hops)
        trial = network.copy()
        trial.add(*fact)
        return before not in NAME and trial.between(0, self.hops) == before


@lru_cache(maxsize=256)
def planter(target: Target, hops: int, open_questions: bool) -> Planter | None:
    """The sampler for these knobs, or None if they cannot be met."""
    if hops >= target.size():
        return None
    found = Planter(target, hops, open_questions)
    return found if len(found.truths) > 1 else None
