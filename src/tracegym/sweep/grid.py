"""A sweep's config, and the named cells of its grid."""

import itertools
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, cast

from tracegym.core.configs import find_config, parse_yaml
from tracegym.core.errors import UserError, brief, located, unknown
from tracegym.core.inputs import tidy_keys
from tracegym.core.options import build, check_fields, convert, knob
from tracegym.core.runs import Settings
from tracegym.core.settings import extended, overridden, read_settings
from tracegym.eval.statistics.hypotheses import CONTRASTS_HELP, PRIMARY_HELP, Contrasts, Hypotheses
from tracegym.sweep.labels import label_for, safe_label

MOST_CELLS = 20_000
ARMS = "arms"
_NAMED_FIRST = (ARMS, "model_name_or_path", "tasks", "rewards")
_SET_BY_SWEEP = ("output_dir", "warm_start.output_dir", "warm_start_only", "dry_run")
_RESERVED_NAMES = ("base", "warm_start")

Axis = dict[str, object]
"""The values of one key of the grid, by label."""
Exclusion = dict[str, set[str]]
"""Some keys of the grid, each with labels. It leaves out the cells that have one of those labels for every key."""


@dataclass(frozen=True, kw_only=True)
class Sweep:
    name: str = knob("", "the W&B group; unset, the config file's name")
    train: Settings | None = knob(
        None, "the training config: a file, or a mapping whose `extends` may name a file to start from"
    )
    grid: Settings | None = knob(None, "for each key of that config, a list of values or a mapping from label to value")
    arms: Settings | None = knob(None, "by label, several keys that change together; each arm goes through the grid")
    exclude: list[Settings] | None = knob(None, "cells to leave out, each as some of their keys with a value or label")
    eval: Settings | None = knob(None, "the evaluation config, given as the training config is")
    contrasts: Contrasts = knob((), f"{CONTRASTS_HELP}; each is the label of an arm or of a value in the grid")
    primary: tuple[str, ...] = knob((), PRIMARY_HELP)
    accelerate: str | None = knob(None, "an accelerate config, for jobs of more than one process")
    parallel: int | None = knob(None, "the most jobs at once; unset, 16 a stage on SLURM, and here one a GPU", low=1)
    wandb: Literal["off", "online", "offline"] = knob("off", "offline is for nodes without a network")
    site: str | None = knob(None, "the file of site settings")

    def __post_init__(self) -> None:
        if isinstance(self.wandb, bool):
            object.__setattr__(self, "wandb", "online" if self.wandb else "off")
        check_fields(self)
        for name in ("train", "eval"):
            if not getattr(self, name):
                raise UserError(f"{name}: a sweep needs one")
        if not (self.grid or self.arms):
            raise UserError("grid: a sweep needs one, or arms")
        evaluation = dict(self.eval or {})  # These two may be given there as well. Only the reports use the contrasts.
        given = {name: getattr(self, name) or evaluation.get(name) or () for name in ("contrasts", "primary")}
        hypotheses = build(Hypotheses, given)
        evaluation.pop("contrasts", None)
        object.__setattr__(self, "contrasts", hypotheses.contrasts)
        object.__setattr__(self, "primary", hypotheses.primary)
        object.__setattr__(self, "eval", evaluation | ({"primary": list(self.primary)} if self.primary else {}))


@dataclass(frozen=True)
class Cell:
    name: str
    labels: dict[str, str]
    """By key of the grid. Its arm's is under `arms`."""
    values: Settings
    """Its whole training config."""

    @property
    def recipe(self) -> str:
        """The name that it shares with its other seeds."""
        return "-".join(label for key, label in self.labels.items() if key != "seed")


def read_sweep(file: str, flags: Mapping[str, object]) -> Sweep:
    """The sweep in a file, with the configs that it names read in, and with the flags on top."""
    values = {"name": Path(file).stem} | read_settings(file)
    path = find_config(file)
    with located(file):
        for name in ("train", "eval"):
            with located(name):
                values[name] = _read_section(values.get(name) or {}, path)
        if values.get(ARMS):
            with located(ARMS):
                values[ARMS] = _with_files_read(convert(values[ARMS], dict), path)
        for name in ("site", "accelerate"):
            if values.get(name):
                values[name] = str(find_config(str(values[name]), path))
        changes = {name: _read_axis_flag(value) if name.startswith("grid.") else value for name, value in flags.items()}
        return build(Sweep, overridden(values, changes))


def _read_section(given: object, sweep_file: Path) -> Settings:
    return extended(_as_mapping(given), (sweep_file,))


def _as_mapping(section: object) -> Settings:
    return {"extends": section} if isinstance(section, str) else tidy_keys(convert(section, dict))


def _with_files_read(arms: Settings, sweep_file: Path) -> dict[str, Settings]:
    """A key with a dot stays as it is, to reach into the mapping that `train` has."""
    read = {}
    for label, given in arms.items():
        with located(str(label)):
            own = _as_mapping(given or {})
            inherited = _read_section(own.pop("extends"), sweep_file) if "extends" in own else {}
            read[label] = inherited | own
    return read


def _read_axis_flag(words: object) -> object:
    """An axis from the command line, read as it would be in the file."""
    if isinstance(words, list):
        return [parse_yaml(word) for word in words]
    value = parse_yaml(str(words))
    return value if isinstance(value, list | dict) else [value]


