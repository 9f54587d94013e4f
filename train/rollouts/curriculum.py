"""Which problem comes next: a weighted choice of task, at the level that the task has reached."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

from tracegym.core.errors import UserError
from tracegym.core.options import check_fields, knob
from tracegym.generators.mixture import choose
from tracegym.generators.stream import Example
from tracegym.train.rollouts.group import Group, Place
from tracegym.train.rollouts.ladders import Ladder

Outcome = Literal["mixed", "easy", "hard"]
_NEARLY_FULL_REWARD = 0.9


@dataclass(frozen=True)
class CurriculumOptions:
    """How tasks move through their levels."""

    kind: Literal["fixed", "schedule", "adaptive"] = knob("fixed", "fixed draws evenly from all levels")
    steps: int = knob(100, "schedule: the optimiser steps spent on each level but the last", low=1)
    window: int = knob(32, "adaptive: the groups of a task seen before each decision", low=1)
    mixed: float = knob(0.3, "adaptive: move when a smaller share of them than this has mixed outcomes", low=0, high=1)

    def __post_init__(self) -> None:
        check_fields(self)

    def check(self, ladders: Sequence[Ladder]) -> None:
        if self.kind != "fixed" and all(len(ladder.levels) == 1 for ladder in ladders):
            raise UserError(f"{self.kind} needs a task with levels, as in {{task: dfa, levels: [4, 8, 16]}}")


def outcome(group: Group, reward: str, solved: Sequence[bool]) -> Outcome:
    """Classify a group by its main reward.

    A flat group is easy if it got that reward or was solved. So under one_minus_accuracy a model that is always
    right moves to where it errs, and one that is always wrong has mastered the level and moves up too.
    """
    if group.has_signal(reward):
        return "mixed"
    return "easy" if group.completions[0].rewards[reward] > _NEARLY_FULL_REWARD or all(solved) else "hard"


class Standing(TypedDict):
    """A task's level, and the outcomes of its groups since the last decision."""

    level: int
    mixed: int
    easy: int
    hard: int


def _fresh_standing(level: int) -> Standing:
    return Standing(level=level, mixed=0, easy=0, hard=0)


class Curriculum:
    def __init__(self, ladders: Sequence[Ladder], options: CurriculumOptions, seed: int) -> None:
        self.ladders = ladders
        self._options = options
        self._seed = seed
        self._streams = [[level.examples(seed) for level in ladder.levels] for ladder in ladders]
        self.standings = [_fresh_standing(0) for _ in ladders]

    def level(self, task: int, step: int) -> int | None:
        """The task's level at this step, or None if it draws from all of them."""
        if self._options.kind == "schedule":
            return min(step // self._options.steps, self._top_level(task))
        if self._options.kind == "adaptive":
            return self.standings[task]["level"]
        return None

    def draw(self, number: int, step: int) -> tuple[Place, Example]:
        """The run's problem of this number."""
        task, any_level = self._chosen(number)
        level = self.level(task, step)
        level = any_level if level is None else level
        place = Place(task, level, self.ladders[task].level_label(level))
        return place, self.problem_at(place, number)

    def question_keys(self, number: int) -> set[str]:
        """Of all that the problem of this number can be, however training goes."""
        task, any_level = self._chosen(number)
        levels = self.ladders[task].levels
        possible = [levels[any_level]] if self._options.kind == "fixed" else levels
        return {key for level in possible if (key := level.question_key(self._seed, number))}

    def _chosen(self, number: int) -> tuple[int, int]:
        """The task, and the level if all are drawn from."""
        pair = number // 2  # Neighbours choose alike, which keeps a stream's pairs of one YES and one NO together.
        task = choose([ladder.weight for ladder in self.ladders], self._seed, "task", pair)
        return task, choose([1] * len(self._streams[task]), self._seed, "level", pair)

    def problem_at(self, place: Place, number: int) -> Example:
        return self._streams[place.task][place.level](number)

    def observe(self, task: int, level: int, result: Outcome) -> None:
        standing = self.standings[task]
        if self._options.kind != "adaptive" or level != standing["level"]:
            return
        standing[result] += 1
        if standing["mixed"] + standing["easy"] + standing["hard"] < self._options.window:
            return
        if standing["mixed"] < self._options.mixed * self._options.window:
            level += 1 if standing["easy"] >= standing["hard"] else -1
        self.standings[task] = _fresh_standing(min(max(level, 0), self._top_level(task)))

    def _top_level(self, task: int) -> int:
        return len(self._streams[task]) - 1
