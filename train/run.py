"""One run from start to adapter: check, claim the folder, warm start, GRPO."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from typing import TypedDict

import torch.distributed
from accelerate import Accelerator
from transformers import TrainingArguments

from tracegym.core.errors import UserError
from tracegym.core.exits import Stopped, leaves_others_waiting
from tracegym.core.files import write_json
from tracegym.core.runs import IN_A_SWEEP, RunFolder, as_config
from tracegym.core.tracking import mirror
from tracegym.models.hardware import keep_freed_memory
from tracegym.models.renderer import Renderer
from tracegym.models.vllm_host import hosting_vllm, shield_from_vllm
from tracegym.models.weights import TrainedWeights, Weights, keep_final_weights
from tracegym.train.checkpoints.collector_state import read_state
from tracegym.train.checkpoints.damage import set_aside_damaged_checkpoints
from tracegym.train.checkpoints.processes import claim, on_first_process
from tracegym.train.checkpoints.resuming import train_to_adapter
from tracegym.train.checkpoints.stopping import StopRequests
from tracegym.train.config import Config, OwnOptions
from tracegym.train.monitoring.health import Health
from tracegym.train.monitoring.heldout import HeldOut
from tracegym.train.monitoring.messages import log
from tracegym.train.monitoring.monitor import Monitor
from tracegym.train.origins import note_base, note_origins
from tracegym.train.own_replies import own_replies
from tracegym.train.preflight.checks import check_run
from tracegym.train.rollouts.advantages import AdvantageOptions
from tracegym.train.rollouts.budget import within_budget
from tracegym.train.rollouts.collector import Collector
from tracegym.train.rollouts.corrections import Corrections
from tracegym.train.rollouts.curriculum import Curriculum
from tracegym.train.rollouts.hints import Hints
from tracegym.train.rollouts.judging import Judge
from tracegym.train.rollouts.ladders import table_columns
from tracegym.train.rollouts.sampling import Sampler
from tracegym.train.rollouts.sft_dataset import Problems, SftDataset
from tracegym.train.trl_adapter.loading import grpo_arguments, load_policy, weight_dtype
from tracegym.train.trl_adapter.options import TrlOptions
from tracegym.train.trl_adapter.supervised import arguments_in_place_of_grpo, supervised_trainer
from tracegym.train.trl_adapter.trainers import RolloutTrainer, SupervisedTrainer, local_sampler
from tracegym.train.trl_adapter.warm_start import warm_start

FAILED = 3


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
    config = check_run(config, renderer)
    args.vllm_max_model_length = config.grpo["vllm_max_model_length"]
    if config.unused:
        log.warning("A run of this kind has no use for %s.", ", ".join(config.unused))
    if config.own.dry_run:
        log.info("The config is sound. Nothing was trained or written.")
        return 0

    keep_freed_memory()
    try:
        with _leaving_the_group(), StopRequests().listening() as requests:
            if config.own.warm_start_only:
                warm_start(config, renderer, requests)
            else:
                with claim(config.folder, config.run_settings(), config.made_of()):
                    _train(config, args, renderer, requests)
    except Stopped as stop:
        return stop.status
    if config.own.warm_start_only or not (failure := config.folder.failure()):
        return 0
    if args.process_index == 0:
        log.error("The run has failed: it %s. To train it further, set failure_patience to 0.", failure)
    return 0 if IN_A_SWEEP in os.environ else FAILED


@contextmanager
def _leaving_the_group() -> Iterator[None]:
    """Left to the interpreter's exit, the process group can abort it."""
    is_in_step = True
    try:
        yield
    except BaseException as error:
        is_in_step = not leaves_others_waiting(error)
        raise
    finally:
        if is_in_step and torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()


def _train(config: Config, args: TrainingArguments, renderer: Renderer, requests: StopRequests) -> None:
    folder = config.folder
    on_first_process(lambda: folder.give_more_time(config.own.failure_patience))
    if on_first_process(folder.is_finished):
        if not folder.failure():
            log.info("%s has finished already. Raise max_steps to train it further.", folder.path)
        return
    on_first_process(lambda: keep_final_weights(folder))
    on_first_process(lambda: _describe(config, args))
    on_first_process(lambda: set_aside_damaged_checkpoints(folder))
    start = config.first_weights()
    warm_folder = warm_start(config, renderer, requests)
    if warm_folder:
        start = Weights(config.base, on_first_process(lambda: TrainedWeights.at(warm_folder.adapter)))
        args = grpo_arguments(config)  # New arguments clear accelerate's state, as DeepSpeed needs.
    with _tracking(config, args):
        train = _train_by_sft if config.own.method == "sft" else _train_by_grpo
        train(config, args, renderer, start, warm_folder, requests)
    log.info("The %s is in %s.", folder.adapter.name, folder.adapter)


def _train_by_grpo(
    config: Config,
    args: TrainingArguments,
    renderer: Renderer,
    start: Weights,
    warm_folder: RunFolder | None,
    requests: StopRequests,
) -> None:
    folder = config.folder
    state = on_first_process(lambda: read_state(folder, args))
    on_first_process(lambda: note_origins(config, folder, warm_folder))
    with open_trainer(config, args, renderer, start) as trainer:
        if state:
            trainer.collector.load_state_dict(state)
        _watch(trainer, config, args, renderer, trainer.sample, trainer.collector.health)
        failure_at = partial(trainer.collector.failure.failure, patience=config.own.failure_patience)
        train_to_adapter(trainer, trainer.checkpoints, requests, trainer.has_spent_its_replies, failure_at)


