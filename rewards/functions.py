"""The rewards, as plain functions for any trainer that calls them as TRL's GRPOTrainer does.

Each takes `completions` and the data set's columns as keywords, and gives one number from 0 to 1 for each
completion. The columns are those of `tracegym.generators.to_dataset`: `task`, `problem` (a mapping, or
the same as JSON text) and, optionally, `reply` and `id`.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from tracegym.core.errors import UserError
from tracegym.generators.registry import load_problem
from tracegym.generators.task import Problem
from tracegym.rewards.scores import SCORES, JudgedReply, estimated_tokens, random_bit
from tracegym.rewards.verdict import verify

Completions = Sequence[str | Sequence[Mapping[str, Any]]]
Reward = Callable[..., list[float]]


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


def _text(completion: str | Sequence[Mapping[str, Any]]) -> str:
    if isinstance(completion, str):
        return completion
    if not completion:
        return ""
    return completion[-1].get("content") or ""


def _random_bits(count: int, columns: Mapping[str, Any]) -> list[bool]:
    step = getattr(columns.get("trainer_state"), "global_step", 0)
    problem_ids = columns.get("id") or columns.get("problem") or [""] * count
    return [random_bit(problem_id, step, row) for row, problem_id in enumerate(problem_ids)]


def _score(reward: str, completions: Completions, columns: Mapping[str, Any]) -> list[float]:
    for name in ("task", "problem"):
        if name not in columns:
            raise UserError(f"the rewards need the data set's {name!r} column; keep remove_unused_columns false")
    texts = [_text(completion) for completion in completions]
    problems = map(cached_problem, columns["task"], columns["problem"])
    formats = columns.get("reply") or [None] * len(texts)
    if "completion_ids" in columns:
        lengths = [float(len(ids)) for ids in columns["completion_ids"]]
    else:
        lengths = [estimated_tokens(text) for text in texts]
    rows = zip(problems, texts, formats, lengths, _random_bits(len(texts), columns), strict=True)
    return [
        SCORES[reward](JudgedReply(problem, verify(problem, text, reply=reply_format), length, bit))
        for problem, text, reply_format, length, bit in rows
    ]


def accuracy(completions: Completions, **columns: Any) -> list[float]:
    """1 for the right final answer."""
    return _score("accuracy", completions, columns)


def one_minus_accuracy(completions: Completions, **columns: Any) -> list[float]:
    """1 for a wrong answer that such a problem could have. Noise earns nothing."""
    return _score("one_minus_accuracy", completions, columns)


def one_minus_accuracy_literal(completions: Completions, **columns: Any) -> list[float]:
    """1 for anything but the right answer, noise included."""
    return _score("one_minus_accuracy_literal", completions, columns)


def trace_validity(completions: Completions, **columns: Any) -> list[float]:
    """1 for a proof, and part credit for the share of one that comes before the first bad step."""
    return _score("trace_validity", completions, columns)


def trace_validity_strict(completions: Completions, **columns: Any) -> list[float]:
    """As `trace_validity`, but 0 unless every step is also valid by the paper's standard."""
    return _score("trace_validity_strict", completions, columns)


def consistency(completions: Completions, **columns: Any) -> list[float]:
    """1 if the steps lead from what is given to the final answer, whether or not they are true."""
    return _score("consistency", completions, columns)


def length_budget(completions: Completions, **columns: Any) -> list[float]:
    """1 for an answer within a budget of tokens that grows with difficulty, falling to 0 at twice that."""
    return _score("length_budget", completions, columns)


def format(completions: Completions, **columns: Any) -> list[float]:
    """A control: 1 for an admissible answer in the format that was asked for, right or wrong."""
    return _score("format", completions, columns)


def random(completions: Completions, **columns: Any) -> list[float]:
    """A control: a fair coin that ignores the reply. It is seeded by the problem's id, so by the run's seed."""
    return [float(bit) for bit in _random_bits(len(completions), columns)]


def random_formatted(completions: Completions, **columns: Any) -> list[float]:
    """A control: that coin, for a reply that earns `format`. Like the real rewards, it pays nothing for noise."""
    return _score("random_formatted", completions, columns)


REWARDS: dict[str, Reward] = {
    reward.__name__: reward
    for reward in (
        accuracy, one_minus_accuracy, trace_validity, one_minus_accuracy_literal, trace_validity_strict,
        consistency, length_budget, format, random, random_formatted,
    )
}  # fmt: skip
