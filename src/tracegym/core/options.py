"""Turn what people type, in a flag or a config, into the typed fields of a dataclass.

A *hint* is a field's annotation, such as `int | None`. Values are `Any` here, since only the hint knows their type.
"""

import dataclasses
import enum
import math
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, Literal, TypeVar

from tracegym.core.configs import parse_yaml
from tracegym.core.decimals import read_decimal
from tracegym.core.errors import UserError, brief, located, unknown

T = TypeVar("T")

_PLAIN_TYPES = {bool: "true or false", int: "a whole number", float: "a number", str: "text", dict: "a mapping"}


# Fields


def knob(default: T, help: str, *, low: float | None = None, high: float | None = None) -> T:
    """Declare a dataclass field with its one-line help and, for a number, its range."""
    return dataclasses.field(default=default, metadata={"help": help, "low": low, "high": high})


def _field_types(cls: type) -> dict[str, Any]:
    hints = typing.get_type_hints(cls)
    return {field.name: hints[field.name] for field in dataclasses.fields(cls) if field.init}


field_types: Callable[[type], dict[str, Any]] = cache(_field_types)


def build(cls: type[T], values: Mapping[str, object], kind: str = "key") -> T:
    """Make a dataclass from a mapping, refusing unknown names."""
    for name in values:
        if name not in field_types(cls):
            raise unknown(kind, name, field_types(cls))
    return cls(**values)


def check_fields(instance: Any) -> None:
    """Convert each field of a dataclass to its declared type and check its range, in place."""
    hints = field_types(type(instance))
    for field in dataclasses.fields(instance):
        with located(field.name):
            value = convert(getattr(instance, field.name), hints[field.name])
            if value is not None:
                _check_range(value, field.metadata.get("low"), field.metadata.get("high"))
        object.__setattr__(instance, field.name, value)


def _check_range(value: float, low: float | None, high: float | None) -> None:
    if low is not None and value < low:
        raise UserError(f"must be at least {low:g}, not {value:g}")
    if high is not None and value > high:
        raise UserError(f"must be at most {high:g}, not {value:g}")


def non_defaults(instance: Any) -> dict[str, Any]:
    changed = {}
    for field in dataclasses.fields(instance):
        value = getattr(instance, field.name)
        if value != field.default:
            changed[field.name] = value
    return changed


# Values


def convert(value: object, hint: Any) -> Any:
    """Read a value as the annotated type. Types that no config can spell are passed through."""
    origin = typing.get_origin(hint) or hint
    arguments = typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return _as_union(value, arguments)
    if origin is Literal:
        return _as_choice(value, arguments)
    if isinstance(hint, type) and issubclass(hint, enum.Enum):
        return _as_choice(value, [member.value for member in hint])
    if origin in (list, tuple):
        item_hint = arguments[0] if arguments else Any
        return origin(convert(item, item_hint) for item in items_of(value))
    if origin in _PLAIN_TYPES:
        try:
            return _as_plain(value, origin)
        except ValueError:
            raise UserError(f"must be {_PLAIN_TYPES[origin]}, not {brief(value)}") from None
    return value


def _as_union(value: object, members: Sequence[Any]) -> Any:
    if types.NoneType in members and (value is None or value in ("null", "None")):
        return None
    is_only_text = set(members) == {str, types.NoneType}
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")) and not is_only_text:
        value = parse_yaml(value)
    takes_a_list = any(typing.get_origin(member) is list for member in members)
    if isinstance(value, str) and str in members and takes_a_list:
        return value
    candidates = [member for member in members if member not in (str, types.NoneType)]
    if str in members:  # Text comes last, since anything that is typed can be read as text.
        candidates.append(str)
    errors = []
    for candidate in candidates:
        try:
            return convert(value, candidate)
        except UserError as error:
            errors.append(error)
    raise errors[0]


def _as_choice(value: object, choices: Sequence[str]) -> str:
    text = str(value).strip().lower()
    if text not in choices:
        raise unknown("value", value, choices)
    return text


def items_of(value: object) -> Sequence[object]:
    """The items of a list, of `[a, b]` or `a,b` as text, or a lone value as one item."""
    if isinstance(value, str):
        if not value.lstrip().startswith("["):
            return [item.strip() for item in value.split(",") if item.strip()]
        value = parse_yaml(value)
    return value if isinstance(value, list | tuple) else [value]


def _as_plain(value: object, kind: type) -> object:
    """Our own spellings are read first, and pydantic does the rest."""
    if isinstance(value, str) and kind is dict:
        value = parse_yaml(value)
    elif isinstance(value, str) and kind in (int, float):
        is_whole = value.strip().lstrip("+-").isdigit()  # A float would round a long seed.
        value = int(value) if is_whole else read_decimal(value, one_number=False)
    if type(value) is kind and (kind in (bool, int, str) or (isinstance(value, float) and math.isfinite(value))):
        return value  # So most commands start without importing pydantic.
    if isinstance(value, bool | bytes):
        raise ValueError
    return _validator(kind)(str(value).strip() if kind is bool else value)


@cache
def _validator(kind: type) -> Callable[[object], object]:
    """pydantic's core takes a fraction of the time to import that the whole library does."""
    from pydantic_core import SchemaValidator

    schema: Any = {"type": kind.__name__}
    return SchemaValidator(schema, {"allow_inf_nan": False, "coerce_numbers_to_str": True}).validate_python
