"""Read files however they were saved, and write them whole or not at all."""

import codecs
import io
import itertools
import json
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from tracegym.core.errors import UserError, brief

Record = dict[str, Any]

DEEPEST, LONGEST_REPLY = 100, 10_000_000
TOO_DEEP = f"it is nested too deeply; the limit is {DEEPEST} levels"

# Bytes that are not UTF-8 are read as Windows-1252, which is what old Windows programs save.
codecs.register_error(
    "windows-1252",
    lambda error: (error.object[error.start : error.end].decode("cp1252", "replace"), error.end),  # type: ignore[union-attr]
)


def read_lines(path: str | Path) -> Iterator[str]:
    """The lines of a text file in UTF-8, UTF-16 or Windows-1252. The path `-` is standard input."""
    with ExitStack() as stack:
        try:
            raw: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        except OSError as error:
            raise UserError(f"{path}: {error.strerror}") from None
        head = raw.peek(2)[:2]
        if head in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            encoding = "utf-16"
        elif b"\0" in head:
            encoding = "utf-16-be" if head[0] == 0 else "utf-16-le"
        else:
            encoding = "utf-8"
        for line in io.TextIOWrapper(raw, encoding, errors="windows-1252"):
            yield line.removeprefix("\ufeff")  # On every line, since files get joined end to end.


def tidy_keys(mapping: Mapping[Any, Any]) -> Record:
    """Field names without regard to letter case or stray spaces."""
    return {str(key).strip().lower(): value for key, value in mapping.items()}


def read_records(path: str | Path, text: Iterable[str] | None = None) -> Iterator[tuple[str, Record]]:
    """Each object of a JSON Lines file or a JSON array, with its place for use in messages.

    `text` is the file's lines, if reading them has begun already.
    """
    name = "standard input" if path == "-" else str(path)
    lines = itertools.dropwhile(lambda pair: not pair[1].strip(), enumerate(text or read_lines(path), 1))
    tidy: set[str] = set()
    for first in lines:
        values: Iterable[tuple[int, Any]]
        if first[1].strip() == "{" or first[1].lstrip().startswith("["):
            values = _spread_values(name, first[0], first[1] + "".join(line for _, line in lines))
        else:
            values = _line_values(name, itertools.chain([first], lines))
        for number, value in values:
            if not isinstance(value, dict):
                raise UserError(f"{name}, line {number}: expected a JSON object, not {brief(value)}")
            if not value.keys() <= tidy:
                value = tidy_keys(value)
                tidy = set(value)
            yield f"{name}, line {number}", value


_BETWEEN_VALUES = re.compile(r"[\s,\[\]\x1a]*")
_DECODER = json.JSONDecoder(strict=False)


def _line_values(name: str, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, Any]]:
    for number, line in lines:
        try:
            value, end = _DECODER.raw_decode(line)
        except (ValueError, RecursionError):
            value, end = None, 0
        if type(value) is dict and line[end:] in ("", "\n") and not _too_deep(value, line):
            yield number, value
        else:  # The slower way reads what else may be on a line, and words the errors.
            yield from _spread_values(name, number, line.rstrip())


def _too_deep(value: Any, text: str) -> bool:
    """`text` is the value's JSON. Counting its brackets spares most values the walk."""
    level = [value] if text.count("{") + text.count("[") > DEEPEST else []
    for _ in range(DEEPEST):
        if not (level := [each for each in level if isinstance(each, dict | list)]):
            return False
        level = [inner for each in level for inner in (each.values() if isinstance(each, dict) else each)]
    return any(isinstance(each, dict | list) for each in level)


def _spread_values(name: str, first_line: int, text: str) -> Iterator[tuple[int, Any]]:
    """The JSON values in a text, in an array or not, each with the line that it starts on."""
    if text.lstrip().startswith("[") and not text.rstrip("\x1a \t\r\n").endswith("]"):
        raise UserError(f"{name}, line {first_line}: the JSON array is never closed; is the file cut short?")
    line, counted, position = first_line, 0, 0
    while (position := _BETWEEN_VALUES.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", counted, position)
        counted = position
        try:
            value, position = _DECODER.raw_decode(text, position)
        except json.JSONDecodeError as error:
            where = f"line {first_line + error.lineno - 1}, column {error.colno}"
            raise UserError(f"{name}, {where}: not valid JSON ({error.msg})") from None
        except RecursionError:
            raise UserError(f"{name}, line {line}: {TOO_DEEP}") from None
        except ValueError:
            raise UserError(f"{name}, line {line}: a number in it has too many digits") from None
        if _too_deep(value, text[counted:position]):
            raise UserError(f"{name}, line {line}: {TOO_DEEP}")
        yield line, value


def read_json(path: Path) -> Record:
    """A file that holds one object."""
    records = [record for _, record in read_records(path)]
    if len(records) != 1:
        raise UserError(f"{path}: expected one JSON object, not {len(records)}")
    return records[0]


def check_format(where: object, record: Record, known: int) -> None:
    if isinstance(version := record.get("format_version"), int) and version > known:
        raise UserError(f"{where} was written by a newer tracegym; upgrade to open it")


def response_of(record: Record) -> str:
    """A record's `response`. Null is an empty reply, and an object is read as the JSON that it was."""
    if "response" not in record:
        raise UserError("the line has no 'response'")
    response = record["response"]
    text = response if isinstance(response, str) else "" if response is None else json.dumps(response)
    if len(text) > LONGEST_REPLY:
        raise UserError(f"the response has {len(text)} characters, and the limit is {LONGEST_REPLY}")
    return text


def sync(path: Path) -> None:
    """Flush a file, or a folder and all in it, to disk, so that a crash after a rename finds it whole."""
    for each in [*path.rglob("*"), path] if path.is_dir() else [path]:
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
    except OSError as error:
        cause = "a file stands where its folder should be" if isinstance(error, FileExistsError) else error.strerror
        raise UserError(f"cannot write {path}: {cause or error}") from None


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


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


def write_records(path: str | Path | None, records: Iterable[Mapping[str, Any]]) -> None:
    """Write JSON Lines to a file, or to standard output when there is no path."""
    lines = (json.dumps(record) + "\n" for record in records)
    if path in (None, "-"):
        sys.stdout.writelines(lines)
        return
    with whole_file(str(path)) as partial, partial.open("w", encoding="utf-8") as file:
        file.writelines(lines)


def publish(staged: Path, final: Path) -> None:
    """Give a finished folder its name, in place of any older one."""
    sync(staged)
    older = staged.with_name(f"{staged.name}.older")
    shutil.rmtree(older, ignore_errors=True)
    if final.exists():
        final.rename(older)
    staged.rename(final)
    shutil.rmtree(older, ignore_errors=True)
