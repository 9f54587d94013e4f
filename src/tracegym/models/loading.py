"""Load a model's architecture, tokenizer and weights, with one clear message for whatever goes wrong."""

import re
from collections.abc import Sequence
from typing import Any

import peft
import torch
import transformers
from safetensors import SafetensorError

from tracegym.core.errors import UserError, require
from tracegym.models.hardware import device_type
from tracegym.models.templates import set_template
from tracegym.models.weights import Adapter, Base, Weights, finding

_WHOLE_EMBEDDINGS = re.compile(r"(embed_tokens|lm_head|wte)(\.base_layer)?\.weight$")


def load_architecture(base: Base) -> transformers.PreTrainedConfig:
    with finding(base.name):
        return transformers.AutoConfig.from_pretrained(base.name, **base.source)


def context_length(architecture: transformers.PreTrainedConfig) -> int | None:
    """The most tokens of prompt and reply together, if the model says."""
    return getattr(architecture.get_text_config(), "max_position_embeddings", None)


def is_multimodal(architecture: transformers.PreTrainedConfig) -> bool:
    """Whether the language model is wrapped in one that also takes images."""
    is_wrapped = architecture.get_text_config() is not architecture
    return is_wrapped and type(architecture) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING


def model_class(architecture: transformers.PreTrainedConfig, adapters: Sequence[Adapter] = ()) -> Any:
    """The class for training, evaluation and release alike, since an adapter fits only the one that it was made on.

    A multimodal model keeps its wrapper, as it does in vLLM, unless the adapters were made without it.
    """
    if not is_multimodal(architecture):
        return transformers.AutoModelForCausalLM
    names = [name for adapter in adapters for name in adapter.shapes]
    if names and not any("language_model" in name for name in names):
        return transformers.AutoModelForCausalLM
    return transformers.AutoModelForImageTextToText


def load_tokenizer(base: Base, chat_template: str | None = None) -> transformers.PreTrainedTokenizerBase:
    with finding(base.name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(base.name, padding_side="left", **base.source)
    set_template(tokenizer, chat_template)
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return tokenizer


def listed_end_tokens(base: Base) -> list[int]:
    """The tokens that end a reply according to the model's generation config, if it has one."""
    try:
        listed = transformers.GenerationConfig.from_pretrained(base.name, revision=base.revision).eos_token_id
    except OSError:
        return []
    if listed is None:
        return []
    return listed if isinstance(listed, list) else [listed]


def load_base(base: Base, dtype: str, adapters: Sequence[Adapter] = (), **options: Any) -> transformers.PreTrainedModel:
    """The model that `adapters` fit, as yet without them. `options` are further arguments of `from_pretrained`."""
    transformers.utils.logging.disable_progress_bar()
    loader = model_class(load_architecture(base), adapters)
    with finding(base.name):
        model = loader.from_pretrained(base.name, dtype=dtype, **base.source, **options | quantizing(base, dtype))
    keep_four_bits_plain(model)
    return model


def quantizing(base: Base, dtype: str) -> dict[str, Any]:
    """The arguments of `from_pretrained` that load the base in 4 bits, if it is to be."""
    if base.quantization is None:
        return {}
    require("qlora", "bitsandbytes")
    kind, _, nested = base.quantization.partition("-")
    config = transformers.BitsAndBytesConfig(
        load_in_4bit=True,
        bnb_4bit_quant_type=kind,
        bnb_4bit_use_double_quant=bool(nested),
        bnb_4bit_compute_dtype=dtype,
    )
    device = torch.cuda.current_device() if device_type() == "cuda" else device_type()
    return {"quantization_config": config, "device_map": {"": device}}


def keep_four_bits_plain(model: transformers.PreTrainedModel) -> None:
    """On some processors, bitsandbytes repacks a weight once it is used outside training, which ends its gradient."""
    for module in model.modules():
        if hasattr(module, "support_avx512bf16_for_cpu"):
            module.support_avx512bf16_for_cpu = False


def check_vocabulary(model: transformers.PreTrainedModel, adapter: Adapter) -> None:
    size = model.config.get_text_config().vocab_size
    for name, shape in adapter.shapes.items():
        if _WHOLE_EMBEDDINGS.search(name) and shape[0] != size:
            raise UserError(
                f"the adapter in {adapter.path} adds tokens: it has {shape[0]}, and its base model {size}; "
                "merge it into a resized model, and name that folder as the model"
            )


def apply_adapter(model: transformers.PreTrainedModel, adapter: Adapter, **options: Any) -> peft.PeftModel:
    """`options` are further arguments of PEFT's `from_pretrained`."""
    check_vocabulary(model, adapter)
    try:
        return peft.PeftModel.from_pretrained(model, str(adapter.path), **options)
    except (SafetensorError, RuntimeError, ValueError) as error:
        raise UserError(f"the adapter in {adapter.path} is damaged: {str(error)[:200]}") from None


def load_weights(weights: Weights, dtype: str) -> transformers.PreTrainedModel | peft.PeftModel:
    """The model, ready for inference."""
    adapter = weights.on_top
    model = load_base(weights.underneath, dtype, [adapter] if adapter else [])
    if adapter:
        model = apply_adapter(model, adapter)
    return model.eval()
