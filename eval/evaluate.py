"""Evaluate a model and its adapters: get every reply, grade it, and write one results file for each."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from tracegym.core.errors import UserError
from tracegym.core.hashing import digest
from tracegym.core.progress import progress
from tracegym.core.runs import RunFolder
from tracegym.eval.config import EvalConfig
from tracegym.eval.delean.request import read_request
from tracegym.eval.engines.engine import Completion, Continuation, Engine, Request, open_engine, with_opened_thinking
from tracegym.eval.engines.prompts import begins_a_turn
from tracegym.eval.exams import Exam, checked_benchmarks, load_exams
from tracegym.eval.reports.accuracies import describe_accuracies
from tracegym.eval.reports.conclusions import conclude
from tracegym.eval.reports.page.study import Progress
from tracegym.eval.reports.stale import REPORTS
from tracegym.eval.results.paths import checkpoints_folder, responses_file, results_file
from tracegym.eval.results.records import PROVENANCE_FIELDS, Provenance, Result
from tracegym.eval.results.responses import Responses
from tracegym.eval.results.store import read_results, read_summary
from tracegym.eval.saving import check_provenance, save_results
from tracegym.eval.targets import Target, as_trained, at_each_step, choose_targets, find_trained
from tracegym.models.weights import TrainedWeights

_ITEMS_FOR_KL = 100


@dataclass(frozen=True)
class Evaluation:
    """Which models are evaluated. Neither it nor its methods load any weights."""

    config: EvalConfig
    """With what the runs fill in."""
    models: dict[Path, Target]
    """By results file, the base first."""
    checkpoints: dict[Path, Target]

    @classmethod
    def of(cls, config: EvalConfig) -> "Evaluation":
        checked_benchmarks(config)
        read_request(config)
        trained = find_trained(config.runs)
        config = as_trained(config, trained)
        models = {}
        checkpoints: dict[Path, Target] = {}
        for chosen in choose_targets(config, trained):
            *earlier, last = at_each_step(chosen, config.checkpoints)
            file = results_file(config.folder(), chosen.name)
            models[file] = last
            checkpoints |= {checkpoints_folder(file) / f"step-{each.origin['step']}.jsonl": each for each in earlier}
        return cls(config, models, checkpoints)

    @property
    def targets(self) -> dict[Path, Target]:
        return self.models | self.checkpoints

    @property
    def runs(self) -> dict[str, RunFolder]:
        """By name, those whose last weights are evaluated. Warm starts count only where there is no other run."""
        runs = {
            each.name: run
            for each in self.models.values()
            if (run := each.run) and (trained := each.weights.trained) and trained.path == run.adapter
        }
        return {name: run for name, run in runs.items() if not run.is_warm_start} or runs

    def open_engine(self) -> Engine:
        return open_engine(
            self.config, [each.weights.trained for each in self.targets.values() if each.weights.trained]
        )

    def exams(self, engine: Engine) -> list[Exam]:
        """After the last of the checks that come before any reply."""
        for file, target in self.targets.items():
            check_provenance(file, _provenance(target, engine))
        return load_exams(self.config)

    def responses(self, file: Path, engine: Engine) -> Responses:
        """An early checkpoint may not have moved yet. Nor may a run that failed, which still counts among its seeds."""
        target = self.targets[file]
        must_differ = file in self.models and "training_failure" not in target.origin
        return Responses(responses_file(file), engine, _as_now(target.weights.trained), must_differ=must_differ)


def evaluate_and_report(config: EvalConfig, show: Callable[[str], None]) -> list[Path]:
    """All that `tracegym eval` does. Each table goes to `show` as soon as it is known."""
    evaluation = Evaluation.of(config)
    files = _write_results(evaluation, config.key())
    summaries = {file: summary for file in files if (summary := read_summary(file))}
    show(describe_accuracies(summaries.values()))
    if not config.only:
        show("\n" + conclude(evaluation.config, files, config.folder() / REPORTS, Progress(evaluation.runs)))
    for file, summary in summaries.items():
        if not any(column["n"] for column in summary["benchmarks"].values()):
            cause = next(read_results(file))[1].get("error") or "each prompt and max_tokens together exceed the context"
            raise UserError(f"no item was scored for {summary['run']}: {cause}")
    return files


def evaluate(config: EvalConfig) -> list[Path]:
    """Return the results file of each model, the base first."""
    return _write_results(Evaluation.of(config), config.key())


def _write_results(evaluation: Evaluation, request_key: str) -> list[Path]:
    """The key is of the config as it was given, which is all that a sweep knows."""
    targets = evaluation.targets
    with closing(evaluation.open_engine()) as engine:
        identity = engine.identity()
        source = {name: value for name, value in engine.metadata().items() if name not in PROVENANCE_FIELDS}
        provenances = {file: _provenance(target, engine) for file, target in targets.items()}
        exams = evaluation.exams(engine)
        requests = [request for exam in exams for request in exam.requests()]
        completions = {
            file: _with_opened_thinking(requests, evaluation.responses(file, engine).get(requests, target.name))
            for file, target in targets.items()
        }

    # Grading waits until the engine is closed, since a judge may need its memory.
    entries = {exam.name: exam.benchmark.entry() for exam in exams}
    for file, provenance in provenances.items():
        replies = iter(completions[file])
        run = targets[file].run
        trained_on = run.questions() if run else set()
        rows = [row for exam in exams for row in exam.grade(replies, identity, responses_file(file), trained_on)]
        if evaluation.config.kl:
            _add_divergences(evaluation.config, targets[file], exams, rows)
        save_results(file, provenance, [cast(Result, {**row, **source}) for row in rows], entries, request_key)
    return list(evaluation.models)


def _with_opened_thinking(
    requests: Sequence[Request | Continuation], replies: Sequence[Completion]
) -> list[Completion]:
    turns = [place for place, each in enumerate(requests) if isinstance(each, Request) and begins_a_turn(each.prompt)]
    opened = dict(zip(turns, with_opened_thinking([replies[place] for place in turns]), strict=True))
    return [opened.get(place, reply) for place, reply in enumerate(replies)]


def _as_now(trained: TrainedWeights | None) -> TrainedWeights | None:
    return trained.found_again() if trained else None


def _add_divergences(config: EvalConfig, target: Target, exams: Sequence[Exam], rows: Sequence[Result]) -> None:
    """To the first reply to a sample of each benchmark's items, where that answers one message from the user."""
    if target.weights.trained is None:
        return
    from tracegym.eval.engines.kl import mean_divergences

    requests = [question.requests[0] for exam in exams for question in exam.questions]
    by_benchmark = defaultdict(list)
    for place, (request, row) in enumerate(zip(requests, rows, strict=True)):
        is_a_reply = isinstance(request, Request) and isinstance(request.prompt, str)
        is_scored = row.get("correct") is not None or row.get("score") is not None
        if is_a_reply and is_scored and row["sample"] == 0 and (row["response"] or row["finish_reason"] == "stop"):
            by_benchmark[row["benchmark"]].append(place)
    places = [
        place
        for candidates in by_benchmark.values()
        for place in sorted(candidates, key=lambda place: digest(rows[place]["id"]))[:_ITEMS_FOR_KL]
    ]
    asked = [
        (str(requests[place].prompt), Completion(rows[place]["response"], rows[place]["finish_reason"]))
        for place in places
    ]
    found = mean_divergences(config, target.weights.trained.found_again(), _as_now(target.baseline), asked)
    shown = progress(found, desc=f"KL of {target.name}", total=len(places), unit=" replies", delay=2)
    for place, divergence in zip(places, shown, strict=True):
        rows[place]["kl"] = divergence


def _provenance(target: Target, engine: Engine) -> Provenance:
    """The engine says which base model answered. It may be served elsewhere, or not the one that was trained on."""
    identity, metadata = engine.identity(), engine.metadata()
    trained = target.weights.trained
    provenance = Provenance(
        run=target.name,
        model=identity["model"],
        revision=identity["revision"],
        adapter_sha256=trained.sha256 if trained else None,
    )
    provenance.update(cast(Provenance, target.origin))
    if "base_sha256" in metadata:
        provenance["base_sha256"] = metadata["base_sha256"]
    if trained:
        provenance["adapter_config_sha256"] = trained.config_sha256
    return provenance
