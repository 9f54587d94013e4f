"""Measure the prompts and reference replies of every level, and check that they leave room for a reply."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from tracegym.core.errors import UserError
from tracegym.core.thinking import CLOSING_TOKENS
from tracegym.models.loading import context_length, load_architecture
from tracegym.models.renderer import Renderer
from tracegym.train.config import Config
from tracegym.train.monitoring.messages import log
from tracegym.train.rollouts.ladders import Ladder, Level
from tracegym.train.rollouts.options import rewards_proofs

_DRAWS = 32
_SPARE_TOKENS = 2048  # A table may hold a few prompts that are far longer than those that were drawn.


@dataclass(frozen=True)
class LevelLengths:
    """In tokens, from a few of a level's problems. A reply is a reference reply, without its end token."""

    mean_prompt: float
    longest_prompt: int
    """To expect in a long run, which draws beyond the longest of these few."""
    mean_reply: float
    shortest_reply: int
    longest_reply: int


LadderLengths = Mapping[int, LevelLengths]
"""By the number of each landmark."""


@dataclass(frozen=True)
class Lengths:
    tasks: Sequence[LadderLengths]
    warm_start: Sequence[LadderLengths]
    thinks: bool

    @property
    def longest_prompt(self) -> int:
        return longest([*self.tasks, *self.warm_start])[0]


def longest(ladders: Sequence[LadderLengths]) -> tuple[int, int]:
    """Of prompts, and of reference replies."""
    levels = [level for ladder in ladders for level in ladder.values()]
    return max(level.longest_prompt for level in levels), max(level.longest_reply for level in levels)


def check_lengths(config: Config, renderer: Renderer) -> Lengths:
    """Refuse a level whose prompts are too long."""
    limits = {"the model's context": context_length(load_architecture(config.base))}
    if config.grpo["use_vllm"]:
        limits["vllm_max_model_length"] = config.grpo["vllm_max_model_length"]
    _check_something_to_teach(config)

    def measured(ladder: Ladder) -> LadderLengths:
        return {
            level: _check_level(ladder.level_label(level), ladder.levels[level], renderer, limits, config)
            for level in ladder.landmarks()
        }

    tasks = list(map(measured, config.ladders))
    has_own_tasks = config.warm_start and config.warm_start.tasks
    return Lengths(tasks, list(map(measured, config.warm_start_ladders())) if has_own_tasks else tasks, renderer.thinks)


def check_a_proof_fits(config: Config, lengths: Lengths) -> None:
    """A reply that is cut off earns nothing, unless each of its steps gets credit."""
    if not rewards_proofs(config.rewards) or config.own.credit == "step":
        return
    limit = config.grpo["max_completion_length"]
    if all(level.shortest_reply >= limit for ladder in lengths.tasks for level in ladder.values()):
        raise UserError(
            f"max_completion_length: no reference proof fits in {limit} tokens, so no reply would earn anything; "
            f"set it to {longest(lengths.tasks)[1] + 1} or more"
        )


def with_room_for_vllm(config: Config, lengths: Lengths) -> Config:
    """Unless it is given a limit, vLLM wants memory for the model's whole context, which can be 100 times too much."""
    if config.grpo["vllm_max_model_length"] or not config.grpo["use_vllm"]:
        return config
    room = room_for_vllm(config, lengths)
    limit = min(room, context_length(load_architecture(config.base)) or room)
    return replace(config, grpo=config.grpo | {"vllm_max_model_length": limit})


def room_for_vllm(config: Config, lengths: Lengths) -> int:
    room = 2 * lengths.longest_prompt + _SPARE_TOKENS + config.grpo["max_completion_length"]
    return int(config.grpo["vllm_max_model_length"] or room)


def _check_something_to_teach(config: Config) -> None:
    taught = config.warm_start_ladders() if config.warm_start and config.warm_start.target != "own" else []
    teaches_references = config.own.method == "sft" and config.own.target != "own"
    for ladder in [*taught, *(config.ladders if teaches_references else [])]:
        if not all(level.examples()(0).reference_reply() for level in ladder.levels):
            raise UserError(f"{ladder.label} has a scorer but no gold answers, so only GRPO can train on it")


def _check_level(
    label: str, level: Level, renderer: Renderer, limits: Mapping[str, int | None], config: Config
) -> LevelLengths:
    reply_limit = config.grpo["max_completion_length"]
    budget = config.own.thinking_budget
    problems = list(map(level.examples(), range(_DRAWS)))
    problems[0].problem.read_answer(problems[0].problem.answer)  # A family that cannot is refused now.
    rendered = [renderer.render(example.prompt, example.reference_reply()) for example in problems]
    prompts = sorted(len(each.prompt) for each in rendered)
    replies = sorted(len(each.reply) for each in rendered)
    expected = 2 * prompts[-1] - prompts[_DRAWS // 2]
    for name, limit in limits.items():
        if limit and expected + reply_limit > limit:
            raise UserError(
                f"{label}: prompts of up to {expected} tokens and max_completion_length {reply_limit} do not fit "
                f"{name} of {limit}; a problem is never cut, so {_way_out(name, limit - expected)}"
            )
    log.info(
        "%s: prompts of %d to %d tokens, reference replies of up to %d.", label, prompts[0], prompts[-1], replies[-1]
    )
    if budget and budget + CLOSING_TOKENS + replies[-1] > reply_limit:
        raise UserError(
            f"{label}: a thought of {budget} tokens leaves no room for a reply of {replies[-1]}; "
            f"set max_completion_length to {budget + CLOSING_TOKENS + replies[-1]} or more"
        )
    if replies[-1] >= reply_limit:  # Its end token needs a place too.
        log.warning("%s: a reference reply does not fit max_completion_length %d.", label, reply_limit)
    return LevelLengths(fmean(prompts), expected, fmean(replies), replies[0], replies[-1])


def _way_out(name: str, room: int) -> str:
    if name == "vllm_max_model_length":
        return f"set {name} to null, and vLLM gets the room that it needs"
    return f"set max_completion_length to {room} or less" if room > 0 else "leave this level out"
