"""The rewards, as plain functions with the signature that TRL's GRPOTrainer calls.

Each takes `completions` and the data set's columns as keywords, and gives one number from 0 to 1 for each
completion. The columns are those of `tracegym.generators.to_dataset`: `task`, `problem` (a mapping, or
the same as JSON text) and, optionally, `reply` and `id`.
"""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from tracegym.core.errors import UserError
from tracegym.core.hashing import digest
from tracegym.generators.registry import load_problem
from tracegym.generators.task import Problem
from tracegym.rewards.verdict import Verdict, verify

Completions = Sequence[str | Sequence[Mapping[str, Any]]]
Reward = Callable[..., list[float]]

_BUDGET_BASE, _BUDGET_PER_DIFFICULTY, _CHARACTERS_PER_TOKEN = 256, 16, 4


@lru_cache(maxsize=256)
def _loaded(task: str, problem: str) -> Problem:
    try:
        data = json.loads(problem)
    except (ValueError, RecursionError):
        data = problem
    return load_problem(task, data)


def cached_problem(task: str, problem: str | Mapping[str, Any]) -> Problem:
    """A group of replies shares one problem, which is loaded and solved once."""
    return _loaded(task, problem if isinstance(problem, str) else json.dumps(problem))


def completion_text(completion: str | Sequence[Mapping[str, Any]]) -> str:
    return completion if isinstance(completion, str) else (completion[-1].get("content") or "") if completion else ""


def _problems(columns: Mapping[str, Any]) -> Iterator[Problem]:
    for name in ("task", "problem"):
        if name not in columns:
            raise UserError(f"the rewards need the data set's {name!r} column; keep remove_unused_columns false")
    return map(cached_problem, columns["task"], columns["problem"])


def verdicts(completions: Completions, columns: Mapping[str, Any]) -> list[Verdict]:
    """The verdict on each completion. Our trainer judges once for all rewards, and passes a `verdict` column."""
    if "verdict" in columns:
        return list(columns["verdict"])
    rows = zip(_problems(columns), completions, columns.get("reply") or [None] * len(completions), strict=True)
    return [verify(problem, completion_text(completion), reply=reply) for problem, completion, reply in rows]


def accuracy(completions: Completions, **columns: Any) -> list[float]:
    """1 for the right final answer."""
    return [verdict.rewards["accuracy"] for verdict in verdicts(completions, columns)]


def one_minus_accuracy(completions: Completions, **columns: Any) -> list[float]:
    """1 for a committed, admissible, wrong answer. Noise earns nothing."""
    return [verdict.rewards["one_minus_accuracy"] for verdict in verdicts(completions, columns)]


def one_minus_accuracy_literal(completions: Completions, **columns: Any) -> list[float]:
    """1 for anything but the right answer, noise included."""
    return [float(not verdict.correct) for verdict in verdicts(completions, columns)]


def trace_validity(completions: Completions, **columns: Any) -> list[float]:
    """1 for a proof, and part credit for the share of one that comes before the first bad step."""
    return [verdict.trace_credit for verdict in verdicts(completions, columns)]


def trace_validity_strict(completions: Completions, **columns: Any) -> list[float]:
    """As `trace_validity`, but 0 unless every step is also valid by the paper's standard."""
    return [verdict.trace_credit * verdict.valid for verdict in verdicts(completions, columns)]


def consistency(completions: Completions, **columns: Any) -> list[float]:
    """1 if the final answer is the one that the steps lead to, whether or not they are true."""
    return [float(verdict.consistent) for verdict in verdicts(completions, columns)]


def length_budget(completions: Completions, **columns: Any) -> list[float]:
    """1 for an answer within a budget of tokens that grows with difficulty, falling to 0 at twice that."""
    if "completion_ids" in columns:
        lengths = [float(len(ids)) for ids in columns["completion_ids"]]
    else:
        lengths = [len(completion_text(completion)) / _CHARACTERS_PER_TOKEN for completion in completions]
    scores = []
    for problem, verdict, length in zip(_problems(columns), verdicts(completions, columns), lengths, strict=True):
        budget = _BUDGET_BASE + _BUDGET_PER_DIFFICULTY * problem.difficulty
        scores.append(min(max(2 - length / budget, 0.0), 1.0) * verdict.committed)
    return scores


def format(completions: Completions, **columns: Any) -> list[float]:
    """A control: 1 for an admissible answer in the format that was asked for, right or wrong."""
    return [float(verdict.committed and verdict.well_formed) for verdict in verdicts(completions, columns)]


def random(completions: Completions, **columns: Any) -> list[float]:
    """A control: a fair coin that ignores the reply. It is seeded by the problem's id, so by the run's seed."""
    step, rank = getattr(columns.get("trainer_state"), "global_step", 0), os.environ.get("RANK", "0")
    keys = columns.get("id") or columns.get("problem") or [""] * len(completions)
    return [float(digest(key, step, rank, row) % 2) for row, key in enumerate(keys)]


REWARDS: dict[str, Reward] = {
    reward.__name__: reward
    for reward in (
        accuracy, one_minus_accuracy, trace_validity, one_minus_accuracy_literal, trace_validity_strict,
        consistency, length_budget, format, random,
    )
}  # fmt: skip
NEED_PROOFS = ("trace_validity", "trace_validity_strict", "consistency")
