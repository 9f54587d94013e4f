"""Supervised steps before GRPO. Runs that name one folder share them."""

import torch
import trl

from tracegym.core.runs import RunFolder
from tracegym.models.hardware import give_back_memory
from tracegym.models.renderer import Renderer
from tracegym.train.checkpoints.damage import set_aside_damaged_checkpoints
from tracegym.train.checkpoints.processes import claim, on_first_process
from tracegym.train.checkpoints.resuming import train_to_adapter
from tracegym.train.checkpoints.stopping import StopRequests
from tracegym.train.config import COMPUTING_OPTIONS, Config, WarmStart
from tracegym.train.monitoring.messages import log
from tracegym.train.monitoring.monitor import Monitor
from tracegym.train.origins import note_base, note_origins
from tracegym.train.own_replies import own_replies
from tracegym.train.rollouts.sft_dataset import Problems, SftDataset
from tracegym.train.trl_adapter.supervised import supervised_arguments, supervised_trainer

# The run's options that a warm start follows, though its adapter does not depend on them.
_FOLLOWED = ("gradient_checkpointing", "gradient_checkpointing_kwargs", "deepspeed", "disable_tqdm")


def warm_start(config: Config, renderer: Renderer, requests: StopRequests) -> RunFolder | None:
    """The folder of the adapter that GRPO continues, trained now unless it already has been."""
    warm = config.warm_start
    if warm is None:
        return None
    folder = config.warm_start_folder()
    settings, made_of = config.settings_for_warm_start_folder(), config.warm_start_made_of()
    with claim(folder, settings, made_of, wait=True, records_precision=True):
        if on_first_process(folder.is_finished):
            log.info("Continuing the warm start in %s.", folder.adapter)
            return folder
        args = _arguments(config, warm, folder)
        per_step = warm.per_device_train_batch_size * warm.gradient_accumulation_steps * args.world_size
        problems = Problems(config.warm_start_ladders(), args.seed, options=warm.curriculum(), per_step=per_step)
        count = warm.max_steps * per_step
        on_first_process(lambda: note_base(config, folder))
        on_first_process(lambda: note_origins(config, folder, None, problems.question_keys(count)))
        start = config.first_weights()
        own = own_replies(config, problems, count, start, folder, requests) if warm.target == "own" else ()
        dataset = SftDataset(problems, renderer, warm.target, own)
        on_first_process(lambda: set_aside_damaged_checkpoints(folder))
        trainer = supervised_trainer(config, args, dataset, start, folder)
        Monitor(folder, "warm start").attach(trainer)
        train_to_adapter(trainer, trainer.checkpoints, requests)
        trainer.accelerator.free_memory()
        _empty(trainer.model)
    return folder


def _empty(model: torch.nn.Module) -> None:
    """DeepSpeed's hooks keep a model alive after its trainer has gone, beside the one that is trained next."""
    for weight in model.parameters():
        for tensor in (weight, getattr(weight, "ds_tensor", weight)):
            tensor.data = tensor.data.new_empty(0)
    give_back_memory()


def _arguments(config: Config, warm: WarmStart, folder: RunFolder) -> trl.SFTConfig:
    inherited = {name: config.grpo[name] for name in (*COMPUTING_OPTIONS, *_FOLLOWED)}
    own = {
        "output_dir": str(folder.path),
        "seed": config.warm_start_settings()["seed"],
        "max_steps": warm.max_steps,
        "learning_rate": warm.learning_rate,
        "per_device_train_batch_size": warm.per_device_train_batch_size,
        "gradient_accumulation_steps": warm.gradient_accumulation_steps,
        "logging_steps": 1,
        "save_steps": 100,
        "save_total_limit": 1,
    }
    if warm.steps_per_level:  # The trainer would shuffle the dataset.
        own["train_sampling_strategy"] = "sequential"
    return supervised_arguments(config, inherited | own)
