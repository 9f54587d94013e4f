"""Read the keys of a config that are TRL's, and refuse the values that cannot work here."""

import dataclasses
import gc
import importlib.util
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from tracegym.core.errors import UserError, require, unknown
from tracegym.core.options import convert
from tracegym.train.trl_adapter.older_keys import INSTEAD

TrlOptions = dict[str, Any]
"""Values by TRL's names for them. TRL's own dataclasses define the names and types."""
_Fields = dict[str, "dataclasses.Field[Any]"]

# Where our default differs from TRL's. Dropout would rule out the shared-prompt path.
_DEFAULTS = {
    "dtype": "auto",
    "use_peft": True,
    "lora_dropout": 0.0,
    "lora_target_modules": ["all-linear"],
    "shuffle_dataset": False,
}

# TRL's options that must keep their default here, each with the reason.
_FIXED = {
    "shuffle_dataset": "the stream is random already, and shuffling would defeat the curriculum",
    "num_train_epochs": "the stream has no end; set max_steps",
    "reward_weights": "give weights in rewards, as in {accuracy: 1, format: 0.1}",
    "resume_from_checkpoint": "to resume, run the same command again",
    "ignore_data_skip": "a resumed run would repeat its problems",
    "save_only_model": "a checkpoint without the optimiser cannot be resumed",
    "save_on_each_node": "the run folder must be on a shared file system",
    "enable_jit_checkpoint": "SIGTERM and SIGUSR1 save a checkpoint already",
    "remove_unused_columns": "the rewards need every column",
    "eval_strategy": "set eval_steps for held-out evaluation",
    "load_best_model_at_end": "the adapter is that of the last step",
    "hub_token": "a config is stored with its run; set HF_TOKEN instead",
    "push_to_hub": "upload the finished adapter folder instead",
    "load_in_8bit": "for QLoRA, set load_in_4bit",
    "bnb_4bit_quant_storage": "QLoRA has not been tested under FSDP, which is what it is for",
    "sync_ref_model": "a reference model that moves is in no checkpoint, so the run could not be resumed",
}

_LOWEST = {
    "max_steps": 1,
    "num_generations": 2,
    "per_device_train_batch_size": 1,
    "gradient_accumulation_steps": 1,
    "lora_r": 1,
    "max_completion_length": 1,
    "seed": 0,
    "learning_rate": 0,
    "lora_dropout": 0,
}
_CHOICES = {
    "loss_type": ("dapo", "grpo", "bnpo", "dr_grpo", "cispo", "sapo", "luspo", "vespo"),
    "scale_rewards": ("group", "batch", "none"),
}
_TRACKERS = {
    "tensorboard": ("tensorboard", "tensorboardX"),
    **{
        name: (name,) for name in ("wandb", "trackio", "mlflow", "comet_ml", "clearml", "swanlab", "neptune", "dvclive")
    },
}
"""The packages that can serve each value of `report_to`."""


@dataclass(frozen=True)
class TrlConfig:
    grpo: TrlOptions
    """Every field of GRPOConfig."""
    model: TrlOptions
    """Every field of ModelConfig."""
    changed: TrlOptions
    """The fields of either that differ from their default."""


def read_trl_config(values: Mapping[str, Any], processes: int, our_keys: Iterable[str]) -> TrlConfig:
    """`our_keys` are only for suggestions."""
    grpo_fields, model_fields = _trl_fields()
    fields = grpo_fields | model_fields
    defaults = {name: _default(field) for name, field in fields.items()} | _DEFAULTS
    changed = {}
    mistakes = {}
    for name, given in values.items():
        if name not in fields:
            mistakes[name] = _unknown_key(name, [*our_keys, *fields])
            continue
        try:
            value = _read_value(given, fields[name])
        except UserError as error:
            mistakes[name] = f"{name}: {error}"
            continue
        if name in _FIXED and value != defaults[name]:
            mistakes[name] = f"{name}: cannot be changed: {_FIXED[name]}"
        elif value != defaults[name]:
            changed[name] = value
    options = defaults | changed
    for name, mistake in _bad_values(options):
        mistakes.setdefault(name, f"{name}: {mistake}")
    _refuse(list(mistakes.values()))
    if options["use_vllm"] and options["vllm_mode"] == "colocate":
        require("vllm", "vllm")
    if options["load_in_4bit"]:
        require("qlora", "bitsandbytes")
    _check_batch(options, processes)
    return TrlConfig(
        grpo={name: options[name] for name in grpo_fields},
        model={name: options[name] for name in model_fields},
        changed=changed,
    )


def _unknown_key(name: str, known: Iterable[str]) -> str:
    return f"{name}: {INSTEAD[name]}" if name in INSTEAD else str(unknown("key", name, known))


