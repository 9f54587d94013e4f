"""What a release is made from: a run's weights at one step, its settings, and the results of those weights."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tracegym.core.errors import UserError
from tracegym.core.files import read_json
from tracegym.core.runs import RunFolder, RunInfo
from tracegym.eval.results.baselines import Run
from tracegym.eval.results.paths import CHECKPOINTS, SUMMARY_SUFFIX
from tracegym.eval.results.records import Summary
from tracegym.eval.results.store import read_provenance
from tracegym.eval.statistics.tables import Cell
from tracegym.models.weights import TrainedWeights, Weights
from tracegym.release.portable import portable, without_folders

_SUMMARIES = "*.summary.json"


@dataclass(frozen=True, kw_only=True)
class ReleaseOptions:
    checkpoint: int | None = None
    """The step to release. None is the run's final adapter."""
    results: Path | None = None
    """The folder of its evaluation. With None, that is looked for in and beside the run."""
    base_model: str | None = None
    """The Hub id to name as the base model."""
    merged: bool = False
    """Whether to write the base model with the adapter merged in, too."""
    failed: bool = False
    """Whether to release a run that stopped itself."""


@dataclass(frozen=True)
class Evaluation:
    summary: Summary
    baseline: Summary | None
    """That of the model that the run began from: its warm start, its `start_from`, or else the base."""
    changes: Mapping[str, Cell]
    """By benchmark, the change from that model, paired by item."""


@dataclass(frozen=True)
class Source:
    run: RunFolder
    weights: Weights
    options: ReleaseOptions
    evaluation: Evaluation | None

    @cached_property
    def info(self) -> RunInfo:
        return self.run.info()

    @property
    def trained(self) -> TrainedWeights:
        return _trained_of(self.weights)

    @property
    def name(self) -> str:
        """That of the run's folder."""
        return self.trained.name

    @property
    def step(self) -> int:
        return self.info["finished_steps"] if self.options.checkpoint is None else self.options.checkpoint

    @property
    def base_model(self) -> str:
        """The name to publish: a Hub id, or only the last part of a local folder."""
        return self.options.base_model or without_folders(self.weights.base.name)

    @property
    def rewards(self) -> dict[str, float]:
        """The weight of each. A supervised run has none."""
        return portable(self.info["settings"].get("rewards", {}))

    @property
    def had_warm_start(self) -> bool:
        return "warm_start" in self.info

    @property
    def is_whole_model(self) -> bool:
        return self.weights.on_top is None

    @property
    def is_wrong_on_purpose(self) -> bool:
        return any(name.startswith("one_minus_accuracy") and weight > 0 for name, weight in self.rewards.items())


def read_source(run: RunFolder, options: ReleaseOptions) -> Source:
    if not run.exists():
        raise UserError(f"{run.path} is not a run folder or a sweep: it has no run.json")
    info = run.info()
    _check_step(run, options.checkpoint)
    if run.failure() and not options.failed:
        raise UserError(f"{run.path} has failed: it {run.failure()}; to release it all the same, pass --failed")
    weights = Weights.of_run(run, options.checkpoint, name=run.path.resolve().name)
    trained = _trained_of(weights)
    if options.checkpoint is None and trained.sha256 != info["adapter_sha256"]:
        raise UserError(f"the adapter in {trained.path} is damaged: it is not the file that the run saved")

    if options.merged and not trained.on_top:
        raise UserError(f"{run.path} trained the whole model, so there is nothing to merge; leave out --merged")
    if options.merged and weights.base.quantization:
        raise UserError(f"{run.path} was trained on 4-bit weights, which a merge would round; leave out --merged")

    places = [options.results] if options.results else _usual_places(run)
    evaluation = _find_evaluation(places, trained, info)
    if options.results and not evaluation:
        raise UserError(f"{options.results} has no results of this adapter")
    return Source(run, weights, options, evaluation)


def _trained_of(weights: Weights) -> TrainedWeights:
    assert weights.trained, "every run trains something"
    return weights.trained


def _check_step(run: RunFolder, checkpoint: int | None) -> None:
    steps = list(run.checkpoints())
    if checkpoint is None and not run.is_finished():
        advice = f"; to release it as it is, pass --checkpoint {steps[-1]}" if steps else ""
        raise UserError(f"{run.path} has not finished training{advice}")
    if checkpoint is not None and checkpoint not in steps:
        listed = ", ".join(map(str, steps)) or "none"
        raise UserError(f"{run.path} has no checkpoint {checkpoint}; it has {listed}")


def _usual_places(run: RunFolder) -> list[Path]:
    """Where `eval`, the demo and a sweep put results."""
    folder = run.path.resolve()
    return [folder / "results", folder.parent / "results", folder.parent / "eval", folder.parent.parent / "results"]


def _find_evaluation(places: list[Path], trained: TrainedWeights, info: RunInfo) -> Evaluation | None:
    """Results are matched by the adapter's hash, so those of another step are never put on its card."""
    for file in _summary_files(places):
        summary: Summary = read_json(file)
        same_config = summary.get("adapter_config_sha256") in (None, trained.config_sha256)
        if summary.get("adapter_sha256") == trained.sha256 and same_config:
            baseline = _find_baseline(file.parent, summary, info)
            if baseline is None:
                return Evaluation(summary, None, {})
            return Evaluation(summary, read_json(baseline), _changes(baseline, file))
    return None


def _changes(baseline_summary: Path, summary: Path) -> dict[str, Cell]:
    """A benchmark that the two models were not asked alike is left out."""
    from tracegym.eval.statistics.comparison import Comparison
    from tracegym.eval.statistics.rows import RowReader

    before, after = (
        file.with_name(file.name.removesuffix(SUMMARY_SUFFIX) + ".jsonl") for file in (baseline_summary, summary)
    )
    if not (before.is_file() and after.is_file()):
        return {}
    changes = {}
    run = Run(after, read_provenance(after), (before,), read_provenance(before)["run"])
    for entrants in RowReader().entrants([run], checked=False):
        with suppress(UserError):
            entrants.check_alike()
            if entrants.runs:
                changes[entrants.benchmark] = Comparison(entrants.benchmark, [run], entrants.scores_by_file).cell("")
    return changes


def _summary_files(places: list[Path]) -> Iterator[Path]:
    for place in places:
        yield from sorted(place.rglob(_SUMMARIES))


def _find_baseline(folder: Path, summary: Summary, info: RunInfo) -> Path | None:
    start = info.get("warm_start") or info.get("start_from")
    first_adapter = start["sha256"] if start else None
    if folder.parent.name == CHECKPOINTS:
        folder = folder.parent.parent
    for file in sorted(folder.glob(_SUMMARIES)):
        other: Summary = read_json(file)
        if _have_one_base(other, summary) and other.get("adapter_sha256") == first_adapter:
            return file
    return None


def _have_one_base(one: Summary, other: Summary) -> bool:
    """A model in a folder, or behind an endpoint, has no revision."""
    for field in ("revision", "base_sha256", "model"):
        if one.get(field) and other.get(field):
            return one.get(field) == other.get(field)
    return False
