"""The profiles of a base model and its runs, each run paired with the model that it started from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from tracegym.core.errors import UserError
from tracegym.core.tables import read_rows
from tracegym.eval.delean.items import Items, read_items
from tracegym.eval.delean.levels import read_annotations
from tracegym.eval.delean.profile import Method, Profile, ProfileRow, profile
from tracegym.eval.delean.proofs import TABLE_FREE, proved_profile, table_free_profile
from tracegym.eval.delean.sources import provenance, warn_if_scales_mix
from tracegym.eval.results.baselines import check_alike, pair_runs
from tracegym.eval.results.store import CORRECT, read_columns, read_provenance


@dataclass(frozen=True)
class Profiles:
    runs: dict[str, Profile]
    items: Items
    """Those of the first model."""
    success: str = "right"
    """What a reply had to be, to count."""
    proved: "Profiles | None" = None
    """The same with proved replies as the successes, if any item asks for steps."""

    @property
    def rows(self) -> list[ProfileRow]:
        return [row for rows in self.runs.values() for row in rows]

    @property
    def dimensions_with_data(self) -> list[str]:
        first, *_ = self.runs.values()
        filled = {row["dimension"] for row in self.rows if row["n"]}
        return [row["dimension"] for row in first if row["dimension"] in filled]

    @property
    def annotators(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row["labelled_by"]))

    @property
    def provenance(self) -> str:
        return provenance(self.annotators)

    def on_metric(self, metric: str) -> "Profiles":
        """Those of `accuracy` alone, or of `proved` alone."""
        if metric == "accuracy":
            return replace(self, proved=None)
        if self.proved is None:
            raise UserError(
                "no item that counts was asked for a proof; use one of our tasks, with reply trace or lines"
            )
        return self.proved


@dataclass(frozen=True)
class _Model:
    name: str
    items: Items
    baseline_name: str | None = None
    baseline: Items | None = None
    """In the order of `items`."""


def profile_files(
    base: Path | None,
    files: Sequence[Path],
    level_tables: Sequence[Path] | None,
    method: Method,
    *,
    against_base: bool = False,
    benchmarks: Sequence[str] | None = None,
) -> Profiles:
    """With no `level_tables`, each file must bring its own levels. With no `base`, each is profiled alone."""
    annotations = None if level_tables is None else read_annotations(level_tables)
    items_in = cache(partial(read_items, annotations=annotations, benchmarks=benchmarks))
    if base is None:
        models = {name: _Model(name, items_in(file)) for name, file in _by_name(files).items()}
    else:
        models = _paired_models(base, files, items_in, against_base)

    first, *_ = models.values()
    proved = _profile_each(models, method, proved_profile)
    if floor := table_free_profile(first.items, method):
        proved.setdefault(TABLE_FREE, floor)
    profiles = Profiles(
        runs=_profile_each(models, method, profile),
        items=first.items,
        proved=Profiles(proved, first.items, success="proved") if proved else None,
    )
    warn_if_scales_mix(profiles.annotators)
    return profiles


def _by_name(files: Sequence[Path]) -> dict[str, Path]:
    """Each file under its run's name, or all under their paths if two runs have one name."""
    by_run = {read_provenance(file)["run"]: file for file in files}
    return by_run if len(by_run) == len(files) else {str(file): file for file in files}


def _paired_models(
    base: Path, files: Sequence[Path], items_in: Callable[[Path], Items], against_base: bool
) -> dict[str, _Model]:
    base_name = read_provenance(base)["run"]
    models = {base_name: _Model(base_name, items_in(base))}
    for run in pair_runs([base], files, skip_warm_starts=against_base):
        [baseline] = run.baseline
        _check_settings(baseline, run.path)
        items = items_in(run.path).aligned_with(items_in(baseline), run.path)
        label = str(run.path) if run.name in models else run.name
        models[label] = _Model(run.name, items, run.baseline_name, items_in(baseline))
    return models


def _profile_each(
    models: dict[str, _Model], method: Method, make: Callable[[str, Items, Method, Items | None], Profile]
) -> dict[str, Profile]:
    """A model for which `make` gives no rows is left out."""
    profiles = {}
    for label, model in models.items():
        rows = make(model.name, model.items, method, model.baseline)
        if model.baseline_name is not None:
            for row in rows:
                row["baseline"] = model.baseline_name
        if rows:
            profiles[label] = rows
    return profiles


def _check_settings(baseline: Path, file: Path) -> None:
    """Our own results say how they were evaluated, and then must agree. A ready table does not say."""
    if not (_has_settings(baseline) and _has_settings(file)):
        return
    before = read_columns(baseline)
    after = read_columns(file)
    for benchmark in before.keys() & after.keys():
        check_alike(benchmark, (baseline, file), before[benchmark], after[benchmark])


def _has_settings(file: Path) -> bool:
    _, first_row = next(read_rows(file, [CORRECT]))
    return "settings" in first_row
