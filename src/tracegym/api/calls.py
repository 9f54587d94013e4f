"""The functions. Their imports wait until they are called, since each needs other extras."""

import os
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tracegym.api.results import Figure, Profile, Results, Run, Transfer
from tracegym.core.errors import UserError, require, unknown
from tracegym.core.options import build, convert
from tracegym.core.runs import Settings
from tracegym.core.settings import extended, overridden, read_settings

Place = str | os.PathLike[str]
Places = Place | Iterable[Place]
Choice = str | Sequence[str] | Mapping[str, str] | None
Config = Place | Mapping[str, Any] | None


def train(config: Config = None, **options: Any) -> Run:
    """As `tracegym train`. `config` is a file or a mapping, and `options` override its keys."""
    from tracegym.models.hardware import give_back_memory, why_no_vllm
    from tracegym.train import grpo
    from tracegym.train.config import load_config

    checked = load_config(_settings(config, options))
    grpo.train(checked, vllm_later=why_no_vllm() is None)
    give_back_memory()
    folder = checked.warm_start_folder() if checked.own.warm_start_only else checked.folder
    return Run(folder.path, folder.is_finished(), folder.failure())


def evaluate(runs: Places = (), config: Config = None, **options: Any) -> Results:
    """As `tracegym eval`: score the base model, the runs and what they began from, and write the reports."""
    from tracegym.eval.config import EvalConfig

    if listed := _paths(runs):
        options["runs"] = [str(run) for run in listed]
    checked = build(EvalConfig, _settings(config, options))
    require("eval", "scipy", "matplotlib")
    from tracegym.eval.evaluate import evaluate_and_report

    return Results(evaluate_and_report(checked, show=lambda table: print(table, file=sys.stderr)))


def load_results(places: Places) -> Results:
    """Results files, folders of them, or the folder of a run, a sweep or the demo."""
    from tracegym.eval.results.store import read_provenance

    paths = _paths(places)
    files = [file for path in paths for file in (_results_in(path) if path.is_dir() else [path])]
    if not files:
        raise UserError("there are no results files there; they end in .jsonl")
    provenances = {file: read_provenance(file) for file in files}
    plain = [file for file in files if not provenances[file].get("adapter_sha256")]
    named = [file for file in plain if provenances[file]["run"] == "base"]
    bases = named or plain or [file for file in files if not provenances[file].get("started_from")]
    is_known = len(bases) == 1 or not any(path.is_dir() for path in paths)  # The order of a list is the user's.
    return Results([*bases, *(file for file in files if file not in bases)], is_known)


def _results_in(folder: Path) -> list[Path]:
    from tracegym.view.contents import find_results

    studies = find_results(folder)
    if len(studies) > 1:
        raise UserError(
            f"{folder} has results on {' and '.join(each.name for each in studies)}; name the folder of one"
        )
    return [file for study in studies for file in study.files]


def transfer(
    results: Results | Places,
    base: Places | None = None,
    *,
    out: Place | None = None,
    metric: str = "score",
    each_run: bool = False,
    against_base: bool = False,
    contrasts: Sequence[Sequence[str]] = (),
    primary: Sequence[str] = (),
    rows: Choice = None,
    columns: Choice = None,
    width: float | None = None,
    wandb: bool = False,
) -> Transfer:
    """As `tracegym transfer`. Without `base`, the first of `results` is the baseline. Without `out`, no file stays."""
    require("eval", "scipy", "matplotlib")
    from tracegym.eval.reports.cells import marks
    from tracegym.eval.reports.figures import for_the_screen, keeping_figures
    from tracegym.eval.reports.latex import latex_table
    from tracegym.eval.reports.layout import Layout, arrange
    from tracegym.eval.reports.mirror import log_to_wandb
    from tracegym.eval.reports.page.write import MatrixPage
    from tracegym.eval.reports.text import describe_transfer
    from tracegym.eval.reports.transfer import HEATMAP, PAGE, draw_matrix, warn_of_bias, write_transfer
    from tracegym.eval.results.metrics import METRICS
    from tracegym.eval.statistics import transfer as statistics
    from tracegym.eval.statistics.hypotheses import Hypotheses

    _check_choice("metric", metric, METRICS)
    _check_wandb(wandb, out)
    hypotheses = build(Hypotheses, {"contrasts": contrasts, "primary": primary})
    layout = Layout(rows, columns, width)
    files = _files(results)
    if base is None and isinstance(results, Results) and not results.begins_with_base:
        raise UserError("nothing says which of these results are the baseline's; name them as base")
    baseline = files[:1] if base is None else _paths(base)
    page = MatrixPage(metric)
    matrix = statistics.transfer(
        baseline,
        files,
        metric=metric,
        each_run=each_run,
        against_base=against_base,
        hypotheses=hypotheses,
        observer=page if out else None,
    )
    with tempfile.TemporaryDirectory() as scratch, keeping_figures() as drawn:
        image = Path(out or scratch, HEATMAP)
        if out:
            written = [*write_transfer(Path(out), matrix, layout=layout), page.write(Path(out, PAGE), matrix)]
        else:
            warn_of_bias(matrix)
            with for_the_screen():
                draw_matrix(image, matrix, layout)
        heatmap = Figure(image.read_bytes(), drawn[image])
    if wandb:
        log_to_wandb(image.parent, written, "transfer")
    cells = [{**cell, "marks": marks(cell)} for cell in matrix.cells.values()]
    return Transfer(cells, heatmap, describe_transfer(matrix), latex_table(arrange(matrix, layout)))


