"""Checkpoints and adapters that appear whole or not at all, and only after they have been checked."""

import math
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError
from transformers import Trainer

from tracegym.core.errors import UserError
from tracegym.core.files import publish, sync, write_json
from tracegym.core.logs import rewind_log
from tracegym.core.runs import Failure, RunFolder
from tracegym.models.probe import check_adapter, take_probe
from tracegym.models.renderer import Renderer
from tracegym.models.weights import PROBE_FILE, TrainedWeights
from tracegym.train.checkpoints.collector_state import write_state
from tracegym.train.checkpoints.damage import write_checksums
from tracegym.train.monitoring.health import Diverged
from tracegym.train.rollouts.collector import Collector


class Checkpoints:
    """One trainer's saves. Every process calls each method."""

    def __init__(
        self, trainer: Trainer, folder: RunFolder, renderer: Renderer, collector: Collector | None = None
    ) -> None:
        self.folder = folder
        self.keeps_weights = False
        """Whether an old checkpoint leaves its weights behind."""
        self.staging = folder.path / ".saving"
        self._trainer = trainer
        self._accelerator = trainer.accelerator
        self._renderer = renderer
        self._collector = collector

    def rewind(self) -> int | None:
        """Put the folder back to the last checkpoint. Return its step, if there is one."""
        step = max(self.folder.checkpoints(), default=None)
        if self._accelerator.is_main_process:
            shutil.rmtree(self.staging, ignore_errors=True)
            for log in self._logs():
                rewind_log(log, -1 if step is None else step)
        self._accelerator.wait_for_everyone()
        return step

    @contextmanager
    def saving(self, step: int) -> Iterator[None]:
        """The block writes the trainer's own files under `staging`. They are then checked, and given their name."""
        final = self.folder.checkpoint(step)
        staged = self.staging / final.name
        try:
            with warnings.catch_warnings():
                # Offline, peft cannot ask the Hub whether we resized the vocabulary. It rightly assumes not.
                warnings.filterwarnings("ignore", message=".*assume that the vocabulary was not modified")
                yield
        except (OSError, RuntimeError, SafetensorError) as error:  # torch reports a failed write as a RuntimeError.
            shutil.rmtree(self.staging, ignore_errors=True)
            raise UserError(
                f"cannot save a checkpoint in {self.folder.path} ({str(error)[:200]}); is the disk full? "
                "Earlier checkpoints are kept, and the same command resumes"
            ) from None
        # Every process takes it, since ZeRO-3 spreads the weights.
        probe = take_probe(
            self._trainer.model, self._renderer, mixed_precision=self._accelerator.mixed_precision != "no"
        )
        if not all(map(math.isfinite, probe["log_probs"])):  # Weights can be finite, and yet too large to compute with.
            raise Diverged("the model's scores are", step)
        self._accelerator.wait_for_everyone()
        if self._accelerator.is_main_process:
            if self._collector:
                self.folder.add_questions(self._collector.questions)
                write_state(staged, self._collector.state_dict())
            check_adapter(staged, self._trainer.model)
            write_json(staged / PROBE_FILE, probe)
            write_checksums(staged)
            for log in self._logs():
                sync(log)
            publish(staged, final)
            shutil.rmtree(self.staging)
            self._drop_old_checkpoints()
        self._accelerator.wait_for_everyone()

    def _logs(self) -> list[Path]:
        return [log for log in (self.folder.metrics, self.folder.samples) if log.exists()]

    def _drop_old_checkpoints(self) -> None:
        """The Trainer's own way would take a user's `checkpoint-20-copy` for one."""
        kept = self._trainer.args.save_total_limit
        if kept and kept > 0:
            for step, checkpoint in list(self.folder.checkpoints().items())[:-kept]:
                if self.keeps_weights:
                    TrainedWeights.at(checkpoint).keep_in(self.folder.kept_weights(step))
                shutil.rmtree(checkpoint)

    def publish_adapter(self, step: int, failure: Failure | None = None) -> None:
        """Make this step's checkpoint the run's adapter, and so finish the run."""
        if self._accelerator.is_main_process:
            saved = TrainedWeights.at(self.folder.checkpoint(step))
            saved.copy_to(self.folder.adapter)
            self.folder.note(finished_steps=step, adapter_sha256=saved.sha256, failure=failure)
        self._accelerator.wait_for_everyone()
