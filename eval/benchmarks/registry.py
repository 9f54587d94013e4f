"""From the entries of a config's `benchmarks` to `Benchmark`s."""

from collections.abc import Mapping, Sequence

from tracegym.core.configs import parse_yaml
from tracegym.core.errors import UserError, brief, located, unknown
from tracegym.core.inputs import tidy_keys
from tracegym.core.options import build, convert, field_types
from tracegym.eval.benchmarks import adele, big_bench, exams, gym, harness, ladder, maths, ours, table, temporal, text
from tracegym.eval.benchmarks.benchmark import DECODING, Benchmark, Item
from tracegym.eval.benchmarks.wordings import in_wording
from tracegym.generators.registry import BUILT_IN, families

BENCHMARKS: dict[str, type[Benchmark]] = {
    each.label: each
    for each in (
        ours.TraceBench,
        ours.Problems,
        ladder.Ladder,
        big_bench.Bbh,
        big_bench.Bbeh,
        maths.Gsm8k,
        maths.Math500,
        exams.Mmlu,
        exams.MmluPro,
        exams.ArcChallenge,
        temporal.Tram,
        temporal.TimeBench,
        temporal.TestOfTime,
        table.File,
        text.Text,
        gym.ReasoningGym,
        harness.LmEval,
        adele.Adele,
    )
}


def read_benchmarks(entries: object, limit: int | None = None) -> list[Benchmark]:
    """Each entry is a benchmark's or a task's name, a file, or a mapping with `benchmark` or `task` and knobs.

    `limit` is for the entries that set none of their own.
    """
    listed = _listed(entries)
    if not listed:
        raise UserError(f"name at least one of {', '.join(BENCHMARKS)}, or a task")
    return [_read_entry({"limit": limit, **_as_mapping(entry)}) for entry in listed]


def with_scoring(entries: object, scoring: str) -> list[dict[str, object]]:
    """The entries as mappings, with this scoring in those that set none."""
    return [{"scoring": scoring, **_as_mapping(entry)} for entry in _listed(entries)]


def _listed(entries: object) -> list[object]:
    return [entries] if _spells_mapping(entries) else convert(entries or [], list)


def names_a_benchmark(name: str) -> bool:
    return name.lower() in BENCHMARKS or _names_a_table(name)


def _names_a_table(name: str) -> bool:
    return table.is_a_table_file(name) or ("/" in name and table.is_on_the_hub(name))


def read_training_entry(entry: Mapping[str, object]) -> Benchmark:
    """From an entry of a run's `tasks`. A prompt has no worked examples there, unless it asks for some."""
    knobs = dict(entry)
    values = {**_as_mapping(str(knobs.pop("task")).strip()), **knobs}
    kind = BENCHMARKS[str(values["benchmark"]).lower()]
    if not kind.has_training_split:
        trainable = ", ".join(name for name, each in BENCHMARKS.items() if each.has_training_split)
        raise UserError(f"{kind.label} has no training split; these do: {trainable}")
    for name in ("by_group", "scoring", *DECODING):
        if name in values:
            raise UserError(f"{kind.label}: {name} is for evaluation; remove it")
    return _read_entry({"shots": 0, **values} if "shots" in field_types(kind) else values)


def load_columns(
    benchmarks: Sequence[Benchmark], wording: int | None = None
) -> dict[str, tuple[Benchmark, list[Item]]]:
    """Each column's items, with the benchmark that grades them, under the column's name."""
    columns = {}
    for benchmark in benchmarks:
        for name, items in benchmark.columns().items():
            if name in columns:
                raise UserError(f"two benchmarks are called {name!r}; give one of them a name")
            columns[name] = benchmark, in_wording(benchmark, items, wording)
    return columns


def _spells_mapping(entry: object) -> bool:
    """On the command line a mapping is text, whose commas do not separate entries."""
    return isinstance(entry, str) and entry.lstrip().startswith("{")


def _as_mapping(entry: object) -> dict[str, object]:
    if _spells_mapping(entry):
        entry = parse_yaml(str(entry))
    if isinstance(entry, str):
        if _names_a_table(entry):
            return {"benchmark": "file", "path": entry}
        return {"benchmark": entry}
    values = tidy_keys(entry) if isinstance(entry, Mapping) else {}
    if "benchmark" not in values and "task" not in values:
        raise UserError(f"expected a name, or a mapping with `benchmark` or `task`, not {brief(entry)}")
    return values


def _read_entry(values: dict[str, object]) -> Benchmark:
    naming_key = "benchmark" if "benchmark" in values else "task"
    name = _known_name(str(values.pop(naming_key)))
    if name not in BENCHMARKS:
        return build(ours.TaskBenchmark, {**_gather_knobs(ours.TaskBenchmark, values), "task": name}, "knob")
    kind = BENCHMARKS[name]
    with located(name):
        return build(kind, _gather_knobs(kind, values), "knob")


def _known_name(given: str) -> str:
    """A benchmark, a task, or a task's `module:Class`. Only our own names may come in any letter case."""
    name = given.strip()
    if name.lower() in BENCHMARKS or name.lower() in BUILT_IN:
        return name.lower()
    if ":" in name or name in families():
        return name
    raise unknown("benchmark", name, [*BENCHMARKS, *families()])


def _gather_knobs(kind: type[Benchmark], values: Mapping[str, object]) -> Mapping[str, object]:
    """A benchmark with a `knobs` field passes on, to what it draws from, the keys that are not its own."""
    fields = field_types(kind)
    if "knobs" not in fields:
        return values
    own = {key: value for key, value in values.items() if key in fields and key != "knobs"}
    passed_on = {key: value for key, value in values.items() if key not in own}
    return {**own, "knobs": passed_on}
