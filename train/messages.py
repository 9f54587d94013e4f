"""Messages for the person who runs the training. Only the first process speaks, on standard error."""

import logging
import os
import sys

from tqdm import tqdm

log = logging.getLogger("tracegym")


class _AboveProgressBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write("tracegym: " + "warning: " * (record.levelno >= logging.WARNING) + record.getMessage(), sys.stderr)


def start_logging() -> None:
    if not log.handlers:
        log.addHandler(_AboveProgressBar())
        log.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
        log.propagate = False
