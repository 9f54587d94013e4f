"""Settings on top of settings: a config on the one that it extends, and flags on both."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tracegym.core.configs import find_config, parse_yaml, read_config
from tracegym.core.errors import UserError, located
from tracegym.core.options import convert, items_of

_SWITCHES = ("true", "yes", "on", "1", "false", "no", "off", "0", "null", "none")
_WEIGHTED = ("rewards",)
"""Mappings whose short form is a list of names, each of weight 1."""
_NAMED_BY = {"curriculum": "kind", "tasks": "task"}
"""Mappings whose short form is the value of one key."""


def read_settings(file: str, within: tuple[Path, ...] = ()) -> dict[str, Any]:
    """A config file's keys, on top of those of the file that its `extends` names.

    `within` is the chain of files that led to this one.
    """
    path = find_config(file, named_in=within[-1] if within else None)
    if any(path.resolve() == earlier.resolve() for earlier in within):
        raise UserError(f"{path}: extends goes round in a circle")
    return extended(read_config(path), (*within, path))


def extended(values: Mapping[str, object], within: tuple[Path, ...]) -> dict[str, Any]:
    inherited = read_settings(str(values["extends"]), within) if "extends" in values else {}
    own = {name: value for name, value in values.items() if name != "extends"}
    return overridden(inherited, own)


def overridden(values: Mapping[str, object], changes: Mapping[str, object]) -> dict[str, Any]:
    """A key with a dot, such as `warm_start.max_steps`, reaches into a mapping, after any change to the whole."""
    result = dict(values)
    for name in sorted(changes, key=lambda name: name.count(".")):
        value = changes[name]
        outer, dot, inner = name.partition(".")
        if dot:
            with located(outer):
                result[outer] = overridden(_section(outer, result.get(outer)), {inner: value})
        else:
            result[name] = value
    return result


def _section(name: str, given: object) -> dict[str, object]:
    """A setting as the mapping that a dotted key reaches into, whichever short form it has."""
    if isinstance(given, str) and given.lstrip().startswith(("{", "[")):
        given = parse_yaml(given)
    if given is None or str(given).strip().lower() in _SWITCHES:
        return {}
    if name in _WEIGHTED and not isinstance(given, dict):
        return dict.fromkeys(convert(given, list[str]), 1)
    if name in _NAMED_BY and not isinstance(given, dict):
        entries = items_of(given)
        if len(entries) != 1:
            raise UserError(f"it has {len(entries)} entries, and a key with a dot cannot choose; give the whole list")
        given = {_NAMED_BY[name]: entries[0]} if isinstance(entries[0], str) else entries[0]
    section: dict[str, object] = convert(given, dict)
    return section
