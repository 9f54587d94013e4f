"""Notice a request to stop, so that the training can save a checkpoint first."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

_SIGNALS = (signal.SIGTERM, signal.SIGUSR1, signal.SIGINT)
_PATIENCE = 10  # Seconds. A launcher kills its processes 30 after it has signalled them.


class StepAbandoned(Exception):
    """Every process has left a step before it moved the weights, since a stop could not wait for its end."""


class StopRequests:
    """Notes a signal, for the training loop to act on between steps."""

    def __init__(self) -> None:
        self._received = 0
        self._received_at = 0.0
        # A batch script cannot signal processes behind srun and a launcher, so it creates this file instead.
        self._stop_file = os.environ.get("TRACEGYM_STOP_FILE")
        self._launcher = os.getppid() if "ACCELERATE_MIXED_PRECISION" in os.environ else None

    @contextmanager
    def listening(self) -> Iterator[Self]:
        numbers = _SIGNALS if threading.current_thread() is threading.main_thread() else ()
        earlier_handlers = {number: signal.signal(number, self._receive) for number in numbers}
        try:
            yield self
        finally:
            for number, handler in earlier_handlers.items():
                signal.signal(number, handler)

    @property
    def launcher_died(self) -> bool:
        """`accelerate launch` does not pass signals on to a single process. It dies of them instead."""
        return self._launcher is not None and self._launcher != os.getppid()

    def signal_number(self) -> int:
        """The signal that asks for a stop, or 0."""
        if self._stop_file and Path(self._stop_file).exists():
            return signal.SIGUSR1
        if self._received:
            return self._received
        if self.launcher_died:
            return signal.SIGTERM
        return 0

    def is_overdue(self) -> bool:
        """Whether a SIGTERM has waited so long for the step's end that a kill may come first."""
        return self._received == signal.SIGTERM and time.monotonic() > self._received_at + _PATIENCE

    def _receive(self, number: int, frame: object) -> None:
        is_second_ctrl_c = number == self._received == signal.SIGINT
        if is_second_ctrl_c:
            raise KeyboardInterrupt
        if number != self._received:
            self._received_at = time.monotonic()
        self._received = number
