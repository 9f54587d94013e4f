"""How a command ends: its last line and its exit status."""

import os
import select
import signal
import sys
import traceback
from collections.abc import Callable
from typing import NoReturn, TextIO

from tracegym.core.errors import UserError, say

_USER_ERROR_STATUS = 2
SIGNAL_STATUS = 128
"""A shell adds a signal's number to this, for the status of a command that the signal ended."""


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
