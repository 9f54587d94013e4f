"""The reports that say how a model changed: over training, with more tries, in its distribution, and along a proof."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tracegym.core.tables import write_csv
from tracegym.eval.delean.steps import AbilityStepRow
from tracegym.eval.reports.panels import draw_panels
from tracegym.eval.reports.points import Point, abilities_over_training, more_tries, over_training
from tracegym.eval.reports.scales import unit_shown
from tracegym.eval.reports.stale import step_figure
from tracegym.eval.reports.text import spelt_out
from tracegym.eval.statistics.divergence import KlRow, divergences
from tracegym.eval.statistics.positions import PositionRow, by_position
from tracegym.eval.statistics.sharpening import PassRow, sharpening
from tracegym.eval.statistics.steps import StepRow, changes_by_step
from tracegym.eval.statistics.tables import columns


@dataclass(frozen=True)
class Instruments:
    """A list is empty if the results have no data for it."""

    positions: list[PositionRow]
    steps: list[StepRow]
    tries: list[PassRow]
    divergences: list[KlRow]


def measure(files: Sequence[Path]) -> Instruments:
    """The base's results come first in `files`."""
    base, runs = files[:1], files[1:]
    if not runs:
        return Instruments(by_position(files), [], [], [])
    return Instruments(by_position(files), changes_by_step(base, runs), sharpening(base, runs), divergences(runs))


def write_instruments(out: Path, instruments: Instruments) -> list[Path]:
    return [
        *_write_positions(out, instruments.positions),
        *_write_steps(out, instruments.steps),
        *_write_tries(out, instruments.tries),
        *_write_divergences(out, instruments.divergences),
    ]


def _table(path: Path, row_type: type, rows: Sequence[Mapping[str, object]]) -> Path:
    write_csv(path, columns(row_type), map(spelt_out, rows))
    return path


def _write_steps(out: Path, rows: Sequence[StepRow]) -> Iterator[Path]:
    if not rows:
        return
    yield _table(out / "by_step.csv", StepRow, rows)
    for unit in dict.fromkeys(row["unit"] for row in rows):  # The panels of a figure share their axis.
        points = over_training([row for row in rows if row["unit"] == unit])
        label = f"change from the baseline in {unit_shown(unit)}, with 95% interval"
        yield draw_panels(out / step_figure(unit), points, x="training step", y=label)


def write_abilities_by_step(out: Path, rows: Sequence[AbilityStepRow]) -> Iterator[Path]:
    if not rows:
        return
    yield _table(out / "delean-by-step.csv", AbilityStepRow, rows)
    label = "change in ability, with 95% interval"
    yield draw_panels(out / "delean-by-step.png", abilities_over_training(rows), x="training step", y=label)


def _write_tries(out: Path, rows: Sequence[PassRow]) -> Iterator[Path]:
    if not rows:
        return
    yield _table(out / "pass_at_k.csv", PassRow, rows)
    label = "share with a success among k"
    yield draw_panels(out / "pass-at-k.png", more_tries(rows), x="k replies", y=label, doubling=True)


def _write_divergences(out: Path, rows: Sequence[KlRow]) -> Iterator[Path]:
    if not rows:
        return
    by_step = any(row["step"] for row in rows)
    places = {run: place for place, run in enumerate(dict.fromkeys(row["run"] for row in rows), 1)}
    points = [
        Point(row["benchmark"], row["run"], row["step"] or places[row["run"]], row["kl"], row["low"], row["high"])
        for row in rows
        if row["step"] or not by_step
    ]
    yield _table(out / "kl.csv", KlRow, rows)
    label = "KL from the baseline in nats a token, with 95% interval"
    yield draw_panels(out / "kl.png", points, x="training step" if by_step else "run, in the legend's order", y=label)


def _write_positions(out: Path, rows: Sequence[PositionRow]) -> Iterator[Path]:
    if not rows:
        return
    yield _table(out / "by_position.csv", PositionRow, rows)
    good = [Point(row["benchmark"], row["run"], row["position"], row["good"], row["low"], row["high"]) for row in rows]
    yield draw_panels(out / "by-position.png", good, x="step of the proof", y="share justified, of those reached")
    bad = [Point(row["benchmark"], row["run"], row["position"], row["first_bad"]) for row in rows]
    yield draw_panels(out / "first-bad-step.png", bad, x="step of the proof", y="share of replies that first err here")
