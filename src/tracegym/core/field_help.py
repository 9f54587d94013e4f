"""The help for a dataclass's fields, from what each `knob` declares."""

import dataclasses
import typing
from typing import Literal, NamedTuple

from tracegym.core.options import field_types

_LONGEST_DEFAULT_SHOWN = 9


class FieldHelp(NamedTuple):
    name: str
    default: str
    meaning: str
    """With the field's choices or range."""


def field_help(cls: type) -> list[FieldHelp]:
    hints = field_types(cls)
    return [
        FieldHelp(field.name, _shown_default(field.default), _meaning(field, hints[field.name]))
        for field in dataclasses.fields(cls)
    ]


def _shown_default(default: object) -> str:
    if default in (None, dataclasses.MISSING):
        return ""
    if not isinstance(default, tuple):
        return str(default)
    if len(default) > _LONGEST_DEFAULT_SHOWN:
        return f"all {len(default)}"
    return ",".join(map(str, default))


def _meaning(field: dataclasses.Field[object], hint: object) -> str:
    help: str = field.metadata.get("help", "")
    low = field.metadata.get("low")
    high = field.metadata.get("high")
    if low is not None and high is not None:
        return f"{help} ({low:g} to {high:g})"
    if typing.get_origin(hint) is Literal:
        return f"{help} ({', '.join(typing.get_args(hint))})"
    return help


def describe_fields(cls: type) -> str:
    lines = []
    for field in field_help(cls):
        example = f"{field.name} {field.default}"
        lines.append(f"  --{example:<24} {field.meaning}")
    return "\n".join(lines)