def profile(
    results: Results | Places,
    base: Place | None = None,
    *,
    levels: Places | None = None,
    benchmarks: Sequence[str] | None = None,
    metric: str | None = None,
    against_base: bool = False,
    each_run: bool = False,
    contrasts: Sequence[Sequence[str]] = (),
    rows: Choice = None,
    columns: Choice = None,
    width: float | None = None,
    figures: bool = True,
    out: Place | None = None,
    wandb: bool = False,
    **method: Any,
) -> Profile:
    """As `tracegym delean profile`. With `base`, each model and each arm also gets its paired change."""
    require("eval", "scipy", "sklearn", "matplotlib")
    from tracegym.eval.delean.compare import profile_files
    from tracegym.eval.delean.estimates import Method
    from tracegym.eval.delean.figures import notes_on_changes
    from tracegym.eval.delean.tables import describe_profiles
    from tracegym.eval.reports.figures import keeping_figures
    from tracegym.eval.reports.latex import latex_table
    from tracegym.eval.reports.layout import Layout, arrange
    from tracegym.eval.statistics.hypotheses import Hypotheses

    if metric is not None:
        _check_choice("metric", metric, ("accuracy", "proved"))
    _check_wandb(wandb, out)
    layout = Layout(rows, columns, width)
    profiles = profile_files(
        None if base is None else Path(base),
        _files(results),
        None if levels is None else _paths(levels),
        build(Method, method),
        against_base=against_base,
        each_run=each_run,
        hypotheses=build(Hypotheses, {"contrasts": contrasts}),
        benchmarks=convert(benchmarks, list[str] | None),
    )
    shown = profiles.on_metric(metric) if metric else profiles
    changes = shown.changes
    latex = latex_table(arrange(changes, layout), notes_on_changes(shown)) if changes and changes.measured else ""
    drawn = {}
    if figures or out:
        from tracegym.eval.delean.outputs import write_profiles

        with tempfile.TemporaryDirectory() as scratch, keeping_figures() as kept:
            write_profiles(Path(out or scratch), profiles, layout=layout, wandb=wandb)
            drawn = {path.stem: Figure(path.read_bytes(), each) for path, each in kept.items()}
    return Profile(shown.rows, drawn, describe_profiles(shown), latex)


def _settings(config: Config, options: Mapping[str, Any]) -> Settings:
    if isinstance(config, Mapping):
        values = extended(_as_typed(config), within=())
    else:
        values = read_settings(os.fspath(config)) if config else {}
    return overridden(values, _as_typed(options))


def _as_typed(value: Any) -> Any:
    """With each path as text, as a config would have it."""
    if isinstance(value, Mapping):
        return {key: _as_typed(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_as_typed(each) for each in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _paths(places: Places) -> list[Path]:
    return [Path(place) for place in ([places] if isinstance(places, str | os.PathLike) else places)]


def _files(results: Results | Places) -> list[Path]:
    return list(results.files) if isinstance(results, Results) else _paths(results)


def _check_choice(name: str, value: str, choices: Iterable[str]) -> None:
    if value not in choices:
        raise unknown(name, value, choices)


def _check_wandb(wandb: bool, out: Place | None) -> None:
    if wandb and not out:
        raise UserError("wandb needs out, for its files")
