"""Lay out a sweep's units of work, with a config file for each."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from tracegym.core import strict_yaml
from tracegym.core.options import build
from tracegym.core.runs import Settings
from tracegym.core.settings import overridden
from tracegym.eval.config import EvalConfig, usual_max_tokens
from tracegym.eval.results.paths import file_name
from tracegym.eval.targets import lineage, prompt_config_of
from tracegym.sweep.checks import CheckedCell, check_cells, check_evaluation
from tracegym.sweep.grid import Sweep, contrasts_among
from tracegym.sweep.labels import settings_key
from tracegym.sweep.state import START, Stage, State, Unit
from tracegym.sweep.warm_starts import by_warm_start
from tracegym.sweep.wordings import evaluated_as_trained, trained_in
from tracegym.train.config import Config


@dataclass(frozen=True)
class Plan:
    sweep: Sweep
    state: State
    evaluation: EvalConfig
    cells: list[CheckedCell]
    files: dict[Path, Settings] = field(default_factory=dict)
    """The config of each unit and of each report."""
    inputs: dict[Unit, Unit] = field(default_factory=dict)
    """For a unit that needs an adapter, the unit that trains it."""

    def write(self) -> None:
        self.state.save()
        for path, values in self.files.items():
            _write_config(path, values)

    def missing(self) -> list[Unit]:
        """What the folder lacks, and the work of each failed run that this plan gives more time."""
        going_on = {cell.name for cell in self.cells if cell.run.may_go_on(cell.config.own.failure_patience)}
        undone = set(self.state.missing())
        undone |= {unit for unit in self.state.units if unit.stage in ("train", "eval") and unit.name in going_on}
        return [unit for unit in self.state.units if unit in undone]

    def reopen_failed_runs(self) -> None:
        """So that those which go on do not count as done while they wait. A dry run leaves them as they are."""
        for cell in self.cells:
            cell.run.give_more_time(cell.config.own.failure_patience)

    def report_gpus(self) -> int:
        """The report needs none, unless it runs a model to annotate the items."""
        annotator = (self.evaluation.delean or {}).get("annotator")
        if not annotator or "base_url" in annotator:
            return 0
        return int(annotator.get("tensor_parallel_size", 1))


def make_plan(sweep: Sweep, state: State, processes: int) -> Plan:
    """Check all of the sweep, and give `state` its units. Nothing is written."""
    check_evaluation(sweep.eval or {})
    checked = check_cells(trained_in(sweep, state.wording), state, processes)
    sweep = evaluated_as_trained(sweep, (cell.config.wording for cell in checked))
    plan = Plan(sweep, state, build(EvalConfig, sweep.eval or {}), checked)
    state.name = sweep.name
    state.units = []
    by_model = defaultdict(list)
    for cell in plan.cells:
        base = _base_model(sweep, cell.config)
        model = state.name_for(settings_key("model", base), file_name(Path(base["model"]).name))
        by_model[model].append(cell)
    for model, cells in by_model.items():
        _add_model(plan, model, cells)
    return plan


def _base_model(sweep: Sweep, config: Config) -> Settings:
    """The evaluation's keys that make one base model. Runs can be compared only if they agree on them."""
    base = {
        "model": config.model["model_name_or_path"],
        "revision": config.settings.get("model_revision"),
        **{name: (sweep.eval or {}).get(name, value) for name, value in prompt_config_of(config.settings).items()},
        "trust_remote_code": config.grpo["trust_remote_code"],
    }
    return {name: value for name, value in base.items() if value}


