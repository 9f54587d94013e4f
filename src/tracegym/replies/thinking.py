"""Take the thinking out of a text, and remember where the rest stood."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from tracegym.core.thinking import MARK, is_closing
from tracegym.replies.reply import Span

_BARE_CHANNEL = re.compile("analysis[A-Z0-9]")
"""How a text in the analysis channel begins when special tokens are dropped."""
_END_OF_A_THOUGHT = 1000  # Characters.


@dataclass(frozen=True)
class Visible:
    """What is left of a text outside its thinking blocks."""

    text: str
    """The pieces, with a line break in place of each block."""
    still_thinking: bool
    """A block is still open at the end."""
    pieces: Sequence[tuple[int, int]]
    """The start and end of each piece in the original text."""

    def original_span(self, span: Span) -> Span:
        """The same characters in the original text, with any thinking that interrupts them."""
        return Span(self._original_offset(span.start), self._original_offset(span.end))

    def _original_offset(self, offset: int) -> int:
        piece = bisect_right(self._starts, offset) - 1
        original_start, _ = self.pieces[piece]
        return original_start + offset - self._starts[piece]

    @cached_property
    def _starts(self) -> list[int]:
        """Where each piece starts in `text`."""
        lengths = (end - start + len("\n") for start, end in self.pieces[:-1])
        return list(accumulate(lengths, initial=0))


def has_thinking(text: str) -> bool:
    return bool(MARK.search(text) or _BARE_CHANNEL.match(text))


def without_thinking(text: str) -> Visible:
    """A closing tag with no opening one ends a block that the chat template opened, before the text began."""
    thinking = _BARE_CHANNEL.match(text) is not None
    pieces = [(0, 0)] if thinking else []
    position = 0
    for tag in MARK.finditer(text):
        closing = is_closing(tag)
        if not thinking:
            if closing:
                pieces = [(0, 0)]
            else:
                pieces.append((position, tag.start()))
        position = tag.end()
        thinking = not closing
    pieces.append((len(text) if thinking else position, len(text)))
    return Visible("\n".join([text[start:end] for start, end in pieces]), thinking, pieces)


def end_of_thought(text: str) -> str:
    """The last paragraphs of the last block, closed or not. An answer from long before may have been given up."""
    marks = list(MARK.finditer(text))
    if marks and is_closing(marks[-1]):
        thought = text[marks[-2].end() if len(marks) > 1 else 0 : marks[-1].start()]
    else:
        thought = text[marks[-1].end() if marks else 0 :] if has_thinking(text) else ""
    thought = thought.strip()
    return thought[thought.rfind("\n", 0, -_END_OF_A_THOUGHT) + 1 :]
