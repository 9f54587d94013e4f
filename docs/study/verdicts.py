"""The study's kept verdicts, as rates and changes. Arms have the page's names, such as `step` for `dfa-step`."""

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
INTERVAL = KEPT / "interval"
"""These two have other columns than the automata's sweep."""
METRICS = ("proved", OWN_MEASURE)
_OTHER_NAMES = {
    "warm_start-dfa": "warm start",
    "start-dfa-step": "start",
    "warm_start": "interval-start",
    "unnumbered-step": "unnumbered",
}


def short_name(run: str) -> str:
    """Of a run, of its arm, or of a contrast between two arms."""
    arm = without_seed(run)
    return _OTHER_NAMES.get(arm, arm.replace("dfa-", ""))


def seeds_of(arm: str, folders: Sequence[Path] = (KEPT, CLIMB, INTERVAL)) -> list[Path]:
    return [file for folder in folders for file in results_in(folder) if short_name(stem(file)) == arm]


def rates(arm: str, column: str, metric: str) -> list[float]:
    """One for each seed."""
    return [_rates_in(file, metric)[column] for file in seeds_of(arm)]


@cache
def _rates_in(file: Path, metric: str) -> dict[str, float]:
    return {name: float(ItemScores(column).values.mean()) for name, column in read_columns(file, metric).items()}


def matrices(row: str = "step") -> dict[str, Matrix]:
    """Those that hold this row, by metric."""
    if row.startswith("interval-"):
        return _of_sweep("configs/sweeps/study-interval.yaml", *seeds_of("interval-start"))
    return _of_sweep("configs/sweeps/study.yaml", BASE)


@cache
def _of_sweep(config: str, baseline: Path) -> dict[str, Matrix]:
    """The runs are beside the baseline. The sweep declares the contrasts and the primary columns."""
    sweep = read_settings(config)
    hypotheses = Hypotheses(contrasts=sweep.get("contrasts", []), primary=sweep["primary"])
    found = transfers([baseline], results_in(baseline.parent), METRICS, hypotheses=hypotheses)
    return {each.metric: each for each in found}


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


def usual_metric(row: str, column: str) -> str:
    return "proved" if column in matrices(row)["proved"].benchmarks else OWN_MEASURE


def shortcuts(column: str) -> Shortcuts:
    """The best ways to an answer, and to a proof, that do none of the reasoning."""
    evaluation = read_settings("configs/study/columns.yaml")
    [entry] = (entry for entry in evaluation["benchmarks"] if entry["name"] == column)
    [benchmark] = read_benchmarks([entry], evaluation["limit"])
    assert isinstance(benchmark, TaskBenchmark) and benchmark.limit
    task = make_task(benchmark.task, **benchmark.knobs)
    stream = Stream(task, benchmark.seed, benchmark.split)
    return best_shortcuts(task, [stream.problem(index) for index in range(benchmark.limit)])
