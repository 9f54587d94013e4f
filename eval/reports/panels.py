"""A table of estimates as a figure: a panel for each benchmark, and in it a line with its band for each run."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from tracegym.eval.reports.figures import figure, legend_height, line_style, short
from tracegym.eval.reports.points import SEEDS, Point

_PANELS_ACROSS = 4
_MOST_PANELS = 32
_LEGEND_COLUMNS = 4


def draw_panels(path: Path, points: Iterable[Point], *, x: str, y: str, doubling: bool = False) -> Path:
    """`x` and `y` label the axes. With `doubling`, each step along x doubles it."""
    panels: dict[str, dict[str, list[Point]]] = defaultdict(lambda: defaultdict(list))
    for point in points:
        panels[point.panel][point.line].append(point)
    shown = list(panels.items())[:_MOST_PANELS]
    across = min(len(shown), _PANELS_ACROSS)
    down = math.ceil(len(shown) / across)
    firsts = [first for _, lines in shown for first, *_ in lines.values()]
    names = dict.fromkeys(first.recipe or first.line for first in firsts)
    notes = [SEEDS] * any(first.kind == "seed" for first in firsts)
    if len(shown) < len(panels):
        notes.append(f"The first {len(shown)} of {len(panels)} panels. The table has all.")
    with figure(path, max(2.9 * across, 7), 2.3 * down + 1 + legend_height(len(names), _LEGEND_COLUMNS)) as drawn:
        grid: list[Axes] = list(drawn.subplots(down, across, sharey=True, squeeze=False).flat)
        for axes, (title, lines) in zip(grid, shown, strict=False):
            _draw_lines(axes, lines, doubling=doubling)
            axes.set(title=short(title, 36), xlabel=x)
        for spare in grid[len(shown) :]:
            spare.set_visible(False)
        drawn.supylabel(short(y, 36 * down), fontsize=9)
        if notes:
            drawn.suptitle(" ".join(notes), fontsize=9)
        handles = [Line2D([], [], marker="o", markersize=3, **line_style(name)) for name in names]
        drawn.legend(handles, names, loc="outside lower center", ncols=_LEGEND_COLUMNS)
    return path


def _draw_lines(axes: Axes, lines: dict[str, list[Point]], *, doubling: bool) -> None:
    axes.axhline(0, color="0.8", linewidth=0.8)
    for points in lines.values():
        _draw_line(axes, sorted(points, key=lambda point: point.x))
    if doubling:
        ticks = sorted({float(point.x) for points in lines.values() for point in points})
        axes.set_xscale("log", base=2)
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def _draw_line(axes: Axes, points: Sequence[Point]) -> None:
    first = points[0]
    style = line_style(first.recipe or first.line)
    xs, ys, lows, highs = np.array([(each.x, each.y, each.low, each.high) for each in points], dtype=float).T
    if first.kind == "seed":
        axes.plot(xs, ys, alpha=0.5, linewidth=0.7, **style)
    elif first.kind == "points" or len(points) == 1:
        axes.plot(xs, ys, "o", markersize=3, color=style["color"])
        axes.vlines(xs, lows, highs, color=style["color"])
    else:
        axes.plot(xs, ys, marker="o", markersize=3, **style)
        axes.fill_between(xs, lows, highs, color=style["color"], alpha=0.12, linewidth=0)
