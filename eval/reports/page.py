"""One self-contained HTML page for a transfer matrix. Its script puts all text into the page as text."""

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import TypedDict

from matplotlib.colors import to_hex

from tracegym.eval.reports import cells
from tracegym.eval.reports.figures import DARK_BEYOND, DIVERGING, colour_limit
from tracegym.eval.reports.heatmap import Group, Heading
from tracegym.eval.statistics.comparison import Flip
from tracegym.eval.statistics.tables import Cell
from tracegym.eval.statistics.transfer import Matrix

Asset = tuple[str, str]
"""A package, and a file in its `assets`."""

_LONGEST_TEXT = 3000
_CHARACTERS_OF_TEXT = 4_000_000  # In the whole page, as are the next.
_MOST_IDS = 40_000
_PACKAGE = "tracegym.eval.reports"


class _TableCell(Cell):
    change: str
    """With `interval`, as the figure writes it. JavaScript would round a half the other way."""
    interval: str
    mark: str
    colour: str
    dark: bool
    trained_task: bool


class _RowHeading(Heading):
    first_run: str
    """Among its seeds."""


class Table(TypedDict):
    """What `assets/matrix.js` draws."""

    rows: list[_RowHeading]
    columns: list[Heading]
    groups: list[Group]
    cells: list[_TableCell]
    """Row by row."""


class _Item(TypedDict):
    id: str
    run: str
    gained: bool
    texts: list[int]
    """The places in `_Data.texts` of the question, the gold answer, the baseline's reply and the run's."""


class _Others(TypedDict):
    count: int
    ids: list[str]


class _Flips(TypedDict):
    items: list[_Item]
    others: tuple[_Others, _Others]
    """The further items that were gained, and those that were lost."""


class _Image(TypedDict):
    name: str
    png: str
    """In Base64."""


class _Data(TypedDict):
    """What `assets/page.js` reads."""

    unit: str
    table: Table
    flips: list[_Flips]
    """For each cell of the table."""
    texts: list[str]
    notes: Sequence[str]
    images: list[_Image]


class _Texts:
    """Holds each text once, since a question, and the baseline's reply to it, recur in every row."""

    def __init__(self) -> None:
        self.places: dict[str, int] = {}
        self.characters = 0

    def add(self, text: str) -> int:
        if text not in self.places:
            self.places[text] = len(self.places)
            self.characters += len(text)
        return self.places[text]


def abridged(value: object, longest: int) -> str:
    text = "" if value is None else str(value)
    if len(text) <= longest:
        return text
    half = longest // 2
    return f"{text[:half]}\n[{len(text) - 2 * half} characters left out]\n{text[-half:]}"


def table(matrix: Matrix) -> Table:
    columns = cells.column_headings(matrix)
    grid = [[matrix.cells[run, column["name"]] for column in columns] for run in matrix.runs]
    limit = colour_limit([cell.get("delta", 0) for cell in row] for row in grid)
    return Table(
        rows=[_RowHeading(**row, first_run=matrix.seeds[row["name"]][0]) for row in cells.row_headings(matrix)],
        columns=columns,
        groups=cells.column_groups(matrix),
        cells=[_table_cell(cell, limit) for row in grid for cell in row],
    )


def _table_cell(cell: Cell, limit: float) -> _TableCell:
    strength = cell.get("delta", 0) / limit
    return _TableCell(
        **cell,
        change=f"{cell.get('delta', 0) * 100:+.1f}",
        interval=f"{cell.get('low', 0) * 100:+.1f} to {cell.get('high', 0) * 100:+.1f}",
        mark=cells.dagger(cell),
        colour=to_hex(DIVERGING(strength / 2 + 0.5)),
        dark=abs(strength) > DARK_BEYOND,
        trained_task=cells.is_trained_task(cell),
    )


def transfer_page(matrix: Matrix, notes: Sequence[str], figures: Sequence[Path]) -> str:
    drawn = table(matrix)
    count = len(drawn["cells"])
    texts = _Texts()
    flips = [
        _flips(
            matrix.flips.get((cell["run"], cell["benchmark"]), []), texts, _CHARACTERS_OF_TEXT * place // count, count
        )
        for place, cell in enumerate(drawn["cells"], 1)
    ]
    data = _Data(
        unit=cells.unit(matrix.metric),
        table=drawn,
        flips=flips,
        texts=list(texts.places),
        notes=notes,
        images=[_Image(name=path.stem, png=as_base64(path.read_bytes())) for path in figures],
    )
    return fill_template((_PACKAGE, "page.html"), [(_PACKAGE, "matrix.js"), (_PACKAGE, "page.js")], data)


def _flips(flips: Sequence[Flip], texts: _Texts, most_characters: int, cell_count: int) -> _Flips:
    """Once `texts` holds `most_characters`, the cell has had its share, and further items get only their id."""
    items = []
    others: tuple[list[str], list[str]] = ([], [])
    for flip in flips:
        if flip.shown and texts.characters < most_characters:
            before, after = flip.shown
            question = before.get("question", before.get("prompt"))
            parts = [question, before.get("target"), before.get("response"), after.get("response")]
            places = [texts.add(abridged(part, _LONGEST_TEXT)) for part in parts]
            items.append(_Item(id=flip.id, run=flip.run, gained=flip.gained, texts=places))
        else:
            others[not flip.gained].append(flip.id)
    gained, lost = (_Others(count=len(ids), ids=ids[: _MOST_IDS // (2 * cell_count)]) for ids in others)
    return _Flips(items=items, others=(gained, lost))


def fill_template(template: Asset, scripts: Sequence[Asset], data: object) -> str:
    """The page's security policy lets only the script with this hash run, and no `<` in the data can end its tag."""
    script = "\n".join(map(_read, scripts))
    script_hash = as_base64(hashlib.sha256(script.encode()).digest())
    page = _read(template).replace("@STYLE@", _read((_PACKAGE, "page.css")))
    page = page.replace("@HASH@", script_hash).replace("@SCRIPT@", script)
    return page.replace("@DATA@", json.dumps(data).replace("<", "\\u003c"))


def _read(asset: Asset) -> str:
    package, name = asset
    return (resources.files(package) / "assets" / name).read_text(encoding="utf-8")


def as_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
