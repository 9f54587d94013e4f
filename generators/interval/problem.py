"""An interval problem: events, facts about pairs of them, and a question about one pair."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any

from tracegym.core.errors import UserError, brief, located, unknown
from tracegym.core.options import convert
from tracegym.generators.fields import Names, field, label
from tracegym.generators.interval import wording
from tracegym.generators.interval.algebra import NAME, NAMES, converse, read_relations, spell
from tracegym.generators.interval.checker import ANY, Checker, decision
from tracegym.generators.interval.difficulty import ALPHA, score
from tracegym.generators.interval.network import Fact, Network
from tracegym.generators.interval.proof import Claim, distance, find_proof, known_from, without_spare_steps
from tracegym.generators.task import NO, UNSURE, YES, Check, Problem, Step

MOST_EVENTS = 200  # The search for a reference proof grows with the cube of this.


class IntervalProblem(Problem):
    step_fields = ("lhs", "rel", "rhs")
    step_help = (
        'A step claims that event "lhs" has the relation "rel" to event "rhs". Where several relations '
        'remain possible, give them all, as in "before|meets". Each step must follow from facts and earlier '
        "steps that link its two events through a third. End with the two events of the question."
    )

    def __init__(
        self,
        events: Sequence[str],
        facts: Sequence[Fact],
        question: Fact,
        network: Network,
        *,
        unsure: bool = False,
        proof: list[Claim] | None = None,
        hops: int | None = None,
        alpha: float = ALPHA,
    ) -> None:
        """`unsure` offers Unsure as an answer. A sampler that knows the `proof` and `hops` passes them."""
        self.events, self.facts, self.question, self.network = events, facts, question, network
        self._proof, self._hops = proof, hops
        self.answer = decision(question[1], network.between(question[0], question[2])) or UNSURE
        self.unsure = unsure or self.answer == UNSURE
        self.choices = (NAMES if question[1] == ANY else (YES, NO)) + (UNSURE,) * self.unsure
        self.difficulty = round(score(len(events), [fact[1] for fact in facts], alpha), 2)
        self._worded = [[events[u], NAME[relation], events[v]] for u, relation, v in facts]
        self._asked = [events[question[0]], NAME.get(question[1], "?"), events[question[2]]]

    @classmethod
    def load(cls, data: Mapping[str, Any]) -> "IntervalProblem":
        stated = [_triple(fact) for fact in field(data, "facts", list | tuple)]
        lhs, asked, rhs = _triple(field(data, "question", list | tuple | dict))
        listed = field(data, "events", list | tuple) if data.get("events") else [e for f in stated for e in f[::2]]
        events = list(dict.fromkeys(map(label, listed)))
        if len(events) > MOST_EVENTS:
            raise UserError(f"the problem has {len(events)} events, and the limit is {MOST_EVENTS}")
        names, numbers = Names(events), {name: number for number, name in enumerate(events)}

        def event(value: Any) -> int:
            if (name := names.find(value)) is None:
                raise unknown("event", value, events)
            return numbers[name]

        network = Network(len(events))
        facts: list[Fact] = []
        for a, name, b in stated:
            try:
                u, _, v = fact = event(a), _relation(name), event(b)
                if not network.add(*fact):
                    allowed = f"{events[u]} {spell(network.between(u, v))} {events[v]}"
                    raise UserError(f"the facts contradict each other: the earlier ones give {allowed}")
            except UserError as error:
                raise UserError(f"fact {len(facts) + 1} {brief([a, name, b])}: {error}") from None
            facts.append(fact)
        with located("question"):
            question = event(lhs), ANY if asked in ("?", None) else _relation(asked), event(rhs)
            if question[0] == question[2]:
                raise UserError("it must be about two different events")
        with located("unsure"):
            unsure = convert(data.get("unsure") or False, bool)
        return cls(events, facts, question, network, unsure=unsure)

    def data(self) -> dict[str, Any]:
        events = sorted(self.events, key=lambda name: (len(name) == 2, name))
        return {"events": events, "facts": self._worded, "question": self._asked} | (
            {"unsure": True} if self.unsure else {}
        )

    def details(self) -> dict[str, Any]:
        return {"hops": self._hops or distance(known_from(self.facts), self.question[::2])}

    def statement(self, style: str) -> str:
        return wording.statement(style, self._worded, self._asked)

    def prompt(self, style: str, reply: str) -> str:
        if style != "plain":
            return super().prompt(style, reply)
        # Plain English has no sections and no example, and names the relations only if the reply must.
        request = self.request(reply)
        glossary = [wording.GLOSSARY] if reply == "trace" or self.question[1] == ANY else []
        return "\n\n".join([self.statement(style), *glossary, request + f"\n{self.step_help}" * (reply == "trace")])

    def answer_help(self) -> str:
        settled = "the name of one Allen relation" if self.question[1] == ANY else "YES or NO"
        return settled + " (or Unsure if the facts leave it open)" * self.unsure

    def example(self) -> Problem:
        return _example(self.question[1] == ANY)

    def read_answer(self, text: str) -> str | None:
        """Unsure is understood even where it is not offered: it is then a reply that declines to answer."""
        if text.casefold() == "unsure":
            return UNSURE
        return NAME.get(read_relations(text)) if self.question[1] == ANY else super().read_answer(text)

    def commits(self, answer: str) -> bool:
        return answer in self.choices

    def has_proof(self) -> bool:
        return self.answer != UNSURE

    @cached_property
    def proof(self) -> list[Claim]:
        if self._proof is not None or self.answer == UNSURE:
            return self._proof or []
        return without_spare_steps(self.facts, find_proof(self.network, self.facts, self.question[::2]) or [])

    def trace(self) -> list[Step]:
        # The last step faces the way that the question does.
        facing = [(v, converse(r), u) if (v, u) == self.question[::2] else (u, r, v) for u, r, v in self.proof]
        return [{"lhs": self.events[u], "rel": spell(r), "rhs": self.events[v]} for u, r, v in facing]

    @cached_property
    def _checker(self) -> Checker:
        return Checker(self.events, self.facts, self.question, self.network, lambda: self.proof)

    def check(self, steps: Sequence[Step]) -> Check:
        return self._checker.check(steps)


def _triple(value: Any) -> Sequence[Any]:
    if isinstance(value, dict):
        value = [value.get(key) for key in ("lhs", "rel", "rhs")]
    if not isinstance(value, list | tuple) or len(value) != 3:
        raise UserError(f'expected a triple such as ["A", "before", "B"], not {brief(value)}')
    return value


def _relation(value: Any) -> int:
    if not (relation := read_relations(value)):
        raise unknown("relation", value, NAMES)
    if relation not in NAME:
        raise UserError(f"expected one relation, not the set {brief(value)}")
    return relation


@cache
def _example(which: bool) -> IntervalProblem:
    """Its events have names that no sampler gives, so it is never mistaken for the problem at hand."""
    facts = [["X1", "meets", "X2"], ["X3", "during", "X2"]]
    return IntervalProblem.load({"facts": facts, "question": ["X1", "?" if which else "before", "X3"]})
