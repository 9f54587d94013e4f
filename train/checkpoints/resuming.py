"""Train from the last checkpoint to the adapter, with a save on the way whenever one is due or a stop is asked for."""

import signal
from collections.abc import Callable

import torch
from accelerate import Accelerator
from transformers import Trainer, TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from tracegym.core.exits import Stopped
from tracegym.core.runs import Failure
from tracegym.train.checkpoints.saving import Checkpoints
from tracegym.train.checkpoints.stopping import StepAbandoned, StopRequests
from tracegym.train.monitoring.health import Diverged
from tracegym.train.monitoring.messages import log


def train_to_adapter(
    trainer: Trainer,
    checkpoints: Checkpoints,
    requests: StopRequests,
    can_save: Callable[[], bool] = lambda: True,
    failure_at: Callable[[int], Failure | None] = lambda step: None,
) -> None:
    """`can_save` says whether a checkpoint made now would hold all that a resumed run needs."""
    step = checkpoints.rewind()
    checkpoint = None if step is None else str(checkpoints.folder.checkpoint(step))
    if checkpoint:
        log.info("Resuming from %s.", checkpoint)
    if step is None or (step < trainer.args.max_steps and not failure_at(step)):
        when_to_save = _WhenToSave(trainer.accelerator, requests, can_save, failure_at)
        trainer.add_callback(_FiniteWeights(trainer))
        trainer.add_callback(when_to_save)
        impatience = _Impatience(trainer, requests, can_save)
        trainer.add_callback(impatience)
        try:
            trainer.train(resume_from_checkpoint=checkpoint)
        except StepAbandoned:
            impatience.save_the_last_step(checkpoints)
            when_to_save.stopped_by = signal.SIGTERM
        step = trainer.state.global_step
        if when_to_save.stopped_by:
            log.info("Stopped at step %d%s. The same command resumes.", step, ", with a checkpoint" if step else "")
            raise Stopped(when_to_save.stopped_by)
    checkpoints.publish_adapter(step, failure_at(step))


class _Impatience(TrainerCallback):  # type: ignore[misc]
    """It lets the trainer give up a long step, wherever the step before can be saved in its place."""

    def __init__(self, trainer: Trainer, requests: StopRequests, can_save: Callable[[], bool]) -> None:
        self._trainer = trainer
        self._can_save = can_save
        self._rewind: Callable[[], None] | None = None
        trainer.is_overdue = lambda: self._rewind is not None and requests.is_overdue()

    def on_step_begin(self, *_: object, **__: object) -> None:
        self._rewind = self._trainer.mark() if self._can_save() else None

    def on_pre_optimizer_step(self, *_: object, **__: object) -> None:
        self._rewind = None

    def save_the_last_step(self, checkpoints: Checkpoints) -> None:
        assert self._rewind
        self._rewind()
        step = self._trainer.state.global_step
        if step and step not in checkpoints.folder.checkpoints():
            self._trainer.save_now()


class _FiniteWeights(TrainerCallback):  # type: ignore[misc]
    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        trained = [weight for weight in self._trainer.model.parameters() if weight.requires_grad]
        own_parts = [getattr(weight, "ds_tensor", weight).detach() for weight in trained]  # ZeRO-3 holds only those.
        size = torch.nn.utils.get_total_norm(own_parts, norm_type=1).float().reshape(1)
        accelerator = self._trainer.accelerator
        if not accelerator.gather(size.to(accelerator.device)).isfinite().all():
            raise Diverged("a weight is", state.global_step)


class _WhenToSave(TrainerCallback):  # type: ignore[misc]
    def __init__(
        self,
        accelerator: Accelerator,
        requests: StopRequests,
        can_save: Callable[[], bool],
        failure_at: Callable[[int], Failure | None],
    ) -> None:
        self.stopped_by = 0
        self._accelerator = accelerator
        self._requests = requests
        self._can_save = can_save
        self._failure_at = failure_at
        self._is_due = False

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        signal_number = self._signal_of_any_process()
        is_last_step = state.global_step >= state.max_steps
        has_failed = bool(self._failure_at(state.global_step))
        if control.should_save or signal_number or has_failed:
            self._is_due = True
        control.should_save = is_last_step or (self._is_due and self._can_save())
        if not control.should_save:
            return
        self._is_due = False
        control.should_log = True  # Metrics that wait for a later row would be lost on resuming.
        if has_failed:
            control.should_training_stop = True
        elif signal_number and not is_last_step:
            self.stopped_by = signal_number
            control.should_training_stop = True

    def _signal_of_any_process(self) -> int:
        own = torch.tensor([self._requests.signal_number()], device=self._accelerator.device)
        return int(self._accelerator.gather(own).max())
