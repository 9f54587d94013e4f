"""Each grader chooses a form of answer, has the reader find it in a reply, and compares it with the gold one."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from tracegym.eval.graders.expressions import Expressions, gold_expression
from tracegym.eval.graders.form import Form
from tracegym.eval.graders.grade import UNREAD, Reading, gold_text
from tracegym.eval.graders.labels import labels_like
from tracegym.eval.graders.letters import Letters, gold_letter
from tracegym.eval.graders.numbers import Numbers, gold_number, is_plain_number
from tracegym.eval.graders.objects import Objects, gold_members
from tracegym.eval.graders.reader import read_answer
from tracegym.eval.graders.texts import ShortAnswers, Texts, Verbatim
from tracegym.eval.graders.turns import own_words

_OPTION = re.compile(r"\([A-WYZa-wyz]\)|[A-WYZ]")
_LATEX = re.compile(r"\\(?:[dt]?frac|sqrt|pi|boxed|left|cdot|times|infty|circ|begin|text)(?![A-Za-z])|\^\{|^\$[^$]+\$$")
_WORDS_IN_LATEX = re.compile(r"\\text\{(\([A-Z]\)|[A-Za-z ]++)\}")


@dataclass(frozen=True)
class Response:
    text: str
    cut_off: bool = False

    def held_to(self, form: Form, *golds: str) -> Reading:
        answer = read_answer(self.text, form, cut_off=self.cut_off)
        if answer is None:
            return UNREAD
        return Reading(any(form.same(answer, gold) for gold in golds), answer, form.takes_any_words)


def choice(target: object, response: Response) -> Reading:
    return response.held_to(Letters(), gold_letter(gold_text(target)))


def number(target: object, response: Response) -> Reading:
    return response.held_to(Numbers(), gold_number(gold_text(target)))


def math(target: object, response: Response) -> Reading:
    gold = gold_expression(gold_text(target))
    if words := _WORDS_IN_LATEX.fullmatch(gold):
        return exact(words[1], response)
    return response.held_to(Expressions(gold), gold)


def exact(target: object, response: Response) -> Reading:
    """The gold answer shows the form: an option such as `(B)`, a label such as yes, a number, or other text."""
    gold = gold_text(target)
    if _OPTION.fullmatch(gold):
        reading = choice(gold, response)
        is_bracketed = reading.extracted and gold.startswith("(")
        return replace(reading, extracted=f"({reading.extracted})") if is_bracketed else reading
    if labels := labels_like(gold):
        return response.held_to(labels, gold.lower())
    if is_plain_number(gold):
        return number(gold, response)
    return response.held_to(Texts(), gold)


def exact_or_math(target: object, response: Response) -> Reading:
    """For a table, whose gold answers may be in LaTeX."""
    return math(target, response) if _LATEX.search(gold_text(target)) else exact(target, response)


def mixed(target: object, response: Response) -> Reading:
    """As `exact`, where one task has answers of several forms. One of another form is wrong, but it was read."""
    reading = exact(target, response)
    if reading.extracted is None and "answer is" in own_words(response.text):
        return Reading(correct=False, extracted=read_answer(response.text, Texts(), cut_off=response.cut_off))
    return reading


def short_answer(target: object, response: Response) -> Reading:
    """Equal to any of the gold answers."""
    targets = target if isinstance(target, list) and target else [target]
    golds = [gold_text(each) for each in targets]
    if labels_like(golds[0]):
        return exact(golds[0], response)
    return response.held_to(ShortAnswers(), *golds)


def announced(grader: Callable[[object, Response], Reading], target: object, response: Response) -> Reading:
    """Any noise could be an answer in free text, so one that is not announced counts as read only if it is right."""
    reading = grader(target, response)
    if reading.correct or not reading.is_free_text or read_answer(response.text, Verbatim()) is not None:
        return reading
    return UNREAD


def test_of_time(target: object, response: Response) -> Reading:
    gold = target if isinstance(target, dict) and target else gold_members(gold_text(target))
    return response.held_to(Objects(gold), json.dumps(gold, default=str))
