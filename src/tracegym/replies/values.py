"""Make an answer or a step of whatever value a model wrote in its place."""

import re
from collections.abc import Sequence

from tracegym.core.inputs import tidy_keys
from tracegym.replies.format import Question
from tracegym.replies.reply import Span, Step

_DRESSING = " \t\r\n*`\"'.!$\u201c\u201d"
_NOTATION = re.compile(r"[\\_$*`\u2080-\u2089]")
_WRAPPER = re.compile(r"\\(?:boxed|text|textbf|texttt|mathrm|mathbf|mathtt)\{(?P<inner>(?:[^{}\\]|\\.)*)\}")
_SUBSCRIPT = re.compile(r"(?<=[^\W_])_(?:\{(?P<inner>\w++)\}|(?=\d))")
_MARKUP = re.compile(r"\\[()\[\]]|\\(?:left|right)\b|\\(?=[{} ])|[$*`]")
_SUBSCRIPT_DIGITS = {0x2080 + digit: str(digit) for digit in range(10)}
_DEEPEST_WRAPPING = 3


def as_answer(question: Question, value: object) -> str | None:
    """The admissible answer that a text or a list of words spells, in whatever quotes, emphasis or LaTeX."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = " ".join(value) if value else "none"
    if not isinstance(value, str):
        return None
    text = value.strip(_DRESSING)
    answer = question.read_answer(text)
    if answer is None and _NOTATION.search(text):
        return question.read_answer(plain(text).strip(_DRESSING))
    return answer


def plain(text: str) -> str:
    """Without LaTeX and Markdown, so that `\\boxed{q_{3}}` is `q3`."""
    text = _SUBSCRIPT.sub(r"\g<inner>", text).translate(_SUBSCRIPT_DIGITS)
    for _ in range(_DEEPEST_WRAPPING):
        text = _WRAPPER.sub(r"\g<inner>", text)
    return _MARKUP.sub("", re.sub(r"\\[,;]", " ", text))


def answer_span(written: str, start: int) -> Span:
    """The part that `as_answer` reads of a text that begins at `start`."""
    start += len(written) - len(written.lstrip(_DRESSING))
    return Span(start, start + len(written.strip(_DRESSING)))


def as_steps(question: Question, reasoning: object) -> list[Step]:
    """A step for each item of a list. Any other value is one step, unless it is empty."""
    if not reasoning and reasoning is not False:  # The scanner gives `false` as text, and both readers must agree.
        return []
    fields = question.step_fields
    exact = set(fields)
    items = reasoning if isinstance(reasoning, list) else [reasoning]
    # A step that is already as it should be is the usual case, and is not copied.
    return [item if type(item) is dict and item.keys() == exact else as_step(fields, item) for item in items]


def as_step(fields: Sequence[str], item: object) -> Step:
    """A step with exactly these fields, from an object, a list or words. What cannot be read is None."""
    if isinstance(item, dict):
        named = tidy_keys(item)
        return {name: named.get(name) for name in fields}
    values = item.strip(" .").split() if isinstance(item, str) else item
    step = in_order(fields, values) if isinstance(values, list) else None
    return step or dict.fromkeys(fields)


def in_order(fields: Sequence[str], values: list[object]) -> Step | None:
    """A step that has these values, if they are as many as its fields. A spare "not" belongs to the next word."""
    if len(values) == len(fields) + 1 and "not" in values[:-1]:
        place = values.index("not")
        values = [*values[:place], f"not {values[place + 1]}", *values[place + 2 :]]
    return dict(zip(fields, values, strict=True)) if len(values) == len(fields) else None
