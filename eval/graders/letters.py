"""Answers that are an option's letter. A and I are also words, and an option's text may hold other letters."""

import re
from collections.abc import Sequence

from tracegym.core.errors import UserError, brief
from tracegym.eval.graders.form import CONCLUDES, COPULA, DECLINED, Answer, Form, last_sentences, without_reason
from tracegym.eval.graders.markup import (
    LONGEST_ANSWER,
    first_line,
    first_sentence,
    lines,
    plain,
    without_bullet,
    without_fillers,
)
from tracegym.eval.graders.naming import find_naming

_PLACEHOLDER = "X"  # As in a prompt's "the answer is (X)".

_NAMED = r"(?:(?i:(?:the )?(?:option|choice|letter|answer)):? )"
_SET_OFF = re.compile(r"""(?<!\d )(\*\*|["'`])([A-Z])\1""")
_SET_AS_TEXT = re.compile(  # After a value, or within a formula, such a letter is a unit or a symbol.
    r"((?:^|(?<![\\\w{])(?!pi )[A-Za-z]{2,}+[,:]? )(?>(?:[\s$*]|\\[(\[]|\\boxed\{)*))"
    r"\\(?:text|textbf|mathbf|mathrm)\{\s?([A-Z])\s?\}(?![_^/]| ?(?:=|\\cdot))"
)
_UNIT_AND_SYMBOL = re.compile(r"(\d (?:degrees )?([A-Za-z])[a-z]++) \((?i:\2)\)")
_LETTER = re.compile(
    rf"""{_NAMED.replace(" ", "[ ]")}?["']?(?:
        [(\[{{<]{{1,2}}[ ]?([A-Za-z])[ ]?[)\]}}>]{{1,2}}
      | ([A-Za-z])["']?(?:[.!]?$|[.)][ ](?!coli\b))
      | ([A-Z])(?:[):;!?]|\.(?![A-Z]\.|[ ]coli\b)|[ ]?[\u2013\u2014]|[ ]-[ ]
                |(?=[ ](?:because|since)\b|[ ]\(|[ ]?/(?![a-z])|[ ]or[ ]))
      | ([A-HJ-Z]),
      | ([B-HJ-Z])(?=[ ][A-Z][a-z])
    )""",
    re.VERBOSE,
)
_LETTER_IN_A_SENTENCE = re.compile(
    rf"{_NAMED}([A-Z])\b"
    r"|([A-Z])(?=,| (?:is|as|and|which|with|for|here|given|based|but|if|in|due|rather|instead)\b|\s++[^\w\s=+*/-])"
)
_MARKED_LETTER = re.compile(rf"(?<!\w)\(([A-Z])\)|{_NAMED}([A-Z])\b")
_ANOTHER_LETTER = re.compile(
    rf"[\s,]*+(?:\(?(?:or|and|and/or|/|&)\s?(?:maybe |perhaps |possibly )?{_NAMED}?\(?(?P<joined>[A-Z])\b(?!')"
    r"(?! (?:is|am|have|think|will|would|can|do|checked|hope)\b)|\((?P<bracketed>[A-Z])\)(?=$|[.,]| or| and))"
)
_LISTED_LETTER = re.compile(r"\s*+([A-Z])(?:,|\.?$| or | and )")
_OR_AN_OPTION = re.compile(rf"\bor (?:{_NAMED}\(?([A-Z])\b|\(([A-Z])\)|([A-Z])[.)] \S)")
_ALSO_RIGHT = re.compile(
    r"\b([A-Z])\)? (?:is (?:also|equally)|(?:could|may|might) also be) (?:correct|right|possible)\b"
)
_OF_THE_ABOVE = re.compile(r"(?:all|both)\b", re.IGNORECASE)
_ROMAN_LIST = re.compile(r"I(?:,| and| or) (?:II|III|IV)\b")
_REJECTED = re.compile(
    r"[^.,;]{0,40}?\b(?:is|seems|would be) (?:incorrect|wrong|not (?:correct|right|the answer|it))\b"
)
_DISCUSSED = re.compile(r"\s*+(?:is|does|would|can|cannot|says|states|seems|describes|suggests|(?i:incorrect))\b")
_OPTION_LINE = re.compile(rf"{_NAMED}?\(?([A-Z])[.):]\s")
_LABEL = re.compile(rf"{_NAMED}\(?[A-Z]\b|\(?[A-Z]\)|[A-Z]\. (?![A-Z][a-z]*+ )\S")
_SET_APART = re.compile(r"[ \r]*+(?:\n|\*\*)")
_LABEL_AFTER_ITS_TEXT = re.compile(
    rf"(?:[^\s,;:]*[^\s.,;:],? ){{1,8}}?\(?{_NAMED}\(?[A-Z]\b|(?:[\w.-]++(?<!\.) ){{1,8}}\([A-Z]\)(?:\.|$)"
)
_EXPLAINS = re.compile(r"\b(?:because|since|correct|explanation|other|why)\b", re.IGNORECASE)

