"""The one flag parser, for a command's own options, a task's knobs and a config's keys."""

import argparse
import re
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from tracegym.core.errors import UserError, brief, unknown
from tracegym.core.settings import overridden, read_settings

Flags = dict[str, Any]
"""Flags that no command declares, by name. Each is text, a list of texts, or True if it was given bare."""

_NEGATIVE_NUMBER = re.compile(r"-\.?\d")


class _Value(str):
    """A word that is known to be a value, whatever it begins with."""


class Parser(argparse.ArgumentParser):
    """An argument parser whose errors are user errors."""

    def __init__(
        self, command: str, description: str | None, epilog: str | None = None, *, add_help: bool = True
    ) -> None:
        super().__init__(
            f"tracegym {command}",
            description=description,
            epilog=epilog,
            add_help=add_help,
            allow_abbrev=False,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )

    def option(self, name: str, help: str, **settings: Any) -> None:
        """Add `--two-words`, which can be written `--two_words` too, as TRL's options are."""
        spellings = dict.fromkeys([f"--{name}", f"--{name.replace('-', '_')}"])
        if settings.get("default") is not None:
            help += " (default: %(default)s)"
        self.add_argument(*spellings, help=help, **settings)

    def read(self, argv: Sequence[str]) -> argparse.Namespace:
        arguments, rest = self.parse_known_intermixed_args(argv)
        if rest:
            raise unknown("option", rest[0], self._option_string_actions)
        return arguments

    def read_with_knobs(self, argv: Sequence[str]) -> tuple[argparse.Namespace, Flags]:
        """The command's own options, and all other flags."""
        arguments, rest = self.parse_known_args(argv)
        return arguments, _OpenParser().read_flags(rest)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see {self.prog} --help")

    def _parse_optional(self, arg_string: str) -> Any:
        """None tells argparse that a word is a value. Left alone, it takes -1e-3 for an option."""
        if isinstance(arg_string, _Value) or _NEGATIVE_NUMBER.match(arg_string):
            return None
        return super()._parse_optional(arg_string)


class _OpenParser(Parser):
    """A parser that declares each flag it meets. Whoever takes the flags checks their names and types."""

    def __init__(self) -> None:
        super().__init__("COMMAND", None, add_help=False)

    def read_flags(self, argv: Sequence[str]) -> Flags:
        """Read `--name value`, `--name=value`, `--name a b` and a bare `--name`. The last of a name counts."""
        words = list(_flags_and_values(argv))
        for flag in dict.fromkeys(word for word in words if not isinstance(word, _Value)):
            self.add_argument(flag, dest=flag.removeprefix("--").replace("-", "_"), nargs="*", type=str)
        arguments, rest = self.parse_known_args(words)
        if rest:
            raise UserError(f"expected an option such as --name, not {brief(rest[0])}")
        return {name: _flag_value(values) for name, values in vars(arguments).items()}


def _flags_and_values(argv: Sequence[str]) -> Iterator[str]:
    """The words, with each value marked. `--name=a` is taken apart, or argparse would let no `b` follow it."""
    for word in argv:
        flag, equals, value = word.partition("=")
        if flag.startswith("--") and flag != "--":
            yield flag
            if equals:
                yield _Value(value)
        else:
            yield _Value(word)


def _flag_value(words: list[str]) -> str | list[str] | bool:
    if not words:
        return True
    return words[0] if len(words) == 1 else words


def read_values(argv: Sequence[str]) -> dict[str, Any]:
    """The keys of the file that `--config` names, overridden by the other flags."""
    flags = _OpenParser().read_flags(argv)
    settings = read_settings(str(flags.pop("config"))) if "config" in flags else {}
    return overridden(settings, flags)


def whole(text: str) -> int:
    """A number from 0 up."""
    return _at_least(0, int(text))


def positive(text: str) -> int:
    return _at_least(1, int(text))


def _at_least(least: int, number: int) -> int:
    if number < least:
        raise argparse.ArgumentTypeError(f"must be at least {least}, not {number}")
    return number
