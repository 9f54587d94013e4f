"""Read rows from CSV, JSON Lines, a JSON array or Parquet, and write CSV that is safe to open."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tracegym.core.decimals import read_decimal
from tracegym.core.errors import UserError, brief, printable, require, warn
from tracegym.core.files import write_text
from tracegym.core.inputs import PlacedRow, read_lines, read_records, tidy_keys
from tracegym.core.json_values import END_OF_FILE_MARK

_DELIMITERS = ",;\t|"
_TITLE_LINES = 20
_LONGEST_CELL = 2**31 - 1
_BLANK = f" \t{END_OF_FILE_MARK}"
_JSON_OR_BLANK = re.compile(r"\s*(\{|\[\s*(\{|\]|$)|$)")
_ODD_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff]")
_MISSING = frozenset({"", "na", "n/a", "nan", "null", "none"})
_TRUTH = {"true": 1.0, "yes": 1.0, "y": 1.0, "t": 1.0, "false": 0.0, "no": 0.0, "n": 0.0, "f": 0.0}
_TOTAL = re.compile(r"((grand |sub-?)?totals?|sum|average|avg|mean|overall)\s*:?", re.IGNORECASE)
_FIGURE = re.compile(r"[-+\d.,%\s]*([eE][-+]?\d+)?")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_DECIMALS_WRITTEN = 6

Column = str | tuple[str, ...]
"""A column's name in lower case, or several names that it goes by."""


# Rows


def read_rows(path: str | Path, columns: Sequence[Column], header: Sequence[Column] = ()) -> Iterator[PlacedRow]:
    """Each row with its place. Every row has `columns`, each under its first name. A CSV must have `header` too."""
    rows = _parquet_rows(path) if _is_parquet(path) else _text_rows(path, [*columns, *header])
    return with_columns(rows, columns)


def csv_delimiter(path: str | Path, columns: Sequence[Column]) -> str | None:
    """None for a table of another kind."""
    lines = [] if _is_parquet(path) else list(read_lines(path))
    is_json = _JSON_OR_BLANK.match(next(filter(str.strip, lines), ""))
    return None if is_json else _find_header(str(path), lines, columns).delimiter


def _is_parquet(path: str | Path) -> bool:
    return str(path).lower().endswith(".parquet")


def with_columns(rows: Iterable[PlacedRow], columns: Sequence[Column]) -> Iterator[PlacedRow]:
    """The rows, each of which must have `columns`. One found under another name is given its first name too."""
    wanted = [_names(column) for column in columns]
    for where, row in rows:
        for names in wanted:
            if names[0] not in row:
                row[names[0]] = _value_under_any(names, where, row)
        yield where, row


def _names(column: Column) -> tuple[str, ...]:
    return (column,) if isinstance(column, str) else column


def _value_under_any(names: Sequence[str], where: str, row: Mapping[str, object]) -> object:
    for name in names:
        if name in row:
            return row[name]
    raise UserError(f"{where}: there is no {names[0]!r}, only {brief(', '.join(row), 120)}")


def _parquet_rows(path: str | Path) -> Iterator[PlacedRow]:
    require("eval", "pyarrow")
    import pyarrow.parquet

    try:
        rows = pyarrow.parquet.read_table(path).to_pylist()
    except pyarrow.ArrowException as error:
        raise UserError(f"{path}: not a Parquet file ({error})") from None
    return ((f"{path}, row {number}", tidy_keys(row)) for number, row in enumerate(rows, 1))


def _text_rows(path: str | Path, columns: Sequence[Column]) -> Iterator[PlacedRow]:
    """The first line that is not blank tells JSON from CSV."""
    unread = read_lines(path)
    head = []
    for line in unread:
        head.append(line)
        if line.strip():
            break
    lines = itertools.chain(head, unread)
    if not head or _JSON_OR_BLANK.match(head[-1]):
        return read_records(path, lines)
    return _csv_rows(str(path), list(lines), columns)


# CSV


@dataclass(frozen=True)
class _Header:
    line: int
    """Counting from 1."""
    delimiter: str
    names: list[str]

    def lacks(self, columns: Sequence[Column]) -> list[str]:
        return [names[0] for names in map(_names, columns) if set(names).isdisjoint(self.names)]

    @property
    def width(self) -> int:
        """Up to the last column that has a name."""
        return max(place for place, name in enumerate(self.names, 1) if name)


def read_cells(name: str, lines: Sequence[str], delimiter: str, first: int = 0) -> Iterator[tuple[str, list[str]]]:
    """The place and the cells of each row that has any, from line number `first` on, counting from 0."""
    csv.field_size_limit(_LONGEST_CELL)
    reader = csv.reader(lines[first:], delimiter=delimiter, strict=True)
    line = first + 1
    try:
        for cells in reader:
            if any(cell.strip(_BLANK) for cell in cells):
                yield f"{name}, line {line}", cells
            line = first + reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{name}, line {line}: not valid CSV ({error}); is a quotation mark left open?") from None


