"""Where in a proof a model goes wrong."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np

from tracegym.eval.results.records import Result
from tracegym.eval.results.store import read_columns, read_provenance
from tracegym.eval.statistics.draws import clusters_of
from tracegym.eval.statistics.intervals import proportion

_MOST_POSITIONS = 1000


class PositionRow(TypedDict):
    """A row of `by_position.csv`."""

    run: str
    benchmark: str
    position: int
    """Steps are numbered from 1."""
    reached: int
    """How many replies have this step, and no bad one before it."""
    good: float
    """The share of those whose step is justified, with its 95% interval."""
    low: float
    high: float
    first_bad: float
    """The share of all replies with steps whose first bad step is this one."""


def by_position(files: Sequence[Path]) -> list[PositionRow]:
    rows: list[PositionRow] = []
    for file in files:
        run = read_provenance(file)["run"]
        for benchmark, column in read_columns(file).items():
            rows += _positions(run, benchmark, [row for row in column.rows if _has_steps(row)])
    return rows


def _has_steps(reply: Result) -> bool:
    """A CSV file, or results from elsewhere, may have something else under that name, and no verdict on any step."""
    steps: object = reply.get("steps")
    return isinstance(steps, int) and steps > 0


def _positions(run: str, benchmark: str, replies: Sequence[Result]) -> Iterator[PositionRow]:
    first_bad = np.array([_first_bad(reply) for reply in replies])
    last_judged = np.where(first_bad > 0, first_bad, [reply["steps"] for reply in replies])
    clusters = clusters_of(replies)
    failures = Counter(first_bad.tolist())
    for position in range(1, min(int(last_judged.max(initial=0)), _MOST_POSITIONS) + 1):
        reached = last_judged >= position
        good = proportion((first_bad[reached] != position).astype(float), clusters[reached])
        yield PositionRow(
            run=run,
            benchmark=benchmark,
            position=position,
            reached=int(reached.sum()),
            good=good.mean,
            low=good.low,
            high=good.high,
            first_bad=failures[position] / len(replies),
        )


def _first_bad(reply: Result) -> int:
    """0 if there is none."""
    bad_step = reply.get("bad_step")
    return bad_step["number"] if isinstance(bad_step, dict) else 0
