"""The `interval` family: its knobs, and the step from a sampler's graph to a problem."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from random import Random
from typing import Literal

from tracegym.core.errors import UserError, unknown
from tracegym.core.options import knob, non_defaults
from tracegym.generators.fields import Unchecked
from tracegym.generators.interval import deep, paper
from tracegym.generators.interval.algebra import ALL, NAME, NAMES, converse, members, read_relations
from tracegym.generators.interval.difficulty import ALPHA, HIGHEST_ALPHA, LOWEST_ALPHA, Target, difficulty_of
from tracegym.generators.interval.loading import load_interval
from tracegym.generators.interval.network import Fact, Network
from tracegym.generators.interval.planted import Planter, planter
from tracegym.generators.interval.problem import IntervalProblem, ToldInterval
from tracegym.generators.interval.proof import Claim
from tracegym.generators.interval.questions import ANY, truth_and_foil
from tracegym.generators.interval.routes import Route, walk
from tracegym.generators.interval.shortcuts import SHORTCUTS
from tracegym.generators.interval.wording import draw_names
from tracegym.generators.stories.story import STORY, has_story
from tracegym.generators.task import Shortcut
from tracegym.generators.wordings import BuiltInTask

_DEFAULT_DIFFICULTY = 45
_LOWEST_DIFFICULTY = 5
_HIGHEST_DIFFICULTY = 5000
_DIFFICULTIES_TO_TRY = 24
_MOST_EVENTS = {"planted": 150, "paper": 20, "deep": 150}
_FEWEST_HOPS = 2
_USUAL_HOPS = (2, 3, 4)
_USUAL_DEEP_HOPS = 3
_NOT_FOR_DEEP = ("relations", "open", "density", "slack", "sigma", "tolerance", "calibration_steps")


@dataclass(frozen=True, kw_only=True)
class Interval(BuiltInTask):
    """Deduce how two events stand in time from facts in Allen's interval algebra."""

    scale = "difficulty"
    _draws_alike_under = (*BuiltInTask._draws_alike_under, "proof")

    prompt: Literal["full", "short", "plain", "terse", "story"] = knob(  # type: ignore[assignment]
        "full", "the paper's six sections, one line, plain English, the fewest tokens, or everyday words"
    )
    difficulty: float | None = knob(
        None, "the paper's score; unset, 45 or the nearest that works", low=_LOWEST_DIFFICULTY, high=_HIGHEST_DIFFICULTY
    )
    hops: int | None = knob(
        None,
        "facts in the shortest chain between the asked events; unset, 2 to 4, or if deep, all that difficulty allows",
        low=_FEWEST_HOPS,
        high=32,
    )
    relations: tuple[str, ...] = knob(NAMES, "the relations that facts may state")
    sampler: Literal["planted", "paper", "deep"] = knob(
        "planted", "ours, the paper's Algorithms 1 and 2, or two routes that need the composition table"
    )
    question: Literal["yes_no", "which"] = knob("yes_no", "ask whether a relation holds, or which one does")
    facts: Literal["shuffled", "ordered"] = knob("shuffled", "ordered states each chain link by link, for learning")
    proof: Literal["valid", "walk"] = knob("valid", "walk composes along each route in turn, which is easier to learn")
    open: float = knob(0.0, "the share of questions that the facts leave open", low=0, high=1)
    density: float = knob(0.5, "the share of all pairs that facts state (rho)", low=0.01, high=0.99)
    slack: int = knob(2, "how far the number of facts may stray from that (Delta)", low=0, high=1000)
    sigma: float = knob(0.5, "the softmax width for drawing relations", low=0.05, high=100)
    tolerance: float = knob(0.1, "the relative error allowed in the difficulty (tau)", low=0.01, high=1)
    alpha: float = knob(
        ALPHA, "the exponent of the number of events in the score", low=LOWEST_ALPHA, high=HIGHEST_ALPHA
    )
    calibration_steps: int = knob(100, "the paper sampler's limit on greedy swaps (T)", low=0, high=10_000)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "relations", _in_standard_form(self.relations))
        if self.sampler == "paper" and (self.hops or self.open):
            raise UserError(f"the paper's sampler cannot set {'hops' if self.hops else 'open'}; use sampler planted")
        if self.sampler == "paper" and self.facts == "ordered":
            raise UserError("the paper's sampler lays no chain, so its facts have no order; use sampler planted")
        if self.sampler == "paper" and self.proof == "walk":
            raise UserError("the paper's sampler lays no chain for a proof to walk along; use sampler planted")
        if self.sampler == "deep":
            self._set_up_deep()
        if self.difficulty is None:
            object.__setattr__(self, "difficulty", self._nearest_difficulty(_DEFAULT_DIFFICULTY))
        if self.difficulty is None or not self._works(self.target, self.hops):
            raise UserError(self._refusal())

    def _set_up_deep(self) -> None:
        """Unset, the difficulty gives the fewest events that leave the answer no shortcut."""
        if refused := [name for name in _NOT_FOR_DEEP if name in non_defaults(self)]:
            raise UserError(f"the deep sampler cannot set {refused[0]}; use sampler planted")
        if self.hops and self.hops > deep.MOST_HOPS:
            raise UserError(f"hops: must be at most {deep.MOST_HOPS} with sampler deep")
        if self.difficulty is None:
            size = deep.fewest_events(self.hops or _USUAL_DEEP_HOPS) + self._decoys
            object.__setattr__(self, "difficulty", min(difficulty_of(size, self.alpha), _HIGHEST_DIFFICULTY))

    @property
    def _decoys(self) -> int:
        return deep.DECOYS if self.question == "which" else 0

    @cached_property
    def target(self) -> Target:
        return self._target_at(self.difficulty or _DEFAULT_DIFFICULTY)

    @cached_property
    def _size(self) -> int:
        return self.target.size()

    @cached_property
    def _usable_planters(self) -> list[Planter]:
        return list(self._planters(self.target, self.hops))

    def sample(self, rng: Random, yes: bool) -> IntervalProblem:
        if self.sampler == "paper":
            return self._sample_as_in_paper(rng, yes)
        if self.sampler == "deep":
            return self._sample_deep(rng, yes)
        return self._sample_planted(rng, yes)

    def _sample_deep(self, rng: Random, yes: bool) -> IntervalProblem:
        hops = self.hops or max(deep.most_hops(self._size - self._decoys), _FEWEST_HOPS)
        planting = deep.draw_deep(rng, hops, self._size)
        question = (0, planting.truth if yes else planting.foil, hops)
        return self.problem_from(rng, planting.facts, question, planting.network, planting.proof, hops, planting.routes)

    def _sample_planted(self, rng: Random, yes: bool) -> IntervalProblem:
        chosen = rng.choice(self._usable_planters)
        settled = rng.random() >= self.open
        planting = chosen.draw(rng, settled)
        asked = planting.truth if yes or not settled else planting.foil
        question = (0, asked, chosen.hops)
        return self.problem_from(
            rng, planting.facts, question, planting.network, planting.proof, chosen.hops, planting.routes
        )

    def _sample_as_in_paper(self, rng: Random, yes: bool) -> IntervalProblem:
        for batch in paper.batches(rng, self.target):
            by_truth = defaultdict(list)
            for graph in batch:
                for u, relation, v in graph.settled:
                    by_truth[relation].append((graph, u, v))
            truth, foil = truth_and_foil(rng, by_truth)
            graph, u, v = rng.choice(by_truth[truth])
            problem = self.problem_from(rng, graph.facts, (u, truth if yes else foil, v), graph.network)
            if problem.proof:
                return problem
        raise UserError(self._refusal())

    def problem_from(
        self,
        rng: Random,
        facts: Sequence[Fact],
        question: Fact,
        network: Network,
        proof: list[Claim] | None = None,
        hops: int | None = None,
        routes: Sequence[Route] = (),
    ) -> IntervalProblem:
        """Give a graph names and, unless its facts are `ordered`, an order and directions that hide its timeline."""
        allowed = self.target.relations
        shuffled = self.facts == "shuffled"
        draw = rng.random

        def from_either_end(u: int, relation: int, v: int) -> Fact:
            """By a coin, unless the knobs allow the relation from one end only."""
            other = converse(relation)
            if other & allowed and (not relation & allowed or (shuffled and draw() < 0.5)):
                return v, other, u
            return u, relation, v

        stated = [from_either_end(*fact) for fact in facts]
        lhs, _, rhs = question
        if shuffled:
            stated.sort(key=lambda _: draw())
        elif proof:
            proof = [_facing(rhs, step) for step in proof]
        question = (lhs, ANY, rhs) if self.question == "which" else from_either_end(*question)
        if proof and self.proof == "walk":
            proof = walk(routes if question[0] == lhs else [route.backwards() for route in routes])
        names = draw_names(rng, self._size, self.prompt)
        options = deep.TRUTHS if self.sampler == "deep" else ALL
        problem = IntervalProblem(
            names,
            stated,
            question,
            network,
            unsure=self.open > 0,
            options=options,
            alpha=self.alpha,
            proof=proof,
            hops=hops,
        )
        return ToldInterval.of(problem) if self.prompt == STORY else problem

    @classmethod
    def load(cls, data: Unchecked) -> IntervalProblem:
        problem = load_interval(data)
        return ToldInterval.read(problem, data) if has_story(data) else problem

    def shortcuts(self) -> dict[str, Shortcut]:
        return SHORTCUTS

    def provable(self) -> bool:
        return self.open == 0

    def _target_at(self, difficulty: float) -> Target:
        return Target(
            difficulty=difficulty,
            relations=read_relations(list(self.relations)),
            alpha=self.alpha,
            density=self.density,
            slack=self.slack,
            sigma=self.sigma,
            tolerance=self.tolerance,
            calibration_steps=self.calibration_steps,
        )

    def _planters(self, target: Target, hops: int | None) -> Iterator[Planter]:
        for length in [hops] if hops else _USUAL_HOPS:
            if found := planter(target, length, self.open > 0):
                yield found

    def _works(self, target: Target, hops: int | None) -> bool:
        if target.size() > _MOST_EVENTS[self.sampler]:
            return False
        if self.sampler == "paper":
            return paper.feasible(target)
        if self.sampler == "deep":
            return self._has_room(target, hops)
        return any(self._planters(target, hops))

    def _refusal(self) -> str:
        asked = f"difficulty {self.target.difficulty:g} ({self._size} events)"
        if self.hops:
            asked += f", hops {self.hops}"
        if self.target.relations != ALL:
            asked += f", relations {','.join(self.relations)}"
        fixes = self._fixes()
        advice = f"the nearest that works is {', or '.join(fixes)}" if fixes else "allow more relations or tolerance"
        return f"the {self.sampler} sampler has no problems with {asked}; {advice}"

    def _fixes(self) -> list[str]:
        """Changes of one knob that would make the rest work. Another relation is the last resort."""
        fixes = []
        if difficulty := self._nearest_difficulty(self.target.difficulty):
            fixes.append(f"difficulty {difficulty:g}")
        if hops := self._fewer_hops():
            fixes.append(f"hops {hops}")
        if self.sampler == "paper" and self._size > _MOST_EVENTS["paper"]:
            fixes.append("sampler planted")
        if not fixes and (relation := self._missing_relation()):
            fixes.append(f"relations {','.join([*self.relations, relation])}")
        return fixes

    def _nearest_difficulty(self, wanted: float) -> float | None:
        difficulties = sorted(range(_LOWEST_DIFFICULTY, _HIGHEST_DIFFICULTY + 1), key=lambda each: abs(each - wanted))
        targets = (target for target in map(self._target_at, difficulties) if self._has_room(target, self.hops))
        for target in islice(targets, _DIFFICULTIES_TO_TRY):
            if self._works(target, self.hops):
                return float(target.difficulty)
        return None

    def _has_room(self, target: Target, hops: int | None) -> bool:
        """Whether its events are enough for the hops, and not too many for the sampler."""
        hops = hops or _FEWEST_HOPS
        fewest = deep.fewest_events(hops) if self.sampler == "deep" else hops + 1
        return fewest <= target.size() <= _MOST_EVENTS[self.sampler]

    def _fewer_hops(self) -> int | None:
        for hops in reversed(range(_FEWEST_HOPS, self.hops or _FEWEST_HOPS)):
            if self._works(self.target, hops):
                return hops
        return None

    def _missing_relation(self) -> str | None:
        allowed = self.target.relations
        for added in members(ALL & ~allowed):
            if self._works(dataclasses.replace(self.target, relations=allowed | added), self.hops):
                return NAME[added]
        return None


def _facing(goal: int, step: Claim) -> Claim:
    """A step in the direction of ordered facts. Our samplers number a chain's events from its start, but for `goal`."""
    u, relations, v = step
    faces_back = u == goal or (v != goal and v < u)
    return (v, converse(relations), u) if faces_back else step


def _in_standard_form(names: Sequence[str]) -> tuple[str, ...]:
    """Each relation once, by its full name and in the usual order, so that one set gives one stream."""
    for name in names:
        if not read_relations(name):
            raise unknown("relation", name, NAMES)
    if not names:
        raise UserError("relations: name at least one")
    return tuple(NAME[relation] for relation in members(read_relations(list(names))))
