"""Add the per-sample logs of lm-evaluation-harness (its --log_samples) to a results file, as further columns.

Their layout has changed since 0.4.0. Older samples name neither their metrics nor their filter, and the oldest have
no hashes, and keep each request as a list.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tracegym.core.errors import UserError, brief, located, unknown
from tracegym.core.hashing import digest
from tracegym.core.inputs import read_records
from tracegym.core.tables import with_columns
from tracegym.eval.harness_files import Log, find_logs
from tracegym.eval.results.records import RESULT_FORMAT, Provenance, Result, Settings
from tracegym.eval.results.store import read_provenance
from tracegym.eval.saving import save_results

_Sample = dict[str, Any]
"""A line of the harness's log. Its keys vary with the task's metrics."""

_NOT_METRICS = (
    "doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter", "doc_hash", "prompt_hash",
    "target_hash",
)  # fmt: skip
_USUAL_METRICS = ("exact_match", "acc")
_NO_FILTER = "none"
_HASH_DIGITS = 12


def import_logs(results: Path, logs: Sequence[Path], metric: str | None = None) -> list[str]:
    """Return the names of the new columns."""
    rows = [row for log in find_logs(logs) for row in _read_log(log, metric)]
    if not rows:
        raise UserError(f"there are no samples in {logs[0]}; run lm_eval with --log_samples")
    if len({(row["benchmark"], row["id"]) for row in rows}) < len(rows):
        raise UserError("the logs hold one task twice; name the files of a single run of lm_eval")
    save_results(results, read_provenance(results) if results.exists() else Provenance(run=results.stem), rows)
    return list(dict.fromkeys(row["benchmark"] for row in rows))


def _read_log(log: Log, metric: str | None) -> Iterator[Result]:
    placed = list(with_columns(read_records(log.path), ["doc_id", "arguments"]))
    with located(log.path):
        filters = _filters([sample for _, sample in placed], log.filters)
    for (where, sample), extraction in zip(placed, filters, strict=True):
        benchmark = f"lm-eval/{log.task}" if extraction == _NO_FILTER else f"lm-eval/{log.task}/{extraction}"
        with located(where):
            result = _as_result(sample, benchmark, metric or _default_metric(_metrics(sample)))
        yield result


def _filters(samples: Sequence[_Sample], configured: Sequence[str]) -> list[str]:
    """The filter behind each sample. An older log has each item once for each filter, in the config's order."""
    if all("filter" in sample for sample in samples):
        return [sample["filter"] for sample in samples]
    seen: Counter[str] = Counter()
    turns = []
    for sample in samples:
        turns.append(seen[str(sample["doc_id"])])
        seen[str(sample["doc_id"])] += 1
    repeats = set(seen.values())
    if len(repeats) > 1 or (configured and repeats != {len(configured)}):
        raise UserError("its items are not there once for each filter; is it cut short, or does it hold two runs?")
    if not configured and repeats != {1}:
        return [f"filter{turn + 1}" for turn in turns]
    return [configured[turn] if configured else _NO_FILTER for turn in turns]


def _metrics(sample: _Sample) -> list[str]:
    return list(sample["metrics"]) if "metrics" in sample else [name for name in sample if name not in _NOT_METRICS]


def _default_metric(names: Sequence[str]) -> str:
    candidates = [name for name in _USUAL_METRICS if name in names] or names
    return candidates[0] if candidates else ""


def _as_result(sample: _Sample, benchmark: str, metric: str) -> Result:
    correct = _is_correct(sample, metric)
    requests = _requests(sample["arguments"])
    prompt, *further = requests[0]
    settings: Settings = {"engine": "lm-eval", "metric": metric}
    if further and isinstance(further[0], dict):
        settings |= further[0]
        response = sample["resps"][0][0]
    else:  # It scored the options by their likelihood.
        response = str(sample.get("filtered_resps"))
    target = sample.get("target")
    hashes = [sample.get("prompt_hash") or _sha256(prompt), sample.get("target_hash") or _sha256(target)]
    return Result(
        benchmark=benchmark,
        id=str(sample["doc_id"]),
        correct=correct,
        target=target,
        question=prompt,
        response=response,
        fingerprint="-".join(each[:_HASH_DIGITS] for each in hashes),
        cluster=f"{digest(json.dumps(requests), target):032x}"[:_HASH_DIGITS],  # Equal for an item that is repeated.
        settings=settings,
        format_version=RESULT_FORMAT,
    )


def _requests(arguments: Any) -> list[list[Any]]:
    """Each is a prompt, and then an option to score or the settings of generation."""
    listed = list(arguments.values()) if isinstance(arguments, dict) else arguments
    if not (isinstance(listed, list) and listed and all(each and isinstance(each, dict | list) for each in listed)):
        raise UserError(f"arguments: expected the harness's requests, not {brief(arguments)}")
    return [list(each.values()) if isinstance(each, dict) else each for each in listed]


def _sha256(value: object) -> str:
    """As later versions of the harness hash it, so that logs of any version pair up."""
    return hashlib.sha256(str(value).encode(errors="replace")).hexdigest()


def _is_correct(sample: _Sample, metric: str) -> bool:
    names = _metrics(sample)
    if metric.lower() not in map(str.lower, names):
        raise unknown("metric", metric, names)
    value = sample.get(metric.lower())
    if not isinstance(value, int | float) or value not in (0, 1):
        raise UserError(f"{metric} is {brief(value)}, not right or wrong; choose another --metric")
    return bool(value)
