"""Find a reply's own words: without its thinking, and up to where it goes on to a question of its own making."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from tracegym.eval.graders.markup import LONGEST_ANSWER, lines
from tracegym.replies.thinking import without_thinking

_MOST_QUESTIONS = 5
_READ_AT_EACH_END = 100_000  # Characters. Only a reply that loops is longer.

_WORKING = re.compile(r"<reasoning>(?>(?:[^<]|<(?!/?reasoning>))*)</reasoning>", re.IGNORECASE)
_RESPONSE_BEGINS = re.compile(r"\[BEGIN FINAL RESPONSE\]|^\.\.\.done thinking\.|^Here is my response:", re.MULTILINE)
_END_OF_TURN = re.compile(
    r"<\|(?:im_end|im_start|eot_id|eot|endoftext|end|return|user)\|>|</s>|<end_of_turn>|<eos>"
    r"|<\uff5cend\u2581of\u2581sentence\uff5c>|\[END FINAL RESPONSE\]"
)
_SPECIAL_TOKEN = re.compile(r"<\|\w{1,30}\|>")

_ANOTHER = r"(?:next|new|another|follow-up|practice|bonus|similar)[ ](?:question|problem|exercise)"
_OPTION = r"\(?[A-J][.)][ ][^\n]*+\s++"
_QUESTION = re.compile(
    rf"""^[ \t\#*\[]*+(?:
        (?P<turn>(?:q|user|human|instruction|(?:here(?:'s|[ ]is)[ ](?:a[ ]|the[ ])?)?{_ANOTHER})[*]*+(?::|\r?$))
      | (?:question|problem|exercise|q|example(?=[ ]\d))(?P<number>[ ]?\#?\d++)?[*]*+(?::|\]|\.[ *]|[ \r]*+$)
      | (?:now,?[ ])?(?:let's[ ])?try[ ](?:this|another)[ ](?:one|question|problem)
      | the[ ]following[ ]are[ ]multiple[ ]choice
      | [^\n]{{1,400}}+(?<=[?\r])\s++(?:options:\s++)?(?-i:\(?A[.)][ ][^\n]*+\s++\(?B[.)][ ])  # With its options.
      | (?P<unlabelled>
            [^\n]{{1,400}}+(?<![:*])\n(?-i:(?=\(?A)(?:{_OPTION}){{2,10}})answer:
          | (?![^\n?]{{0,600}}\b(?:I|we|me|let's|wait|but|hmm|why|really|though|however|answer|option)\b)
            [^\n?]{{25,600}}+\?
        )
    )
    | (?<=[.!][ ])(?-i:Q|Question):[ ]""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_SCENE = re.compile(
    r"""^(?:[-*\u2022][ ]|\d++[.)][ ]|\#|\W*+(?:given|facts?|we[ ]know)\b)  # A list of what is given.
      | :\W*+$
      | \b(?:let's|let[ ]me|let[ ]us|we[ ]need[ ]to|I[ ]will|I'll)\b""",
    re.IGNORECASE | re.VERBOSE,
)
_STANDS_ALONE = re.compile(r"\A[^?]*?\d|^\W*+(?:answer|a|solution)\W*+[:\]]|^\(?B[.)] ", re.IGNORECASE | re.MULTILINE)
"""A new question has numbers or options of its own, or a label for its answer."""


@dataclass(frozen=True)
class Question:
    """A question in a reply. It may be a new one, or the prompt's restated, or a step of the working."""

    before: str
    """All that the reply says before it."""
    after: str
    """The question itself, and the start of what follows it."""
    kind: Literal["turn", "labelled", "unlabelled"]
    """As in "User: ...", "Question: ...", and one whose label, if any, does not show that it is new."""

    @property
    def follows_a_conclusion(self) -> bool:
        """If not, the last words before it only set the scene, and are no answer."""
        found = lines(self.before[-LONGEST_ANSWER:])
        if not found or (_SCENE.search(found[-1]) and "=" not in found[-1]):
            return False
        return self.kind == "turn" or _STANDS_ALONE.search(self.after) is not None


def own_words(response: str) -> str:
    """What a reply says outside its thinking, up to the end of its turn."""
    text = without_thinking(response).text
    if len(text) > 2 * _READ_AT_EACH_END:
        text = f"{text[:_READ_AT_EACH_END]}\n\n{text[-_READ_AT_EACH_END:]}"
    text = _RESPONSE_BEGINS.split(text)[-1]
    first_turn = next((turn for turn in _END_OF_TURN.split(text) if turn.strip()), "")
    text = _SPECIAL_TOKEN.sub("", first_turn).strip()
    return _WORKING.sub("\n", text).strip() or text


def questions(text: str) -> Iterator[Question]:
    """A reply that numbers its questions from 1, or asks one before any answer, is working through them."""
    first_asked = text.find("?")
    marks = (mark for mark in _QUESTION.finditer(text) if not (mark["unlabelled"] and 0 <= first_asked < mark.start()))
    counts_from_1 = False
    for mark in islice(marks, _MOST_QUESTIONS):
        before = text[: mark.start()]
        after = text[mark.start() : mark.start() + LONGEST_ANSWER]
        if mark["number"] and counts_from_1:
            continue
        is_the_first = (mark["number"] or "").strip(" #") == "1"
        counts_from_1 = counts_from_1 or is_the_first
        if mark["unlabelled"] or is_the_first:
            yield Question(before, after, "unlabelled")
        else:
            yield Question(before, after, "turn" if mark["turn"] else "labelled")
