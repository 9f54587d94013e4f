"""Our tasks as a taskset of the `verifiers` package. Each rollout's trace gets the verdict on every step."""

import itertools
from collections.abc import Iterator
from typing import Any

import verifiers.v1 as vf
from pydantic import Field

from tracegym.generators.mixture import Mixture
from tracegym.generators.rows import flat_row
from tracegym.integrations.scoring import DEFAULT_REWARDS, score

__all__ = ["TracegymTaskset"]


class ProblemData(vf.TaskData):  # type: ignore[misc]
    family: str
    problem: str
    """As JSON."""
    reply: str
    answer: str


class RewardsConfig(vf.TaskConfig):  # type: ignore[misc]
    weights: dict[str, float] = Field(default_factory=lambda: dict(DEFAULT_REWARDS))
    """Of tracegym's rewards, by name."""


class ProblemTask(vf.Task[ProblemData, vf.State, RewardsConfig]):  # type: ignore[misc]
    @vf.reward  # type: ignore[untyped-decorator]
    async def verified(self, trace: vf.Trace) -> dict[str, float]:
        data = self.data
        weights = self.config.weights
        found = score(data.family, data.problem, data.reply, trace.last_reply, weights, cut_off=trace.is_truncated)
        trace.record_metrics(found.metrics)
        starts = [0, *(part.end for part in found.parts)]
        trace.info["steps"] = [
            {"start": start, "end": part.end, "mark": part.mark}
            for start, part in zip(starts, found.parts, strict=False)
        ]
        return {name: weight * found.rewards[name] for name, weight in weights.items()}


class ProblemsConfig(vf.TasksetConfig):  # type: ignore[misc]
    tasks: Any = "interval"
    """As `to_dataset` takes them."""
    seed: int = 0
    split: str = "train"
    task: RewardsConfig = RewardsConfig()


class TracegymTaskset(vf.Taskset[ProblemTask, ProblemsConfig]):  # type: ignore[misc]
    INFINITE = True

    def load(self) -> Iterator[ProblemTask]:
        mixture = Mixture(self.config.tasks, self.config.seed, self.config.split)
        for index in itertools.count():
            row = flat_row(mixture[index])
            data = ProblemData(
                id=row["id"],
                prompt=row["prompt"],
                family=row["task"],
                problem=row["problem"],
                reply=row["reply"],
                answer=row["answer"],
            )
            yield ProblemTask(data, self.config.task)
