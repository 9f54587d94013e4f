"""Evaluate a model and its adapters: get every reply, grade it, and write one results file for each."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from tracegym.core.errors import UserError, located
from tracegym.core.hashing import digest
from tracegym.core.progress import progress
from tracegym.eval.benchmarks.benchmark import Benchmark, Item
from tracegym.eval.benchmarks.registry import load_columns, read_benchmarks
from tracegym.eval.config import EvalConfig
from tracegym.eval.delean.request import check_some_item_counts, read_request
from tracegym.eval.engines.engine import (
    NOT_SCORED,
    Completion,
    EngineIdentity,
    EngineMetadata,
    Request,
    open_engine,
    with_opened_thinking,
)
from tracegym.eval.graders.grade import GRADER_VERSION, unscored
from tracegym.eval.reports.accuracies import describe_accuracies
from tracegym.eval.reports.conclusions import conclude
from tracegym.eval.reports.stale import REPORTS
from tracegym.eval.results.paths import checkpoints_folder, responses_file, results_file
from tracegym.eval.results.records import PROVENANCE_FIELDS, RESULT_FORMAT, Provenance, Result, Settings
from tracegym.eval.results.responses import Responses
from tracegym.eval.results.store import read_results, read_summary
from tracegym.eval.saving import check_provenance, save_results
from tracegym.eval.targets import Target, as_trained, at_each_step, choose_targets, find_trained
from tracegym.models.weights import TrainedWeights

_ITEMS_FOR_KL = 100
_DIGEST_BITS = 128
_SEED_BITS = 31
"""What every engine takes as a seed: a signed 32-bit number that is not negative."""


def evaluate_and_report(config: EvalConfig, show: Callable[[str], None]) -> list[Path]:
    """All that `tracegym eval` does. Each table goes to `show` as soon as it is known."""
    files = evaluate(config)
    summaries = {file: summary for file in files if (summary := read_summary(file))}
    show(describe_accuracies(summaries.values()))
    if not config.only:
        show("\n" + conclude(config, files, config.folder() / REPORTS))
    for file, summary in summaries.items():
        if not any(column["n"] for column in summary["benchmarks"].values()):
            cause = next(read_results(file))[1].get("error") or "each prompt and max_tokens together exceed the context"
            raise UserError(f"no item was scored for {summary['run']}: {cause}")
    return files


def evaluate(config: EvalConfig) -> list[Path]:
    """Return the results file of each model, the base first."""
    with located("benchmarks"):
        benchmarks = read_benchmarks(config.benchmarks, config.limit)
    read_request(config)
    request_key = config.key()  # Of the config as it was given, which is all that a sweep knows.
    trained = find_trained(config.runs)
    config = as_trained(config, trained)
    models = {}
    checkpoints: dict[Path, Target] = {}
    for chosen in choose_targets(config, trained):
        *earlier, last = at_each_step(chosen, config.checkpoints)
        file = results_file(config.folder(), chosen.name)
        models[file] = last
        checkpoints |= {checkpoints_folder(file) / f"step-{each.origin['step']}.jsonl": each for each in earlier}
    targets = models | checkpoints
    weights = [target.weights.trained for target in targets.values() if target.weights.trained]

    with closing(open_engine(config, weights)) as engine:
        identity = engine.identity()
        metadata = engine.metadata()
        provenances = {file: _provenance(target, identity, metadata) for file, target in targets.items()}
        for file, provenance in provenances.items():
            check_provenance(file, provenance)
        columns = load_columns(benchmarks)
        check_some_item_counts(config, columns)
        exams = [_Exam(name, *column, config) for name, column in columns.items()]
        requests = [request for exam in exams for request in exam.requests()]
        completions = {}
        for file, target in targets.items():
            # An early checkpoint may not have moved yet.
            stored = Responses(
                responses_file(file), engine, _as_now(target.weights.trained), must_differ=file in models
            )
            completions[file] = with_opened_thinking(stored.get(requests, target.name))

    # Grading waits until the engine is closed, since a judge may need its memory.
    entries = {exam.name: exam.benchmark.entry() for exam in exams}
    source = {name: value for name, value in metadata.items() if name not in PROVENANCE_FIELDS}
    for file, provenance in provenances.items():
        replies = iter(completions[file])
        run = targets[file].run
        trained_on = run.questions() if run else set()
        rows = [row for exam in exams for row in exam.grade(replies, identity, responses_file(file), trained_on)]
        if config.kl:
            _add_divergences(config, targets[file], requests, completions[file], rows)
        save_results(file, provenance, [cast(Result, {**row, **source}) for row in rows], entries, request_key)
    return list(models)


def _as_now(trained: TrainedWeights | None) -> TrainedWeights | None:
    return trained.found_again() if trained else None


def _add_divergences(
    config: EvalConfig,
    target: Target,
    requests: Sequence[Request],
    replies: Sequence[Completion],
    rows: Sequence[Result],
) -> None:
    """To the first reply to a sample of each benchmark's items. The three sequences run in step."""
    if target.weights.trained is None:
        return
    from tracegym.eval.engines.kl import mean_divergences

    by_benchmark = defaultdict(list)
    for place, row in enumerate(rows):
        if row["sample"] == 0 and row["correct"] is not None and (row["response"] or row["finish_reason"] == "stop"):
            by_benchmark[row["benchmark"]].append(place)
    places = [
        place
        for candidates in by_benchmark.values()
        for place in sorted(candidates, key=lambda place: digest(rows[place]["id"]))[:_ITEMS_FOR_KL]
    ]
    asked = [(requests[place].prompt, replies[place]) for place in places]
    found = mean_divergences(config, target.weights.trained.found_again(), _as_now(target.baseline), asked)
    shown = progress(found, desc=f"KL of {target.name}", total=len(places), unit=" replies", delay=2)
    for place, divergence in zip(places, shown, strict=True):
        rows[place]["kl"] = divergence


