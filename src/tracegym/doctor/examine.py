"""Run the checks in a process of their own, so that a crash or a hang in a library is one more line of the report."""

import multiprocessing
import os
import threading
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from pathlib import Path
from typing import Self

from tqdm import tqdm

from tracegym.core.errors import UserError, printable
from tracegym.core.jobs import send_output_to
from tracegym.doctor.bench import Bench
from tracegym.doctor.findings import Check, Failed, Finding, Skipped

_PATIENCE = 600  # Seconds for one check. DeepSpeed and vLLM compile kernels at their first use.
_LONGEST_CAUSE = 300


def run_check(check: Check, bench: Bench) -> Finding:
    """In this process."""
    try:
        return Finding(check.name, "passed", check.run(bench))
    except Skipped as reason:
        return Finding(check.name, "skipped", str(reason))
    except Failed as failure:
        return _failure(check, str(failure), failure.remedy)
    except Exception as error:
        traceback.print_exc()
        return _failure(check, str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}")


def _failure(check: Check, cause: str, remedy: str | None = None) -> Finding:
    one_line = printable(" ".join(cause.split()))[:_LONGEST_CAUSE].rstrip(".")
    return Finding(check.name, "failed", f"{one_line}. Remedy: {remedy or check.remedy}.")


class Examiner:
    """One process serves for check after check, so that its libraries load once. All that it prints goes to `log`."""

    def __init__(self, log: Path, patience: float = _PATIENCE) -> None:
        self._log = log
        self._patience = patience
        self._pool: ProcessPoolExecutor | None = None
        self._pid = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._end_process()

    def examine(self, checks: Sequence[Check], bench: Bench) -> Iterator[Finding]:
        blocked_by: dict[str | None, str] = {}
        for check in checks:
            if cause := blocked_by.get(check.needs):
                blocked_by[check.name] = cause
                yield Finding(check.name, "skipped", f"the check of {cause} failed")
                continue
            finding = self._run(check, bench)
            if finding.outcome == "failed":
                blocked_by[check.name] = check.name
                self._end_process()  # A failure can leave a GPU, or a library, in no state for the next check.
            yield finding

    def _run(self, check: Check, bench: Bench) -> Finding:
        if self._pool is None:
            self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            self._pid = self._pool.submit(_settle_in, self._log).result()
        try:
            return self._pool.submit(run_check, check, bench).result(self._patience)
        except BrokenProcessPool:
            return _failure(check, "its process crashed, or was killed for want of memory")
        except TimeoutError:
            return _failure(check, f"it was still running after {self._patience:g} seconds")

    def _end_process(self) -> None:
        if self._pool is None:
            return
        _kill(self._pid)
        self._pool.shutdown(cancel_futures=True)
        self._pool = None


def _kill(pid: int) -> None:
    """A process, with all that it has started."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        worker = psutil.Process(pid)
        for process in [*worker.children(recursive=True), worker]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def _end_with_the_command() -> None:
    """If the command is killed, this process must not go on holding the GPU."""
    command = multiprocessing.parent_process()
    assert command
    command.join()
    _kill(os.getpid())


def _settle_in(log: Path) -> int:
    """Says which process this is."""
    threading.Thread(target=_end_with_the_command, daemon=True).start()
    send_output_to(log)
    tqdm.set_lock(threading.RLock())  # Its own lock would outlive this process, with a warning.
    os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
    return os.getpid()
