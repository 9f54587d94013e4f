"""An interval problem: events, facts about pairs of them, and a question about one pair."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from random import Random
from typing import NotRequired, TypedDict

from tracegym.generators.interval import wording
from tracegym.generators.interval.algebra import (
    ALL,
    BEFORE,
    DURING,
    MEETS,
    NAME,
    converse,
    members,
    read_relations,
    spell,
)
from tracegym.generators.interval.checker import Checker
from tracegym.generators.interval.difficulty import ALPHA, score
from tracegym.generators.interval.network import Fact, Network
from tracegym.generators.interval.policies import POLICIES
from tracegym.generators.interval.proof import Claim, hops_to, known_from
from tracegym.generators.interval.questions import ANY, decision
from tracegym.generators.stories.spells import SPELLS, Spells, tell_spells
from tracegym.generators.stories.story import Role, Story, Told
from tracegym.generators.task import NO, UNSURE, YES, Check, Problem, ProofPolicy, Step
from tracegym.generators.wordings import SECOND_FULL, asking_for_an_answer
from tracegym.replies.registry import reply_format


class IntervalData(TypedDict):
    events: list[str]
    facts: list[list[str]]
    question: list[str]
    unsure: NotRequired[bool]
    """Given if Unsure is among the answers offered."""
    options: NotRequired[list[str]]
    """Given if a question of which relation holds offers only some."""
    alpha: NotRequired[float]
    """The exponent in the difficulty, given if it is not the paper's."""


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
        options: int = ALL,
        alpha: float = ALPHA,
        proof: list[Claim] | None = None,
        hops: int | None = None,
    ) -> None:
        """`unsure` offers Unsure as an answer, and `options` are the relations that a "which" question offers.

        Whoever knows the `proof` and `hops` saves the search for them.
        """
        self.events = events
        self.facts = facts
        self.question = question
        self.network = network
        self.alpha = alpha
        self._proof = proof
        self._hops = hops
        lhs, self.asked, rhs = question
        self.pair = (lhs, rhs)
        self.answer = decision(self.asked, network.between(lhs, rhs)) or UNSURE
        self.unsure = unsure or self.answer == UNSURE
        self.options = options if self.asked == ANY else ALL
        self._named_options = [NAME[relation] for relation in members(self.options)]
        settled_answers = tuple(self._named_options) if self.asked == ANY else (YES, NO)
        self.choices = (*settled_answers, UNSURE) if self.unsure else settled_answers
        self.difficulty = score(len(events), [relation for _, relation, _ in facts], alpha)
        self._named_facts = [[events[u], NAME[relation], events[v]] for u, relation, v in facts]
        self._named_question = [events[lhs], NAME.get(self.asked, wording.WHICH), events[rhs]]

    def data(self) -> IntervalData:
        # The order of the events' numbers would give the timeline away. AA comes after Z.
        events = sorted(self.events, key=lambda name: (len(name) == 2, name))
        data = IntervalData(events=events, facts=self._named_facts, question=self._named_question)
        if self.unsure:
            data["unsure"] = True
        if self.options != ALL:
            data["options"] = self._named_options
        if self.alpha != ALPHA:
            data["alpha"] = self.alpha
        return data

    def details(self) -> dict[str, int | None]:
        lhs, rhs = self.pair
        return {"hops": self._hops or hops_to(known_from(self.facts), rhs).get(lhs)}

    def statement(self, style: str) -> str:
        return wording.statement(style, self._named_facts, self._named_question)

    def terse_statement(self) -> str:
        return wording.statement("terse", self._named_facts, self._named_question)

    def prompt(self, style: str, reply: str) -> str:
        if style == SECOND_FULL:  # With steps, it is the first.
            return super().prompt("full", reply) if reply_format(reply).has_steps else asking_for_an_answer(self, reply)
        if style != "plain":
            return super().prompt(style, reply)
        # Plain English has no sections and no example, and names the relations only if the reply must.
        has_steps = reply_format(reply).has_steps
        paragraphs = [self.statement(style)]
        if has_steps or self.asked == ANY:
            paragraphs.append(wording.GLOSSARY)
        request = self.request(reply)
        paragraphs.append(f"{request}\n{self.step_help}" if has_steps else request)
        return "\n\n".join(paragraphs)

    def answer_help(self) -> str:
        settled = "the name of one Allen relation" if self.asked == ANY else "YES or NO"
        if self.options != ALL:
            *others, last = self._named_options
            settled = f"{', '.join(others)} or {last}"
        return f"{settled} (or Unsure if the facts leave it open)" if self.unsure else settled

    def example(self) -> Problem:
        return _example(ANY if self.asked == ANY else BEFORE)

    def read_answer(self, text: str) -> str | None:
        """Unsure is understood even where it is not offered: it is then a reply that declines to answer."""
        if text.casefold() == "unsure":
            return UNSURE
        if self.asked == ANY:
            return NAME.get(read_relations(text))
        return super().read_answer(text)

    def commits(self, answer: str) -> bool:
        return answer in self.choices

    def has_proof(self) -> bool:
        return self.answer != UNSURE

    @property
    def proof(self) -> list[Claim]:
        return self.checker.proof if self._proof is None else self._proof

    def trace(self) -> list[Step]:
        steps = []
        for u, relations, v in self.proof:
            if (v, u) == self.pair:  # The last step faces the way that the question does.
                steps.append(self._write_step(v, converse(relations), u))
            else:
                steps.append(self._write_step(u, relations, v))
        return steps

    def _write_step(self, u: int, relations: int, v: int) -> Step:
        return {"lhs": self.events[u], "rel": spell(relations), "rhs": self.events[v]}

    @cached_property
    def checker(self) -> Checker:
        return Checker(self.events, self.facts, self.question, self.network)

    def check(self, steps: Sequence[Step]) -> Check:
        return self.checker.check(steps)

    def proof_policies(self) -> Mapping[str, ProofPolicy]:
        return POLICIES


class ToldInterval(Told, IntervalProblem):
    settings = SPELLS

    def __init__(self, original: IntervalProblem, story: Story) -> None:
        super().__init__(original, story)
        IntervalProblem.__init__(
            self,
            [story.names[event] for event in original.events],
            original.facts,
            original.question,
            original.network,
            unsure=original.unsure,
            options=original.options,
            alpha=original.alpha,
            proof=original._proof,
            hops=original._hops,
        )

    @classmethod
    def roles(cls, original: IntervalProblem, setting: Spells) -> list[Role]:
        return [Role(original.data()["events"], setting.names)]

    def tell(self, rng: Random) -> str:
        return tell_spells(rng, SPELLS[self.story.setting], self._named_facts, self._named_question)

    def glossary(self, reply: str) -> list[str]:
        return [wording.GLOSSARY] if reply_format(reply).has_steps or self.asked == ANY else []


@cache
def _example(asked: int) -> IntervalProblem:
    """Its events have names that no sampler gives, so it is never mistaken for the problem at hand."""
    events = ["X1", "X2", "X3"]
    facts = [(0, MEETS, 1), (2, DURING, 1)]
    return IntervalProblem(events, facts, (0, asked, 2), Network(len(events), facts))
