"""The entries of a `tasks` setting: each one's task, weight and levels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tracegym.core.configs import parse_yaml
from tracegym.core.errors import UserError, brief, located, unknown
from tracegym.core.inputs import tidy_keys
from tracegym.core.options import convert
from tracegym.generators.registry import make_task
from tracegym.generators.task import Task

_RANGE_KEYS = ("from", "to", "step", "knob")
_MOST_LEVELS = 2000

Entry = dict[str, Any]
"""One task of a `tasks` setting: `task`, and perhaps `weight` and knobs."""


@dataclass(frozen=True)
class Part:
    task: Task
    weight: float = 1.0


def read_entries(tasks: object) -> list[Entry]:
    """The entries of a `tasks` setting from a config or a flag."""
    return [_read_entry(given) for given in _listed(tasks)]


def _listed(tasks: object) -> Sequence[object]:
    """A list, one entry alone, or text that spells either as YAML or as names with commas."""
    if isinstance(tasks, str):
        tasks = parse_yaml(tasks) if tasks.lstrip().startswith(("[", "{")) else convert(tasks, list[str])
    listed = tasks if isinstance(tasks, list | tuple) else [tasks]
    if tasks is None or not listed:
        raise UserError("name at least one task")
    return listed


def _read_entry(given: object) -> Entry:
    if isinstance(given, str):
        return {"task": given}
    if isinstance(given, Mapping) and "task" in tidy_keys(given):
        return tidy_keys(given)
    raise UserError(f"expected a task's name, or a mapping with `task` and its knobs, not {brief(given)}")


def hardest_entry(entry: Mapping[str, Any]) -> Entry:
    """From an entry of a run's stored `tasks` to its last level, with only the keys that describe the problems."""
    shared = {name: value for name, value in entry.items() if name not in ("levels", "weight", "held_out")}
    return shared | listed_levels(entry)[-1]


def listed_levels(entry: Mapping[str, Any]) -> list[Entry]:
    """The knobs of each level of an entry in a run's stored `tasks`."""
    levels = entry.get("levels", [{}])
    return list(levels) if isinstance(levels, list) else LevelRange.read(levels).levels()


@dataclass(frozen=True)
class LevelRange:
    """Levels that are not listed, as in `levels: {from: 1, to: 32}`."""

    knob: str
    values: range

    @classmethod
    def read(cls, given: Mapping[str, object], scale: str = "") -> "LevelRange":
        """`scale` is the knob that moves, unless the range names another."""
        keys = {"knob": scale, "step": 1} | tidy_keys(given)
        for name in keys:
            if name not in _RANGE_KEYS:
                raise unknown("key of a range", name, _RANGE_KEYS)
        if len(keys) < len(_RANGE_KEYS):
            raise UserError("a range needs both its ends, as in {from: 1, to: 32}")
        first, last, step = (convert(keys[name], int) for name in ("from", "to", "step"))
        if first > last or step < 1 or (last - first) % step:
            raise UserError(f"steps of {step} do not lead up from {first} to {last}")
        if (last - first) // step >= _MOST_LEVELS:
            raise UserError(f"a range may have {_MOST_LEVELS} levels; give it a larger step")
        return cls(str(keys["knob"]), range(first, last + 1, step))

    def levels(self) -> list[Entry]:
        return [{self.knob: value} for value in self.values]

    def settings(self) -> Entry:
        return {"knob": self.knob, "from": self.values[0], "to": self.values[-1], "step": self.values.step}


def read_parts(tasks: object) -> list[Part]:
    """Of a `tasks` setting, in which an entry may also be a `Task`."""
    return [Part(given) if isinstance(given, Task) else read_part(_read_entry(given)) for given in _listed(tasks)]


def read_part(entry: Mapping[str, object]) -> Part:
    knobs = {name: value for name, value in entry.items() if name not in ("task", "weight")}
    weight = read_weight(entry)
    return Part(make_task(str(entry["task"]).strip(), **knobs), weight)


def read_weight(entry: Mapping[str, object]) -> float:
    with located("weight"):
        weight: float = convert(entry.get("weight", 1.0), float)
        if weight <= 0:
            raise UserError(f"must be above 0, not {weight:g}")
    return weight
