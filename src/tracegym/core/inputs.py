"""Read users' files, however they were saved."""

import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from tracegym.core.errors import UserError, brief
from tracegym.core.files import Record, reading
from tracegym.core.json_values import json_values

LONGEST_REPLY = 10_000_000
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_STRAY_UTF_16 = re.compile(rb"\0[^\0]\0|\0\n|\n\0")
_GZIP_MARK = b"\x1f\x8b"
_BYTE_ORDER_MARK = "\ufeff"

PlacedRow = tuple[str, Record]
"""A row of a user's file, after its place for use in messages, such as `replies.jsonl, line 3`."""


def read_lines(path: str | Path) -> Iterator[str]:
    """The lines of a text file in UTF-8, UTF-16 or Windows-1252, perhaps gzipped. `-` is standard input."""
    with reading(path):
        content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    if content.startswith(_GZIP_MARK):
        content = _unzipped(path, content)
    for line in io.TextIOWrapper(io.BytesIO(content), _encoding(_name(path), content)):
        yield line.removeprefix(_BYTE_ORDER_MARK)  # On every line, since files get joined end to end.


def _unzipped(path: str | Path, content: bytes) -> bytes:
    try:
        return gzip.decompress(content)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{_name(path)}: not a whole gzip file ({error})") from None


def _encoding(name: str, content: bytes) -> str:
    import charset_normalizer

    # With an empty sample the library asks only what decodes. Its statistics would read a short `k: £` as `k: Â£`.
    match = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, steps=1, chunk_size=0, preemptive_behaviour=False
    ).best()
    if match and match.encoding in ("utf_16", "utf_32"):
        return match.encoding
    # The other two fit almost any bytes, so a file that they would garble is refused.
    if stray := _STRAY_UTF_16.search(content):
        raise _refusal(name, content[: stray.start()], "UTF-16 that is not whole, or has no byte-order mark")
    if match is None or (match.encoding == "cp1252" and not content.decode("utf-8", "ignore").isascii()):
        readable = content.decode("utf-8", "replace").partition("\N{REPLACEMENT CHARACTER}")[0]
        raise _refusal(name, readable.encode(), "not UTF-8, nor can the file safely be read as Windows-1252")
    return match.encoding


def _refusal(name: str, before: bytes, fault: str) -> UserError:
    line = before.count(b"\n") + 1
    return UserError(f"{name}, line {line}: this is {fault}; save all of it as UTF-8")


def _name(path: str | Path) -> str:
    return "standard input" if path == "-" else str(path)


def tidy_keys(mapping: Mapping[Any, object]) -> Record:
    """Field names without regard to letter case or stray spaces."""
    return {str(key).strip().lower(): value for key, value in mapping.items()}


def read_records(path: str | Path, lines: Iterable[str] | None = None) -> Iterator[PlacedRow]:
    """Each object of a JSON Lines file or a JSON array. `lines` are the file's, if reading them has begun already."""
    name = _name(path)
    known_tidy: set[str] = set()  # Most rows repeat the keys of the row before, and need no copy.
    for number, value in json_values(name, read_lines(path) if lines is None else lines):
        where = f"{name}, line {number}"
        if not isinstance(value, dict):
            raise UserError(f"{where}: expected a JSON object, not {brief(value)}")
        if not value.keys() <= known_tidy:
            value = tidy_keys(value)
            known_tidy = set(value)
        yield where, value


def read_object(path: Path) -> Record:
    """A file that holds one object."""
    records = [record for _, record in read_records(path)]
    if len(records) != 1:
        raise UserError(f"{path}: expected one JSON object, not {len(records)}")
    return records[0]


def response_of(record: Mapping[str, object]) -> str:
    """A record's `response`. Null is an empty reply, and an object is read as the JSON that it was."""
    if "response" not in record:
        raise UserError("the line has no 'response'")
    response = record["response"]
    if response is None:
        return ""
    text = response if isinstance(response, str) else json.dumps(response)
    if len(text) > LONGEST_REPLY:
        raise UserError(f"the response has {len(text)} characters, and the limit is {LONGEST_REPLY}")
    return text
