"""Our subclasses of TRL's trainers. Every use of a private member of TRL or its base Trainer is in this file.

Each override hands the work to a module that does not know TRL. tests/train/test_shared_prompt.py guards them.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import datasets
import peft
import torch
import transformers
import trl
from accelerate import Accelerator
from accelerate.utils import gather_object
from torch import Tensor
from trl.models.utils import unwrap_model_for_generation
from trl.trainer.utils import split_tensor_dict

from tracegym.core.chat import conversation
from tracegym.core.runs import RunFolder
from tracegym.models import attention, cpu_layers
from tracegym.rewards.functions import accuracy
from tracegym.train.checkpoints.saving import Checkpoints
from tracegym.train.monitoring.health import MASKED
from tracegym.train.monitoring.messages import log
from tracegym.train.monitoring.tally import batch_metrics
from tracegym.train.rollouts import sampling
from tracegym.train.rollouts.credit import give_credit, groups_of
from tracegym.train.rollouts.divergence import Diverged, NotFinite
from tracegym.train.rollouts.pipeline import Pipeline
from tracegym.train.rollouts.randomness import seed_sampling
from tracegym.train.rollouts.rollout import Question, Rollout
from tracegym.train.rollouts.scoring import Scorer
from tracegym.train.trl_adapter import fast_path
from tracegym.train.trl_adapter.rows import Row, Sampled, as_row

Batch = dict[str, Any]
"""TRL's tensors by name. It calls the loss mask `tool_mask`, and the mask of padding `completion_mask`."""

NOT_TAUGHT = -100
_TORCH_CANNOT_SAMPLE = "probability tensor contains"


def _keep_to_one_gpu(args: transformers.TrainingArguments) -> None:
    """With several in sight of one process, the Trainer would multiply the batch, and split it with DataParallel."""
    if args.n_gpu > 1:
        log.warning("Using 1 of %d GPUs. For all, start with accelerate launch --num_processes.", args.n_gpu)
        args._n_gpu = 1


@contextmanager
def _keeping_precision(model: Any) -> Iterator[None]:
    """On 4-bit weights, TRL would round the adapter to bfloat16, and so lose small updates and exact resumes."""
    is_quantised = getattr(model, "is_loaded_in_4bit", False)
    kept = [(weight, weight.data) for weight in model.parameters() if is_quantised and weight.requires_grad]
    yield
    for weight, data in kept:
        weight.data = data


class _Checkpointed:
    """Mix in before a Trainer, to have it save through `Checkpoints`, and stop at a loss that is not finite."""

    checkpoints: Checkpoints
    accelerator: Accelerator
    model: Any
    state: transformers.TrainerState

    def training_step(self, *args: Any, **kwargs: Any) -> Tensor:
        """The Trainer would log the mean of the earlier losses in its place, and go on."""
        loss: Tensor = super().training_step(*args, **kwargs)  # type: ignore[misc]
        if not self.accelerator.gather(loss.detach().float().reshape(1)).isfinite().all():
            raise Diverged("the loss is", self.state.global_step)
        return loss

    def _get_output_dir(self, trial: object) -> str:
        return str(self.checkpoints.staging)

    def _save_checkpoint(self, model: torch.nn.Module, trial: object) -> None:
        with self.checkpoints.saving(self.state.global_step):
            super()._save_checkpoint(model, trial)  # type: ignore[misc]

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: Any = None) -> None:
        """A whole model was loaded from the checkpoint already. The Trainer would skip weights saved by other names."""
        if isinstance(self.model, peft.PeftModel):
            # When a checkpoint also holds the KL term's reference adapter, transformers restores only that one.
            (model or self.model).load_adapter(resume_from_checkpoint, "default", is_trainable=True)

    def log_row(self, row: Mapping[str, float]) -> None:
        """Log a row as it is, without the training metrics that TRL would add to it and clear."""
        transformers.Trainer.log(self, dict(row))

    def create_model_card(self, *args: object, **kwargs: object) -> None:
        """TRL would write a card into the run folder at each save, with none of the run's results."""


