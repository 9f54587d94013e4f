"""Our subclasses of TRL's trainers. Only this file and colocation.py use private members of TRL or its base Trainer.

Each override hands the work to a module that does not know TRL. tests/train/test_shared_prompt.py guards them.
"""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

import datasets
import peft
import torch
import transformers
import trl
from accelerate import Accelerator
from torch import Tensor
from torch.utils.data import DataLoader
from trl.models import prepare_deepspeed, prepare_fsdp, unwrap_model_for_generation
from trl.trainer.utils import add_fused_lm_head, redact_secrets, use_adapter

from tracegym.core.chat import Message, conversation
from tracegym.core.runs import RunFolder
from tracegym.models import attention
from tracegym.models.renderer import Renderer
from tracegym.models.sampling import Decoding, NotFinite
from tracegym.train.checkpoints.saving import Checkpoints
from tracegym.train.checkpoints.stopping import StepAbandoned
from tracegym.train.monitoring.health import MASKED, Diverged
from tracegym.train.monitoring.messages import log
from tracegym.train.rollouts.budget import within_budget
from tracegym.train.rollouts.collector import Collector, Rollouts
from tracegym.train.rollouts.sampling import LocalSampler, Request, Sample, Sampler, random_state, seed_sampling
from tracegym.train.rollouts.scoring import Scorer
from tracegym.train.trl_adapter import fast_path
from tracegym.train.trl_adapter.batches import WEIGHT, Batch, micro_batches
from tracegym.train.trl_adapter.colocation import ColocatedVllm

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


def local_sampler(trainer: Any, grpo: trl.GRPOConfig, end_tokens: Collection[int]) -> LocalSampler:
    """`grpo` says how to sample, in a supervised run too."""

    @contextmanager
    def ready() -> Iterator[Any]:
        options = {"gradient_checkpointing_kwargs": trainer.args.gradient_checkpointing_kwargs}
        unwrapped = unwrap_model_for_generation(trainer.model_wrapped, trainer.accelerator, **options)
        with unwrapped as model, trainer.accelerator.autocast():
            yield model

    decoding = Decoding(grpo.temperature, grpo.top_p, grpo.top_k, grpo.min_p)
    return LocalSampler(ready, decoding, grpo.max_completion_length, end_tokens, uses_tree=trainer.shares_loss)


class _Checkpointed:
    """Mix in before a Trainer, to have it save through `Checkpoints`, and stop at a loss that is not finite."""

    checkpoints: Checkpoints
    accelerator: Accelerator
    model: Any
    state: transformers.TrainerState
    is_overdue: Callable[[], bool] = staticmethod(lambda: False)
    """Whether the step that is under way should be given up."""

    def give_up_if_overdue(self) -> None:
        """All processes do, or none."""
        if self.accelerator.gather(torch.tensor([int(self.is_overdue())], device=self.accelerator.device)).any():
            raise StepAbandoned

    def mark(self) -> Callable[[], None]:
        """At the start of a step. Gives a function that puts back what the step changes before it moves the weights."""
        restore = random_state(self.accelerator.device)
        tokens = self.state.num_input_tokens_seen

        def rewind() -> None:
            restore()
            self.state.num_input_tokens_seen = tokens

        return rewind

    def save_now(self) -> None:
        self._save_checkpoint(self.model_wrapped, None)  # type: ignore[attr-defined]

    def training_step(self, *args: Any, **kwargs: Any) -> Tensor:
        """The Trainer would log the mean of the earlier losses in its place, and go on."""
        self.give_up_if_overdue()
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


class _GrpoTrainer(trl.GRPOTrainer):  # type: ignore[misc]
    """GRPOTrainer, with a reference model and a colocated vLLM of our making. It is built as if it needed neither."""

    def __init__(
        self, args: trl.GRPOConfig, reference: Any = None, start_vllm: Callable[..., Any] | None = None, **kwargs: Any
    ) -> None:
        """`reference` is for the KL term of full fine-tuning, where TRL would load the base model and not the start."""
        asked = args.beta, args.use_vllm
        args.beta = args.beta if reference is None else 0.0
        args.use_vllm = args.use_vllm and not start_vllm
        super().__init__(args=args, **kwargs)
        self.beta, self.use_vllm = args.beta, args.use_vllm = asked
        if reference is not None:
            add_fused_lm_head(reference, temperature=args.temperature, cast_lm_head_to_fp32=args.cast_lm_head_to_fp32)
            if self.is_deepspeed_enabled or self.is_fsdp_enabled:
                prepare = prepare_deepspeed if self.is_deepspeed_enabled else prepare_fsdp
                self.ref_model = prepare(reference, self.accelerator)
            else:
                self.ref_model = self.accelerator.prepare_model(reference, evaluation_mode=True)
        if start_vllm:
            self.vllm_generation = ColocatedVllm(self, start_vllm)
            self._last_loaded_step = -1


