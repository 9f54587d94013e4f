"""The checks of a sweep that need tokenizers and benchmark files, and what its jobs will take.

A dry run and a submission both make them. They also fill the cache, for nodes without a network.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TypeVar

from tracegym.core.configs import find_config, read_config
from tracegym.core.errors import located, warn
from tracegym.core.options import build
from tracegym.eval.config import EvalConfig
from tracegym.eval.engines.engine import open_engine
from tracegym.eval.exams import load_exams
from tracegym.eval.results.conditions import condition_of
from tracegym.models.devices import Device
from tracegym.models.renderer import Renderer
from tracegym.planning.evaluation import Asking, as_on
from tracegym.planning.summary import describe_power, describe_rate, work_table
from tracegym.planning.training import estimate_run, estimate_warm_start
from tracegym.planning.work import Estimate, Machine, total
from tracegym.sweep.checks import CheckedCell, evaluated_steps, items_hash
from tracegym.sweep.labels import settings_key
from tracegym.sweep.plan import Plan
from tracegym.sweep.state import Unit
from tracegym.train.config import Config
from tracegym.train.monitoring.messages import log, start_logging
from tracegym.train.preflight.checks import check_config, refusing
from tracegym.train.preflight.lengths import Lengths, check_lengths
from tracegym.train.preflight.memory import Memory
from tracegym.train.preflight.sharding import sharding_of

T = TypeVar("T")

_OF_THE_MODEL = ("model_name_or_path", "model_revision", "trust_remote_code")
_OF_THE_RENDERER = (*_OF_THE_MODEL, "system_prompt", "chat_template", "chat_template_kwargs")
_OF_THE_LIMITS = ("max_completion_length", "thinking_budget", "use_vllm", "vllm_max_model_length")
_OF_THE_LENGTHS = (*_OF_THE_RENDERER, *_OF_THE_LIMITS, "tasks", "wording", "warm_start", "method", "target")
_ROWS = {"warm": "warm starts", "train": "training"}
_EVALUATION = "evaluation"


@dataclass(frozen=True)
class Forecast:
    plan: Plan
    training: Machine
    evaluation: Machine
    memories: dict[str, Memory] = field(default_factory=dict)
    """By cell."""
    askings: dict[str, Asking] = field(default_factory=dict)
    """By base model."""

    def items(self) -> dict[str, str]:
        """By column, the hash of its items."""
        return {exam.name: items_hash(exam.items) for exam in next(iter(self.askings.values())).exams}

    def check_memory(self, units: Sequence[Unit], *, strict: bool) -> None:
        """Unless `strict`, a device whose memory was only guessed gets a warning. A run that has begun did fit."""
        for unit in units:
            if unit.trains and not self.plan.state.run(unit).checkpoints():
                cell = self._cell_of(unit)
                with _refusing(strict, self.training.device), located(f"cell {cell.name}"):
                    self.memories[cell.name].check()
        for model in dict.fromkeys(unit.model for unit in units if not unit.trains):
            with _refusing(strict, self.evaluation.device), located(f"eval of {model}"):
                self.askings[model].check_memory()

    def work(self, units: Sequence[Unit]) -> dict[str, list[Estimate]]:
        """For each kind of job, an estimate for each."""
        of_a_model = {name: total(map(each.estimate, each.columns)) for name, each in self.askings.items()}
        work: dict[str, list[Estimate]] = {kind: [] for kind in (*_ROWS.values(), _EVALUATION)}
        for unit in units:
            if unit.trains:
                work[_ROWS[unit.stage]].append(self._training(unit).at_rate(self.training.rate))
            else:
                steps = evaluated_steps(self._cell_of(unit), self.plan.evaluation) if unit.stage == "eval" else []
                work[_EVALUATION].append(of_a_model[unit.model].at_rate(self.evaluation.rate) * (1 + len(steps)))
        return {kind: estimates for kind, estimates in work.items() if estimates}

    def describe(self, units: Sequence[Unit]) -> Iterator[str]:
        """The work of these units, and the power of the whole sweep."""
        if work := self.work(units):
            rows = {f"{kind} ({len(estimates)})": total(estimates) for kind, estimates in work.items()}
            yield work_table("jobs", rows, on_gpus=self.training.device.is_gpu) + "\n"
            training = total(each for kind in _ROWS.values() for each in work.get(kind, ()))
            yield from describe_rate("training", "train_rate", training, self.training)
            yield from describe_rate(_EVALUATION, "eval_rate", total(work.get(_EVALUATION, ())), self.evaluation)
        largest = max(self.memories, key=lambda name: self.memories[name].peak)
        yield f"Memory in training, at most: {self.memories[largest]}."
        for model, asking in self.askings.items():
            if len(self.askings) > 1:
                yield f"\n{model}"
            if memory := asking.describe_memory():
                yield f"Memory in evaluation, at least: {memory}."
            trained = [unit for unit in self.plan.state.units if unit.stage == "train" and unit.model == model]
            seeds = Counter(condition_of(self._cell_of(unit).config.run_settings()) for unit in trained)
            yield from describe_power(list(seeds.values()), asking.exams)

    def _training(self, unit: Unit) -> Estimate:
        memory = self.memories[self._cell_of(unit).name]
        left = max(int(unit.goal) - max(self.plan.state.run(unit).checkpoints(), default=0), 0)
        return (
            estimate_run(memory, left)
            if unit.stage == "train"
            else estimate_warm_start(memory) * (left / int(unit.goal))
        )

    def _cell_of(self, unit: Unit) -> CheckedCell:
        """For a warm start, one of the cells that share it."""
        return self._cells[unit.stage == "warm", unit.name]

    @cached_property
    def _cells(self) -> dict[tuple[bool, str], CheckedCell]:
        cells = {(False, cell.name): cell for cell in self.plan.cells}
        waiting = reversed([(unit, start) for unit, start in self.plan.inputs.items() if unit.stage == "train"])
        return cells | {(True, start.name): cells[False, unit.name] for unit, start in waiting}


def _refusing(strict: bool, device: Device) -> AbstractContextManager[None]:
    return refusing(device.is_gpu and (strict or device.is_known))


def forecast(plan: Plan, training: Machine, evaluation: Machine) -> Forecast:
    """Refuse a cell that training would refuse, and an evaluation that would leave a column without a score."""
    start_logging()
    found = Forecast(plan, training, evaluation)
    accelerate = read_config(find_config(plan.sweep.accelerate)) if plan.sweep.accelerate else {}
    renderers: dict[str, Renderer] = {}
    lengths: dict[str, Lengths] = {}
    first_doubted: dict[str, str] = {}

    def measure(config: Config, renderer: Renderer) -> Lengths:
        return _once(lengths, config, _OF_THE_LENGTHS, partial(check_lengths, config, renderer))

    for cell in plan.cells:
        config = cell.config
        with located(f"cell {cell.name}"):
            config.check_base()
            renderer = _once(renderers, config, _OF_THE_RENDERER, config.renderer)
            checked = check_config(config, renderer, strict=not cell.run.exists(), measure=measure)
            sharding = sharding_of(config, accelerate)
        found.memories[cell.name] = Memory(config, checked.lengths, training.device, sharding)
        for doubt in checked.doubts:
            first_doubted.setdefault(doubt, cell.name)
    for doubt, name in first_doubted.items():
        warn(f"cell {name}: {doubt}")
    for model in (unit.model for unit in plan.state.units if unit.stage == "base"):
        log.info("Loading the benchmarks for %s.", model)
        with located("eval"):
            config_of_model = as_on(
                build(EvalConfig, plan.files[plan.state.config("report", model)]), evaluation.device
            )
            with closing(open_engine(config_of_model)) as engine:
                found.askings[model] = Asking.of(engine, load_exams(config_of_model), evaluation.device)
    return found


def _once(known: dict[str, T], config: Config, names: Sequence[str], make: Callable[[], T]) -> T:
    """Cells that agree on these settings share what is made."""
    key = settings_key("shared", [config.settings.get(name) for name in names])
    if key not in known:
        known[key] = make()
    return known[key]
