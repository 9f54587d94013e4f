"""Keep the record of a run, show its progress, and say plainly when it is going wrong."""

import math
import statistics
from collections import deque
from typing import Any

from transformers import PrinterCallback, ProgressCallback, TrainerCallback

from tracegym.core.files import Record
from tracegym.core.logs import append_log
from tracegym.core.progress import progress
from tracegym.core.runs import RunFolder
from tracegym.train.messages import log

_WINDOW = 20  # Steps. A warning rests on the mean over this many.
_SHOWN = ("loss", "reward", "accuracy", "parse_rate")
_DRIFT = "sampling/sampling_logp_difference/mean"


class Health:
    """Watches the logged rows. Each warning is given once, and again only if the trouble ends and returns."""

    def __init__(self) -> None:
        self._rows: deque[Record] = deque()
        self._best_parse_rate = 0.0
        self._standing: set[str] = set()

    def _mean(self, name: str) -> float:
        values = [row[name] for row in self._rows if row.get(name) is not None]
        return statistics.fmean(values) if values else math.nan

    def warnings(self, row: Record) -> list[str]:
        self._rows.append(row)
        while len(self._rows) > 2 and row["step"] - self._rows[1]["step"] >= _WINDOW - 1:
            self._rows.popleft()
        troubles = {}
        if (drift := row.get(_DRIFT) or 0) > 0.1:
            troubles["drift"] = (
                f"vLLM's log-probabilities are {drift:.2f} from the trainer's; it may be sampling from stale weights"
            )
        if row["step"] - self._rows[0]["step"] >= _WINDOW - 1:
            troubles |= self._lasting_troubles()
        fresh = [message for kind, message in troubles.items() if kind not in self._standing]
        self._standing = set(troubles)
        return fresh

    def _lasting_troubles(self) -> dict[str, str]:
        flat, parsed, same, cut = map(self._mean, ("flat_groups", "parse_rate", "commonest_answer", "truncation_rate"))
        self._best_parse_rate = max(self._best_parse_rate, parsed)
        troubles = {}
        if flat > 0.95:
            troubles["flat"] = (
                f"the run is learning nothing: in {flat:.0%} of groups every reply gets the same reward; "
                "change the difficulty, or warm start"
            )
        if parsed < self._best_parse_rate - 0.3:
            troubles["collapse"] = (
                f"the run is collapsing: the parse rate fell from {self._best_parse_rate:.0%} to {parsed:.0%}; "
                "lower learning_rate or entropy_coef"
            )
        if same > 0.95:
            troubles["constant"] = (
                f"the run is collapsing: {same:.0%} of the answers in a batch are the same; lower learning_rate"
            )
        if cut > 0.5 and parsed < 0.5:
            troubles["cut"] = f"{cut:.0%} of replies are cut off; raise max_completion_length"
        return troubles


class Monitor(TrainerCallback):  # type: ignore[misc]
    def __init__(self, folder: RunFolder, stage: str) -> None:
        self._folder, self._stage, self._health = folder, stage, Health()
        self._bar: Any = None

    def attach(self, trainer: Any) -> None:
        """Take the place of the callbacks that print every row to standard output."""
        trainer.remove_callback(ProgressCallback)
        trainer.remove_callback(PrinterCallback)
        trainer.add_callback(self)

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._bar = progress(
            desc=self._stage,
            initial=state.global_step,
            total=state.max_steps,
            unit="step",
            disable=args.disable_tqdm or not state.is_world_process_zero,
        )

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._bar.update()

    def on_log(self, args: Any, state: Any, control: Any, logs: Record, **_: Any) -> None:
        if not state.is_world_process_zero or "train_runtime" in logs:
            return
        finite = {name: None if isinstance(v, float) and not math.isfinite(v) else v for name, v in logs.items()}
        row = {"step": state.global_step} | {name: value for name, value in finite.items() if name != "epoch"}
        if "loss" in row:
            self._bar.set_postfix(
                {name: f"{row[name]:.3f}" for name in _SHOWN if row.get(name) is not None}, refresh=False
            )
            if warnings := self._health.warnings(row):
                row["warnings"] = warnings
        for warning in row.get("warnings") or ():
            log.warning("step %d: %s.", state.global_step, warning)
        append_log(self._folder.metrics, [row])

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._bar.close()