def _train_by_sft(
    config: Config,
    grpo: TrainingArguments,
    renderer: Renderer,
    start: Weights,
    warm_folder: RunFolder | None,
    requests: StopRequests,
) -> None:
    per_step = config.examples_per_step()
    problems = Problems(config.ladders, _data_seed(config), first=0, options=config.curriculum, per_step=per_step)
    count = per_step * grpo.max_steps
    on_first_process(lambda: note_origins(config, config.folder, warm_folder, problems.question_keys(count)))
    own = own_replies(config, problems, count, start, config.folder, requests) if config.own.target == "own" else ()
    dataset = SftDataset(problems, renderer, config.own.target, own)
    trainer = supervised_trainer(config, arguments_in_place_of_grpo(config), dataset, start, config.folder)
    sampler = local_sampler(trainer, grpo, renderer.end_tokens)
    budget = config.own.thinking_budget
    _watch(trainer, config, grpo, renderer, within_budget(sampler, renderer, budget, grpo.max_completion_length))
    train_to_adapter(trainer, trainer.checkpoints, requests)


@contextmanager
def open_trainer(
    config: Config, args: TrainingArguments, renderer: Renderer, start: Weights
) -> Iterator[RolloutTrainer]:
    model = load_policy(config, start, args.seed, config.folder.last_checkpoint())
    reference = load_policy(config, start, args.seed).eval() if args.beta and not config.model["use_peft"] else None
    with ExitStack() as stack:
        start_vllm = None
        if args.use_vllm and args.vllm_mode == "colocate":
            for each in filter(None, (model, reference)):
                shield_from_vllm(each)
            is_the_base = model.name_or_path == start.base.name  # A whole model may come from a run.
            start_vllm = stack.enter_context(hosting_vllm(model.config))
            start_vllm = partial(start_vllm, revision=start.base.revision if is_the_base else None)
        collect = partial(build_collector, config, args, renderer)
        options = {"shared_prompt": config.own.shared_prompt, "reference": reference, "start_vllm": start_vllm}
        yield RolloutTrainer(model, args, renderer, collect, config.own.thinking_budget, **options)


def build_collector(config: Config, args: TrainingArguments, renderer: Renderer, sampler: Sampler) -> Collector:
    columns = table_columns(config.ladders) if config.custom_rewards else []
    judge = Judge(
        renderer,
        config.rewards,
        config.custom_rewards,
        marks_steps=config.own.credit != "reply",
        early_stop=config.early_stop,
        steps_only=config.own.steps_only,
        table_columns=columns,
    )
    corrections = Corrections(config.corrections, judge, args.max_completion_length)
    return Collector(
        _curriculum(config),
        sampler,
        judge,
        groups_per_batch=args.generation_batch_size // args.num_generations,
        group_size=args.num_generations,
        advantages=AdvantageOptions(config.own.credit, args.scale_rewards, args.multi_objective_aggregation),
        hints=Hints(config.hints, renderer, _data_seed(config)) if config.hints else None,
        corrections=None if config.corrections == "none" else corrections,
        refill=config.own.refill,
    )


def _watch(
    trainer: RolloutTrainer | SupervisedTrainer,
    config: Config,
    grpo: TrainingArguments,
    renderer: Renderer,
    sampler: Sampler,
    health: Health | None = None,
) -> None:
    on_first_process(lambda: _note_backend(config.folder, trainer.accelerator))
    trainer.checkpoints.keeps_weights = config.own.keep_weights
    if every := config.grpo["eval_steps"]:
        options = {"grpo": grpo, "problems_per_level": config.own.eval_problems, "every": int(every)}
        trainer.add_callback(HeldOut(config.ladders, renderer, sampler, trainer.log_row, **options))
    Monitor(config.folder, config.folder.path.name, health).attach(trainer)


def _curriculum(config: Config) -> Curriculum:
    reviews = config.corrections == "taught"
    return Curriculum(config.ladders, config.curriculum, _data_seed(config), config.taught, reviews=reviews)


def _data_seed(config: Config) -> int:
    return int(config.grpo["seed" if config.grpo["data_seed"] is None else "data_seed"])


def _describe(config: Config, args: TrainingArguments) -> None:
    folder = config.folder
    values = as_config(config.settings)
    values["output_dir"] = str(folder.path)
    if config.warm_start and config.warm_start.output_dir:
        values["warm_start"] = values["warm_start"] | {"output_dir": config.warm_start.output_dir}
    if config.own.failure_patience != OwnOptions.failure_patience:
        values["failure_patience"] = config.own.failure_patience
    folder.write_config(values)
    resolved = Resolved(grpo=args.to_dict(), model=config.model | {"dtype": weight_dtype(config)})
    write_json(folder.path / "resolved.json", resolved)
    note_base(config, folder)
    folder.note(seed=args.seed, processes=args.world_size, used_proofs=config.uses_of_proofs())


def _note_backend(folder: RunFolder, accelerator: Accelerator) -> None:
    zero_stage = getattr(accelerator.state.deepspeed_plugin, "zero_stage", None)
    folder.note(distributed_type=accelerator.distributed_type.value, zero_stage=zero_stage)


def _tracking(config: Config, args: TrainingArguments) -> AbstractContextManager[object]:
    """The W&B run has the folder's id, so that a resumed run goes on in the same one."""
    if "wandb" not in args.report_to or args.process_index != 0:
        return nullcontext()
    folder = config.folder
    name = args.run_name or folder.path.resolve().name
    options = {"id": folder.info()["id"], "resume": "allow", "name": name, "config": {"tracegym": config.settings}}
    return mirror(folder.path, folder.failure, **options)
