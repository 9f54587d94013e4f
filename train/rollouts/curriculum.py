"""Which problem comes next: a weighted choice of task, at one of the levels that the task has reached."""

import math
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, TypedDict

from tracegym.core.errors import UserError
from tracegym.core.options import check_fields, knob
from tracegym.generators.mixture import choose
from tracegym.generators.stream import Example
from tracegym.rewards.scores import FOR_BEING_RIGHT, NEED_PROOFS
from tracegym.train.rollouts.group import Group, Place
from tracegym.train.rollouts.ladders import Ladder, Level

_WINDOW = 4
_MOST_REMEMBERED = 32
_STANDARD_ERRORS = 3.5  # Many windows are tried.
_NEAR = 3  # Levels below the frontier.
_RISE = 1.25
_REVIEW_EVERY = 8


@dataclass(frozen=True)
class CurriculumOptions:
    """How tasks move through their levels."""

    kind: Literal["fixed", "schedule", "adaptive"] = knob("fixed", "fixed draws evenly from all levels")
    steps: int = knob(100, "schedule: the optimiser steps spent on each level but the last", low=1)
    window: int | None = knob(None, f"adaptive: the fewest groups that a rise rests on; unset, {_WINDOW}", low=1)
    mixed: float = knob(
        0.3, "adaptive, under a reward that is not for being right: rise if fewer groups have signal", low=0, high=1
    )

    def __post_init__(self) -> None:
        check_fields(self)

    def check(self, ladders: Sequence[Ladder]) -> None:
        if self.kind != "fixed" and all(len(ladder.levels) == 1 for ladder in ladders):
            raise UserError(f"{self.kind} needs a task with levels, as in {{task: dfa, levels: [4, 8, 16]}}")


class Outcome(TypedDict):
    """Of a group at the frontier."""

    solved: float
    """The share of its replies."""
    chance: float
    """The share that a blind guess would solve."""
    kind: Literal["mixed", "easy", "hard"]
    """A flat group is easy if it got the main reward, or was solved."""


class Standing(TypedDict):
    level: int
    """The task's frontier, which is the hardest level that it has reached."""
    recent: list[Outcome]


