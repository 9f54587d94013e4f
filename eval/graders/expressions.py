"""Answers that are mathematical expressions."""

import re

from tracegym.core.errors import UserError, brief
from tracegym.eval.graders.enclosures import last_box
from tracegym.eval.graders.equality import equal, is_expression
from tracegym.eval.graders.form import CONCLUDES, DECLINED, Answer, Form, last_sentences
from tracegym.eval.graders.markup import (
    HALF_OF_DAY,
    first_line,
    first_sentence,
    without_bullet,
    without_emphasis,
    without_fillers,
)
from tracegym.eval.graders.numerals import SPELT, spelt_as_digits

_FORMULA = re.compile(r"(\$\$.+?\$\$|(?<!\\)\$(?>(?:\\.|[^$\\])+)\$|\\\(.+?\\\)|\\\[.+?\\\])")
_DELIMITERS = re.compile(r"^(?:\$++|\\[(\[])|(?:\$++|\\[)\]])$")
_THIN_SPACES = re.compile(r"^(?>(?:\\[,;!]\s*+)+)|(?<!\\)\\[,;!]\s*+$")
_COMMAND = re.compile(r"\\(?:text\w*+|mbox|mathrm|begin|end)\s?\{[^{}]*+\}|\\[a-zA-Z]++")
_WORD = re.compile(r"\b(?!sqrt|pi\b|sin|cos|tan|cot|sec|csc|log|exp)(?:[a-zA-Z]{3,}+|is|or|so|of|to|it)\b(?![(^_])")
_PIECE = rf"(?<=\d ){HALF_OF_DAY}|[^\s]*?[\d\\=+^\u03c0\u221a][^\s]*?|[-*/<>]|[a-zA-Z](?= [-+=<>])|(?<=[-+=] )[a-zA-Z]"
_UNDELIMITED = re.compile(rf"(?<!\S)(?:{_PIECE})(?: (?:{_PIECE}))*(?=[.,;:!]?(?:\s(?![\d\\=+*/(<>-])|$))")
_SLOT = "\ue000"  # Stands for a formula in a sentence.
_RUN = re.compile(rf"{_SLOT}(?>(?:(?:,? (?:and|or)(?: maybe| perhaps| possibly)?|,) {_SLOT})*)")
_COPULA = re.compile(
    r"\b(?:is|are|be|equals?|get|gives?|obtain|find|(?:equal|simplifies|evaluates|reduces) to|has|have)\b|[:=]"
)
_SUBORDINATE = re.compile(r"\b(?:when|since|because|which|where|if|as|attained|achieved|occurring|not)\b[^,]*+")
_REASON = re.compile(r"\b(?:since|because|if)\b|, which\b")
_LAST_COPULA = re.compile(rf"\b(?:is|are|equals):? (?={_SLOT}(?: [a-z]++){{0,2}}\.?$)")
_IS_THE_RESULT = re.compile(r" (?:is|are) the (?:only|smallest|largest|least|greatest|m(?:in|ax)imum|answer|solution)")
_BOUND = r"(?:at (?:least|most)|(?:more|less|fewer|greater|larger|smaller) than)"
_NEGATED = re.compile(rf"(?:\bnot|n't|\bcannot|\bnever)(?: be| equal| equal to)? $|\b(?:is|be) {_BOUND} $|^{_BOUND} $")
_SEVERAL = re.compile(r"^(?![(\[]|\\left|\\begin).*(?:,(?!\\!|\}|\d{3}\b)|\\pm)")
_TIME_AND_ITS_HALF = re.compile(rf"(?<=\d)(\$|\\\)) ({HALF_OF_DAY})")


