"""Attention for one new token on a CPU, without copying the keys once for each query head that shares them."""

from typing import Any

from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface

_NAME = "tracegym_folded_sdpa"


def _attention(module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **options: Any) -> Any:
    rows, heads, length, size = query.shape
    if length > 1 or options.get("position_bias") is not None or (mask is not None and mask.size(1) > 1):
        return AttentionInterface()["sdpa"](module, query, key, value, mask, **options)
    folded = query.reshape(rows, key.size(1), -1, size)  # Heads that share keys pass as tokens of one head.
    output = scaled_dot_product_attention(folded, key, value, attn_mask=mask, scale=options.get("scaling"))
    return output.reshape(rows, 1, heads, -1), None


def fold_heads(model: Any) -> None:
    if model.device.type == "cpu" and model.config._attn_implementation == "sdpa" and model.is_backend_compatible():
        AttentionInterface.register(_NAME, _attention)
        AttentionMaskInterface.register(_NAME, AttentionMaskInterface()["sdpa"])
        model.config._attn_implementation = _NAME