class SharedPromptTrainer(_GrpoTrainer):
    """GRPOTrainer's loss, with less computed. Advantages may be one for each token."""

    def __init__(self, *, shared_prompt: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        stock_loss = fast_path.why_stock_loss(self, shared_prompt)
        stock_sampling = fast_path.why_stock_sampling(self.args)
        every_group = fast_path.why_every_group(self.args)
        fast_path.announce(stock_loss, stock_sampling, every_group)
        self.shares_loss = not stock_loss
        self.shares_sampling = self.shares_loss and not stock_sampling
        self.skips_flat = self.shares_loss and not every_group
        if self.shares_loss:
            if self.ref_model is not None:
                attention.install(self.accelerator.unwrap_model(self.ref_model))
            self.scorer = Scorer(self.accelerator, self.model)

    def _compute_loss(self, model: torch.nn.Module, inputs: Batch) -> Any:
        if not (self.skips_flat and self.model.training):
            return super()._compute_loss(model, inputs)
        # A reply with no advantage has no gradient, so it is treated as padding. That leaves the loss's divisor
        # as it was, since that counts rows, or tokens that were counted when the batch was made.
        is_learned = inputs["completion_mask"] * inputs.get("tool_mask", 1)
        has_gradient = inputs["advantages"].reshape(len(is_learned), -1) * is_learned != 0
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
        if not self.shares_loss:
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


class _Idling(transformers.Trainer):  # type: ignore[misc]
    """Mix in after a TRL trainer, to pass over a turn of gradient accumulation that has nothing to learn from."""

    is_idle: Callable[[], bool]

    def training_step(self, model: torch.nn.Module, *args: Any, **kwargs: Any) -> Tensor:
        model.train()
        if self.is_idle():
            return torch.zeros((), device=self.args.device)
        loss: Tensor = super().training_step(model, *args, **kwargs)
        return loss


class RolloutTrainer(_Checkpointed, SharedPromptTrainer, _Idling):
    """GRPO on a collector's groups. TRL pads them, scores them and computes the loss."""

    def __init__(
        self,
        model: Any,
        args: trl.GRPOConfig,
        renderer: Renderer,
        collect: Callable[[Sampler], Collector],
        thinking_budget: int | None = None,
        **kwargs: Any,
    ) -> None:
        """`collect` makes the collector, given this trainer's sampler."""
        model.generation_config.eos_token_id = sorted(renderer.end_tokens)
        _keep_to_one_gpu(args)
        with _keeping_precision(model):
            super().__init__(
                model=model,
                args=args,
                processing_class=renderer.tokenizer,
                reward_funcs=len,  # TRL asks for a reward and a data set, and gets to use neither.
                train_dataset=datasets.Dataset.from_dict({"prompt": [""]}),
                **kwargs,
            )
        if self.use_vllm:
            if renderer.stop_text:
                self.vllm_generation.generation_kwargs.setdefault("stop", [renderer.stop_text])
            seed_sampling(args)  # vLLM has seeded this process with a number that is the same for every run.
        sampler = local_sampler(self, args, renderer.end_tokens) if self.shares_sampling else self._trls_sampler
        self._sampler = within_budget(sampler, renderer, thinking_budget, args.max_completion_length)
        self.collector = collect(self.sample)
        self.checkpoints = Checkpoints(self, RunFolder(Path(args.output_dir)), renderer, self.collector)
        self._waiting: deque[Batch | None] = deque()

    def sample(self, requests: Sequence[Request], repeats: int = 1) -> list[Sample]:
        try:
            samples = self._sampler([each.or_until(lambda _: self.is_overdue()) for each in requests], repeats)
        except (NotFinite, RuntimeError) as error:
            if isinstance(error, NotFinite) or _TORCH_CANNOT_SAMPLE in str(error):
                raise Diverged("the model's scores are", self.state.global_step) from None
            raise
        self.give_up_if_overdue()
        return samples

    def _trls_sampler(self, requests: Sequence[Request], repeats: int = 1) -> list[Sample]:
        """By vLLM, or by transformers' `generate`."""
        prompts = [list(request.tokens) for request in requests]
        if self.use_vllm and isinstance(self.vllm_generation, ColocatedVllm):
            self.vllm_generation.llm.stops = [request.stop for request in requests]
        replies, log_probs, candidates = self._generate_single_turn(prompts, None, {}, repeats)
        absent = [None] * len(replies)
        return [Sample(*parts) for parts in zip(replies, log_probs or absent, candidates or absent, strict=True)]

    def has_spent_its_replies(self) -> bool:
        """Replies that are reused over several steps are in no checkpoint, so a save waits until they are spent."""
        return not self._waiting

    def get_train_dataloader(self) -> DataLoader[Any]:
        """It only counts micro-batches, and holds a step more than the run, so that the run is a single epoch."""
        count = (self.args.max_steps + 1) * self.args.gradient_accumulation_steps
        return DataLoader(range(count), collate_fn=lambda _: {})  # type: ignore[arg-type]

    def is_idle(self) -> bool:
        if is_idle := self._batches()[0] is None:
            self._waiting.popleft()
        return is_idle

    def _prepare_inputs(self, generation_batch: object) -> Batch | None:
        return self._batches().popleft()

    def _batches(self) -> deque[Batch | None]:
        """Those that wait for their turn. If there are none, the next rollouts are collected."""
        if not self._waiting:
            rollouts = self.collector.collect(self.state.global_step, trainer_state=self.state)
            self._record(rollouts)
            options = {"whole_groups": self.shares_loss, "skips_flat": self.skips_flat}
            batches = micro_batches(rollouts.groups, self.args, self.processing_class.pad_token_id, **options)
            scored = [batch and batch | self._fixed_scores(batch) for batch in batches]
            self._waiting.extend(scored * self.num_iterations)
        return self._waiting

    def mark(self) -> Callable[[], None]:
        rewind = super().mark()
        state = self.collector.state_dict()
        metrics = deepcopy(self._metrics["train"])

        def rewind_rollouts() -> None:
            rewind()
            self.collector.load_state_dict(state)
            self._metrics["train"] = metrics

        return rewind_rollouts

    @torch.no_grad()
    def _fixed_scores(self, batch: Batch) -> Batch:
        """The log-probabilities that the loss compares with: the policy's before it moves, and the reference's."""
        ids = torch.cat([batch["prompt_ids"], batch["completion_ids"]], dim=1)
        real = torch.cat([batch["prompt_mask"], batch["completion_mask"]], dim=1)
        width = batch["completion_ids"].size(1)

        def score(model: torch.nn.Module) -> Any:
            candidates = batch.get("sampling_mask")
            return self._get_per_token_logps_and_entropies(model, ids, real, width, sampling_mask=candidates)[0]

        scores = {}
        if self.args.gradient_accumulation_steps % (self.args.steps_per_generation * self.num_iterations):
            scores["old_per_token_logps"] = score(self.model)
        if self.ref_model is not None:
            scores["ref_per_token_logps"] = score(self.ref_model)
        elif self.beta:
            with use_adapter(self.accelerator.unwrap_model(self.model), "ref"):  # TRL's copy of the first adapter.
                scores["ref_per_token_logps"] = score(self.model)
        return scores

    def _record(self, rollouts: Rollouts) -> None:
        """For TRL's next row of metrics, and for its table under `log_completions`."""
        self.state.num_input_tokens_seen += rollouts.tokens
        self._metrics["train"]["num_tokens"] = [self.state.num_input_tokens_seen]
        for name, values in rollouts.metrics.items():
            self._metrics["train"][name].extend(values)
        if not self.log_completions:
            return
        completions = [completion for group in rollouts.groups for completion in group.completions]
        self._logs["prompt"].extend(redact_secrets([conversation(each.prompt_text) for each in completions]))
        replies = [[Message(role="assistant", content=each.text)] for each in completions]
        self._logs["completion"].extend(redact_secrets(replies))
        self._logs["advantages"].extend(advantage for group in rollouts.groups for advantage in group.advantages)
        for name in rollouts.groups[0].weights:
            self._logs["rewards"][name].extend(each.rewards[name] for each in completions)
        for name in sorted({name for each in completions for name in each.logged}):
            self._logs["extra"][name].extend(redact_secrets([each.logged.get(name) for each in completions]))
        if self.collector.corrections:
            self._logs["extra"]["corrected"].extend(each.corrected for each in completions)

    def _compute_loss(self, model: torch.nn.Module, inputs: Batch) -> Any:
        loss = super()._compute_loss(model, inputs)
        changed = self._metrics["train"].get("sampling/frac_modified_importance_sampling_ratio")
        if changed and self.args.vllm_importance_sampling_mode.endswith("mask"):
            self._metrics["train"][MASKED].append(changed[-1])
        return loss * inputs.get(WEIGHT, 1.0)
