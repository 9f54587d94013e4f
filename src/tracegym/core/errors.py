"""The one error that users are meant to see, and the ways to word it."""

import difflib
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_MOST_CHOICES_SHOWN = 16
_LIKELY_A_SLIP = 0.72  # The share of two names' letters that match.


class UserError(ValueError):
    """A mistake in what the user gave. Commands print it on one line and exit with status 2."""


def brief(value: object, limit: int = 60) -> str:
    """Quote a value for a message: on one line, with control characters escaped, and not too long."""
    try:
        text = repr(value)
    except RecursionError:
        return "a deeply nested value"
    return text if len(text) <= limit else text[: limit - 3] + "..."


def printable(text: str) -> str:
    """Text with its control characters escaped, so that a terminal shows them and does not obey them."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else _escaped(character) for character in text)


def _escaped(character: str) -> str:
    return character.encode("unicode_escape").decode()


def unknown(kind: str, name: object, valid: Iterable[str]) -> UserError:
    """The error for a name that does not exist. It gives the nearest one that does."""
    names = list(valid)
    message = f"unknown {kind} {brief(name)}"
    if nearest := difflib.get_close_matches(str(name)[:100].lower(), names, n=1, cutoff=_LIKELY_A_SLIP):
        message += f"; did you mean {nearest[0]!r}?"
    if len(names) <= _MOST_CHOICES_SHOWN:
        message += f" (choose from {', '.join(names)})"
    return UserError(message)


@contextmanager
def located(where: object) -> Iterator[None]:
    """Put a file, line or key in front of any user error raised inside."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{where}: {error}") from None


def say(message: str) -> None:
    """Tell the person at the terminal something. Standard output is kept for records."""
    print(f"tracegym: {printable(message)}", file=sys.stderr)


def warn(message: str) -> None:
    say(f"warning: {message}")


def require(extra: str, *modules: str) -> None:
    """Name the extra to install if one of its modules is absent. Imports nothing."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise UserError(
                f"this needs {module}, from the [{extra}] extra: in the tracegym checkout, "
                f"run pip install -c constraints.txt '.[{extra}]'"
            )
