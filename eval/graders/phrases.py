"""Statements that words introduce: "the answer is", a heading, "or perhaps", and GSM8K's `####`."""

import re
from dataclasses import replace
from itertools import takewhile

from tracegym.eval.graders.form import COPULA, Form
from tracegym.eval.graders.markup import (
    LIST_ITEM,
    first_sentence,
    lines,
    plain,
    sentences,
    without_bullet,
    without_fillers,
)
from tracegym.eval.graders.stances import CONTEXT, Statement, is_quoted, stance_after, words_before

_MOST_LEADS = 100  # Of each kind, counted from the end.
_FEW_WORDS = 4

_FIRM_VERB = (
    r"is|are|becomes|remains|(?:would|should|must|will|has[ ]to|seems[ ]to|appears[ ]to)(?:[ ]\w++)??[ ]be"
    r"|(?:comes|turns)[ ]out[ ]to(?:[ ]be)?"
)
_PHRASE = re.compile(
    rf"""(?<![a-z])(?:  # The noun,
        answers?(?:[ ](?:choice|option))? | ans(?=[.:])
      | (?:correct|right|best|final|closest|selected|chosen|my|most[ ](?!tempting|unlikely)\w++)
        [ ](?:option|choice|letter|response)
      | final[ ]result | (?<![^\n*])final(?=[*]*+:)
      | (?:answer|option|choice)[ ](?:that|which)[ ](?:best|most|correctly)(?:[ ][\w']++){{1,8}}?
      | \u7b54\u6848
    )[*_"']*+
    (?:  # then any words about it,
        [ ](?:(?:to|for|among|from|of|in)[ ](?:the|this|these|your)|based[ ]on|according[ ]to|to[ ]whether|given)
        (?:[ ][\w']++){{1,8}}?
      | [ ]here | [ ]\([\w ]{{1,30}}\) | ,[ ]\w++, | [ ]therefore
    )?
    (?:  # and then a verb, a sign or the end of a heading.
        [ ]++(?:(?P<denying>isn['\u2019]t|(?:cannot|\w++(?:['\u2019]t|[ ]not|[ ]never))[ ]be)
               |(?P<doubting>(?:could|might|may)(?:[ ]also)?[ ]be)
               |{_FIRM_VERB})\b[*_]*+[ ]?:?
      | [*_]*+[ ]?(?:[-=]>|[:=|\uff1a\u2192\u2014]|[\u662f\u4e3a][:\uff1a]?)
      | (?<=my[ ]answer)[ ]to\b | (?<=\bans)\. | (?-i:(?<=FINAL[ ]ANSWER))[ ]
      | [ ][-\u2013][ ]
      | (?P<heading>[*_ \r]*+(?=\n))
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_ALTERNATIVE = re.compile(
    r"""\b(?:
        (?:could|might|may)[ ](?:also|equally|instead|(?:just[ ])?as[ ]well)[ ]be
      | (?:or|but|though)[ ](?:maybe|perhaps|possibly|else|it[ ](?:could|might|may)[ ]be)(?:[ ]it(?:'s|[ ]is))?
      | alternatively,?(?:[ ]it(?:'s|[ ]is|[ ](?:could|might|may)[ ]be))?
      | (?<=,[ ])(?:maybe|perhaps|possibly) | otherwise,?
      | (?:(?-i:Or)|(?<=\n)or)(?![ ]rather)(?:[ ]is[ ]it)?
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_MARK = re.compile(r"(?:(?<!#)####(?!#)|^A:)\s*+", re.MULTILINE)
_MARKED_VALUE = re.compile(
    r"[^\w\s]{0,2}\d[\d,./ ]*+%?(?<!\. )(?: ?[a-z]++){0,3}(?: \([a-z ]++\))?\.?|\(?[A-Z]\)?|(?i:yes|no|true|false)"
)
_SECTION_NUMBER = re.compile(r"^#### (\d++)", re.MULTILINE)
_EQUATION_FOLLOWS = re.compile(r"[^\n]*+\s++[^\n=]{1,80}+=")
_TITLED_SECTION = re.compile(r"^#### \d++ ?[a-z][^\n]*+\s++(?!####)\S", re.MULTILINE)
_HEADING_START = re.compile(
    r"(?:^|\n|##|\*\*)[^\w\n]*+(?:step \d++\W++)?(?:the |my )?(?:final |correct )?$", re.IGNORECASE
)
_TEXT_COMMAND = re.compile(r"\\text\w{0,2}\{[^{}]*+$")
_ECHOED_CUE = re.compile(r"[\s*#]*+(?:A|Answer)[*]*+:[*]*+")
_LONE_OPTION = re.compile(r"\(?[A-Z]\)?|(?i:yes|no|true|false)")
_LIST_ENTRY = re.compile(r"[-*] [^:]{4,}: ")
_IN_ANOTHER_CASE = re.compile(r"(?:^|[.;\n] ?)(?:for|with|without|under) an? [^.;\n]*+$", re.IGNORECASE)
_EXPLAINS = re.compile(r"\b(?:why|how|expla\w++|reason\w*+|justif\w++|check\w*+|verif\w++)\b", re.IGNORECASE)
_INTRODUCES_REASONS = re.compile(rf"{_EXPLAINS.pattern}[^.,:;\n]*+$", re.IGNORECASE)
_ENDS_IN_THE_NOUN = re.compile(r".*(?:answer|option|choice)\W++", re.IGNORECASE)
_REASONS = re.compile(
    r"(?:[,;]| [-\u2013\u2014])? \(?(?:because|since|(?:and )?here(?:['\u2019]s| is| are)|as (?:shown|explained|we|the)"
    r"|and (?:the|this|we|I)"
    r"|let(?:['\u2019]s| me| us)|(?:for|due to|based on|by) (?:the following|th[ei]se?|\w++ reasons))\b"
)
_LAST_COLON = re.compile(r":(?=[*_]*+$)")
_FIRST_STEP = re.compile(r"(?:step )?1[.):]", re.IGNORECASE)
_COUNTS_ITEMS = re.compile(r"\w++ (?:steps|parts|cases|items|words|values|numbers)")
_NOT = re.compile(r"[\s*_]*+(?:not|NOT)\b[*_]*+")
_BUT = re.compile(r"(?:\bbut(?: rather| instead)?|[,;] (?:but )?it(?:'s| is))\b")
_COMMENT = re.compile(
    r"(?:(?:also|now|quite) )?(?:correct|right|wrong|incorrect|consistent|reasonable|unique|verified|confirmed"
    r"|unchanged|the same|plausible given|based|derived|obtained|found|given|rounded|expressed|required|needed"
    r"|supported|as (?:above|expected|stated)|in (?:the form|simplest|lowest|terms|units))\b(?![^.\n]*:)"
)


def find_leads(text: str) -> list[re.Match[str]]:
    """The words that introduce each statement."""
    return [lead for pattern in (_PHRASE, _ALTERNATIVE, _MARK) for lead in list(pattern.finditer(text))[-_MOST_LEADS:]]


def is_a_phrase(lead: re.Match[str]) -> bool:
    return lead.re is _PHRASE


def without_phrase(words: str) -> str:
    """Without any "The answer is" at the start."""
    phrase = _PHRASE.search(words[:CONTEXT])
    return words[phrase.end() :].strip() if phrase and _HEADING_START.search(words[: phrase.start()]) else words


def without_cue(text: str) -> str:
    """Without the "A:" or "Answer:" of the prompt, if the reply repeats it."""
    cue = _ECHOED_CUE.match(text)
    return text[cue.end() :] if cue else text


def is_comment(words: str) -> bool:
    """Whether words say something of the answer, as in "the answer is correct", and do not give one."""
    return _COMMENT.match(without_fillers(plain(words))) is not None


def after_lead(text: str, lead: re.Match[str], following: str, form: Form) -> Statement | None:
    words = _announced_words(following, form)
    statement = Statement(words, lead.start(), lead.end())
    if lead.re is _MARK:
        return statement if _MARKED_VALUE.fullmatch(plain(words)) and not _numbers_a_section(text, lead) else None
    if lead.re is _ALTERNATIVE:
        clause = first_sentence(words).partition(", ")[0]
        return replace(statement, words=clause, stance="alternative") if _is_brief(clause) else None
    return _after_phrase(text, lead, following, form)


def _numbers_a_section(text: str, mark: re.Match[str]) -> bool:
    """Whether this mark is one of several that have a title or count 1, 2, 3, and its section's text follows."""
    titled = [section.start() for section in _TITLED_SECTION.finditer(text)]
    works_on = _EQUATION_FOLLOWS.match(text, mark.end())
    if mark.start() in titled and (len(titled) > 1 or works_on):
        return True
    sections = enumerate(_SECTION_NUMBER.finditer(text), 1)
    starts = [section.start() for _, section in takewhile(lambda each: each[1][1] == str(each[0]), sections)]
    return len(starts) > 1 and mark.start() in starts and len(lines(text[mark.end() : mark.end() + CONTEXT])) > 1


def _after_phrase(text: str, phrase: re.Match[str], following: str, form: Form) -> Statement | None:
    before = words_before(text, phrase.start())
    if phrase["heading"] is not None and not _HEADING_START.search(before):
        return None
    if _TEXT_COMMAND.search(before):  # As in \text{Answer: } 5.
        following = following.replace("}", "", 1)
    words = _announced_words(following, form)
    if is_quoted(before) or (_ENDS_IN_THE_NOUN.fullmatch(phrase[0]) and _INTRODUCES_REASONS.search(before)):
        return None
    cue = _ECHOED_CUE.match(text)
    opens_the_working = not _is_brief(first_sentence(words)) and first_sentence(following) != following.strip()
    if cue and phrase.start() < cue.end() and opens_the_working:
        return None

    stance = stance_after(before)
    if stance == "firm" and " would " in phrase[0] and _IN_ANOTHER_CASE.search(before):
        stance = "conditional"
    if is_comment(words):
        stance = "comment"
    if phrase["doubting"]:
        stance = "doubtful"
    if denial := _NOT.match(without_fillers(words)):
        stance = "denied"
        words = without_fillers(words)[denial.end() :].strip()
    if phrase["denying"]:
        stance = "denied"
    if stance == "denied" and (instead := _BUT.search(first_sentence(words))):
        return Statement(words[instead.end() :].strip(), phrase.start(), phrase.end())
    return Statement(words.strip(), phrase.start(), phrase.end(), stance)


def _announced_words(following: str, form: Form) -> str:
    """The next line that does more than introduce another, or a whole list of short items."""
    found = lines(following)
    while len(found) > 1 and plain(found[0]).endswith(":"):
        if said := _said_before_introducing(without_bullet(found[0]), form):
            return said
        found.pop(0)
    items = [item[1] for item in takewhile(bool, map(LIST_ITEM.fullmatch, found)) if item]
    if len(items) > 1:
        return ", ".join(items)
    if not found:
        return ""
    if len(found) > 1 and found[0] != found[1] and all(map(_LONE_OPTION.fullmatch, found[:2])):
        return f"{found[0]} or {found[1]}"
    if entries := list(takewhile(_LIST_ENTRY.match, found))[1:]:  # Quantities that lead up to the answer.
        return without_bullet(entries[-1])
    on_a_line_of_its_own = not following.partition("\n")[0].strip(" *_\r")
    return without_bullet(found[0]) if on_a_line_of_its_own else found[0]


def _said_before_introducing(line: str, form: Form) -> str | None:
    """The words of a line that ends in a colon, if it gives the answer itself, and only its reasons are to follow."""
    *earlier, last = sentences(line) or [line]
    if _FIRST_STEP.match(plain(line)) and not _EXPLAINS.search(last):
        return None
    if earlier:
        said = " ".join(earlier)
        awaits_a_value = not COPULA.split(plain(last).rstrip(": "))[-1] and not _EXPLAINS.search(last)
        return said if form.opening(said) or not awaits_a_value else None
    said = _REASONS.split(line)[0]
    if said != line and without_fillers(plain(said)) and form.stated(said):
        return said
    said = _LAST_COLON.sub("", line)
    return said if form.opening(said.partition(", ")[0]) and not _COUNTS_ITEMS.fullmatch(plain(said)) else None


def _is_brief(words: str) -> bool:
    return len(words.split()) <= _FEW_WORDS
