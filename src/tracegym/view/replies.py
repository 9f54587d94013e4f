"""The replies that the page shows: the same items from every model, and as many as there is room for."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

from tracegym.core.errors import UserError
from tracegym.core.hashing import digest
from tracegym.core.logs import read_log
from tracegym.core.progress import progress
from tracegym.core.runs import RunFolder
from tracegym.core.tables import read_mark
from tracegym.eval.reports.page import abridged
from tracegym.eval.results.baselines import pair_runs
from tracegym.eval.results.records import Result
from tracegym.eval.results.store import read_columns, read_provenance, results_by_step
from tracegym.generators.task import Problem
from tracegym.rewards.functions import cached_problem
from tracegym.rewards.verdict import judge
from tracegym.view.contents import Study
from tracegym.view.diagrams import StateDiagram, Timeline, diagram

_LONGEST_QUESTION = 4000
_LONGEST_PART = 1000
_MOST_REPLIES_READ = 60_000

ItemKey = tuple[str, str]
"""A benchmark and an id."""


class Model(TypedDict):
    run: str
    step: int | None
    baseline: int | None
    """Its place among the models."""
    label: str


class Reply(TypedDict):
    parts: list[str]
    """The text, or that before the first bad step, the step, and the rest."""
    verdict: str
    score: float | None
    note: NotRequired[str]
    """What was true at the bad step."""


class Item(TypedDict):
    benchmark: str
    id: str
    question: str
    target: str
    diagram: Timeline | StateDiagram | None
    replies: dict[int, Reply]
    """By the model's place. Of several replies to an item, the first."""


class Browser(TypedDict):
    models: list[Model]
    items: list[Item]
    totals: dict[str, int]
    """How many items each benchmark has, of which `items` may be a sample."""


@dataclass(frozen=True)
class _Source:
    model: Model
    replies: Path | Sequence[Result]

    def columns(self) -> dict[str, dict[str, Result]]:
        if isinstance(self.replies, Path):
            columns = read_columns(self.replies)
            return {name: {id: rows[0] for id, rows in column.replies.items()} for name, column in columns.items()}
        found: dict[str, dict[str, Result]] = defaultdict(dict)
        for row in self.replies:
            found[row["benchmark"]][row["id"]] = row
        return found


def browser(studies: Sequence[Study], runs: Mapping[str, RunFolder], room: int) -> Browser:
    """`room` is in bytes of JSON. The benchmarks take turns, so that each gets its share of it."""
    sources: list[_Source] = []
    for study in studies:
        _add_results(sources, study, prefix=f"{study.name}/" if len(studies) > 1 else "")
    for name, run in runs.items():
        _add_held_out(sources, name, run)
    candidates, totals = _read_candidates(sources)
    items = []
    for key in _in_turn(list(candidates)):
        item = _item(key, candidates[key])
        room -= len(json.dumps(item).replace("<", "\\u003c"))
        if room < 0:
            break
        items.append(item)
    return Browser(models=[source.model for source in sources], items=items, totals=totals)


def _add_results(sources: list[_Source], study: Study, prefix: str) -> None:
    files = [*study.files, *study.alone]
    places = {file: place for place, file in enumerate(files, len(sources))}
    runs = pair_runs(study.files[:1], study.files[1:]) if len(study.files) > 1 else []
    baselines = {run.path: places[run.baseline[0]] for run in runs}
    checkpoints = []
    for file in files:
        name = prefix + read_provenance(file)["run"]
        baseline = baselines.get(file)
        sources.append(_Source(Model(run=name, step=None, baseline=baseline, label=name), file))
        for step, path in list(results_by_step(file).items())[:-1]:
            model = Model(run=name, step=step, baseline=baseline, label=f"{name}, step {step}")
            checkpoints.append(_Source(model, path))
    sources += checkpoints


def _add_held_out(sources: list[_Source], name: str, run: RunFolder) -> None:
    """A run's own samples, which it has long before it is evaluated."""
    by_step = defaultdict(list)
    for sample in read_log(run.samples):
        asked = {"benchmark": f"held out: {sample['level']}", "question": sample["prompt"], "target": sample["answer"]}
        by_step[sample["step"]].append(cast(Result, sample | asked))
    first = len(sources)
    for step, rows in by_step.items():
        baseline = None if len(sources) == first else first
        label = f"{name}, step {step}"
        sources.append(_Source(Model(run=f"{name} (in training)", step=step, baseline=baseline, label=label), rows))


def _read_candidates(sources: Sequence[_Source]) -> tuple[dict[ItemKey, dict[int, Result]], dict[str, int]]:
    """Only one model's results are in memory whole. Which items are kept does not depend on any verdict."""
    candidates: dict[ItemKey, dict[int, Result]] = defaultdict(dict)
    totals: dict[str, int] = {}
    chosen: dict[str, list[str]] = {}
    for place, source in enumerate(progress(sources, desc="replies", unit=" models", delay=2, leave=False)):
        columns = source.columns()
        for benchmark, rows in columns.items():
            if benchmark not in chosen:
                totals[benchmark] = len(rows)
                most = max(_MOST_REPLIES_READ // (len(sources) * len(columns)), 1)
                chosen[benchmark] = sorted(rows, key=digest)[:most]
            for id in chosen[benchmark]:
                if id in rows:
                    candidates[benchmark, id][place] = rows[id]
    return candidates, totals


def _in_turn(keys: Sequence[ItemKey]) -> Iterator[ItemKey]:
    by_benchmark = defaultdict(list)
    for key in keys:
        by_benchmark[key[0]].append(key)
    return (key for turn in zip_longest(*by_benchmark.values()) for key in turn if key)


def _item(key: ItemKey, rows: Mapping[int, Result]) -> Item:
    first, *_ = rows.values()
    problem = _problem_of(first)
    return Item(
        benchmark=key[0],
        id=key[1],
        question=abridged(first.get("question") or first.get("prompt"), _LONGEST_QUESTION),
        target=abridged(first.get("target"), _LONGEST_PART),
        diagram=diagram(problem) if problem else None,
        replies={place: _reply(row, problem) for place, row in rows.items()},
    )


def _problem_of(row: Mapping[str, Any]) -> Problem | None:
    """A user's family may not be installed here."""
    with suppress(UserError, KeyError):
        return cached_problem(row["task"], row["problem"])
    return None


def _reply(row: Result, problem: Problem | None) -> Reply:
    text = str(row.get("response") or "")
    score = None if row["correct"] is None else float(row["correct"])
    reply = Reply(parts=[abridged(text, 2 * _LONGEST_PART)], verdict=_verdict(row), score=score)
    bad_step = row.get("bad_step")
    if not isinstance(bad_step, dict):
        return reply
    reply["note"] = f"Step {bad_step['number']} is {bad_step['kind']}: {abridged(bad_step['reason'], _LONGEST_PART)}"
    spans = judge(problem, text, reply=row.get("reply")).reply.spans.steps if problem else []
    if len(spans) >= bad_step["number"]:
        span = spans[bad_step["number"] - 1]
        parts = (text[: span.start], span.of(text), text[span.end :])
        reply["parts"] = [abridged(part, _LONGEST_PART) for part in parts]
    return reply


def _verdict(row: Result) -> str:
    if row["correct"] is None:
        return "not scored"
    if read_mark(row.get("proved")):
        return "proved"
    if row["correct"] < 1:
        return "no answer" if read_mark(row.get("parsed")) == 0 else "wrong"
    return "right, not proved" if "proved" in row and row.get("reply") != "answer" else "right"
