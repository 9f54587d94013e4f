"""The profiles of a base model and its runs, each run paired with the model that it started from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import cast

from tracegym.core.errors import UserError
from tracegym.core.tables import read_rows
from tracegym.eval.delean.arms import Arm, standings
from tracegym.eval.delean.estimates import Method
from tracegym.eval.delean.items import Items, read_items
from tracegym.eval.delean.levels import DIMENSIONS, read_annotations
from tracegym.eval.delean.profile import Change, Profile, ProfileRow, counted, profile
from tracegym.eval.delean.proofs import TABLE_FREE, proved_profile, table_free_profile
from tracegym.eval.delean.sources import provenance, warn_if_scales_mix
from tracegym.eval.reports.cells import marks
from tracegym.eval.results.baselines import Run, check_alike, pair_runs
from tracegym.eval.results.store import VERDICT, Column, read_columns, read_provenance
from tracegym.eval.statistics.collapse import by_file, collapsed_seeds
from tracegym.eval.statistics.hypotheses import NO_HYPOTHESES, Hypotheses
from tracegym.eval.statistics.intervals import Mask
from tracegym.eval.statistics.pairing import Pairing
from tracegym.eval.statistics.rows import merge_seeds
from tracegym.eval.statistics.tables import Cell
from tracegym.eval.statistics.transfer import Matrix

_METRICS = {"right": "ability", "proved": "proved ability"}
_NAMES_IN_A_CELL = {"base_ability": "base", "delta_low": "low", "delta_high": "high"}


@dataclass(frozen=True)
class Profiles:
    runs: dict[str, Profile]
    """Of each model."""
    items: Items
    """Those of the first model."""
    counted: Mask
    """Which of them enter its curves."""
    success: str = "right"
    """What a reply had to be, to count."""
    proved: "Profiles | None" = None
    """The same with proved replies as the successes, if any item asks for steps."""
    changes: Matrix | None = None
    """Given a baseline: a row for each arm and each contrast, and a column for each dimension that has enough data."""
    merged: dict[str, Profile] = field(default_factory=dict)
    """Of each arm that has several seeds."""
    contrasts: dict[str, Profile] = field(default_factory=dict)

    @property
    def arms(self) -> dict[str, Profile]:
        """As `runs`, with each arm in place of its seeds."""
        seeds = self.changes.seeds if self.changes else {}
        arm_of = {run: arm for arm in self.merged for run in seeds[arm]}
        return {
            arm_of.get(name, name): self.merged[arm_of[name]] if name in arm_of else rows
            for name, rows in self.runs.items()
        }

    @property
    def rows(self) -> list[ProfileRow]:
        return [row for group in (self.runs, self.merged, self.contrasts) for rows in group.values() for row in rows]

    @property
    def dimensions_with_abilities(self) -> list[str]:
        known = {row["dimension"] for row in self.rows if row["ability"] is not None}
        return [dimension for dimension in DIMENSIONS if dimension in known]

    @property
    def dimensions_with_data(self) -> list[str]:
        filled = {row["dimension"] for row in self.rows if row["n"]}
        return [dimension for dimension in DIMENSIONS if dimension in filled]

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
    run: Run | None = None
    baseline: Items | None = None
    """In the order of `items`."""


def profile_files(
    base: Path | None,
    files: Sequence[Path],
    level_tables: Sequence[Path] | None,
    method: Method,
    *,
    against_base: bool = False,
    each_run: bool = False,
    hypotheses: Hypotheses = NO_HYPOTHESES,
    benchmarks: Sequence[str] | None = None,
) -> Profiles:
    """With no `level_tables`, each file must bring its own levels. With no `base`, each is profiled alone."""
    annotations = None if level_tables is None else read_annotations(level_tables)
    items_in = cache(partial(read_items, annotations=annotations, benchmarks=benchmarks))
    if base is None:
        if hypotheses.contrasts:
            raise UserError("contrasts need a base")
        models = {name: _Model(name, items_in(file)) for name, file in _by_name(files).items()}
    else:
        models = _paired_models(base, files, items_in, against_base)

    first, *_ = models.values()
    of_proofs = _profile_each(models, method, proved_profile)
    if floor := table_free_profile(first.items, method):
        of_proofs.setdefault(TABLE_FREE, floor)
    are_scored, are_checked = (
        counted(first.items, scores[None], method) for scores in (first.items.scores, first.items.proved)
    )
    profiles = Profiles(_profile_each(models, method, profile), first.items, are_scored)
    proved = Profiles(of_proofs, first.items, are_checked, success="proved") if of_proofs else None
    if runs := [model.run for model in models.values() if model.run]:
        items = {path: items_in(path) for path in Pairing(runs).files}
        arms = {run.name: [run] for run in runs} if each_run else merge_seeds(runs)
        of_files = standings(items)
        collapsed = {name: why for seeds in arms.values() for name, why in collapsed_seeds(seeds, of_files).items()}
        study = _Study(arms, hypotheses.contrast_rows(arms), collapsed, method)
        profiles = study.compared(profiles, items)
        proved = proved and study.compared(proved, {path: each.on_proofs() for path, each in items.items()})
    warn_if_scales_mix(profiles.annotators)
    return replace(profiles, proved=proved)


@dataclass(frozen=True)
class _Study:
    arms: dict[str, list[Run]]
    contrasts: dict[str, list[Run]]
    collapsed: dict[str, str]
    method: Method

    def compared(self, profiles: Profiles, items: Mapping[Path, Items]) -> Profiles:
        """With their `changes`, whose marks each row gets too."""
        metric = _METRICS[profiles.success]
        rows = self.arms | self.contrasts
        collapsed = by_file(self.collapsed, [run for seeds in self.arms.values() for run in seeds])
        arms = {name: arm for name, seeds in rows.items() if (arm := Arm(seeds, items, self.method)).has_items}
        findings = [finding for name, arm in arms.items() for finding in arm.findings(name, metric, collapsed)]
        for finding in findings:
            finding.cell["contrast"] = finding.cell["run"] in self.contrasts
        measured = {finding.cell["benchmark"] for finding in findings}
        changes = Matrix.of(metric, rows, [each for each in DIMENSIONS if each in measured], findings, self.collapsed)

        of_runs = {each[0]["run"]: each for each in profiles.runs.values() if "delta" in each[0]}
        merged, contrasts = {}, {}
        for name, arm in arms.items():
            cells = [changes.cells[name, dimension] for dimension in changes.benchmarks]
            if name in self.contrasts:
                contrasts[name] = _with_changes(arm.profile(name), cells)
            elif len(rows[name]) == 1:
                _with_changes(of_runs[rows[name][0].name], cells)
            else:
                merged[name] = _with_changes(arm.profile(name), cells)
                for run in rows[name]:
                    alone = Arm([run], items, self.method).findings(run.name, metric, collapsed)
                    _with_changes(of_runs[run.name], [finding.cell for finding in alone])
        return replace(profiles, changes=changes, merged=merged, contrasts=contrasts)


def _with_changes(rows: Profile, cells: Sequence[Cell]) -> Profile:
    """The rows are changed in place. What they have already stays."""
    by_dimension: dict[str, Mapping[str, object]] = {
        cell["benchmark"]: {**cell, "marks": marks(cell)} for cell in cells if "delta" in cell
    }
    for row in rows:
        cell = by_dimension.get(row["dimension"], {"delta": None, "base": None, "low": None, "high": None})
        fields = {name: _NAMES_IN_A_CELL.get(name, name) for name in Change.__annotations__ if name not in row}
        cast(dict[str, object], row).update({name: cell[there] for name, there in fields.items() if there in cell})
    return rows


def _by_name(files: Sequence[Path]) -> dict[str, Path]:
    """Each file under its run's name, or all under their paths if two runs have one name."""
    by_run = {read_provenance(file)["run"]: file for file in files}
    return by_run if len(by_run) == len(files) else {str(file): file for file in files}


