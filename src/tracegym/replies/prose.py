"""The answer that prose concludes with, as in "So the machine ends in state $q_3$."

What is read never depends on the right answer, and a text that offers two answers has none.
"""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from tracegym.replies.format import Question
from tracegym.replies.reply import Reply, Span, Spans
from tracegym.replies.values import answer_span, as_answer, plain

_PIECE = re.compile(r"""\S.*?(?:[.!?](?=[*"')]{0,3}(?:\s|$))|$)""", re.MULTILINE)
_RUNS_ON = re.compile(r"(?::|\bis|\bare|answer|\\\[|\$\$)[*\s]{0,4}$", re.IGNORECASE)
_LINK = r"""(?:is|are|be|equals|[:=]|\u2192|->)"""
_FINAL = re.compile(
    rf"""answer[*"']{{0,3}}(?:\ to\ [\w\ ]{{1,40}}?)?\s*+{_LINK} | ^[*\#\ ]*+(?:final\ )?answer\b | <answer>
       | (?=\\boxed)
       | \b(?:final|end|ending)\ \w++(?:\ (?:\w++\ ){{0,8}}?|[*\ ]*+){_LINK}
       | \bat\ the\ end\ {_LINK}
       | (?:^|(?:\b(?:so|thus|therefore|hence|finally)|\b(?:all|whole|entire)\ [\w\ ]{{1,30}}),?\ )
         (?:it|the\ \w++)\ (?:(?:will|can)\ )?(?:ends?|finish(?:es)?|halts?|stops?)\ (?:up\ )?(?:in|at|with)\b""",
    re.IGNORECASE | re.VERBOSE,
)
_PASSING = re.compile(
    r"\b(?:is|are|be|writes|outputs|gives|get|reach(?:es)?|in state|(?:ends?|ended|ending)(?: up)? (?:in|at|with)"
    r"|(?:ends?|ended|ending) up on|finish(?:e[sd])?(?: the day)? (?:at|with)|(?:comes?|came) to rest on)\b|:",
    re.IGNORECASE,
)
_FILLER = re.compile(
    r"(?:[\s:=,]|\*\*(?=[\s:])|(?:therefore|thus|then|indeed|be|in|the|states?|set|of|relation)\b|\*\*(?=state\b))*",
    re.IGNORECASE,
)
_AFTER_THE_ANSWER = re.compile(
    r"""[,;*$`]*+\ (?:because|since|as|which|after|when|for|given|and\ (?:the|it|this))\b
      | \ \((?=\w) | \ [-\u2013\u2014]\  | </answer> | "\s*+[,}] | \ ?[\u2705\u2713\u2714]""",
    re.IGNORECASE | re.VERBOSE,
)
_NOT_ASSERTED = re.compile(r"n't\b|\b(?:if|whether|not|never|suppose|assum\w++|unless|check)\b", re.IGNORECASE)
_DOUBT = re.compile(
    r"\b(?:or|either|maybe|perhaps|possibly|might|could|may|unless|alternatively|otherwise|wait|actually|but)\b",
    re.IGNORECASE,
)
_AS_A_STORY_ASKS = re.compile(r"\bcould (?=end up|finish|come to rest)", re.IGNORECASE)
"""Where a machine may be in several states, the question has this "could", so it shows no doubt in a reply."""
_OPENS_WITH_A_WORD = re.compile(r"[*`]*+(\w++)[*`]*+(?:[.,:!]| [-\u2013\u2014] |$)")
_WORD = re.compile(r"\w[\w-]*+")
_MOST_LINKS = 8  # A last sentence is searched from so many places, which keeps the time linear.


class Conclusion(NamedTuple):
    answer: str | None
    """None for a hedge."""
    span: Span


def read_prose(question: Question, text: str) -> Reply:
    """Sentences that call an answer final decide. Without any, the first word and the last sentence do."""
    sentences = _sentences(text)
    found = list(_final(question, text, sentences)) or [
        *_opening(question, text, sentences),
        *_closing(question, text, sentences),
    ]
    if len({each.answer for each in found}) != 1:
        return Reply()
    answer, span = found[-1]
    return Reply(answer, locate=lambda: Spans(answer=span) if answer else Spans())


def last_conclusion(question: Question, text: str) -> str | None:
    """For thinking, in which a later conclusion overrules an earlier one."""
    sentences = _sentences(text)
    found = [*_final(question, text, sentences), *_closing(question, text, sentences)]
    return max(found, key=lambda each: each.span.start).answer if found else None


