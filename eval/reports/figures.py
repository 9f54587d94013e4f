"""What all figures share."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Literal, TypedDict, get_args

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tracegym.core.files import whole_file

DIVERGING = matplotlib.colormaps["RdBu"].with_extremes(bad="white")
"""ColorBrewer's red to blue, which is safe for colour-blind readers. Blue is a rise."""
NARROWEST_RANGE = 0.05
"""The colours span at least this change each way, so that tiny changes stay pale."""
DARK_BEYOND = 0.6
"""The share of that span beyond which a colour needs white text."""
SHARE_LIMITS = (-0.02, 1.02)
"""Of an axis of shares, with room for lines at 0 and 1."""

# Okabe and Ito's colours, then again with other dashes.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_Dashes = Literal["-", "--", ":", "-."]
_DASHES: tuple[_Dashes, ...] = get_args(_Dashes)
_DOTS_PER_INCH = 150
_MOST_PIXELS = 4000
_LONGEST_LABEL = 200
_WORD = re.compile(r"[^\s_/,=-]+[\s_/,=-]*|[\s_/,=-]+")
_STYLE: dict[Any, object] = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Many venues refuse the Type 3 fonts that are the default.
}


class LineStyle(TypedDict):
    color: str
    linestyle: _Dashes


_palette: ContextVar[dict[str, int]] = ContextVar("palette")
_kept: ContextVar[dict[Path, Figure] | None] = ContextVar("kept", default=None)
_is_for_paper = ContextVar("is_for_paper", default=True)


@contextmanager
def one_palette() -> Iterator[None]:
    """Within this, a run has the same colour in every figure."""
    token = _palette.set(_palette.get({}))
    try:
        yield
    finally:
        _palette.reset(token)


@contextmanager
def for_the_screen() -> Iterator[None]:
    """Within this, no figure gets a PDF."""
    token = _is_for_paper.set(False)
    try:
        yield
    finally:
        _is_for_paper.reset(token)


@contextmanager
def keeping_figures() -> Iterator[dict[Path, Figure]]:
    """Within this, each figure is also kept, under the path of its PNG."""
    kept: dict[Path, Figure] = {}
    token = _kept.set(kept)
    try:
        yield kept
    finally:
        _kept.reset(token)


def line_style(run: str) -> LineStyle:
    numbers = _palette.get()
    lap, colour = divmod(numbers.setdefault(run, len(numbers)), len(_COLOURS))
    return LineStyle(color=_COLOURS[colour], linestyle=_DASHES[lap % len(_DASHES)])


@contextmanager
def figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    """A figure in our style, of a size in inches. When the block ends it is saved, with a PDF beside it."""
    with one_palette(), matplotlib.rc_context(_STYLE):
        drawn = Figure(figsize=(width, height), layout="constrained")
        yield drawn
        with whole_file(path) as partial:
            drawn.savefig(partial, dpi=min(_DOTS_PER_INCH, _MOST_PIXELS / max(width, height)))
        if _is_for_paper.get():
            drawn.set_layout_engine("none")  # It has been laid out, which is most of the work.
            with whole_file(path.with_suffix(".pdf")) as partial:
                drawn.savefig(partial, format="pdf", metadata={"CreationDate": None})
        if (kept := _kept.get()) is not None:
            drawn.set_layout_engine("constrained")
            kept[path] = drawn


def legend_below(drawn: Figure, axes: Axes, columns: int) -> None:
    """One legend for a figure whose panels all have the lines of `axes`."""
    drawn.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=columns)


def legend_height(entries: int, columns: int) -> float:
    """The inches to add to a figure for that legend."""
    return 0.2 * (entries // columns)


def short(label: str, width: int = 28) -> str:
    """A label in lines of about this width. It breaks only between words, or after a mark that joins two."""
    lines = [""]
    for word in _WORD.findall(label[:_LONGEST_LABEL]):
        if lines[-1] and len(lines[-1] + word.rstrip()) > width:
            lines.append("")
        lines[-1] += word
    return "\n".join(line.rstrip() for line in lines) + ("..." if len(label) > _LONGEST_LABEL else "")


def colour_limit(changes_by_run: Iterable[Iterable[float]], narrowest: float = NARROWEST_RANGE) -> float:
    """The change that gets the strongest colour. Of three runs or more, the one that changed most does not set it."""
    largest = sorted(max(map(abs, changes), default=0.0) for changes in changes_by_run)
    return max([narrowest, *(largest[:-1] if len(largest) > 2 else largest)])