def _refuse(mistakes: Sequence[str]) -> None:
    """All at once, since a recipe that was written for another tool has many."""
    if len(mistakes) == 1:
        raise UserError(mistakes[0])
    if mistakes:
        listed = " ".join(f"({number}) {mistake.rstrip('.')}." for number, mistake in enumerate(mistakes, 1))
        raise UserError(f"{len(mistakes)} keys need a change. {listed}")


@cache
def _trl_fields() -> tuple[_Fields, _Fields]:
    require("train", "trl", "peft", "torch")
    gc.disable()  # The import makes a great many objects that last, and the collector would walk them again and again.
    try:
        from trl import GRPOConfig, ModelConfig
    finally:
        gc.freeze()
        gc.enable()
    return _fields_of(GRPOConfig), _fields_of(ModelConfig)


def keys_of_grpo_alone() -> set[str]:
    """Those that supervised training does not have."""
    grpo_fields, _ = _trl_fields()
    from transformers import TrainingArguments

    return grpo_fields.keys() - _fields_of(TrainingArguments).keys()


def _fields_of(cls: type) -> _Fields:
    return {field.name: field for field in dataclasses.fields(cls) if field.init}


def _default(field: "dataclasses.Field[Any]") -> object:
    return field.default_factory() if callable(field.default_factory) else field.default


def _read_value(given: object, field: "dataclasses.Field[Any]") -> object:
    value = convert(given, field.type)
    choices = field.metadata.get("choices")
    if choices and value is not None and value not in choices:
        raise unknown("value", value, map(str, choices))
    return value


def _bad_values(options: TrlOptions) -> Iterator[tuple[str, str]]:
    """Each key, with what is wrong with it."""
    for name in ("model_name_or_path", "output_dir"):
        if not options[name]:
            yield name, f"set it in the config, or with --{name}"
    for name, lowest in _LOWEST.items():
        if options[name] is None or options[name] < lowest:
            yield name, f"must be set to {lowest} or more"
    if options["temperature"] <= 0:
        yield "temperature", "must be above 0, or every reply in a group is the same"
    eval_steps = options["eval_steps"]
    if eval_steps is not None and (eval_steps < 1 or eval_steps % 1):
        yield "eval_steps", "must be a whole number of steps"
    for name, choices in _CHOICES.items():
        if options[name] not in choices:
            yield name, str(unknown("value", options[name], choices))
    if loading := options["model_init_kwargs"]:
        if set(loading) != {"use_kernels"}:
            yield "model_init_kwargs", "it takes only use_kernels; use dtype, model_revision and attn_implementation"
        elif loading["use_kernels"] and not importlib.util.find_spec("kernels"):
            yield "model_init_kwargs", "use_kernels needs a package; run pip install kernels"
    if options["load_in_4bit"] and not options["use_peft"]:
        yield "load_in_4bit", "4-bit weights cannot be trained; set use_peft to true"
    yield from _bad_correction(options)
    for tracker in convert(options["report_to"] or [], list[str]):
        if tracker in _TRACKERS and not any(map(importlib.util.find_spec, _TRACKERS[tracker])):
            yield "report_to", f"{tracker} is not installed; run pip install {_TRACKERS[tracker][0]}"


def filters_tokens(options: TrlOptions) -> bool:
    return bool(options["top_p"] < 1 or options["top_k"] or options["min_p"])


def _bad_correction(options: TrlOptions) -> Iterator[tuple[str, str]]:
    """What the correction for vLLM's log-probabilities cannot allow for."""
    if not (options["use_vllm"] and options["vllm_importance_sampling_correction"]):
        return
    if options["loss_type"] == "vespo" and not options["vllm_importance_sampling_mode"].startswith("token"):
        yield "vllm_importance_sampling_mode", "vespo weighs whole replies itself; set it to token_truncate"
    structure = options["vllm_structured_outputs_regex"] or "structured_outputs" in (options["generation_kwargs"] or {})
    if structure and not filters_tokens(options):
        yield "vllm_importance_sampling_correction", "structured outputs would bias it; set it to false, or set top_k"


def _check_batch(options: TrlOptions, processes: int) -> None:
    """The replies that are sampled at once must make whole groups."""
    if options["generation_batch_size"]:
        key = "generation_batch_size"
        multiplier = 1
    else:
        key = "per_device_train_batch_size"
        multiplier = processes * (options["steps_per_generation"] or options["gradient_accumulation_steps"])
    group = options["num_generations"]
    batch = options[key] * multiplier
    if batch % group == 0:
        return
    sizes = [size for size in range(1, options[key] + group) if size * multiplier % group == 0]
    advice = f"set {key} to {_nearest(sizes, options[key])}"
    groups = [size for size in range(2, batch + 1) if batch % size == 0]
    if groups:
        advice += f", or num_generations to {_nearest(groups, group)}"
    raise UserError(f"a batch of {batch} replies cannot be divided into groups of num_generations {group}; {advice}")


def _nearest(candidates: Iterable[int], wanted: int) -> int:
    return min(candidates, key=lambda candidate: abs(candidate - wanted))