class Curriculum:
    def __init__(
        self,
        ladders: Sequence[Ladder],
        options: CurriculumOptions,
        seed: int,
        taught: Sequence[Level] = (),
        *,
        reviews: bool = False,
    ) -> None:
        """The model was shown proofs at the `taught` levels. With `reviews`, such problems never leave the mix."""
        self.ladders = ladders
        self._options = options
        self._seed = seed
        self._streams = [[level.examples(seed) for level in ladder.levels] for ladder in ladders]
        self._is_taught = [[any(map(level.is_within, taught)) for level in ladder.levels] for ladder in ladders]
        self._reviewed = [
            [each.examples(seed) for each in taught if reviews and any(map(each.is_within, ladder.levels))]
            for ladder in ladders
        ]
        self.standings = [Standing(level=_first_untaught(levels), recent=[]) for levels in self._is_taught]

    def level(self, task: int, step: int) -> int | None:
        """The task's level or its frontier at this step, or None if it draws evenly from all levels."""
        if self._options.kind == "schedule":
            return min(step // self._options.steps, self._top_level(task))
        if self._options.kind == "adaptive":
            return self.standings[task]["level"]
        return None

    def draw(self, number: int, step: int) -> tuple[Place, Example]:
        """The run's problem of this number."""
        task, any_level = self._chosen(number)
        level = self.level(task, step)
        if level is None:
            level = any_level
        elif self._options.kind == "adaptive":
            level = self._at_or_below(level, number)
        if self._is_a_review(task, level, number):
            place = Place(task, None, f"{self.ladders[task].label}/taught", taught=True)
        else:
            place = Place(task, level, self.ladders[task].level_label(level), self._is_taught[task][level])
        return place, self.problem_at(place, number)

    def problem_at(self, place: Place, number: int) -> Example:
        if place.level is None:
            streams = self._reviewed[place.task]
            return streams[self._one_of(range(len(streams)), number)](number)
        return self._streams[place.task][place.level](number)

    def observe(self, groups: Sequence[Group]) -> None:
        """Raise each frontier that one batch's groups, with the latest before them, show to be mastered."""
        if self._options.kind != "adaptive":
            return
        for task, standing in enumerate(self.standings):
            frontier = (task, standing["level"])
            new = [self._outcome(group) for group in groups if (group.place.task, group.place.level) == frontier]
            fewest = max(self._options.window or _WINDOW, len(new))
            recent = standing["recent"] = (standing["recent"] + new)[-max(fewest, _MOST_REMEMBERED) :]
            windows = (recent[-count:] for count in range(fewest, len(recent) + 1))
            if new and any(self._is_mastered(window, groups[0].main_reward) for window in windows):
                self.standings[task] = Standing(level=self._above(*frontier), recent=[])

    def _chosen(self, number: int) -> tuple[int, int]:
        """The task, and the level if all are drawn from."""
        pair = number // 2  # Neighbours choose alike, which keeps a stream's pairs of one YES and one NO together.
        task = choose([ladder.weight for ladder in self.ladders], self._seed, "task", pair)
        return task, choose([1] * len(self._streams[task]), self._seed, "level", pair)

    def _at_or_below(self, frontier: int, number: int) -> int:
        """In turn: the frontier, any level below it, the frontier, and a level just below it."""
        if number % 2 == 0 or frontier == 0:
            return frontier
        lowest = 0 if number % 4 == 1 else max(frontier - _NEAR, 0)
        return self._one_of(range(lowest, frontier), number)

    def _one_of(self, choices: range, number: int) -> int:
        return choices[choose([1] * len(choices), self._seed, "below", number)]

    def _is_a_review(self, task: int, level: int, number: int) -> bool:
        is_taught = self._is_taught[task]
        comes_anyway = is_taught[level] or (self._options.kind == "fixed" and any(is_taught))
        return number % _REVIEW_EVERY == 1 and bool(self._reviewed[task]) and not comes_anyway

    def _outcome(self, group: Group) -> Outcome:
        solved = group.solved()
        can_guess = group.main_reward not in NEED_PROOFS
        chance = self.problem_at(group.place, group.number).problem.chance() if can_guess else 0.0
        if group.has_signal(group.main_reward):
            return Outcome(solved=fmean(solved), chance=chance, kind="mixed")
        return Outcome(
            solved=fmean(solved), chance=chance, kind="easy" if all(group.succeeded()) or all(solved) else "hard"
        )

    def _is_mastered(self, outcomes: Sequence[Outcome], reward: str) -> bool:
        """A frontier never falls, so lucky guesses must not raise it."""
        chance = fmean(outcome["chance"] for outcome in outcomes)
        luck = _STANDARD_ERRORS * math.sqrt(chance * (1 - chance) / len(outcomes))
        if fmean(outcome["solved"] for outcome in outcomes) > chance + max((1 - chance) / 2, luck):
            return True
        # Under one_minus_accuracy, a model may have mastered being wrong.
        kinds = [outcome["kind"] for outcome in outcomes]
        is_flat = kinds.count("mixed") < self._options.mixed * len(kinds)
        return reward not in FOR_BEING_RIGHT and is_flat and "hard" not in kinds

    def _above(self, task: int, level: int) -> int:
        """The next level, or in a range the one that is a quarter larger."""
        sizes = self.ladders[task].level_range
        in_reach = bisect(sizes.values, _RISE * sizes.values[level]) - 1 if sizes else level
        return min(max(in_reach, level + 1), self._top_level(task))

    def _top_level(self, task: int) -> int:
        return len(self._streams[task]) - 1


def _first_untaught(is_taught: Sequence[bool]) -> int:
    return is_taught.index(False) if False in is_taught else 0
