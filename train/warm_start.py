"""Supervised steps before GRPO, with TRL's SFTTrainer. Runs that name one folder share them."""

from typing import Any

import datasets
import trl

from tracegym.core.files import Record
from tracegym.core.runs import RunFolder
from tracegym.generators.registry import load_problem
from tracegym.train import packing
from tracegym.train.checkpoints import Resumable, StopRequests
from tracegym.train.config import Config, WarmStart
from tracegym.train.curriculum import Curriculum, Pace
from tracegym.train.loading import hardware_options, load_policy
from tracegym.train.messages import log
from tracegym.train.monitor import Monitor
from tracegym.train.processes import claim, on_first_process
from tracegym.train.scoring import score_replies, why_stock

_FIRST_PROBLEM = 10**12  # Far down the training stream, so that GRPO does not begin on problems it was shown.
_INHERITED = ("gradient_checkpointing", "gradient_checkpointing_kwargs", "fp16", "tf32", "deepspeed", "disable_tqdm")


class _Trainer(Resumable, trl.SFTTrainer):  # type: ignore[misc]
    """SFTTrainer's loss, with the text that prompts have in common computed once."""

    def __init__(self, *args: Any, shared_prompt: bool, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._shares = not why_stock(self, shared_prompt)
        if self._shares:
            packing.install(self.model)

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        if not self._shares or num_items_in_batch is None:
            return super().compute_loss(model, inputs, return_outputs, num_items_in_batch)
        ids, taught, real = (
            inputs["input_ids"].cpu(),
            inputs["labels"].cpu() != -100,
            inputs["attention_mask"].cpu() > 0,
        )
        prompts = [row[mask].tolist() for row, mask in zip(ids, real & ~taught, strict=True)]
        replies = [row[mask].tolist() for row, mask in zip(ids, taught, strict=True)]
        # The count is of every process's tokens, and their gradients are then averaged.
        processes = self.accelerator.num_processes if self.args.average_tokens_across_devices else 1
        return -score_replies(self.accelerator, model, prompts, replies)[0].sum() * processes / num_items_in_batch


def examples(config: Config, warm: WarmStart, seed: int, count: int) -> list[Record]:
    curriculum = Curriculum(config.warm_start_ladders(), Pace(), seed)
    rows = []
    for index in range(_FIRST_PROBLEM, _FIRST_PROBLEM + count):
        task, level, record = curriculum.draw(index, 0)
        # To teach the format alone, the reply is that of an unrelated problem at the same level.
        source = curriculum.record(task, level, index + _FIRST_PROBLEM) if warm.target == "format" else record
        reply = load_problem(source["task"], source["problem"]).reference_reply(record["reply"])
        row = {
            "prompt": [{"role": "user", "content": record["prompt"]}],
            "completion": [{"role": "assistant", "content": reply}],
        }
        rows.append(
            row | ({"chat_template_kwargs": options} if (options := config.grpo["chat_template_kwargs"]) else {})
        )
    return rows


def warm_start(config: Config, tokenizer: Any, requests: StopRequests) -> RunFolder | None:
    """The folder of the adapter that GRPO continues, trained now unless it already has been."""
    if (warm := config.warm_start) is None:
        return None
    folder, settings = config.warm_start_folder(), config.warm_start_settings()
    with claim(folder, settings, wait=True):
        if on_first_process(folder.is_finished):
            log.info("Continuing the warm start in %s.", folder.adapter)
            return folder
        revision = config.model["model_revision"]
        on_first_process(lambda: folder.note(base_model=settings["model_name_or_path"], base_revision=revision))
        args = trl.SFTConfig(
            output_dir=str(folder.path),
            seed=settings["seed"],
            max_steps=warm.max_steps,
            learning_rate=warm.learning_rate,
            per_device_train_batch_size=warm.per_device_train_batch_size,
            gradient_accumulation_steps=warm.gradient_accumulation_steps,
            max_length=None,
            logging_steps=1,
            save_steps=100,
            save_total_limit=1,
            **{name: config.grpo[name] for name in _INHERITED},
            **hardware_options(config),
        )
        count = warm.max_steps * warm.per_device_train_batch_size * warm.gradient_accumulation_steps * args.world_size
        datasets.disable_progress_bars()
        data = datasets.Dataset.from_list(examples(config, warm, args.seed, count))
        model, shared = load_policy(config, args.seed, None), config.own.shared_prompt
        trainer = _Trainer(model, args, train_dataset=data, processing_class=tokenizer, shared_prompt=shared)
        Monitor(folder, "warm start").attach(trainer)
        trainer.train_to_adapter(folder, requests)
        trainer.accelerator.free_memory()
    return folder
