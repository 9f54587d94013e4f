"""A tiny random model of any architecture. It keeps all that shapes the computation, and shrinks only the sizes."""

import string
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, decoders, models

from tracegym.models.loading import is_multimodal, model_class

Shape = dict[str, Any]
"""A model's config, as in its `config.json`."""

_HEADS = 2
_WIDTH = 128
_TEXT_SIZES = {
    "hidden_size": _WIDTH,
    "intermediate_size": _WIDTH,
    "num_attention_heads": _HEADS,
    "num_key_value_heads": 1,
    "sliding_window": 16,  # Shorter than any prompt, so that it matters.
    "initializer_range": 0.1,  # With the usual 0.02, attention is so even that a wrong mask would hardly show.
    "num_experts": 4,
    "num_local_experts": 4,
    "n_routed_experts": 4,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 64,
    "shared_expert_intermediate_size": 64,
    "linear_num_key_heads": _HEADS,
    "linear_num_value_heads": _HEADS,
}
_VISION_SIZES = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "depth": 1,
    "num_attention_heads": 1,
    "num_heads": 1,
}
_FEWEST_LAYERS = 2
_TEMPLATE = (
    "{% for message in messages %}<{{ message.role }}>{{ message.content }}<end>{% endfor %}"
    "{% if add_generation_prompt %}<assistant>{% endif %}"
)


def miniature(architecture: transformers.PreTrainedConfig) -> transformers.PreTrainedModel:
    shape = architecture.to_dict()
    shape.pop("quantization_config", None)
    if is_multimodal(architecture):
        shape["text_config"] = _small_text(shape["text_config"])
        shape["vision_config"] = _resized(
            shape["vision_config"], _VISION_SIZES | {"out_hidden_size": shape["text_config"]["hidden_size"]}
        )
    else:
        shape = _small_text(shape)
    small = type(architecture).from_dict(shape)
    torch.manual_seed(0)
    # The caller has the architecture's class already, so any code of its own is trusted.
    return model_class(small).from_config(small, dtype=torch.float32, trust_remote_code=True)


def save_miniature(
    architecture: transformers.PreTrainedConfig, tokenizer: transformers.PreTrainedTokenizerBase, folder: Path
) -> None:
    transformers.utils.logging.disable_progress_bar()
    model = miniature(architecture)
    model.config.is_random = True  # So it has no thinking that a warm start could spoil.
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def save_standard_miniature(folder: Path) -> None:
    """A Llama with a token for each character, which needs no file from anywhere."""
    special = ["<pad>", "<unk>", "<end>", "<user>", "<assistant>"]
    vocabulary = {piece: number for number, piece in enumerate([*special, *string.printable])}
    characters = Tokenizer(models.BPE(vocabulary, merges=[], unk_token="<unk>"))
    characters.decoder = decoders.Fuse()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=characters,
        chat_template=_TEMPLATE,
        pad_token="<pad>",
        unk_token="<unk>",
        eos_token="<end>",
        extra_special_tokens=["<user>", "<assistant>"],
    )
    tokens = {"pad_token_id": tokenizer.pad_token_id, "eos_token_id": tokenizer.eos_token_id, "bos_token_id": None}
    save_miniature(transformers.LlamaConfig(vocab_size=len(tokenizer), head_dim=64, **tokens), tokenizer, folder)


def _small_text(shape: Shape) -> Shape:
    """A head keeps its size, since that decides which kernels run."""
    small = _resized(_with_few_layers(shape), _TEXT_SIZES)
    if "hidden_size" in shape and not shape.get("head_dim"):
        small["hidden_size"] = _HEADS * shape["hidden_size"] // shape["num_attention_heads"]
    return small


def _with_few_layers(shape: Shape) -> Shape:
    """One layer of each kind. A list with an entry for each layer says how they differ, as `layer_types` does."""
    count = shape.get("num_hidden_layers", 0)
    by_layer = {name: value for name, value in shape.items() if isinstance(value, list) and len(value) == count}
    kinds = list(dict.fromkeys(zip(*by_layer.values(), strict=True)))
    if len(kinds) < _FEWEST_LAYERS:
        kinds *= _FEWEST_LAYERS
    lists = {name: [kind[place] for kind in kinds] for place, name in enumerate(by_layer)}
    return _resized(shape, {"num_hidden_layers": max(len(kinds), _FEWEST_LAYERS)}) | lists


def _resized(shape: Shape, sizes: Shape) -> Shape:
    """A size that the model lacks, or has switched off, stays so."""
    return shape | {name: size for name, size in sizes.items() if shape.get(name)}