def _provenance(target: Target, identity: EngineIdentity, metadata: EngineMetadata) -> Provenance:
    """The engine says which base model answered. It may be served elsewhere, or not the one that was trained on."""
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


@dataclass(frozen=True)
class _Exam:
    """One column of the results, as it is put to every model."""

    name: str
    benchmark: Benchmark
    items: Sequence[Item]
    config: EvalConfig

    def _questions(self) -> list[tuple[Item, int]]:
        """Each item with the number of each of its samples."""
        return [(item, sample) for item in self.items for sample in range(self.config.samples)]

    def requests(self) -> Iterator[Request]:
        for item, sample in self._questions():
            seed = digest(self.config.seed, item.id, item.prompt, sample) >> (_DIGEST_BITS - _SEED_BITS)
            yield self.config.request(item.prompt, seed, self.benchmark.max_tokens, item.preamble or self.name)

    def grade(
        self, replies: Iterator[Completion], identity: EngineIdentity, stored: Path, trained_on: Set[str]
    ) -> Iterator[Result]:
        """It takes from `replies` one for each of its requests. `trained_on` has the keys of the model's questions."""
        asked = [(item, sample, next(replies)) for item, sample in self._questions()]
        answered = [(item, reply) for item, _, reply in asked if reply.finish_reason not in NOT_SCORED]
        grades = iter(self.benchmark.grade_all(answered, stored))
        settings = self._settings(identity)
        for item, sample, reply in asked:
            row = {
                "benchmark": self.name,
                "id": item.id,
                "sample": sample,
                **(unscored() if reply.finish_reason in NOT_SCORED else next(grades)),
                "target": item.target,
                "question": item.question,
                "response": reply.text,
                "finish_reason": reply.finish_reason,
                "tokens": reply.tokens,
                **item.described(),
                "settings": settings,
                "grader_version": GRADER_VERSION,
                "format_version": RESULT_FORMAT,
            }
            if trained_on and not trained_on.isdisjoint(item.question_keys()):
                row["trained_on"] = True
            if reply.error:
                row["error"] = reply.error
            yield cast(Result, row)

    def _settings(self, identity: EngineIdentity) -> Settings:
        """What two models' results must share to be compared."""
        config = self.config
        settings: Settings = {
            name: value for name, value in identity.items() if value and name not in PROVENANCE_FIELDS
        }
        request = next(self.requests())
        settings |= {"max_tokens": request.max_tokens, "temperature": config.temperature, **request.further_settings()}
        if config.temperature != 0:
            settings |= {"top_p": config.top_p, "samples": config.samples, "seed": config.seed}
        return settings | self.benchmark.settings()
