"""Answers that are one number, which a sentence may hold among others."""

import re
from dataclasses import dataclass
from itertools import pairwise

from tracegym.core.errors import UserError, brief
from tracegym.eval.graders.form import DECLINED, Answer, Form, last_sentences
from tracegym.eval.graders.markup import ORDINAL, first_line, first_sentence, plain, without_bullet, without_fillers
from tracegym.eval.graders.numerals import NUMBER, SPELT, in_digits, spelt_as_digits, values_of

_BOLD = re.compile(r"\*\*([^*]++)\*\*")
_RESULT_FOLLOWS = re.compile(r"=|\u2248|\\approx|\b(?:so|therefore|thus|hence|for a total of)\b", re.IGNORECASE)
_WORKING_GOES_ON = re.compile(r"\bwhich (?:makes|gives|leaves|totals|equals|comes to|[^=]*+=)")
_BREAKDOWN = re.compile(r"(?<=[a-z]): \d[^=:]*? and \d[^=:]*+$")
_SMALLER_UNITS = (" minute", " second", " inch", " cent", " month")
_LARGER_UNIT = re.compile(r" (?:hours?|minutes?|feet|foot|dollars?|years?),?(?: and)? ")
_TWO_CASES = re.compile(r"\d[a-z ]{0,20} if [^.]{1,80}\b(?:or|and|otherwise) \W?\d")
_WORKED_OUT = re.compile(r"(\d ?(?:[-+*x/\u00d7]|times|plus|minus) \W?\d[\d.]*+), (?:which is|that is|or) ")
_BRACKETED = re.compile(r"\((?!or\b)[^()]*+\)")
_SUBORDINATE = re.compile(
    r"\b(?:if|since|because|when|given|which|who|where|assuming|while|although|though|instead of|rather than"
    r"|(?:after|before|by|for|once) (?:\w++(?<=ing)|s?he|they|it|we|you))\b[^,;]*+",
    re.IGNORECASE,
)
_NEGATED = re.compile(
    r"(?:\bnot|n't|\bcannot|\bnever)(?: (?:be|have|get|equal|equal to|exactly))? \W?$"
    r"|(?:\b(?:is (?:more|less|fewer|greater) than|is at (?:least|most)|is [<>])|anything but|\\neq?|\u2260|!=) \W?$"
    r"|^(?:(?:more|less|fewer|greater) than|at (?:least|most)|[<>\u2264\u2265]) \W?$|\\sqrt\W?$",
    re.IGNORECASE,
)
_INCIDENTAL = re.compile(
    r"\b(?:after|in|for|over|within|per|each|every|on|at|during|across|among|from|with|all|the|these|those|than"
    r"|first|last|next|her|his|their|its|by \w++|out of|(?<!total )(?<!profit )of|day|week|year|step"
    r"|(?<!needs )(?<!need )(?<!has )(?<!have )(?<!had )(?<!able )(?<!going )to \w++)(?: an?)?\s\W?$",
    re.IGNORECASE,
)
_ALTERNATIVE = re.compile(
    r"(?P<unit>%|(?: [a-z]++){0,2}?),? ?\(?(?:or|and/or)(?: maybe| perhaps| possibly)? \W?"
    r"|\s?(?:,|and|to|[-\u2013/\u00b1 ])\s?\W?"
)
_UNIT = re.compile(r" (?!or\b|and\b)([a-z]++)")
_BARE = re.compile(r"\W?-?\d[\d./]*+%?(?: [a-z]++){0,2}(?:\.?| \([^()]*+\)\.?| [-\u2013\u2014] [a-z]{2}.*)")
_EXPLANATION = re.compile(r" [-\u2013\u2014] (?=[a-z]{2})")
_STEP_NUMBER = re.compile(r"^(?:step \d++[:.]?|\d++[.)](?= |$))", re.IGNORECASE)
_ARITHMETIC = re.compile(r"\s?(?:[+*\u00d7]|\\times|\\cdot)\s?")
_TOO_HIGH_FOR_A_STEP = re.compile(r"\d\d")
_LONE_ORDINAL = re.compile(rf"^(\d++){ORDINAL}(?: (?!option|choice|step)[a-z]++)?\.?$")  # Any other is incidental.
_LIST_NUMBER = re.compile(r"\d{1,2}[.)] ")

_GOLD_MARK = re.compile(r"####|^A:", re.MULTILINE)
_SPREADSHEET_NUMBER = re.compile(r"-?(?:0,\d++|\d++,(?!\d{3}$)\d++|\d++(?:[.,]\d++)?[eE][-+]?\d{1,3})")
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d*+|[1-9]\d{0,2}(?>(?:,\d{3})+))(?:\.\d++)?(?:[eE][-+]?\d{1,3})?")


@dataclass(frozen=True)
class _Mention:
    number: str
    before: str
    """The text between the last number and this one."""
    after: str
    """The text between this number and the next."""


