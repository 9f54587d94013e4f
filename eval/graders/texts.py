"""Answers that are free text."""

import calendar
import re
import string
from collections.abc import Iterator
from decimal import Decimal
from itertools import takewhile

from tracegym.eval.graders.form import CONCLUDES, Answer, Form, last_sentences
from tracegym.eval.graders.markup import LIST_ITEM, LONGEST_ANSWER, lines, plain, without_bullet, without_fillers
from tracegym.eval.graders.numbers import is_plain_number

_QUOTES = " \"'*_"
_EMPTY_STRING = re.compile(r"""(?:''|""|"''"|'""')\.?""")
_EXPLANATION = re.compile(
    r"(?<=[.!]) (?=[A-Z(])(?!Or\b)|, not\b|,? (?:because|since|which|as (?:it|the|this|shown|stated))\b"
    r"| \((?!or\b|maybe\b|possibly\b)(?=\w)| [\u2013\u2014-] (?=[a-zA-Z]++ )"
)
_COPULA = re.compile(r"\b(?:is|was|are|were|be)\b:?|: ")
_UNSURE = re.compile(r"\b(?:not|cannot|never|if|whether|but|or|could|might)\b|n't\b", re.IGNORECASE)
_ENDS_IN_BOLD = re.compile(r"([^*]*+)\*\*([^*]++)\*\*\.?")
_FEW_WORDS = 6
_ARTICLES = ("a", "an", "the")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_SHORT_MONTHS = {name.lower(): name[:3].lower() for name in calendar.month_name[1:]}


class Texts(Form):
    """Equal whatever their letter case and spacing. An explanation may follow the answer."""

    takes_any_words = True

    def stated(self, words: str) -> Answer:
        return _bare(words) or None

    def opening(self, text: str) -> Answer:
        """A few words on a line of their own. Any longer line may be working."""
        found = lines(text.lstrip()[:LONGEST_ANSWER])
        if not found:
            return None
        first = plain(found[0])
        stands_apart = text.lstrip()[len(found[0]) :].lstrip(" \r").startswith(("\n\n", "\n\r\n"))
        if len(found) == 2 and found[1].endswith(".") and not CONCLUDES.search(found[1]):  # One sentence explains it.
            stands_apart = True
        is_a_heading = found[0].startswith("#") or first.endswith(":")
        is_brief = len(first.split()) <= _FEW_WORDS and not first.endswith((".", "!", "?"))
        return self.stated(found[0]) if stands_apart and is_brief and not is_a_heading else None

    def closing(self, text: str) -> Answer:
        found = lines(text.rstrip()[-LONGEST_ANSWER:])
        items = [item[1] for item in takewhile(bool, map(LIST_ITEM.fullmatch, reversed(found))) if item]
        if len(items) > 1:
            return self.stated(", ".join(reversed(items)))
        if len(found) > 2 and all(len(line.split()) == 1 for line in found):
            return self.stated(", ".join(found))
        if len(found) == 1 and (bold := _ENDS_IN_BOLD.fullmatch(found[0])) and not _UNSURE.search(bold[1]):
            return self.stated(bold[2])
        if len(found) == 1 or (found and plain(found[-2]).endswith(":")):
            return self.stated(found[-1])
        last = next(iter(last_sentences(text)), "")
        is_set_apart = last.startswith("**") and last.rstrip(".").endswith("**")
        return self.stated(last) if is_set_apart or (CONCLUDES.search(last) and _COPULA.search(last)) else None

    def same(self, answer: str, other: str) -> bool:
        wanted = _bare(other) or other
        if is_plain_number(answer) and is_plain_number(wanted):
            return Decimal(answer.replace(",", "")) == Decimal(wanted.replace(",", ""))
        return any(self.equal(reading, wanted) for reading in _readings(answer))

    def equal(self, text: str, wanted: str) -> bool:
        if not any(map(str.isalnum, wanted)):  # Brackets, which mean the same with no spaces between them.
            return "".join(text.split()) == "".join(wanted.split())
        return _items(text) == _items(wanted) or folded(text) == folded(wanted).replace(", ", ",")


class ShortAnswers(Texts):
    """Equal without punctuation and articles too, as TimeQA's scorer has it."""

    def equal(self, text: str, wanted: str) -> bool:
        return _normalised(text) == _normalised(wanted)


class Verbatim(Form):
    """For another library's scorer. What a tag holds is left as it is, since it may be a grid or a program."""

    def stated(self, words: str) -> Answer:
        return _bare(words) or None

    def enclosed(self, words: str) -> Answer:
        return self.stated(words) if words.startswith("$") and words.endswith("$") else words

    def opening(self, text: str) -> Answer:
        return None

    def closing(self, text: str) -> Answer:
        return None


def folded(text: str) -> str:
    """Text without regard to letter case or spacing."""
    return " ".join(text.casefold().split())


def _bare(words: str) -> str:
    """Without quotes, unless they are all that there is, which is how the empty string is written."""
    text = plain(words)
    if _EMPTY_STRING.fullmatch(text):
        return "''"
    return text.strip(_QUOTES).removesuffix(".").strip(_QUOTES)


def _readings(answer: str) -> Iterator[str]:
    """The answer as it stands, and without the words that may only lead up to it or explain it."""
    ends = [*(mark.start() for mark in _EXPLANATION.finditer(answer)), len(answer)]
    for end in ends:
        words = _bare(answer[:end])
        yield from (words, without_bullet(words), without_fillers(words))
    *subject, predicate = _COPULA.split(answer[: ends[0]])
    if subject and not _UNSURE.search(" ".join(subject)):
        yield _bare(predicate)


def _items(text: str) -> list[str]:
    """The words of a text, which may be a list with commas, quotes and square brackets or without."""
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    return [word.strip("\"'") for word in re.sub(r",(?!\d{3}\b)|(?<!\d),", " ", folded(text)).split()]


def _normalised(text: str) -> str:
    """A text of which nothing would be left stays as it is, or all such texts would be equal."""
    words = text.lower().translate(_NO_PUNCTUATION).split()
    kept = [_SHORT_MONTHS.get(word, word) for word in words if word not in _ARTICLES]
    return " ".join(kept) or text
