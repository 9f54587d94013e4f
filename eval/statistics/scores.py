"""From one model's replies on one benchmark to numbers: a score for each item, and the figures of its summary."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np

from tracegym.core.errors import UserError, brief
from tracegym.core.tables import read_mark
from tracegym.eval.results.metrics import OF_THOUGHTS, has_metric, is_readable, mark
from tracegym.eval.results.records import Result, Scores
from tracegym.eval.results.store import Column
from tracegym.eval.results.units import SHARE, Measure, value_of
from tracegym.eval.statistics.draws import Draws, Labels, draws_of, labels_of
from tracegym.eval.statistics.intervals import (
    Clusters,
    Counts,
    Floats,
    Mask,
    margin_of_mean,
    pass_at_k,
    proportion,
    values_of_k,
)
from tracegym.eval.statistics.readable import Readable
from tracegym.eval.statistics.table_free import table_free
from tracegym.rewards.verdict import CUT_OFF_REASONS


@dataclass(frozen=True)
class ItemScores:
    """A column as numbers. Each array has a place for each item, in the column's order."""

    column: Column

    @cached_property
    def samples(self) -> Counts:
        """How many replies each item has."""
        return np.array([len(rows) for rows in self.column.replies.values()])

    def per_item(self, values: Sequence[float | None] | Floats | Mask) -> Floats:
        """From a value for each reply to their mean for each item, which is NaN if any is None."""
        starts = self.samples.cumsum() - self.samples
        return np.asarray(np.add.reduceat(np.array(values, dtype=float), starts) / self.samples)

    @cached_property
    def values(self) -> Floats:
        return self.per_item(self.of_replies)

    @property
    def measure(self) -> Measure:
        return self.column.measure

    @cached_property
    def of_replies(self) -> Floats:
        """The value of each reply, or NaN."""
        return np.array([value_of(row) for row in self.column.rows], dtype=float)

    @cached_property
    def of_readable(self) -> Readable:
        are_readable = np.array([is_readable(row) for row in self.column.rows])
        return Readable(self.per_item(are_readable), self.per_item(np.where(are_readable, self.of_replies, 0)))

    @cached_property
    def trained_on(self) -> Mask:
        firsts = [rows[0] for rows in self.column.replies.values()]
        return np.array(["trained_on" in row and bool(read_mark(row["trained_on"])) for row in firsts])

    def places_of(self, other: "ItemScores") -> Counts:
        """Where the other's items lie among these."""
        places = {id: place for place, id in enumerate(self.column.replies)}
        return np.array([places[id] for id in other.column.replies])

    def labels_at(self, places: Counts) -> Labels:
        return tuple(map(self._labels.__getitem__, places.tolist()))

    @cached_property
    def _labels(self) -> Labels:
        return tuple(labels_of(rows[0]) for rows in self.column.replies.values())

    @cached_property
    def draws(self) -> Draws:
        """Of the items that were scored."""
        return draws_of([self.labels_at(np.flatnonzero(~np.isnan(self.values)))])

    @cached_property
    def parse_rate(self) -> float | None:
        """The share of scored replies that were parsed, if the results say."""
        return _mean(read_mark(row["parsed"]) for row in self._scored_replies if "parsed" in row)

    @cached_property
    def truncation_rate(self) -> float | None:
        """The share of scored replies that were cut off, if the results say."""
        reasons = [row.get("finish_reason") for row in self._scored_replies]
        return _mean(reason in CUT_OFF_REASONS for reason in reasons if reason)

    @cached_property
    def tokens(self) -> float | None:
        """The mean length of the scored replies, if the results say."""
        return _mean(_length(row.get("tokens")) for row in self._scored_replies)

    @cached_property
    def _scored_replies(self) -> list[Result]:
        return [row for row in self.column.rows if value_of(row) is not None]


