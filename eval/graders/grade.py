"""What a grader finds in a reply, and the record of that."""

from dataclasses import dataclass
from typing import NotRequired, TypedDict

from tracegym.core.errors import UserError, brief

GRADER_VERSION = 4
"""Raise it whenever some reply, to any benchmark or task, would get another grade. Results without one are of 1."""


class Grade(TypedDict):
    """The fields that every graded result has. All are None for a reply that is not scored."""

    correct: bool | None
    parsed: bool | None
    """Whether an answer could be read."""
    extracted: str | None
    official: NotRequired[bool]
    """The verdict of the benchmark's own rule, if it has one."""
    thought_answer: NotRequired[str | None]
    thought_correct: NotRequired[bool | None]


def unscored() -> Grade:
    return Grade(correct=None, parsed=None, extracted=None)


@dataclass(frozen=True)
class Reading:
    """The answer that a reply gives, and whether it is the gold one."""

    correct: bool
    extracted: str | None
    """None if no answer could be read."""
    is_free_text: bool = False

    def grade(self) -> Grade:
        return Grade(correct=self.correct, parsed=self.extracted is not None, extracted=self.extracted)


UNREAD = Reading(correct=False, extracted=None)


def gold_text(target: object) -> str:
    if isinstance(target, dict | list) or target is None or not str(target).strip():
        raise UserError(f"the gold answer must be text or a number, not {brief(target)}")
    return str(target).strip()
