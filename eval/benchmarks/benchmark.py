"""A `Benchmark` gives `Item`s and grades replies to them."""

import json
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from tracegym.core.errors import UserError, brief, located
from tracegym.core.hashing import digest
from tracegym.core.options import check_fields, knob, non_defaults
from tracegym.eval.engines.engine import Completion
from tracegym.eval.graders.grade import Grade
from tracegym.eval.graders.registry import grade
from tracegym.eval.results.records import Result
from tracegym.generators.keys import problem_key, question_key
from tracegym.generators.registry import BUILT_IN
from tracegym.replies.thinking import end_of_thought
from tracegym.rewards.functions import cached_problem

DEFAULT_COUNT = 200
"""How many items a benchmark that can generate any number of them has, unless its `limit` says."""
_FINGERPRINT_DIGITS = 12


@dataclass(frozen=True)
class Item:
    id: str
    question: str
    target: object
    """The gold answer, as the benchmark's grader takes it."""
    preamble: str = ""
    """What the prompt has before the question, such as worked examples."""
    group: str = ""
    """The task or subject. Groups can be columns of their own."""
    stratum: str = ""
    """A finer division, which a subset keeps in proportion, as it does the groups."""
    options: int | None = None
    """How many answers there are to choose from, or None for an open question."""
    fields: Mapping[str, object] = field(default_factory=dict)
    """Further fields for the item's results."""
    solution: str = ""
    """A worked reply, for supervised training."""
    columns: Mapping[str, object] = field(default_factory=dict, compare=False)
    """Its whole row in a table, for users' rewards."""

    @property
    def prompt(self) -> str:
        return self.preamble + self.question

    def fingerprint(self) -> str:
        """Results with one id are of the same item only if this is the same too."""
        return f"{digest(self.prompt, self.target):032x}"[:_FINGERPRINT_DIGITS]

    def question_keys(self) -> set[str]:
        """A run that has recorded any of these was trained on the item."""
        return {question_key(self.question), *_key_of_a_problem_in(self.columns)}

    def described(self) -> dict[str, object]:
        """What its results say of it, beside its question and its gold answer."""
        return {"id": self.id, "group": self.group or None, **self.fields, "fingerprint": self.fingerprint()}


