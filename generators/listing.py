"""What `tracegym tasks` says of a family, to a person and as JSON."""

import inspect
from typing import TypedDict

from tracegym.core.field_help import describe_fields, field_help
from tracegym.generators.registry import task_class


class KnobRecord(TypedDict):
    default: str
    help: str


class FamilyRecord(TypedDict):
    task: str
    help: str | None
    scale: str
    knobs: dict[str, KnobRecord]


def family_record(name: str) -> FamilyRecord:
    family = task_class(name)
    knobs = {knob: KnobRecord(default=default, help=meaning) for knob, default, meaning in field_help(family)}
    return FamilyRecord(task=name, help=inspect.getdoc(family), scale=family.scale, knobs=knobs)


def describe_family(name: str) -> str:
    family = task_class(name)
    return f"{name}: {inspect.getdoc(family)} Its scale is --{family.scale}.\n{describe_fields(family)}\n"
