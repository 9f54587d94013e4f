"""Where an item's levels come from: an annotator's table, the result itself, or our map."""

import json
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

from tracegym.core.errors import UserError, warn
from tracegym.core.inputs import tidy_keys
from tracegym.eval.delean.levels import DEMANDS, OUR_MAP, Annotation, Key, TableRow, quoted, read_annotation
from tracegym.eval.delean.ours.level_map import demand_fields
from tracegym.generators.registry import BUILT_IN
from tracegym.rewards.functions import cached_problem

HOW_TO_GET_LEVELS = (
    "The ladder benchmark, our other tasks and adele come with levels. For anything else, run tracegym delean annotate"
)
_NO_LEVELS = read_annotation({})
_UNNAMED = "an unnamed annotator"


class Sources:
    """An annotator's table comes first. Our map does not fill its gaps within a benchmark, which keeps one scale."""

    def __init__(self, annotations: Mapping[Key, Annotation]) -> None:
        self._annotations = annotations
        self._annotated_benchmarks = {benchmark for benchmark, _ in annotations}

    def annotation(self, key: Key, row: TableRow) -> Annotation:
        benchmark, _ = key
        found = self._annotations.get(key) or read_annotation(row)
        if not found.is_for(row.get("question")):
            raise UserError(f"the levels of item {quoted(key)} are for another question; annotate again")
        if key in self._annotations:
            return found
        if benchmark in self._annotated_benchmarks:
            return _NO_LEVELS if found.annotator == OUR_MAP else found
        return found if has_level_columns(row) else _by_our_map(row)


def has_level_columns(row: TableRow) -> bool:
    """Most of them. Any table may have a column called `at`."""
    return sum(demand.lower() in row for demand in DEMANDS) > len(DEMANDS) / 2


def _by_our_map(row: TableRow) -> Annotation:
    """Results from tracegym 0.1.0 carry no levels, but have the problem and the prompt from which they follow."""
    task = row.get("task")
    problem = row.get("problem")
    prompt = row.get("question")
    if str(task) not in BUILT_IN or not problem or not isinstance(prompt, str):
        return _NO_LEVELS
    return _mapped(str(task), problem if isinstance(problem, str) else json.dumps(problem), prompt)


@lru_cache(maxsize=100_000)  # Every model's results hold the same problems.
def _mapped(task: str, problem: str, prompt: str) -> Annotation:
    try:
        loaded = cached_problem(task, problem)
    except UserError:  # Results from elsewhere may use these names for something else.
        return _NO_LEVELS
    return read_annotation(tidy_keys(demand_fields(loaded, prompt)))


def named_annotators(annotators: Collection[str | None]) -> list[str]:
    """One without a name goes unsaid, unless it would then seem that our map gave all the levels."""
    named = sorted(name for name in annotators if name)
    return [*named, _UNNAMED] if OUR_MAP in annotators and None in annotators else named


def provenance(annotators: Sequence[str]) -> str:
    """A sentence on where the levels come from, if that is known."""
    if not annotators:
        return ""
    caveat = ", which is not the paper's annotator" if list(annotators) == [OUR_MAP] else ""
    return f"The demand levels are model-labelled, by {' and '.join(annotators)}{caveat}."


def warn_if_scales_mix(annotators: Sequence[str]) -> None:
    if OUR_MAP in annotators and len(annotators) > 1:
        warn(
            f"the levels come from {' and '.join(annotators)}, whose scales may differ; "
            "annotate our tasks too, for one scale"
        )
