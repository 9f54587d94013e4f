"""Write a transfer matrix as a table, a heatmap and a page, and describe it for a terminal."""

import sys
from collections.abc import Sequence
from pathlib import Path

from tracegym.core.errors import warn
from tracegym.core.files import write_text
from tracegym.core.tables import aligned, write_csv
from tracegym.eval.reports.cells import (
    column_groups,
    column_headings,
    dagger,
    failure_notes,
    format_moved,
    is_scored_unevenly,
    is_trained_task,
    legend,
    row_headings,
    unit,
)
from tracegym.eval.reports.heatmap import HeatmapCell, heatmap
from tracegym.eval.reports.page import transfer_page
from tracegym.eval.statistics.tables import Cell, columns
from tracegym.eval.statistics.transfer import Matrix

HEATMAP = "heatmap.png"
_SMALL_P_VALUE = 0.001


def write_transfer(out: Path, matrix: Matrix, *, figures: Sequence[Path] = (), notes: Sequence[str] = ()) -> list[Path]:
    """`figures` and `notes` are added to the page."""
    table = out / "transfer.csv"
    write_csv(table, columns(Cell), map(_table_row, matrix.cells.values()))
    uneven = [cell for cell in matrix.cells.values() if is_scored_unevenly(cell)]
    for cell in uneven:
        warn(
            f"{cell['run']} on {cell['benchmark']}: {cell['unscored_unevenly']} of {cell['n'] + cell['unscored']} "
            f"items are not scored on one side only, so the change in {matrix.metric} on the rest may be biased"
        )

    image = out / HEATMAP
    draw_matrix(image, matrix)

    page = out / "transfer.html"
    write_text(page, transfer_page(matrix, [legend(matrix), *notes], figures))
    return [table, image, page]


def draw_matrix(image: Path, matrix: Matrix) -> None:
    cells = {(cell["run"], cell["benchmark"]): _heatmap_cell(cell) for cell in matrix.measured}
    note = legend(matrix)
    rows, groups = row_headings(matrix), column_groups(matrix)
    heatmap(image, rows, column_headings(matrix), cells, unit=unit(matrix.metric), note=note, groups=groups, scale=100)


def _table_row(cell: Cell) -> dict[str, object]:
    """Other numbers are rounded to a fixed place, which would make a small p-value 0."""
    row = dict(cell)
    if cell.get("p_value", 1) < _SMALL_P_VALUE:
        row["p_value"] = f"{max(cell['p_value'], sys.float_info.min):.3e}"
    return row


def _heatmap_cell(cell: Cell) -> HeatmapCell:
    return HeatmapCell(
        delta=cell["delta"],
        low=cell["low"],
        high=cell["high"],
        significant=cell["significant"],
        mark=dagger(cell),
        outlined=is_trained_task(cell),
    )


def describe_transfer(matrix: Matrix) -> str:
    header = ["run", "benchmark", "n", "base", "trained", f"{matrix.metric} change", "95% interval", ""]
    return "\n".join([aligned([header, *map(_describe_cell, matrix.measured)], left=2), *failure_notes(matrix)])


def _describe_cell(cell: Cell) -> list[str]:
    remarks = "*" if cell["significant"] else ""
    if format_moved(cell):
        remarks += " parse or truncation rate moved"
    if cell["unscored"]:
        remarks += f" {cell['unscored']} not scored"
    if is_scored_unevenly(cell):
        remarks += " \N{DOUBLE DAGGER}"
    if cell.get("trained_on"):
        remarks += f" {cell['trained_on']} met in training"
    if cell["distinct"] < cell["n"]:
        remarks += f" {cell['distinct']} distinct prompts"
    if cell.get("table_free_policy"):
        remarks += f" table-free {cell['table_free_proved']:.3f}"
    return [
        cell["run"],
        cell["benchmark"],
        str(cell["n"]),
        f"{cell['base']:.3f}",
        f"{cell['trained']:.3f}",
        f"{cell['delta']:+.3f}",
        f"{cell['low']:+.3f} to {cell['high']:+.3f}",
        remarks,
    ]
