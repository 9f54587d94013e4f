"""The model's log-probabilities of replies, computed on a tree of tokens, for GRPO and for the warm start."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from accelerate import Accelerator
from torch import Tensor
from transformers.utils import ModelOutput

from tracegym.models import attention, fast_layers
from tracegym.models.flash import FlashAttention, why_no_flash
from tracegym.models.tree import TokenTree
from tracegym.train.monitoring.messages import log

_MIXED_PRECISION = {"bf16": torch.bfloat16, "fp16": torch.float16}


class Scores(NamedTuple):
    log_probs: Tensor
    entropies: Tensor


class Scorer:
    def __init__(self, accelerator: Accelerator, model: Any) -> None:
        """It prepares `model` for trees."""
        attention.install(model)
        fast_layers.speed_up_training(model, accelerator.device)
        self._accelerator = accelerator
        self._dtype = _MIXED_PRECISION.get(accelerator.mixed_precision, model.dtype)
        self.uses_flash = False
        if accelerator.device.type == "cuda":
            reason = why_no_flash(model.config, accelerator.device, self._dtype)
            self.uses_flash = reason is None
            if reason:
                log.warning("Long replies will be slow: flash attention is not used, because %s.", reason)

    def of_replies(
        self, model: torch.nn.Module, prompts: Sequence[Sequence[int]], replies: Sequence[Sequence[int]]
    ) -> Scores:
        """The scores of every token of every reply, end to end."""
        device = self._accelerator.device
        tree = TokenTree(prompts, replies, device)
        distinct: dict[tuple[int, int], int] = {}  # A number for each pair of a node and a token that follows it.
        order = []
        for predictors, reply in zip(tree.predictors, replies, strict=True):
            for pair in zip(predictors, reply, strict=True):
                order.append(distinct.setdefault(pair, len(distinct)))
        nodes, labels = torch.tensor(list(distinct), device=device).unbind(dim=1)

        def keep_predictors(module: torch.nn.Module, args: object, output: ModelOutput) -> None:
            output.last_hidden_state = output.last_hidden_state.index_select(1, nodes)

        # The trainer's fused head then scores only those nodes, with its own temperature, scaling and chunking.
        backbone = self._accelerator.unwrap_model(model).get_decoder()
        inputs = tree.inputs(FlashAttention(tree, self._dtype) if self.uses_flash else None)
        with backbone.register_forward_hook(keep_predictors), self._accelerator.autocast():
            output = model(**inputs, shift_labels=labels[None].contiguous(), fused_lm_head=True)
        in_order = torch.tensor(order, device=device)
        log_probs = output.log_probs[0].index_select(0, in_order)
        if output.entropy is None:  # A reference model's head gives none, and none is asked of it.
            return Scores(log_probs, torch.full_like(log_probs, torch.nan))
        return Scores(log_probs, output.entropy[0].index_select(0, in_order))

    def of_rows(self, model: torch.nn.Module, ids: Tensor, real: Tensor, width: int) -> Scores:
        """The scores [rows, width] of the replies in the last `width` columns of a padded batch, and 0 for padding."""
        in_reply = real[:, -width:]
        prompts = []
        replies = []
        for row, is_real in zip(ids.cpu(), real.cpu(), strict=True):
            if is_real[-width:].any():
                prompts.append(row[:-width][is_real[:-width]].tolist())
                replies.append(row[-width:][is_real[-width:]].tolist())
        # With nothing to score, one token still runs: the other processes wait for this one's gradients.
        scores = self.of_replies(model, prompts or [[0]], replies or [[0]])
        return Scores(*(values.new_zeros(in_reply.shape).masked_scatter(in_reply, values) for values in scores))
