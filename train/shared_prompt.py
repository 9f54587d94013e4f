"""TRL's GRPOTrainer with the fast path: the same loss and the same sampling, with less computed.

It overrides private methods of TRL. tests/train/test_shared_prompt.py guards each of them.
"""

import math
from typing import Any

import torch
from torch import Tensor
from trl import GRPOTrainer
from trl.models.utils import unwrap_model_for_generation
from trl.trainer.utils import split_tensor_dict

from tracegym.train import packing, sampling
from tracegym.train.messages import log
from tracegym.train.scoring import score_replies, why_stock


class SharedPromptTrainer(GRPOTrainer):  # type: ignore[misc]
    def __init__(self, *args: Any, shared_prompt: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        stock = why_stock(self, shared_prompt)
        stock_sampling, every_group = stock or self._why_stock_sampling(), stock or self._why_every_group()
        self.shares_loss, self.shares_sampling, self.skips_flat = (not stock, not stock_sampling, not every_group)
        self._fresh_batch: dict[str, Any] | None = None
        if stock:
            log.info("Using TRL's stock path, because %s.", stock)
            return
        packing.install(self.model)
        log.info(
            "Using the shared-prompt path for the loss%s.",
            f"; not for sampling, because {stock_sampling}" if stock_sampling else " and for sampling",
        )
        log.info("Flat groups are %s.", f"not skipped, because {every_group}" if every_group else "skipped")

    def _why_stock_sampling(self) -> str | None:
        if self.use_vllm:
            return "vLLM samples"
        if self.repetition_penalty != 1:
            return "repetition_penalty is set"
        if self._dist.is_zero3 and not self.args.ds3_gather_for_generation:
            return "ds3_gather_for_generation is false"
        options = ("generation_kwargs", "cache_implementation", "use_transformers_continuous_batching")
        return next((f"{option} is set" for option in options if getattr(self.args, option)), None)

    def _why_every_group(self) -> str | None:
        if self.beta or self._entropy_bonus_enabled:
            return "the KL or entropy term gives them a gradient"
        if self.loss_type == "bnpo" or self.top_entropy_quantile < 1:
            return "bnpo and top_entropy_quantile count their tokens"
        return None

    def _generate_single_turn(self, prompt_ids: list[list[int]], *args: Any, **kwargs: Any) -> Any:
        if not self.shares_sampling:
            return super()._generate_single_turn(prompt_ids, *args, **kwargs)
        checkpointing = self.args.gradient_checkpointing_kwargs
        unwrapped = unwrap_model_for_generation(
            self.model_wrapped, self.accelerator, gradient_checkpointing_kwargs=checkpointing
        )
        with unwrapped as model, torch.no_grad(), self.accelerator.autocast():
            return (sampling.sample(model, prompt_ids, self.generation_config, set(self.eos_token_ids)), None, None)

    def _generate_and_score_completions(self, inputs: list[dict[str, Any]]) -> dict[str, Any]:
        batch: dict[str, Any] = super()._generate_and_score_completions(inputs)
        self._fresh_batch = batch if self.shares_loss and self.model.training else None
        return batch

    def _prepare_inputs(self, generation_batch: Any) -> Any:
        inputs = super()._prepare_inputs(generation_batch)
        if self._fresh_batch is None:
            return inputs
        # TRL shuffles a new batch before it splits it, which would scatter each group over the micro-batches.
        self._buffered_inputs, self._fresh_batch = (
            split_tensor_dict(self._fresh_batch, self.args.steps_per_generation),
            None,
        )
        return self._buffered_inputs[self._step % self.args.steps_per_generation]

    def _compute_loss(self, model: Any, inputs: dict[str, Any]) -> Tensor:
        if not (self.skips_flat and self.model.training):
            return super()._compute_loss(model, inputs)  # type: ignore[no-any-return]
        # A reply with no advantage has no gradient. Masking it leaves the loss's divisor as it was, since
        # that counts rows, or tokens that were counted when the batch was made.
        mask = inputs["completion_mask"] * (inputs["advantages"] != 0)[:, None]
        metrics = self._metrics["train"]
        before = {name: len(values) for name, values in metrics.items()}
        loss: Tensor = super()._compute_loss(model, inputs | {"completion_mask": mask})
        if not self.accelerator.reduce(mask.sum(), reduction="sum"):
            for name, values in metrics.items():  # Means over no tokens would be logged as 0.
                values[before.get(name, 0) :] = [math.nan] * (len(values) - before.get(name, 0))
        return loss

    def _get_per_token_logps_and_entropies(
        self, model: Any, input_ids: Tensor, attention_mask: Tensor, logits_to_keep: int,
        batch_size: int | None = None, compute_entropy: bool = False, **kwargs: Any,
    ) -> tuple[Tensor, Tensor | None, Tensor | None]:  # fmt: skip
        if not self.shares_loss or kwargs.get("sampling_mask") is not None:
            arguments = (model, input_ids, attention_mask, logits_to_keep, batch_size, compute_entropy)
            return super()._get_per_token_logps_and_entropies(*arguments, **kwargs)  # type: ignore[no-any-return]
        size = batch_size or len(input_ids)
        chunks = zip(input_ids.split(size), attention_mask.bool().split(size), strict=True)  # type: ignore[no-untyped-call]
        scores = torch.cat([self._score(model, ids, mask, logits_to_keep) for ids, mask in chunks], dim=1)
        return scores[0], scores[1] if compute_entropy else None, None

    def _score(self, model: Any, ids: Tensor, mask: Tensor, width: int) -> Tensor:
        """Log-probabilities and entropies [2, rows, width] of the last `width` tokens, and 0 where masked."""
        scored = mask[:, -width:]
        rows = scored.any(dim=1).nonzero()[:, 0].tolist()
        ids_here, mask_here = ids.cpu(), mask.cpu()
        # With nothing to score, one token still runs: the other processes wait for this one's gradients.
        prompts = [ids_here[row, :-width][mask_here[row, :-width]].tolist() for row in rows] or [[0]]
        replies = [ids_here[row, -width:][mask_here[row, -width:]].tolist() for row in rows] or [[0]]
        scores = score_replies(self.accelerator, model, prompts, replies)
        return scores.new_zeros(2, *scored.shape).masked_scatter(scored, scores)
