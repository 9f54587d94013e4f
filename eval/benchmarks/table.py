"""A user's own table of questions as a benchmark."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import cast

from tracegym.core.errors import UserError, brief, located, warn
from tracegym.core.files import GZIP, Record
from tracegym.core.inputs import PlacedRow
from tracegym.core.options import knob
from tracegym.core.tables import Column, csv_delimiter, read_rows
from tracegym.eval.benchmarks import layouts
from tracegym.eval.benchmarks.benchmark import Benchmark, Item, letter, lettered
from tracegym.eval.benchmarks.layouts import QUESTION, TARGET, cell
from tracegym.eval.benchmarks.sources import hub_split
from tracegym.eval.engines.engine import Completion
from tracegym.eval.graders.custom import CustomGrader
from tracegym.eval.graders.grade import Grade
from tracegym.eval.graders.registry import check_grader
from tracegym.eval.results.records import Result
from tracegym.eval.results.training_tasks import table_name
from tracegym.eval.results.units import SHARE
from tracegym.replies.thinking import without_thinking
from tracegym.rewards.custom import is_custom

_TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".parquet")
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_INSTRUCTION = 'End your reply with "The answer is: " and the answer.'
_LETTER_INSTRUCTION = 'End your reply with "The answer is: " and the letter of the right option.'


def is_a_table_file(path: str) -> bool:
    return path.lower().removesuffix(GZIP).endswith(_TABLE_SUFFIXES)


def is_on_the_hub(path: str) -> bool:
    """A folder in the Hub's layout counts too."""
    place = Path(path).expanduser()
    is_a_name = not place.exists() and not is_a_table_file(path)
    return place.is_dir() or (is_a_name and bool(_HUB_ID.fullmatch(path)))


