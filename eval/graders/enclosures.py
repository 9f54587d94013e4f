"""Statements whose end the reply marks: a box, a tag, or a JSON object's member."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tracegym.eval.graders.form import Form
from tracegym.eval.graders.markup import HALF_OF_DAY, LONGEST_ANSWER, first_sentence, plain
from tracegym.eval.graders.phrases import without_phrase
from tracegym.eval.graders.stances import CONTEXT, Statement, is_quoted, stance_after, words_before
from tracegym.replies.objects import Found, Value, as_json, scan

_MOST_ENCLOSURES = 100  # Counted from the end.
_LONGEST_ENCLOSURE = 20_000  # A tag may hold a whole grid.

_BOX_OR_BRACE = re.compile(
    r"\\(?:boxed|fbox|framebox)(?:\s*+(?P<box>\{)|(?:[ ]++|(?=\d))(?P<bare>[^\s$]{1,40}))"
    r"|\\.|(?P<opening>\{)|(?P<closing>\})"
)
_TAGGED = re.compile(
    r"<((?:final[_ ]?)?answer|solution(?=>[^<]{1,40}</))>((?>(?:[^<]|<(?!/?\1>))*))</\1>", re.IGNORECASE
)
_BRACKET_TAGGED = re.compile(r"\[(answer)\]([^\[]*+)\[/answer\]", re.IGNORECASE)
_ANSWER_KEYS = ("finalanswer", "answer", "correctanswer", "correctoption", "choice", "result")
_MEMBER = re.compile(
    r"""(?<!\\)"(?:final[_ ]?|correct[_ ]?)?answer"\s*+:\s*+(?:"(?>(?:[^"\\\n]|\\.)*)"|-?[\d.]++)(?=\s*+(?:[,}]|$))""",
    re.IGNORECASE,
)
_LATEX_LOST_TO_JSON = str.maketrans({"\b": "\\b", "\f": "\\f", "\t": "\\t"})

_EITHER = re.compile(r"\beither[\s$*\\(]*+(?:\w ?= ?)?$", re.IGNORECASE)
_UNREAL = re.compile(r"\bwould (?:have )?(?:be|been|get)\b", re.IGNORECASE)
_NAMED = r"(?:\w{1,3} ?= ?)?"
_OR_GAP = re.compile(rf"(?:\w++ ){{0,2}}?,? ?\(?or\b(?! rather| equivalently)(?: [a-z']{{2,}}){{0,3}} ?{_NAMED}")
_AND_GAP = re.compile(rf"(?:\w++ )??[,;]? ?(?:and ?)?(?:- )?{_NAMED}")
_SUMS_UP = re.compile(r"\b(?:so|therefore|thus|hence|answers?|wait|actually|rather|correction|wrong|no|not)\b")
_HALF_OF_DAY = re.compile(rf"(?:\$|\\\))?[ ~]?(?:\\text\{{ ?)?({HALF_OF_DAY})")
_OR_ANOTHER = re.compile(r"(?:\$|\\\))?,? \(?or (?!rather|equivalently|approx|about|roughly|in\b)(.{1,40})")


def find_enclosures(text: str, form: Form) -> list[Statement]:
    enclosures = _outermost([*_objects(text, form), *_stray_members(text), *_tags(text), *_boxes(text)])[
        -_MOST_ENCLOSURES:
    ]
    return [_with_context(text, each) for each in _joined(text, enclosures, form)]


def last_box(text: str) -> str | None:
    boxes = _outermost(list(_boxes(text)))
    return boxes[-1].words[1:-1] if boxes else None


def _enclosure(words: str, start: int, end: int) -> Statement:
    """A phrase at the start of the words only repeats what the enclosure says."""
    words = words[:_LONGEST_ENCLOSURE].strip()
    if "\\text" not in words:
        words = without_phrase(words)
    return Statement(words, start, end, enclosed=True)


def _boxes(text: str) -> Iterator[Statement]:
    """Each box that is closed. Its words are a formula, with its dollar signs."""
    open_braces: list[re.Match[str]] = []
    for token in _BOX_OR_BRACE.finditer(text):
        if token["bare"]:
            yield Statement(f"${token['bare'].rstrip('.,')}$", *token.span(), enclosed=True)
        elif token["box"] or token["opening"]:
            open_braces.append(token)
        elif token["closing"] and open_braces:
            opening = open_braces.pop()
            if opening["box"] and 0 < token.start() - opening.end() <= LONGEST_ANSWER:
                content = " ".join(text[opening.end() : token.start()].split())
                if (words := without_phrase(plain(content))) != plain(content):
                    content = words
                yield Statement(f"${content}$", opening.start(), token.end(), enclosed=True)


