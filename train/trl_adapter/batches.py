"""Completions as the padded tensors that TRL's loss takes."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
import trl
from torch import Tensor
from trl.trainer.utils import pad

from tracegym.train.rollouts.collector import own_rows
from tracegym.train.rollouts.group import Completion, Group

Batch = dict[str, Any]
"""TRL's tensors by name. It calls the loss mask `tool_mask`, and the mask of padding `completion_mask`."""


class _Row(NamedTuple):
    completion: Completion
    advantages: list[float]


def micro_batches(groups: Sequence[Group], args: trl.GRPOConfig, pad_token: int, *, whole_groups: bool) -> list[Batch]:
    """This process's share of the groups. A tree gains from `whole_groups`, and TRL's own path from like lengths."""
    everyones = [
        _Row(*pair) for group in groups for pair in zip(group.completions, group.token_advantages, strict=True)
    ]
    rows = [everyones[number] for number in own_rows(len(everyones))]
    order = torch.randperm(len(rows)).tolist()  # It is drawn either way, as in TRL, so a seed keeps its run.
    if not whole_groups:
        rows = [rows[number] for number in order]
        if args.gradient_accumulation_steps % args.steps_per_generation == 0:  # Each step then has all the rows.
            rows.sort(key=lambda row: len(row.completion.tokens))
    learned = sum(row.completion.sampled for row in everyones if _is_learned(row.completion, args))
    total = {"num_items_in_batch": torch.tensor(learned, device=args.device)}
    size = args.per_device_train_batch_size
    return [_padded(rows[start : start + size], args, pad_token) | total for start in range(0, len(rows), size)]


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
        "tool_mask": stacked([0] * each.prefilled + [1] * each.sampled for each in completions),
        "advantages": stacked(row.advantages for row in rows),
    }
    if completions[0].log_probs:  # vLLM gives None for a token that it could not score.
        scored = ([math.nan if score is None else score for score in each.log_probs or ()] for each in completions)
        batch["sampling_per_token_logps"] = stacked(scored)
    if completions[0].candidates:
        tables = (pad([torch.tensor(ids) for ids in each.candidates or ()], -1) for each in completions)
        batch["sampling_mask"] = stacked(tables, -1)
    return batch