@dataclass(frozen=True, kw_only=True)
class File(Benchmark):
    label = "file"
    has_training_split = True

    path: str = knob("", "a CSV, JSON Lines, JSON or Parquet file, or the id of a data set on the Hub")
    subset: str | None = knob(None, "the config of a data set on the Hub")
    split: str | None = knob(None, "its split; unset, train for training and test for evaluation, or its only one")
    question: str | None = knob(None, "the column of the question, as text or messages; unset, a usual name")
    target: str | None = knob(None, "the column of the gold answer, such as reward_model.ground_truth; unset, likewise")
    options: tuple[str, ...] = knob((), "the columns of the options, or one that lists them; the gold is then a letter")
    solution: str | None = knob(None, "a column of worked replies, for supervised training")
    group: str | None = knob(None, "a column that names each item's task or subject")
    cluster: str | None = knob(None, "a column that is equal for items that are not independent")
    grader: str | None = knob(None, "a name, or module:function; unset, choice if there are options, else exact")
    unit: str | None = knob(None, "of the scores that such a function returns; unset, a share from 0 to 1")
    higher_is_better: bool = knob(True, "whether a higher score is the better one")
    instruction: str = knob(_INSTRUCTION, "text to put before each question")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.path:
            raise UserError("set path to a file of items")
        if (self.subset or self.split) and not is_on_the_hub(self.path):
            raise UserError("a file has no subset or split; those are for a data set on the Hub")
        if not self.grader:
            object.__setattr__(self, "grader", "choice" if self.options else "exact")
        if not self._custom:
            check_grader(str(self.grader))
            if self.unit:
                raise UserError("unit: only a grader of your own, as module:function, gives a score")
        if not (self.higher_is_better or self.unit):
            raise UserError("higher_is_better: it is said of a score, so set unit too")

    def title(self) -> str:
        return self.name or table_name(self.path)

    def settings(self) -> dict[str, str]:
        if not self.generates:
            return super().settings()
        return {"grader": Path(str(self.grader)).name}  # A function's file may lie elsewhere on another machine.

    def all_items(self) -> Iterator[Item]:
        """Whether a function gives scores is seen from a right reply, so that it is the same for every model."""
        items = list(self._items("test"))
        if not (self._custom and self.generates and items):
            return iter(items)
        is_a_score = self.unit or isinstance(self._custom(_offered(items[0], self.right_reply(items[0]))), float)
        unit = {"unit": self.unit or SHARE} if is_a_score else {}
        return (replace(item, fields={**item.fields, **unit}) for item in items)

    def training_items(self) -> Iterator[Item]:
        return self._items("train")

    def right_reply(self, item: Item) -> str:
        gold = super().right_reply(item)
        return f"The answer is: {gold}" if self.instruction == _INSTRUCTION else gold

    def grader_name(self) -> str:
        return str(self.grader)

    def training_set(self) -> list[Item]:
        if self.unit:
            raise UserError("unit: training takes right or wrong from a grader; for a score, write a reward")
        return super().training_set()

    def grade(self, item: Item, reply: Completion) -> Grade:
        if not self._custom:
            return super().grade(item, reply)
        response = without_thinking(reply.text).text.strip()
        value = self._custom(_offered(item, response))
        unit = item.fields.get("unit")
        if not unit:
            if value not in (None, 0, 1):
                raise UserError(f"{self.grader} returns {value:g}; for a score, set unit, as share for one from 0 to 1")
            return Grade(correct=bool(value), parsed=value is not None, extracted=None if value is None else response)
        if value is None and (unit != SHARE or not self.higher_is_better):
            raise UserError(f"{self.grader} returns None for {brief(response)}, but in {unit} no score is the worst")
        if unit == SHARE and not 0 <= (value or 0) <= 1:
            raise UserError(f"{self.grader} returns {value:g}, which is no share from 0 to 1; set unit")
        score = {"score": float(value or 0), "higher_is_better": self.higher_is_better}
        return cast(Grade, {"correct": None, "parsed": value is not None, "extracted": None, **score})

    def grade_with_thought(self, item: Item, reply: Completion) -> Grade:
        """A function may be costly, and expects whole replies, so it is not shown thoughts."""
        return self.grade(item, reply) if self._custom else super().grade_with_thought(item, reply)

    def stored_item(self, result: Result) -> Item | None:
        """A result does not keep its row."""
        if self._custom and "row" in self._custom.takes:
            raise UserError(f"{self.grader} takes the item's row, which results do not keep; run `tracegym eval` again")
        fields = self._checker | {"unit": result.get("unit")}
        return Item(result["id"], result.get("question") or "", result["target"], fields=fields)

    @cached_property
    def _custom(self) -> CustomGrader | None:
        with located("grader"):
            return CustomGrader.load(str(self.grader)) if is_custom(str(self.grader)) else None

    @cached_property
    def _checker(self) -> dict[str, object]:
        return {"checker": self._custom.sha256} if self._custom else {}

    def _items(self, split: str) -> Iterator[Item]:
        placed = self._rows(split)
        if not placed:
            return
        rows = [row for _, row in placed]
        with located(self.path):
            asked = self.question or layouts.choose_column(QUESTION, rows)
            target = self.target or layouts.choose_column(TARGET, rows)
        for where, row in placed:
            for name in (asked, target, *self._other_columns):
                if not layouts.has(row, name):
                    raise UserError(f"{where}: there is no {name!r}, only {brief(', '.join(row), 120)}")
        golds = [cell(row, target) for row in rows]
        commas = layouts.has_decimal_commas(golds) and self._has_semicolons()
        without_gold = [where for (where, _), gold in zip(placed, golds, strict=True) if layouts.is_empty(gold)]
        if without_gold:
            count = f"{len(without_gold)} of its {len(rows)} rows"
            warn(f"{without_gold[0]}: the gold answer is empty, so the row is left out; that goes for {count}")
        for number, ((where, row), given) in enumerate(zip(placed, golds, strict=True)):
            if not layouts.is_empty(given):
                with located(where):
                    is_a_solution = target == TARGET.last_resort
                    gold = given if self._custom else layouts.gold_in(given, is_a_solution=is_a_solution)
                    item = self._item(number, row, asked, layouts.with_decimal_point(gold) if commas else gold)
                    if self.generates and not self._custom:
                        self.grade_text(item, "")  # A gold answer that cannot be read fails here, by its line.
                yield item

    def _rows(self, split: str) -> list[PlacedRow]:
        if is_on_the_hub(self.path):
            return hub_split(str(Path(self.path).expanduser()), self.subset, self.split, usual=split)
        return list(read_rows(self.path, [], header=self._header))

    def _has_semicolons(self) -> bool:
        return not is_on_the_hub(self.path) and csv_delimiter(self.path, self._header) == ";"

    @cached_property
    def _other_columns(self) -> list[str]:
        return [name for name in (*self.options, self.solution, self.group, self.cluster) if name]

    @cached_property
    def _header(self) -> list[Column]:
        """What tells a CSV's header from a title above it."""
        asked = [self.question] if self.question else [*QUESTION.names, QUESTION.last_resort]
        targets = [self.target] if self.target else [*TARGET.names, TARGET.last_resort]
        roles = [asked, targets, *([name] for name in self._other_columns)]
        keys = [[name.strip().lower() for name in names] for names in roles]
        return [(*names, *(name.partition(".")[0] for name in names)) for names in keys]

    def _item(self, number: int, row: Record, asked: str, gold: object) -> Item:
        system, question = layouts.conversation_in(cell(row, asked))
        if not question:
            raise UserError("the question is empty")
        if isinstance(gold, list) and self.grader != "short_answer" and not self._custom:
            raise UserError(f"it has several gold answers, {brief(gold)}; if any will do, set grader to short_answer")
        options = self._options_in(row)
        if options:
            _check_letter(gold, len(options))
            question += "\n" + lettered(options)
        return Item(
            id=str(row.get("id", number)).strip(),
            question=question,
            target=gold,
            preamble=(f"{system}\n\n" if system else "") + self._preamble(),
            group=_text(row, self.group) if self.group else "",
            options=len(options) or None,
            fields=self._checker | ({"cluster": _text(row, self.cluster)} if self.cluster else {}),
            solution=str(cell(row, self.solution) or "").strip() if self.solution else "",
            columns=row,
        )

    def _preamble(self) -> str:
        instruction = self.instruction
        if instruction == _INSTRUCTION and self.grader == "choice":
            instruction = _LETTER_INSTRUCTION
        return f"{instruction}\n\n" if instruction else ""

    def _options_in(self, row: Record) -> list[object]:
        """An item with fewer options than the others leaves its last cells empty."""
        options = [cell(row, name) for name in self.options]
        if len(options) == 1 and isinstance(options[0], list):
            options = list(options[0])
        while options and options[-1] in ("", None):
            options.pop()
        return options


def _offered(item: Item, response: str) -> dict[str, object]:
    return {"response": response, "target": item.target, "question": item.question, "row": dict(item.columns)}


def _text(row: Record, column: str) -> str:
    return str(cell(row, column)).strip()


def _check_letter(gold: object, options: int) -> None:
    if str(gold).upper() not in map(letter, range(options)):
        raise UserError(f"the gold answer must be the letter of one of its {options} options, not {brief(gold)}")
