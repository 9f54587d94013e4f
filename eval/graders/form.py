"""A `Form` is one kind of answer, such as a letter or a number. It knows how that is spelt, and when two are equal."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from enum import Enum
from typing import ClassVar, Final, Literal

from tracegym.eval.graders.markup import LONGEST_ANSWER, ending, first_line, plain, sentences, without_bullet


class _Declined(Enum):
    DECLINED = "declined"


DECLINED: Final = _Declined.DECLINED
Answer = str | Literal[_Declined.DECLINED] | None
"""`DECLINED` if the words hedge or refuse. None if they are about something else, so that the search goes on."""

CONCLUDES = re.compile(
    r"\b(?:so|therefore|thus|hence|consequently|in conclusion|in summary|in total|overall|conclude|finally"
    r"|it follows|(?:that|this) means)\b",
    re.IGNORECASE,
)
RETHINKING = re.compile(r"\b(?:wait|hold on|actually|hmm|oops|on second thought)\b", re.IGNORECASE)
COPULA = re.compile(r"\b(?:is|[Ii]t's|[Tt]hat's|say|be|are|evaluates to|simplifies to|equals|get|gives)\b:?|[=:]")
_REASON = re.compile(r",? (?:because|since)\b")
_ASIDE = re.compile(
    r"\(?(?:note\b|nb\b|p\.s\.|let me know|(?:i )?hope\b|feel free|if you (?:have|need|want|would)|would you like"
    r"|(?:to |let(?:'s| me| us) )?(?:double[- ])?(?:check|verify)\b|verification\b|confidence\b|(?:this|that) took\b)",
    re.IGNORECASE,
)


class Form(ABC):
    takes_any_words: ClassVar[bool] = False
    """Whether even "not enough information" can be the gold answer."""
    wants_several: bool = False
    """Whether the answer is a list, whose items a reply may box one by one."""

    @abstractmethod
    def stated(self, words: str) -> Answer:
        """The answer in words that were announced as one. They may hold markup, and go on to explain."""

    def enclosed(self, words: str) -> Answer:
        """The answer in words whose end the reply marks, as it does with a tag or a box."""
        return self.stated(words) if len(words) <= LONGEST_ANSWER else None

    def opening(self, text: str) -> Answer:
        """The answer that a reply begins with, unannounced."""
        return self.stated(without_bullet(first_line(text)))

    @abstractmethod
    def closing(self, text: str) -> Answer:
        """The answer that a reply ends with, unannounced."""

    def chosen(self, text: str) -> Answer:
        """The answer that a text ends by choosing in so many words, as "I prefer C" does."""
        return None

    def labelled(self, words: str) -> Answer:
        """The answer that words begin with, if its form alone shows that it is one, as that of "B. chalk" does."""
        return None

    def is_working(self, words: str) -> bool:
        """Whether words in a box, though no answer of this form, may be a result on the way to one."""
        return False

    def in_object(self, members: Mapping[str, object]) -> str | None:
        """Words for `stated`, if a JSON object gives the answer under other keys than the usual ones."""
        return None

    def same(self, answer: str, other: str) -> bool:
        """`other` may be the gold answer."""
        return answer == other


def last_sentences(text: str) -> list[str]:
    """The sentences at the end of a reply, the last one first, without the notes and courtesies that follow them."""
    found = [without_bullet(sentence) for sentence in sentences(ending(text))]
    while len(found) > 1 and _ASIDE.match(plain(found[-1])):
        found.pop()
    return found[::-1]


def without_reason(sentence: str) -> str:
    """Up to any "because" or "since" that does not begin it."""
    return _REASON.split(sentence)[0].strip()
