"""What is evaluated: the base model, each run's weights, and those that it began from."""

import dataclasses
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from tracegym.core.configs import read_config
from tracegym.core.errors import UserError, brief, unknown, warn
from tracegym.core.runs import Link, RunFolder, Settings, find_weights
from tracegym.core.wordings import wording_of
from tracegym.eval.config import EvalConfig, usual_max_tokens
from tracegym.eval.results.conditions import condition_of
from tracegym.eval.results.paths import file_name
from tracegym.eval.results.records import Origin
from tracegym.eval.results.training_tasks import name_tasks
from tracegym.models.templates import template_in
from tracegym.models.weights import Base, TrainedWeights, Weights, find_by_hash, quantization_in

T = TypeVar("T")


@dataclass(frozen=True)
class Target:
    name: str
    weights: Weights
    """An adapter's base is the one that it was trained on. That has an empty name if the adapter does not say."""
    origin: Origin = field(default_factory=Origin)
    prompt_config: Settings = field(default_factory=dict)
    """How it was prompted and loaded in training, as `prompt_config_of` gives it. Empty if that is not known."""
    run: RunFolder | None = None
    baseline: TrainedWeights | None = None
    """The weights that it began from, unless those were the base model's."""


def prompt_config_of(settings: Settings) -> Settings:
    """The options of an evaluation that follow a run's settings."""
    names = ("chat_template_kwargs", "chat_template", "system_prompt", "thinking_budget")
    prompting = {name: settings.get(name) or None for name in names}
    return prompting | {"quantization": quantization_in(settings)}


def find_trained(entries: Sequence[str]) -> list[Target]:
    """What the entries began from, and then the entries. Each is a run, checkpoint or adapter, or NAME=FOLDER."""
    listed = []
    baselines: dict[str | None, Target] = {}
    for entry in entries:
        name, location = "", entry
        if "=" in entry and not Path(entry).exists():
            name, location = entry.split("=", 1)
        *earlier, target = lineage(Path(location).expanduser(), name)
        listed.append(target)
        baselines |= {_weights_key(each): each for each in earlier}
    for target in listed:  # A baseline that is an entry itself is evaluated once, under that name.
        if target.origin.get("started_from") != _sha256(target):
            baselines.pop(_weights_key(target), None)
    return [*baselines.values(), *listed]


def _weights_key(target: Target) -> str | None:
    return target.weights.trained.key if target.weights.trained else None


def _sha256(target: Target) -> str | None:
    return target.weights.trained.sha256 if target.weights.trained else None


def lineage(path: Path, name: str = "") -> list[Target]:
    """The weights in `path`, after all that they were trained from, the earliest first."""
    folder, run = find_weights(path)
    if run is None:
        return [_read_bare_adapter(TrainedWeights.at(folder, name))]
    checkpoint = None if folder == run.adapter else folder.name
    trained = TrainedWeights.at(folder, name or "-".join(filter(None, [run.path.name, checkpoint])))
    info = run.info()
    settings = info["settings"]
    link = info.get("warm_start") or info.get("start_from")
    origin = Origin(
        run_id=info["id"],
        seed=info.get("seed", settings.get("seed")),
        condition=condition_of(settings, checkpoint),
        started_from=link["sha256"] if link else None,
        trained_tasks=name_tasks(settings["tasks"]),
    )
    if made_of := run.made_of():
        origin["made_of"] = "; ".join(f"{name}: {sha256}" for name, sha256 in sorted(made_of.items()))
    if failure := run.failure():
        origin["training_failure"] = failure
    base = Base(settings["model_name_or_path"], info.get("base_revision"))
    earlier = _began_from(run, link, is_warm_start="warm_start" in info) if link else []
    baseline = earlier[-1].weights.trained if earlier else None
    target = Target(trained.name, Weights(base, trained), origin, prompt_config_of(settings), run, baseline)
    return [*(_as_baseline_of(target, each) for each in earlier), target]


def _read_bare_adapter(adapter: TrainedWeights) -> Target:
    if not adapter.on_top:
        raise UserError(f"{adapter.path} is a whole model, and not an adapter or a run; name it with --model")
    base = Base(adapter.config.get("base_model_name_or_path") or "", adapter.config.get("revision"))
    return Target(adapter.name, Weights(base, adapter))


def _began_from(run: RunFolder, link: Link, *, is_warm_start: bool) -> list[Target]:
    folder = run.follow(link)
    kind = "warm start" if is_warm_start else "weights"
    gone = UserError(f"{run.path} began from the {kind} in {folder}, which is gone or has changed")
    try:
        *earlier, start = lineage(find_by_hash(folder, link["sha256"]) or folder)
    except UserError as error:
        raise (error if "began from" in str(error) else gone) from None
    if _sha256(start) != link["sha256"]:
        raise gone
    if not is_warm_start:
        start = _renamed(start, f"start-{start.name}")
    elif folder.parent == run.path:
        start = _renamed(start, f"{run.path.name}-{start.name}")
    return [*earlier, start]


def _renamed(target: Target, name: str) -> Target:
    """An endpoint serves an adapter under its name."""
    assert target.weights.trained
    weights = Weights(target.weights.base, dataclasses.replace(target.weights.trained, name=name))
    return dataclasses.replace(target, name=name, weights=weights)


