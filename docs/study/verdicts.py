"""The study's kept verdicts, as rates and changes. `dfa-step` is `step` here, and `unnumbered-step` `unnumbered`."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from tracegym.core.settings import read_settings
from tracegym.eval.benchmarks.ours import TaskBenchmark
from tracegym.eval.benchmarks.registry import read_benchmarks
from tracegym.eval.delean.compare import profile_files
from tracegym.eval.delean.estimates import Method
from tracegym.eval.results.conditions import without_seed
from tracegym.eval.results.metrics import OWN_MEASURE
from tracegym.eval.results.paths import results_in, stem
from tracegym.eval.results.store import read_columns
from tracegym.eval.statistics.hypotheses import Hypotheses
from tracegym.eval.statistics.scores import ItemScores
from tracegym.eval.statistics.tables import Cell
from tracegym.eval.statistics.transfer import Matrix, transfers
from tracegym.generators import Stream, make_task
from tracegym.generators.audit import Shortcuts, best_shortcuts

KEPT = Path(__file__).parent
BASE = KEPT / "base.jsonl.gz"
CLIMB = KEPT / "climb"
"""It has other columns than the sweep's runs."""
METRICS = ("proved", OWN_MEASURE)


def short_name(run: str) -> str:
    """Of a run, of its arm, or of a contrast between two arms."""
    return without_seed(run).replace("warm_start-dfa", "warm start").replace("dfa-", "").replace("-step", "")


def seeds_of(arm: str, folders: Sequence[Path] = (KEPT, CLIMB)) -> list[Path]:
    return [file for folder in folders for file in results_in(folder) if short_name(stem(file)) == arm]


def rates(arm: str, column: str, metric: str) -> list[float]:
    """One for each seed."""
    return [_rates_in(file, metric)[column] for file in seeds_of(arm)]


@cache
def _rates_in(file: Path, metric: str) -> dict[str, float]:
    return {name: float(ItemScores(column).values.mean()) for name, column in read_columns(file, metric).items()}


@cache
def matrices() -> dict[str, Matrix]:
    """By metric, with the contrasts and primary columns that the sweep declares."""
    sweep = read_settings("configs/sweeps/study.yaml")
    hypotheses = Hypotheses(contrasts=sweep["contrasts"], primary=sweep["primary"])
    return {each.metric: each for each in transfers([BASE], results_in(KEPT), METRICS, hypotheses=hypotheses)}


def climbed() -> Matrix:
    """The change in proved replies, from the run that the climb began from."""
    [matrix] = transfers(seeds_of("start"), seeds_of("climb"), ["proved"])
    return matrix


@cache
def abilities() -> Matrix:
    """The change on each DeLeAn dimension, counting proved replies."""
    changes = profile_files(BASE, results_in(KEPT), None, Method()).on_metric("proved").changes
    assert changes
    return changes


def cell(matrix: Matrix, row: str, column: str) -> Cell:
    [name] = (name for name in matrix.runs if short_name(name) == row)
    return matrix.cells[name, column]


def usual_metric(column: str) -> str:
    return "proved" if column in matrices()["proved"].benchmarks else OWN_MEASURE


def shortcuts(column: str) -> Shortcuts:
    """The best ways to an answer, and to a proof, that do none of the reasoning."""
    evaluation = read_settings("configs/study/columns.yaml")
    [entry] = (entry for entry in evaluation["benchmarks"] if entry["name"] == column)
    [benchmark] = read_benchmarks([entry], evaluation["limit"])
    assert isinstance(benchmark, TaskBenchmark) and benchmark.limit
    task = make_task(benchmark.task, **benchmark.knobs)
    stream = Stream(task, benchmark.seed, benchmark.split)
    return best_shortcuts(task, [stream.problem(index) for index in range(benchmark.limit)])
