"""Let one process at a time write a file or a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tracegym.core.errors import UserError, say
from tracegym.core.files import writing


class _InUse(UserError):
    """Another process holds the lock."""


@contextmanager
def locked(lock_file: Path, what: Path, *, wait: bool = False) -> Iterator[None]:
    """Be the only process that writes `what`. The hold ends with the process, however that ends."""
    import filelock

    with writing(what):
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(lock_file)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            if not wait:
                raise _InUse(f"{what} is in use by another process") from None
            say(f"Waiting for another process to finish with {what}.")
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


def is_locked(lock_file: Path) -> bool:
    try:
        with locked(lock_file, lock_file):
            return False
    except _InUse:
        return True
    except UserError:  # Someone else's folder.
        return False