def _as_baseline_of(trained: Target, earlier: Target) -> Target:
    """It is asked as the later run is, since the two are compared."""
    weights = Weights(trained.weights.base, earlier.weights.trained)
    return dataclasses.replace(earlier, weights=weights, prompt_config=trained.prompt_config)


def at_each_step(target: Target, wanted: bool | Sequence[int]) -> list[Target]:
    """A finished run's saved weights, and last the run itself, each with its step. Other targets stand alone."""
    run = target.run
    trained = target.weights.trained
    if not (wanted and run and trained) or trained.path != run.adapter or run.is_warm_start:
        return [target]
    last = run.info()["finished_steps"]
    saved = {step: folder for step, folder in run.saved_weights().items() if step < last}
    if not isinstance(wanted, bool):
        reached = {step for step in wanted if step <= last or not run.failure()}
        if absent := sorted(reached - {*saved, last}):
            raise UserError(f"checkpoints: {target.name} has none at step {absent[0]}; it has {brief(list(saved))}")
        saved = {step: folder for step, folder in saved.items() if step in wanted}
    if not saved:
        warn(f"{target.name} has no earlier checkpoint; set save_steps, and keep_weights, when training")
    targets = []
    for step, folder in saved.items():
        name = f"{target.name}-step-{step}"
        weights = Weights(target.weights.base, TrainedWeights.at(folder, name))
        origin = target.origin | {"step": step, "condition": condition_of(run.info()["settings"], folder.name)}
        targets.append(dataclasses.replace(target, name=name, weights=weights, origin=origin))
    return [*targets, dataclasses.replace(target, origin=target.origin | {"step": last})]


def as_trained(config: EvalConfig, trained: Sequence[Target]) -> EvalConfig:
    """Fill in the model, its revision and its prompt config from the runs, which must agree on them."""
    model = _agreed("model", [(each.name, each.weights.base.name) for each in trained if each.weights.base.name])
    if config.chat_template is None:
        trained = [_with_its_template(each, config) for each in trained]
    changes: Settings = {}
    for option in prompt_config_of({}):
        if getattr(config, option) is None:
            values = [(each.name, each.prompt_config[option]) for each in trained if each.prompt_config]
            changes[option] = _agreed(option, values)
    if config.wording is None:
        wordings = [(each.name, _trained_wording(each)) for each in trained]
        changes["wording"] = _agreed("wording", [(name, wording) for name, wording in wordings if wording])
    if config.max_tokens is None:
        runs = [each.run.info()["settings"] for each in trained if each.run]
        changes["max_tokens"] = usual_max_tokens(runs, changes.get("thinking_budget", config.thinking_budget))
    if model and config.model not in (None, model):
        warn(f"the adapters were trained on {model}, but are evaluated on {config.model}")
        changes.pop("chat_template_kwargs", None)  # They are for the other model's template.
        return dataclasses.replace(config, **changes)
    for each in trained:
        if each.run:
            each.weights.base.check_unchanged_since(each.run)
    if config.revision is None:
        revisions = [(each.name, each.weights.base.revision) for each in trained if each.weights.base.revision]
        changes["revision"] = _agreed("revision", revisions)
    return dataclasses.replace(config, model=model or config.model, **changes)


def _trained_wording(target: Target) -> int | None:
    """None if its prompts are the same in every wording, or if it comes from elsewhere. A release has its config."""
    if target.run:
        return wording_of(target.run.info()["settings"])
    trained = target.weights.trained
    if trained and all((trained.path / name).is_file() for name in ("release.json", "training.yaml")):
        return wording_of(read_config(trained.path / "training.yaml"))
    return None


def _with_its_template(target: Target, config: EvalConfig) -> Target:
    """An adapter from elsewhere may have been trained under the template that lies beside it, and not its base's."""
    trained = target.weights.trained
    template = template_in(trained.path) if trained and not target.run else None
    if not template:
        return target
    if config.base_url:
        warn(f"{target.name} has a chat template of its own; see that the server uses it")
        return target
    from tracegym.models.loading import load_tokenizer

    own = target.weights.base
    base = Base(config.model or own.name, config.revision or own.revision, config.trust_remote_code)
    if template == load_tokenizer(base).chat_template:
        return target
    return dataclasses.replace(target, prompt_config=prompt_config_of({"chat_template": template}))


def _agreed(option: str, values: Sequence[tuple[str, T]]) -> T | None:
    """Given each target's name and value, the one value that they have."""
    distinct = {json.dumps(value, sort_keys=True): (name, value) for name, value in values}
    if len(distinct) > 1:
        described = " and ".join(f"{brief(value)} in {name}" for name, value in distinct.values())
        raise UserError(f"the runs differ in {option} ({described}); evaluate them separately")
    return next((value for _, value in distinct.values()), None)


def choose_targets(config: EvalConfig, trained: Sequence[Target]) -> list[Target]:
    """The base model and then the trained ones, or as many of them as the config's `only` names."""
    base = Base(config.model or "", config.revision, config.trust_remote_code)
    targets = [Target(config.name, Weights(base)), *trained]
    names = [target.name for target in targets]
    # Some file systems ignore case.
    for name, count in Counter(file_name(name).lower() for name in names).items():
        if count > 1:
            raise UserError(f"two models would be called {name!r}; name each run, as in NAME=FOLDER")
    for name in config.only:
        if name not in names:
            raise unknown("model", name, names)
    return [target for target in targets if not config.only or target.name in config.only]
