"""The `wording` knob of our own families, and the full prompt in its second wording."""

from dataclasses import dataclass
from typing import ClassVar

from tracegym.core.options import knob
from tracegym.core.wordings import FIRST_WORDING, LATEST_WORDING
from tracegym.generators.registry import BUILT_IN, task_name
from tracegym.generators.task import Problem, Task
from tracegym.replies.registry import reply_format

SECOND_FULL = "full-2"
"""The style, as `Problem.prompt` takes it, of `prompt: full` in the second wording."""


@dataclass(frozen=True, kw_only=True)
class BuiltInTask(Task):
    _draws_alike_under: ClassVar[tuple[str, ...]] = ("wording",)
    """Knobs that change how a problem is shown, and not which one is drawn."""

    wording: int = knob(LATEST_WORDING, "the version of the full prompt", low=FIRST_WORDING, high=LATEST_WORDING)


def style_of(task: Task) -> str:
    """A user's family keeps its prompts, even if it derives from one of ours."""
    is_later = isinstance(task, BuiltInTask) and task.wording > FIRST_WORDING
    return usual_style(task_name(task)) if is_later and task.prompt == "full" else task.prompt


def usual_style(family: str) -> str:
    return SECOND_FULL if family in BUILT_IN else "full"


def asking_for_an_answer(problem: Problem, reply: str) -> str:
    """There is no example, since a bare answer would suggest that reasoning is not wanted."""
    return f"{problem.statement('full')}\n\n# Instructions\n{reply_format(reply).spelt_out_request(problem)}"