_CLAUSE_START = r"(?:^|[,:] |\b(?:[Ss]o|[Bb]ut|that|think|believe|only) )"
_NOT_A_WORD = r"(?![AI] (?!is\b|must\b|seems\b|would be)[a-z])"
_AN_OPTION = rf"(?:{_NAMED}\(?|\(|{_CLAUSE_START}){_NOT_A_WORD}([A-Z])\b\)?"
_ENDORSEMENTS = [
    re.compile(pattern)
    for pattern in (
        # "C is correct", "Option C, the copper wire, must be the answer"
        rf"{_AN_OPTION}(?:[.,:]? [^.;]{{1,60}}?)?? (?:is|must be|seems(?: to be)?|would be) (?:\w++ly |therefore )?"
        r"(?:the )?(?:only )?(?:correct|right\b(?! [a-z]*+(?<!answer)(?<!choice)(?<!option)(?<!one)\b)"
        r"|best|(?:my )?(?:final )?answer|closest|most (?:likely|accurate|appropriate))"
        r"(?! (?:only|if|when|about|known|in (?:that|some|other))\b)",
        # "I'd go with C"
        r"(?:\b(?:I|[Ww]e)(?:'ll|'d|'m| will| would| should| must)? (?:choose|pick|select|prefer|answer|switch to|say)"
        r"|\b[Gg]o(?:ing)? with|^(?:Choose|Pick|Select)) "
        rf"{_NAMED}?\(?([A-Z])\b",
        # "12 N, which matches option C"
        r"\b(?:corresponds? to|points to|match(?:es|ing)?|which is|that is|leaves|leaving) "
        rf"(?:{_NAMED}\(?|\(|(?=[A-Z]\.?$))([A-Z])\b",
        # "Option C fits best"
        rf"(?:{_NAMED}|\bonly |^(?![AI] best))\(?([A-Z])\)? "
        r"(?:best \w++|it is\.?$|(?:fits|matches|works)(?: best| better|\.?$))",
        # "That makes C the right answer"
        rf"\bmakes {_NAMED}?\(?([A-Z])\)? (?:the )?(?:correct|right|best|answer)\b",
        # "The only viable option is C"
        r"\b(?:only(?: \w++)?|remaining|matching|true|correct) (?:option|choice|statement|one) is \(?([A-Z])\)?\.?$",
        # "Not A, but C"
        r"(?<=[A-Z)], )but \(?([A-Z])\)?\.?$",
        # "The correct one is C", "It must be C"
        r"(?:\b[Ii]t (?:must|has to) be|\b(?:correct|right|best) one is|^(?:Correct|Solution|Result|Response):)"
        r" \(?([A-Z])\)?(?:\.|$)",
    )
]
_MARKED_RIGHT = re.compile(
    r"(?:[-:(\u2013\u2014.] ?(?:this is )?(?:the )?correct(?: answer| option| one)?"
    r"|[\u2705\u2713\u2714]\ufe0f?)[.!)]?$",
    re.IGNORECASE,
)
_NEGATION = re.compile(
    r"\b(?:not|neither|nor|never|cannot|if|whether|rule out|eliminate|unlikely|other than|except|anything but)\b|n't\b",
    re.IGNORECASE,
)
_ENDS_IN_A_VERDICT = re.compile(
    r"(?:\b(?:(?:[Ii]t|(?:correct|right|best) \w++)(?:'s| is)|Conclusion:) [A-Z]"
    r"|(?<!incorrect statement) is \([A-Z]\))\.?$"
)


