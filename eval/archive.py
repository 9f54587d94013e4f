"""Copy results with only the fields that are safe to publish. The copies still give every table and figure."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tracegym.core.errors import UserError
from tracegym.core.files import GZIP, Record, write_records
from tracegym.core.hashing import digest
from tracegym.core.progress import progress
from tracegym.core.tables import is_missing
from tracegym.eval.delean.levels import DEMANDS
from tracegym.eval.delean.ours.level_map import demand_fields
from tracegym.eval.results.baselines import grader_version
from tracegym.eval.results.paths import checkpoints_folder, stem
from tracegym.eval.results.records import PROVENANCE_FIELDS, Result
from tracegym.eval.results.redaction import hashed, redacted
from tracegym.eval.results.store import read_results, results_by_step
from tracegym.generators.registry import BUILT_IN
from tracegym.rewards.functions import cached_problem

# A field that is in none of these lists, and that `_of_its_problem` does not give, is left out.
_AS_THEY_ARE = (*PROVENANCE_FIELDS, "benchmark", "series", "annotator")
"""The names of the model and of what it was evaluated on."""
_REDACTED = (
    "id", "sample", "correct", "parsed", "official", "trained_on", "open_ended", "finish_reason", "tokens", "kl",
    "valid", "proved", "category", "failure", "rewards", "steps", "task", "group", "reply", "level", "difficulty",
    "hops", "length", "problem_id", "checker", "fingerprint", "settings", "vllm_options", "grader_version",
    "format_version", *map(str.lower, DEMANDS), "msm", "thought_correct",
    "score", "log_probs", "unit", "higher_is_better",
)  # fmt: skip
"""Ours are numbers and names, but a user's table may put any text there."""
_HASHED = ("cluster", "graph")


def archive_results(files: Sequence[Path], out: Path) -> None:
    originals: dict[Path, Path] = {}
    for file in files:
        for original, copy in _copies_of(file, out).items():
            if copy.resolve() == original.resolve():
                raise UserError(f"{original} would be replaced by its copy; choose another --out")
            if originals.setdefault(copy, original) != original:
                raise UserError(f"{originals[copy]} and {original} would both be {copy}; give each its own --out")
    for copy, original in progress(originals.items(), unit=" files", delay=2, leave=False):
        write_records(copy, (_safe_fields(row) for _, row in read_results(original)))


def _copies_of(file: Path, out: Path) -> dict[Path, Path]:
    """By original. A checkpoint's copy lies beside the run's copy as the checkpoint's results do beside the run's."""
    copy = _copy_in(out, file)
    return {step: _copy_in(checkpoints_folder(copy), step) for step in results_by_step(file).values()} | {file: copy}


def _copy_in(folder: Path, file: Path) -> Path:
    return folder / f"{stem(file)}.jsonl{GZIP}"


def _safe_fields(row: Result) -> Record:
    kept: Record = {}
    for name, value in row.items():
        if name in _AS_THEY_ARE:
            kept[name] = value
        elif name in _REDACTED:
            kept[name] = redacted(value)
        elif name in _HASHED and not is_missing(value):
            kept[name] = hashed(value)
    if (group := row.get("group")) != kept.get("group"):  # A column may be named after its group.
        kept["benchmark"] = str(row["benchmark"]).replace(f"/{group}", f"/{kept['group']}")
    if isinstance(row["id"], str) and row["id"] in (row.get("question"), row.get("prompt")):
        kept["id"] = hashed(row["id"])
    if row.get("prompt") and not row.get("fingerprint"):  # Items that repeat a prompt must still count as one draw.
        kept["fingerprint"] = f"{digest(row['prompt']):032x}"
    if not row.get("grader_version") and grader_version(row):
        kept["grader_version"] = 1
    if isinstance(bad_step := row.get("bad_step"), dict):
        kept["bad_step"] = {**redacted(bad_step), "reason": ""}
    return kept | _of_its_problem(row)


def _of_its_problem(row: Mapping[str, Any]) -> Record:
    """A problem of ours is no benchmark's text. One of a user's family may be, unless it is all numbers and names."""
    task, data = str(row.get("task")), row.get("problem", "")
    if task not in BUILT_IN:
        is_a_family = ":" in task and "proved" in row and isinstance(data, dict)
        return {"problem": data} if is_a_family and redacted(data) == data else {}
    try:
        problem = cached_problem(task, data)
    except UserError:  # Results from elsewhere may use these names for something else.
        return {}
    kept: Record = {"problem": problem.data()}
    if "bad_step" in row:
        kept["bad_step"] = row["bad_step"]
    question = row.get("question")
    if isinstance(question, str) and not row.get("annotator") and demand_fields(problem, question):
        kept["question"] = question  # The wording is our own, and results of 0.1.0 get their DeLeAn levels from it.
    return kept
