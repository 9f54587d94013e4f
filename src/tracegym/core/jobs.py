"""What the process of one job does: it runs a command, and has it stop if the process that asked for it has gone."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tracegym.core.exits import SIGNAL_STATUS

_PAUSE = 0.02

Main = Callable[[Sequence[str]], int]
"""Takes the words of a command, and returns its exit status."""


@dataclass(frozen=True)
class Command:
    words: Sequence[str]
    environment: Mapping[str, str]
    log: Path
    """Both output streams are added to it."""
    exit_file: Path | None = None
    """Absent while the command runs. Afterwards it holds the exit status."""
    main: Main | None = None
    """A function to call with the words. Without one, they name a program."""


def as_in_a_shell(status: int) -> int:
    return status if status >= 0 else SIGNAL_STATUS - status


def send_output_to(log: Path) -> None:
    """All of this process's, that of compiled code too."""
    with log.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)


def work(command: Command) -> None:
    send_output_to(command.log)
    os.environ.clear()
    os.environ.update(command.environment)
    if "torch" in sys.modules and "OMP_NUM_THREADS" in os.environ:  # It read the variable when it was imported.
        sys.modules["torch"].set_num_threads(int(os.environ["OMP_NUM_THREADS"]))
    threading.Thread(target=_stop_when_orphaned, daemon=True).start()
    run = command.main or _run_program
    sys.exit(run(command.words))


def _stop_when_orphaned() -> None:
    """A process that is killed outright cannot tell its jobs, so each job watches for that itself."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


def _run_program(words: Sequence[str]) -> int:
    asked_to_stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: asked_to_stop.set())
    with subprocess.Popen(words, stdin=subprocess.DEVNULL) as program:
        while program.poll() is None:
            if asked_to_stop.wait(_PAUSE):
                program.terminate()
                break
    return as_in_a_shell(program.returncode)
