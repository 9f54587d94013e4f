"""Run replies a token at a time, for training and for evaluation. It suits the models that a tree of tokens does."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import PreTrainedModel

from tracegym.models.attention import Layer, masked_attention, model_inputs
from tracegym.models.tree import TokenTree, gather, padded

_GROWTH = 64  # The cache grows by this many tokens at a time, since most replies end well short of the limit.
_MOST_LOGITS = 2**28


def most_drafted(model: PreTrainedModel) -> int:
    """The tokens of all of a decoder's drafts. Each has logits over the whole vocabulary, and all are held at once."""
    return _MOST_LOGITS // int(model.config.get_text_config().vocab_size)


@dataclass
class _Past:
    """One layer's keys and values, each [rows, heads, tokens, size]."""

    keys: Tensor
    values: Tensor

    @classmethod
    def kept(cls, keys: Tensor, values: Tensor) -> Self:
        """On a CPU, one token attends fastest in float32."""
        dtype = torch.float32 if values.is_cpu else values.dtype
        return cls(keys.to(dtype).contiguous(), values.to(dtype).contiguous())


@dataclass(frozen=True)
class PrefixCache:
    """The tokens that some prompts all begin with, already run. Their keys are kept and read once for all rows."""

    length: int = 0
    layers: dict[int, _Past] = field(default_factory=dict)

    @classmethod
    def compute(cls, model: PreTrainedModel, tokens: Sequence[int], *, even_on_a_gpu: bool = False) -> Self:
        """A `Decoder` on a GPU gets none: one fused kernel for each row beats several small ones."""
        if not tokens or not (even_on_a_gpu or model.device.type == "cpu"):
            return cls()
        tree = TokenTree([tokens], [()], model.device)
        layers = {}

        def attend(layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            layers[layer.number] = _Past.kept(key[:, :, : len(tokens)], value[:, :, : len(tokens)])
            return tree.attend(layer, query, key, value)

        model(**tree.inputs(attend), logits_to_keep=1)
        return cls(len(tokens), layers)

    def prepend(self, layer: Layer, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """The prefix's keys and values, then those of a tree's new tokens, all in the dtype of `value`."""
        key = key.to(value.dtype)
        if not self.length:
            return key, value
        past = self.layers[layer.number]
        return torch.cat([past.keys.to(key.dtype), key], dim=2), torch.cat([past.values.to(value.dtype), value], dim=2)


class Decoder:
    """A branch is a prompt with a reply so far. At first there is one for each distinct prompt.

    Each branch has a slot in the cache, which holds the rest of its prompt, padded on the right, and then its reply.
    A draft of a reply is run in one pass with its prompt. Each of its starts is then a branch too, in the same slot.
    """

    def __init__(
        self,
        model: PreTrainedModel,
        prompts: Sequence[Sequence[int]],
        prefix: PrefixCache,
        drafts: Sequence[Sequence[int]] | None = None,
    ) -> None:
        """Each prompt must begin with the prefix, and be longer. Equal prompts share the last of their drafts."""
        self._model = model
        self._prefix = prefix
        self._layers: dict[int, _Past] = {}
        draft_of = dict(zip(map(tuple, prompts), drafts or [()] * len(prompts), strict=True))
        # A tree runs all but the last token of a reply, so each draft gets one more.
        tree = TokenTree(
            list(draft_of), [[*draft, 0] for draft in draft_of.values()], model.device, known=prefix.length
        )
        paths = [[*path[:-1], *rest] for path, rest in zip(tree.prompt_paths, tree.predictors, strict=True)]
        nodes, _ = padded([path[prefix.length :] for path in paths], model.device)

        def attend(layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            key, value = prefix.prepend(layer, key, value)
            self._layers[layer.number] = _Past.kept(gather(key, nodes), gather(value, nodes))
            return tree.attend(layer, query, key, value)

        ends = torch.tensor([node - prefix.length for nodes in tree.predictors for node in nodes], device=model.device)
        self.logits: Tensor = model(**tree.inputs(attend), logits_to_keep=ends).logits[0]
        """Of each branch's next token."""
        self.drafted: dict[tuple[int, int], int] = {}
        """Where a branch and a token lead to another branch that is already here."""
        self._slots: list[int] = []
        branch_of_prompt = {}
        lengths: list[int] = []
        for slot, (prompt, draft) in enumerate(draft_of.items()):
            branch_of_prompt[prompt] = len(self._slots)
            for branch, token in enumerate(draft, len(self._slots)):
                self.drafted[branch, token] = branch + 1
            self._slots += [slot] * (len(draft) + 1)
            lengths += [len(prompt) - prefix.length + taken for taken in range(len(draft) + 1)]
        self.first_branches = [branch_of_prompt[tuple(prompt)] for prompt in prompts]
        """The branch of each prompt."""
        self._is_real = (torch.arange(nodes.size(1)) < torch.tensor(lengths)[:, None]).to(model.device)
        """For each branch, the places in its slot that hold its tokens."""

    def advance(self, parents: Sequence[int], tokens: Sequence[int]) -> None:
        """Replace the branches by new ones, each of which is one of the old with a token added."""
        self._make_room(len(parents))
        self._move([self._slots[parent] for parent in parents])
        self._is_real = pad(self._is_real[list(parents)], (0, 1), value=True)
        self.drafted = {}
        in_slot_order = sorted(range(len(parents)), key=self._slots.__getitem__)
        is_real = self._is_real[in_slot_order]
        latest = torch.tensor([[tokens[branch]] for branch in in_slot_order], device=self._model.device)
        positions = self._prefix.length + is_real.sum(dim=1, keepdim=True) - 1
        attend = partial(self._attend, is_real)
        self.logits = self._model(**model_inputs(latest, positions, attend)).logits[self._slots, 0]

    def _make_room(self, branches: int) -> None:
        slots, _, length, _ = self._layers[0].keys.shape
        more_slots = max(branches - slots, slots // 2) if branches > slots else 0
        more_tokens = _GROWTH if self._is_real.size(1) == length else 0
        if more_slots or more_tokens:
            for past in self._layers.values():
                past.keys = pad(past.keys, (0, 0, 0, more_tokens, 0, 0, 0, more_slots))
                past.values = pad(past.values, (0, 0, 0, more_tokens, 0, 0, 0, more_slots))

    def _move(self, sources: list[int]) -> None:
        """Give the new branches the first slots. One stays in its parent's slot where it can, so few are copied."""
        free = sorted(set(range(len(sources))) - set(sources))
        source_of_slot: dict[int, int] = {}
        for source in sources:
            can_stay = source < len(sources) and source not in source_of_slot
            source_of_slot[source if can_stay else free.pop()] = source
        self._slots = list(source_of_slot)
        moves = [(slot, source) for slot, source in source_of_slot.items() if slot != source]
        if moves:
            targets, origins = torch.tensor(moves, device=self._model.device).unbind(dim=1)
            for past in self._layers.values():
                past.keys.index_copy_(0, targets, past.keys.index_select(0, origins))
                past.values.index_copy_(0, targets, past.values.index_select(0, origins))

    def _attend(self, is_real: Tensor, layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        rows, length = is_real.shape
        stored = self._layers[layer.number]
        own = _Past(stored.keys[:rows, :, :length], stored.values[:rows, :, :length])
        own.keys[:, :, -1:] = key
        own.values[:, :, -1:] = value
        query = query.to(own.keys.dtype)
        mask = pad(is_real, (self._prefix.length, 0), value=True)[:, None, None]
        if layer.window:
            later_tokens = mask.sum(dim=-1, keepdim=True) - mask.cumsum(dim=-1)
            mask = mask & (later_tokens < layer.window)
        if self._prefix.length:
            output = _attend_with_prefix(query * layer.scale, self._prefix.layers[layer.number], own, mask)
        else:
            output = masked_attention(query, own.keys, own.values, mask, layer.scale)
        return output.to(value.dtype).transpose(1, 2)


def _attend_with_prefix(query: Tensor, prefix: _Past, own: _Past, mask: Tensor) -> Tensor:
    """One softmax over the prefix's keys and the row's own. All rows meet the prefix in one product."""
    rows, heads, _, size = query.shape
    _, key_heads, prefix_length, _ = prefix.keys.shape
    by_row = query.reshape(rows, key_heads, -1, size)
    on_prefix = _times_shared(by_row, prefix.keys[0].mT)
    on_own = by_row @ own.keys.mT
    weights = torch.cat([on_prefix, on_own], dim=-1).where(mask, -torch.inf).softmax(dim=-1)
    output = _times_shared(weights[..., :prefix_length], prefix.values[0]) + weights[..., prefix_length:] @ own.values
    return output.reshape(rows, heads, 1, -1)


def _times_shared(by_row: Tensor, shared: Tensor) -> Tensor:
    """[rows, heads, n, k] times [heads, k, m], without a copy of the second for each row."""
    rows, heads, count, _ = by_row.shape
    product = by_row.transpose(0, 1).reshape(heads, rows * count, -1) @ shared
    return product.view(heads, rows, count, -1).transpose(0, 1)
