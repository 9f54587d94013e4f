"""The tables of coloured cells that `assets/grid.js` draws."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NotRequired, TypedDict

from tracegym.eval.reports import cells
from tracegym.eval.reports.cells import Group, Heading
from tracegym.eval.reports.page.explanations import level_text, says
from tracegym.eval.reports.page.words import Address, Remark
from tracegym.eval.reports.scales import Scale, Scales, shade
from tracegym.eval.results.units import SHARE
from tracegym.eval.statistics.tables import Cell
from tracegym.eval.statistics.transfer import Matrix

_MOST_SEEDS_DRAWN = 12


class Seed(TypedDict):
    place: float
    collapsed: bool


class Spread(TypedDict):
    """Places run from -1 to 1."""

    low: float
    high: float
    seeds: list[Seed]


class GridCell(TypedDict):
    text: str
    """Written here, since JavaScript would round a half the other way."""
    brief: str
    """For a crowded table."""
    says: str
    to: Address
    marks: NotRequired[str]
    below: NotRequired[str]
    strength: NotRequired[float]
    """Of its colour, from -1 for worse to 1 for better. A cell without it gives a score, and not a change."""
    sure: NotRequired[bool]
    outlined: NotRequired[bool]
    spread: NotRequired[Spread]
    interval: NotRequired[str]
    details: NotRequired[list[Remark]]


class GridRow(Heading):
    cells: list[GridCell | None]


class Ends(TypedDict):
    worse: str
    better: str


class Grid(TypedDict):
    title: str
    columns: list[Heading]
    groups: list[Group]
    rows: list[GridRow]
    scale: NotRequired[Ends]


class LegendEntry(TypedDict):
    sign: str
    meaning: str


def change_grids(matrix: Matrix, describe: Callable[[Cell, Scale, GridCell], GridCell]) -> Iterator[Grid]:
    """One for each unit, so that no two share a scale of colours. `describe` may add to each cell."""
    scales = Scales(matrix.measured)
    scale_of = {cell["benchmark"]: scales[cell] for cell in matrix.measured}
    for scale in scales.all:
        columns = [each for each in cells.column_headings(matrix) if scale_of.get(each["name"], scales.all[0]) == scale]
        names = [column["name"] for column in columns]
        measured = [cell for cell in matrix.measured if cell["benchmark"] in names]
        reach = max(scale.limit, *(abs(each) for cell in measured for each in (cell["delta"], *cell["seed_deltas"])))
        rows = []
        for heading in cells.row_headings(matrix):
            row = [matrix.cells[heading["name"], name] for name in names]
            drawn = [
                describe(cell, scale, _change(cell, scale, reach, matrix.metric))
                if "delta" in cell
                else _unmeasured(cell, matrix.metric)
                for cell in row
            ]
            rows.append(GridRow(**heading, cells=drawn))
        sign = 1 if scale.higher_is_better else -1
        ends = Ends(worse=f"worse {scale.text(-sign * scale.limit)}", better=f"{scale.text(sign * scale.limit)} better")
        yield Grid(title=scale.title, columns=columns, groups=cells.column_groups(matrix, names), rows=rows, scale=ends)


def address_of(cell: Cell, metric: str) -> Address:
    return {"view": "replies", "row": cell["run"], "benchmark": cell["benchmark"], "metric": metric}


def _change(cell: Cell, scale: Scale, reach: float, metric: str) -> GridCell:
    def place(change: float) -> float:
        return round(max(-1.0, min(1.0, change / reach)), 3)

    delta = cell["delta"]
    seeds = [
        Seed(place=place(change), collapsed=name in cell.get("collapsed", ()))
        for name, change in zip(cell["seed_names"], cell["seed_deltas"], strict=True)
    ]
    return GridCell(
        text=scale.text(delta),
        brief=f"{delta * scale.factor:+z.0f}"
        if scale.unit == SHARE
        else scale.text(delta).replace("0.", ".", abs(delta) < 1),
        marks=cells.marks(cell),
        says=says(cell, scale),
        to=address_of(cell, metric),
        strength=round(max(-1.0, min(1.0, scale.strength(shade(cell)))), 3),
        sure=bool(cell.get("significant")),
        outlined=cells.is_trained_task(cell),
        spread=Spread(
            low=place(cell.get("low", delta)), high=place(cell.get("high", delta)), seeds=seeds[:_MOST_SEEDS_DRAWN]
        ),
        interval=scale.interval(cell),
    )


def _unmeasured(cell: Cell, metric: str) -> GridCell | None:
    if not cell.get("unscored"):
        return None
    text = f"none{cells.marks(cell)}"
    words = f"{cell['run']} on {cell['benchmark']}: no item was scored on both sides."
    return GridCell(text=text, brief="-", says=words, to=address_of(cell, metric), details=[[words]])


def level(name: str, column: str, value: float, unit: str, to: Address) -> GridCell:
    """A model's own score."""
    text = level_text(value, unit)
    brief = f"{value:.0%}" if unit == SHARE else f"{value:.3g}"
    return GridCell(
        text=text, brief=brief, says=f"{name} on {column}: {text}{'' if unit == SHARE else f' {unit}'}.", to=to
    )


def with_baselines(grid: Grid, matrix: Matrix, place_of: Callable[[Cell], Address]) -> Grid:
    """Above the first row that is held against a baseline, that baseline's own scores."""
    by_baseline: dict[str, dict[str, Cell]] = {}
    baseline_of: dict[str, str] = {}
    for cell in matrix.measured:
        if not cell.get("contrast"):
            by_baseline.setdefault(cell["baseline"], {}).setdefault(cell["benchmark"], cell)
            baseline_of.setdefault(cell["run"], cell["baseline"])
    rows = []
    is_shared = len(by_baseline) == 1
    for row in grid["rows"]:
        if is_shared:
            row["detail"] = row["detail"].removeprefix(f"against {baseline_of.get(row['name'])}, ")
        if found := by_baseline.pop(name := baseline_of.get(row["name"], ""), None):
            rows.append(_baseline_row(name, found, grid["columns"], place_of))
        rows.append(row)
    grid["rows"] = rows
    return grid


def _baseline_row(
    name: str, found: Mapping[str, Cell], columns: Sequence[Heading], place_of: Callable[[Cell], Address]
) -> GridRow:
    row = [found.get(column["name"]) for column in columns]
    levels = [
        level(name, cell["benchmark"], cell["base"], cell["unit"], place_of(cell)) if cell else None for cell in row
    ]
    return GridRow(name=name, detail="baseline", cells=levels)


def legend_of(matrices: Sequence[Matrix]) -> list[LegendEntry]:
    measured = [cell for matrix in matrices for cell in matrix.cells.values()]
    general = ["In a cell, each dot is a seed, the bar is the 95% interval, and the tick is no change."]
    if any(map(cells.is_trained_task, measured)):
        general.append(cells.OUTLINED)
    for matrix in matrices:
        told_above = cells.collapse_notes(matrix, matrix.measured)
        general += [remark for remark in cells.remarks(matrix, matrix.measured) if remark not in told_above]
    marks = [LegendEntry(sign=mark.sign, meaning=mark.meaning) for mark in cells.marks_in(measured)]
    return marks + [LegendEntry(sign="", meaning=meaning) for meaning in dict.fromkeys(general)]
