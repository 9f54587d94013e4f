"""DeLeAn on the page: each ability as a number, for right and for proved replies, and behind it its curve."""

from collections.abc import Iterator, Sequence
from typing import TypedDict

import numpy as np
from scipy.special import expit

from tracegym.eval.delean.ability import BINNED_LEVELS
from tracegym.eval.delean.compare import Profiles
from tracegym.eval.delean.estimates import leads_on
from tracegym.eval.delean.levels import DIMENSIONS, NAMES
from tracegym.eval.delean.profile import ProfileRow
from tracegym.eval.reports.cells import Heading
from tracegym.eval.reports.page import grids
from tracegym.eval.reports.page.document import Packs
from tracegym.eval.reports.page.explanations import details
from tracegym.eval.reports.page.figures import Line, Panel, rounded
from tracegym.eval.reports.page.grids import Grid, GridCell, GridRow, LegendEntry
from tracegym.eval.reports.page.words import Address, Link, Remark, listed
from tracegym.eval.reports.scales import Scale
from tracegym.eval.statistics.tables import Cell

_MEANING = (
    "DeLeAn rates how much each item demands on 18 dimensions, from 0 to 5, and an ability is about the level at "
    "which a model succeeds half the time: the area under its curve of success against that level."
)
_UNKNOWN_SOURCE = "The results brought their levels with them, and do not say who gave them."
_LEVELS_DRAWN = np.linspace(0, 7, 29)


class Curve(TypedDict):
    """What lies behind one ability."""

    at: Address
    panel: Panel
    says: list[Remark]
    header: list[str]
    levels: list[list[Remark]]


class Abilities(TypedDict):
    """What `assets/abilities.js` draws."""

    about: str
    grids: list[Grid]
    legend: list[LegendEntry]
    curves: int
    """The number of their pack."""


def abilities(profiles: Profiles, packs: Packs) -> Abilities:
    both = [profiles, profiles.proved] if profiles.proved else [profiles]
    drawn = [grid for each in both if (grid := _grid(each))]
    said = {
        str(cell["to"]): cell.pop("details", [[cell["says"]]])
        for grid in drawn
        for row in grid["rows"]
        for cell in row["cells"]
        if cell
    }
    curves = [curve for each in both for curve in _curves(each, said)]
    legend = grids.legend_of([each.changes for each in both if each.changes and each.changes.measured])
    if lacking := [NAMES[each] for each in DIMENSIONS if each not in profiles.dimensions_with_abilities]:
        legend.append(LegendEntry(sign="", meaning=f"Too few items for a number: {'; '.join(lacking).lower()}."))
    about = f"{_MEANING} {profiles.provenance or _UNKNOWN_SOURCE}"
    return Abilities(about=about, grids=drawn, legend=legend, curves=packs.add_plots(curves))


def _address(profiles: Profiles, row: str, dimension: str) -> Address:
    return {"view": "abilities", "metric": profiles.success, "row": row, "dimension": dimension}


def _grid(profiles: Profiles) -> Grid | None:
    """Models that have no change, such as the baseline, come first."""
    dimensions = profiles.dimensions_with_abilities
    if not dimensions:
        return None
    grid = Grid(title="", columns=[], groups=[], rows=[])
    if profiles.changes and profiles.changes.measured:
        dimensions = profiles.changes.benchmarks

        def describe(cell: Cell, scale: Scale, drawn: GridCell) -> GridCell:
            dimension = cell["benchmark"]
            drawn["below"] = drawn["text"] + drawn.pop("marks")
            drawn["text"] = drawn["brief"] = f"{cell['trained']:.2f}"
            drawn["to"] = _address(profiles, cell["run"], dimension)
            drawn["says"] = drawn["says"].replace(f" on {dimension}:", f", {NAMES[dimension].lower()}:", 1)
            drawn["details"] = [
                [drawn["says"].partition(" Seeds: ")[0]],
                *details(cell, scale, {"view": "replies", "row": cell["run"]})[1:],
            ]
            return drawn

        [grid] = grids.change_grids(profiles.changes, describe)
    compared = {row["name"] for row in grid["rows"]}
    own = [_own(profiles, name, rows, dimensions) for name, rows in profiles.arms.items() if name not in compared]
    for row in grid["rows"]:
        row["detail"] = row["detail"].removeprefix(f"against {next(iter(profiles.runs))}, ")
    grid["rows"] = [*own, *grid["rows"]]
    counts = {row["dimension"]: row["n"] for row in next(iter(profiles.runs.values()))}
    grid["columns"] = [Heading(name=NAMES[each], detail=f"{each}, n = {counts[each]}") for each in dimensions]
    grid["title"] = f"Counting {profiles.success} replies" + (", with the change below" if compared else "")
    return grid


