"""How changes are coloured and written. Each unit has a scale of its own, in which blue is for the better."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from tracegym.eval.reports.figures import NARROWEST_RANGE, colour_limit
from tracegym.eval.results.metrics import OWN_MEASURE
from tracegym.eval.results.units import SHARE
from tracegym.eval.statistics.tables import Cell

POINTS = 100
_Key = tuple[str, bool]


@dataclass(frozen=True)
class Scale:
    unit: str
    higher_is_better: bool
    limit: float
    """The change that gets the strongest colour."""
    title: str

    @property
    def factor(self) -> float:
        """From a change to the number that is shown."""
        return POINTS if self.unit == SHARE else 1

    def text(self, change: float) -> str:
        digits = 1 if self.unit == SHARE else max(1, math.ceil(1.5 - math.log10(self.limit)))
        return f"{change * self.factor:+z.{digits}f}"

    def interval(self, cell: Cell) -> str:
        return f"{self.text(cell['low'])} to {self.text(cell['high'])}" if "low" in cell else ""

    def strength(self, change: float) -> float:
        """1 for the strongest blue, and -1 for the strongest red. It may lie beyond them."""
        return change / self.limit * (1 if self.higher_is_better else -1)


class Scales:
    """Those of some cells that all have a change. `scales[cell]` is the scale of one."""

    def __init__(self, cells: Iterable[Cell]) -> None:
        groups: dict[_Key, list[Cell]] = defaultdict(list)
        for cell in cells:
            groups[_key(cell)].append(cell)
        self._by_key = {key: Scale(*key, _limit(group), _title(group)) for key, group in groups.items()}

    def __getitem__(self, cell: Cell) -> Scale:
        return self._by_key[_key(cell)]

    @property
    def all(self) -> list[Scale]:
        return list(self._by_key.values())


def unit_shown(unit: str) -> str:
    return "points" if unit == SHARE else unit


def shade(cell: Cell) -> float:
    """The change that gives a cell its colour. A collapsed seed must not make a null look like an effect."""
    delta = cell["delta"]
    others = cell.get("delta_without_collapsed", delta)
    return min(delta, others, key=abs) if delta * others > 0 else 0.0


def _key(cell: Cell) -> _Key:
    return cell["unit"], cell["higher_is_better"]


def _limit(cells: list[Cell]) -> float:
    """Cells on thin data do not set it."""
    by_run = defaultdict(list)
    for cell in [cell for cell in cells if not cell.get("thin")] or cells:
        by_run[cell["run"]].append(shade(cell))
    size = 1.0 if cells[0]["unit"] == SHARE else max(abs(cell["base"]) for cell in cells)
    return colour_limit(by_run.values(), NARROWEST_RANGE * (size or 1.0))


def _title(cells: list[Cell]) -> str:
    unit, higher_is_better = _key(cells[0])
    measured = " or ".join(dict.fromkeys(measured_by(cell["metric"]) for cell in cells))
    direction = "" if higher_is_better else "; lower is better"
    return f"Change in {measured}, in {unit_shown(unit)}{direction}"


def measured_by(metric: str) -> str:
    is_a_rate = metric not in (OWN_MEASURE, "accuracy") and "ability" not in metric
    return f"the {metric.replace('_', ' ')} rate" if is_a_rate else metric
