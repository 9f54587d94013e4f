"""Run replies a token at a time on transformers' own cache, which suits every model and device."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor
from transformers import Cache, PreTrainedModel


@dataclass(frozen=True)
class Prefix:
    """The tokens that some prompts all begin with, already run through the model."""

    length: int = 0
    cache: Cache | None = None

    @classmethod
    def compute(cls, model: PreTrainedModel, tokens: Sequence[int]) -> Self:
        if not tokens:
            return cls()
        output = model(input_ids=torch.tensor([tokens], device=model.device), use_cache=True, logits_to_keep=1)
        return cls(len(tokens), output.past_key_values)

    def cache_for(self, rows: int) -> Cache | None:
        """A copy for a batch to add to."""
        if self.cache is None:
            return None
        cache = copy.deepcopy(self.cache)
        cache.batch_repeat_interleave(rows)
        return cache


class CachedDecoder:
    """It is used as `Decoder` is. What each prompt has after the prefix is padded on its left."""

    def __init__(
        self, model: PreTrainedModel, prompts: Sequence[Sequence[int]], prefix: Prefix, pad_token: int
    ) -> None:
        longest = max(map(len, prompts))
        tokens = []
        mask = []
        for prompt in prompts:
            rest = prompt[prefix.length :]
            padding = longest - len(prompt)
            tokens.append([pad_token] * padding + list(rest))
            mask.append([1] * prefix.length + [0] * padding + [1] * len(rest))
        self._model = model
        self._mask = torch.tensor(mask, device=model.device)
        self._cache: Any = prefix.cache_for(len(prompts))
        self.first_branches = list(range(len(prompts)))
        self.drafted: dict[tuple[int, int], int] = {}
        self.logits = self._run(tokens)

    def advance(self, parents: Sequence[int], tokens: Sequence[int]) -> None:
        if list(parents) != list(range(len(self._mask))):
            staying = torch.tensor(parents, device=self._model.device)
            self._mask = self._mask[staying]
            self._cache.reorder_cache(staying)
        self._mask = torch.nn.functional.pad(self._mask, (0, 1), value=1)
        self.logits = self._run([[token] for token in tokens])

    def _run(self, tokens: list[list[int]]) -> Tensor:
        """Add these tokens to the cache, and give the logits of each row's next one."""
        positions = (self._mask.cumsum(dim=1) - 1).clamp(min=0)
        output = self._model(
            input_ids=torch.tensor(tokens, device=self._model.device),
            attention_mask=self._mask,
            position_ids=positions[:, -len(tokens[0]) :],
            past_key_values=self._cache,
            use_cache=True,
            logits_to_keep=1,
        )
        self._cache = output.past_key_values
        logits: Tensor = output.logits[:, -1]
        return logits
