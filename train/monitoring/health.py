"""Say plainly when a run is going wrong."""

import math
import statistics
from collections.abc import Mapping
from typing import Any, TypedDict

from tracegym.core.errors import UserError

MetricsRow = Mapping[str, Any]
"""A line of `metrics.jsonl`: `step`, any `warnings`, and each metric by its name. TRL and the tasks choose those."""

_WINDOW = 20  # Steps. A warning rests on the mean over this many.
_PROOF_REWARD = "rewards/trace_validity/mean"
DRIFT = "sampling/sampling_logp_difference/mean"
MASKED = "sampling/masked_rate"
"""The share of replies or tokens that TRL drops from the loss, because vLLM gave them odds far from the trainer's."""
_AVERAGED = ("flat_groups", "parse_rate", "proved_rate", "commonest_answer", "truncation_rate")


class Diverged(UserError):
    def __init__(self, what: str, step: int) -> None:
        super().__init__(
            f"training diverged after step {step}: {what} not finite. "
            "The checkpoints from before are kept; lower learning_rate"
        )


class HealthState(TypedDict):
    rows: list[MetricsRow]
    """Enough of the latest to fill the window."""
    best_parse_rate: float
    best_proved_rate: float
    """Of a single row, since proofs can be lost before the first window is full."""
    warned_of: list[str]


class Health:
    """Watches the logged rows. Each warning is given once, and again only if the trouble ends and returns."""

    def __init__(self) -> None:
        self.state = HealthState(rows=[], best_parse_rate=0.0, best_proved_rate=0.0, warned_of=[])

    def warnings(self, row: MetricsRow) -> list[str]:
        state = self.state
        rows = state["rows"]
        rows.append({name: row.get(name) for name in ("step", *_AVERAGED)})
        while len(rows) > 2 and self._fills_window(rows[1]):
            del rows[0]
        if _PROOF_REWARD in row:
            state["best_proved_rate"] = max(state["best_proved_rate"], row.get("proved_rate") or 0)
        troubles = {}
        drift = row.get(DRIFT) or 0
        if drift > 0.1:
            troubles["drift"] = (
                f"vLLM's log-probabilities are {drift:.2f} from the trainer's; it may be sampling from stale weights"
            )
        masked = row.get(MASKED) or 0
        if masked > 0.1:
            troubles["masked"] = (
                f"the correction for vLLM's log-probabilities drops {masked:.0%} of the batch from the loss; "
                "set vllm_importance_sampling_mode to token_truncate"
            )
        if self._fills_window(rows[0]):
            troubles |= self._lasting_troubles()
        fresh = [message for kind, message in troubles.items() if kind not in state["warned_of"]]
        state["warned_of"] = list(troubles)
        return fresh

    def _fills_window(self, first: MetricsRow) -> bool:
        return bool(self.state["rows"][-1]["step"] - first["step"] + 1 >= _WINDOW)

    def _mean(self, name: str) -> float:
        values = [row[name] for row in self.state["rows"] if row.get(name) is not None]
        return statistics.fmean(values) if values else math.nan

    def _lasting_troubles(self) -> dict[str, str]:
        flat, parsed, proved, same, cut = map(self._mean, _AVERAGED)
        best_parsed = self.state["best_parse_rate"] = max(self.state["best_parse_rate"], parsed)
        best_proved = self.state["best_proved_rate"]
        troubles = {}
        if flat > 0.95:
            troubles["flat"] = (
                f"the run is learning nothing: in {flat:.0%} of groups every reply gets the same reward; "
                "change the difficulty, or warm start"
            )
        if parsed < best_parsed - 0.3:
            troubles["collapse"] = (
                f"the run is collapsing: the parse rate fell from {best_parsed:.0%} to {parsed:.0%}; "
                "lower learning_rate or entropy_coef"
            )
        if proved < 0.01 and best_proved > 0.25:
            troubles["unproved"] = (
                f"the run is collapsing: the proved rate fell from {best_proved:.0%} to {proved:.0%}, "
                "though single steps may still be rewarded; set corrections, or lower learning_rate"
            )
        if same > 0.95:
            troubles["constant"] = (
                f"the run is collapsing: {same:.0%} of the answers in a batch are the same; lower learning_rate"
            )
        if cut > 0.5 and (parsed < 0.5 or math.isnan(parsed)):
            troubles["cut"] = f"{cut:.0%} of replies are cut off; raise max_completion_length"
        return troubles
