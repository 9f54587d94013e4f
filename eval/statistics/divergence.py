"""How far training has moved a model on each benchmark's prompts, from the `kl` of its results."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np

from tracegym.core.tables import read_label, read_number
from tracegym.eval.results.records import Result
from tracegym.eval.results.store import read_columns, read_provenance, results_by_step
from tracegym.eval.statistics.draws import clusters_of
from tracegym.eval.statistics.intervals import margin_of_mean


class KlRow(TypedDict):
    """A row of `kl.csv`."""

    run: str
    benchmark: str
    step: int | None
    """Given if checkpoints were evaluated."""
    n: int
    kl: float
    """The mean over replies, in nats a token."""
    low: float | None
    """With `high`, its 95% interval. A single draw gives none."""
    high: float | None


def divergences(files: Sequence[Path]) -> list[KlRow]:
    rows = []
    for file in files:
        run = read_provenance(file)["run"]
        steps: dict[int | None, Path] = dict(results_by_step(file).items()) or {None: file}
        for step, path in steps.items():
            for benchmark, column in read_columns(path).items():
                if measured := [row for row in column.rows if read_number(row.get("kl")) is not None]:
                    rows.append(_row(run, benchmark, step, measured))
    return rows


def _row(run: str, benchmark: str, step: int | None, replies: Sequence[Result]) -> KlRow:
    values = np.array([read_number(reply["kl"]) for reply in replies])
    mean, margin = float(values.mean()), margin_of_mean(values, clusters_of(replies))
    low, high = (None, None) if margin is None else (max(mean - margin, 0.0), mean + margin)
    items = {read_label(reply["id"]) for reply in replies}
    return KlRow(run=run, benchmark=benchmark, step=step, n=len(items), kl=mean, low=low, high=high)
