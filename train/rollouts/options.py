"""The keys of a config that shape rollouts: the rewards, and those that need certain rewards."""

from collections.abc import Mapping, Sequence
from typing import Literal

from tracegym.core.errors import UserError, located, unknown
from tracegym.core.inputs import tidy_keys
from tracegym.core.options import build, convert
from tracegym.replies.registry import reply_format
from tracegym.rewards.custom import CustomReward, is_custom, load_reward
from tracegym.rewards.scores import FOR_BEING_RIGHT, NEED_PROOFS, PROOF_REWARDS, SCORES
from tracegym.train.rollouts.group import main_reward
from tracegym.train.rollouts.hints import HintOptions
from tracegym.train.rollouts.ladders import Ladder, Level, table_columns
from tracegym.train.rollouts.step_credit import STEP_REWARD

Scope = Literal["taught", "all", "none"]
"""The problems on which a group that fails is corrected."""

OFF = (None, False, "false", "none", "null")
ON = (True, "true")
# Under these, the loss of a reply is a function of one advantage, or scales it by the group's spread.
_NEEDED_BY_STEP_CREDIT = {
    "scale_rewards": "none",
    "multi_objective_aggregation": "sum_then_normalize",
    "importance_sampling_level": "token",
}
STEP_CREDIT_DEFAULTS = {"scale_rewards": "none", "vllm_importance_sampling_mode": "token_truncate"}


def read_weights(given: object) -> dict[str, float]:
    """By the name of each reward."""
    is_a_mapping = isinstance(given, dict) or (isinstance(given, str) and "{" in given)
    listed = convert(given, dict) if is_a_mapping else dict.fromkeys(convert(given, list[str]), 1)
    weights = {}
    for spelt, weight in listed.items():
        name = str(spelt).strip()
        if not is_custom(name):
            name = name.lower()
            if name not in SCORES:
                raise unknown("reward", name, SCORES)
        with located(name):
            weights[name] = convert(weight, float)
    if not any(weight > 0 for weight in weights.values()):
        raise UserError("name at least one reward with a weight above 0")
    return weights


def load_custom(weights: Mapping[str, float], ladders: Sequence[Ladder]) -> list[CustomReward]:
    loaded = []
    for name in filter(is_custom, weights):
        with located(name):
            loaded.append(load_reward(name))
            loaded[-1].check_arguments(lambda: table_columns(ladders))
    return loaded


def check_proofs_are_possible(rewards: Mapping[str, float], ladders: Sequence[Ladder]) -> None:
    levels = [level for ladder in ladders for level in ladder.levels]
    for name in (name for name in rewards if name in NEED_PROOFS):
        for level in levels:
            if reason := level.why_no_proofs():
                raise UserError(f"{name}: {reason}")
        if all(level.reply == "answer" for level in levels):
            raise UserError(
                f"{name}: an answer-only reply has no steps to reward; set the task's reply to trace or lines"
            )


def check_step_credit(rewards: Mapping[str, float], grpo: Mapping[str, object]) -> None:
    if rewards.get(STEP_REWARD, 0) <= 0:
        raise UserError(f"step needs the {STEP_REWARD} reward, since no other tells steps apart; set credit to reply")
    for name, needed in _NEEDED_BY_STEP_CREDIT.items():
        if grpo[name] != needed:
            raise UserError(f"step gives each token its own unscaled advantage; set {name} to {needed}")
    if grpo["loss_type"] in ("vespo", "luspo"):
        raise UserError(f"loss_type {grpo['loss_type']} weighs whole replies; set it to dapo or dr_grpo")


def read_early_stop(given: bool | None, credit: str, rewards: Mapping[str, float]) -> bool:
    """A reply may stop at its first bad step if no reward looks at what comes after."""
    others = [name for name in rewards if name != STEP_REWARD]
    if given and others:
        raise UserError(f"the {others[0]} reward needs whole replies; only {STEP_REWARD} alone allows a stop")
    if given is None:
        return credit == "step" and not others
    return given


def read_hints(given: object, rewards: Mapping[str, float], ladders: Sequence[Ladder]) -> HintOptions | None:
    if given in OFF:
        return None
    if main_reward(rewards) not in FOR_BEING_RIGHT:
        raise UserError(f"a part of the proof is no help in earning {main_reward(rewards)}; set hints to false")
    if not any(reply_format(level.reply).has_steps for ladder in ladders for level in ladder.levels):
        raise UserError("an answer-only reply has no steps to give; set the task's reply to lines or trace")
    return build(HintOptions, {} if given in ON else tidy_keys(convert(given, dict)))


def rewards_proofs(rewards: Mapping[str, float]) -> bool:
    return bool(rewards) and main_reward(rewards) in PROOF_REWARDS


def read_corrections(
    given: object, rewards: Mapping[str, float], ladders: Sequence[Ladder], taught: Sequence[Level]
) -> Scope:
    """Only a run that is rewarded for proofs gets any, so the arms of a sweep can share the key."""
    levels = [level for ladder in ladders for level in ladder.levels]
    were_taught = any(level.is_within(each) or each.is_within(level) for each in taught for level in levels)
    scope: Scope = "taught" if were_taught else "none"
    if given is not None:
        scope = "none" if given in OFF else convert(given, Scope)
    if not rewards_proofs(rewards):
        return "none"
    if scope == "taught" and not were_taught:
        raise UserError("no warm start has shown proofs of these tasks, in this wording; add one, or set it to all")
    return scope