@dataclass(frozen=True)
class MetricScores(ItemScores):
    """Its scores are on another metric than the benchmark's own."""

    metric: str
    file: Path | None = None
    """To name in an error."""

    @property
    def measure(self) -> Measure:
        return Measure()

    @cached_property
    def of_replies(self) -> Floats:
        return np.array([self._mark(row) for row in self.column.rows], dtype=float)

    def _mark(self, row: Result) -> float | None:
        try:
            return None if row["correct"] is None else mark(self.metric, row)
        except UserError as error:
            raise UserError(f"{self.file or row['benchmark']}: item {brief(row['id'])}: {error}") from None


def _length(tokens: object) -> float | None:
    """Results from elsewhere may have the tokens themselves there."""
    if isinstance(tokens, int | float):
        return None if math.isnan(tokens) else tokens
    return int(tokens) if isinstance(tokens, str) and tokens.isdecimal() else None


def _mean(marks: Iterable[float | None]) -> float | None:
    known = [mark for mark in marks if mark is not None]
    return sum(known) / len(known) if known else None


def summarise(column: Column) -> Scores:
    scores = ItemScores(column)
    scored = ~np.isnan(scores.values)
    right = scores.per_item([row["correct"] for row in column.rows])[scored]
    accuracy = proportion(right, scores.draws.clusters) if scored.any() and not np.isnan(right).any() else None
    summary = Scores(
        n=int(scored.sum()),
        unscored=int((~scored).sum()),
        distinct=scores.draws.distinct,
        accuracy=accuracy.mean if accuracy else None,
        low=accuracy.low if accuracy else None,
        high=accuracy.high if accuracy else None,
        parse_rate=scores.parse_rate,
        truncation_rate=scores.truncation_rate,
    )
    if scores.tokens is not None:
        summary["tokens"] = scores.tokens
    if column.measure.is_score and scored.any():
        _add_score(summary, scores.values[scored], scores.draws.clusters, column.measure)
    if seen := int(scores.trained_on.sum()):
        summary["trained_on"] = seen
    return cast(Scores, {**summary, **_pass_rates(scores), **_official(scores), **_thoughts(column), **_proofs(column)})


def _add_score(summary: Scores, values: Floats, clusters: Clusters, measure: Measure) -> None:
    summary["score"] = mean = float(values.mean())
    if measure.unit == SHARE:
        share = proportion(values, clusters)
        summary["score_low"], summary["score_high"] = share.low, share.high
    else:
        margin = margin_of_mean(values, clusters)
        summary["score_low"], summary["score_high"] = (None, None) if margin is None else (mean - margin, mean + margin)
    summary["unit"], summary["higher_is_better"] = measure.unit, measure.higher_is_better


def _official(scores: ItemScores) -> dict[str, float]:
    marks = scores.per_item([read_mark(row.get("official")) for row in scores.column.rows])
    known = marks[~np.isnan(marks) & ~np.isnan(scores.values)]
    return {"official": float(known.mean())} if known.size else {}


def _thoughts(column: Column) -> dict[str, float]:
    if all(read_mark(row.get("thought_correct")) is None for row in column.rows):
        return {}
    return {metric: float(np.nanmean(MetricScores(column, metric).values)) for metric in OF_THOUGHTS}


def _proofs(column: Column) -> dict[str, object]:
    items = [rows for rows in column.replies.values() if all(row["correct"] is not None for row in rows)]
    if not items or not all(was_asked_for_proof(row) for rows in items for row in rows):
        return {}
    proved = np.mean([np.mean([mark("proved", row) for row in rows]) for rows in items])
    return {"proved": float(proved), **table_free([rows[0] for rows in items])}


def was_asked_for_proof(row: Result) -> bool:
    return has_metric("proved", row) and row.get("reply") != "answer"


def _pass_rates(scores: ItemScores) -> dict[str, float]:
    """pass@k for each power of two up to the number of replies that every item has, and for that number."""
    scored = ~np.isnan(scores.values)
    most = int(scores.samples.min())
    if most == 1 or not scored.any() or scores.column.measure.is_score:
        return {}
    samples = scores.samples[scored]
    right = np.rint(scores.values[scored] * samples)
    return {f"pass@{k}": pass_at_k(samples, right, k) for k in values_of_k(most)[1:]}
