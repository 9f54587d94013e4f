"""Read a training config and its flags, and refuse what cannot work before any model loads."""

import dataclasses
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

from tracegym.core.errors import UserError, located
from tracegym.core.inputs import tidy_keys
from tracegym.core.made_of import MadeOf, one_hash
from tracegym.core.options import build, check_fields, convert, field_types, knob, non_defaults
from tracegym.core.runs import WARM_START, RunFolder, Settings
from tracegym.core.wordings import FIRST_WORDING, LATEST_WORDING
from tracegym.generators.entries import read_entries
from tracegym.models.renderer import Renderer
from tracegym.models.templates import read_template
from tracegym.models.weights import Base, Weights, quantization_in
from tracegym.rewards.custom import CustomReward
from tracegym.train.proof_defaults import with_proof_defaults
from tracegym.train.rollouts.advantages import CREDIT
from tracegym.train.rollouts.curriculum import CurriculumOptions
from tracegym.train.rollouts.hints import HintOptions
from tracegym.train.rollouts.ladders import Ladder, Level, read_ladders
from tracegym.train.rollouts.options import (
    OFF,
    ON,
    STEP_CREDIT_DEFAULTS,
    Scope,
    check_proofs_are_possible,
    check_step_credit,
    load_custom,
    read_corrections,
    read_early_stop,
    read_hints,
    read_weights,
)
from tracegym.train.rollouts.sft_dataset import Target
from tracegym.train.start_from import Start, refuse_trained_weights_as_model
from tracegym.train.trl_adapter.options import TrlOptions, read_trl_config
from tracegym.train.unused_keys import unused_in_sft, unused_without_an_adapter
from tracegym.train.wordings import (
    earlier_wording,
    have_a_wording,
    in_wording,
    level_in_wording,
    refuse_wording_in,
    wording_setting,
)

if TYPE_CHECKING:
    CreditName = str
else:  # A knob's choices are read from its Literal, which a type checker cannot take from a registry.
    CreditName = Literal[tuple(CREDIT)]

COMPUTING_OPTIONS = ("bf16", "fp16", "tf32", "router_aux_loss_coef")
"""A warm start computes as its run does, so these are part of what it is."""

# Keys that say where a run is kept or how far to take it today, and not what it is.
_NOT_SETTINGS = ("output_dir", "dry_run", "gpu_memory", "warm_start_only", "failure_patience")
_OF_THE_FIRST_WEIGHTS_AND_PROMPTS = ("start_from", "system_prompt", "chat_template", "chat_template_kwargs")
_OF_SAMPLING = ("temperature", "top_p", "top_k", "min_p", "max_completion_length", "thinking_budget", "use_vllm")
_OF_SFT = ("sft_matches", "target")
_SOURCE_DIGITS = 16


@dataclass(frozen=True)
class WarmStart:
    """Supervised steps before GRPO."""

    target: Target = knob("proofs", "teach reference replies, other problems' replies, or the model's own right ones")
    max_steps: int = knob(200, "optimiser steps", low=1)
    learning_rate: float = knob(1e-3, "the peak learning rate, which falls linearly to 0", low=0)
    per_device_train_batch_size: int = knob(16, "problems in each process's batch", low=1)
    gradient_accumulation_steps: int = knob(1, "batches in a step", low=1)
    seed: int | None = knob(None, "unset, the run's seed", low=0, high=2**32 - 1)
    tasks: Any = knob(None, "unset, the run's tasks at all their levels")
    steps_per_level: int | None = knob(None, "go through the levels in order; unset, draw from all", low=1)
    output_dir: str | None = knob(None, "a folder that runs can share; unset, warm_start/ in the run folder")

    def __post_init__(self) -> None:
        check_fields(self)

    def curriculum(self) -> CurriculumOptions:
        return CurriculumOptions("schedule", self.steps_per_level) if self.steps_per_level else CurriculumOptions()


