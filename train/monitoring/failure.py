"""Tell when a run has failed: for a long time it has had nothing to learn from, or has been without its skill."""

from collections.abc import Sequence
from statistics import fmean
from typing import TypedDict

from tracegym.core.runs import Failure
from tracegym.rewards.scores import CONTROLS, SCORES
from tracegym.train.rollouts.group import Group

_SMOOTHING = 0.3  # So it takes two good groups to show a skill.
_HAD_THE_SKILL = 0.4
_LOST_THE_SKILL = 0.08
_MASTERED = 0.9


class Skill(TypedDict):
    """At one level, a running mean of the share of replies that do what the main reward is for."""

    now: float
    best: float


class FailureState(TypedDict):
    skills: dict[str, Skill]
    no_signal_since: int | None
    no_skill_since: int | None


class FailureWatch:
    def __init__(self) -> None:
        self.state = FailureState(skills={}, no_signal_since=None, no_skill_since=None)

    def observe(self, step: int, sampled: Sequence[Group], trained: Sequence[Group]) -> None:
        """One batch: what the model wrote, and what it learns from. A control has no skill to lose or to learn."""
        if sampled[0].main_reward in CONTROLS:
            return
        state = self.state
        has_mastered = fmean(map(_success, sampled)) > _MASTERED
        is_stuck = not has_mastered and not any(group.has_signal() for group in trained)
        state["no_signal_since"] = _since(state["no_signal_since"], step) if is_stuck else None

        # Only levels that it once could do count, since a curriculum makes the overall rate fall by design.
        once_had = []
        for group in (group for group in sampled if not group.is_helped):
            skill = state["skills"].setdefault(group.place.label, Skill(now=0.0, best=0.0))
            skill["now"] += _SMOOTHING * (_success(group) - skill["now"])
            skill["best"] = max(skill["best"], skill["now"])
            if skill["best"] > _HAD_THE_SKILL:
                once_had.append(_success(group))
        if once_had:
            is_lost = fmean(once_had) < _LOST_THE_SKILL
            state["no_skill_since"] = _since(state["no_skill_since"], step) if is_lost else None
        elif state["no_skill_since"] is not None:  # This batch says nothing, so the clock stands still.
            state["no_skill_since"] += 1

    def failure(self, step: int, patience: int) -> Failure | None:
        troubles = [
            (self.state["no_skill_since"], "it has failed nearly every problem of the levels that it could do before"),
            (self.state["no_signal_since"], "the replies to each problem have all had the same reward"),
        ]
        for since, trouble in troubles:
            if patience and since is not None and step - since >= patience:
                return Failure(step=step, reason=f"for {step - since} steps {trouble}", patience=patience)
        return None


def _success(group: Group) -> float:
    """A user's reward may have any scale, so under one a right answer is a success too."""
    if group.main_reward in SCORES:
        return fmean(group.succeeded())
    return max(fmean(group.succeeded()), fmean(group.solved()))


def _since(began: int | None, step: int) -> int:
    return step if began is None else began
