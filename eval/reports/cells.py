"""How the cells of a transfer matrix are labelled, alike in the heatmap, the page and the terminal."""

from itertools import groupby

from tracegym.eval.reports.heatmap import Group, Heading
from tracegym.eval.results.training_tasks import DISTANCES, TRAINED
from tracegym.eval.statistics.tables import Cell
from tracegym.eval.statistics.transfer import Matrix

_LEGEND = (
    "Change from each run's baseline, with its 95% interval. * Significant after correction for the number of "
    "cells. \N{DAGGER} The parse or truncation rate moved by 10 points or more. Blank: not evaluated."
)
_TRAINED_LEGEND = " Outlined: the run was trained on this task, perhaps at other levels."
_UNEVEN_LEGEND = " \N{DOUBLE DAGGER} 5% or more of the items were scored on one side only, and are left out."
_TRAINED_ON_LEGEND = " \N{SECTION SIGN} Some items were met in training. A star must be earned without them."
_UNEVEN_SHARE = 0.05
_FORMAT_SHIFT = 0.1
_ROUNDING_ERROR = 1e-9


def unit(metric: str) -> str:
    measured = "accuracy" if metric == "accuracy" else f"the {metric.replace('_', ' ')} rate"
    return f"Change in {measured}, in points"


def format_moved(cell: Cell) -> bool:
    """Whether the change may be one of format, and not of ability."""
    parsing_moved = _moved(cell.get("base_parse_rate"), cell.get("parse_rate"))
    return parsing_moved or _moved(cell.get("base_truncation_rate"), cell.get("truncation_rate"))


def _moved(before: float | None, after: float | None) -> bool:
    if before is None or after is None:
        return False
    return abs(after - before) >= _FORMAT_SHIFT - _ROUNDING_ERROR


def is_scored_unevenly(cell: Cell) -> bool:
    """Whether so many items went unscored in only some of the files that the rest may be no fair sample."""
    uneven = cell.get("unscored_unevenly", 0)
    return uneven > 0 and uneven / (cell["n"] + cell["unscored"]) >= _UNEVEN_SHARE


def dagger(cell: Cell) -> str:
    marks = "\N{DAGGER}" if format_moved(cell) else ""
    if is_scored_unevenly(cell):
        marks += "\N{DOUBLE DAGGER}"
    if cell.get("trained_on"):
        marks += "\N{SECTION SIGN}"
    return marks


def is_trained_task(cell: Cell) -> bool:
    return cell.get("distance") == TRAINED


def legend(matrix: Matrix) -> str:
    parts = [_LEGEND]
    if any(map(is_trained_task, matrix.measured)):
        parts.append(_TRAINED_LEGEND)
    if any(map(is_scored_unevenly, matrix.cells.values())):
        parts.append(_UNEVEN_LEGEND)
    if any(cell.get("trained_on") for cell in matrix.measured):
        parts.append(_TRAINED_ON_LEGEND)
    rates = {cell["benchmark"]: cell.get("table_free_proved") for cell in matrix.measured}
    if known := [f"{rate:.0%} of {benchmark}" for benchmark, rate in rates.items() if rate is not None]:
        parts.append(f" The best table-free policy proves {'; '.join(known)}.")
    return " ".join(["".join(parts), *failure_notes(matrix)])


def failure_notes(matrix: Matrix) -> list[str]:
    return [f"{run} failed, and is counted as it was: it {failure}." for run, failure in matrix.failures.items()]


def row_headings(matrix: Matrix) -> list[Heading]:
    details = {}
    for cell in sorted(matrix.measured, key=lambda cell: cell["seeds"]):
        seeds = f", {cell['seeds']} seeds" if cell["seeds"] > 1 else ""
        failed = f", {cell['failed_seeds']} failed" if cell.get("failed_seeds") else ""
        details[cell["run"]] = f"against {cell['baseline']}{seeds}{failed}"
    return [Heading(name=run, detail=details.get(run, "")) for run in matrix.runs]


def column_headings(matrix: Matrix) -> list[Heading]:
    """Those nearest to any run's training come first."""
    counts = {cell["benchmark"]: cell["n"] for cell in sorted(matrix.measured, key=lambda cell: cell["n"])}
    in_order = sorted(matrix.benchmarks, key=_distances(matrix).__getitem__)
    return [Heading(name=name, detail=f"n = {counts[name]}" if name in counts else "") for name in in_order]


def column_groups(matrix: Matrix) -> list[Group]:
    """There are none unless the results say what the runs were trained on."""
    if not any("distance" in cell for cell in matrix.measured):
        return []
    in_order = sorted(_distances(matrix).values())
    return [Group(name=DISTANCES[distance], columns=len(list(same))) for distance, same in groupby(in_order)]


def _distances(matrix: Matrix) -> dict[str, int]:
    distances = dict.fromkeys(matrix.benchmarks, len(DISTANCES) - 1)
    for cell in matrix.measured:
        if "distance" in cell:
            distances[cell["benchmark"]] = min(distances[cell["benchmark"]], cell["distance"])
    return distances
