"""From a checked config to the objects that TRL takes: its arguments and the model."""

import os
from pathlib import Path

import peft
import transformers
import trl
from trl.trainer.utils import create_model_from_path

from tracegym.core.errors import UserError
from tracegym.models.hardware import best_dtype, device_type, is_gpu_without_bfloat16
from tracegym.models.loading import (
    apply_adapter,
    is_multimodal,
    keep_four_bits_plain,
    load_architecture,
    model_class,
    quantizing,
)
from tracegym.models.weights import TrainedWeights, Weights, finding
from tracegym.train.config import Config
from tracegym.train.monitoring.messages import log
from tracegym.train.trl_adapter.options import TrlOptions

_AUTO = ("auto", None)


def weight_dtype(config: Config) -> str:
    """Weights that are trained stay in float32, since bfloat16 would round most small updates away."""
    if config.model["dtype"] in _AUTO and not config.model["use_peft"]:
        return "float32"
    return _computing_dtype(config)


def _computing_dtype(config: Config) -> str:
    return best_dtype() if config.model["dtype"] in _AUTO else str(config.model["dtype"])


def hardware_options(config: Config) -> TrlOptions:
    """The options whose default follows the machine."""
    grpo = config.grpo
    on_cpu = grpo["use_cpu"] or device_type() == "cpu"
    bf16 = grpo["bf16"]
    if bf16 is None:
        bf16 = _computing_dtype(config) == "bfloat16" and not grpo["fp16"]
    if bf16 and not on_cpu and is_gpu_without_bfloat16():
        log.warning("This GPU only emulates bfloat16, which is slow. Set dtype to float16 and fp16 to true.")
    options = {
        "use_cpu": on_cpu,
        "bf16": bf16,
        "dataloader_pin_memory": False,
        # Every LoRA weight gets a gradient, and the search for those that do not breaks activation checkpointing.
        "ddp_find_unused_parameters": grpo["ddp_find_unused_parameters"] or False,
    }
    if on_cpu and config.processes > 1:
        options["ddp_backend"] = grpo["ddp_backend"] or "gloo"
    return options


def _spare_deepspeed_a_compilation() -> None:
    """On a CPU it would spend minutes, and need a C++ compiler, for a kernel that only its inference uses."""
    if os.environ.get("ACCELERATE_USE_DEEPSPEED") == "true" and device_type() == "cpu":
        import deepspeed

        deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False


def grpo_arguments(config: Config) -> trl.GRPOConfig:
    _spare_deepspeed_a_compilation()
    try:
        return trl.GRPOConfig(**config.grpo | hardware_options(config) | {"eval_steps": None})
    except ValueError as error:
        raise UserError(str(error)) from None


def add_adapter(model: transformers.PreTrainedModel, config: Config, checkpoint: Path | None = None) -> peft.PeftModel:
    """A new adapter, into which `checkpoint` could be loaded."""
    try:
        lora = trl.get_peft_config(trl.ModelConfig(**config.model))
        if checkpoint:  # One that 0.1.0 saved adapts a vision tower too.
            lora.exclude_modules = TrainedWeights.at(checkpoint).config.get("exclude_modules")
        elif is_multimodal(model.config):
            lora.exclude_modules = _all_but_the_language_model(model)
        return peft.get_peft_model(model, lora, autocast_adapter_dtype=_adapter_may_be_float32())
    except ValueError as error:
        raise UserError(f"cannot add the LoRA adapter: {error}") from None


def _all_but_the_language_model(model: transformers.PreTrainedModel) -> str:
    """A pattern for the parts that text never passes through, and that so would get no gradient."""
    name = next(name for name, module in model.base_model.named_children() if module is model.get_decoder())
    return rf"{model.base_model_prefix}\.(?!{name}\.).*"


def load_policy(
    config: Config, start: Weights, seed: int, checkpoint: Path | None = None
) -> peft.PeftModel | transformers.PreTrainedModel:
    """The model to train: all of `start`, or its own adapter, or a new one.

    The trainer loads the `checkpoint` into an adapter. A whole model is loaded from it here.
    """
    transformers.utils.logging.disable_progress_bar()
    transformers.set_seed(seed)
    if checkpoint and not config.model["use_peft"]:
        start = Weights(start.base, TrainedWeights.at(checkpoint))
    base, adapter = start.underneath, start.on_top
    with finding(base.name):
        model = create_model_from_path(
            base.name,
            model_class(load_architecture(base), [adapter] if adapter else []),
            dtype=weight_dtype(config),
            attn_implementation=config.model["attn_implementation"],
            **base.source,
            **config.grpo["model_init_kwargs"] or {},
            **{"device_map": None} | quantizing(base, weight_dtype(config)),
        )
    keep_four_bits_plain(model)
    if not config.model["use_peft"]:
        return _wholly_trainable(apply_adapter(model, adapter).merge_and_unload() if adapter else model)
    if adapter is None:
        return add_adapter(model, config, checkpoint)
    return apply_adapter(model, adapter, is_trainable=True, autocast_adapter_dtype=_adapter_may_be_float32())


def _wholly_trainable(model: transformers.PreTrainedModel) -> transformers.PreTrainedModel:
    """But for the parts that text never passes through."""
    vars(model).pop("peft_config", None)  # A merge leaves it behind.
    model.requires_grad_(False)
    model.get_decoder().requires_grad_(True)
    model.get_output_embeddings().requires_grad_(True)
    return model


def _adapter_may_be_float32() -> bool:
    """ZeRO-3 gathers parameters of one type only, so there the adapter keeps the model's."""
    return not transformers.integrations.is_deepspeed_zero3_enabled()
