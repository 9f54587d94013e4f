"""The keys that a run of one kind has no use for. A sweep's cells share a config, so they are named, not refused."""

from collections.abc import Iterable

from tracegym.train.start_from import shapes_the_adapter
from tracegym.train.trl_adapter.options import keys_of_grpo_alone

_OURS_FOR_GRPO = ("rewards", "credit", "early_stop", "steps_only", "hints", "corrections", "refill", "failure_patience")
# They set how many problems a step has, how those are put, and how held-out replies are sampled.
_OF_GRPO_IN_SFT_TOO = (
    "num_generations", "num_iterations", "generation_batch_size", "steps_per_generation", "chat_template_kwargs",
    "max_completion_length", "temperature", "top_p", "top_k", "min_p", "trust_remote_code", "router_aux_loss_coef",
)  # fmt: skip


def unused_in_sft(keys: Iterable[str]) -> list[str]:
    of_grpo = keys_of_grpo_alone().difference(_OF_GRPO_IN_SFT_TOO).union(_OURS_FOR_GRPO)
    return [key for key in keys if key in of_grpo]


def unused_without_an_adapter(keys: Iterable[str]) -> list[str]:
    return [key for key in keys if shapes_the_adapter(key)]
