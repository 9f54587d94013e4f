"""A matrix as a LaTeX table, for booktabs. Users' names stay text in it."""

import re
from collections.abc import Iterable, Sequence

from tracegym.eval.reports.cells import MARKS, Heading, marks_in, remarks
from tracegym.eval.reports.layout import Sheet
from tracegym.eval.reports.scales import Scale, Scales, unit_shown
from tracegym.eval.statistics.tables import Cell

_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # After the end of a row these would be its options.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
    }
)


def as_text(text: str) -> str:
    """Nothing in it is then a command, a comment, or the end of a cell or of a paragraph."""
    words = "".join(each if each.isprintable() else " " for each in text).split()
    return re.sub("-(?=-)", "{-}", " ".join(words).translate(_ESCAPES))  # Two hyphens would make a dash.


def latex_table(sheet: Sheet, notes: Sequence[str] = ()) -> str:
    scales = Scales(sheet.measured)
    lines = [
        r"% It needs \usepackage{booktabs}.",
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{_caption(sheet, scales, notes)}}}",
        rf"\begin{{tabular}}{{l{'r' * len(sheet.columns)}}}",
        r"\toprule",
        _row(["", *(as_text(column["name"]) for column in sheet.columns)]),
    ]
    if len(scales.all) > 1:
        lines.append(_row(["", *map(_unit, zip(*sheet.grid, strict=True))]))
    lines.append(r"\midrule")
    for heading, cells in zip(sheet.rows, sheet.grid, strict=True):
        lines += _rows_of(heading, cells, scales)
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def _caption(sheet: Sheet, scales: Scales, notes: Sequence[str]) -> str:
    parts = [f"{as_text(scale.title)}." for scale in scales.all]
    parts.append(r"Under each is its 95\% interval, and where there are several seeds, the change of each.")
    parts += [f"$^{{{mark.latex}}}$~{as_text(mark.meaning)}" for mark in marks_in(sheet.measured)]
    return " ".join([*parts, *map(as_text, [*remarks(sheet.matrix, sheet.measured), *notes])])


def _unit(column: Sequence[Cell]) -> str:
    unit = next((cell["unit"] for cell in column if "delta" in cell), "")
    return _small(as_text(unit_shown(unit)))


def _rows_of(heading: Heading, cells: Sequence[Cell], scales: Scales) -> list[str]:
    changes, intervals, seeds = zip(
        *(_lines(c, scales[c]) if "delta" in c else ("", "", "") for c in cells), strict=True
    )
    baseline, _, count = heading["detail"].partition(", ") if any(seeds) else (heading["detail"], "", "")
    rows = [_row([as_text(heading["name"]), *changes]), _row(map(_small, [as_text(baseline), *intervals]))]
    return [*rows, _row(map(_small, [as_text(count), *seeds]))] if any(seeds) else rows


def _lines(cell: Cell, scale: Scale) -> tuple[str, str, str]:
    signs = "".join(f"{{{mark.latex}}}" for mark in MARKS if mark.applies(cell))
    change = f"${scale.text(cell['delta'])}^{{{signs}}}$" if signs else f"${scale.text(cell['delta'])}$"
    interval = f"$[{scale.text(cell['low'])}, {scale.text(cell['high'])}]$" if "low" in cell else ""
    seeds = " ".join(f"${scale.text(each)}$" for each in cell["seed_deltas"]) if cell["seeds"] > 1 else ""
    return change, interval, seeds


def _small(text: str) -> str:
    return rf"{{\scriptsize {text}}}" if text else ""


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"