def _add_model(plan: Plan, model: str, cells: Sequence[CheckedCell]) -> None:
    sweep, state = plan.sweep, plan.state
    results = {"out": str(state.out / "results" / model)}
    evaluation = (sweep.eval or {}) | _base_model(sweep, cells[0].config) | results
    if evaluation.get("max_tokens") is None:
        budget = build(EvalConfig, evaluation).thinking_budget
        evaluation["max_tokens"] = usual_max_tokens((cell.config.settings for cell in cells), budget)
    contrasts = contrasts_among(sweep, {cell.name for cell in cells})
    plan.files[state.config("report", model)] = evaluation | {"wandb": sweep.wandb != "off", "contrasts": contrasts}

    request = build(EvalConfig, evaluation).key()
    evaluation.pop("delean", None)  # The profiles are the report's work.
    units = _ModelUnits(plan, model, evaluation, request)
    units.add_base()
    for start_folder in dict.fromkeys(cell.config.start.trained.path for cell in cells if cell.config.start):
        units.add_start(start_folder)
    for warm_start, sharing in by_warm_start(state, cells).items():
        link = {}
        start = None
        if warm_start:
            link["warm_start.output_dir"] = str(state.run_folder("warm", warm_start))
            start = units.add_warm_start(warm_start, sharing[0], link)
        for cell in sharing:
            units.add_cell(cell, link, start)


@dataclass(frozen=True)
class _ModelUnits:
    """Adds one base model's units to a plan."""

    plan: Plan
    model: str
    evaluation: Settings
    """What the configs of all its evaluations have in common."""
    request: str
    """The hash of what they ask."""

    def add_base(self) -> None:
        self._add("base", self.model, self.request, self.evaluation | {"only": ["base"]})

    def add_start(self, folder: Path) -> None:
        """Weights from outside the sweep are only evaluated, with all that they in turn began from."""
        state = self.plan.state
        as_the_cells = {"chat_template_kwargs": {}, "chat_template": "", "system_prompt": "", "quantization": "none"}
        for target in lineage(folder):
            trained = target.weights.trained
            assert trained
            key = settings_key("start", [self.model, trained.key])
            name = state.name_for(key, START + file_name(target.name.removeprefix(START)))
            if state.config("warm_eval", name) not in self.plan.files:
                own = {"runs": [f"{name}={trained.path}"], "only": [name]}
                no_budget = {"thinking_budget": 0} if target.prompt_config.get("thinking_budget") else {}
                values = as_the_cells | no_budget | self.evaluation | own
                self._add("warm_eval", name, build(EvalConfig, values).key(), values)

    def add_warm_start(self, name: str, cell: CheckedCell, link: Settings) -> Unit:
        """It is trained from the config of one of its cells. `link` names its folder."""
        assert cell.config.warm_start
        values = overridden(cell.values, link | {"warm_start_only": True})
        training = self._add("warm", name, cell.config.warm_start.max_steps, values)
        self._add_evaluation("warm_eval", training)
        return training

    def add_cell(self, cell: CheckedCell, link: Settings, start: Unit | None) -> None:
        training = self._add("train", cell.name, cell.config.grpo["max_steps"], overridden(cell.values, link))
        if start:
            self.plan.inputs[training] = start
        self._add_evaluation("eval", training)

    def _add_evaluation(self, stage: Stage, training: Unit) -> None:
        name = training.name
        folder = self.plan.state.run_folder(stage, name)
        evaluation = self._add(stage, name, self.request, self.evaluation | {"runs": [str(folder)], "only": [name]})
        self.plan.inputs[evaluation] = training

    def _add(self, stage: Stage, name: str, goal: int | str, values: Settings) -> Unit:
        self.plan.files[self.plan.state.config(stage, name)] = values
        return self.plan.state.add(stage, name, self.model, goal)


def _write_config(path: Path, values: Settings) -> None:
    """There is no flush to disk, which thousands of files would wait for. The next submission mends a lost one."""
    text = "".join(_as_yaml(json.dumps({name: value})) for name, value in values.items())
    if path.is_file() and path.read_text(encoding="utf-8") == text:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_text(text, encoding="utf-8")
    partial.replace(path)


@cache
def _as_yaml(setting: str) -> str:
    """Most settings are the same in every cell, and writing YAML is slow."""
    return strict_yaml.dump(json.loads(setting))
