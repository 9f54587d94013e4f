"""Grade a file of replies to a public benchmark."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tracegym.core.errors import located
from tracegym.core.files import write_records
from tracegym.core.inputs import response_of
from tracegym.core.tables import read_rows
from tracegym.core.thinking import began_in_thinking, opens_thinking, reopened
from tracegym.eval.graders.grade import GRADER_VERSION
from tracegym.eval.graders.registry import check_grader, grade
from tracegym.rewards.verdict import CUT_OFF_REASONS

_COPIED_FIELDS = ("benchmark", "id")


@dataclass
class Totals:
    replies: int = 0
    correct: int = 0
    parsed: int = 0
    official: int | None = None
    """How many are right by the benchmark's own rule, if it has one."""

    def __str__(self) -> str:
        counts = f"{self.replies} replies, {self.correct} correct, {self.parsed} parsed"
        return counts if self.official is None else f"{counts}, {self.official} correct by the official rule"


def grade_file(benchmark: str, file: str, out: str | None, *, opened_thinking: bool = False) -> Totals:
    """Write a grade for each line of `file` to `out`, or without one to standard output."""
    grader = benchmark.lower().replace("-", "_")
    check_grader(grader)
    totals = Totals()
    write_records(out, _graded_lines(grader, file, totals, opened_thinking))
    return totals


def _graded_lines(grader: str, file: str, totals: Totals, opened_thinking: bool) -> Iterator[Mapping[str, object]]:
    """Lines are counted in `totals` as they pass."""
    rows = []
    for where, row in read_rows(file, ["target", "response"]):
        with located(where):
            rows.append((where, row, response_of(row)))
    most_began_in_thinking = began_in_thinking(response for _, row, response in rows if not _is_cut_off(row))
    for where, row, response in rows:
        prompt = row.get("prompt")
        is_known_to_open = opened_thinking or (isinstance(prompt, str) and opens_thinking(prompt))
        may_be_cut_off = _is_cut_off(row) or not row.get("finish_reason")
        was_opened = is_known_to_open or (most_began_in_thinking and may_be_cut_off)
        with located(where):
            graded = grade(
                grader, row["target"], reopened(response) if was_opened else response, cut_off=_is_cut_off(row)
            )
        totals.replies += 1
        if graded["correct"]:
            totals.correct += 1
        if graded["parsed"]:
            totals.parsed += 1
        if "official" in graded:
            totals.official = (totals.official or 0) + graded["official"]
        copied = {name: row[name] for name in _COPIED_FIELDS if name in row}
        yield {**copied, **graded, "grader_version": GRADER_VERSION}


def _is_cut_off(row: Mapping[str, object]) -> bool:
    return str(row.get("finish_reason")).strip().lower() in CUT_OFF_REASONS
