"""The sampling loop of training and of evaluation: from a decoder's logits to whole replies."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
import transformers
from torch import Tensor

from tracegym.core.errors import UserError
from tracegym.models.cached_decoder import CachedDecoder
from tracegym.models.decoder import Decoder


class NotFinite(UserError):
    def __init__(self) -> None:
        super().__init__("the model's scores are not finite; its weights are damaged, or too large for its dtype")


@dataclass(frozen=True)
class Decoding:
    """How a token is chosen. At temperature 0 it is the likeliest."""

    temperature: float
    top_p: float = 1.0
    top_k: int | None = None
    min_p: float | None = None
    presence_penalty: float = 0.0
    """Taken from the logit of each token that the reply has already."""

    def penalised(self, logits: Tensor, branches: list[int], replies: Sequence[list[int]]) -> Tensor:
        """The rows on one branch have one reply so far."""
        if not self.presence_penalty:
            return logits
        logits = logits.to(torch.float32, copy=True)
        for branch, reply in dict(zip(branches, replies, strict=True)).items():
            logits[branch, list(set(reply))] -= self.presence_penalty
        return logits

    def choose(self, logits: Tensor, branches: list[int], uniforms: Sequence[float]) -> list[int]:
        """A token for each row, from the logits of its branch and a random number from 0 to 1.

        The inverse of the cumulative sum takes one such number a row, where `multinomial` takes one for every token of
        the vocabulary.
        """
        if logits.device.type == "mps":  # It has no float64, without which the sum would lose the rarest tokens.
            logits = logits.cpu()
        distinct, of_row = torch.unique(torch.tensor(branches, device=logits.device), return_inverse=True)
        if not self.temperature:
            tops, tokens = logits[distinct].max(dim=-1)
            return _if_finite(tokens[of_row], tops)
        totals = self._filters(None, logits[distinct].float()).softmax(dim=-1).cumsum(dim=-1, dtype=torch.float64)
        points = totals.new_tensor(uniforms) * totals[:, -1:]
        in_each_branch = torch.searchsorted(totals, points, right=True).clamp(max=totals.size(1) - 1)
        return _if_finite(in_each_branch[of_row, range(len(branches))], totals[:, -1])

    @cached_property
    def _filters(self) -> transformers.LogitsProcessorList:
        """Those that `generate` would apply, in its order."""
        filters = transformers.LogitsProcessorList([transformers.TemperatureLogitsWarper(float(self.temperature))])
        if self.top_k:
            filters.append(transformers.TopKLogitsWarper(self.top_k))
        if self.top_p < 1:
            filters.append(transformers.TopPLogitsWarper(self.top_p))
        if self.min_p:
            filters.append(transformers.MinPLogitsWarper(self.min_p))
        return filters


def _if_finite(tokens: Tensor, scores: Tensor) -> list[int]:
    if not scores.isfinite().all():
        raise NotFinite
    return tokens.tolist()


def decode(
    decoder: Decoder | CachedDecoder,
    decoding: Decoding,
    uniforms: Callable[[list[int]], Sequence[float]],
    is_done: Callable[[int, list[int]], bool],
) -> Iterator[tuple[int, list[int]]]:
    """Each row's number and reply, as it finishes. The row then leaves the batch.

    `uniforms` gives a random number for each of some rows. Rows that agree so far are computed once, and a row that
    draws the next token of its draft finds the logits after it ready.
    """
    replies: list[list[int]] = [[] for _ in decoder.first_branches]
    branch_of_row = dict(enumerate(decoder.first_branches))  # Of the rows whose next logits are ready.
    waiting: dict[int, tuple[int, int]] = {}  # The branch and the new token of each row that needs the model.
    while branch_of_row:
        drawing = branch_of_row
        branch_of_row = {}
        branches = list(drawing.values())
        logits = decoding.penalised(decoder.logits, branches, [replies[row] for row in drawing])
        tokens = decoding.choose(logits, branches, uniforms(list(drawing)))
        for (row, branch), token in zip(drawing.items(), tokens, strict=True):
            replies[row].append(token)
            if is_done(row, replies[row]):
                yield row, replies[row]
            elif (branch, token) in decoder.drafted:
                branch_of_row[row] = decoder.drafted[branch, token]
            else:
                waiting[row] = (branch, token)
        if waiting and not branch_of_row:
            branch_of_row = _advance(decoder, waiting)
            waiting = {}


def _advance(decoder: Decoder | CachedDecoder, waiting: Mapping[int, tuple[int, int]]) -> dict[int, int]:
    """Run each distinct pair of a branch and a token, and give each row its new branch."""
    numbers = {pair: number for number, pair in enumerate(dict.fromkeys(waiting.values()))}
    decoder.advance([parent for parent, _ in numbers], [token for _, token in numbers])
    return {row: numbers[pair] for row, pair in waiting.items()}
