"""Which words can stand in each field of a problem's steps. Only that tells "A before C" from "Let's trace it"."""

import json
import re
from collections.abc import Sequence
from functools import cached_property, lru_cache

from tracegym.replies.format import Question
from tracegym.replies.reply import Step

_NONSENSE = "zqxj"
_DIGITS = re.compile(r"\d++")
_PROBLEMS_REMEMBERED = 256


class Vocabulary:
    """The checker is asked. Where it calls no name invented, the problem's data and reference proof show the names."""

    def __init__(self, question: Question) -> None:
        self.fields = question.step_fields
        self._question = question
        self._fitting: dict[tuple[str, str], bool] = {}

    def __hash__(self) -> int:
        return id(self._question)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vocabulary) and other._question is self._question

    def fits(self, field: str, value: object) -> bool:
        key = (field, repr(value))
        if key not in self._fitting:
            self._fitting[key] = value is not None and self._fits(field, value)
        return self._fitting[key]

    def has(self, value: object) -> bool:
        return any(self.fits(field, value) for field in self.fields)

    @cached_property
    def checked_fields(self) -> set[str]:
        """Those in which the checker knows a name from any other word."""
        return {field for field in self.fields if self._reference and self._is_invented(field, _NONSENSE)}

    def is_true(self, step: Step) -> bool:
        return self._question.check([step]).valid

    def is_false(self, step: Step) -> bool:
        """Taken alone. A user's checker need not name a bad step."""
        check = self._question.check([step])
        return check.bad_step.kind == "false" if check.bad_step else not check.valid

    def standing(self, steps: Sequence[Step]) -> tuple[bool, float, bool]:
        """Higher for a better proof."""
        if not steps:
            return False, 0.0, True
        check = self._question.check(steps)
        return check.complete, check.progress, check.bad_step is None

    def _fits(self, field: str, value: object) -> bool:
        if _shape(value, digits=field not in self.checked_fields) in self._reference_values[field]:
            return True
        if field in self.checked_fields:
            return not self._is_invented(field, value)
        if str(value).casefold() in self._data_words:
            return True
        read = self._question.read_answer
        return read(str(value)) == value and read(_NONSENSE) is None

    def _is_invented(self, field: str, value: object) -> bool:
        return self._question.check([self._reference[0] | {field: value}]).invented

    @cached_property
    def _reference(self) -> Sequence[Step]:
        return self._question.trace()

    @cached_property
    def _reference_values(self) -> dict[str, set[str]]:
        return {
            field: {_shape(step[field], digits=field not in self.checked_fields) for step in self._reference}
            for field in self.fields
        }

    @cached_property
    def _data_words(self) -> set[str]:
        values = json.dumps(list(self._question.data().values()), default=str, ensure_ascii=False)
        return set(re.findall(r"\w++", values.casefold()))


def _shape(value: object, *, digits: bool) -> str:
    """With `digits`, values that differ only in their numbers are alike."""
    return _DIGITS.sub("0", str(value).removeprefix("-")) if digits else str(value)


def vocabulary_of(question: Question) -> Vocabulary:
    """A reply that is being sampled is read again and again, so the checker's verdicts on words are kept."""
    return _first_equal(Vocabulary(question))


@lru_cache(maxsize=_PROBLEMS_REMEMBERED)
def _first_equal(vocabulary: Vocabulary) -> Vocabulary:
    return vocabulary