def _own(profiles: Profiles, name: str, rows: Sequence[ProfileRow], dimensions: Sequence[str]) -> GridRow:
    cells: list[GridCell | None] = []
    for row in (row for row in rows if row["dimension"] in dimensions):
        ability, low, high = row["ability"], row["low"], row["high"]
        if ability is None:
            cells.append(None)
            continue
        interval = "" if low is None or high is None else f" ({low:.2f} to {high:.2f})"
        says = f"{name}, {NAMES[row['dimension']].lower()}: {ability:.2f}{interval}."
        text = f"{ability:.2f}"
        cells.append(GridCell(text=text, brief=text, says=says, to=_address(profiles, name, row["dimension"])))
    return GridRow(name=name, detail="", cells=cells)


def _curves(profiles: Profiles, said: dict[str, list[Remark]]) -> Iterator[Curve]:
    """Each shows one row of the table beside its baseline, and no other."""
    by_name = profiles.runs | profiles.merged | profiles.contrasts
    for name, rows in (profiles.arms | profiles.contrasts).items():
        for place, row in enumerate(rows):
            at = _address(profiles, name, row["dimension"])
            if str(at) not in said:
                continue
            shown = {each: by_name[each][place] for each in (row.get("baseline", ""), name) if each in by_name}
            lines = [line for each, own in shown.items() for line in _lines(each, own)]
            title = f"{NAMES[row['dimension']]}: the share {profiles.success}"
            yield Curve(
                at=at,
                panel=Panel(title=title, x="demand level", lines=lines, share=True),
                says=said[str(at)],
                header=["Level", "Items", *shown, "From"],
                levels=list(_levels(profiles, name, place, list(shown.values()))),
            )


def _lines(name: str, row: ProfileRow) -> Iterator[Line]:
    """The fitted curve, and the shares that it was fitted to."""
    if row["intercept"] is not None and row["slope"] is not None:
        fitted = expit(row["intercept"] + row["slope"] * _LEVELS_DRAWN)
        yield Line(name=f"{name}, fitted", recipe=name, kind="curve", x=list(_LEVELS_DRAWN.tolist()), y=rounded(fitted))
    shares = _shares(row)
    yield Line(name=name, recipe=name, kind="points", x=list(shares), y=rounded(shares.values()))


def _shares(row: ProfileRow) -> dict[int, float]:
    bins = zip(BINNED_LEVELS.tolist(), row["items"], row["successes"], strict=True)
    return {level: successes / items for level, items, successes in bins if items}


def _levels(profiles: Profiles, name: str, dimension: int, rows: Sequence[ProfileRow]) -> Iterator[list[Remark]]:
    """The rows of the table beside a curve."""
    demands = profiles.items.levels
    count_here = profiles.counted & leads_on(demands)[:, dimension]
    benchmarks = np.array(profiles.items.benchmarks)
    for level in _shares(rows[-1]):
        sources = benchmarks[count_here & (demands[:, dimension] == level)].tolist()
        links = [
            Link(text=each, to={"view": "replies", "row": name, "benchmark": each}) for each in dict.fromkeys(sources)
        ]
        shares: list[Remark] = [[f"{_shares(row).get(level, 0):.0%}"] for row in rows]
        yield [[str(level)], [str(rows[-1]["items"][level - 1])], *shares, listed(links, len(links))]
