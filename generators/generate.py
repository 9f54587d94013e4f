"""Write the problems of a task, a mixture or TRACEBench as JSON Lines or Parquet."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tracegym.core.chat import conversation
from tracegym.core.errors import UserError, located, require
from tracegym.core.files import whole_file, write_records
from tracegym.core.progress import progress
from tracegym.core.settings import read_settings
from tracegym.generators.entries import read_entries
from tracegym.generators.mixture import Mixture
from tracegym.generators.records import PROBLEM_FORMAT, ProblemRecord
from tracegym.generators.registry import load_problem
from tracegym.generators.rows import COLUMNS, flat_row

if TYPE_CHECKING:
    from tracegym.generators.interval.network import Fact

TRACEBENCH = "tracebench"
DEFAULT_COUNT = 10
LAYOUTS = ("flat", "verl")
_FOR_VERLS_REWARD = ("id", "task", "problem", "reply")
_QUIET_UP_TO = 1000  # So few problems on standard output need no progress bar.
_ROW_GROUP = 2000


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which problems to write."""

    source: str
    """A family, several of them, a YAML file that lists them under `tasks`, or `tracebench`."""
    knobs: Mapping[str, object]
    seed: int
    split: str | None
    start: int
    count: float | None
    """Infinite for no end. None is all of TRACEBench, and a few of anything else."""
    distinct: bool
    """Skip each interval graph that is isomorphic to an earlier one."""

    def limit(self) -> int | None:
        if self.count is None:
            return None if self.source == TRACEBENCH else DEFAULT_COUNT
        return None if self.count == math.inf else int(self.count)


def generate(selection: Selection, out: str | None, layout: str = "flat") -> None:
    """Write to a file, which is Parquet if its name says so, or to standard output."""
    if out and selection.count == math.inf:
        raise UserError("a file appears only when it is whole, so --count inf needs standard output")
    is_parquet = bool(out) and str(out).lower().endswith(".parquet")
    if layout != "flat" and not is_parquet:
        raise UserError(f"--layout {layout} needs an --out that ends in .parquet")
    limit = selection.limit()
    records: Iterable[ProblemRecord] = itertools.islice(_records(selection), limit)
    if out or limit is None or limit > _QUIET_UP_TO:
        records = progress(records, total=limit, unit=" problems", delay=2, leave=False)
    if out and is_parquet:
        _write_parquet(out, records, layout)
    else:
        write_records(out, records)


def _records(selection: Selection) -> Iterator[ProblemRecord]:
    if selection.source == TRACEBENCH:
        records = _tracebench_records(selection)
    else:
        records = map(_mixture(selection).__getitem__, itertools.count(selection.start))
    return _distinct(records) if selection.distinct else records


def _tracebench_records(selection: Selection) -> Iterator[ProblemRecord]:
    from tracegym.generators.interval.tracebench import tracebench

    if selection.split not in (None, "test"):
        raise UserError("TRACEBench lies in the test split")
    return itertools.islice(tracebench(selection.seed, selection.knobs), selection.start, None)


def _mixture(selection: Selection) -> Mixture:
    def mix(tasks: object) -> Mixture:
        entries = [{**entry, **selection.knobs} for entry in read_entries(tasks)]
        return Mixture(entries, selection.seed, selection.split or "train")

    if not selection.source.lower().endswith((".yaml", ".yml")):
        return mix(selection.source)
    settings = read_settings(selection.source)
    with located(f"{selection.source}: tasks"):
        return mix(settings.get("tasks"))


def _distinct(records: Iterable[ProblemRecord]) -> Iterator[ProblemRecord]:
    from tracegym.generators.interval.isomorphism import distinct
    from tracegym.generators.interval.problem import IntervalProblem

    def graph(record: ProblemRecord) -> tuple[int, Sequence["Fact"]]:
        problem = load_problem(record["task"], record["problem"])
        if not isinstance(problem, IntervalProblem):
            raise UserError("--distinct is for interval problems")
        return len(problem.events), problem.facts

    return distinct(records, graph)


def _write_parquet(path: str, records: Iterable[ProblemRecord], layout: str) -> None:
    """Write rows a group at a time, so that memory stays the same however many there are."""
    require("eval", "pyarrow")
    import pyarrow
    import pyarrow.parquet

    types = dict.fromkeys(COLUMNS, pyarrow.string()) | {"difficulty": pyarrow.float64()}
    rows: Iterator[Mapping[str, object]] = map(flat_row, records)
    if layout == "verl":
        text = pyarrow.string()
        types = {
            "data_source": text,
            "prompt": pyarrow.list_(pyarrow.struct({"role": text, "content": text})),
            "ability": text,
            "reward_model": pyarrow.struct({"style": text, "ground_truth": text}),
            "extra_info": pyarrow.struct({"index": pyarrow.int64(), **dict.fromkeys(_FOR_VERLS_REWARD, text)}),
        }
        rows = itertools.starmap(_verl_row, enumerate(rows))
    schema = pyarrow.schema(types, metadata={"format_version": str(PROBLEM_FORMAT)})
    with whole_file(path) as partial, pyarrow.parquet.ParquetWriter(partial, schema) as writer:
        while group := list(itertools.islice(rows, _ROW_GROUP)):
            writer.write_table(pyarrow.Table.from_pylist(group, schema))


def _verl_row(index: int, row: Mapping[str, object]) -> dict[str, object]:
    return {
        "data_source": f"tracegym/{row['task']}",
        "prompt": conversation(str(row["prompt"])),
        "ability": "reasoning",
        "reward_model": {"style": "rule", "ground_truth": row["answer"]},
        "extra_info": {"index": index, **{name: row[name] for name in _FOR_VERLS_REWARD}},
    }