@dataclass(frozen=True, kw_only=True)
class Benchmark(ABC):
    """Its dataclass fields are its knobs."""

    label: ClassVar[str]
    has_training_split: ClassVar[bool] = False

    name: str | None = knob(None, "its name in the results")
    limit: int | None = knob(None, "items in each column, drawn evenly from its groups; unset, all", low=1)
    seed: int = knob(0, "the seed of that draw")
    by_group: bool = knob(False, "make each task or subject a column of its own")
    max_tokens: int | None = knob(None, "unset, that of the evaluation", low=1)

    def __post_init__(self) -> None:
        check_fields(self)

    @abstractmethod
    def all_items(self) -> Iterable[Item]: ...

    def training_items(self) -> Iterable[Item]:
        """Those of its training split. A benchmark that has one also says so in `has_training_split`."""
        return ()

    def training_set(self) -> list[Item]:
        items = _subset(list(self.training_items()), self.limit, self.seed)
        if not items:
            raise UserError("it has no items to train on")
        self._check_gold_answers(items)
        return items

    def right_reply(self, item: Item) -> str:
        """The gold answer, in the form that the prompt asks for."""
        return str(item.target)

    def title(self) -> str:
        return self.name or self.label

    def grader_name(self) -> str:
        return self.label

    def grade(self, item: Item, reply: Completion) -> Grade:
        """A benchmark may add fields of its own to the grade."""
        return grade(self.grader_name(), item.target, reply.text, cut_off=reply.finish_reason == "length")

    def grade_text(self, item: Item, text: str) -> Grade:
        return self.grade(item, Completion(text, "stop"))

    def grade_all(self, replies: Sequence[tuple[Item, Completion]], stored: Path) -> list[Grade]:
        """A benchmark that needs a judge asks it for all replies at once, and keeps its answers beside `stored`."""
        return [self.grade_with_thought(item, reply) for item, reply in replies]

    def grade_with_thought(self, item: Item, reply: Completion) -> Grade:
        """The end of any thinking is read too, as if it were a reply."""
        grade = self.grade(item, reply)
        if "thought_correct" not in grade and (thought := end_of_thought(reply.text)):
            in_thought = self.grade_text(item, thought)
            grade["thought_answer"], grade["thought_correct"] = in_thought["extracted"], in_thought["correct"]
        return grade

    def stored_item(self, result: Result) -> Item | None:
        """As much of a result's item as `grade` needs, or None if its reply cannot be graded again by rule."""
        return Item(result["id"], "", result["target"])

    def entry(self) -> dict[str, object]:
        """How a config would ask for this benchmark."""
        given = non_defaults(self)
        passed_on = given.pop("knobs", {})
        if "task" in given:
            return {**given, **passed_on}
        return {"benchmark": self.label, **given, **passed_on}

    def settings(self) -> dict[str, str]:
        """What changes the grades, beyond the items themselves."""
        return {}

    def columns(self) -> dict[str, list[Item]]:
        """The items to ask, under the name of their column. They are the same for every model."""
        with located(self.title()):
            columns = {name: _subset(items, self.limit, self.seed) for name, items in self._whole_columns().items()}
            for items in columns.values():
                self._check_gold_answers(items)
        return columns

    def _whole_columns(self) -> dict[str, list[Item]]:
        columns: dict[str, dict[str, Item]] = defaultdict(dict)
        for item in self.all_items():
            column = columns[self._column_of(item)]
            if item.id in column:
                raise UserError(f"two items have the id {brief(item.id)}")
            column[item.id] = item
        if not columns:
            raise UserError("it has no items")
        return {name: list(column.values()) for name, column in columns.items()}

    def _column_of(self, item: Item) -> str:
        if self.by_group and item.group:
            return f"{self.title()}/{item.group}"
        return self.title()

    def _check_gold_answers(self, items: Iterable[Item]) -> None:
        """Grade an empty reply, so that a gold answer that cannot be read fails before any model is asked."""
        for item in items:
            with located(f"item {item.id}"):
                self.grade_text(item, "")


def _key_of_a_problem_in(row: Mapping[str, Any]) -> list[str]:
    """For a table that `generate` wrote."""
    if row.get("task") in tuple(BUILT_IN) and isinstance(data := row.get("problem"), str | dict):
        with suppress(UserError):
            return [problem_key(cached_problem(row["task"], data if isinstance(data, str) else json.dumps(data)))]
    return []


def _subset(items: list[Item], limit: int | None, seed: int) -> list[Item]:
    """A seeded sample with each stratum in proportion. A larger limit only adds to it.

    Each stratum is shuffled and spread evenly from 0 to 1, and the items that lie lowest are taken.
    """
    if limit is None or limit >= len(items):
        return items
    shuffled = sorted(items, key=lambda item: digest(seed, item.id))
    strata = defaultdict(list)
    for item in shuffled:
        strata[item.group, item.stratum].append(item)
    places = {}
    for stratum in strata.values():
        for rank, item in enumerate(stratum):
            places[item.id] = (rank + 0.5) / len(stratum)
    lowest_first = sorted(shuffled, key=lambda item: places[item.id])  # Ties stay in their shuffled order.
    chosen = {item.id for item in lowest_first[:limit]}
    return [item for item in items if item.id in chosen]


def letter(place: int) -> str:
    """The letter of an option, counting from 0."""
    return chr(ord("A") + place)


def lettered(options: Iterable[object]) -> str:
    return "\n".join(f"{letter(place)}. {option}" for place, option in enumerate(options))
