"""A `Benchmark` gives `Item`s, says what to ask a model about each, and grades the answers."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, cast

from tracegym.core.errors import UserError, brief, located, warn
from tracegym.core.hashing import digest
from tracegym.core.options import check_fields, knob, non_defaults
from tracegym.eval.benchmarks.likelihoods import Marks, Options, nats_per_token
from tracegym.eval.config import MAX_TOKENS, EvalConfig, Scoring, usual_max_tokens
from tracegym.eval.engines.engine import Completion, Continuation, Request
from tracegym.eval.graders.grade import Grade, unscored
from tracegym.eval.graders.registry import grade
from tracegym.eval.results.records import Result
from tracegym.generators.keys import problem_key, question_key
from tracegym.generators.registry import BUILT_IN
from tracegym.replies.thinking import end_of_thought
from tracegym.rewards.functions import cached_problem

DEFAULT_COUNT = 200
"""How many items a benchmark that can generate any number of them has, unless its `limit` says."""
DECODING = ("samples", "temperature", "top_p", "top_k", "min_p", "presence_penalty", "thinking_budget", "max_tokens")
"""The options of an evaluation that a benchmark may set for itself."""
_FINGERPRINT_DIGITS = 12
_DIGEST_BITS = 128
_SEED_BITS = 31
"""What every engine takes as a seed: a signed 32-bit number that is not negative."""
_NEEDED_FOR = {"likelihood": "options", "gold": "gold answer", "reference": "reference proof or worked solution"}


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


class Answer(NamedTuple):
    item: Item
    replies: Sequence[Completion]
    """One for each of its requests."""


@dataclass(frozen=True, kw_only=True)
class Benchmark(ABC):
    """Its dataclass fields are its knobs."""

    label: ClassVar[str]
    has_training_split: ClassVar[bool] = False

    name: str | None = knob(None, "its name in the results")
    limit: int | None = knob(None, "items in each column, drawn evenly from its groups; unset, all", low=1)
    seed: int = knob(0, "the seed of that draw")
    by_group: bool = knob(False, "make each task or subject a column of its own")
    scoring: Scoring = knob("generated", "grade a reply, or take the likelihood of each option or of a right reply")
    max_tokens: int | None = knob(None, "unset, that of the evaluation", low=1)
    samples: int | None = knob(None, "unset, that of the evaluation", low=1, high=1024)
    temperature: float | None = knob(None, "unset, that of the evaluation", low=0)
    top_p: float | None = knob(None, "unset, that of the evaluation", low=0.001, high=1)
    top_k: int | None = knob(None, "unset, that of the evaluation", low=0)
    min_p: float | None = knob(None, "unset, that of the evaluation", low=0, high=1)
    presence_penalty: float | None = knob(None, "unset, that of the evaluation", low=-2, high=2)
    thinking_budget: int | None = knob(None, "unset, that of the evaluation", low=0)

    def __post_init__(self) -> None:
        check_fields(self)
        if self.scoring != "generated":
            self.refuse_decoding(f"nothing is generated under scoring: {self.scoring}")

    def refuse_decoding(self, reason: str) -> None:
        for name in DECODING:
            if getattr(self, name) is not None:
                raise UserError(f"{name}: {reason}; remove it")

    @property
    def generates(self) -> bool:
        """False if it is known, without its items, to need only likelihoods."""
        return self.scoring == "generated"

    @property
    def wants_the_answer_alone(self) -> bool:
        """If so, its prompts should ask for no working, since none is written before the answer that is scored."""
        return self.scoring in ("likelihood", "gold")

    def own_config(self, config: EvalConfig) -> EvalConfig:
        """The evaluation, with this benchmark's samples and decoding."""
        own = {name: getattr(self, name) for name in DECODING if getattr(self, name) is not None}
        if own.get("temperature") == 0:
            own.setdefault("samples", 1)
        if self.thinking_budget and not self.max_tokens and self.thinking_budget >= (config.max_tokens or MAX_TOKENS):
            own["max_tokens"] = usual_max_tokens([], self.thinking_budget)
        return replace(config, **own) if own else config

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
        return str(item.target[0] if isinstance(item.target, list) and item.target else item.target)

    def options_of(self, item: Item) -> Options | None:
        """None for an open question. Here they are lettered, and the gold answer is a letter."""
        letters = [letter(place) for place in range(item.options or 0)]
        return self._options_among(item, letters, str(item.target).strip().upper())

    def _options_among(self, item: Item, answers: Sequence[str], gold: object) -> Options | None:
        if gold not in answers or len(answers) == 1:
            return None
        return Options([self.right_reply(replace(item, target=each)) for each in answers], [answers.index(gold)])

    def reference_reply(self, item: Item) -> str:
        """A right reply with its working. Empty if there is none."""
        return item.solution

    def _reply_to_score(self, item: Item) -> str:
        if self.scoring == "reference":
            return self.reference_reply(item)
        return "" if item.target is None else self.right_reply(item)

    def can_be_scored(self, item: Item) -> bool:
        if self.scoring == "likelihood":
            return self.options_of(item) is not None
        return self.scoring == "generated" or bool(self._reply_to_score(item))

    def requests(self, item: Item, config: EvalConfig, sample: int, column: str) -> list[Request | Continuation]:
        """What a model is asked for one result. `config` has this benchmark's decoding."""
        family = item.preamble or column
        if self.scoring == "generated":
            request = config.request(item.prompt, seed_of(config.seed, item.id, item.prompt, sample), family=family)
            return [replace(request, draft=self.draft(item))]
        if self.scoring != "likelihood":
            return [Continuation(item.prompt, self._reply_to_score(item), family, ends_turn=True)]
        options = self.options_of(item)
        assert options
        ends_turn = options.need_an_end
        return [Continuation(item.prompt, reply, family, ends_turn) for reply in options.replies]

    def draft(self, item: Item) -> str:
        """The reply that a model which was trained on such items is likely to write, if there is one."""
        return ""

    def marks(self, answers: Sequence[Answer], stored: Path) -> list[Marks]:
        """For the answers in which every request got one."""
        if self.scoring == "generated":
            replies = [(item, reply) for item, [reply] in answers]
            grades = self.grade_all(replies, stored)
            return [{**grade, **reply_fields(reply)} for grade, (_, reply) in zip(grades, replies, strict=True)]
        if self.scoring == "likelihood":
            return [cast(Options, self.options_of(item)).marks(scored) for item, scored in answers]
        return [nats_per_token(scored) for _, [scored] in answers]

    def unscored(self, miss: Completion) -> Marks:
        if self.generates:
            return {**unscored(), **reply_fields(miss)}
        return {"correct": None, "score": None, "finish_reason": miss.finish_reason}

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
        if self.label == "task":
            return {**given, **passed_on}
        return {"benchmark": self.label, **given, **passed_on}

    def settings(self) -> dict[str, str]:
        """What changes the grades, beyond the items themselves."""
        return {} if self.scoring == "generated" else {"scoring": self.scoring}

    def settings_of(self, items: Sequence[Item]) -> dict[str, str]:
        """Those of the column that has these items."""
        return self.settings()

    def columns(self) -> dict[str, list[Item]]:
        """The items to ask, under the name of their column. They are the same for every model."""
        with located(self.title()):
            columns = {name: _subset(items, self.limit, self.seed) for name, items in self._whole_columns().items()}
            for items in columns.values():
                if self.generates:
                    self._check_gold_answers(items)
        return columns

    def _whole_columns(self) -> dict[str, list[Item]]:
        columns: dict[str, dict[str, Item]] = defaultdict(dict)
        for item in self._scorable_items():
            column = columns[self._column_of(item)]
            if item.id in column:
                raise UserError(f"two items have the id {brief(item.id)}")
            column[item.id] = item
        if not columns:
            raise UserError("it has no items")
        return {name: list(column.values()) for name, column in columns.items()}

    def _scorable_items(self) -> list[Item]:
        items = list(self.all_items())
        kept: list[Item] = []
        left_out: list[Item] = []
        for item in items:
            (kept if self.can_be_scored(item) else left_out).append(item)
        if left_out and not kept:
            raise UserError(f"scoring: its items have no {_NEEDED_FOR[self.scoring]}, so {self.scoring} cannot be had")
        if left_out:
            groups = ", ".join(dict.fromkeys(item.group for item in left_out if item.group))
            count = f"{len(left_out)} of its {len(items)} items" + (f" (in {groups})" if groups else "")
            warn(f"{self.title()}: {count} have no {_NEEDED_FOR[self.scoring]}, and are left out")
        return [self._on_its_own_curve(item) for item in kept]

    def _on_its_own_curve(self, item: Item) -> Item:
        if self.scoring == "generated" or "series" not in item.fields:
            return item
        return replace(item, fields={**item.fields, "series": f"{item.fields['series']} ({self.scoring})"})

    def _column_of(self, item: Item) -> str:
        if self.by_group and item.group:
            return f"{self.title()}/{item.group}{self._suffix()}"
        return self.title() + self._suffix()

    def _suffix(self) -> str:
        """So one benchmark can be scored in several ways."""
        return "" if self.name or self.scoring == "generated" else f" ({self.scoring})"

    def _check_gold_answers(self, items: Iterable[Item]) -> None:
        """Grade an empty reply, so that a gold answer that cannot be read fails before any model is asked."""
        for item in items:
            with located(f"item {item.id}"):
                self.grade_text(item, "")


def seed_of(*parts: object, bits: int = _SEED_BITS) -> int:
    return digest(*parts) >> (_DIGEST_BITS - bits)


def reply_fields(reply: Completion) -> Marks:
    return {"response": reply.text, "finish_reason": reply.finish_reason, "tokens": reply.tokens}


def _key_of_a_problem_in(row: Mapping[str, Any]) -> list[str]:
    """For a table that `generate` wrote."""
    if row.get("task") in tuple(BUILT_IN) and isinstance(data := row.get("problem"), str | dict):
        with suppress(UserError):
            return [problem_key(cached_problem(row["task"], data))]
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