class Expressions(Form):
    def __init__(self, gold: str) -> None:
        self.wants_several = _SEVERAL.search(gold) is not None

    def stated(self, words: str) -> Answer:
        if spelt := SPELT.fullmatch(without_emphasis(words).strip(" .")):
            return spelt_as_digits(spelt)
        return self._in_sentence(words, announced=True)

    def opening(self, text: str) -> Answer:
        """Only a reply that is one formula opens with its answer. Most begin with their working."""
        line = first_line(text)
        skeleton, _ = _split(without_bullet(line))
        return self.stated(without_bullet(line)) if line == text.strip() and skeleton.rstrip(".") == _SLOT else None

    def closing(self, text: str) -> Answer:
        last, before, *_ = [*last_sentences(text), "", ""]
        skeleton, _ = _split(last)
        if skeleton.rstrip(".") == _SLOT:  # A displayed formula ends the sentence before it.
            last = f"{before if not before.endswith('.') else ''} is {last}"
        return self._in_sentence(last, announced=False)

    def same(self, answer: str, other: str) -> bool:
        return equal(answer, other)

    def _in_sentence(self, words: str, *, announced: bool) -> Answer:
        skeleton, formulas = _split(words)
        skeleton = first_sentence(skeleton)
        run = _main_run(skeleton, announced=announced)
        if run is None:
            return None
        before = skeleton[: run.start()]
        first = before.count(_SLOT)
        distinct: list[str] = []
        for formula in formulas[first : first + run[0].count(_SLOT)]:
            if not any(self.same(formula, earlier) for earlier in distinct):
                distinct.append(formula)
        if len(distinct) > 1 and re.search(r"\b(?:either|between|maybe|perhaps|possibly)\b", before + run[0]):
            return DECLINED
        answer = ", ".join(distinct)
        is_whole = answer.count("{") <= answer.count("}") or "\\right." in answer
        return answer if is_whole and is_expression(answer) and not _NEGATED.search(before) else None


def _main_run(skeleton: str, *, announced: bool) -> re.Match[str] | None:
    """The formula, or the list of them, that a sentence gives as its result."""
    runs = list(_RUN.finditer(skeleton))
    if announced and runs and not without_fillers(skeleton[: runs[0].start()]):
        is_its_subject = _COPULA.match(skeleton[runs[0].end() :].lstrip()) and len(runs) > 1
        if not is_its_subject:
            return runs[0]
    if runs and _IS_THE_RESULT.match(skeleton, runs[0].end()):
        return runs[0]
    asides = [aside.span() for aside in _SUBORDINATE.finditer(skeleton)]
    main = [run for run in runs if not any(start <= run.start() < end for start, end in asides)]
    copulas = [copula.end() for copula in _COPULA.finditer(skeleton)]
    for copula in reversed(copulas):
        for run in main:
            if run.start() >= copula:
                return run
    if not announced and not CONCLUDES.search(skeleton):
        return None
    if not main and _LAST_COPULA.search(skeleton) and not _REASON.search(skeleton):
        return runs[-1]  # The aside was part of the subject, as in "the number of rolls in which both win is 20".
    return main[-1] if main else None


def _split(words: str) -> tuple[str, list[str]]:
    """A text with a slot in place of each formula, and the formulas."""
    words = _TIME_AND_ITS_HALF.sub(r" \2\1", words.replace(_SLOT, "").strip())
    if not _FORMULA.search(words):
        words = without_emphasis(words).strip("$* ")
        if words and not _WORD.search(_COMMAND.sub("", words)) and ". " not in words:
            return _SLOT, [_content(words)]
    skeleton = ""
    formulas = []
    for place, part in enumerate(_FORMULA.split(words)):
        if place % 2:
            skeleton += _SLOT
            formulas.append(_content(part))
        else:
            prose = without_emphasis(part)
            skeleton += _UNDELIMITED.sub(_SLOT, prose)
            formulas += map(_content, _UNDELIMITED.findall(prose))
    return skeleton, formulas


def _content(formula: str) -> str:
    """Without its delimiters, its box, and the punctuation of the sentence around it."""
    formula = _DELIMITERS.sub("", formula).strip()
    return _THIN_SPACES.sub("", last_box(formula) or formula).rstrip(".,")


def gold_expression(gold: str) -> str:
    expression = last_box(gold) or gold.strip("$")
    if not is_expression(expression):
        raise UserError(f"the gold answer is not an expression: {brief(gold)}")
    return expression
