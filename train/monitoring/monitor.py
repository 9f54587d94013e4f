"""Keep a run's metrics, and show its progress."""

import math
from collections.abc import Mapping
from typing import Any

from transformers import (
    PrinterCallback,
    ProgressCallback,
    Trainer,
    TrainerCallback,
    TrainerControl,
    TrainerState,
    TrainingArguments,
)

from tracegym.core.logs import append_log
from tracegym.core.progress import progress
from tracegym.core.runs import RunFolder
from tracegym.train.monitoring.health import Health
from tracegym.train.monitoring.messages import log

_SHOWN = ("loss", "reward", "accuracy", "parse_rate", "proved_rate")


class Monitor(TrainerCallback):  # type: ignore[misc]
    def __init__(self, folder: RunFolder, stage: str, health: Health | None = None) -> None:
        self._folder = folder
        self._stage = stage
        self._health = health or Health()

    def attach(self, trainer: Trainer) -> None:
        """Take the place of the callbacks that print every row to standard output."""
        trainer.remove_callback(ProgressCallback)
        trainer.remove_callback(PrinterCallback)
        trainer.add_callback(self)

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        self._bar = progress(
            desc=self._stage,
            initial=state.global_step,
            total=state.max_steps,
            unit="step",
            disable=args.disable_tqdm or not state.is_world_process_zero,
        )

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        self._bar.update()

    def on_log(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        logs: Mapping[str, Any],
        **_: object,
    ) -> None:
        if "train_runtime" in logs:  # The closing summary.
            return
        row = {"step": state.global_step}
        row |= {name: _null_if_not_finite(value) for name, value in logs.items() if name != "epoch"}
        if "loss" in row:
            shown = {name: f"{row[name]:.3f}" for name in _SHOWN if row.get(name) is not None}
            self._bar.set_postfix(shown, refresh=False)
            for warning in self._health.warnings(row):
                row.setdefault("warnings", []).append(warning)
                log.warning("step %d: %s.", state.global_step, warning)
        if state.is_world_process_zero:
            append_log(self._folder.metrics, [row])

    def on_train_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        self._bar.close()


def _null_if_not_finite(value: object) -> object:
    """JSON has no NaN."""
    return None if isinstance(value, float) and not math.isfinite(value) else value
