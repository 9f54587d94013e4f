"""The tokens and the time of a run's training."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tracegym.planning.speed import Speed
from tracegym.planning.work import USUAL_REPLY, Estimate, Work
from tracegym.train.own_replies import TRIES
from tracegym.train.preflight.lengths import LadderLengths, longest
from tracegym.train.preflight.memory import Memory, replies_at_once, size_and_trained_weights
from tracegym.train.rollouts.curriculum import CurriculumOptions
from tracegym.train.rollouts.dataset_tasks import DatasetLevel
from tracegym.train.rollouts.ladders import Ladder

_TOKENS_THAT_END_A_TURN = 2


class _Text(NamedTuple):
    """Tokens of a prompt, of its reference reply, and of a reply that the model writes."""

    prompt: float
    reference: float
    reply: float


def estimate_warm_start(memory: Memory) -> Estimate:
    """`memory` has the run's config, its lengths and its device."""
    config, warm = memory.config, memory.config.warm_start
    assert warm
    run = _Run(memory)
    count = warm.max_steps * warm.per_device_train_batch_size * warm.gradient_accumulation_steps * config.processes
    mean, most = run.texts(config.warm_start_ladders(), memory.lengths.warm_start, warm.curriculum(), warm.max_steps)
    return Estimate(run.supervised(count, mean, warm.target, 1), run.supervised(count, most, warm.target, TRIES))


def estimate_run(memory: Memory, steps: int) -> Estimate:
    """Of its last steps. It expects that no group is flat, so that none is skipped or drawn again."""
    config, grpo = memory.config, memory.config.grpo
    run = _Run(memory)
    mean, most = run.texts(config.ladders, memory.lengths.tasks, config.curriculum, grpo["max_steps"])
    if config.own.method == "sft":
        count, target = steps * config.examples_per_step(), config.own.target
        work = Estimate(run.supervised(count, mean, target, 1), run.supervised(count, most, target, TRIES))
    else:
        batch = replies_at_once(config)
        used = steps * grpo["gradient_accumulation_steps"] * grpo["per_device_train_batch_size"] * config.processes
        count = batch * math.ceil(used / grpo["num_iterations"] / batch)
        work = Estimate(run.rollouts(count, mean, 0), run.rollouts(count, most, config.own.refill))
    if not grpo["eval_steps"]:
        return work
    rounds = math.ceil(steps / grpo["eval_steps"]) + (steps == grpo["max_steps"])
    count = rounds * config.own.eval_problems * sum(map(len, memory.lengths.tasks))
    return work + Estimate(run.sampled(count, mean), run.sampled(count, most))


@dataclass(frozen=True)
class _Run:
    memory: Memory

    @property
    def _speed(self) -> Speed:
        config, device = self.memory.config, self.memory.device
        return Speed(size_and_trained_weights(config)[0], device, device.bytes_per_value(config.model["dtype"]))

    def texts(
        self, ladders: Sequence[Ladder], lengths: Sequence[LadderLengths], curriculum: CurriculumOptions, steps: int
    ) -> tuple[_Text, _Text]:
        """The mean, and the longest."""
        limit = self.memory.config.grpo["max_completion_length"]
        means = [self._mean(ladder, each, curriculum, steps) for ladder, each in zip(ladders, lengths, strict=True)]
        mean = np.average(means, axis=0, weights=[ladder.weight for ladder in ladders])
        prompt, reference = longest(lengths)
        return _Text(*map(float, mean)), _Text(prompt, reference + _TOKENS_THAT_END_A_TURN, limit)

    def _mean(self, ladder: Ladder, lengths: LadderLengths, curriculum: CurriculumOptions, steps: int) -> _Text:
        """An adaptive curriculum is taken to spend as long on each level."""
        config = self.memory.config
        levels = np.arange(len(ladder.levels))
        prompts = np.interp(levels, list(lengths), [each.mean_prompt for each in lengths.values()])
        references = 1 + np.interp(levels, list(lengths), [each.mean_reply for each in lengths.values()])
        replies = np.maximum(references, USUAL_REPLY) if isinstance(ladder.levels[0], DatasetLevel) else references
        limit = config.grpo["max_completion_length"]
        if self.memory.lengths.thinks:
            replies = references + (config.own.thinking_budget or limit)
        shares = np.ones(len(levels))
        if curriculum.kind == "schedule":
            shares = np.clip(steps - levels * curriculum.steps, 0, None).astype(float)
            shares[:-1] = np.minimum(shares[:-1], curriculum.steps)
        return _Text(*np.average([prompts, references, np.minimum(replies, limit)], axis=1, weights=shares))

    def supervised(self, count: int, text: _Text, target: str, tries: int) -> Work:
        reply = text.reply if target == "own" else text.reference
        length = text.prompt + reply
        taught = Work(count, count * length, 0, self._learning(count * length, length))
        return taught + self.sampled(count * tries, text) if target == "own" else taught

    def rollouts(self, count: int, text: _Text, refills: int) -> Work:
        config, grpo = self.memory.config, self.memory.config.grpo
        sharing = grpo["num_generations"] if config.own.shared_prompt else 1
        tokens, length = count * (text.prompt / sharing + text.reply), text.prompt + text.reply
        seconds = grpo["num_iterations"] * self._learning(tokens, length)
        seconds += self._speed.reading(tokens, length) * (bool(grpo["beta"]) + (grpo["num_iterations"] > 1))
        return self.sampled(count * (1 + refills), text, sharing) + Work(seconds=seconds)

    def sampled(self, count: int, text: _Text, sharing: int = 1) -> Work:
        """`sharing` is how many replies have one prompt."""
        config, speed = self.memory.config, self._speed
        at_once = replies_at_once(config) / config.processes
        if room := self.memory.room_for_replies:
            at_once = min(at_once, room / (speed.cache_bytes(text.prompt / sharing + text.reply) or 1))
        engine = "vllm" if config.grpo["use_vllm"] else "transformers"
        seconds = speed.reading(count * text.prompt / sharing, text.prompt)
        seconds += speed.sampling(count, text.prompt, text.reply, at_once, engine)
        return Work(count, count * (text.prompt + text.reply), count * text.reply, seconds)

    def _learning(self, tokens: float, length: float) -> float:
        config = self.memory.config
        checkpointing = bool(config.grpo["gradient_checkpointing"])
        return self._speed.learning(tokens, length, checkpointing=checkpointing, whole=not config.model["use_peft"])
