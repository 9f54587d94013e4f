"""A Markdown page with the knobs of every family, and one real problem and proof from each."""

import inspect
import json
import re
from typing import get_args

from tracegym.core.field_help import field_help
from tracegym.core.options import build, field_types
from tracegym.generators.registry import BUILT_IN, families, task_class
from tracegym.generators.stories.story import STORY
from tracegym.generators.stream import Stream
from tracegym.generators.task import Problem, Task
from tracegym.generators.wordings import usual_style

_SHORT_INPUT = 6
_SHORTEST_FENCE = 3
_HEAD = """# Task gallery

Made by `tracegym gallery --out docs/gallery.md`. Each family shows its knobs, then a real problem with
`prompt: full`, the same with `prompt: short` and `reply: answer`, its reference reply, and a problem with
`prompt: story` if the family has stories. [Tasks](tasks.md) explains the knobs.
"""


def gallery() -> str:
    return "\n".join([_HEAD, *map(_section, families())])


def _section(name: str) -> str:
    family = task_class(name)
    problem = _small_problem(family)
    parts = [
        f"## {name}",
        f"{inspect.getdoc(family)} A curriculum moves `{family.scale}`.",
        _knob_table(family),
        _fenced(problem.prompt(usual_style(name), "trace"), "text"),
        _fenced(problem.prompt("short", "answer"), "text"),
        _fenced(_reply_with_a_step_to_a_line(problem), "json"),
    ]
    if name in BUILT_IN and STORY in get_args(field_types(family)["prompt"]):
        parts.append(_fenced(_small_problem(family, prompt=STORY).prompt(STORY, "answer"), "text"))
    return "\n\n".join(parts) + "\n"


def _small_problem(family: type[Task], **knobs: object) -> Problem:
    size = {"length": _SHORT_INPUT} if family.scale == "length" else {}
    return Stream(build(family, knobs | size)).problem(0)


def _knob_table(family: type[Task]) -> str:
    rows = [f"| `{knob}` | {default} | {meaning} |" for knob, default, meaning in field_help(family)]
    return "\n".join(["| Knob | Default | Meaning |", "|---|---|---|", *rows])


def _reply_with_a_step_to_a_line(problem: Problem) -> str:
    steps = ",\n".join(f"  {json.dumps(step)}" for step in problem.trace())
    return f'{{"reasoning": [\n{steps}\n], "final_answer": {json.dumps(problem.answer)}}}'


def _fenced(text: str, language: str) -> str:
    """A code block whose fence is longer than any run of backticks inside it."""
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(_SHORTEST_FENCE, longest_run + 1)
    return f"{fence}{language}\n{text}\n{fence}"