def _paired_models(
    base: Path, files: Sequence[Path], items_in: Callable[[Path], Items], against_base: bool
) -> dict[str, _Model]:
    base_name = read_provenance(base)["run"]
    models = {base_name: _Model(base_name, items_in(base))}
    columns_of_baseline = cache(read_columns)
    for run in pair_runs([base], files, skip_warm_starts=against_base):
        [baseline] = run.baseline
        if _has_settings(baseline) and _has_settings(run.path):
            _check_settings(baseline, columns_of_baseline(baseline), run.path)
        items = items_in(run.path).aligned_with(items_in(baseline), run.path)
        label = str(run.path) if run.name in models else run.name
        models[label] = _Model(run.name, items, run, items_in(baseline))
    return models


def _profile_each(
    models: dict[str, _Model], method: Method, make: Callable[[str, Items, Method, Items | None], Profile]
) -> dict[str, Profile]:
    """A model for which `make` gives no rows is left out."""
    profiles = {}
    for label, model in models.items():
        rows = make(model.name, model.items, method, model.baseline)
        if model.run:
            for row in rows:
                row["baseline"] = model.run.baseline_name
        if rows:
            profiles[label] = rows
    return profiles


def _check_settings(baseline: Path, before: Mapping[str, Column], file: Path) -> None:
    """Our own results say how they were evaluated, and then must agree. A ready table does not say."""
    after = read_columns(file)
    for benchmark in before.keys() & after.keys():
        check_alike(benchmark, (baseline, file), before[benchmark], after[benchmark])


def _has_settings(file: Path) -> bool:
    _, first_row = next(read_rows(file, [], header=[VERDICT]))
    return "settings" in first_row
