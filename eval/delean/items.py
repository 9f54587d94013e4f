"""The items that a model was asked, each with its demands and the model's score on it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from tracegym.core.errors import UserError, brief, located, unknown
from tracegym.core.inputs import PlacedRow
from tracegym.core.tables import Column, is_missing, read_mark, read_rows
from tracegym.eval.delean.levels import LEVEL_COLUMNS, Annotation, Demands, Key, TableRow, quoted, read_key
from tracegym.eval.delean.sources import HOW_TO_GET_LEVELS, Sources, has_level_columns, named_annotators
from tracegym.eval.results.metrics import is_readable
from tracegym.eval.results.store import VERDICT, with_verdicts
from tracegym.eval.statistics.draws import draws_of, labels_of
from tracegym.eval.statistics.intervals import Clusters, Floats, Mask
from tracegym.eval.statistics.readable import Readable


@dataclass(frozen=True)
class Items:
    keys: list[Key]
    demands: Floats
    """A row for each item: the 18 levels, then UG. NaN is a missing level."""
    scores: Floats
    """The share of an item's replies that were right. NaN if it was not scored."""
    tasks: list[str]
    clusters: Clusters
    """A number for each item, equal for items that are not independent."""
    proved: Floats
    """The share of an item's replies that were proved. NaN unless it is a problem of ours that asks for steps."""
    annotators: Sequence[str | None]
    """Who gave each item its levels, if that is known."""
    problems: Sequence[TableRow]
    """Each item's `task` and `problem`, which only results on our tasks have."""
    readable: tuple[Readable, Readable] | None = None
    """The replies that were finished and could be read, with their `scores`, and then with `proved`. None is all."""

    @property
    def of_readable(self) -> Readable:
        return self.readable[0] if self.readable else Readable(np.ones_like(self.scores), self.scores)

    def on_proofs(self) -> Self:
        """Only a proved reply is then a success."""
        return replace(self, scores=self.proved, readable=self.readable and (self.readable[1], self.readable[1]))

    @property
    def levels(self) -> Floats:
        return self.demands[:, :-1]

    @property
    def unguessability(self) -> Floats:
        return self.demands[:, -1]

    @property
    def has_levels(self) -> Mask:
        return np.asarray(~np.isnan(self.demands).any(axis=1))

    @property
    def benchmarks(self) -> list[str]:
        return [benchmark for benchmark, _ in self.keys]

    def annotators_of(self, chosen: Mask) -> list[str]:
        return named_annotators({self.annotators[place] for place in np.flatnonzero(chosen)})

    def aligned_with(self, base: Self, where: Path) -> Self:
        """The same items in the base's order. Anything else cannot be paired, and is refused."""
        places = {key: place for place, key in enumerate(self.keys)}
        if strays := sorted(places.keys() ^ set(base.keys)):
            raise UserError(f"{where} and its baseline differ in {len(strays)} items, such as {quoted(strays[0])}")
        order = [places[key] for key in base.keys]
        if not np.array_equal(self.demands[order], base.demands, equal_nan=True):
            raise UserError(f"{where} and its baseline give different levels to one item; do their rows have ids?")
        readable = self.readable and (self.readable[0].at(np.array(order)), self.readable[1].at(np.array(order)))
        return replace(base, scores=self.scores[order], proved=self.proved[order], readable=readable)


@dataclass(frozen=True)
class _Reply:
    """One row of a file. An item that was sampled several times has several."""

    annotation: Annotation
    task: str
    labels: tuple[str, str]
    """Its prompt and its cluster."""
    correct: float | None
    proved: float | None
    problem: TableRow
    is_readable: bool


