"""From a batch of groups to an advantage for each token."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from tracegym.train.rollouts.group import Group
from tracegym.train.rollouts.step_credit import credit_by_step

if TYPE_CHECKING:
    from torch import Tensor

_LEAST_SPREAD = 1e-4


def credit_by_reply(group: Group) -> list[list[float]]:
    """Every token gets the advantage of its whole reply, as in plain GRPO."""
    pairs = zip(group.advantages, group.completions, strict=True)
    return [[advantage] * len(completion.tokens) for advantage, completion in pairs]


CREDIT: dict[str, Callable[[Group], list[list[float]]]] = {"reply": credit_by_reply, "step": credit_by_step}
"""The rules that a config's `credit` can name."""


@dataclass(frozen=True)
class AdvantageOptions:
    """The last two are TRL's, and give TRL's numbers."""

    credit: str = "reply"
    scale_rewards: str = "group"
    multi_objective_aggregation: str = "sum_then_normalize"


def with_advantages(groups: Sequence[Group], options: AdvantageOptions) -> list[Group]:
    """These must be all the groups of a batch, since some scalings go by its spread."""
    pairs = zip(groups, _of_completions(groups, options).tolist(), strict=True)
    scaled = [replace(group, advantages=advantages) for group, advantages in pairs]
    return [replace(group, token_advantages=CREDIT[options.credit](group)) for group in scaled]


def _of_completions(groups: Sequence[Group], options: AdvantageOptions) -> "Tensor":
    import torch

    weights = groups[0].weights
    weighting = torch.tensor(list(weights.values()), dtype=torch.float32)
    table = [[[each.rewards[name] for name in weights] for each in group.completions] for group in groups]
    rewards = torch.tensor(table, dtype=torch.float32)
    if options.multi_objective_aggregation == "normalize_then_sum":
        totals = (_centred(rewards, 1) / _spread(rewards, 1) * weighting).sum(dim=2)
        return _centred(totals, (0, 1)) / _spread(totals, (0, 1))
    totals = (rewards * weighting).sum(dim=2)
    if options.scale_rewards == "none":
        return _centred(totals, 1)
    return _centred(totals, 1) / _spread(totals, 1 if options.scale_rewards == "group" else (0, 1))


def _centred(values: "Tensor", over: int | tuple[int, int]) -> "Tensor":
    return values - values.nanmean(over, keepdim=True)


def _spread(values: "Tensor", over: int | tuple[int, int]) -> "Tensor":
    """The standard deviation, by TRL's own sums, which round otherwise than `std` does."""
    variance = _centred(values, over).square().nanmean(over, keepdim=True)
    count = values.numel() // variance.numel()
    return (variance * (count / (count - 1))).sqrt() + _LEAST_SPREAD
