"""Graders that compare text."""

import ast
import calendar
import re
import string
from decimal import Decimal
from typing import Any

from tracegym.core.errors import UserError, brief
from tracegym.eval.graders.choices import read_letter
from tracegym.eval.graders.extract import UNREAD, Grade, gold_text, stated_answer
from tracegym.rewards.objects import Found, as_json, scan

_OPTION = re.compile(r"\([A-Z]\)")
_NUMBER = re.compile(r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d{1,3})?")
_LABEL_SETS = [{"yes", "no"}, {"true", "false"}, {"valid", "invalid"}, {"entailment", "contradiction", "neutral"}]
_BBEH_PREFIXES = ("The answer is:", "The final answer is ", "The final answer is: ", "The answer is ")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_MONTHS = {name.lower(): name[:3].lower() for name in calendar.month_name[1:]}


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def exact(target: Any, response: str) -> Grade:
    """The stated answer, whatever its letter case and spacing. For `(B)`, the letter is enough."""
    gold, stated = gold_text(target), stated_answer(response)
    if _OPTION.fullmatch(gold):
        letter = read_letter(stated)
        return Grade(letter == gold[1], f"({letter})") if letter else UNREAD
    labels = next((labels for labels in _LABEL_SETS if gold.casefold() in labels), None)
    if stated is None or (labels and _folded(stated) not in labels):
        return UNREAD
    return Grade(_folded(stated) == _folded(gold).removesuffix("."), stated)


def _normalised(text: str) -> str:
    words = text.lower().translate(_NO_PUNCTUATION).split()
    return " ".join(_MONTHS.get(word, word) for word in words if word not in ("a", "an", "the"))


def short_answer(target: Any, response: str) -> Grade:
    """Equal to any of the gold answers without case, punctuation and articles, as TimeQA's scorer has it."""
    golds = [gold_text(each) for each in (target if isinstance(target, list) and target else [target])]
    if any(golds[0].casefold() in labels for labels in _LABEL_SETS):
        return exact(golds[0], response)
    if (stated := stated_answer(response)) is None:
        return UNREAD
    return Grade(any((_normalised(stated) or stated) == (_normalised(gold) or gold) for gold in golds), stated)


def bbeh(target: Any, response: str) -> Grade:
    """BIG-Bench Extra Hard's own rule, quirks included."""
    gold, text = gold_text(target).lower().replace(", ", ","), response.strip()
    announced = any(prefix in text for prefix in _BBEH_PREFIXES) or "\n" not in text
    for prefix in _BBEH_PREFIXES:
        text = text.rpartition(prefix)[2].strip()
    text = text.removesuffix(".")
    if text.startswith("$") and text.endswith("$"):
        text = text[1:-1]
    for marker in ("boxed{", "text{", "texttt{"):
        if marker in text and text.endswith("}"):
            text = text[:-1].split(marker)[1]
    text = text.lower().replace(", ", ",").replace("**", "").partition("\n")[0].removesuffix(".")
    correct = _bbeh_equal(text, gold)
    return Grade(correct, text if correct or (announced and text) else None)


def _bbeh_equal(given: str, gold: str) -> bool:
    if given == gold:
        return True
    for one, other in ((given, gold), (gold, given)):
        if len(one) == 3 and one[::2] == "()":
            return one[1] == other
    bracketed = f"[{given}]" == gold or f"[{gold}]" == given
    return (
        _number_or_text(given) == _number_or_text(gold)
        or given.replace("'", "") == gold.replace("'", "")
        or bracketed
        or given == f"{gold}?"
    )


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def test_of_time(target: Any, response: str) -> Grade:
    """The reply's last object that has the label's keys, with 2, 2.0 and "2" alike. Its explanation is ignored."""
    gold = _comparable(_label(target))
    objects = (as_json(part.pairs) for part in scan(response) if isinstance(part, Found) and part.closed)
    keyed = [{key.lower(): value for key, value in each.items()} for each in objects]
    answers = [{key: each[key] for key in gold} for each in keyed if gold.keys() <= each.keys()]
    return Grade(_comparable(answers[-1]) == gold, str(answers[-1])) if answers else UNREAD


def _label(target: Any) -> dict[str, Any]:
    if isinstance(target, dict) and target:
        return target
    if not (text := gold_text(target)).startswith("{"):
        return {"answer": text}
    try:
        return dict(ast.literal_eval(text))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise UserError(f"the label is not an object: {brief(target)}") from None


def _order(value: Any) -> tuple[bool, Any]:
    return (True, value) if isinstance(value, Decimal) else (False, str(value))


def _comparable(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {str(name).lower(): _comparable(each, name) for name, each in value.items()}
    if isinstance(value, list | tuple):
        items = [_comparable(each) for each in value]
        return sorted(items, key=_order) if key == "unordered_list" else items
    text = _folded(str(value))
    return Decimal(text) if _NUMBER.fullmatch(text) else text
