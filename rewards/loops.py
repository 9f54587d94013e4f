"""Tell a reply that is going round in circles from one that is merely long."""

import re
from collections.abc import Sequence

from tracegym.replies.reply import Span

_TAIL_CHARACTERS = 6000
_NUMBERING = re.compile(r"(?im)(?:\bstep\W{0,3}|^\s{0,8})\d+")
_SENTENCE_END = re.compile(r"[.!?\n]+")

_FEWEST_PERIODS = 4
_SHORTEST_LOOP = 24
_LONG_LOOP = 400

_FEWEST_SENTENCES = 20
_FEWEST_REPEATS = 5
_FEWEST_SPACES = 3


def is_looping(text: str, steps: Sequence[Span] = ()) -> bool:
    """`steps` are the places of any that were read. They are no sentences, since a long run repeats its steps."""
    starts = [0, *(step.end for step in steps)]
    ends = [*(step.start for step in steps), len(text)]
    prose = "\n".join([text[start:end] for start, end in zip(starts, ends, strict=True)])
    return _ends_periodically(_tail(text)) or _repeats_sentences(_tail(prose))


def _tail(text: str) -> str:
    return _NUMBERING.sub("", text[-_TAIL_CHARACTERS:])


def _ends_periodically(text: str) -> bool:
    """Whether the text ends in one piece said again and again, for a long stretch or for half of the text.

    This is Knuth, Morris and Pratt's table, on the reversed text. A prefix's border is its longest proper
    prefix that is also its suffix, and its length less that of its border is its period.
    """
    backwards = text[::-1]
    shortest = max(min(_LONG_LOOP, len(text) // 2), _SHORTEST_LOOP)
    border = 0
    borders = [0]
    for length, character in enumerate(backwards[1:], 2):
        while border and character != backwards[border]:
            border = borders[border - 1]
        if character == backwards[border]:
            border += 1
        borders.append(border)
        period = length - border
        if length >= shortest and length >= _FEWEST_PERIODS * period:
            return True
    return False


def _repeats_sentences(text: str) -> bool:
    """Whether the text says the same few sentences, in any order."""
    pieces = (piece.strip() for piece in _SENTENCE_END.split(text))
    sentences = [piece for piece in pieces if _is_sentence(piece)]
    return len(sentences) >= _FEWEST_SENTENCES and len(sentences) >= _FEWEST_REPEATS * len(set(sentences))


def _is_sentence(piece: str) -> bool:
    """A step in JSON or with an arrow is not one, even where it was not read."""
    return piece.count(" ") >= _FEWEST_SPACES and "{" not in piece and "->" not in piece