def _tags(text: str) -> Iterator[Statement]:
    for tag in [*_TAGGED.finditer(text), *_BRACKET_TAGGED.finditer(text)]:
        yield _enclosure(tag[2], *tag.span())


def _objects(text: str, form: Form) -> Iterator[Statement]:
    """Each JSON object that has an answer. What its other members say is only working."""
    for found in scan(text):
        if not isinstance(found, Found) or not found.pairs.keys:
            continue
        _, end = found.pairs.offsets[-1]
        if found.closed and (words := form.in_object(as_json(found.pairs))):
            yield Statement(words, found.pairs.start, end, enclosed=True)
            continue
        keys = [
            "".join(filter(str.isalpha, key.lower())) if _follows_a_colon(text, start) else ""
            for key, (start, _) in zip(found.pairs.keys, found.pairs.offsets, strict=True)
        ]
        if wanted := next((key for key in _ANSWER_KEYS if key in keys), None):
            values = [value for key, value in zip(keys, found.pairs.values, strict=True) if key == wanted]
            yield _enclosure(" or ".join(dict.fromkeys(map(_as_words, values))), found.pairs.start, end)


def _follows_a_colon(text: str, start: int) -> bool:
    """After a quotation mark too many or too few, the scanner takes what lies between strings for keys and values."""
    return words_before(text, start).rstrip().endswith(":")


def _stray_members(text: str) -> Iterator[Statement]:
    """An answer's member can be whole where the object around it is broken."""
    for member in list(_MEMBER.finditer(text))[-_MOST_ENCLOSURES:]:
        for found in scan(f"{{{member[0]}}}"):
            if isinstance(found, Found) and found.pairs.values:
                yield _enclosure(_as_words(found.pairs.values[0]), *member.span())


def _as_words(value: Value) -> str:
    data = as_json(value)
    if data is None:
        return "none"
    words = ", ".join(map(str, data)) if isinstance(data, list) else str(data)
    return words.translate(_LATEX_LOST_TO_JSON)


def _outermost(enclosures: list[Statement]) -> list[Statement]:
    kept: list[Statement] = []
    for enclosure in sorted(enclosures, key=lambda each: each.start):
        if not kept or enclosure.start >= kept[-1].end:
            kept.append(enclosure)
    return kept


def _joined(text: str, enclosures: Sequence[Statement], form: Form) -> list[Statement]:
    """Enclosures with no more than "and" or "or" between them make one statement, which is a list or a hedge."""
    joined: list[Statement] = []
    for enclosure in enclosures:
        joiner = _joiner(text[joined[-1].end : enclosure.start], form) if joined else None
        if joiner is None:
            joined.append(enclosure)
        elif enclosure.words == joined[-1].words:
            joined[-1] = replace(joined[-1], end=enclosure.end)
        else:
            words = f"{joined[-1].words} {joiner} {enclosure.words}"[:LONGEST_ANSWER]
            joined[-1] = replace(joined[-1], words=words, end=enclosure.end)
    return joined


def _joiner(gap: str, form: Form) -> str | None:
    if len(gap) > CONTEXT:
        return None
    words = " ".join(plain(gap).lower().split()).lstrip("}")
    if _OR_GAP.fullmatch(words.lstrip(". ")):
        return "or"
    lists_on = form.wants_several and not _SUMS_UP.search(words)
    return "and" if lists_on or _AND_GAP.fullmatch(words) else None


def _with_context(text: str, enclosure: Statement) -> Statement:
    before = words_before(text, enclosure.start)
    words = f"either {enclosure.words}" if _EITHER.search(before) else enclosure.words
    if half := _HALF_OF_DAY.match(text, enclosure.end):
        words += f" {half[1]}"
    if another := _OR_ANOTHER.match(text, enclosure.end):
        words += f" or {first_sentence(another[1])}"
    stance = "comment" if is_quoted(before.rstrip("$*\\( ")) else stance_after(before)
    if stance == "conditional" and not _UNREAL.search(before.rpartition(". ")[2]):
        stance = "firm"  # A box is an answer even at the end of a sentence that begins with "if".
    return replace(enclosure, words=words, stance=stance)
