"""The rule of credit for each step: mark each part of a reply, and set it against its group's parts at that point."""

import re
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tracegym.generators.task import Check, Problem, Step
from tracegym.replies.reply import Reply, Span

Mark = Literal["good", "bad", "neutral", "padding", "moot"]
"""
good     a justified step that brings the proof nearer, or the answer at the end of a proof
bad      the first step that is not justified, or the end of a reply that proves nothing
neutral  what the verifier cannot weigh alone: thinking, a step that a later one needs, or text that was cut off
padding  a true step that the proof does not need, or that claims less than it could
moot     all that follows a bad step
"""

_WORTH: dict[Mark, float] = {"good": 1.0, "bad": 0.0}
_REST_OF_LINE = re.compile(r"[^\S\n]*\n")


@dataclass(frozen=True)
class Part:
    """The text from the end of the part before."""

    end: int
    mark: Mark


def mark_reply(problem: Problem, text: str, parsed: Reply, *, proved: bool, cut_off: bool) -> list[Part]:
    """The parts cover the text. What separates two steps is part of the second, since it is the choice to go on."""
    spans = parsed.spans
    marks = mark_steps(problem, parsed.steps)
    first = spans.steps[0] if spans.steps else spans.answer
    parts = [Part(first.start, "neutral")] if first and first.start else []
    parts += [Part(end_of_step(text, span), mark) for span, mark in zip(spans.steps, marks, strict=False)]
    if "bad" in marks:
        ending: Mark = "moot"
    elif proved:
        ending = "good"
    else:
        ending = "neutral" if cut_off else "bad"
    return [*parts, Part(len(text), ending)]


def end_of_step(text: str, span: Span) -> int:
    """A line break is part of the step that it ends, since a step can be bad for ending there."""
    line_break = _REST_OF_LINE.match(text, span.end)
    return line_break.end() if line_break else span.end


def mark_steps(problem: Problem, steps: Sequence[Step]) -> list[Mark]:
    """A mark for each step, up to and with the first bad one."""
    checks = []
    for count in range(1, len(steps) + 1):
        check = problem.check(steps[:count])
        if _fails(problem, check):
            break
        checks.append(check)
    sound = steps[: len(checks)]
    marks: list[Mark] = []
    best = _Standing(complete=False, progress=0.0)
    for position, check in enumerate(checks):
        if position + 1 in check.weak_steps:
            marks.append("padding")
        elif _standing(check) > best:
            marks.append("good")
        else:
            marks.append("neutral" if _is_needed(problem, sound, position, checks[-1]) else "padding")
        best = max(best, _standing(check))
    return marks if len(sound) == len(steps) else [*marks, "bad"]


def has_bad_step(problem: Problem, steps: Sequence[Step]) -> bool:
    return bool(steps) and _fails(problem, problem.check(steps))


@dataclass(frozen=True, order=True)
class _Standing:
    complete: bool
    progress: float


def _standing(check: Check) -> _Standing:
    return _Standing(check.complete, check.progress)


def _fails(problem: Problem, check: Check) -> bool:
    """A user's checker need not name a bad step. Where it names none, not even an empty one, a false step is bad."""
    if check.bad_step or check.valid or check.complete:
        return check.bad_step is not None
    return problem.check([dict.fromkeys(problem.step_fields)]).bad_step is None


def _is_needed(problem: Problem, steps: Sequence[Step], position: int, with_it: Check) -> bool:
    others = [*steps[:position], *steps[position + 1 :]]
    if not others:
        return False
    without_it = problem.check(others)
    return _fails(problem, without_it) or _standing(without_it) < _standing(with_it)


def step_advantages(group: Sequence[Sequence[Mark]], reply_advantages: Sequence[float]) -> list[list[float]]:
    """An advantage for each mark of each reply to one problem.

    A reply's good and bad parts are its moves. Its nth move is set against the mean of the nth moves of those
    replies that made one. So a move that all got right teaches nothing, and the update goes to where they differ.
    """
    worths: dict[int, list[float]] = defaultdict(list)
    for marks in group:
        for number, mark in enumerate(mark for mark in marks if mark in _WORTH):
            worths[number].append(_WORTH[mark])
    means = [statistics.fmean(worths[number]) for number in range(len(worths))]
    return [_advantages(marks, means, whole) for marks, whole in zip(group, reply_advantages, strict=True)]


def _advantages(marks: Sequence[Mark], means: Sequence[float], whole: float) -> list[float]:
    mean_of_move = iter(means)
    advantages = []
    for mark in marks:
        if mark in _WORTH:
            advantages.append(_WORTH[mark] - next(mean_of_move))
        elif mark == "neutral":
            advantages.append(whole)
        elif mark == "padding":  # It shares in a reply's blame, and never in its praise.
            advantages.append(min(whole, 0.0))
        else:
            advantages.append(0.0)
    return advantages
