"""One run from start to adapter: check, claim the folder, warm start, GRPO."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import TypedDict

import torch.distributed
from accelerate import Accelerator
from transformers import TrainingArguments

from tracegym.core.errors import UserError
from tracegym.core.files import write_json
from tracegym.core.runs import RunFolder, Settings
from tracegym.core.tracking import mirror
from tracegym.models.hardware import keep_freed_memory
from tracegym.models.renderer import Renderer
from tracegym.models.weights import TrainedWeights, Weights
from tracegym.train.checkpoints.damage import set_aside_damaged_checkpoints
from tracegym.train.checkpoints.processes import claim, on_first_process
from tracegym.train.checkpoints.resuming import train_to_adapter
from tracegym.train.checkpoints.stopping import Stopped, StopRequests
from tracegym.train.config import Config
from tracegym.train.monitoring.heldout import HeldOut
from tracegym.train.monitoring.messages import log
from tracegym.train.monitoring.monitor import Monitor
from tracegym.train.origins import note_origins
from tracegym.train.preflight.lengths import check_lengths
from tracegym.train.preflight.memory import describe_memory
from tracegym.train.rollouts.credit import credit_by_reply, credit_by_step
from tracegym.train.rollouts.curriculum import Curriculum
from tracegym.train.rollouts.hints import Hints
from tracegym.train.rollouts.lessons import Lessons
from tracegym.train.rollouts.pipeline import Pipeline
from tracegym.train.rollouts.rollout import Question
from tracegym.train.trl_adapter.colocation import colocated_vllm
from tracegym.train.trl_adapter.loading import grpo_arguments, load_policy, weight_dtype
from tracegym.train.trl_adapter.options import TrlOptions
from tracegym.train.trl_adapter.supervised import arguments_in_place_of_grpo, held_out_sampling, supervised_trainer
from tracegym.train.trl_adapter.trainers import RolloutTrainer, SupervisedTrainer, problem_count
from tracegym.train.trl_adapter.warm_start import warm_start


class Resolved(TypedDict):
    """The record in `resolved.json`: every option as TRL saw it."""

    grpo: TrlOptions
    model: TrlOptions


def run(config: Config) -> int:
    """Train, or go on training. Return the exit status."""
    args = grpo_arguments(config)
    if args.world_size != config.processes:
        raise UserError(f"{config.processes} processes were started, but accelerate joined {args.world_size}")
    config.check_folders()
    config = config.with_pinned_model()
    renderer = config.renderer()
    longest_prompt = check_lengths(config, renderer)
    _warn_of_doubtful_settings(config)
    if config.own.dry_run:
        log.info("%s", describe_memory(config, args, longest_prompt))
        log.info("The config is sound. Nothing was trained or written.")
        return 0

    keep_freed_memory()
    try:
        if config.own.warm_start_only:
            with StopRequests().listening() as requests:
                warm_start(config, renderer, requests)
        else:
            with claim(config.folder, config.run_settings()), StopRequests().listening() as requests:
                _train(config, args, renderer, requests)
    except Stopped as stop:
        return stop.status
    finally:
        if torch.distributed.is_initialized():  # Left to the interpreter's exit, the group can abort it.
            torch.distributed.destroy_process_group()
    return 0


def _warn_of_doubtful_settings(config: Config) -> None:
    if config.unused:
        log.warning("A run of this kind has no use for %s.", ", ".join(config.unused))
    if not config.model["use_peft"] and weight_dtype(config) != "float32":
        log.warning("Weights in half precision round most small updates away. Set dtype to auto or float32.")
    if list(config.rewards) == ["random"] and config.grpo["entropy_coef"]:
        log.warning("random pays for noise too, so under entropy_coef replies lose their format. Use random_formatted.")


def _train(config: Config, args: TrainingArguments, renderer: Renderer, requests: StopRequests) -> None:
    folder = config.folder
    if on_first_process(folder.is_finished):
        log.info("%s has finished already. Raise max_steps to train it further.", folder.path)
        return
    on_first_process(lambda: _describe(config, args))
    on_first_process(lambda: set_aside_damaged_checkpoints(folder))
    start = config.first_weights()
    warm_folder = warm_start(config, renderer, requests)
    if warm_folder:
        start = Weights(config.base, on_first_process(lambda: TrainedWeights.at(warm_folder.adapter)))
        args = grpo_arguments(config)  # New arguments clear accelerate's state, as DeepSpeed needs.
    is_supervised = config.own.method == "sft"
    numbers = range(config.lessons_per_step() * args.max_steps if is_supervised else problem_count(args))
    on_first_process(lambda: note_origins(config, folder, warm_folder, _curriculum(config), numbers))
    with _tracking(config, args):
        if is_supervised:
            _train_by_sft(config, args, renderer, start, requests)
        else:
            with open_trainer(config, args, renderer, start) as trainer:
                on_first_process(lambda: _note_backend(folder, trainer.accelerator))
                train_to_adapter(trainer, trainer.checkpoints, requests, can_save=trainer.has_spent_its_replies)
    log.info("The %s is in %s.", folder.adapter.name, folder.adapter)


def _train_by_sft(
    config: Config, grpo: TrainingArguments, renderer: Renderer, start: Weights, requests: StopRequests
) -> None:
    lessons = Lessons(
        config.ladders,
        renderer,
        "proofs",
        _data_seed(config),
        first=0,
        curriculum=config.curriculum,
        per_step=config.lessons_per_step(),
    )
    trainer = supervised_trainer(config, arguments_in_place_of_grpo(config), lessons, start, config.folder)
    _watch(trainer, config, grpo, renderer, partial(trainer.sample, generation=held_out_sampling(grpo, renderer)))
    on_first_process(lambda: _note_backend(config.folder, trainer.accelerator))
    train_to_adapter(trainer, trainer.checkpoints, requests)


@contextmanager
def open_trainer(
    config: Config, args: TrainingArguments, renderer: Renderer, start: Weights
) -> Iterator[RolloutTrainer]:
    load = partial(load_policy, config, start, args.seed)
    model = load(config.folder.last_checkpoint())
    is_colocated = args.use_vllm and args.vllm_mode == "colocate"
    with colocated_vllm(model, start.base) if is_colocated else nullcontext():
        pipeline = build_pipeline(config, renderer)
        trainer = RolloutTrainer(model, args, pipeline, shared_prompt=config.own.shared_prompt, reload=load)
        _watch(trainer, config, args, renderer, trainer.sample)
        yield trainer


def _watch(
    trainer: RolloutTrainer | SupervisedTrainer,
    config: Config,
    grpo: TrainingArguments,
    renderer: Renderer,
    sample: Callable[[Sequence[Question]], list[list[int]]],
) -> None:
    trainer.checkpoints.keeps_weights = config.own.keep_weights
    if config.grpo["eval_steps"]:
        held_out = HeldOut(
            Pipeline(_curriculum(config), renderer, {"accuracy": 1}),  # Its replies get no help, and run to their end.
            sample,
            trainer.log_row,
            grpo=grpo,
            problems_per_level=config.own.eval_problems,
            every=int(config.grpo["eval_steps"]),
        )
        trainer.add_callback(held_out)
    Monitor(config.folder, config.folder.path.name).attach(trainer)


def build_pipeline(config: Config, renderer: Renderer) -> Pipeline:
    return Pipeline(
        _curriculum(config),
        renderer,
        config.rewards,
        partial(credit_by_step, config.rewards) if config.own.credit == "step" else credit_by_reply,
        early_stop=config.early_stop,
        hints=Hints(config.hints, renderer, _data_seed(config)) if config.hints else None,
        custom_rewards=config.custom_rewards,
    )


def _curriculum(config: Config) -> Curriculum:
    return Curriculum(config.ladders, config.curriculum, _data_seed(config))


def _data_seed(config: Config) -> int:
    return int(config.grpo["seed" if config.grpo["data_seed"] is None else "data_seed"])


def _describe(config: Config, args: TrainingArguments) -> None:
    folder = config.folder
    repeatable: Settings = config.settings | {"output_dir": str(folder.path)}
    if config.warm_start and config.warm_start.output_dir:
        repeatable["warm_start"] = repeatable["warm_start"] | {"output_dir": config.warm_start.output_dir}
    folder.write_config(repeatable)
    resolved = Resolved(grpo=args.to_dict(), model=config.model | {"dtype": weight_dtype(config)})
    write_json(folder.path / "resolved.json", resolved)
    folder.note(
        base_model=config.base.name, base_revision=config.base.revision, seed=args.seed, processes=args.world_size
    )
    folder.note(base_sha256=config.base.sha256, used_proofs=config.uses_of_proofs())


def _note_backend(folder: RunFolder, accelerator: Accelerator) -> None:
    zero_stage = getattr(accelerator.state.deepspeed_plugin, "zero_stage", None)
    folder.note(distributed_type=accelerator.distributed_type.value, zero_stage=zero_stage)


def _tracking(config: Config, args: TrainingArguments) -> AbstractContextManager[object]:
    """The W&B run has the folder's id, so that a resumed run goes on in the same one."""
    if "wandb" not in args.report_to or args.process_index != 0:
        return nullcontext()
    folder = config.folder
    name = args.run_name or folder.path.resolve().name
    return mirror(folder.path, id=folder.info()["id"], resume="allow", name=name, config={"tracegym": config.settings})
