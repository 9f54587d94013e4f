"""One reply's rewards and step verdicts, in the plain numbers that other trainers log."""

from collections.abc import Mapping
from dataclasses import dataclass

from tracegym.core.errors import unknown
from tracegym.rewards.functions import cached_problem
from tracegym.rewards.scores import SCORES, JudgedReply, estimated_tokens, random_bit
from tracegym.rewards.step_credit import Part, mark_reply
from tracegym.rewards.verdict import judge

DEFAULT_REWARDS: Mapping[str, float] = {"accuracy": 1.0}


@dataclass(frozen=True)
class Scored:
    rewards: dict[str, float]
    """Before their weights."""
    metrics: dict[str, float]
    """`bad_step` is the number of the first, or 0 if there is none."""
    parts: list[Part]
    """The reply's text from end to end, each part with its mark."""


def score(task: str, problem: str, reply: str, text: str, rewards: Mapping[str, float], *, cut_off: bool) -> Scored:
    """`problem` is JSON, and `reply` the name of the format that was asked for."""
    for name in rewards:
        if name not in SCORES:
            raise unknown("reward", name, SCORES)
    loaded = cached_problem(task, problem)
    judgement = judge(loaded, text, finish_reason="length" if cut_off else None, reply=reply)
    verdict = judgement.verdict
    judged = JudgedReply(loaded, verdict, estimated_tokens(text), random_bit(problem + text, step=0, row=0))
    parts = mark_reply(loaded, text, judgement.reply, proved=verdict.proved, cut_off=cut_off)
    metrics = {
        "correct": float(verdict.correct),
        "parsed": float(verdict.answer is not None),
        "valid": float(verdict.valid),
        "proved": float(verdict.proved),
        "steps": float(len(judgement.reply.steps)),
        "bad_step": float(verdict.bad_step.number if verdict.bad_step else 0),
    }
    return Scored({name: SCORES[name](judged) for name in rewards}, metrics, parts)
