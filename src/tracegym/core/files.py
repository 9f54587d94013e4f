"""Our own files: strict UTF-8 JSON, written whole or not at all."""

import gzip
import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tracegym.core.errors import UserError

GZIP = ".gz"

Record = dict[str, Any]
"""An object whose keys are open, such as a row of a user's file."""


@contextmanager
def reading(path: str | Path) -> Iterator[None]:
    """Name what could not be read."""
    try:
        yield
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


def read_json(path: Path) -> Any:
    """One of our own files, which holds one object as strict UTF-8 JSON."""
    with reading(path):
        content = path.read_bytes()
    try:
        value = json.loads(content.decode("utf-8"))
    except UnicodeDecodeError:
        raise UserError(f"{path} is damaged: it is not in UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is damaged: it is not valid JSON ({error})") from None
    if not isinstance(value, dict):
        raise UserError(f"{path} is damaged: it should hold one JSON object")
    return value


def check_format(where: object, record: Mapping[str, object], known: int) -> None:
    version = record.get("format_version")
    if isinstance(version, int) and version > known:
        raise UserError(f"{where} was written by a newer tracegym; upgrade to open it")


def sync(path: Path) -> None:
    """Flush a file, or a folder and all in it, to disk, so that a crash after a rename finds it whole."""
    contents = path.rglob("*") if path.is_dir() else ()
    for each in [*contents, path]:
        descriptor = os.open(each, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def writing(path: str | Path) -> Iterator[None]:
    """Name what could not be written. The system's own error for a full disk names nothing."""
    try:
        yield
    except BrokenPipeError:
        raise
    except FileExistsError:
        raise UserError(f"cannot write {path}: a file stands where its folder should be") from None
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror or error}") from None


@contextmanager
def whole_file(path: str | Path) -> Iterator[Path]:
    """Give a path to write to, which takes the name `path` only once the block has succeeded."""
    with writing(path):
        path = Path(path)
        if path.exists() and not path.is_file():  # A device or a pipe is written to, never replaced.
            yield path
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{os.getpid()}-{path.name}")
        try:
            yield partial
            sync(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_text(path: str | Path | None, text: str) -> None:
    """Write to a file, or to standard output when there is no path."""
    if path in (None, "-"):
        sys.stdout.write(text)
        return
    with whole_file(str(path)) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


def json_lines(records: Iterable[Mapping[str, object]]) -> Iterator[str]:
    return (json.dumps(record) + "\n" for record in records)


def write_records(path: str | Path | None, records: Iterable[Mapping[str, object]]) -> None:
    """Write JSON Lines to a file, or to standard output when there is no path."""
    lines = json_lines(records)
    if path in (None, "-"):
        sys.stdout.writelines(lines)
        return
    with whole_file(str(path)) as partial, partial.open("wb") as file:
        if str(path).lower().endswith(GZIP):
            # With no name or time in it, the same records give the same bytes.
            with gzip.GzipFile("", "wb", fileobj=file, mtime=0) as zipped:
                zipped.writelines(map(str.encode, lines))
        else:
            file.writelines(map(str.encode, lines))


def publish(staged: Path, final: Path) -> None:
    """Give a finished folder its name, in place of any older one."""
    sync(staged)
    older = staged.with_name(f"{staged.name}.older")
    shutil.rmtree(older, ignore_errors=True)
    if final.exists():
        final.rename(older)
    staged.rename(final)
    shutil.rmtree(older, ignore_errors=True)
