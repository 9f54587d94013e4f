"""Evidence that saved weights are the trained ones.

At each save the tensors are read back, and the live model's log-probabilities of a fixed text are stored beside
them. A release is held to those.
"""

from pathlib import Path
from typing import NotRequired, TypedDict

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from transformers import PreTrainedModel

from tracegym.core.errors import UserError
from tracegym.models.renderer import Renderer
from tracegym.models.weights import TrainedWeights

PROBE_PROMPT = "Reply with YES or NO only.\nA meets B. C during B. Is A before C?"
_REPLY = 'YES. {"reasoning":[{"lhs":"A","rel":"before","rhs":"C"}],"final_answer":"YES"}'


class Probe(TypedDict):
    """The record in `probe.json`."""

    ids: list[int]
    log_probs: list[float]
    """Of each token but the first."""
    dtype: str
    mixed_precision: NotRequired[bool]
    """Whether it was computed in a lower precision than `dtype`. Version 0.1.0 did not say."""


@torch.no_grad()
def log_probs(model: PreTrainedModel, ids: list[int]) -> list[float]:
    tokens = torch.tensor([ids], device=model.device)
    scores = model(input_ids=tokens, use_cache=False).logits[0, :-1].float().log_softmax(dim=-1)
    return list(scores.gather(1, tokens[0, 1:, None].to(scores.device))[:, 0].tolist())


def take_probe(model: PreTrainedModel, renderer: Renderer, *, mixed_precision: bool) -> Probe:
    rendered = renderer.render(PROBE_PROMPT, _REPLY)
    ids = rendered.prompt + rendered.reply
    was_training = model.training
    scores = log_probs(model.eval(), ids)
    model.train(was_training)
    dtype = str(model.get_input_embeddings().weight.dtype).removeprefix("torch.")
    return Probe(ids=ids, log_probs=scores, dtype=dtype, mixed_precision=mixed_precision)


def check_adapter(folder: Path, model: PreTrainedModel) -> None:
    """Reopen saved weights: they must have every trained tensor, in its full shape, with finite values."""
    saved = TrainedWeights.at(folder)
    shapes = {}
    try:
        for file in saved.tensor_files():
            for key, tensor in load_file(file).items():
                if not tensor.isfinite().all():
                    raise UserError(
                        f"training diverged: {key} is not finite. Earlier checkpoints are kept; lower learning_rate"
                    )
                shapes[key] = tensor.shape
    except (OSError, SafetensorError) as error:
        raise UserError(f"the adapter saved in {folder} cannot be read: {error}") from None
    # ZeRO-3 holds only a part of each here.
    expected = {name: getattr(weight, "ds_shape", weight.shape) for name, weight in model.named_parameters()}
    saved.check_complete(shapes, expected)
