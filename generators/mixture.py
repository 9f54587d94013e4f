"""Weighted mixtures of tasks, and their rows in a `datasets` data set."""

import bisect
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tracegym.core.chat import conversation
from tracegym.core.configs import parse_yaml
from tracegym.core.errors import UserError, brief, located, require, unknown
from tracegym.core.hashing import digest
from tracegym.core.inputs import tidy_keys
from tracegym.core.options import convert
from tracegym.generators.records import ChatRow, Columns, FlatRow, ProblemRecord
from tracegym.generators.registry import make_task
from tracegym.generators.stream import Stream
from tracegym.generators.task import Task

if TYPE_CHECKING:
    from datasets import Dataset, IterableDataset

COLUMNS = tuple(Columns.__annotations__)
_RANGE_KEYS = ("from", "to", "step", "knob")
_MOST_LEVELS = 2000
_DIGEST_BITS = 128
_FLOAT_BITS = 53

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


def choose(weights: Sequence[float], *key: object) -> int:
    """A position, drawn by weight, that is a pure function of the key."""
    totals = list(itertools.accumulate(weights))
    fraction = (digest("choose", *key) >> (_DIGEST_BITS - _FLOAT_BITS)) / 2**_FLOAT_BITS
    return bisect.bisect(totals, fraction * totals[-1])


class Mixture:
    """An endless stream over several tasks. Record i is record i of the task that i chooses."""

    def __init__(self, tasks: object, seed: int = 0, split: str = "train") -> None:
        """`tasks` is a `tasks` setting, in which an entry may also be a `Task`."""
        parts = [Part(given) if isinstance(given, Task) else read_part(_read_entry(given)) for given in _listed(tasks)]
        self._streams = [Stream(part.task, seed, split) for part in parts]
        self._weights = [part.weight for part in parts]
        self._seed = seed
        self._split = split

    def __getitem__(self, index: int) -> ProblemRecord:
        if len(self._streams) == 1:
            return self._streams[0][index]
        # Neighbours choose alike, which keeps each task's pairs of one YES and one NO together.
        chosen = choose(self._weights, self._seed, self._split, index // 2)
        return self._streams[chosen][index]


def flat_row(record: ProblemRecord) -> FlatRow:
    return {
        "id": record["id"],
        "task": record["task"],
        "prompt": record["prompt"],
        "answer": record["answer"],
        "difficulty": float(record["difficulty"]),
        "problem": json.dumps(record["problem"]),
        "trace": json.dumps(record["trace"]),
        "reply": record["reply"],
    }


def chat_row(record: ProblemRecord) -> ChatRow:
    return {**flat_row(record), "prompt": conversation(record["prompt"])}


def to_dataset(
    tasks: object, count: int | None = None, *, seed: int = 0, split: str = "train", chat: bool = True
) -> "Dataset | IterableDataset":
    """A `datasets.Dataset` of `count` problems or, with no count, an endless `IterableDataset`.

    `tasks` is a name, a `Task`, a mapping such as `{"task": "dfa", "states": 3, "weight": 2}`, or a list of
    these. With `chat`, each prompt is a list of one user message, as TRL expects for a chat model.
    """
    require("eval", "datasets")
    from datasets import Dataset, IterableDataset

    mixture = Mixture(tasks, seed, split)

    def rows() -> Iterator[ChatRow | FlatRow]:
        for index in itertools.count() if count is None else range(count):
            record = mixture[index]
            yield chat_row(record) if chat else flat_row(record)

    if count is None:
        return IterableDataset.from_generator(rows)
    return Dataset.from_list(list(rows()))