@dataclass(frozen=True)
class OwnOptions:
    """The keys that are ours. Every other key is TRL's."""

    method: Literal["grpo", "sft"] = knob(
        "grpo", "sft teaches the reference replies to the same problems, as a control"
    )
    sft_matches: Literal["problems", "replies"] = knob("problems", "what sft has as many of as GRPO would")
    target: Literal["proofs", "own"] = knob("proofs", "sft teaches reference replies, or the model's own right ones")
    thinking_budget: int | None = knob(None, "close a thought after so many tokens, and let the model answer", low=1)
    start_from: str | None = knob(None, "a run, a checkpoint or an adapter to go on from; it becomes the baseline")
    system_prompt: str | None = knob(None, "put before every prompt, in evaluation too")
    chat_template: str | None = knob(None, "a Jinja file, or plain; unset, the model's own, or plain if it has none")
    wording: int | None = knob(
        None, "of the full prompts; unset, the one it began with, or the latest", low=FIRST_WORDING, high=LATEST_WORDING
    )
    tasks: Any = knob("interval", "a name, or a list of mappings with task, weight, levels and knobs")
    rewards: Any = knob("accuracy", "names or module:function, as a list or a mapping to weights")
    credit: CreditName = knob("reply", "one advantage for a whole reply, or one for each of its steps")
    early_stop: bool | None = knob(None, "stop a reply at its first bad step; unset, wherever step credit allows")
    steps_only: bool = knob(False, "also stop a reply that runs on without a step")
    hints: Any = knob(None, "true, or a mapping: start some replies from a part of the reference proof")
    corrections: Any = knob(
        None, "where the reference step joins a group that fails: taught, all or none; unset, taught if any was"
    )
    refill: int = knob(0, "how often a batch may draw new problems in place of its flat groups", low=0)
    failure_patience: int = knob(40, "steps without signal, or without its skill, that stop a run; 0 never does", low=0)
    curriculum: Any = knob("fixed", "fixed, schedule or adaptive, or a mapping with kind and its settings")
    warm_start: Any = knob(None, "a mapping that asks for supervised steps first")
    eval_problems: int = knob(64, "held-out problems for each task and level, every eval_steps", low=1)
    keep_weights: bool = knob(False, "keep the weights of checkpoints past save_total_limit, for eval --checkpoints")
    shared_prompt: bool = knob(True, "compute each prompt once; false gives TRL's stock path")
    warm_start_only: bool = knob(False, "stop after the warm start, for other runs to share it")
    dry_run: bool = knob(False, "check the config, the lengths and the memory, and load no weights")
    gpu_memory: float | None = knob(None, "GiB on each GPU, for a dry run; unset, this machine's, or else 80", low=1)

    def __post_init__(self) -> None:
        check_fields(self)
        with located("chat_template"):
            object.__setattr__(self, "chat_template", read_template(self.chat_template))


