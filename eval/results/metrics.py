"""What a result can be scored on. Proofs and categories need the verifier's verdict, so only our tasks have them."""

from collections.abc import Mapping
from pathlib import Path

from tracegym.core.errors import UserError, unknown
from tracegym.core.tables import read_mark
from tracegym.eval.results.records import Result
from tracegym.eval.results.units import Measure, value_of
from tracegym.rewards.verdict import CATEGORIES, CUT_OFF_REASONS

OF_THOUGHTS = ("thought_accuracy", "right_only_in_thought")
"""A reply that has no thinking counts as not right in thought."""
OWN_MEASURE = "score"
"""The default: a benchmark's score if it has one, and else its accuracy."""
METRICS = (OWN_MEASURE, "accuracy", "proved", "right_but_unproved", *OF_THOUGHTS, *CATEGORIES)


def has_metric(metric: str, row: Result) -> bool:
    if metric == OWN_MEASURE:
        return value_of(row) is not None
    return row.get(_field_of(metric)) not in (None, "")


def metric_name(metric: str, measure: Measure) -> str:
    """What a metric is on one benchmark."""
    return "accuracy" if metric == OWN_MEASURE and not measure.is_score else metric


def lacking(metric: str, path: Path) -> UserError:
    advice = "leave out --metric" if metric == "accuracy" else "evaluate on one of our tasks"
    return UserError(f"{path}: no result has a verdict that gives {metric}; {advice}")


def is_readable(row: Mapping[str, object]) -> bool:
    """Whether a reply was finished and had an answer that could be read, as far as its result says."""
    parsed = row.get("parsed")
    is_finished = row.get("finish_reason") not in CUT_OFF_REASONS
    return is_finished and (parsed is True or parsed is None or read_mark(parsed) != 0)


def _field_of(metric: str) -> str:
    if metric == "accuracy" or metric in OF_THOUGHTS:
        return "correct"
    return "category" if metric in CATEGORIES else "proved"


def mark(metric: str, row: Result) -> float:
    """For a result that was scored. All but a score are from 0 to 1."""
    if metric == OWN_MEASURE and (value := value_of(row)) is not None:
        return float(value)
    correct = row["correct"]
    if correct is None or not has_metric(metric, row):
        raise UserError(f"it has no verdict that gives {metric}")
    if metric == "accuracy":
        return float(correct)
    if metric in OF_THOUGHTS:
        in_thought = read_mark(row.get("thought_correct")) or 0.0
        gave_a_wrong_answer = (1 - correct) * (read_mark(row.get("parsed")) or 0.0)
        return in_thought if metric == "thought_accuracy" else in_thought * gave_a_wrong_answer
    if metric in CATEGORIES:
        return float(_category(row) == metric)
    proved = read_mark(row["proved"]) or 0.0
    return proved if metric == "proved" else correct * (1 - proved)


def _category(row: Result) -> str:
    category = str(row["category"]).strip().lower()
    if category not in CATEGORIES:
        raise unknown("category", category, CATEGORIES)
    return category