class Letters(Form):
    def stated(self, words: str) -> Answer:
        text = _prepared(words)
        if _ROMAN_LIST.match(text):
            return None
        if match := _LETTER.match(text) or _LETTER_IN_A_SENTENCE.match(text):
            return _unless_hedged(match)
        sentence = first_sentence(text)
        marked = {_letter_of(match) for match in _MARKED_LETTER.finditer(sentence)} - {_PLACEHOLDER}
        if len(marked) > 1:
            return DECLINED
        if not marked:
            return _endorsed(_set_off(first_sentence(words)))
        return marked.pop() if not _NEGATION.search(sentence) else None

    def opening(self, text: str) -> Answer:
        """A reply that goes through the options in turn has not chosen the first."""
        found = [_prepared(without_bullet(line)) for line in lines(text.lstrip()[:LONGEST_ANSWER])]
        match = _LETTER.match(found[0]) if found else None
        if match is None or _DISCUSSED.match(found[0], match.end()) or _goes_through_options(found):
            return None
        return _unless_hedged(match)

    def closing(self, text: str) -> Answer:
        ending = [_set_off(sentence) for sentence in last_sentences(text)]
        if not ending:
            return None
        if listed := _marked_in_a_list(text) or _last_line_as_option(text, self):
            return listed
        endorsed = [_endorsed(sentence) for sentence in ending]
        if CONCLUDES.search(ending[0]):
            concluded = endorsed[0] or self._concluded(ending[0])
            if concluded:
                return concluded
        distinct = set(filter(None, endorsed))
        if distinct:
            return distinct.pop() if len(distinct) == 1 else DECLINED
        verdict = without_reason(ending[0])
        return self._concluded(verdict) if _ENDS_IN_A_VERDICT.search(verdict) else None

    def chosen(self, text: str) -> Answer:
        ending = last_sentences(text)
        return _endorsed(_set_off(ending[0])) if ending else None

    def labelled(self, words: str) -> Answer:
        """A capital in prose may be a vitamin or a blood group. An option has its word, its brackets or its text."""
        text = _prepared(without_bullet(first_line(words)))
        if (match := _LETTER.match(text)) and (_LABEL.match(text) or _SET_APART.match(words)):
            return _unless_hedged(match)
        if text.startswith("either ") and _LABEL.match(text.removeprefix("either ")):
            return DECLINED
        return self.stated(text) if _LABEL_AFTER_ITS_TEXT.match(text) else None

    def is_working(self, words: str) -> bool:
        """The value that an option has."""
        return any(map(str.isdigit, words))

    def _concluded(self, sentence: str) -> Answer:
        """As in "So the shape is (C) a kite" or "Therefore, C"."""
        words = without_fillers(COPULA.split(sentence)[-1])
        if _NEGATION.search(sentence) or not (_LETTER.match(words) or _MARKED_LETTER.search(words)):
            return None
        return self.stated(words)


def gold_letter(gold: str) -> str:
    match = _LETTER.match(gold)
    if match is None or _unless_hedged(match) is DECLINED:
        raise UserError(f"the gold answer must be an option's letter, not {brief(gold)}")
    return _letter_of(match)


def _set_off(words: str) -> str:
    """Plain text, in which a letter that was set apart has brackets, and the J of "5 joules (J)" is gone."""
    return plain(_SET_OFF.sub(r"(\2)", _SET_AS_TEXT.sub(r"\1(\2)", _UNIT_AND_SYMBOL.sub(r"\1", words))))


