"""Find the JSON-like objects in any text, in one pass.

Models write trailing commas, single quotes, bare words and comments, and put prose and stray braces
around the object. The scanner never goes back over text that it has read, so its time is linear.
"""

import json
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, TypeAlias

_DEEPEST = 32
_OPENING = re.compile(r"""\{\s*+(?://[^\n{]*+\s*+)?["'\u201c]?[A-Za-z_][\w ]{0,40}+["'\u201d]?\s*+:""")
_TOKEN = re.compile(
    r"""(?>(?:\s++|//[^\n]*+)*)(?:
        (?P<opening>[{\[])
      | (?P<closing>[}\]])
      | (?P<separator>[,:])
      | (?P<quoted>"(?>(?:[^"\\]|\\.)*)" | '(?>(?:[^'\\\n]|\\.)*)' | \u201c[^\u201c\u201d\n]*+\u201d)
      | (?P<bare>(?!['\u201c])(?>(?:[^\n{}\[\],:"`\\]|\\.)+))  # An escaped quotation mark opens no string.
      | (?P<unreadable>)  # Matching nothing still moves past the comments.
    )[,:]?  # Separators mean nothing, and taking one along saves a turn of the loop.
    """,
    re.VERBOSE | re.DOTALL,
)

Value: TypeAlias = "str | Items | Pairs | None"
"""Numbers, `true` and `false` are left as text."""


class Items:
    """An array's values, with the start and end of each in the text."""

    __slots__ = ("offsets", "start", "values")
    closing = "]"

    def __init__(self, start: int) -> None:
        self.start = start
        self.values: list[Value] = []
        self.offsets: list[tuple[int, int]] = []

    def wants_key(self) -> bool:
        return False

    def add(self, value: Value, start: int, end: int) -> None:
        self.values.append(value)
        self.offsets.append((start, end))


class Pairs:
    """An object's keys and values in order, with the start and end of each value in the text.

    A dict would hide a key that is given twice.
    """

    __slots__ = ("_key", "keys", "offsets", "open_array", "start", "values")
    closing = "}"

    def __init__(self, start: int) -> None:
        self.start = start
        self.keys: list[str] = []
        self.values: list[Value] = []
        self.offsets: list[tuple[int, int]] = []
        self.open_array: Items | None = None
        """The last key's value, if the object breaks off inside that array."""
        self._key: str | None = None

    def __iter__(self) -> Iterator[tuple[str, Value]]:
        return zip(self.keys, self.values, strict=True)

    def with_open_array(self) -> Iterator[tuple[str, Value]]:
        yield from self
        if self._key is not None and self.open_array is not None:
            yield self._key, self.open_array

    def wants_key(self) -> bool:
        return self._key is None

    def add(self, value: Value, start: int, end: int) -> None:
        """Take a key and its value in turn. A key that never gets its value is dropped."""
        if self._key is None:
            self._key = value if isinstance(value, str) else ""
            return
        self.keys.append(self._key)
        self.values.append(value)
        self.offsets.append((start, end))
        self._key = None


@dataclass(frozen=True)
class Found:
    pairs: Pairs
    closed: bool


@dataclass(frozen=True)
class Prose:
    text: str
    start: int


def as_json(value: Value) -> Any:
    """With a list for each array, and a dict for each object, in which a key's last value counts."""
    if isinstance(value, Pairs):
        return {key: as_json(each) for key, each in value}
    if isinstance(value, Items):
        return [as_json(each) for each in value.values]
    return value


def scan(text: str) -> Iterator[Found | Prose]:
    """Each object, inner ones first, and the prose between the outer ones."""
    position = 0
    while opening := _OPENING.search(text, position):
        start = opening.start()
        if position < start:
            yield Prose(text[position:start], position)
        position = yield from _objects_from(text, start)
    if position < len(text):
        yield Prose(text[position:], position)


def _objects_from(text: str, brace: int) -> Generator[Found, None, int]:
    """The object that opens at `brace`, and those inside it. Returns where it ends or stops making sense."""
    stack: list[Items | Pairs] = [Pairs(brace)]
    position = brace + 1
    while stack and (token := _TOKEN.match(text, position)):
        kind = token.lastgroup or ""
        written = token[kind]
        start, end = token.span(kind)
        innermost = stack[-1]
        if kind == "quoted":
            innermost.add(_unescaped(written[1:-1]), start, end)
        elif kind == "bare":
            word = written.rstrip()
            if not word.endswith("\\"):  # A blank that is escaped is part of what was written.
                end = start + len(word)
            innermost.add(None if word in ("null", "None") else word, start, end)
        elif kind == "opening":
            if len(stack) == _DEEPEST or innermost.wants_key():
                break
            stack.append(Pairs(start) if written == "{" else Items(start))
        elif kind == "closing":
            if written != innermost.closing:
                break
            stack.pop()
            if isinstance(innermost, Pairs):
                yield Found(innermost, closed=True)
            if stack:
                stack[-1].add(innermost, innermost.start, end)
        elif kind == "unreadable":
            position = end
            break
        position = token.end()
    for container, inner in zip_longest(stack, stack[1:]):
        if isinstance(container, Pairs):
            if isinstance(inner, Items):
                container.open_array = inner
            yield Found(container, closed=False)
    return position


def _unescaped(text: str) -> str:
    if "\\" not in text:
        return text
    try:
        return str(json.loads(f'"{text}"', strict=False))
    except ValueError:
        return text
