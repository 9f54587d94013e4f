"""The keys by which a run lists what it was trained on, and an evaluation knows those items."""

from tracegym.generators.ids import hex_digest
from tracegym.generators.task import Problem

_DIGITS = 16


def question_key(question: str) -> str:
    """Equal for one question in any benchmark, whatever its letter case, spacing and labels."""
    words = " ".join(question.casefold().split())
    return hex_digest(words.removeprefix("question:").removesuffix("answer:").strip(), digits=_DIGITS)


def problem_key(problem: Problem) -> str:
    """Equal for one generated problem in any wording."""
    return hex_digest("problem", problem._split_key(), digits=_DIGITS)
