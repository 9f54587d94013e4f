"""A benchmark's questions as a task to train on. They are asked and graded by the very code that evaluates them."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from random import Random
from typing import Any

from tracegym.core.errors import UserError, located
from tracegym.core.files import reading
from tracegym.core.hashing import digest, file_sha256
from tracegym.core.made_of import MadeOf, one_hash
from tracegym.core.options import convert
from tracegym.eval.benchmarks.benchmark import Benchmark, Item
from tracegym.eval.benchmarks.gym import ReasoningGym
from tracegym.eval.benchmarks.registry import names_a_benchmark, read_training_entry
from tracegym.eval.benchmarks.table import is_on_the_hub
from tracegym.generators.keys import question_key
from tracegym.generators.registry import BUILT_IN, families
from tracegym.generators.stream import Example
from tracegym.generators.task import Check, GradedAnswer, Problem, Step

_SOME = 4


class DatasetProblem(Problem):
    """It has an answer and no steps, and its benchmark reads the replies to it."""

    difficulty = 0.0
    step_fields = ()

    def __init__(self, benchmark: Benchmark, item: Item) -> None:
        self.item = item
        self.answer = item.target if isinstance(item.target, str) else json.dumps(item.target)
        self._benchmark = benchmark

    def _graded_answer(self, response: str) -> GradedAnswer:
        grade = self._benchmark.grade_text(self.item, response)
        return GradedAnswer(grade["extracted"], bool(grade["correct"]))

    def prompt(self, style: str, reply: str) -> str:
        return self.item.prompt

    def reference_reply(self, reply: str = "answer") -> str:
        """Empty if the benchmark has only a scorer, and no gold answer."""
        return "" if self.item.target is None else self.item.solution or self._benchmark.right_reply(self.item)

    def data(self) -> Mapping[str, Any]:
        return {"question": self.item.question, "target": self.item.target}

    def statement(self, style: str) -> str:
        return self.item.question

    def read_answer(self, text: str) -> str | None:
        return self._graded_answer(text).answer

    def trace(self) -> list[Step]:
        return []

    def check(self, steps: Sequence[Step]) -> Check:
        return Check(valid=False, complete=False)

    def has_proof(self) -> bool:
        return False


@dataclass(frozen=True, kw_only=True)
class DatasetExample(Example):
    item: Item

    def question_keys(self) -> set[str]:
        return self.item.question_keys()

    def table_row(self) -> Mapping[str, object]:
        return self.item.columns


@dataclass(frozen=True)
class DatasetLevel:
    benchmark: Benchmark
    held_out: int
    """How many of a fixed set of items are kept for held-out evaluation."""

    reply = "answer"

    @property
    def can_be_held_out(self) -> bool:
        return isinstance(self.benchmark, ReasoningGym) or self.held_out > 0

    def settings(self) -> dict[str, Any]:
        entry = self.benchmark.entry()
        task = entry.pop("benchmark")
        return {"task": task, **entry} | ({"held_out": self.held_out} if self.held_out else {})

    def why_no_proofs(self) -> str:
        return f"{self.benchmark.title()} has answers, and no steps that can be checked; use accuracy"

    def sha256(self) -> str | None:
        path = Path(str(self.benchmark.entry().get("path", ""))).expanduser()
        if is_on_the_hub(str(path)):
            return None
        with reading(path):
            return file_sha256(path)

    def examples(self, seed: int = 0, split: str = "train") -> Callable[[int], Example]:
        name = self.benchmark.title()

        def example(number: int) -> Example:
            item = self._item(seed, split, number)
            problem = DatasetProblem(self.benchmark, item)
            return DatasetExample(f"{name}-{split}-{seed}-{number}", name, problem, "full", self.reply, item=item)

        return example

    def made_of(self) -> MadeOf:
        return self._made_of

    @cached_property
    def _made_of(self) -> MadeOf:
        """Its very items, from wherever they come. Some of an endless set stand for all."""
        if isinstance(self.benchmark, ReasoningGym):
            items = [self._item(0, "train", number) for number in range(_SOME)]
        else:
            items = self._items["train"]
        content = one_hash([(item.prompt, item.target, item.solution, item.columns) for item in items])
        entry = f"{self.benchmark.title()} (entry {one_hash(self.settings())[:6]})"
        grader = items[0].fields.get("checker")
        return {f"the items of {entry}": content} | ({f"the grader of {entry}": str(grader)} if grader else {})

    def columns(self) -> list[str]:
        items = [] if isinstance(self.benchmark, ReasoningGym) else self._items["train"]
        return list(dict.fromkeys(name for item in items for name in item.columns))

    def is_within(self, other: object) -> bool:
        return self == other

    def _item(self, seed: int, split: str, number: int) -> Item:
        """A fixed set is gone through in a new order each epoch."""
        if isinstance(self.benchmark, ReasoningGym):
            return self.benchmark.endless_item(f"{split}-{seed}", number)
        items = self._items[split]
        epoch, place = divmod(number, len(items))
        return items[_shuffled(len(items), seed, epoch)[place]]

    @cached_property
    def _items(self) -> dict[str, list[Item]]:
        """By split. Repeats of a held-out question are left out of training."""
        with located(self.benchmark.title()):
            items = sorted(self.benchmark.training_set(), key=lambda item: digest(item.question))
            first_of_each = {question_key(item.question): item for item in reversed(items)}
            kept_aside = list(dict.fromkeys(question_key(item.question) for item in items))[: self.held_out]
            validation = [first_of_each[key] for key in kept_aside]
            set_aside = set(kept_aside)
            train = [item for item in items if question_key(item.question) not in set_aside]
            if not train:
                raise UserError(f"held_out: it leaves none of the {len(items)} items to train on")
        return {"train": train, "validation": validation}


@lru_cache(maxsize=16)
def _shuffled(count: int, seed: int, epoch: int) -> list[int]:
    return Random(digest(seed, epoch)).sample(range(count), count)


def is_dataset(task: str) -> bool:
    """A user's family keeps its name, even if a benchmark has it too."""
    return task.lower() not in BUILT_IN and names_a_benchmark(task) and task not in families()


def read_dataset_level(entry: Mapping[str, Any]) -> DatasetLevel:
    """The entry has `task`, and perhaps `held_out` and the benchmark's knobs."""
    knobs = dict(entry)
    with located("held_out"):
        held_out = convert(knobs.pop("held_out", 0), int)
        if held_out < 0:
            raise UserError("must be at least 0")
    benchmark = read_training_entry(knobs)
    if held_out and isinstance(benchmark, ReasoningGym):
        raise UserError("held_out: reasoning-gym draws new problems for that, so remove it")
    return DatasetLevel(benchmark, held_out)