def cells(sweep: Sweep) -> list[Cell]:
    """A name depends only on the cell's own values, so adding values or reordering the grid renames nothing."""
    grid = tidy_keys(sweep.grid or {})
    with located(ARMS):
        arms = _read_arms(sweep.arms or {}, grid)
    axes = _read_axes(grid | {ARMS: arms} if arms else grid)
    with located("exclude"):
        exclusions = [_read_exclusion(rule, axes) for rule in sweep.exclude or []]
    found = []
    taken = set(_RESERVED_NAMES)
    for chosen in itertools.product(*axes.values()):
        labels = dict(zip(axes, chosen, strict=True))
        if any(_leaves_out(exclusion, labels) for exclusion in exclusions):
            continue
        name = "-".join(chosen)
        if name.lower() in taken:
            raise UserError(f"grid: the name {name!r} is taken; give the values other labels")
        taken.add(name.lower())
        changes = {key: axes[key][label] for key, label in labels.items()}
        arm = cast(Settings, changes.pop(ARMS)) if arms else {}
        found.append(Cell(name, labels, overridden(overridden(sweep.train or {}, arm), changes)))
    if not found:
        raise UserError("exclude: it leaves no cell")
    return found


def contrasts_among(sweep: Sweep, names: Collection[str]) -> list[list[str]]:
    """The pairs of recipes to compare in the report on one base model, whose cells have these `names`."""
    if not sweep.contrasts:
        return []
    recipes = {cell.recipe: cell for cell in cells(sweep)}
    here = {recipe for recipe, cell in recipes.items() if cell.name in names}
    found = []
    with located("contrasts"):
        for arm, control in sweep.contrasts:
            for pair in _pairs(safe_label(arm), safe_label(control), recipes):
                if len(here.intersection(pair)) == 1:
                    raise UserError(f"{' and '.join(pair)} have different base models or prompts, so cannot be paired")
                found += [pair] if here.issuperset(pair) else []
    return found


def _pairs(arm: str, control: str, recipes: Mapping[str, Cell]) -> list[list[str]]:
    """Two labels of one key stand for each two recipes that differ in nothing else."""
    if arm == control:
        raise UserError(f"{arm} cannot be compared with itself")
    if arm in recipes and control in recipes:
        return [[arm, control]]
    labels = {
        name: {key: label for key, label in cell.labels.items() if key != "seed"} for name, cell in recipes.items()
    }
    known = dict.fromkeys([*(label for each in labels.values() for label in each.values()), *recipes])
    for name in (arm, control):
        if name not in known:
            raise unknown("arm", name, known)
    pairs = [
        [name, other]
        for name, own in labels.items()
        for key in own
        if own[key] == arm and recipes.get(other := "-".join((own | {key: control}).values()))
    ]
    if not pairs:
        raise UserError(f"no two cells differ only in that one has {arm} and the other {control}")
    return pairs


def _read_arms(given: Settings, grid: Settings) -> dict[str, Settings]:
    arms = {}
    for label, changes in given.items():
        with located(str(label)):
            arms[label] = tidy_keys(convert(changes, dict))
            for key in arms[label]:
                if key in _SET_BY_SWEEP:
                    raise UserError(f"{key}: the sweep sets it")
                if key in grid:
                    raise UserError(f"{key}: the grid sets it too; take it out of one")
    return arms


def _read_axes(grid: Settings) -> dict[str, Axis]:
    axes = {}
    for key in _in_naming_order(grid):
        with located(f"grid: {key}"):
            axes[key] = _read_axis(key, grid[key])
    size = math.prod(len(axis) for axis in axes.values())
    if size > MOST_CELLS:
        raise UserError(f"grid: it has {size} cells, and the limit is {MOST_CELLS}")
    return axes


def _in_naming_order(grid: Settings) -> list[str]:
    order = [*_NAMED_FIRST, *sorted(grid.keys() - {*_NAMED_FIRST, "seed"}), "seed"]
    return [key for key in order if key in grid]


def _read_axis(key: str, given: object) -> Axis:
    if key in _SET_BY_SWEEP:
        raise UserError("the sweep sets it")
    if not isinstance(given, list | dict) or not given:
        raise UserError(f"expected a list of values, or a mapping from label to value, not {brief(given)}")
    if isinstance(given, dict):
        axis = {safe_label(label): value for label, value in given.items()}
    else:
        axis = {safe_label(label_for(key, value)): value for value in given}
    if len({label.lower() for label in axis}) < len(given):
        raise UserError("two values would get the same label; write them as a mapping from label to value")
    return axis


def _read_exclusion(rule: Settings, axes: Mapping[str, Axis]) -> Exclusion:
    exclusion = {}
    for key, wanted in tidy_keys(rule).items():
        if key not in axes:
            raise unknown("grid key", key, axes)
        exclusion[key] = _matching_labels(key, wanted, axes[key])
    return exclusion


def _matching_labels(key: str, wanted: object, axis: Axis) -> set[str]:
    """A list stands for each of its items, unless it is itself a value of the axis."""
    choices = wanted if isinstance(wanted, list) and wanted not in axis.values() else [wanted]
    matched = set()
    for choice in choices:
        labels = {label for label, value in axis.items() if choice in (label, value)}
        if not labels:
            raise unknown(f"value of {key}", choice, axis)
        matched |= labels
    return matched


def _leaves_out(exclusion: Exclusion, labels: Mapping[str, str]) -> bool:
    return all(labels[key] in excluded for key, excluded in exclusion.items())
