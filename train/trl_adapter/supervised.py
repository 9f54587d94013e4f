"""Supervised training on reference replies, with TRL's SFTTrainer: the warm start, and `method: sft`."""

import dataclasses

import datasets
import transformers
import trl

from tracegym.core.runs import RunFolder
from tracegym.models.weights import Weights
from tracegym.train.checkpoints.saving import Checkpoints
from tracegym.train.config import Config
from tracegym.train.rollouts.sft_dataset import SftDataset
from tracegym.train.trl_adapter.loading import hardware_options, load_policy
from tracegym.train.trl_adapter.options import TrlOptions
from tracegym.train.trl_adapter.trainers import NOT_TAUGHT, SupervisedTrainer

_EXAMPLES_AS_THEY_ARE = {
    "max_length": None,
    "dataset_kwargs": {"skip_prepare_dataset": True},
    "remove_unused_columns": False,
}


def supervised_arguments(config: Config, options: TrlOptions) -> trl.SFTConfig:
    return trl.SFTConfig(**options | _EXAMPLES_AS_THEY_ARE | hardware_options(config))


def arguments_in_place_of_grpo(config: Config) -> trl.SFTConfig:
    """The run's own optimiser and schedule. Its problems come in the order in which GRPO would meet them."""
    names = [field.name for field in dataclasses.fields(transformers.TrainingArguments) if field.init]
    options = {name: config.grpo[name] for name in (*names, "router_aux_loss_coef")}
    per_process = config.examples_per_step() // config.processes
    most = config.grpo["per_device_train_batch_size"]
    batch = max(size for size in range(1, most + 1) if per_process % size == 0)
    options |= {"per_device_train_batch_size": batch, "gradient_accumulation_steps": per_process // batch}
    return supervised_arguments(config, options | {"train_sampling_strategy": "sequential", "eval_steps": None})


def supervised_trainer(
    config: Config, args: trl.SFTConfig, dataset: SftDataset, start: Weights, folder: RunFolder
) -> SupervisedTrainer:
    trainer = SupervisedTrainer(
        load_policy(config, start, args.seed, folder.last_checkpoint()),
        args,
        train_dataset=_data(dataset, args),
        processing_class=dataset.renderer.tokenizer,
        shared_prompt=config.own.shared_prompt,
    )
    trainer.checkpoints = Checkpoints(trainer, folder, dataset.renderer)
    return trainer


def _data(dataset: SftDataset, args: trl.SFTConfig) -> datasets.Dataset:
    count = args.max_steps * args.per_device_train_batch_size * args.gradient_accumulation_steps * args.world_size

    def as_rows(batch: dict[str, list[int]]) -> dict[str, list[list[int]]]:
        taught = [dataset[number] for number in batch["number"]]
        return {
            "input_ids": [each.prompt + each.reply for each in taught],
            "labels": [[NOT_TAUGHT] * len(each.prompt) + each.reply for each in taught],
        }

    return datasets.Dataset.from_dict({"number": range(count)}).with_transform(as_rows)
