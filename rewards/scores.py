"""Each reward for one judged reply: a number from 0 to 1."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from tracegym.core.hashing import digest
from tracegym.generators.task import Problem
from tracegym.rewards.verdict import Verdict

_BUDGET_BASE = 256
_BUDGET_PER_DIFFICULTY = 16
_CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True)
class JudgedReply:
    """All that a reward may look at."""

    problem: Problem
    verdict: Verdict
    tokens: float
    random_bit: bool


def random_bit(problem_id: object, step: int, row: int) -> bool:
    """A fair coin for one row of one process's batch. A problem's id holds the run's seed."""
    return digest(problem_id, step, os.environ.get("RANK", "0"), row) % 2 == 1


def estimated_tokens(text: str) -> float:
    """For a reply whose tokens are not known."""
    return len(text) / _CHARACTERS_PER_TOKEN


def _within_budget(reply: JudgedReply) -> float:
    if not reply.verdict.committed:
        return 0.0
    budget = _BUDGET_BASE + _BUDGET_PER_DIFFICULTY * reply.problem.difficulty
    return min(max(2 - reply.tokens / budget, 0.0), 1.0)


def _in_format(reply: JudgedReply) -> float:
    return float(reply.verdict.committed and reply.verdict.well_formed)


SCORES: dict[str, Callable[[JudgedReply], float]] = {
    "accuracy": lambda reply: reply.verdict.rewards["accuracy"],
    "one_minus_accuracy": lambda reply: reply.verdict.rewards["one_minus_accuracy"],
    "trace_validity": lambda reply: reply.verdict.trace_credit,
    "one_minus_accuracy_literal": lambda reply: float(not reply.verdict.correct),
    "trace_validity_strict": lambda reply: reply.verdict.trace_credit if reply.verdict.valid else 0.0,
    "consistency": lambda reply: float(reply.verdict.consistent),
    "length_budget": _within_budget,
    "format": _in_format,
    "random": lambda reply: float(reply.random_bit),
    "random_formatted": lambda reply: _in_format(reply) if reply.random_bit else 0.0,
}
PROOF_REWARDS = ("trace_validity", "trace_validity_strict")
FOR_BEING_RIGHT = ("accuracy", *PROOF_REWARDS)
NEED_PROOFS = (*PROOF_REWARDS, "consistency")
CONTROLS = ("random", "random_formatted", "format")
