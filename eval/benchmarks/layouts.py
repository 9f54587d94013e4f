"""Find the question and the gold answer in a row, as people publish them: verl's, open-r1's and GSM8K's layouts too."""

import ast
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from tracegym.core.errors import UserError, brief
from tracegym.core.files import Record
from tracegym.core.inputs import tidy_keys
from tracegym.eval.graders.reader import read_answer
from tracegym.eval.graders.texts import Verbatim

_AS_IN_GSM8K = re.compile(r"(?<!#)####([^#\n]+)$")
_ENDS_WITH_THE_ANSWER = re.compile(r"\S.*\\boxed|\n.*answer is", re.DOTALL | re.IGNORECASE)
_MOST_WORDS_OF_AN_ANSWER = 12
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,(\d{1,2}|\d{4,})|[-+]?0,\d+")


class Role(NamedTuple):
    """What a column is for, and the names that it goes by."""

    key: str
    names: tuple[str, ...]
    last_resort: str


QUESTION = Role("question", ("question", "prompt", "input", "problem"), "messages")
TARGET = Role("target", ("target", "answer", "final_answer", "ground_truth", "reward_model.ground_truth"), "solution")


def cell(row: Record, column: str) -> object:
    """A dot reaches into a nested mapping. It raises `LookupError` if there is no such column."""
    name = column.strip().lower()
    if name in row:
        return row[name]
    outer, _, inner = name.partition(".")
    nested = _structure(row[outer]) if inner else None
    if not isinstance(nested, Mapping):
        raise LookupError(name)
    return cell(tidy_keys(nested), inner)


def has(row: Record, column: str) -> bool:
    with suppress(LookupError):
        cell(row, column)
        return True
    return False


def _structure(value: object) -> object:
    """A CSV holds a list or a mapping as JSON, or as Python prints it."""
    if isinstance(value, str) and value.lstrip().startswith(("[{", "['", '["', "{'", '{"')):
        for read in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return read(value.strip())
    return value


def choose_column(role: Role, rows: Sequence[Record]) -> str:
    """Of several that could have this role, the first will do only if each of the others says the same."""
    present = [name for name in role.names if has(rows[0], name)]
    if role is QUESTION:  # In a file that `generate` wrote, `problem` holds the givens.
        present = [name for name in present if not isinstance(_structure(cell(rows[0], name)), Mapping)] or present
    if not present and not has(rows[0], role.last_resort):
        raise UserError(f"there is no {role.key!r}, only {brief(', '.join(rows[0]), 120)}; name one with {role.key}")
    for other in present[1:]:
        if not all(_say_the_same(role, row, present[0], other) for row in rows):
            raise UserError(f"both {present[0]!r} and {other!r} could be the {role.key}; name one with {role.key}")
    return present[0] if present else role.last_resort


def _say_the_same(role: Role, row: Record, *columns: str) -> bool:
    values = [cell(row, column) for column in columns if has(row, column) and not is_empty(cell(row, column))]
    if role is QUESTION:  # A prompt is often the question with an instruction.
        texts = sorted((conversation_in(value).question for value in values), key=len)
        return all(texts[0] in text for text in texts)
    return len({str(gold_in(value)) for value in values}) <= 1


def is_empty(value: object) -> bool:
    return value in (None, []) or not str(value).strip()


class Conversation(NamedTuple):
    system: str
    question: str


def conversation_in(value: object) -> Conversation:
    """From text, or from a list of messages, which may end with the reply."""
    messages = _structure(value)
    if not (isinstance(messages, list) and messages and all(isinstance(each, Mapping) for each in messages)):
        if isinstance(value, list | Mapping):
            raise UserError(f"the question must be text or a list of messages, not {brief(value)}")
        return Conversation("", "" if value is None else str(value).strip())
    if isinstance(value, str) and "role" not in messages[0]:  # The question is itself some JSON.
        return Conversation("", value.strip())
    turns = [(str(each.get("role")).strip().lower(), "".join(_texts(each.get("content"))).strip()) for each in messages]
    roles = [role for role, _ in turns]
    if roles[roles[0] == "system" :] not in (["user"], ["user", "assistant"]):
        raise UserError(f"its messages are from {', '.join(roles)}, but a question must be one message from the user")
    said = dict(turns)
    return Conversation(said.get("system", ""), said["user"])


def _texts(content: object) -> Iterator[str]:
    for part in content if isinstance(content, list) else [content]:
        text = part.get("text") if isinstance(part, Mapping) else part
        if not isinstance(text, str):
            raise UserError(f"a message may hold only text, not {brief(part)}")
        yield text


def gold_in(value: object, *, is_a_solution: bool = False) -> object:
    """A list of one stands for its item, and a worked solution for the answer that it ends with."""
    listed = _structure(value)
    if isinstance(listed, list) and len(listed) == 1 and not isinstance(listed[0], Mapping):
        value = listed[0]
    if not isinstance(value, str):
        return value
    text = value.strip()
    if marked := _AS_IN_GSM8K.search(text):
        return marked[1].strip()
    is_long = "\n" in text or len(text.split()) > _MOST_WORDS_OF_AN_ANSWER
    if not (_ENDS_WITH_THE_ANSWER.search(text) or (is_a_solution and is_long)):
        return text
    if (answer := read_answer(text, Verbatim())) is not None:
        return answer
    if is_a_solution or "\\boxed" in text:
        raise UserError(f"the worked solution {brief(text)} ends on no one answer; name the gold's column with target")
    return text


def has_decimal_commas(golds: Sequence[object]) -> bool:
    return any(isinstance(gold, str) and _DECIMAL_COMMA.fullmatch(gold.strip()) for gold in golds)


def with_decimal_point(gold: object) -> object:
    is_a_decimal = isinstance(gold, str) and re.fullmatch(r"[-+]?\d+,\d+", gold)
    return str(gold).replace(",", ".") if is_a_decimal else gold
