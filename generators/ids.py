"""The parts of a problem's id, as in `interval-2afb9b83f9-test-0-17@plain`.

Before the `@` stand the task, its knobs, the split, the seed and the index, which together give the random
numbers. The wording is not among them, so that one problem can be asked in several ways. Where a wording draws
another problem from the same numbers, a mark after the `@` keeps the ids apart.
"""

import dataclasses
import json

from tracegym.core.hashing import digest
from tracegym.core.options import non_defaults
from tracegym.generators.task import Task
from tracegym.generators.wordings import BuiltInTask

_WORDING_KNOBS = ("prompt", "reply")
_STYLES_THAT_DRAW_ALIKE = ("full", "short")
_MARK = "@"


def hex_digest(*parts: object, digits: int) -> str:
    return f"{digest(*parts):032x}"[:digits]


def fingerprint(task: Task) -> str:
    """A short hash of the knobs that are not at their default, so that a knob added later changes no stream."""
    left_out = (*_WORDING_KNOBS, *task._draws_alike_under) if isinstance(task, BuiltInTask) else _WORDING_KNOBS
    knobs = {name: value for name, value in non_defaults(task).items() if name not in left_out}
    return hex_digest(json.dumps(knobs, sort_keys=True, default=str), digits=10)


def built_in_mark(task: Task) -> str:
    """The mark of a built-in family. None of them draws by `reply`, or by whether the prompt is full or short."""
    return "" if task.prompt in _STYLES_THAT_DRAW_ALIKE else f"{_MARK}{task.prompt}"


def wording_mark(task: Task) -> str:
    """The mark of any other family, whose `sample` may read either knob."""
    return f"{_MARK}{task.prompt}-{task.reply}"


def has_default_wording(task: Task) -> bool:
    return non_defaults(task).keys().isdisjoint(_WORDING_KNOBS)


def in_default_wording(task: Task) -> Task:
    family = type(task)  # A dataclass keeps each default on the class.
    return dataclasses.replace(task, prompt=family.prompt, reply=family.reply)


def without_mark(id: str) -> str:
    """The part of an id that every wording shares. Seeds and stored keys are made from this."""
    return id.partition(_MARK)[0]