@dataclass(frozen=True)
class Config:
    own: OwnOptions
    start: Start | None
    given_ladders: list[Ladder]
    """As the settings have them, without the wording."""
    given_warm_start_ladders: list[Ladder]
    """Likewise. They are the run's own, unless the warm start names its tasks."""
    wording: int | None
    """None if none was asked for, and no prompt depends on it, here or in the run that this one starts from."""
    rewards: dict[str, float]
    """Each reward's weight. A supervised run has none."""
    custom_rewards: list[CustomReward]
    early_stop: bool
    hints: HintOptions | None
    taught: list[Level]
    """The levels whose proofs the model is shown before this run."""
    corrections: Scope
    curriculum: CurriculumOptions
    warm_start: WarmStart | None
    grpo: TrlOptions
    """Every field of TRL's GRPOConfig."""
    model: TrlOptions
    """Every field of TRL's ModelConfig."""
    settings: Settings
    """What makes this run the run that it is: all that differs from a default, in one spelling."""
    unused: list[str]
    """Keys that were given, and that a run of this kind has no use for."""
    processes: int

    @cached_property
    def ladders(self) -> list[Ladder]:
        return in_wording(self.given_ladders, self.wording)

    @property
    def base(self) -> Base:
        return Base(
            name=self.model["model_name_or_path"],
            revision=self.model["model_revision"],
            trust_remote_code=self.grpo["trust_remote_code"],
            quantization=quantization_in(self.settings),
        )

    def first_weights(self) -> Weights:
        """Those before any training, the warm start's included."""
        return Weights(self.base, self.start.trained if self.start else None)

    @property
    def folder(self) -> RunFolder:
        return RunFolder(self.grpo["output_dir"])

    def renderer(self) -> Renderer:
        return Renderer.load(
            self.base,
            self.grpo["chat_template_kwargs"],
            chat_template=self.own.chat_template,
            system_prompt=self.own.system_prompt,
        )

    def examples_per_step(self) -> int:
        """Under `method: sft`: as many as the problems, or the replies, that GRPO would take in a step."""
        grpo = self.grpo
        replies = grpo["per_device_train_batch_size"] * grpo["gradient_accumulation_steps"]
        uses = grpo["num_iterations"] * (grpo["num_generations"] if self.own.sft_matches == "problems" else 1)
        if replies % uses:
            raise UserError(
                f"sft_matches: each process would have {replies / uses:g} {self.own.sft_matches} a step; "
                f"make per_device_train_batch_size a multiple of {uses}"
            )
        return int(replies // uses * self.processes)

    def with_pinned_model(self) -> Self:
        """The base model at one commit: the one that the run or its warm start began on, even if the branch moved."""
        folders = [self.folder]
        if self.warm_start:
            folders.append(self.warm_start_folder())
        recorded = [folder.info().get("base_revision") for folder in folders if folder.exists()]
        commit = next(filter(None, recorded), None) or self.base.commit()
        return dataclasses.replace(self, model=self.model | {"model_revision": commit})

    def check_folders(self) -> None:
        """Refuse folders that hold other runs."""
        self.check_base()
        self.folder.check(self.run_settings(), self.made_of())
        if self.warm_start:
            self.warm_start_folder().check(self.settings_for_warm_start_folder(), self.warm_start_made_of())

    def check_base(self) -> None:
        for folder in (self.folder, self.warm_start_folder(), self.start.run if self.start else None):
            if folder and folder.exists() and (folder.checkpoints() or folder.is_finished()):
                self.base.check_unchanged_since(folder)

    def uses_of_proofs(self) -> list[str]:
        """The ways in which the model is shown reference proofs. With none, it learns from rewards alone."""
        uses = []
        taught = [task for ladder in self.warm_start_ladders() for task in ladder.levels]
        if self.warm_start and self.warm_start.target == "proofs" and any(task.reply != "answer" for task in taught):
            uses.append("warm_start")
        if self.hints:
            uses.append("hints")
        if self.corrections != "none":
            uses.append("corrections")
        has_steps = any(task.reply != "answer" for each in self.ladders for task in each.levels)
        if self.own.method == "sft" and self.own.target == "proofs" and has_steps:
            uses.append("sft")
        return list(dict.fromkeys([*(self.start.used_proofs() if self.start else ()), *uses]))

    def made_of(self) -> MadeOf:
        rewards = {name: sha256 for reward in self.custom_rewards for name, sha256 in reward.code.items()}
        return self._made_of(self.ladders) | rewards | (self.warm_start_made_of() if self.warm_start else {})

    def warm_start_made_of(self) -> MadeOf:
        return self._made_of(self.warm_start_ladders())

    def _made_of(self, ladders: Sequence[Ladder]) -> MadeOf:
        pieces = {} if self.own.chat_template else self.base.made_of()
        if self.start:
            pieces[f"the weights of start_from (entry {one_hash(self.settings['start_from'])[:6]})"] = (
                self.start.trained.key[:_SOURCE_DIGITS]
            )
        for level in (level for ladder in ladders for level in ladder.levels):
            pieces |= level.made_of()
        return pieces

    def run_settings(self) -> Settings:
        """The number of processes sets the batch, so a run cannot go on with another."""
        rewards = {reward.name: reward.sha256 for reward in self.custom_rewards}
        return self.settings | {"processes": self.processes} | self._sources(self.ladders, rewards)

    def _sources(self, ladders: Sequence[Ladder], rewards: Mapping[str, str]) -> Settings:
        """The pieces of `made_of` that have been part of the settings, and so of a condition's hash, since 0.2.0."""
        hashes: dict[str, str | None] = dict(rewards)
        if self.start:
            hashes["start_from"] = self.start.trained.key
        for ladder in ladders:
            for number, level in enumerate(ladder.levels):
                hashes[ladder.level_label(number)] = level.sha256()
        known = {name: sha256[:_SOURCE_DIGITS] for name, sha256 in hashes.items() if sha256}
        return {"sources": known} if known else {}

    def warm_start_ladders(self) -> list[Ladder]:
        return in_wording(self.given_warm_start_ladders, self.wording)

    def warm_start_folder(self) -> RunFolder:
        return _warm_start_folder(self.warm_start, self.folder)

    def warm_start_settings(self) -> Settings:
        """All that the warm start's adapter depends on. Runs that agree on it can share one."""
        own = _without(non_defaults(self.warm_start), "output_dir", "tasks")
        seed = own.pop("seed", self.grpo["seed"])
        inherited_keys = (*self.model, *_OF_THE_FIRST_WEIGHTS_AND_PROMPTS, *COMPUTING_OPTIONS)
        inherited_keys += _OF_SAMPLING if own.get("target") == "own" else ()
        inherited = {name: value for name, value in self.settings.items() if name in inherited_keys}
        ladders = self.given_warm_start_ladders
        return (
            inherited
            | self._sources(ladders, {})
            | wording_setting(ladders, self.wording)
            | {
                "stage": "warm_start",
                "processes": self.processes,
                "seed": seed,
                "warm_start": own,
                "tasks": [ladder.settings() for ladder in ladders],
            }
        )

    def settings_for_warm_start_folder(self) -> Settings:
        """A warm start that 0.1.0 began does not say in what precision, so it cannot be held to one."""
        settings = self.warm_start_settings()
        folder = self.warm_start_folder()
        if folder.exists() and not folder.info().get("records_precision"):
            return _without(settings, *COMPUTING_OPTIONS)
        return settings


def load_config(given: Mapping[str, Any], processes: int | None = None) -> Config:
    processes = processes or int(os.environ.get("WORLD_SIZE", 1))
    given = with_proof_defaults(given)
    our_keys = list(field_types(OwnOptions))
    asked = OwnOptions(**{name: value for name, value in given.items() if name in our_keys})
    with located("start_from"):
        start = Start(asked.start_from, RunFolder(str(given.get("output_dir")))) if asked.start_from else None
    values = start.inherited() | dict(given) | {"start_from": start.name} if start else dict(given)
    unused = _unused_keys(values, asked)
    values = _without(values, *unused)

    own = OwnOptions(**{name: value for name, value in values.items() if name in our_keys})
    with located("tasks"):
        ladders = _read_tasks(own.tasks)
    with located("rewards"):
        rewards = read_weights(own.rewards) if own.method == "grpo" else {}
        check_proofs_are_possible(rewards, ladders)
        custom_rewards = load_custom(rewards, ladders)
    with located("curriculum"):
        curriculum = _read_curriculum(own.curriculum, ladders)
    with located("warm_start"):
        warm_start = _read_warm_start(own.warm_start)
    warm_start_ladders = read_ladders(warm_start.tasks) if warm_start and warm_start.tasks else ladders
    with located("early_stop"):
        early_stop = read_early_stop(own.early_stop, own.credit, rewards)
    if own.steps_only and own.method == "grpo" and not early_stop:
        raise UserError("steps_only: it stops replies early; set early_stop to true, or steps_only to false")
    with located("hints"):
        hints = read_hints(own.hints, rewards, ladders)
    taught = _taught_levels(start, ladders, warm_start_ladders if warm_start and warm_start.target == "proofs" else [])
    with located("corrections"):
        corrections = read_corrections(own.corrections, rewards, ladders, taught)
    trl_defaults = STEP_CREDIT_DEFAULTS if own.credit == "step" else {}
    theirs = read_trl_config(trl_defaults | _without(values, *our_keys), processes, our_keys)
    all_ladders = [*ladders, *warm_start_ladders]
    run = RunFolder(theirs.grpo["output_dir"])
    earlier = [run, _warm_start_folder(warm_start, run), start.run if start else None]
    wording = own.wording or earlier_wording(earlier) or (LATEST_WORDING if have_a_wording(all_ladders) else None)
    respelt = {
        "tasks": [ladder.settings() for ladder in ladders],
        "rewards": rewards,
        "curriculum": non_defaults(curriculum) or "fixed",
        "warm_start": _warm_start_entry(warm_start) if warm_start else None,
    }
    settings = _without(theirs.changed | non_defaults(own) | respelt, "hints", "corrections", *_NOT_SETTINGS)
    settings = _without(settings, "wording") | wording_setting(all_ladders, wording)
    if corrections != "none":
        settings["corrections"] = corrections
    if hints:
        settings["hints"] = non_defaults(hints) or True
    if start:  # A default that overrules the start's value must be kept, or the run's own config would inherit that.
        options = theirs.grpo | theirs.model | vars(own)
        settings |= {key: options[key] for key in start.inherited() if key in values}
    if not rewards:
        del settings["rewards"]
    config = Config(
        own=own,
        start=start,
        given_ladders=ladders,
        given_warm_start_ladders=warm_start_ladders,
        wording=wording,
        rewards=rewards,
        custom_rewards=custom_rewards,
        early_stop=early_stop,
        hints=hints,
        taught=[level_in_wording(level, wording) for level in taught],
        corrections=corrections,
        curriculum=curriculum,
        warm_start=warm_start,
        grpo=theirs.grpo,
        model=theirs.model,
        settings=json.loads(json.dumps(settings, default=str)),
        unused=[key for key in unused if key in given],
        processes=processes,
    )
    _check_together(config)
    return config


def _read_tasks(given: object) -> list[Ladder]:
    entries = read_entries(given)
    refuse_wording_in(entries)
    return read_ladders(entries)


def _warm_start_folder(warm_start: WarmStart | None, run: RunFolder) -> RunFolder:
    return RunFolder(warm_start.output_dir if warm_start and warm_start.output_dir else run.path / WARM_START)


def _taught_levels(start: Start | None, ladders: Sequence[Ladder], in_warm_start: Sequence[Ladder]) -> list[Level]:
    families = {ladder.settings()["task"] for ladder in ladders}
    earlier = read_ladders([entry for entry in start.taught_tasks() if entry["task"] in families]) if start else []
    return [level for ladder in (*earlier, *in_warm_start) for level in ladder.levels if level.reply != "answer"]


def _unused_keys(values: Mapping[str, Any], own: OwnOptions) -> list[str]:
    unused = unused_in_sft(values) if own.method == "sft" else [key for key in values if key in _OF_SFT]
    if own.target == "own":  # It says who samples the replies.
        unused = [key for key in unused if key != "use_vllm"]
    with located("use_peft"):
        has_an_adapter = convert(values.get("use_peft", True), bool)
    return unused if has_an_adapter else unused + unused_without_an_adapter(values)


def _check_together(config: Config) -> None:
    """Keys that are each sound, and cannot work with each other."""
    with located("model_name_or_path"):
        refuse_trained_weights_as_model(config.base.name)
    if config.start:
        with located("start_from"):
            config.start.check(config.model, config.settings)
    if config.own.credit == "step":
        with located("credit"):
            check_step_credit(config.rewards, config.grpo)
    if config.warm_start:
        with located("warm_start: steps_per_level"):
            config.warm_start.curriculum().check(config.warm_start_ladders())
    if config.own.warm_start_only and not config.warm_start:
        raise UserError("warm_start_only: the config has no warm_start")
    if config.own.method == "sft":
        if config.curriculum.kind == "adaptive":
            raise UserError("curriculum: adaptive follows the rewards, and sft has none; set it to fixed or schedule")
        config.examples_per_step()
    for ladder in config.ladders:
        if config.grpo["eval_steps"] and not all(level.can_be_held_out for level in ladder.levels):
            raise UserError(f"eval_steps: no item of {ladder.label} is held out; give the task held_out: 100, say")


def _read_curriculum(given: object, ladders: Sequence[Ladder]) -> CurriculumOptions:
    is_a_kind = isinstance(given, str) and "{" not in given
    options = build(CurriculumOptions, {"kind": given} if is_a_kind else tidy_keys(convert(given, dict)))
    options.check(ladders)
    return options


def _read_warm_start(given: object) -> WarmStart | None:
    if given in OFF:
        return None
    warm_start = build(WarmStart, {} if given in ON else tidy_keys(convert(given, dict)))
    if warm_start.tasks is None:
        return warm_start
    with located("tasks"):
        ladders = _read_tasks(warm_start.tasks)
    return dataclasses.replace(warm_start, tasks=[ladder.settings() for ladder in ladders])


def _warm_start_entry(warm_start: WarmStart) -> Settings:
    """Without its folder, since folders can move. The adapter's hash identifies it."""
    return {"target": warm_start.target} | _without(non_defaults(warm_start), "output_dir")


def _without(values: Mapping[str, Any], *names: str) -> Settings:
    return {name: value for name, value in values.items() if name not in names}
