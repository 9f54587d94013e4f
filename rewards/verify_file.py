"""Judge every line of a user's file, and write the verdicts for a program or for a person."""

from collections.abc import Iterator

from tracegym.core.files import write_records, write_text
from tracegym.core.inputs import read_records
from tracegym.rewards.explain import explain
from tracegym.rewards.records import JudgedRecord, judge_record
from tracegym.rewards.totals import Totals


def verify_file(path: str, out: str | None, *, explained: bool) -> Totals:
    """Write to `out`, or to standard output if it is None."""
    totals = Totals()
    lines = _judged_lines(path, totals)
    if explained:
        write_text(out, "\n".join(explain(where, judged) for where, _, judged in lines))
    else:
        write_records(out, ({**label, **judged.verdict.record()} for _, label, judged in lines))
    return totals


def _judged_lines(path: str, totals: Totals) -> Iterator[tuple[str, dict[str, object], JudgedRecord]]:
    """Each line's place, its id if it has one, and its verdict."""
    for where, record in read_records(path):
        judged = judge_record(where, record)
        totals.add(judged)
        label = {"id": record["id"]} if "id" in record else {}
        yield where, label, judged
