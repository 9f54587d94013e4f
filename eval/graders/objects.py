"""Test of Time's answers, which are JSON objects."""

import ast
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal

from tracegym.core.errors import UserError, brief
from tracegym.eval.graders.form import Answer, Form, without_reason
from tracegym.eval.graders.markup import first_sentence, plain, without_fillers
from tracegym.eval.graders.numbers import is_plain_number
from tracegym.eval.graders.texts import Texts, folded

Members = dict[str, object]

_NUMBER = re.compile(r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d{1,3})?")
_LIST_SEPARATOR = re.compile(r",? and |[,;]")
_ENTITIES = re.compile(r"\[?\s*+e\d++(?>(?:(?>(?:[,; \u2192]|and|then|->)+)e\d++)*)\s*+\]?")
_UNORDERED = "unordered_list"


class Objects(Form):
    """An answer is the JSON of an object with the wanted keys. A single value may be stated without its key."""

    def __init__(self, keys: Iterable[str]) -> None:
        self._keys = [key.lower() for key in keys]

    def in_object(self, members: Mapping[str, object]) -> str | None:
        named = {key.lower(): value for key, value in members.items()}
        if not named.keys() >= set(self._keys):
            inner = named.get("answer")
            return self.in_object(inner) if isinstance(inner, dict) else None
        return json.dumps({key: named[key] for key in self._keys})

    def stated(self, words: str) -> Answer:
        if words.startswith("{"):
            with suppress(ValueError, RecursionError):
                return self.in_object(json.loads(words))
        return self._as_object(Texts().stated(without_reason(first_sentence(words))))

    def opening(self, text: str) -> Answer:
        return None

    def closing(self, text: str) -> Answer:
        last_line = text.strip().rpartition("\n")[2]
        if _ENTITIES.fullmatch(folded(plain(last_line)).removesuffix(".")):
            return self.stated(last_line)
        is_brief = "{" not in text and "\n" not in text.strip()
        return self._as_object(Texts().closing(text)) if is_brief else None

    def same(self, answer: str, other: str) -> bool:
        return _same_members(json.loads(answer), json.loads(other))

    def _as_object(self, value: Answer) -> Answer:
        if not isinstance(value, str) or len(self._keys) > 1:
            return None
        return json.dumps({self._keys[0]: without_fillers(value)})


def gold_members(gold: str) -> Members:
    """The data set writes an object as Python does. A plain answer is asked for under the key `answer`."""
    if not gold.startswith("{"):
        return {"answer": gold}
    try:
        return {str(key): value for key, value in dict(ast.literal_eval(gold)).items()}
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise UserError(f"the gold answer is not an object: {brief(gold)}") from None


def _same_members(answer: Members, gold: Members) -> bool:
    """2, 2.0 and "2" are alike, and so are a list and its items with commas between them."""
    wanted = {key.lower(): value for key, value in gold.items()}
    given = {str(key).lower(): value for key, value in answer.items()}
    return given.keys() == wanted.keys() and all(_same(given[key], wanted[key], key == _UNORDERED) for key in wanted)


def _same(value: object, gold: object, unordered: bool = False) -> bool:
    if isinstance(gold, dict):
        return isinstance(value, dict) and _same_members(value, {str(key): each for key, each in gold.items()})
    if (
        isinstance(gold, list | tuple)
        or isinstance(value, list)
        or "," in str(gold)
        or _ENTITIES.fullmatch(folded(str(gold)))
    ):
        items, gold_items = _as_list(value), _as_list(gold)
        if unordered:
            items, gold_items = sorted(items, key=_texts_then_numbers), sorted(gold_items, key=_texts_then_numbers)
        return len(items) == len(gold_items) and all(map(_same_item, items, gold_items))
    return _scalar(value) == _scalar(gold)


def _same_item(item: object, gold: object) -> bool:
    return _same(item, gold) if isinstance(gold, dict | list | tuple) else _scalar(item) == _scalar(gold)


def _as_list(value: object) -> list[object]:
    if isinstance(value, list | tuple):
        return list(value)
    text = folded(plain(str(value)))
    if _ENTITIES.fullmatch(text):
        return re.findall(r"e\d++", text)
    return [item.strip(" \"'") for item in _LIST_SEPARATOR.split(text.strip("[]"))]


def _scalar(value: object) -> Decimal | str:
    text = folded(plain(str(value)))
    if is_plain_number(text):
        text = text.replace(",", "")
    return Decimal(text) if _NUMBER.fullmatch(text) else text


def _texts_then_numbers(value: object) -> tuple[bool, Decimal | str]:
    scalar = _scalar(value)
    return isinstance(scalar, Decimal), scalar
