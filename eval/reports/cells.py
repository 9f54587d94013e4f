"""How the cells of a matrix are marked and labelled, alike in the heatmap, LaTeX, the page and the terminal."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TypedDict

from tracegym.eval.results.training_tasks import DISTANCES, TRAINED
from tracegym.eval.statistics.collapse import failures_of
from tracegym.eval.statistics.tables import Cell
from tracegym.eval.statistics.transfer import Matrix

OUTLINED = "Outlined: the run was trained on this task, perhaps at other levels."
_UNEVEN_SHARE = 0.05


class Heading(TypedDict):
    """Of a row or a column."""

    name: str
    detail: str
    """A second line, which may be empty."""


class Group(TypedDict):
    """A title over some neighbouring columns."""

    name: str
    columns: int


@dataclass(frozen=True)
class Mark:
    sign: str
    latex: str
    """For math mode."""
    meaning: str
    applies: Callable[[Cell], object]


def is_scored_unevenly(cell: Cell) -> bool:
    """Whether so many items went unscored in only some of the files that the rest may be no fair sample."""
    uneven = cell.get("unscored_unevenly", 0)
    return uneven > 0 and uneven / (cell["n"] + cell["unscored"]) >= _UNEVEN_SHARE


def is_trained_task(cell: Cell) -> bool:
    return cell.get("distance") == TRAINED


MARKS = (
    Mark(
        "*",
        "*",
        "Significant for the recipe, over its seeds, after correction for the number of cells.",
        lambda cell: cell.get("significant") and cell["about"] == "recipe",
    ),
    Mark(
        "\N{LOZENGE}",
        r"\diamond",
        "Significant after correction, but on one seed: it is about that adapter, and not the recipe.",
        lambda cell: cell.get("significant") and cell["about"] == "adapter",
    ),
    Mark(
        "\N{DAGGER}",
        r"\dagger",
        "Replies that were cut off or could not be read moved the change by half its size or more.",
        lambda cell: cell.get("format_explains"),
    ),
    Mark(
        "\N{DOUBLE DAGGER}",
        r"\ddagger",
        "5% or more of the items were scored on one side only, and are left out.",
        is_scored_unevenly,
    ),
    Mark(
        "\N{SECTION SIGN}",
        r"\S",
        "Some items were met in training. Significance must be earned without them.",
        lambda cell: cell.get("trained_on"),
    ),
    Mark(
        "!",
        "!",
        "A seed collapsed. It is counted, but significance and colour must be earned without it too.",
        lambda cell: cell.get("collapsed"),
    ),
    Mark("?", "?", "Thin data.", lambda cell: cell.get("thin")),
)


def marks(cell: Cell) -> str:
    return "".join(mark.sign for mark in MARKS if mark.applies(cell))


def marks_in(cells: Iterable[Cell]) -> list[Mark]:
    """Those that a legend must explain."""
    signs = set("".join(map(marks, cells)))
    return [mark for mark in MARKS if mark.sign in signs]


def legend(matrix: Matrix, shown: Sequence[Cell] | None = None, *, with_intervals: bool = True) -> str:
    """For the cells that are `shown`, or for all."""
    cells = matrix.measured if shown is None else shown
    parts = ["Change from each run's baseline" + (", with its 95% interval." if with_intervals else ".")]
    parts += [f"{mark.sign} {mark.meaning}" for mark in marks_in(cells)]
    if any(map(is_trained_task, cells)):
        parts.append(OUTLINED)
    return " ".join([*parts, *remarks(matrix, cells)])


def remarks(matrix: Matrix, cells: Sequence[Cell]) -> list[str]:
    """What any table or figure of these cells must say, beside the meaning of its marks."""
    found = []
    if any(cell.get("primary") for cell in matrix.measured):
        found.append("Primary columns are corrected apart from the others.")
    if any(cell.get("contrast") for cell in cells):
        found.append("Contrasts between arms are corrected apart from the other rows.")
    rates = {cell["benchmark"]: cell.get("table_free_proved") for cell in cells}
    if known := [f"{rate:.0%} of {benchmark}" for benchmark, rate in rates.items() if rate is not None]:
        found.append(f"The best table-free policy proves {'; '.join(known)}.")
    return found + collapse_notes(matrix, cells)


def collapse_notes(matrix: Matrix, cells: Sequence[Cell]) -> list[str]:
    names = dict.fromkeys(name for cell in cells for name in cell.get("collapsed", ()))
    return [f"{what_became_of(name, matrix)}, and is counted as it was: {matrix.collapsed[name]}." for name in names]


def what_became_of(name: str, matrix: Matrix) -> str:
    """Of a seed that is marked as collapsed. One that stopped itself has failed."""
    failed = failures_of(run for seeds in matrix.rows.values() for run in seeds)
    return f"{name} {'failed' if name in failed else 'collapsed'}"


def row_headings(matrix: Matrix) -> list[Heading]:
    fullest = {cell["run"]: cell for cell in sorted(matrix.measured, key=lambda cell: cell["seeds"])}
    return [Heading(name=run, detail=_row_detail(fullest[run]) if run in fullest else "") for run in matrix.runs]


def _row_detail(cell: Cell) -> str:
    parts = [] if cell.get("contrast") else [f"against {cell['baseline']}"]
    parts.append(f"{cell['seeds']} seeds" if cell["seeds"] > 1 else "1 seed")
    if "collapsed" in cell:
        parts.append(f"{len(cell['collapsed'])} collapsed")
    return ", ".join(parts)


def column_headings(matrix: Matrix) -> list[Heading]:
    """Those nearest to any run's training come first."""
    fullest = {cell["benchmark"]: cell for cell in sorted(matrix.measured, key=lambda cell: cell["n"])}
    in_order = sorted(matrix.benchmarks, key=_distances(matrix).__getitem__)
    return [Heading(name=name, detail=_column_detail(fullest[name]) if name in fullest else "") for name in in_order]


def _column_detail(cell: Cell) -> str:
    return f"n = {cell['n']}" + (", primary" if cell.get("primary") else "")


def column_groups(matrix: Matrix, columns: Sequence[str] | None = None) -> list[Group]:
    """There are none unless the results say what the runs were trained on, and the `columns` keep that order."""
    distances = _distances(matrix)
    in_order = sorted(distances.values()) if columns is None else [distances[name] for name in columns]
    if not any("distance" in cell for cell in matrix.measured) or in_order != sorted(in_order):
        return []
    return [Group(name=DISTANCES[distance], columns=len(list(same))) for distance, same in groupby(in_order)]


def _distances(matrix: Matrix) -> dict[str, int]:
    distances = dict.fromkeys(matrix.benchmarks, len(DISTANCES) - 1)
    for cell in matrix.measured:
        if "distance" in cell:
            distances[cell["benchmark"]] = min(distances[cell["benchmark"]], cell["distance"])
    return distances