class SupervisedTrainer(_Checkpointed, trl.SFTTrainer):  # type: ignore[misc]
    """SFTTrainer's loss, with the text that prompts have in common computed once."""

    def __init__(self, model: Any, args: trl.SFTConfig, *, shared_prompt: bool, **kwargs: Any) -> None:
        _keep_to_one_gpu(args)
        with _keeping_precision(model):
            super().__init__(model, args, **kwargs)
        self.shares_loss = not fast_path.why_stock_loss(self, shared_prompt)
        if self.shares_loss:
            self.scorer = Scorer(self.accelerator, self.model)

    def sample(self, questions: Sequence[Question], generation: transformers.GenerationConfig) -> list[list[int]]:
        """One reply to each question, outside training."""
        prompts = self.processing_class.pad({"input_ids": [question.tokens.prompt for question in questions]})
        inputs = {name: torch.tensor(rows, device=self.accelerator.device) for name, rows in prompts.items()}
        options = self.args.gradient_checkpointing_kwargs
        unwrapped = unwrap_model_for_generation(
            self.model_wrapped, self.accelerator, gradient_checkpointing_kwargs=options
        )
        with unwrapped as model, torch.no_grad(), self.accelerator.autocast():
            written = model.generate(**inputs, generation_config=generation)[:, inputs["input_ids"].size(1) :]
        is_end = torch.isin(written, torch.tensor(generation.eos_token_id, device=written.device))
        is_padding = is_end.cumsum(dim=1) > is_end.long()
        return [row[~padding].tolist() for row, padding in zip(written, is_padding, strict=True)]

    def compute_loss(
        self, model: torch.nn.Module, inputs: Batch, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        if not self.shares_loss or num_items_in_batch is None:
            return super().compute_loss(model, inputs, return_outputs, num_items_in_batch)
        ids = inputs["input_ids"].cpu()
        in_reply = inputs["labels"].cpu() != NOT_TAUGHT
        in_prompt = inputs["attention_mask"].cpu().bool() & ~in_reply
        prompts = [row[mask].tolist() for row, mask in zip(ids, in_prompt, strict=True)]
        replies = [row[mask].tolist() for row, mask in zip(ids, in_reply, strict=True)]
        log_probs = self.scorer.of_replies(model, prompts, replies).log_probs
        # The count is of every process's tokens, and their gradients are then averaged.
        processes = self.accelerator.num_processes if self.args.average_tokens_across_devices else 1
        return -log_probs.sum() * processes / num_items_in_batch


class SharedPromptTrainer(trl.GRPOTrainer):  # type: ignore[misc]
    """GRPOTrainer's sampling and loss, with less computed. Advantages may be one for each token."""

    def __init__(self, *args: Any, shared_prompt: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        stock_loss = fast_path.why_stock_loss(self, shared_prompt)
        stock_sampling = fast_path.why_stock_sampling(self.args, zero3=self._dist.is_zero3)
        every_group = fast_path.why_every_group(self.args, entropy_bonus=self._entropy_bonus_enabled)
        fast_path.announce(stock_loss, stock_sampling, every_group)
        self.shares_loss = not stock_loss
        self.shares_sampling = self.shares_loss and not stock_sampling
        self.skips_flat = self.shares_loss and not every_group
        if self.shares_loss:
            if self.ref_model is not None:
                attention.install(self.accelerator.unwrap_model(self.ref_model))
            self.scorer = Scorer(self.accelerator, self.model)

    def _generate_single_turn(
        self,
        prompt_ids: list[list[int]],
        *args: Any,
        stop: sampling.Stop | None = None,
        guesses: list[list[int]] | None = None,
        **kwargs: Any,
    ) -> Any:
        """Only our own sampler heeds `stop` and `guesses`."""
        if not self.shares_sampling:
            return super()._generate_single_turn(prompt_ids, *args, **kwargs)
        unwrapped = unwrap_model_for_generation(
            self.model_wrapped, self.accelerator, gradient_checkpointing_kwargs=self.args.gradient_checkpointing_kwargs
        )
        with unwrapped as model, self.accelerator.autocast(), cpu_layers.decoding(model):
            replies = sampling.sample(model, prompt_ids, self.generation_config, set(self.eos_token_ids), stop, guesses)
        return replies, None, None

    def _compute_loss(self, model: torch.nn.Module, inputs: Batch) -> Any:
        advantages = inputs["advantages"]
        if advantages.dim() == 1:
            advantages = advantages[:, None]
        else:  # TRL trims each micro-batch to its longest reply, but leaves the advantages as they were.
            advantages = advantages[:, : inputs["completion_ids"].size(1)]
            inputs = inputs | {"advantages": advantages}
        if not (self.skips_flat and self.model.training):
            return super()._compute_loss(model, inputs)
        # A reply with no advantage has no gradient, so it is treated as padding. That leaves the loss's divisor
        # as it was, since that counts rows, or tokens that were counted when the batch was made.
        is_learned = inputs["completion_mask"] * inputs.get("tool_mask", 1)
        has_gradient = advantages * is_learned != 0
        if fast_path.weighs_tokens_alone(self.args):  # So is the end of a reply, after its last advantage.
            is_needed = has_gradient.flip(1).cumsum(dim=1).flip(1) > 0
        else:
            is_needed = has_gradient.any(dim=1, keepdim=True)
        mask = inputs["completion_mask"] * is_needed
        metrics = self._metrics["train"]
        logged_before = {name: len(values) for name, values in metrics.items()}
        loss = super()._compute_loss(model, inputs | {"completion_mask": mask})
        if not self.accelerator.reduce(mask.sum(), reduction="sum"):
            for name, values in metrics.items():  # Means over no tokens would be logged as 0.
                start = logged_before.get(name, 0)
                values[start:] = [math.nan] * len(values[start:])
        return loss

    def _get_per_token_logps_and_entropies(
        self,
        model: torch.nn.Module,
        input_ids: Tensor,
        attention_mask: Tensor,
        logits_to_keep: int,
        batch_size: int | None = None,
        compute_entropy: bool = False,
        **kwargs: Any,
    ) -> Any:
        if not self.shares_loss or kwargs.get("sampling_mask") is not None:
            return super()._get_per_token_logps_and_entropies(
                model, input_ids, attention_mask, logits_to_keep, batch_size, compute_entropy, **kwargs
            )
        size = batch_size or len(input_ids)
        chunks = [
            self.scorer.of_rows(model, ids, real, logits_to_keep)
            for ids, real in zip(torch.split(input_ids, size), torch.split(attention_mask.bool(), size), strict=True)
        ]
        log_probs = torch.cat([chunk.log_probs for chunk in chunks])
        entropies = torch.cat([chunk.entropies for chunk in chunks]) if compute_entropy else None
        return log_probs, entropies, None


class RolloutTrainer(_Checkpointed, SharedPromptTrainer):
    """GRPO on our rollouts. They are made before TRL sees them, and TRL turns them into tensors and a loss."""

    def __init__(
        self, model: Any, args: trl.GRPOConfig, pipeline: Pipeline, *, shared_prompt: bool, reload: Callable[[], Any]
    ) -> None:
        """`reload` gives a second copy of the model, for the KL term of full fine-tuning. TRL would load the base."""
        model.generation_config.eos_token_id = sorted(pipeline.renderer.end_tokens)
        _keep_to_one_gpu(args)
        own_reference = patch("trl.trainer.grpo_trainer.create_model_from_path", lambda *_, **__: reload())
        with own_reference, _keeping_precision(model):
            super().__init__(
                model=model,
                args=args,
                processing_class=pipeline.renderer.tokenizer,
                reward_funcs=[accuracy] * len(pipeline.reward_weights),  # TRL counts them, and never calls them.
                train_dataset=_problem_numbers(args),
                shared_prompt=shared_prompt,
            )
        self.reward_func_names = list(pipeline.reward_weights)
        if self.use_vllm:
            if pipeline.renderer.stop_text:
                self.vllm_generation.generation_kwargs.setdefault("stop", [pipeline.renderer.stop_text])
            self.vllm_generation.generation_kwargs.setdefault("stop_token_ids", sorted(pipeline.renderer.end_tokens))
            seed_sampling(args)  # vLLM has seeded this process with a number that is the same for every run.
        self.pipeline = pipeline
        self.rollout_func = self._tokens_of_rollouts
        self.checkpoints = Checkpoints(self, RunFolder(Path(args.output_dir)), pipeline.renderer, pipeline)
        self._rollouts: list[Rollout] = []
        self._rows: list[Row] = []
        self._new_batch: Batch | None = None

    def sample(self, questions: Sequence[Question]) -> list[list[int]]:
        """One reply to each question, outside training."""
        return [reply.tokens for reply in self._sample(questions, repeats=1)]

    def has_spent_its_replies(self) -> bool:
        """Replies that are reused over several steps are in no checkpoint, so a save waits until they are spent."""
        return bool(self._step % (self.args.steps_per_generation * self.num_iterations) == 0)

    def _generate_and_score_completions(self, inputs: list[dict[str, int]]) -> Batch:
        """Draw, render, sample, judge, credit."""
        step = self.state.global_step
        questions = self.pipeline.draw([row["number"] for row in inputs], step)
        stop = self.pipeline.stop_rule(questions)
        sampled = self._sample(questions, self.num_generations, stop, self.pipeline.guesses(questions))
        for_rewards = {
            "trainer_state": self.state,
            "log_metric": self._log_metric,
            "log_extra": self._log_completion_extra,
        }
        self._rollouts = self.pipeline.judge(questions, [reply.tokens for reply in sampled], step, **for_rewards)
        self._rows = [
            as_row(rollout, reply, self.eos_token_ids) for rollout, reply in zip(self._rollouts, sampled, strict=True)
        ]
        prompts = [{"prompt": conversation(question.posed.prompt)} for question in questions]
        batch: Batch = super()._generate_and_score_completions(prompts)
        credited = self._credit(batch["advantages"].tolist())
        advantages = torch.zeros(batch["completion_ids"].shape)
        for row, rollout in enumerate(credited):
            advantages[row, : len(rollout.advantages)] = torch.tensor(rollout.advantages)
        self._new_batch = batch | {"advantages": advantages.to(self.accelerator.device)}
        return self._new_batch

    def _sample(
        self,
        questions: Sequence[Question],
        repeats: int,
        stop: sampling.Stop | None = None,
        guesses: list[list[int]] | None = None,
    ) -> list[Sampled]:
        """`repeats` tells a vLLM server that each run of so many questions is one."""
        contexts = [question.tokens.prompt + question.tokens.reply for question in questions]
        try:
            replies, log_probs, candidates = self._generate_single_turn(
                contexts, None, {}, repeats, stop=stop, guesses=guesses
            )
        except (NotFinite, RuntimeError) as error:
            if isinstance(error, NotFinite) or _TORCH_CANNOT_SAMPLE in str(error):
                raise Diverged("the model's scores are", self.state.global_step) from None
            raise
        absent = [None] * len(replies)
        return [Sampled(*parts) for parts in zip(replies, log_probs or absent, candidates or absent, strict=True)]

    def _credit(self, reply_advantages: Sequence[float]) -> list[Rollout]:
        rollouts = [
            replace(rollout, attempt=replace(rollout.attempt, advantage=advantage))
            for rollout, advantage in zip(self._rollouts, reply_advantages, strict=True)
        ]
        groups = list(groups_of(gather_object([rollout.attempt for rollout in rollouts]), self.num_generations))
        for name, values in batch_metrics(groups, self.pipeline, self.state.global_step).items():
            self._metrics["train"][name].extend(values)
        for group in groups:
            self.pipeline.observe(group)
        return give_credit(self.pipeline.credit, rollouts, groups, self.accelerator.process_index * len(rollouts))

    def _compute_loss(self, model: torch.nn.Module, inputs: Batch) -> Any:
        loss = super()._compute_loss(model, inputs)
        changed = self._metrics["train"].get("sampling/frac_modified_importance_sampling_ratio")
        if changed and self.args.vllm_importance_sampling_mode.endswith("mask"):
            self._metrics["train"][MASKED].append(changed[-1])
        return loss

    def _tokens_of_rollouts(self, prompts: object, trainer: object) -> dict[str, Any]:
        """TRL's `rollout_func`."""
        has_log_probs = self._rows[0].log_probs is not None
        return {
            "prompt_ids": [rollout.question.tokens.prompt for rollout in self._rollouts],
            "completion_ids": [row.tokens for row in self._rows],
            "env_mask": [row.loss_mask for row in self._rows],
            "logprobs": [row.log_probs for row in self._rows] if has_log_probs else None,
        }

    def _generate(self, prompts: list[Any]) -> tuple[Any, ...]:
        """A `rollout_func` has no way to return vLLM's candidates, so they are put back here."""
        *before, candidates, extra_fields, images, tool_images = super()._generate(prompts)
        if self._rows[0].candidates is not None:
            candidates = [row.candidates for row in self._rows]
        return (*before, candidates, extra_fields, images, tool_images)

    def _calculate_rewards(
        self, inputs: object, prompts: object, completions: object, completion_ids_list: object
    ) -> Any:
        rewards = [[rollout.attempt.rewards[name] for name in self.reward_func_names] for rollout in self._rollouts]
        return self.accelerator.gather(torch.tensor(rewards, dtype=torch.float32, device=self.accelerator.device))

    def _prepare_inputs(self, generation_batch: Any) -> Any:
        self._new_batch = None
        inputs = super()._prepare_inputs(generation_batch)
        if self._new_batch is None or not self.shares_loss:
            return inputs
        # TRL shuffles a new batch before it splits it, which would scatter each group over the micro-batches.
        self._buffered_inputs = split_tensor_dict(self._new_batch, self.args.steps_per_generation)
        return self._buffered_inputs[self._step % self.args.steps_per_generation]


def _problem_numbers(args: trl.GRPOConfig) -> datasets.Dataset:
    """The data set holds only numbers. The loader reads ahead, and a problem must wait for its level."""
    one_batch_more = problem_count(args) + args.generation_batch_size // args.num_generations
    return datasets.Dataset.from_dict({"number": range(one_batch_more)})


def problem_count(args: trl.GRPOConfig) -> int:
    """In a whole run."""
    batches = args.max_steps * args.gradient_accumulation_steps / (args.steps_per_generation * args.num_iterations)
    return int(math.ceil(batches) * args.generation_batch_size // args.num_generations)
