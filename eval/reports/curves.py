"""Learning curves, from the runs' own metrics. A condition's seeds make one line, with a band for their range."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from tracegym.core.logs import read_log
from tracegym.core.runs import RunFolder
from tracegym.eval.reports.figures import SHARE_LIMITS, figure, legend_below, legend_height, line_style
from tracegym.eval.results.conditions import condition_name, condition_of
from tracegym.eval.results.records import Provenance
from tracegym.eval.statistics.intervals import Floats

Log = Sequence[Mapping[str, float]]

_TITLES = {
    "reward": "reward",
    "accuracy": "accuracy on the training problems",
    "proved_rate": "training problems proved",
    "parse_rate": "replies parsed",
}
_LEGEND_COLUMNS = 4
_WINDOWS_PER_RUN = 15


def learning_curves(path: Path, runs: Mapping[str, RunFolder]) -> None:
    """A run that stops its replies early logs neither accuracy nor the parse rate. A supervised one has only a loss."""
    conditions = {name: [_training_steps(run) for run in seeds] for name, seeds in _by_condition(runs).items()}
    supervised = {name: logs for name, logs in conditions.items() if not any("reward" in row for row in logs[0])}
    titles = _TITLES | ({"loss": "loss of supervised runs"} if supervised else {})
    with figure(path, 3 * len(titles), 3 + legend_height(len(conditions), _LEGEND_COLUMNS)) as drawn:
        panels: Sequence[Axes] = drawn.subplots(1, len(titles), sharex=True)
        for axes, (metric, title) in zip(panels, titles.items(), strict=True):
            for name, logs in (supervised if metric == "loss" else conditions).items():
                _draw_curve(axes, logs, metric, name)
            axes.set(title=title, xlabel="step")
            if metric not in ("reward", "loss"):
                axes.set_ylim(SHARE_LIMITS)
        legend_below(drawn, panels[0], _LEGEND_COLUMNS)


def _by_condition(runs: Mapping[str, RunFolder]) -> dict[str, list[RunFolder]]:
    names: dict[str, list[str]] = {}
    for name, run in runs.items():
        names.setdefault(condition_of(run.info()["settings"]), []).append(name)
    conditions: dict[str, list[RunFolder]] = {}
    for condition, seeds in names.items():
        label = condition_name([Provenance(run=name, condition=condition) for name in seeds])
        conditions[f"{label} ({condition})" if label in conditions else label] = [runs[name] for name in seeds]
    return conditions


def _training_steps(run: RunFolder) -> Log:
    """The log has other rows too, such as the scores on held-out problems."""
    return [row for row in read_log(run.metrics) if "loss" in row]


def _draw_curve(axes: Axes, logs: Sequence[Log], metric: str, name: str) -> None:
    style = line_style(name)
    steps = sorted({row["step"] for log in logs for row in log})
    by_step = [{row["step"]: row.get(metric) for row in log} for log in logs]
    values = np.array([[seed.get(step) for step in steps] for seed in by_step], dtype=float)
    smooth = np.array([_trailing_mean(seed) for seed in values])
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A run may not log this metric.
        axes.plot(steps, np.nanmean(smooth, axis=0), label=name, **style)
        if len(logs) == 1:
            axes.plot(steps, values[0], alpha=0.2, linewidth=0.8, **style)
        elif steps:
            lowest, highest = np.nanmin(smooth, axis=0), np.nanmax(smooth, axis=0)
            axes.fill_between(steps, lowest, highest, color=style["color"], alpha=0.2, linewidth=0)


def _trailing_mean(values: Floats) -> list[float]:
    window = max(1, len(values) // _WINDOWS_PER_RUN)
    return [values[max(0, end - window) : end].mean() for end in range(1, len(values) + 1)]
