"""What the replies view chooses from: each row of the matrices with its seeds and steps, and each model alone."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict, cast

from tracegym.core.errors import UserError
from tracegym.core.logs import read_log
from tracegym.core.progress import progress
from tracegym.core.runs import RunFolder
from tracegym.eval.reports.page.texts import Columns, Share, Texts
from tracegym.eval.reports.page.verdicts import Verdicts, VerdictsPack
from tracegym.eval.results.baselines import Run
from tracegym.eval.results.records import Provenance, Result
from tracegym.eval.results.store import group_results, read_columns, read_provenance, results_by_step

LAST = "last"


class Model(TypedDict):
    name: str
    file: str
    hasText: bool


class Pair(TypedDict):
    """A model, and those that it is held against."""

    number: int
    run: str
    model: int
    baselines: list[int]


class Comparison(TypedDict):
    """A row's seeds at one step."""

    name: str
    pairs: list[Pair]
    benchmarks: list[str]


class Row(TypedDict):
    name: str
    comparisons: list[Comparison]


@dataclass
class Browser:
    """Of one study. Add its rows, set its `share`, and then `read` it."""

    metrics: Sequence[str]
    share: Share = field(init=False)
    """How much text each model may bring."""
    models: list[Model] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    verdicts: dict[str, Verdicts] = field(default_factory=dict)
    texts: Texts = field(default_factory=Texts)
    faults: list[str] = field(default_factory=list)
    _sources: list[Path | Columns] = field(default_factory=list)
    _pairs: list[Pair] = field(default_factory=list)
    _baseline_of: dict[int, list[int]] = field(default_factory=dict)
    """For each model, the one whose replies stand beside its own, if any."""
    _taken: set[int] = field(default_factory=set)
    _kept: dict[int, Columns] = field(default_factory=dict)
    """Only baselines stay in memory."""

    def add_row(self, name: str, seeds: Sequence[Run]) -> None:
        """The seeds at their last step come first."""
        by_step = defaultdict(list)
        for run in seeds:
            if run.path not in self._sources:
                self._model(run.name, run.path, run.path)
            for step, path in _checkpoints(run.path, run.provenance).items():
                by_step[step].append((run, path))
        last = [(run, run.path) for run in seeds]
        stages = {LAST: last} | {str(step): each for step, each in sorted(by_step.items()) if each != last}
        pairs = {
            stage: [
                self._pair(run.name, self._model_in(path, run.path), list(map(self._model_in, run.baseline)))
                for run, path in each
            ]
            for stage, each in stages.items()
        }
        self._add(name, pairs)

    def add_alone(self, file: Path) -> None:
        provenance = read_provenance(file)
        name = provenance["run"]
        stages = {LAST: file} | {
            str(step): path for step, path in _checkpoints(file, provenance).items() if path != file
        }
        if all(row["name"] != name for row in self.rows):
            self._add(
                name, {stage: [self._pair(name, self._model_in(path, file), [])] for stage, path in stages.items()}
            )

    def add_held_out(self, name: str, run: RunFolder) -> None:
        """A run's own samples, which it has long before it is evaluated. Each step is held against the first."""
        by_step: dict[int, dict[tuple[str, str], Result]] = defaultdict(dict)
        for sample in read_log(run.samples):
            asked = {"benchmark": sample["level"], "question": sample["prompt"], "target": sample["answer"]}
            by_step[sample["step"]][sample["level"], sample["id"]] = cast(Result, sample | asked)
        models = {
            step: self._model(f"{name}, step {step}", run.samples, group_results((name, row) for row in rows.values()))
            for step, rows in by_step.items()
        }
        if models:
            first = models[min(models)]
            pairs = {str(step): [self._pair(name, each, [first] * (each != first))] for step, each in models.items()}
            self._add(name, dict(reversed(pairs.items())))

    def _add(self, name: str, stages: Mapping[str, list[Pair]]) -> None:
        comparisons = [Comparison(name=stage, pairs=pairs, benchmarks=[]) for stage, pairs in stages.items()]
        self.rows.append(Row(name=name, comparisons=comparisons))

    def _pair(self, run: str, model: int, baselines: list[int]) -> Pair:
        self._pairs.append(Pair(number=len(self._pairs), run=run, model=model, baselines=baselines))
        self._baseline_of.setdefault(model, baselines[:1])
        return self._pairs[-1]

    def _model_in(self, path: Path, last: Path | None = None) -> int:
        """`last` has the results at the end of the same run."""
        if path in self._sources:
            return self._sources.index(path)
        provenance = read_provenance(path)
        step = "" if last in (None, path) else f", step {provenance['step']}"
        return self._model(provenance["run"] + step, path if not step else Path(*path.parts[-3:]), path)

    def _model(self, name: str, file: Path, source: Path | Columns) -> int:
        """The page may be passed on, so it names no folder of the user's."""
        shown = file.as_posix() if file.parts[0] == "checkpoints" else file.name
        self.models.append(Model(name=name, file=shown, hasText=False))
        self._sources.append(source)
        return len(self.models) - 1

    def see(self, path: Path, columns: Columns) -> None:
        """A file that was read for the matrix need not be read again."""
        self._take(self._sources.index(path), columns)

    def read(self) -> None:
        """Each file that it has not seen."""
        for model in progress(range(len(self.models)), desc="replies", unit=" models", delay=2, leave=False):
            self._take(model)
        for row in self.rows:
            for comparison in row["comparisons"]:
                comparison["benchmarks"] = self._benchmarks_of(pair["model"] for pair in comparison["pairs"])
            row["comparisons"] = [each for each in row["comparisons"] if each["benchmarks"]]
        self.rows = [row for row in self.rows if row["comparisons"]]

    def _take(self, model: int, columns: Columns | None = None) -> None:
        """Its verdicts, and its share of the text. Its baseline goes first."""
        if model in self._taken:
            return
        self._taken.add(model)
        baselines = self._baseline_of.get(model, [])
        for baseline in baselines:
            self._take(baseline)
        columns = columns or self._read(model)
        for benchmark, column in columns.items():
            self.verdicts.setdefault(benchmark, Verdicts(column.measure)).add(model, column, self.metrics)
            self.models[model]["hasText"] |= "response" in column.rows[0]
        if [model] in self._baseline_of.values():
            self._kept[model] = columns
        against = {baseline: self._kept[baseline] for baseline in baselines}
        self.texts.choose({model: columns} | against, self.verdicts, self.metrics, self.share)

    def _read(self, model: int) -> Columns:
        source = self._sources[model]
        try:
            return read_columns(source) if isinstance(source, Path) else source
        except UserError as error:
            self.faults.append(f"{self.models[model]['name']} is left out: {error}.")
            return {}

    def _benchmarks_of(self, models: Iterable[int]) -> list[str]:
        wanted = list(models)
        return [benchmark for benchmark, verdicts in self.verdicts.items() if any(map(verdicts.has, wanted))]

    def verdicts_on(self, benchmark: str) -> VerdictsPack:
        verdicts = self.verdicts[benchmark]
        signs: dict[str, dict[int, str]] = {metric: {} for metric in self.metrics}
        for comparison in (each for row in self.rows for each in row["comparisons"]):
            pairs = {pair["number"]: (pair["model"], pair["baselines"]) for pair in comparison["pairs"]}
            for metric, of_metric in signs.items():
                of_metric |= verdicts.signs(metric, pairs)
        return verdicts.pack(signs)


def _checkpoints(file: Path, provenance: Provenance) -> dict[int, Path]:
    """One that cannot be read is reported with the figure of the steps."""
    try:
        return results_by_step(file) if "step" in provenance else {}
    except UserError:
        return {}