class Numbers(Form):
    def stated(self, words: str) -> Answer:
        sentence = first_sentence(words)
        text = in_digits(sentence)
        if not NUMBER.search(text):
            text = SPELT.sub(spelt_as_digits, _LONE_ORDINAL.sub(r"\1", text))
        answer = self._in_sentence(sentence, text, clause=0)
        # One other word, such as "No", is an answer too, but no number.
        is_one_word = len(without_fillers(text).split()) == 1 and text.strip(".").isalpha()
        return DECLINED if answer is None and is_one_word and text.lower() != "the" else answer

    def opening(self, text: str) -> Answer:
        line = without_bullet(first_line(text))
        goes_on = "\n" in text.strip()
        begins_a_list = _LIST_NUMBER.match(plain(line)) and (goes_on or not _TOO_HIGH_FOR_A_STEP.match(text))
        if begins_a_list or (goes_on and text.lstrip().startswith("#")):
            return None
        sentence = first_sentence(line)
        return self.stated(_EXPLANATION.split(sentence)[0]) if _BARE.fullmatch(in_digits(sentence)) else None

    def closing(self, text: str) -> Answer:
        ending = last_sentences(text)
        for sentence in ending:
            digits = _STEP_NUMBER.sub("", in_digits(sentence))
            if NUMBER.search(digits):
                return self._in_sentence(sentence, digits, clause=-1)
        spelt = SPELT.findall(plain(text)) if len(ending) == 1 else []
        is_spelt_out = len(spelt) == 1 and spelt[0].lower() != "one"
        if is_spelt_out or (ending and SPELT.fullmatch(plain(ending[0]).rstrip("."))):
            return self.stated(ending[0])
        return None

    def same(self, answer: str, other: str) -> bool:
        return not values_of(answer).isdisjoint(values_of(other))

    def _in_sentence(self, sentence: str, text: str, clause: int) -> Answer:
        """The number that a sentence is about. `text` is the sentence in digits, and `clause` the one to prefer."""
        if clause and (working := _WORKING_GOES_ON.search(text)) and NUMBER.search(text, working.end()):
            text = text[working.end() :]
        if _TWO_CASES.search(text):
            return DECLINED
        text = _main_part(_WORKED_OUT.sub(r"\1 = ", text))
        mentions = _mentions(text)
        if self._hedges(mentions):
            return DECLINED
        in_bold = [found[0] for bold in _BOLD.findall(sentence) for found in NUMBER.finditer(in_digits(bold))]
        affirmed = [each for each in mentions if not _NEGATED.search(each.before)]
        if len(in_bold) == 1 and any(each.number == in_bold[0] for each in affirmed):
            return in_bold[0]
        for candidates in ([each for each in affirmed if not _INCIDENTAL.search(each.before)], affirmed):
            if candidates:
                return _clauses(candidates, mentions)[clause][-1].number
        return None

    def _hedges(self, mentions: list[_Mention]) -> bool:
        """Whether two numbers are offered side by side. The same amount in another unit is no rival."""
        for one, other in pairwise(mentions):
            if len(mentions) == 2 and not one.before and not other.after and _ARITHMETIC.fullmatch(one.after):
                return True  # It was never worked out.
            if _LARGER_UNIT.fullmatch(one.after) and other.after.startswith(_SMALLER_UNITS) and len(mentions) == 2:
                return True  # As in "3 hours and 30 minutes", which is neither 3 nor 30.
            joiner = _ALTERNATIVE.fullmatch(one.after)
            is_a_list = one.after.strip() == ","
            if joiner is None or (self.same(one.number, other.number) and not is_a_list):
                continue
            unit = (joiner["unit"] or "").strip()
            other_unit = "%" if other.after.startswith("%") else next(iter(_UNIT.findall(other.after[:30])), "")
            if not unit or unit.split()[0] == other_unit or not (other_unit or unit == "%"):
                return True
        return False


def _main_part(text: str) -> str:
    """Without reasons, remarks and working, unless those hold the only numbers."""
    for pattern in (_BRACKETED, _SUBORDINATE, _BREAKDOWN):
        shorter = pattern.sub(" ", text)
        if NUMBER.search(shorter):
            text = shorter
    results = [part for part in _RESULT_FOLLOWS.split(text) if NUMBER.search(part)]
    return results[-1] if results else text


def _mentions(text: str) -> list[_Mention]:
    found = list(NUMBER.finditer(text))
    starts = [0, *(match.end() for match in found)]
    ends = [*(match.start() for match in found), len(text)]
    gaps = [text[start:end] for start, end in zip(starts, ends, strict=True)]
    return [_Mention(match[0], gaps[place], gaps[place + 1]) for place, match in enumerate(found)]


def _clauses(chosen: list[_Mention], mentions: list[_Mention]) -> list[list[_Mention]]:
    """The chosen numbers, clause by clause."""
    clauses: list[list[_Mention]] = [[]]
    for mention in mentions:
        if re.search(r"[,;]| as | and ", mention.before):
            clauses.append([])
        if mention in chosen:
            clauses[-1].append(mention)
    return [clause for clause in clauses if clause]


def is_plain_number(gold: str) -> bool:
    """Whether a gold answer is a number and nothing else. One with a leading zero, such as 007, is a code."""
    return _PLAIN_NUMBER.fullmatch(gold) is not None


def gold_number(gold: str) -> str:
    """As in a reply, a comma before three digits groups thousands. Any other is a spreadsheet's decimal comma."""
    text = _GOLD_MARK.split(gold)[-1].strip()
    if _SPREADSHEET_NUMBER.fullmatch(text):
        return text.replace(",", ".")
    found = [] if text.startswith("#") else _mentions(in_digits(text))  # #DIV/0! is not 0.
    if len(found) != 1 or not values_of(found[0].number):
        raise UserError(f"the gold answer must be one number, not {brief(gold)}")
    return found[0].number
