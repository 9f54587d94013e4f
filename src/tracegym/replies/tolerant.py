"""Read a reply from damaged JSON, a bare answer or a sentence. A text with two different answers has none."""

import re
from dataclasses import dataclass, field
from functools import partial

from tracegym.core.inputs import tidy_keys
from tracegym.replies.format import Question
from tracegym.replies.objects import Found, Items, Pairs, Prose, as_json, scan
from tracegym.replies.reply import Reply, Span, Spans, Step
from tracegym.replies.values import answer_span, as_answer, as_steps

_ANSWER_KEY = re.compile(r"final[ _-]?answer", re.IGNORECASE)
_ANNOUNCEMENT = re.compile(
    r"""(?:\banswer[*"']{0,3}(?:\ is\b[*]*+:?|\ ?[:=]) | ^[\#*][\#*\ ]*+(?:final\ )?answer[*\ \r]*+$)
        (?>(?:[\s*$]++|```\w*+|\\[\[(])*)  # The words may stand on a later line.
        (?:(?=\\boxed|<answer>|(?:the\ )?(?:final\ )?answer(?:\ is|:))
          |(?P<words>[^\n]*+)(?=(?:\s*+(?P<next_line>[^\n]{1,200}+)(?![^\n]))?))
      | <answer>\s*+(?P<tagged>[^\n<]*+)
      | \\boxed\{(?:\\(?:text|textbf|mathrm)\{)?(?P<boxed>[^{}\n]*+)(?=(?:[}$]++(?P<rival>\ or\ [^\n]{1,200}+))?)""",
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
_OR = re.compile(r"^ ?or\b(?: maybe| perhaps)?", re.IGNORECASE)


@dataclass
class _Mentions:
    """All that a text says of its answer."""

    question: Question
    in_objects: set[str] = field(default_factory=set)
    """The admissible answers in its objects, closed or not."""
    last_object: tuple[Pairs, int] | None = None
    """The last closed object that has such an answer, and the answer's place among its values."""
    last_proof: Pairs | None = None
    """The last closed object that has a readable step. A later one may only repeat the answer."""
    stated: set[str] = field(default_factory=set)
    """What follows words such as "the answer is" in its prose, admissible or not."""
    last_stated: tuple[str, int] = ("", 0)
    """The last of those, and where it starts."""
    beside: set[str] = field(default_factory=set)
    """Words that give no answer by themselves, but can contradict one."""

    def note_object(self, found: Found) -> None:
        if found.closed and _holds_a_proof(self.question, found.pairs):
            self.last_proof = found.pairs
        for place, (key, value) in enumerate(found.pairs):
            if key.strip().lower() == "answer" and isinstance(value, str):
                self.beside.add(value)
            if not _ANSWER_KEY.fullmatch(key.strip()):
                continue
            answer = as_answer(self.question, as_json(value))
            if answer is None:
                continue
            self.in_objects.add(answer)
            if found.closed:
                self.last_object = (found.pairs, place)

    def note_prose(self, prose: Prose) -> None:
        for match in _ANNOUNCEMENT.finditer(prose.text):
            for group in ("words", "tagged", "boxed"):
                if match[group] is not None:
                    self.stated.add(match[group])
                    self.last_stated = (match[group], prose.start + match.start(group))
            if rival := match["next_line"] or match["rival"]:
                self.beside.add(_OR.sub("", rival))


def read_tolerantly(question: Question, text: str, *, sentences: bool) -> Reply:
    """With `sentences`, "The answer is YES" is a reply. Without, it can only contradict an object."""
    if "{" not in text:  # With no object to look for, a bare answer needs no scan.
        return _from_bare_answer(question, text) or _from_mentions(_mentions(question, text), sentences)
    mentions = _mentions(question, text)
    if mentions.in_objects:
        return _from_mentions(mentions, sentences)
    return _from_bare_answer(question, text) or _from_mentions(mentions, sentences)


def read_steps_so_far(question: Question, text: str) -> Reply:
    """The whole steps of the last object that has any, whether or not its brackets have been closed."""
    reasoning = Items(0)
    for part in scan(text):
        if isinstance(part, Found):
            for key, value in part.pairs.with_open_array():
                if key.strip().lower() == "reasoning" and isinstance(value, Items):
                    reasoning = value
    # A value that reaches the end of the text may yet grow.
    spans = Spans([Span(start, end) for start, end in reasoning.offsets if end < len(text.rstrip())])
    steps = as_steps(question, as_json(reasoning)[: len(spans.steps)])
    return Reply(steps=steps, structured=True, locate=lambda: spans)


def _from_bare_answer(question: Question, text: str) -> Reply | None:
    answer = as_answer(question, text)
    if answer is None:
        return None
    return Reply(answer, locate=partial(_locate_answer, text, 0))


def _from_mentions(mentions: _Mentions, sentences: bool) -> Reply:
    question = mentions.question
    stated = {as_answer(question, words) for words in mentions.stated}
    beside = {as_answer(question, words) for words in mentions.beside}
    answers = mentions.in_objects | {answer for answer in stated | beside if answer is not None}
    if len(answers) != 1:
        return Reply()
    [answer] = answers
    if mentions.last_object:
        pairs, place = mentions.last_object
        return _from_objects(question, answer, pairs.offsets[place], mentions.last_proof or pairs)
    if sentences and stated == {answer}:
        return Reply(answer, locate=partial(_locate_answer, *mentions.last_stated))
    return Reply()


def _mentions(question: Question, text: str) -> _Mentions:
    mentions = _Mentions(question)
    for part in scan(text):
        if isinstance(part, Found):
            mentions.note_object(part)
        else:
            mentions.note_prose(part)
    return mentions


def _reasoning_place(pairs: Pairs) -> int | None:
    place: int | None = tidy_keys({key: place for place, key in enumerate(pairs.keys)}).get("reasoning")
    return place


def _steps_in(question: Question, pairs: Pairs) -> list[Step]:
    place = _reasoning_place(pairs)
    return [] if place is None else as_steps(question, as_json(pairs.values[place]))


def _holds_a_proof(question: Question, pairs: Pairs) -> bool:
    """A remark such as "see above" is none."""
    place = _reasoning_place(pairs)
    if place is None or isinstance(pairs.values[place], str):
        return False
    return any(None not in step.values() for step in _steps_in(question, pairs))


def _from_objects(question: Question, answer: str, answer_offsets: tuple[int, int], proof: Pairs) -> Reply:
    steps = _steps_in(question, proof)
    place = _reasoning_place(proof)
    step_offsets: list[tuple[int, int]] = []
    if steps and place is not None:
        reasoning = proof.values[place]
        step_offsets = reasoning.offsets if isinstance(reasoning, Items) else [proof.offsets[place]]
    locate = partial(_locate_in_object, step_offsets, answer_offsets)
    return Reply(answer, steps, structured=True, closed=True, locate=locate)


def _locate_in_object(steps: list[tuple[int, int]], answer: tuple[int, int]) -> Spans:
    return Spans(tuple(Span(*step) for step in steps), Span(*answer))


def _locate_answer(written: str, start: int) -> Spans:
    return Spans(answer=answer_span(written, start))
