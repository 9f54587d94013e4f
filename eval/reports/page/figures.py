"""The figures that `assets/charts.js` draws, and a way to make one from a table."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NotRequired, TypedDict

from tracegym.eval.reports.page.words import Address
from tracegym.eval.reports.points import Kind, Point

_DIGITS = 4


class Line(TypedDict):
    name: str
    recipe: str
    """It gives the colour. A baseline is grey."""
    kind: Kind
    x: list[float | str]
    y: list[float]
    low: NotRequired[list[float]]
    high: NotRequired[list[float]]
    ending: NotRequired[str]
    """Why it ends before the others do."""
    to: NotRequired[Address]
    by: NotRequired[str]
    """The part of that address that a point's x gives."""


class Axes(TypedDict, total=False):
    share: bool
    """Whether y runs from 0 to 1."""
    doubling: bool
    across: bool
    """Whether x are names, which stand one below the other."""


class Panel(Axes):
    title: str
    x: str
    lines: list[Line]


class Figure(TypedDict):
    title: str
    about: str
    panels: list[Panel]


def rounded(values: Iterable[float]) -> list[float]:
    return [float(f"{value:.{_DIGITS}g}") for value in values]


def panels_of(points: Iterable[Point], x: str, axes: Axes, by: str | None = None) -> list[Panel]:
    grouped: dict[str, dict[str, list[Point]]] = defaultdict(lambda: defaultdict(list))
    for point in points:
        if math.isfinite(point.y):
            grouped[point.panel][point.line].append(point)
    return [
        Panel(title=title, x=x, lines=[_line(each, by) for each in lines.values()], **axes)
        for title, lines in grouped.items()
    ]


def _or_else(end: float | None, estimate: float) -> float:
    """A single item gives no interval."""
    return end if end is not None and math.isfinite(end) else estimate


def _line(points: list[Point], by: str | None) -> Line:
    first = points[0]
    line = Line(
        name=first.line,
        recipe=first.recipe or first.line,
        kind=first.kind,
        x=[point.x for point in points],
        y=rounded(point.y for point in points),
    )
    if any(point.low is not None for point in points):
        line["low"] = rounded(_or_else(point.low, point.y) for point in points)
        line["high"] = rounded(_or_else(point.high, point.y) for point in points)
    if first.to:
        line["to"] = first.to
    if by:
        line["by"] = by
    return line
