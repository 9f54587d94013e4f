"""Write a matrix as a table, a heatmap and LaTeX."""

from pathlib import Path

from tracegym.core.errors import warn
from tracegym.core.files import write_text
from tracegym.core.tables import write_csv
from tracegym.eval.reports.cells import is_scored_unevenly, marks
from tracegym.eval.reports.heatmap import heatmap
from tracegym.eval.reports.latex import latex_table
from tracegym.eval.reports.layout import AS_IT_IS, Layout, arrange
from tracegym.eval.reports.text import spelt_out
from tracegym.eval.statistics.tables import Cell, columns
from tracegym.eval.statistics.transfer import Matrix

HEATMAP = "heatmap.png"
PAGE = "transfer.html"


def write_transfer(out: Path, matrix: Matrix, *, layout: Layout = AS_IT_IS) -> list[Path]:
    """`layout` is for the heatmap and LaTeX: the table has every cell."""
    sheet = arrange(matrix, layout)
    table = write_cells(out / "transfer.csv", matrix)
    image = heatmap(out / HEATMAP, sheet, width=layout.width)
    write_text(latex := out / "transfer.tex", latex_table(sheet))
    return [table, image, latex]


def write_cells(path: Path, matrix: Matrix) -> Path:
    warn_of_bias(matrix)
    write_csv(
        path, [*columns(Cell), "marks"], (spelt_out(cell) | {"marks": marks(cell)} for cell in matrix.cells.values())
    )
    return path


def warn_of_bias(matrix: Matrix) -> None:
    for cell in filter(is_scored_unevenly, matrix.cells.values()):
        warn(
            f"{cell['run']} on {cell['benchmark']}: {cell['unscored_unevenly']} of {cell['n'] + cell['unscored']} "
            f"items are not scored on one side only, so the change in {cell['metric']} on the rest may be biased"
        )


def draw_matrix(image: Path, matrix: Matrix, layout: Layout = AS_IT_IS) -> Path:
    return heatmap(image, arrange(matrix, layout), width=layout.width)
