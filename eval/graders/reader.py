"""The one reader of public benchmarks' replies: it finds the answer that a reply commits to.

1. Thinking is dropped, and so is any question that the reply goes on to ask itself (turns.py).
2. The last firm statement counts (statements.py). Failing one, the reply may open with its answer, close with it,
   or name an option as the thing that was asked for (naming.py).
3. What follows may correct that answer (corrections.py), deny it, or offer another beside it. The last two leave none.

The reader never sees the gold answer. It is given only a `Form`, which knows how that kind of answer is spelt.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tracegym.eval.graders.corrections import corrected
from tracegym.eval.graders.form import DECLINED, RETHINKING, Answer, Form, last_sentences
from tracegym.eval.graders.markup import first_sentence, plain, without_fillers
from tracegym.eval.graders.naming import find_naming
from tracegym.eval.graders.phrases import without_cue
from tracegym.eval.graders.stances import Stance, Statement
from tracegym.eval.graders.statements import find_statements
from tracegym.eval.graders.turns import Question, own_words, questions

_REFUSAL = re.compile(
    r"\b(?:(?:can ?not|can't|unable to|impossible to|not possible to) (?:be )?(?:\w++ )?"
    r"(?:tell|say|decide|determine|answer|solve|know|provide)|(?:do not|don't) know|not sure\b|no idea"
    r"|(?:not enough|insufficient) information|none of (?:the|these))",
    re.IGNORECASE,
)
_NO_ANSWER = re.compile(
    r"(?:either|neither|both|one of|none|unknown|unclear|uncertain|undetermined|unanswerable|N/A)\b", re.IGNORECASE
)


@dataclass(frozen=True)
class _Claim:
    answer: Answer
    end: int
    """What the reply says from here on can overrule it."""


def read_answer(response: str, form: Form, *, cut_off: bool = False) -> str | None:
    """A reply that was `cut_off` has no conclusion, so its last words are not taken for one."""
    text = own_words(response)
    for question in questions(text):
        answer = _answer_before(question, form)
        if answer is not None:
            break
    else:
        answer = _commitment(text, form, finished=not cut_off)
    return None if answer is DECLINED else answer


def _answer_before(question: Question, form: Form) -> Answer:
    """None if the question is part of the reply, which goes on after it."""
    if question.kind == "unlabelled" and not _has_just_answered(question.before, form):
        return None
    finished = question.follows_a_conclusion
    answer = _commitment(question.before, form, finished=finished)
    return DECLINED if answer is None and finished and question.kind == "turn" else answer


def _has_just_answered(text: str, form: Form) -> bool:
    """Whether the last line announces an answer, or is the first and opens with one."""
    earlier, _, last_line = text.rstrip().rpartition("\n")
    return bool(_last_firm(find_statements(last_line, form), form) or (not earlier and _opening(last_line, form)))


def _commitment(text: str, form: Form, *, finished: bool) -> Answer:
    statements = find_statements(text, form)
    claim = (
        _last_firm(statements, form)
        or _opening(text, form)
        or _only_one(statements, "conditional", form)
        or _only_one(statements, "doubtful", form)
        or (_only_one(statements, "comment", form) if form.takes_any_words else None)
    )
    if claim is None:
        answer = _unannounced(text, statements, form, finished)
        naming = find_naming(text, form) if answer is None and finished else None
        if naming is None:
            return answer
        claim = _Claim(*naming)
    later = [statement for statement in statements if statement.start >= claim.end]
    if rethought := _rethought(text, claim, later, form):
        return rethought.answer
    correction = corrected(text, claim.end, form, finished=finished)
    if correction is not None:
        return correction
    if _is_denied(claim.answer, later, form) or _has_rival(claim.answer, later, form):
        return DECLINED
    return claim.answer


def _rethought(text: str, claim: _Claim, later: Sequence[Statement], form: Form) -> _Claim | None:
    """After a "wait", a statement with an "if" is no longer an aside."""
    cue = RETHINKING.search(text, claim.end)
    return cue and _only_one([each for each in later if each.start >= cue.end()], "conditional", form)


def _read(statement: Statement, form: Form) -> Answer:
    """A box or tag that holds no answer of the right kind is a wrong answer, and no reason to look elsewhere."""
    answer = form.enclosed(statement.words) if statement.enclosed else form.stated(statement.words)
    if answer is not None:
        return answer
    words = without_fillers(plain(first_sentence(statement.words)))
    if statement.enclosed and form.is_working(words):
        return None
    return DECLINED if statement.enclosed or _NO_ANSWER.match(words) or _REFUSAL.search(words) else None


def _claims(statements: Sequence[Statement], stance: Stance, form: Form) -> list[_Claim]:
    claims = [_Claim(_read(each, form), each.end) for each in statements if each.stance == stance]
    return [claim for claim in claims if claim.answer is not None]


def _last_firm(statements: Sequence[Statement], form: Form) -> _Claim | None:
    for statement in reversed(statements):
        if claims := _claims([statement], "firm", form):
            return claims[0]
    return None


def _opening(text: str, form: Form) -> _Claim | None:
    """An "A:" at the start is the prompt's cue if an answer follows it, and otherwise may be an option."""
    for candidate in (without_cue(text), text):
        answer = form.opening(candidate)
        if isinstance(answer, str):
            return _Claim(_bare_last_line(text, form) or answer, 0)
    return None


def _bare_last_line(text: str, form: Form) -> str | None:
    """One word that closes a reply overrules the word that opened it."""
    earlier, _, last_line = text.rstrip().rpartition("\n\n")
    if not earlier or form.takes_any_words or len(last_line.split()) != 1:
        return None
    answer = form.opening(last_line)
    return answer if isinstance(answer, str) else None


def _only_one(statements: Sequence[Statement], stance: Stance, form: Form) -> _Claim | None:
    """A statement that is not firm counts if no other of its kind gives another answer."""
    claims = _claims(statements, stance, form)
    if not claims:
        return None
    last = claims[-1]
    return last if all(_agree(last.answer, claim.answer, form) for claim in claims) else _Claim(DECLINED, last.end)


def _unannounced(text: str, statements: Sequence[Statement], form: Form, finished: bool) -> Answer:
    """The answer in a reply's last words. One that only says what the answer is not has declined to give it."""
    last = next(iter(last_sentences(text)), "")
    in_last_line = [each for each in statements if each.start >= text.rstrip().rfind("\n")]
    refuses = not form.takes_any_words and _REFUSAL.search(plain(last))
    if refuses or _claims(in_last_line, "alternative", form):
        return DECLINED
    answer = form.closing(without_cue(text)) if finished else None
    if answer is None:
        return DECLINED if _claims(statements, "denied", form) else None
    return DECLINED if _is_denied(answer, statements, form) else answer


def _agree(answer: Answer, other: Answer, form: Form) -> bool:
    return isinstance(answer, str) and isinstance(other, str) and (form.same(answer, other) or form.same(other, answer))


def _is_denied(answer: Answer, statements: Sequence[Statement], form: Form) -> bool:
    return any(_agree(answer, claim.answer, form) for claim in _claims(statements, "denied", form))


def _has_rival(answer: Answer, statements: Sequence[Statement], form: Form) -> bool:
    rivals = [*_claims(statements, "doubtful", form), *_claims(statements, "alternative", form)]
    return not all(_agree(answer, rival.answer, form) for rival in rivals)
