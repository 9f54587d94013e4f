"""Check every cell of a sweep and its evaluation, so that a mistake shows before any job starts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from tracegym.core.errors import UserError, located, warn
from tracegym.core.made_of import conflicts
from tracegym.core.options import build
from tracegym.core.runs import RunFolder, Settings, differences
from tracegym.eval.benchmarks.benchmark import Item
from tracegym.eval.benchmarks.registry import load_columns, read_benchmarks
from tracegym.eval.config import EvalConfig
from tracegym.eval.delean.request import read_request
from tracegym.eval.exams import checked_benchmarks
from tracegym.eval.results.items import items_key
from tracegym.sweep.grid import Cell, Sweep, cells
from tracegym.sweep.labels import settings_key
from tracegym.sweep.state import State
from tracegym.train.config import Config, load_config
from tracegym.train.proof_defaults import is_for_proofs, with_sampler, without_proof_defaults

_SET_BY_SWEEP = ("runs", "only", "out", "name", "model", "revision", "wandb")


@dataclass(frozen=True)
class CheckedCell(Cell):
    """A cell whose `values` name its run folder, and which training accepts."""

    config: Config

    @property
    def run(self) -> RunFolder:
        return RunFolder(self.values["output_dir"])


def check_evaluation(values: Settings) -> EvalConfig:
    with located("eval"):
        for name in _SET_BY_SWEEP:
            if name in values:
                raise UserError(f"{name}: the sweep sets it")
        evaluation = build(EvalConfig, values)
        checked_benchmarks(evaluation)
        read_request(evaluation)
    return evaluation


def check_cells(sweep: Sweep, state: State, processes: int) -> list[CheckedCell]:
    tracking = {} if sweep.wandb == "off" else {"report_to": "wandb"}
    checked = []
    grid = cells(sweep)
    rewards_proofs = any(_is_for_proofs(cell) for cell in grid)
    for cell in grid:
        folder = state.run_folder("train", cell.name)
        values = cell.values | tracking | {"output_dir": str(folder)}
        with located(f"cell {cell.name}"):
            if not state.proof_defaults:
                values = without_proof_defaults(values)
            elif rewards_proofs:  # Arms are compared, so all must train on the same problems.
                values = with_sampler(values, "deep")
            config = load_config(values, processes)
            _check_folder(RunFolder(folder), config)
        checked.append(CheckedCell(cell.name, cell.labels, values, config))
    _refuse_twins(checked)
    return checked


def _check_folder(run: RunFolder, config: Config) -> None:
    """A task's code also grades it. So after an edit, a run that is done stays as it is, and is evaluated again."""
    made_of = config.made_of()
    is_done = run.is_finished() and (run.info()["finished_steps"] == config.grpo["max_steps"] or run.failure())
    if is_done and (edited := [name for name in conflicts(run.made_of(), made_of) if name.startswith("the task code")]):
        warn(f"{run.path.name} was trained before {edited[0]} was changed; to train it again, remove {run.path}")
        made_of = {name: sha256 for name, sha256 in made_of.items() if name not in edited}
    run.check(config.run_settings(), made_of)


def _is_for_proofs(cell: Cell) -> bool:
    with located(f"cell {cell.name}"):
        return is_for_proofs(cell.values)


def _refuse_twins(checked: Sequence[CheckedCell]) -> None:
    """Cells that differ only in keys that do nothing in them. The report could not tell one from the other."""
    firsts: dict[str, CheckedCell] = {}
    for cell in checked:
        twin = firsts.setdefault(settings_key("cell", cell.config.settings), cell)
        if twin is not cell and not (twin.run.exists() and cell.run.exists()):
            keys = dict.fromkeys(each.key for each in differences(twin.values, cell.values) if each.key != "output_dir")
            though = f", though they differ in {', '.join(keys)}" if keys else ""
            raise UserError(f"the cells {twin.name} and {cell.name} are the same run{though}; exclude one")


def evaluated_steps(cell: CheckedCell, evaluation: EvalConfig) -> list[int]:
    """Those before its last. A listed step whose weights the run would not keep is refused."""
    if not (wanted := evaluation.checkpoints):
        return []
    grpo, last = cell.config.grpo, cell.config.grpo["max_steps"]
    every = math.ceil(grpo["save_steps"] * (last if grpo["save_steps"] < 1 else 1))
    saved = list(range(every, last, every)) if every and grpo["save_strategy"] == "steps" else []
    limit = grpo["save_total_limit"]
    kept = [*saved, last][-limit:-1] if limit and limit > 0 and not cell.config.own.keep_weights else saved
    kept = sorted({*kept, *cell.run.saved_weights()} - {last})
    if isinstance(wanted, bool):
        return kept
    if absent := set(wanted) - {*kept, last}:
        step = min(absent)
        remedy = f"set save_steps to {math.gcd(*wanted)}" if step < last else f"it ends at step {last}"
        remedy = "set keep_weights to true" if step in saved else remedy
        raise UserError(f"eval: checkpoints: cell {cell.name} would have none at step {step}; {remedy}")
    return [step for step in kept if step in wanted]


def items_hash(items: Sequence[Item]) -> str:
    return items_key(item.described() for item in items)


def items_in_local_files(evaluation: EvalConfig) -> dict[str, str]:
    """By column, the hash of its items, for the benchmarks that have a `path`."""
    with located("eval"):
        benchmarks = read_benchmarks(evaluation.benchmarks, evaluation.limit)
        columns = load_columns([each for each in benchmarks if each.entry().get("path")], evaluation.wording)
    return {name: items_hash(items) for name, (_, items) in columns.items()}