def _sentences(text: str) -> list[Span]:
    """A line that introduces the next runs on into it. Signs that only close a display or a fence are left out."""
    sentences: list[Span] = []
    runs_on = False
    for piece in _PIECE.finditer(text):
        if piece[0].strip("$`*\"') \r") not in ("", r"\]"):
            sentences.append(Span(sentences.pop().start if runs_on else piece.start(), piece.end()))
            runs_on = bool(_RUNS_ON.search(piece[0][-12:])) and not piece[0].startswith("$$")
    return sentences


def _final(question: Question, text: str, sentences: list[Span]) -> Iterator[Conclusion]:
    for number, sentence in enumerate(sentences):
        cues = [match.end() for match in _FINAL.finditer(sentence.of(text))][-_MOST_LINKS:]
        for end in cues:
            if found := _stated(question, text, sentence, sentence.start + end):
                following = sentences[number + 1].of(text) if number + 1 < len(sentences) else ""
                is_a_rival = _DOUBT.match(following.lstrip("*( ")) or as_answer(question, following)
                is_taken_back = is_a_rival and _names_another(question, following, found)
                yield found._replace(answer=None) if is_taken_back else found


def _opening(question: Question, text: str, sentences: list[Span]) -> Iterator[Conclusion]:
    """A first word that answers, as in "No, since A ends first"."""
    first = sentences[0].of(text) if sentences else ""
    match = _OPENS_WITH_A_WORD.match(first)
    if match and not match[1].isdigit() and not first.startswith(":", match.end(1)):
        found = Conclusion(as_answer(question, match[1]), answer_span(match[1], sentences[0].start + match.start(1)))
        is_alone = match.end() == len(first)
        if found.answer and (is_alone or first[match.end() - 1] == ","):
            rest = [each.of(text) for each in sentences[1:]] + [first[match.end() :]]
            doubts = [each for each in rest if _DOUBT.search(each) or "?" in each or as_answer(question, each)]
            is_hedged = any(_names_another(question, each, found) for each in doubts) or _names_another(
                question, first[match.end() :], found
            )
            yield found._replace(answer=None) if is_hedged else found


def _closing(question: Question, text: str, sentences: list[Span]) -> Iterator[Conclusion]:
    """Answers that stand alone at the end, or one that the last sentence states."""
    alone = (Conclusion(as_answer(question, each.of(text)), each) for each in reversed(sentences))
    if bare := list(takewhile(lambda each: each.answer, alone)):
        before = sentences[-len(bare) - 1].of(text) if len(bare) < len(sentences) else ""
        is_a_rival = bool(_DOUBT.fullmatch(before.rpartition(" ")[2].strip("*,:. ")))
        for answer, span in bare:
            yield Conclusion(None if is_a_rival else answer, answer_span(span.of(text), span.start))
    elif sentences:
        last = sentences[-1]
        ends = [last.start + match.end() for match in _PASSING.finditer(last.of(text))][-_MOST_LINKS:]
        for found in filter(None, (_stated(question, text, last, end) for end in ends)):
            around = f"{text[last.start : found.span.start]} {text[found.span.end : last.end]}"
            yield found._replace(answer=None) if _DOUBT.search(_AS_A_STORY_ASKS.sub("", around)) else found


def _stated(question: Question, text: str, sentence: Span, start: int) -> Conclusion | None:
    """What a sentence asserts from `start` on. None if that is neither an answer nor a hedge between answers."""
    lead = text[sentence.start : start]
    if text[sentence.end - 1] == "?" or _NOT_ASSERTED.search(lead.rpartition(", so ")[2]):
        return None
    filler = _FILLER.match(text, start, sentence.end)
    assert filler
    for begin in (start, filler.end()):
        rest = text[begin : sentence.end]
        ending = _AFTER_THE_ANSWER.search(rest)
        for words in (rest, rest[: ending.start()] if ending else rest):
            if answer := as_answer(question, words):
                found = Conclusion(answer, answer_span(words, begin))
                others = f"{lead} {rest[len(words) :]}"
                is_hedged = _DOUBT.search(others) and _names_another(question, others, found)
                return found._replace(answer=None) if is_hedged else found
    words_there = [word for word in _WORD.findall(plain(rest)) if not _DOUBT.fullmatch(word)]
    begins_with_an_answer = words_there and as_answer(question, words_there[0])
    return Conclusion(None, Span(start, sentence.end)) if begins_with_an_answer else None


def _names_another(question: Question, words: str, found: Conclusion) -> bool:
    named = {as_answer(question, word) for word in set(_WORD.findall(plain(words)))}
    return bool(named - {None, found.answer})
