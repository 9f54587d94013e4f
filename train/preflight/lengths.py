"""Check that the prompts of every level leave room for a reply."""

from collections.abc import Mapping
from dataclasses import replace

from tracegym.core.errors import UserError
from tracegym.models.loading import context_length, load_architecture
from tracegym.models.renderer import Renderer
from tracegym.train.config import Config
from tracegym.train.monitoring.messages import log
from tracegym.train.rollouts.ladders import Level

_DRAWS = 32
_CLOSING_TOKENS = 16  # Those that end the thought and the turn.
_SPARE_TOKENS = 2048  # A table may hold a few prompts that are far longer than those that were drawn.


def check_lengths(config: Config, renderer: Renderer) -> int:
    """Refuse a level whose prompts are too long. Return the longest prompt to expect."""
    limits = {"the model's context": context_length(load_architecture(config.base))}
    if config.grpo["use_vllm"]:
        limits["vllm_max_model_length"] = config.grpo["vllm_max_model_length"]
    ladders = list(config.ladders)
    if config.warm_start and config.warm_start.tasks:
        ladders += config.warm_start_ladders()
    _check_something_to_teach(config)
    reply_limit = config.grpo["max_completion_length"]
    budget = config.own.thinking_budget
    return max(
        _check_level(ladder.level_label(level), ladder.levels[level], renderer, limits, reply_limit, budget)
        for ladder in ladders
        for level in ladder.landmarks()
    )


def with_room_for_vllm(config: Config, longest_prompt: int) -> Config:
    """Unless it is given a limit, vLLM wants memory for the model's whole context, which can be 100 times too much."""
    if config.grpo["vllm_max_model_length"] or not config.grpo["use_vllm"]:
        return config
    room = 2 * longest_prompt + _SPARE_TOKENS + config.grpo["max_completion_length"]
    limit = min(room, context_length(load_architecture(config.base)) or room)
    return replace(config, grpo=config.grpo | {"vllm_max_model_length": limit})


def _check_something_to_teach(config: Config) -> None:
    taught = config.warm_start_ladders() if config.warm_start and config.warm_start.target != "own" else []
    teaches_references = config.own.method == "sft" and config.own.target != "own"
    for ladder in [*taught, *(config.ladders if teaches_references else [])]:
        if not all(level.examples()(0).reference_reply() for level in ladder.levels):
            raise UserError(f"{ladder.label} has a scorer but no gold answers, so only GRPO can train on it")


def _check_level(
    label: str, level: Level, renderer: Renderer, limits: Mapping[str, int | None], reply_limit: int, budget: int | None
) -> int:
    problems = list(map(level.examples(), range(_DRAWS)))
    problems[0].problem.read_answer(problems[0].problem.answer)  # A family that cannot is refused now.
    rendered = [renderer.render(example.prompt, example.reference_reply()) for example in problems]
    lengths = sorted(len(each.prompt) for each in rendered)
    expected = 2 * lengths[-1] - lengths[_DRAWS // 2]  # A long run will draw beyond the longest of these few.
    for name, limit in limits.items():
        if limit and expected + reply_limit > limit:
            raise UserError(
                f"{label}: prompts of up to {expected} tokens and max_completion_length "
                f"{reply_limit} do not fit {name} of {limit}; a problem is never cut"
            )
    longest_reply = max(len(each.reply) for each in rendered)
    log.info(
        "%s: prompts of %d to %d tokens, reference replies of up to %d.", label, lengths[0], lengths[-1], longest_reply
    )
    if budget and budget + _CLOSING_TOKENS + longest_reply > reply_limit:
        raise UserError(
            f"{label}: a thought of {budget} tokens leaves no room for a reply of {longest_reply}; "
            f"set max_completion_length to {budget + _CLOSING_TOKENS + longest_reply} or more"
        )
    if longest_reply > reply_limit:
        log.warning("%s: a reference reply does not fit max_completion_length %d.", label, reply_limit)
    return expected
