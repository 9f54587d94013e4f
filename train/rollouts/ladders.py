"""A config's `tasks`: each entry is a ladder, which is one family or one dataset at one or more levels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

from tracegym.core.errors import UserError, located
from tracegym.core.made_of import MadeOf
from tracegym.core.options import convert, field_types, non_defaults
from tracegym.generators.entries import LevelRange, read_part, read_weight
from tracegym.generators.registry import code_of_task, task_class, task_name
from tracegym.generators.stream import Example, Stream, example_at
from tracegym.generators.task import Task
from tracegym.train.rollouts.dataset_tasks import is_dataset, read_dataset_level

Knobs = dict[str, Any]

_LANDMARKS = 6


class Level(Protocol):
    """All that training knows of where its problems come from."""

    @property
    def reply(self) -> str:
        """The name of the reply format."""

    @property
    def can_be_held_out(self) -> bool: ...

    def examples(self, seed: int = 0, split: str = "train") -> Callable[[int], Example]:
        """An endless stream, as a function of the problem's number."""

    def settings(self) -> Knobs: ...

    def why_no_proofs(self) -> str | None: ...

    def sha256(self) -> str | None:
        """Of the file that holds its items, if there is one."""

    def made_of(self) -> MadeOf: ...

    def columns(self) -> list[str]:
        """Those of its table, if it is one."""

    def is_within(self, other: "Level") -> bool:
        """Whether its problems are of the other's kind, and no larger."""


@dataclass(frozen=True)
class GeneratedLevel:
    task: Task
    can_be_held_out = True

    @property
    def reply(self) -> str:
        return self.task.reply

    def examples(self, seed: int = 0, split: str = "train") -> Callable[[int], Example]:
        return partial(example_at, Stream(self.task, seed, split))

    def settings(self) -> Knobs:
        return {"task": task_name(self.task), **non_defaults(self.task)}

    def why_no_proofs(self) -> str | None:
        if self.task.provable():
            return None
        return "a question that the facts leave open has no proof; set the task's open to 0"

    def sha256(self) -> None:
        return None

    def made_of(self) -> MadeOf:
        return code_of_task(task_name(self.task))

    def columns(self) -> list[str]:
        return []

    def is_within(self, other: Level) -> bool:
        if not isinstance(other, GeneratedLevel) or type(other.task) is not type(self.task):
            return False
        return all(
            _no_more(getattr(self.task, knob), getattr(other.task, knob)) for knob in field_types(type(self.task))
        )


def _no_more(value: Any, limit: Any) -> bool:
    are_numbers = {type(value), type(limit)} <= {int, float}
    return bool(value <= limit if are_numbers else value == limit)


@dataclass(frozen=True)
class Ladder:
    label: str
    weight: float
    levels: list[Level]
    """Easiest first."""
    knobs: list[Knobs]
    """What each level sets, which also names it in the metrics."""
    level_range: LevelRange | None = None
    """If the config did not list the levels."""

    def landmarks(self) -> list[int]:
        """The levels that stand for the ladder in checks and held-out evaluation: all, or a few of a range."""
        count = len(self.levels)
        if not self.level_range or count <= _LANDMARKS:
            return list(range(count))
        return sorted({0, *(max(count >> halvings, 1) - 1 for halvings in range(_LANDMARKS - 1))})

    def level_label(self, level: int) -> str:
        settings = (f"{name}={_shortly(value)}" for name, value in self.knobs[level].items())
        return f"{self.label}/{','.join(settings)}".removesuffix("/")

    def settings(self) -> Knobs:
        """The entry in one spelling, whichever way the config wrote it."""
        entry: Knobs = {"task": self.levels[0].settings()["task"]}
        if self.weight != 1:
            entry["weight"] = self.weight
        if len(self.levels) == 1:
            return entry | self.levels[0].settings()
        levels = [level.settings() | knobs for level, knobs in zip(self.levels, self.knobs, strict=True)]
        shared = {
            name: value
            for name, value in levels[0].items()
            if all(name in level and level[name] == value for level in levels)
        }
        listed = [_without(level, *shared) for level in levels]
        return entry | shared | {"levels": self.level_range.settings() if self.level_range else listed}


def table_columns(ladders: Sequence[Ladder]) -> list[str]:
    return list(dict.fromkeys(name for ladder in ladders for level in ladder.levels for name in level.columns()))


def read_ladders(entries: Sequence[Mapping[str, Any]]) -> list[Ladder]:
    ladders = [_read_ladder(entry) for entry in entries]
    labels = [ladder.label for ladder in ladders]
    for position, label in enumerate(labels):
        if labels.count(label) > 1:
            ladders[position] = replace(ladders[position], label=f"{label}-{labels[: position + 1].count(label)}")
    return ladders


def _read_ladder(entry: Mapping[str, Any]) -> Ladder:
    name = str(entry["task"]).strip()
    with located("levels"):
        given = convert(entry.get("levels") or [{}], list)
        is_a_range = len(given) == 1 and isinstance(given[0], dict) and not {"from", "to"}.isdisjoint(given[0])
        level_range = (
            LevelRange.read(given[0], "" if is_dataset(name) else task_class(name).scale) if is_a_range else None
        )
    levels = level_range.levels() if level_range else given
    shared = _without(entry, "levels")
    ladder = _dataset_ladder(shared, levels) if is_dataset(name) else _generated_ladder(name, shared, levels)
    ladder = replace(ladder, level_range=level_range)
    if any(ladder.knobs.count(level) > 1 for level in ladder.knobs):
        raise UserError(f"{name}: two of its levels are the same")
    return ladder


def _generated_ladder(name: str, shared: Knobs, given: Sequence[object]) -> Ladder:
    scale = task_class(name).scale
    levels = [level if isinstance(level, dict) else {scale: level} for level in given]
    parts = [read_part(shared | level) for level in levels]
    varied = list(dict.fromkeys(knob for level in levels for knob in level)) or [scale]
    knobs = [{knob: getattr(part.task, knob) for knob in varied} for part in parts]
    return Ladder(name.rpartition(":")[2], parts[0].weight, [GeneratedLevel(part.task) for part in parts], knobs)


def _dataset_ladder(shared: Knobs, given: Sequence[object]) -> Ladder:
    with located("levels"):
        levels = [convert(level, dict) for level in given]
    datasets = [read_dataset_level(_without(shared, "weight") | level) for level in levels]
    return Ladder(datasets[0].benchmark.title(), read_weight(shared), list(datasets), levels)


def _without(knobs: Mapping[str, Any], *names: str) -> Knobs:
    return {name: value for name, value in knobs.items() if name not in names}


def _shortly(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
