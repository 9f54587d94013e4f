"""Find the JSON-like objects in any text, in one pass.

Models write trailing commas, single quotes, bare words and comments, and put prose and stray braces
around the object. The scanner never goes back over text that it has read, so its time is linear.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

_DEEPEST = 32
_OPENING = re.compile(r"""\{\s*+(?://[^\n{]*+\s*+)?["'\u201c]?[A-Za-z_][\w ]{0,40}+["'\u201d]?\s*+:""")
_TOKEN = re.compile(
    r"""(?:\s++|//[^\n]*+)*+(?:
        (?P<mark>[{}\[\],:])
      | "(?P<double>(?:[^"\\]|\\.)*+)"
      | '(?P<single>(?:[^'\\\n]|\\.)*+)'
      | \u201c(?P<curly>[^\u201c\u201d\n]*+)\u201d
      | (?P<bare>(?!['\u201c])(?:[^\n{}\[\],:"`\\]|\\.)++)  # An escaped quotation mark opens no string.
      | (?P<unreadable>)  # Matching nothing still moves past the comments.
    )""",
    re.VERBOSE | re.DOTALL,
)


class Pairs(list[tuple[str, Any]]):
    """An object's keys and values in order. A dict would hide a key that is given twice."""


@dataclass
class Found:
    pairs: Pairs
    closed: bool


def as_json(value: Any) -> Any:
    """With a dict for each object, in which a key's last value counts."""
    if isinstance(value, Pairs):
        return {key: as_json(each) for key, each in value}
    return [as_json(each) for each in value] if isinstance(value, list) else value


def _text(token: re.Match[str]) -> str | None:
    kind = token.lastgroup or ""
    text = token[kind]
    if kind == "bare":
        return None if text.strip() in ("null", "None") else text.strip()
    if "\\" not in text:
        return text
    try:
        return str(json.loads(f'"{text}"', strict=False))
    except ValueError:
        return text


def scan(text: str) -> Iterator[Found | str]:
    """Each object, inner ones first, and the prose between the outer ones. Values are all text."""
    position = 0
    while opening := _OPENING.search(text, position):
        yield text[position : opening.start()]
        position = opening.start()
        stack: list[tuple[list[Any], str | None]] = []  # Each open container, and the key that it will go under.
        key: str | None = None
        while token := _TOKEN.match(text, position):
            if token.lastgroup == "unreadable":
                position = token.end()
                break
            mark = token["mark"]
            in_object = bool(stack) and isinstance(stack[-1][0], Pairs)
            if mark in ("{", "["):
                if len(stack) == _DEEPEST or (in_object and key is None):
                    break
                stack.append((Pairs() if mark == "{" else [], key))
                position, key = token.end(), None
                continue
            if mark == ("]" if in_object else "}"):
                break
            position = token.end()
            if mark in (",", ":"):
                continue
            value: Any
            if mark:
                value, key = stack.pop()
                if isinstance(value, Pairs):
                    yield Found(value, closed=True)
                if not stack:
                    break
            else:
                value = _text(token)
                if in_object and key is None:
                    key = value or ""
                    continue
            parent = stack[-1][0]
            parent.append((key, value) if isinstance(parent, Pairs) else value)
            key = None
        yield from (Found(container, closed=False) for container, _ in stack if isinstance(container, Pairs))
    yield text[position:]
