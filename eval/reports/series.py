"""The figures of one series: how each run's verdicts change with the level, and with the hops."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast

import numpy as np
from matplotlib.axes import Axes

from tracegym.eval.reports.figures import SHARE_LIMITS, figure, legend_below, legend_height, line_style, short
from tracegym.eval.results.paths import file_name
from tracegym.eval.statistics.analyses import Analyses
from tracegym.eval.statistics.tables import HopsRow, LevelRow
from tracegym.rewards.verdict import CATEGORIES

_Rows = Sequence[LevelRow | HopsRow]

_CURVES = ("true_reasoning", "proved", "accuracy")
_LEGEND_COLUMNS = 3
_MOST_TICKS = 8
_CATEGORY_COLOURS = ("#009E73", "#E69F00", "#56B4E9", "#D55E00", "#999999", "#CC79A7")
_PANELS_ACROSS = 4


def draw_series(out: Path, analyses: Analyses, series: str) -> list[Path]:
    """Draw the figures that the series has the data for."""
    by_level = _by_run(analyses.by_level, series)
    by_hops = _by_run(analyses.by_hops, series)
    correlations = {row["run"]: row["pearson_r"] for row in analyses.summary if row["series"] == series}
    stem = file_name(series)
    written = []
    if by_level:
        written.append(_categories(out / f"{stem}-categories.png", series, by_level))
    if _has_a_curve(by_level):
        written.append(_curves(out / f"{stem}-by-level.png", series, "level", by_level, correlations))
    if _has_a_curve(by_hops):
        written.append(_curves(out / f"{stem}-by-hops.png", series, "hops", by_hops, {}))
    return written


def _by_run(rows: _Rows, series: str) -> Mapping[str, _Rows]:
    runs: dict[str, list[LevelRow | HopsRow]] = {}
    for row in rows:
        if row["series"] == series:
            runs.setdefault(row["run"], []).append(row)
    return runs


def _has_a_curve(runs: Mapping[str, _Rows]) -> bool:
    return any(len(rows) > 1 for rows in runs.values())


def _numbers(rows: _Rows, column: str) -> list[float]:
    return [cast(float, row.get(column)) for row in rows]


def _curves(
    path: Path, series: str, x: str, runs: Mapping[str, _Rows], correlations: Mapping[str, float | None]
) -> Path:
    """By level, the first panel is the paper's Figure 2."""
    positions = sorted({value for rows in runs.values() for value in _numbers(rows, x)})
    ticks = positions[:: math.ceil(len(positions) / _MOST_TICKS)]
    with figure(path, 10.5, 3.4 + legend_height(len(runs), _LEGEND_COLUMNS)) as drawn:
        panels: Sequence[Axes] = drawn.subplots(1, len(_CURVES), sharey=True)
        for axes, metric in zip(panels, _CURVES, strict=True):
            for run, rows in runs.items():
                correlation = correlations.get(run)
                label = run if correlation is None else f"{run} (r = {correlation:.2f})"
                style = line_style(run)
                xs = _numbers(rows, x)
                lows, highs = _numbers(rows, f"{metric}_low"), _numbers(rows, f"{metric}_high")
                axes.plot(xs, _numbers(rows, metric), marker="o", markersize=3, label=label, **style)
                axes.fill_between(xs, lows, highs, color=style["color"], alpha=0.12, linewidth=0)
            axes.set(title=metric.replace("_", " "), xlabel=x, ylim=SHARE_LIMITS, xticks=ticks)
        _draw_table_free(panels[_CURVES.index("proved")], x, next(iter(runs.values())))
        panels[0].set_ylabel("share of replies, with 95% interval")
        drawn.suptitle(series)
        legend_below(drawn, panels[0], _LEGEND_COLUMNS)
    return path


def _draw_table_free(axes: Axes, x: str, rows: _Rows) -> None:
    known = [row for row in rows if row["table_free_proved"] is not None]
    if known:
        lines = axes.plot(_numbers(known, x), _numbers(known, "table_free_proved"), "x:", color="#666666")
        axes.legend(lines, ["best table-free policy"])


def _categories(path: Path, series: str, runs: Mapping[str, _Rows]) -> Path:
    """The paper's Figure 3, with a panel for each run."""
    across = min(len(runs), _PANELS_ACROSS)
    down = math.ceil(len(runs) / _PANELS_ACROSS)
    with figure(path, max(2.7 * across, 8), 2.3 * down + 0.8) as drawn:
        panels: list[Axes] = list(drawn.subplots(down, across, sharey=True, squeeze=False).flat)
        for axes, (run, rows) in zip(panels, runs.items(), strict=False):
            _stack_categories(axes, rows)
            axes.set(title=short(run), xlabel="level", ylim=(0, 1))
        for spare in panels[len(runs) :]:
            spare.set_visible(False)
        drawn.suptitle(series)
        legend_below(drawn, panels[0], len(CATEGORIES))
    return path


def _stack_categories(axes: Axes, rows: _Rows) -> None:
    levels = [f"{level:g}" for level in _numbers(rows, "level")]
    below = np.zeros(len(rows))
    for category, colour in zip(CATEGORIES, _CATEGORY_COLOURS, strict=True):
        shares = _numbers(rows, category)
        axes.bar(levels, shares, bottom=below, color=colour, label=category.replace("_", " "))
        below = below + shares
