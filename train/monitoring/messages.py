"""Messages for the person who runs the training. Only the first process speaks, on standard error."""

import logging
import os
import sys

from tqdm import tqdm

log = logging.getLogger("tracegym")


class _AboveProgressBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        kind = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        tqdm.write(f"tracegym: {kind}{record.getMessage()}", sys.stderr)


def start_logging() -> None:
    if not log.handlers:
        log.addHandler(_AboveProgressBar())
        log.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
        log.propagate = False
