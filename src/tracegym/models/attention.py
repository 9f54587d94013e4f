"""Our one attention function for transformers. It is `sdpa`, with two faster ways where they apply.

A caller can hand the forward pass an `attend` function, which then does all of the attention: that is how a tree
of tokens is run. And on a CPU, one new token attends without copying the keys once for each head that shares them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel


class Layer(NamedTuple):
    """How one layer of a model attends."""

    number: int
    scale: float
    window: int | None
    """How many of the latest tokens each one sees, itself included. None is all."""


Attend = Callable[[Layer, Tensor, Tensor, Tensor], Tensor]
"""From the query, key and value [batch, heads, tokens, size] to the output [batch, tokens, heads, size]."""

_NAME = "tracegym_sdpa"


def can_install(model: PreTrainedModel) -> bool:
    return model.config._attn_implementation in ("sdpa", _NAME) and bool(model.is_backend_compatible())


def is_installed(model: PreTrainedModel) -> bool:
    return bool(model.config._attn_implementation == _NAME)


def install(model: PreTrainedModel) -> None:
    """Make the model use this attention. What it computes stays the same."""
    AttentionInterface.register(_NAME, _attention)
    AttentionMaskInterface.register(_NAME, AttentionMaskInterface()["sdpa"])
    model.config._attn_implementation = _NAME


def model_inputs(tokens: Tensor, positions: Tensor, attend: Attend) -> dict[str, Any]:
    """The arguments of a forward pass in which `attend` does the attention."""
    # A mask with four dimensions is taken as ready, which stops transformers from building one.
    unused_mask = torch.ones((1, 1, 1, 1), dtype=torch.bool, device=tokens.device)
    return {
        "input_ids": tokens,
        "position_ids": positions,
        "attention_mask": unused_mask,
        "attend": attend,
        "use_cache": False,
    }


def causal_attention(query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
    """Each token attends to itself and those before it. All are [rows, heads, tokens, size]."""
    sharing = query.size(1) // key.size(1)
    if query.device.type != "cpu":  # There, only some kernels take fewer key heads than query heads.
        key = key.repeat_interleave(sharing, dim=1)
        value = value.repeat_interleave(sharing, dim=1)
    return _sdpa(query, key, value, is_causal=True, scale=scale, enable_gqa=query.size(1) != key.size(1))


def masked_attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float | None) -> Tensor:
    """Attention under a mask [rows, 1, queries, keys], or to every key if there is none.

    Query heads that share keys pass as further tokens of one head, so that no key is copied.
    """
    rows, heads, length, size = query.shape
    sharing = heads // key.size(1)
    folded = query.reshape(rows, key.size(1), sharing * length, size)
    if mask is not None and length > 1:
        mask = mask.repeat(1, 1, sharing, 1)
    return _sdpa(folded, key, value, attn_mask=mask, scale=scale).reshape(rows, heads, length, -1)


def _attention(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    attend: Attend | None = None,
    **options: Any,
) -> tuple[Tensor, Tensor | None]:
    if attend is not None:
        layer = Layer(module.layer_idx, options["scaling"], options.get("sliding_window"))  # type: ignore[arg-type]
        return attend(layer, query, key, value), None
    one_token_on_cpu = query.size(2) == 1 and query.device.type == "cpu"
    heads_are_alike = options.get("position_bias") is None and (mask is None or mask.size(1) == 1)
    if one_token_on_cpu and heads_are_alike and not options.get("dropout"):
        return masked_attention(query, key, value, mask, options.get("scaling")).transpose(1, 2), None
    return AttentionInterface()["sdpa"](module, query, key, value, mask, **options)  # type: ignore[no-any-return]


def _sdpa(query: Tensor, key: Tensor, value: Tensor, **options: Any) -> Tensor:
    if query.device.type != "cpu" or not value.requires_grad:
        return scaled_dot_product_attention(query, key, value, **options)
    with torch.autocast("cpu", enabled=False):  # A CPU's backward pass of attention is faster in float32.
        return scaled_dot_product_attention(query.float(), key.float(), value.float(), **options).to(value.dtype)