def _prepared(words: str) -> str:
    return without_fillers(_set_off(words).lstrip("*_ "))


def _letter_of(match: re.Match[str]) -> str:
    return next(filter(None, match.groups())).upper()


def _unless_hedged(match: re.Match[str]) -> Answer:
    """The letter that a text opens with. What follows it may be the option's text, which can hold letters too."""
    letter = _letter_of(match)
    rest = match.string[match.end() :]
    if letter == _PLACEHOLDER:
        return None
    begins_its_text = match[0].endswith(". ")
    after_comma = match[0].endswith((",", ";")) or rest.startswith(",")
    rivals = [
        None if begins_its_text and rest.lstrip().startswith("(") else _ANOTHER_LETTER.match(rest),
        None if begins_its_text and _OF_THE_ABOVE.match(rest) else _ALSO_RIGHT.search(rest),
        _LISTED_LETTER.match(rest.removeprefix(",")) if after_comma else None,
        _OR_AN_OPTION.search(without_reason(rest)),
    ]
    only_asks = match[0].endswith("?") and bool(rest)
    if only_asks or (_REJECTED.match(rest) and _DISCUSSED.match(rest)):
        return DECLINED
    return DECLINED if any(rival and _letter_of(rival) != letter for rival in rivals) else letter


def _option_of(line: str) -> str | None:
    match = _OPTION_LINE.match(line + " ")
    return match[1] if match else None


def _goes_through_options(found: Sequence[str]) -> bool:
    first, *later = map(_option_of, found)
    if first == "I" and any(line.startswith("II.") for line in found):
        return True
    if first == "A" and "B" in later and any(map(_MARKED_RIGHT.search, found[1:])):
        return True
    if later and later[0] not in (None, first) and not _EXPLAINS.search(found[0]):
        return True
    if first != "A" or "B" not in later:
        return False
    before_second = found[: later.index("B") + 1]
    return "A" not in later and not any(_EXPLAINS.search(line) for line in before_second)


def _marked_in_a_list(text: str) -> Answer:
    """The option whose line ends in "correct" or a tick."""
    found = [_prepared(without_bullet(line)) for line in lines(text.rstrip()[-LONGEST_ANSWER:])]
    marked = {_option_of(line) for line in found if _MARKED_RIGHT.search(line)} - {None}
    return DECLINED if len(marked) > 1 else next(iter(marked), None)


def _last_line_as_option(text: str, form: Form) -> Answer:
    """A last line that is a bare letter, or the only line to give an option with its text."""
    *earlier, last = [_prepared(without_bullet(line)) for line in lines(text.rstrip()[-LONGEST_ANSWER:])]
    match = _LETTER.match(last)
    if match is None or _DISCUSSED.match(last, match.end()):
        return None
    is_bare = not last[match.end() :].strip(" .")
    is_introduced = bool(earlier) and earlier[-1].endswith(":") and not _NEGATION.search(earlier[-1])
    if earlier and _option_of(earlier[-1]) and (not is_bare or len(earlier[-1]) <= len("(A)")):
        return None
    is_the_only_one = not any(map(_option_of, earlier)) and not find_naming("\n".join(earlier), form)
    return _unless_hedged(match) if is_bare or is_introduced or is_the_only_one else None


def _endorsed(sentence: str) -> Answer:
    """The option that a sentence calls correct, or chooses."""
    for pattern in _ENDORSEMENTS:
        match = pattern.search(sentence)
        if match is None:
            continue
        clause = sentence[: match.end()].rpartition(", ")[2].rpartition(" but ")[2]
        if _NEGATION.search(clause) or sentence.lower().startswith("if "):
            continue
        has_rival = re.search(r"\b[A-Z]\)? (?:or|and) (?:option )?\(?[A-Z]\b", sentence)
        return DECLINED if has_rival and has_rival.start() <= match.start(1) < has_rival.end() else match[1]
    return None