def _csv_rows(name: str, lines: Sequence[str], columns: Sequence[Column]) -> Iterator[PlacedRow]:
    header = _find_header(name, lines, columns)
    for column in header.names:
        if column and header.names.count(column) > 1:
            raise UserError(f"{name}, line {header.line}: the column {column!r} is there twice")
    width = header.width
    for where, cells in _without_totals(list(read_cells(name, lines, header.delimiter, first=header.line))):
        if _as_names(cells) == header.names:
            continue  # Files were joined end to end.
        beyond_header = cells[len(header.names) :]
        if len(cells) < width or any(cell.strip() for cell in beyond_header):
            raise UserError(f"{where}: the row has {len(cells)} cells, but the header has {width}")
        yield where, {column: cell for column, cell in zip(header.names, cells, strict=False) if column}


def _without_totals(rows: list[tuple[str, list[str]]]) -> list[tuple[str, list[str]]]:
    """A spreadsheet may end with rows that hold a word such as Total, which no other row has there, and figures."""
    while len(rows) > 1:
        where, cells = rows[-1]
        filled = [(place, cell.strip()) for place, cell in enumerate(cells) if cell.strip(_BLANK)]
        (place, label), *others = filled
        if not _TOTAL.fullmatch(label) or not all(_FIGURE.fullmatch(cell) for _, cell in others):
            break
        if any(_as_names(earlier[place : place + 1]) == [label.lower()] for _, earlier in rows[:-1]):
            break
        _warn_once(f"{where}: the row {brief(label)} is taken for a summary of the others, and is left out")
        rows.pop()
    return rows


_warn_once = cache(warn)  # A command may read one file several times.


def _as_names(cells: Iterable[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]


def _find_header(name: str, lines: Sequence[str], columns: Sequence[Column]) -> _Header:
    """The first line that names every column, under some delimiter. Titles may stand above it."""
    fewest_lacking = [_names(column)[0] for column in columns]
    for header in _possible_headers(lines):
        lacking = header.lacks(columns)
        if not lacking and any(header.names):
            return header
        fewest_lacking = min(fewest_lacking, lacking, key=len)
    _refuse_json_under_a_title(name, lines)
    raise UserError(f"{name}: the header has no column {', '.join(map(repr, fewest_lacking))}")


def _possible_headers(lines: Sequence[str]) -> Iterator[_Header]:
    """Each of the first lines, split at each delimiter, beginning with the one that it has most of."""
    for number, line in enumerate(lines[:_TITLE_LINES], 1):
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            reader = csv.reader([line.rstrip("\r\n")], delimiter=delimiter, skipinitialspace=True)
            yield _Header(number, delimiter, _as_names(next(reader, [])))


def _refuse_json_under_a_title(name: str, lines: Sequence[str]) -> None:
    if any(line.lstrip().startswith('{"') for line in lines[:_TITLE_LINES]):
        number, title = next((number, line.strip()) for number, line in enumerate(lines, 1) if line.strip())
        raise UserError(f"{name}, line {number}: {brief(title)} is not JSON, though later lines are; remove it")


# Cells


def read_label(value: object) -> str:
    """A name or id that is equal however a program saved it: with odd or stray spaces, split accents, or 12 as 12.0."""
    text = "" if value is None else str(value).strip()
    if text.endswith(".0") and text[:-2].isdigit():
        return text[:-2]
    if text.isascii():
        return text
    return _ODD_SPACE.sub(" ", _INVISIBLE.sub("", unicodedata.normalize("NFC", text))).strip()


def is_missing(value: object) -> bool:
    return value is None or str(value).strip().lower() in _MISSING


def read_number(value: object) -> float | None:
    """A number as spreadsheets write it, with a decimal point or comma, or None if the cell is empty."""
    if is_missing(value):
        return None
    try:
        return read_decimal(str(value).strip(), one_number=True)
    except ValueError:
        raise UserError(f"expected a number, not {brief(value)}") from None


def read_mark(value: object) -> float | None:
    """1 for right and 0 for wrong, however that is written; a share between them; or None if it is empty."""
    if isinstance(value, bool):
        return float(value)
    word = str(value).strip().lower()
    if word in _TRUTH:
        return _TRUTH[word]
    try:
        mark = read_number(value)
    except UserError:
        raise _not_a_mark(value) from None
    if mark is not None and not 0 <= mark <= 1:
        raise _not_a_mark(value)
    return mark


def _not_a_mark(value: object) -> UserError:
    return UserError(f"expected true or false, not {brief(value)}")


# Writing


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    for row in rows:
        writer.writerow(_cell(row.get(column)) for column in columns)
    write_text(path, text.getvalue())


def _cell(value: object) -> str:
    is_nan = value != value  # True of numpy's narrower floats too, which are not `float`s.
    if value is None or is_nan:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return _number_cell(value)
    if isinstance(value, str) and _FORMULA.match(value):  # A spreadsheet would run it.
        return f"'{value}"
    return str(value)


def _number_cell(number: float) -> str:
    rounded = round(number, _DECIMALS_WRITTEN)
    if rounded == 0:  # Never -0.
        return "0"
    return f"{rounded:g}" if abs(number) < 1 else str(rounded)


def aligned(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Rows as columns of text for a terminal. The first `left` columns are set to the left."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [
            cell.ljust(widths[place]) if place < left else cell.rjust(widths[place]) for place, cell in enumerate(row)
        ]
        lines.append(printable("  ".join(cells).rstrip()))
    return "\n".join(lines)
