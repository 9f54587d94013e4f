"""The graders by name: the general ones, and the one that each public benchmark uses."""

from collections.abc import Callable
from functools import partial

from tracegym.core.errors import unknown
from tracegym.eval.graders import official
from tracegym.eval.graders.grade import Grade, Reading, gold_text
from tracegym.eval.graders.graders import (
    Response,
    announced,
    choice,
    exact,
    exact_or_math,
    math,
    mixed,
    number,
    short_answer,
    test_of_time,
)
from tracegym.replies.thinking import without_thinking

Grader = Callable[[object, Response], Reading]
"""Takes a gold answer, which may be any JSON value, and a reply."""

GRADERS: dict[str, Grader] = {
    "exact": partial(announced, exact_or_math),
    "short_answer": partial(announced, short_answer),
    "choice": choice,
    "number": number,
    "math": math,
    "arc_challenge": choice,
    "bbeh": mixed,
    "bbh": exact,
    "gsm8k": number,
    "math500": math,
    "mmlu": choice,
    "mmlu_pro": choice,
    "test_of_time": test_of_time,
    "timebench": short_answer,
    "tram": choice,
}
_OFFICIAL_RULES: dict[str, Callable[[str, str], bool]] = {
    "bbeh": official.bbeh,
    "bbh": official.bbh,
    "gsm8k": official.gsm8k,
    "math500": official.math500,
    "mmlu_pro": official.mmlu_pro,
}


def check_grader(name: str) -> None:
    if name not in GRADERS:
        raise unknown("grader", name, GRADERS)


def grade(grader: str, target: object, response: str, *, cut_off: bool = False) -> Grade:
    """Judge what a reply says outside its thinking. A gold answer that cannot be read is a user error."""
    found = GRADERS[grader](target, Response(response, cut_off)).grade()
    if rule := _OFFICIAL_RULES.get(grader):
        found["official"] = rule(gold_text(target), without_thinking(response).text)
    return found