def read_items(
    file: Path, annotations: Mapping[Key, Annotation] | None = None, benchmarks: Sequence[str] | None = None
) -> Items:
    """From results, or from a ready table with levels and `correct`. `annotations` come before the file's levels."""
    replies = _read_replies(file, annotations)
    if benchmarks:
        with located(str(file)):
            replies = _on_benchmarks(replies, benchmarks)
    if not replies:
        raise UserError(f"{file} has no items that are right or wrong")
    firsts = [to_item[0] for to_item in replies.values()]
    demands = np.array([reply.annotation.demands for reply in firsts], dtype=float)
    if annotations is None and np.isnan(demands).all():
        raise UserError(f"{file} has no demand levels. {HOW_TO_GET_LEVELS}, and pass its table as --levels")
    shares = np.array([_mean([reply.is_readable for reply in to_item]) for to_item in replies.values()])
    right = [_mean([reply.is_readable and reply.correct for reply in to_item]) for to_item in replies.values()]
    proved = [_mean([reply.is_readable and reply.proved for reply in to_item]) for to_item in replies.values()]
    return Items(
        keys=list(replies),
        demands=demands,
        scores=np.array([_mean([reply.correct for reply in to_item]) for to_item in replies.values()]),
        tasks=[reply.task for reply in firsts],
        clusters=draws_of([tuple(reply.labels for reply in firsts)]).clusters,
        proved=np.array([_mean([reply.proved for reply in to_item]) for to_item in replies.values()]),
        annotators=[reply.annotation.annotator for reply in firsts],
        problems=[reply.problem for reply in firsts],
        readable=(Readable(shares, np.array(right)), Readable(shares, np.array(proved))),
    )


def _read_replies(file: Path, annotations: Mapping[Key, Annotation] | None) -> dict[Key, list[_Reply]]:
    rows = _rows_alone(file) if annotations is None else _rows(file, ["benchmark", "id"])
    sources = Sources(annotations or {})
    replies: dict[Key, list[_Reply]] = defaultdict(list)
    for number, (where, row) in enumerate(rows, 1):
        if is_missing(_verdict(row)) and not is_missing(row.get("score")):  # A number is no success or failure.
            continue
        key = read_key(row, number)
        with located(where):
            annotation = sources.annotation(key, row)
            if key in replies:
                _check_repeat(row, key, annotation.demands, replies[key][0].annotation.demands)
            replies[key].append(_read_reply(row, key, annotation))
    return replies


def _on_benchmarks(replies: dict[Key, list[_Reply]], wanted: Sequence[str]) -> dict[Key, list[_Reply]]:
    present = dict.fromkeys(benchmark for benchmark, _ in replies)
    for name in wanted:
        if name not in present:
            raise unknown("benchmark", name, present)
    return {(benchmark, id): to_item for (benchmark, id), to_item in replies.items() if benchmark in wanted}


def _rows_alone(file: Path) -> Iterator[PlacedRow]:
    """A ready table must have every level's column. Results have levels on some benchmarks, and not on others."""
    _, first = next(_rows(file, []), ("", {}))
    is_ready_table = has_level_columns(first) and "settings" not in first
    return _rows(file, LEVEL_COLUMNS if is_ready_table else [])


def _rows(file: Path, columns: Sequence[Column]) -> Iterator[PlacedRow]:
    return with_verdicts(read_rows(file, columns, header=[VERDICT]))


def _verdict(row: TableRow) -> object:
    return row.get("correct", row.get("verification_final"))


def _check_repeat(row: TableRow, key: Key, demands: Demands, earlier_demands: Demands) -> None:
    _, id = key
    if demands != earlier_demands:
        raise UserError(f"item {brief(id)} is there twice, with different levels")
    if "sample" not in row:
        raise UserError(f"item {brief(id)} is there twice; number repeats in a `sample` field")


def _read_reply(row: TableRow, key: Key, annotation: Annotation) -> _Reply:
    benchmark, _ = key
    with located("correct"):
        correct = read_mark(_verdict(row))
    with located("proved"):
        proved = None if correct is None or row.get("reply") == "answer" else read_mark(row.get("proved"))
    return _Reply(
        annotation=annotation,
        task=str(row.get("group") or row.get("task") or benchmark),
        labels=labels_of(row),
        correct=correct,
        proved=proved,
        problem={"task": row.get("task"), "problem": row.get("problem")},
        is_readable=is_readable(row),
    )


def _mean(marks: Sequence[float | None]) -> float:
    """NaN unless every reply has a mark."""
    known = [mark for mark in marks if mark is not None]
    return sum(known) / len(known) if len(known) == len(marks) else np.nan
