"""Evaluate a demo's models, and set their scores beside chance and the best shortcuts."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from tracegym.core.runs import RunFolder
from tracegym.demo.recipes import WARM_START, Exam, Recipe
from tracegym.eval.config import EvalConfig
from tracegym.eval.evaluate import evaluate
from tracegym.eval.results.records import Scores
from tracegym.eval.results.store import read_columns
from tracegym.eval.statistics.intervals import Proportion
from tracegym.eval.statistics.scores import summarise
from tracegym.generators import Stream
from tracegym.generators.audit import shortcut_scores
from tracegym.generators.table_free import Best, best_of, best_policy
from tracegym.models.weights import TrainedWeights

BASE = "base"
"""What the summary calls the model after the warm start."""

_PROBLEMS_TO_LEARN_FROM = 2000  # For the shortcuts.

ResultsFiles = Mapping[str, Path]
"""For the base and each reward."""


@dataclass(frozen=True)
class Standing:
    """One model on some held-out problems."""

    scores: Scores
    proved: Proportion | None


@dataclass(frozen=True)
class Board:
    """Every model on the same held-out problems, with what can be had on them without reasoning."""

    models: Mapping[str, Standing]
    chance: float
    answer_shortcut: Best
    proof_shortcut: Best | None


def evaluate_first_run(recipe: Recipe, problems: int, out: Path) -> ResultsFiles:
    """It and the base, on the trained task alone."""
    first = next(iter(recipe.runs))
    return dict(zip((BASE, first), evaluate(_config([first], [recipe.trained], problems, out)), strict=True))


def first_look(recipe: Recipe, exam: Exam, problems: int, out: Path, step: int) -> Board:
    """The base, and the first run at a step of which it has a checkpoint. The results are not kept."""
    first = next(iter(recipe.runs))
    run = RunFolder(out / first)
    TrainedWeights.at(run.saved_weights()[step]).keep_in(run.kept_weights(step))  # The run will drop the checkpoint.
    with TemporaryDirectory() as results:
        runs = (str(out / WARM_START), f"{first}={run.kept_weights(step)}")
        files = evaluate(replace(_config([first], [exam], problems, out), runs=runs, out=results))
        return board(dict(zip((BASE, first), files, strict=True)), exam, problems, proofs=recipe.has_proofs)


def evaluate_runs(recipe: Recipe, problems: int, out: Path) -> ResultsFiles:
    runs = list(recipe.runs)
    files = evaluate(_config(runs, recipe.exams, problems, out))
    followed = [exam for exam in recipe.exams if exam.name in recipe.followed]
    if followed and (steps := _steps_to_follow(RunFolder(out / runs[-1]))):
        evaluate(replace(_config(runs, followed, problems, out), checkpoints=steps))
    return dict(zip((BASE, *runs), files, strict=True))


def _config(runs: Sequence[str], exams: Sequence[Exam], problems: int, out: Path) -> EvalConfig:
    models = (WARM_START, *runs)
    return EvalConfig(
        runs=tuple(str(out / name) for name in models),
        benchmarks=[
            {
                "task": exam.family,
                **exam.knobs,
                "name": exam.name,
                "limit": exam.size(problems),
                "max_tokens": exam.max_tokens,
            }
            for exam in exams
        ],
        out=str(out / "results"),
        only=models,
        engine="transformers",
        batch_size=128,
    )


def _steps_to_follow(run: RunFolder) -> tuple[int, ...]:
    """The saved steps that lie nearest to a third and to two thirds of the shortest run."""
    *earlier, last = run.saved_weights()
    if not earlier:
        return ()
    return tuple(sorted({min(earlier, key=lambda step: abs(step - last * share)) for share in (1 / 3, 2 / 3)}))


def standing(file: Path, exam: Exam) -> Standing:
    scores = summarise(read_columns(file)[exam.name])
    if "proved" not in scores:
        return Standing(scores, None)
    proofs = summarise(read_columns(file, "proved")[exam.name])
    assert proofs["low"] is not None and proofs["high"] is not None  # Some item was scored, or none would be proved.
    return Standing(scores, Proportion(scores["proved"], proofs["low"], proofs["high"]))


def board(files: ResultsFiles, exam: Exam, problems: int, *, proofs: bool) -> Board:
    train = list(map(Stream(exam.task(), split="train").problem, range(_PROBLEMS_TO_LEARN_FROM)))
    held_out = list(map(Stream(exam.task(), split="test").problem, range(exam.size(problems))))
    shortcut = best_of(shortcut_scores(exam.task(), train, held_out))
    assert shortcut is not None  # The majority answer is always among them.
    return Board(
        models={model: standing(file, exam) for model, file in files.items()},
        chance=statistics.fmean(problem.chance() for problem in held_out),
        answer_shortcut=shortcut,
        proof_shortcut=best_policy(held_out) if proofs else None,
    )
