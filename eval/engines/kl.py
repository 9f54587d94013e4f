"""The KL divergence of a trained model from its baseline, along the trained model's own replies."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import torch

from tracegym.eval.engines.engine import Completion, EngineOptions
from tracegym.eval.engines.transformers_engine import TransformersEngine
from tracegym.models.weights import TrainedWeights

_TOKENS_AT_ONCE = 128  # Each has a float for every word of the vocabulary, several times over.


def mean_divergences(
    options: EngineOptions,
    trained: TrainedWeights,
    baseline: TrainedWeights | None,
    replies: Sequence[tuple[str, Completion]],
) -> Iterator[float]:
    """For each prompt and its reply, the mean over the reply's tokens. Each is exact, over the whole vocabulary."""
    options = replace(options, engine="transformers")
    both = [trained, baseline] if baseline else [trained]
    engine = TransformersEngine(options, both)
    # One engine has room for one whole model.
    other = engine if all(each.on_top for each in both) else TransformersEngine(options, both)
    with closing(engine), closing(other):
        for prompt, reply in replies:
            tokens = engine.renderer.as_sampled(prompt, reply.text, ended=reply.finish_reason == "stop")
            yield _mean_kl(engine.reply_logits(tokens, trained), other.reply_logits(tokens, baseline))


def _mean_kl(logits: torch.Tensor, baseline_logits: torch.Tensor) -> float:
    total = 0.0
    for own, other in zip(
        torch.split(logits, _TOKENS_AT_ONCE), torch.split(baseline_logits, _TOKENS_AT_ONCE), strict=True
    ):
        log_probs = own.float().log_softmax(dim=-1)
        baseline_log_probs = other.to(own.device).float().log_softmax(dim=-1)
        total += float((log_probs.exp() * (log_probs - baseline_log_probs)).sum())
    return total / len(logits)
