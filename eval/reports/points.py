"""From the instruments' tables to the points of their curves, alike in the figures and on the page."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from tracegym.eval.delean.levels import NAMES
from tracegym.eval.delean.steps import AbilityStepRow
from tracegym.eval.reports.scales import POINTS, unit_shown
from tracegym.eval.results.metrics import OWN_MEASURE
from tracegym.eval.results.units import SHARE
from tracegym.eval.statistics.sharpening import PassRow
from tracegym.eval.statistics.steps import StepRow

Kind = Literal["estimates", "curve", "seed", "points"]
"""Of a line: marks that are joined, a plain line, a thin one, or marks alone."""

SEEDS = "A thin line is one seed, and a lone dot is a mean that lacks some."
_TRIES = {"accuracy": "pass@k", "proved": "proved@k"}


class Point(NamedTuple):
    panel: str
    line: str
    x: float | str
    y: float
    low: float | None = None
    high: float | None = None
    kind: Kind = "estimates"
    recipe: str | None = None
    """It gives the colour. Unset, the line has its own."""
    to: dict[str, str] | None = None
    """The address on the page of the replies that it rests on."""


_Mean = tuple[Point, Mapping[str, float]]
"""With the change of each seed that it is the mean of."""


def replies_of(row: str, benchmark: str, metric: str = OWN_MEASURE, **choices: str) -> dict[str, str]:
    shown = OWN_MEASURE if metric == "accuracy" else metric
    return {"view": "replies", "row": row, "benchmark": benchmark, "metric": shown, **choices}


def over_training(rows: Sequence[StepRow]) -> list[Point]:
    means = []
    for row in rows:
        scale = POINTS if row["unit"] == SHARE else 1
        panel = f"{row['benchmark']}: {row['metric']}, in {unit_shown(row['unit'])}"
        delta, low, high = (scale * each for each in (row["delta"], row["low"], row["high"]))
        to = replies_of(row["run"], row["benchmark"], row["metric"])
        means.append((Point(panel, row["run"], row["step"], delta, low, high, to=to), _by_seed(row, scale)))
    return _from_the_start(means)


def abilities_over_training(rows: Sequence[AbilityStepRow]) -> list[Point]:
    means = [
        (Point(NAMES[row["dimension"]], row["run"], row["step"], row["delta"], row["low"], row["high"]), _by_seed(row))
        for row in rows
    ]
    return _from_the_start(means)


def _by_seed(row: StepRow | AbilityStepRow, scale: float = 1) -> dict[str, float]:
    return {name: scale * delta for name, delta in zip(row["seed_names"], row["seed_deltas"], strict=True)}


def _from_the_start(means: Sequence[_Mean]) -> list[Point]:
    """Before its first step, a run is its baseline. A mean that lacks some seeds stands apart, so no line jumps."""
    seeds_of: dict[tuple[str, str], set[str]] = defaultdict(set)
    for mean, seeds in means:
        seeds_of[mean.panel, mean.line] |= seeds.keys()
    points = []
    for mean, seeds in means:
        count = len(seeds_of[mean.panel, mean.line])
        apart = mean._replace(line=f"{mean.line}, {len(seeds)} of its seeds", kind="points", recipe=mean.line)
        points.append(mean if len(seeds) == count else apart)
        for name, change in seeds.items() if count > 1 else ():
            to = mean.to and {**mean.to, "seed": name}
            points.append(Point(mean.panel, name, mean.x, change, kind="seed", recipe=mean.line, to=to))
    joined = {(point.panel, point.line): point for point in points if point.kind != "points"}
    ends = {key: None if point.low is None else 0 for key, point in joined.items()}
    return [*(point._replace(x=0, y=0, low=ends[key], high=ends[key]) for key, point in joined.items()), *points]


def more_tries(rows: Sequence[PassRow]) -> list[Point]:
    """A run's band is the interval of its paired change, laid on its baseline's curve."""
    runs = {row["run"] for row in rows}
    of_baselines, own = {}, []
    for row in rows:
        panel, base, k = f"{row['benchmark']}: {_TRIES[row['metric']]}", row["base"], row["k"]
        low, high = max(0, base + row["low"]), min(1, base + row["high"])
        to = replies_of(row["run"], row["benchmark"], row["metric"])
        own.append(Point(panel, row["run"], k, row["trained"], low, high, to=to))
        if (name := row["baseline"]) not in runs:
            of_baselines[panel, name, k] = Point(panel, name, k, base, to=to)
    return [*of_baselines.values(), *own]
