"""Find where a reply answers in the question's own words, as in "The most likely powder is **B. chalk**"."""

import re
from typing import NamedTuple

from tracegym.eval.graders.form import CONCLUDES, DECLINED, RETHINKING, Answer, Form
from tracegym.eval.graders.markup import first_line, plain
from tracegym.eval.graders.stances import stance_after

_MOST_TRIED = 100  # Counted from the end.
_LONGEST_PART = 400

_COPULA = re.compile(r"\b(?:is|are|was|were|(?:would|must|should|will|to) be)\b(?:[*_]*+:[*_]*+)?")
_SENTENCE_START = re.compile(r"[.!?][*_]*+ (?=[*_]*+[A-Z])|\n")
_DEFINITE = re.compile(r"\b(?:the|this|it|its|my|our)\b", re.IGNORECASE)
_PREFERRED = re.compile(r"\b(?:most|best|closest|nearest|likeliest|correct|right|only|fits|matches)\b", re.IGNORECASE)
_SET_ASIDE = re.compile(
    r"n't\b|\b(?:not|never|cannot|whether|least|less|worst|unlikely|wrong|incorrect|false|tempting|trap|distractor"
    r"|first|second|third|next|last|(?:an)?other|alternative|eliminat\w++|reject\w++|rule[ds]? out|discard\w*+"
    r"|exclud\w++|might|may|could|mistake\w*+|some|many)\b",
    re.IGNORECASE,
)
_OBJECTION = re.compile(r"\b(?:but|however|yet|although)\b|\?")
_REJECTION = re.compile(r"\b(?:is|are|seems) (?:wrong|incorrect|impossible|ruled out|not (?:correct|right))\b")


class Naming(NamedTuple):
    answer: Answer
    end: int
    """Where the words that name it begin."""


def find_naming(text: str, form: Form) -> Naming | None:
    """One that says "best" or "so" overrules others. Of two that differ, neither counts, unless the last concludes."""
    plain_ones: list[Naming] = []
    preferred: list[Naming] = []
    for copula in list(_COPULA.finditer(text))[-_MOST_TRIED:]:
        following = text[copula.end() : copula.end() + _LONGEST_PART]
        answer = form.labelled(following)
        if answer is None:
            continue
        words = first_line(following)
        subject = plain(_SENTENCE_START.split(text[max(copula.start() - _LONGEST_PART, 0) : copula.start()])[-1])
        if not _is_what_was_asked(subject) or _REJECTION.search(words):
            continue
        earlier = preferred or plain_ones
        concludes = CONCLUDES.search(subject)
        if earlier and (
            (concludes and _PREFERRED.search(subject)) or RETHINKING.search(text, earlier[-1].end, copula.end())
        ):
            plain_ones, preferred = [], []
        if concludes or _PREFERRED.search(subject):
            preferred.append(Naming(answer, copula.end()))
        elif not _OBJECTION.search(words):
            plain_ones.append(Naming(answer, copula.end()))
    found = preferred or plain_ones
    if not found:
        return None
    return found[-1] if len({each.answer for each in found}) == 1 else Naming(DECLINED, found[-1].end)


def _is_what_was_asked(subject: str) -> bool:
    """The last clause with "the" in it is the subject. Any before it give reasons, which may deny other things."""
    clause = next((each for each in reversed(re.split(r"[,;:] ", subject)) if _DEFINITE.search(each)), None)
    return clause is not None and not _SET_ASIDE.search(clause) and stance_after(f"{subject} ") == "firm"
