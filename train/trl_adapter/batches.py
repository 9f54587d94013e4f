"""Completions as the padded tensors that TRL's loss takes."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import torch
import trl
from torch import Tensor
from trl.trainer.utils import pad

from tracegym.train.rollouts.collector import own_rows
from tracegym.train.rollouts.group import Completion, Group

Batch = dict[str, Any]
"""TRL's tensors by name. It calls the loss mask `tool_mask`, and the mask of padding `completion_mask`."""
WEIGHT = "weight"
"""The key of what a micro-batch's loss is multiplied by, where TRL takes a mean over its rows."""
_MEANS_OVER_TOKENS = ("dapo", "cispo", "vespo")


class _Row(NamedTuple):
    completion: Completion
    advantages: list[float]

    @property
    def tokens(self) -> int:
        return len(self.completion.prompt_tokens) + len(self.completion.tokens)


def micro_batches(
    groups: Sequence[Group], args: trl.GRPOConfig, pad_token: int, *, whole_groups: bool, skips_flat: bool = False
) -> list[Batch | None]:
    """This process's share of the groups. A tree gains from `whole_groups`, and TRL's own path from like lengths.

    With `skips_flat`, a step may need fewer micro-batches than it has turns. Its first turns then get None.
    """
    everyones = [
        _Row(*pair) for group in groups for pair in zip(group.completions, group.token_advantages, strict=True)
    ]
    rows = [everyones[number] for number in own_rows(len(everyones))]
    order = torch.randperm(len(rows)).tolist()  # It is drawn either way, as in TRL, so a seed keeps its run.
    learned = sum(row.completion.sampled for row in everyones if _is_learned(row.completion, args))
    total = {"num_items_in_batch": torch.tensor(learned, device=args.device)}
    turns = args.gradient_accumulation_steps
    if skips_flat and args.steps_per_generation % turns == 0 and turns * args.world_size > 1:
        steps = _by_step(everyones, args)
        return [batch and batch | total for step in steps for batch in _filled_by_tokens(step, args, pad_token)]
    if not whole_groups:
        rows = [rows[number] for number in order]
        if turns % args.steps_per_generation == 0:  # Each step then has all the rows.
            rows.sort(key=lambda row: len(row.completion.tokens))
    size = args.per_device_train_batch_size
    return [_padded(rows[start : start + size], args, pad_token) | total for start in range(0, len(rows), size)]


def _by_step(everyones: Sequence[_Row], args: trl.GRPOConfig) -> Iterator[list[_Row]]:
    """The rows that TRL would give each optimiser step, on all processes together."""
    share = len(everyones) // args.world_size
    size = args.per_device_train_batch_size * args.gradient_accumulation_steps
    for start in range(0, share, size):
        yield [row for first in range(start, len(everyones), share) for row in everyones[first : first + size]]


def _filled_by_tokens(step: Sequence[_Row], args: trl.GRPOConfig, pad_token: int) -> Iterator[Batch | None]:
    """The rows that have a gradient, in micro-batches that hold no more tokens than TRL's largest would."""
    size = args.per_device_train_batch_size
    processes = args.world_size
    kept = [row for row in step if any(row.advantages) and _is_learned(row.completion, args)]
    most = size * max(row.tokens for row in step)
    shares = even_shares([row.tokens for row in kept], most, multiple=processes)
    yield from [None] * (args.gradient_accumulation_steps - len(shares) // processes)
    for first in range(0, len(shares), processes):
        # TRL gathers a figure for each row, so all processes need as many.
        count = max(1, *map(len, shares[first : first + processes]))
        own = [kept[number] for number in shares[first + args.process_index]]
        batch = _padded([*own, *[_filler(step[0])] * (count - len(own))], args, pad_token)
        batch["completion_mask"][len(own) :] = 0
        yield batch | {WEIGHT: 1.0 if args.loss_type in _MEANS_OVER_TOKENS else count / size}


def _filler(like: _Row) -> _Row:
    each = like.completion
    first = replace(
        each,
        prompt_tokens=each.prompt_tokens[:1],
        tokens=each.tokens[:1],
        log_probs=each.log_probs and each.log_probs[:1],
        candidates=each.candidates and each.candidates[:1],
    )
    return _Row(first, [0.0])


def even_shares(sizes: Sequence[int], most: int, multiple: int) -> list[range]:
    """Runs of neighbours, as few as keep each sum within `most` and their count a multiple, and as even as can be."""

    def cut(limit: int) -> list[range]:
        starts = [0]
        filled = 0
        for number, size in enumerate(sizes):
            filled += size
            if filled > limit:
                starts.append(number)
                filled = size
        return [range(*ends) for ends in pairwise([*starts, len(sizes)])]

    count = math.ceil(len(cut(most)) / multiple) * multiple
    limits = range(max(sizes, default=0), most + 1)
    shares = cut(limits[bisect_left(limits, True, key=lambda limit: len(cut(limit)) <= count)])
    return shares + [range(0)] * (count - len(shares))


def _is_learned(completion: Completion, args: trl.GRPOConfig) -> bool:
    return not (completion.truncated and args.mask_truncated_completions)


def _padded(rows: Sequence[_Row], args: trl.GRPOConfig, pad_token: int) -> Batch:
    def stacked(lists: Iterable[Any], filler: int = 0, side: str = "right") -> Tensor:
        padded: Tensor = pad([torch.as_tensor(each) for each in lists], filler, side, args.pad_to_multiple_of)
        return padded.to(args.device)

    completions = [row.completion for row in rows]
    batch = {
        "prompt_ids": stacked((each.prompt_tokens for each in completions), pad_token, "left"),
        "prompt_mask": stacked(([1] * len(each.prompt_tokens) for each in completions), side="left"),
        "completion_ids": stacked((each.tokens for each in completions), pad_token),
        "completion_mask": stacked([int(_is_learned(each, args))] * len(each.tokens) for each in completions),
        "tool_mask": stacked(each.loss_mask() for each in completions),
        "advantages": stacked(row.advantages for row in rows),
    }
    if completions[0].log_probs:  # vLLM gives None for a token that it could not score.
        scored = ([math.nan if score is None else score for score in each.log_probs or ()] for each in completions)
        batch["sampling_per_token_logps"] = stacked(scored)
    if completions[0].candidates:
        tables = (pad([torch.tensor(ids) for ids in each.candidates or ()], -1) for each in completions)
        batch["sampling_mask"] = stacked(tables, -1)
    return batch
