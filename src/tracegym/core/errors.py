"""The one error that users are meant to see, and the ways to word and report it."""

import difflib
import importlib.util
import os
import select
import signal
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NoReturn, TextIO

_MOST_CHOICES_SHOWN = 16
_LIKELY_A_SLIP = 0.72  # The share of two names' letters that match.
_USER_ERROR_STATUS = 2
SIGNAL_STATUS = 128
"""A shell adds a signal's number to this, for the status of a command that the signal ended."""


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


def _reader_has_gone(descriptor: int) -> bool:
    poll = select.poll()
    poll.register(descriptor, select.POLLERR)
    return bool(poll.poll(0))


def _silence_closed_streams() -> list[TextIO]:
    """The streams whose reader has gone. Python flushes them once more at exit, so they get somewhere to write."""
    closed = []
    for stream, descriptor in ((sys.stdout, 1), (sys.stderr, 2)):
        if _reader_has_gone(descriptor):
            closed.append(stream)
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    return closed


def _report(error: Exception) -> int:
    say("error: " + " ".join(str(error).split()))
    return _USER_ERROR_STATUS


def _broken_pipe_status(error: BrokenPipeError) -> int:
    closed = _silence_closed_streams()
    if sys.stderr in closed:  # The work was cut short.
        return SIGNAL_STATUS + signal.SIGPIPE
    if sys.stdout in closed:  # The reader of the records has all that it wants.
        return 0
    return _report(error)


class Stopped(Exception):
    """A signal ended the work, in all its processes at once, and it can be resumed."""

    def __init__(self, signal_number: int) -> None:
        self.status = SIGNAL_STATUS + signal_number


def leaves_others_waiting(error: BaseException) -> bool:
    """Whether other processes of this job may be waiting for this one. It would then hang if it tidied up with them."""
    return int(os.environ.get("WORLD_SIZE", 1)) > 1 and not isinstance(error, Stopped)


def end_at_once(error: Exception) -> NoReturn:
    """Say why, and skip the interpreter's exit, at which libraries wait for the other processes."""
    if isinstance(error, UserError | OSError):
        status = _report(error)
    else:
        traceback.print_exception(error)
        status = 1
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def exit_status(command: Callable[[], int | None]) -> int:
    """Run a command, turning the endings that are not faults of ours into one line and a status."""
    try:
        status = command()
        sys.stdout.flush()
    except BrokenPipeError as error:
        return _broken_pipe_status(error)
    except (UserError, OSError) as error:
        return _report(error)
    except KeyboardInterrupt:
        say("interrupted")
        return SIGNAL_STATUS + signal.SIGINT
    return status or 0
