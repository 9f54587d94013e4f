"""Check every cell of a sweep and its evaluation, so that a mistake shows before any job starts."""

from collections.abc import Sequence
from dataclasses import dataclass

from tracegym.core.errors import UserError, located, warn
from tracegym.core.made_of import conflicts
from tracegym.core.options import build
from tracegym.core.runs import RunFolder, Settings
from tracegym.eval.benchmarks.registry import load_columns, read_benchmarks
from tracegym.eval.config import EvalConfig
from tracegym.eval.results.items import items_key
from tracegym.sweep.grid import Cell, Sweep, cells
from tracegym.sweep.labels import settings_key
from tracegym.sweep.state import State
from tracegym.train.config import Config, load_config
from tracegym.train.proof_defaults import is_for_proofs, with_sampler, without_proof_defaults

_SET_BY_SWEEP = ("runs", "only", "out", "name", "model", "revision", "wandb")
_LENGTH_SETTINGS = (
    "model_name_or_path",
    "model_revision",
    "tasks",
    "warm_start",
    "max_completion_length",
    "method",
    "target",
    "thinking_budget",
    "hints",
    "corrections",
    "system_prompt",
    "chat_template",
    "chat_template_kwargs",
    "use_vllm",
    "vllm_max_model_length",
)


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
        with located("benchmarks"):
            read_benchmarks(evaluation.benchmarks, evaluation.limit)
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
    _refuse_twins([cell for cell in checked if cell.config.unused])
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
    """Cells that differ only in keys that they have no use for."""
    names: dict[str, str] = {}
    for cell in checked:
        twin = names.setdefault(settings_key("cell", cell.config.settings), cell.name)
        if twin != cell.name:
            raise UserError(
                f"the cells {twin} and {cell.name} are the same run, which has no use for "
                f"{', '.join(cell.config.unused)}; exclude one"
            )


def check_with_downloads(checked: Sequence[CheckedCell], evaluation: EvalConfig) -> None:
    """The checks that need tokenizers and benchmark files. They also fill the cache, for nodes without a network."""
    from tracegym.eval.delean.request import check_some_item_counts
    from tracegym.train.preflight.lengths import check_lengths
    from tracegym.train.preflight.thinking import check_thinking

    measured = set()
    for cell in checked:
        config = cell.config
        config.check_base()
        key = settings_key("lengths", [config.settings.get(name) for name in _LENGTH_SETTINGS])
        if key not in measured:
            measured.add(key)
            with located(f"cell {cell.name}"):
                renderer = config.renderer()
                check_thinking(config, renderer)
                check_lengths(config, renderer)
    with located("eval"):
        columns = load_columns(read_benchmarks(evaluation.benchmarks, evaluation.limit))
        check_some_item_counts(evaluation, columns)


def present_items(evaluation: EvalConfig, *, download: bool) -> dict[str, str]:
    """By column, the hash of its items. Without `download`, only benchmarks in local files are read."""
    with located("eval"):
        benchmarks = read_benchmarks(evaluation.benchmarks, evaluation.limit)
        columns = load_columns([each for each in benchmarks if download or each.entry().get("path")])
    return {name: items_key(item.described() for item in items) for name, (_, items) in columns.items()}
