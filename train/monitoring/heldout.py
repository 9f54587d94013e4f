"""Held-out evaluation during training, with the trainer's own sampler. It never looks at the rewards."""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import torch
from accelerate.utils import gather_object
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from tracegym.core.logs import append_log
from tracegym.core.runs import RunFolder
from tracegym.generators.table_free import best_policy
from tracegym.models.renderer import Renderer
from tracegym.replies.registry import reply_format
from tracegym.rewards.verdict import VerdictRecord
from tracegym.train.monitoring.messages import log
from tracegym.train.monitoring.metrics import rates
from tracegym.train.rollouts.group import Completion, Place, Prompt
from tracegym.train.rollouts.judging import Judge
from tracegym.train.rollouts.ladders import Ladder
from tracegym.train.rollouts.sampling import Sampler, sampling_aside

_SAMPLES_PER_LEVEL = 4
_TABLE_FREE = "table_free_proved_rate"
_SHOWN_IN_LOG = ("accuracy", "parse_rate", "proved_rate", _TABLE_FREE)
_SHOWN_IN_WANDB = ("level", "prompt", "response", "answer", "correct", "valid", "proved", "category", "failure")


class SampleRecord(VerdictRecord):
    """A line of `samples.jsonl`."""

    step: int
    level: str
    id: str
    prompt: str
    response: str
    answer: str
    truncated: bool
    # With these, `tracegym verify` reads the line.
    task: str
    problem: Mapping[str, Any]
    reply: str
    finish_reason: str


class HeldOut(TrainerCallback):  # type: ignore[misc]
    def __init__(
        self,
        ladders: Sequence[Ladder],
        renderer: Renderer,
        sampler: Sampler,
        log_row: Callable[[Mapping[str, float]], None],
        *,
        grpo: TrainingArguments,
        problems_per_level: int,
        every: int,
    ) -> None:
        """`grpo` says how to sample, in a supervised run too."""
        self._grpo = grpo
        self._ladders = ladders
        self._judge = Judge(renderer)  # Replies get no help, and run to their end.
        self._sampler = sampler
        self._log_row = log_row
        self._problems_per_level = problems_per_level
        self._every = every

    @cached_property
    def _prompts(self) -> list[Prompt]:
        """The same for every run, seed and step."""
        prompts = []
        for task, ladder in enumerate(self._ladders):
            for level in ladder.landmarks():
                place = Place(task, level, ladder.level_label(level))
                for example in map(ladder.levels[level].examples(split="validation"), range(self._problems_per_level)):
                    prompts.append(Prompt(place, example, self._judge.renderer.render(example.prompt).prompt, []))
        return prompts

    @cached_property
    def _table_free(self) -> dict[str, float]:
        """The best policy's proved rate at each level that asks for steps, and their mean if all levels have one."""
        by_level = {}
        starts = range(0, len(self._prompts), self._problems_per_level)
        for start in starts:
            level = self._prompts[start : start + self._problems_per_level]
            wants_steps = reply_format(level[0].example.reply).has_steps
            if wants_steps and (best := best_policy([prompt.example.problem for prompt in level])):
                by_level[f"{level[0].place.label}/{_TABLE_FREE}"] = best.rate
        if len(by_level) < len(starts):
            return by_level
        return {_TABLE_FREE: statistics.fmean(by_level.values()), **by_level}

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **rest: Any
    ) -> None:
        if state.global_step == 0:
            self._evaluate(args, state, control, rest["model"])

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **rest: Any) -> None:
        if state.global_step % self._every == 0 or state.global_step == state.max_steps:
            self._evaluate(args, state, control, rest["model"])

    def _evaluate(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, model: torch.nn.Module
    ) -> None:
        was_training = model.training
        should_log = control.should_log  # Logging our row clears this.
        model.eval()
        with sampling_aside(self._grpo):  # So that evaluating more or less often leaves the training as it was.
            completions = self._completions(args, state.global_step)
        means = {name: statistics.fmean(values) for name, values in rates(completions).items()} | self._table_free
        self._log_row({f"eval_{name}": mean for name, mean in means.items()})
        model.train(was_training)
        control.should_log = should_log
        shown = ", ".join(f"{name} {means[name]:.3f}" for name in _SHOWN_IN_LOG if name in means)
        log.info("step %d, held out: %s", state.global_step, shown)
        if state.is_world_process_zero:
            self._keep_samples(args, state.global_step, completions)

    def _completions(self, args: TrainingArguments, step: int) -> list[Completion]:
        """One for each prompt, in order."""
        count = len(self._prompts)
        # Every process must sample equally often, so the last round is filled up with repeats.
        filled_count = math.ceil(count / args.world_size) * args.world_size
        own_numbers = range(args.process_index, filled_count, args.world_size)
        batch_size = self._grpo.generation_batch_size // args.world_size
        numbered: list[tuple[int, Completion]] = []
        for start in range(0, len(own_numbers), batch_size):
            numbers = own_numbers[start : start + batch_size]
            prompts = [self._prompts[number % count] for number in numbers]
            samples = self._sampler([self._judge.request(prompt) for prompt in prompts])
            numbered += zip(numbers, self._judge.judge(prompts, samples, step), strict=True)
        by_number = dict(gather_object(numbered))
        return [by_number[number] for number in range(count)]

    def _keep_samples(self, args: TrainingArguments, step: int, completions: Sequence[Completion]) -> None:
        samples = [
            _sample_of(step, prompt, completion)
            for number, (prompt, completion) in enumerate(zip(self._prompts, completions, strict=True))
            if number % self._problems_per_level < _SAMPLES_PER_LEVEL
        ]
        append_log(RunFolder(args.output_dir).samples, samples)
        if "wandb" in args.report_to:
            import wandb

            rows = [[sample.get(column) for column in _SHOWN_IN_WANDB] for sample in samples]
            table = wandb.Table(columns=list(_SHOWN_IN_WANDB), data=rows)
            wandb.log({"eval/samples": table, "train/global_step": step})


def _sample_of(step: int, prompt: Prompt, completion: Completion) -> SampleRecord:
    return SampleRecord(
        step=step,
        level=prompt.place.label,
        id=prompt.example.id,
        prompt=prompt.example.prompt,
        response=completion.text,
        answer=prompt.example.problem.answer,
        truncated=completion.truncated,
        task=prompt.example.task,
        problem=prompt.example.problem.data(),
        reply=prompt.example.reply,
        finish_reason="length" if completion.truncated else "stop",
        **completion.verdict.record(),
    )
