"""Attention over a tree of tokens as one call of flash attention, with no mask and no padding.

The queries of the tree's runs are in place already. Each run's keys are gathered along its whole text, and the kernel
lines its last query up with its last key.
"""

from itertools import accumulate

import torch
from torch import Tensor
from torch.nn.attention.varlen import varlen_attn
from transformers import PreTrainedConfig

from tracegym.models.attention import Attend, Layer
from tracegym.models.tree import TokenTree, gather

_ROUNDING = 0.03  # As a share of a tensor's length.


class FlashAttention:
    """It stands in for `tree.attend`."""

    def __init__(self, tree: TokenTree, dtype: torch.dtype) -> None:
        query_counts = [run.new for run in tree.runs]
        key_counts = [len(run.path) for run in tree.runs]
        self._dtype = dtype
        self._keys = torch.tensor([[node for run in tree.runs for node in run.path]], device=tree.device)
        self._starts = [
            torch.tensor([0, *accumulate(counts)], dtype=torch.int32, device=tree.device)
            for counts in (query_counts, key_counts)
        ]
        self._longest = max(query_counts), max(key_counts)

    def __call__(self, layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        by_head = (query, gather(key, self._keys), gather(value, self._keys))
        query, key, value = (each[0].transpose(0, 1).to(self._dtype).contiguous() for each in by_head)
        query_starts, key_starts = self._starts
        window = (layer.window - 1 if layer.window else -1, 0)
        output = varlen_attn(
            query, key, value, query_starts, key_starts, *self._longest,
            scale=layer.scale, window_size=window, enable_gqa=True,
        )  # fmt: skip
        assert isinstance(output, Tensor)
        return output[None]


def why_no_flash(config: PreTrainedConfig, device: torch.device, dtype: torch.dtype) -> str | None:
    """Try the kernel on this device, with this model's heads, against masked attention in float32."""
    if dtype == torch.float32:
        return "it needs half precision"
    text = config.get_text_config()
    heads = text.num_attention_heads
    key_heads = getattr(text, "num_key_value_heads", None) or heads
    size = getattr(text, "head_dim", None) or text.hidden_size // heads
    tree = TokenTree([[1] * 20, [1] * 20, [1, 1, 2]], [[3] * 150, [3, 3, *[4] * 9], [5] * 40], device)
    nodes = sum(run.new for run in tree.runs)
    generator = torch.Generator().manual_seed(0)
    states = [torch.randn(1, count, nodes, size, generator=generator).to(device) for count in (heads, *[key_heads] * 2)]
    used = sorted({node for path in (*tree.prompt_paths, *tree.predictors) for node in path})

    def output_and_gradients(attend: Attend, window: int | None) -> list[Tensor]:
        query, key, value = inputs = [each.clone().requires_grad_() for each in states]
        output = attend(Layer(0, size**-0.5, window), query, key, value)[:, used].float()
        return [output.detach(), *torch.autograd.grad(output.square().sum(), inputs)]

    for window in (None, 7):
        try:
            found = output_and_gradients(FlashAttention(tree, dtype), window)
        except RuntimeError as error:
            return f"its kernel fails here ({str(error).splitlines()[0]})"
        for one, expected in zip(found, output_and_gradients(tree.attend, window), strict=True):
            if not (one - expected).norm() <= _ROUNDING * expected.norm():
                return "its kernel gives other numbers here than masked attention does"
    return None
