"""The generators of reasoning-gym as benchmarks."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tracegym.core.errors import UserError, require, unknown
from tracegym.core.files import Record
from tracegym.core.options import knob
from tracegym.eval.benchmarks.benchmark import DEFAULT_COUNT, Benchmark, Item, seed_of
from tracegym.eval.engines.engine import Completion
from tracegym.eval.graders.grade import UNREAD, Grade, Reading
from tracegym.eval.graders.reader import read_answer
from tracegym.eval.graders.texts import Verbatim, folded
from tracegym.eval.graders.turns import own_words
from tracegym.eval.results.records import Result

if TYPE_CHECKING:
    from reasoning_gym.dataset import ProceduralDataset

_PREAMBLE = "Put the final answer, and nothing else, between <answer> and </answer>.\n\n"
_NOISE = "zzz"
_NOT_A_NUMBER = "nan"  # Some scorers find it close to every number.
_SEED_BITS = 30


@dataclass(frozen=True)
class _GymItem(Item):
    entry: Record = field(kw_only=True)
    """As reasoning-gym made it, which its scorer needs."""


def _hashed(*seed: object) -> int:
    """Its seed 2 is its seed 1 shifted by one item, so ours are hashed first."""
    return seed_of(*seed, bits=_SEED_BITS)


@dataclass(frozen=True, kw_only=True)
class ReasoningGym(Benchmark):
    label = "reasoning_gym"
    has_training_split = True

    dataset: str = knob("", "the name of one of reasoning-gym's tasks; further keys are its settings")
    knobs: dict[str, Any] = field(default_factory=dict)

    def title(self) -> str:
        return self.name or f"{self.label}/{self.dataset}"

    def all_items(self) -> Iterator[Item]:
        return iter(self._items.values())

    def endless_item(self, stream: str, number: int) -> Item:
        """For training. Each stream begins far from the others, and from the items that are evaluated."""
        if self.limit:
            number %= self.limit
        return self._item(str(number), (_hashed(stream, self.seed) + number) % 2**_SEED_BITS)

    def right_reply(self, item: Item) -> str:
        return f"<answer>{item.target}</answer>"

    def grade(self, item: Item, reply: Completion) -> Grade:
        """Any noise could be some task's answer, so a reply that announces none counts as read only if it is right."""
        answer = read_answer(reply.text, Verbatim())
        if answer is not None:
            return Reading(self._has_full_marks(item, answer), answer).grade()
        whole = own_words(reply.text)
        return (Reading(True, whole) if whole and self._has_full_marks(item, whole) else UNREAD).grade()

    def stored_item(self, result: Result) -> Item | None:
        """Its scorer needs the whole item, which is drawn again."""
        item = self._items.get(result["id"])
        if item is None or item.question != result.get("question"):
            raise UserError("the installed reasoning-gym draws another question for it; evaluate again")
        return item

    def _has_full_marks(self, item: Item, answer: str) -> bool:
        """Its own scorer decides, unless that would pass noise too. Part marks count as wrong."""
        assert isinstance(item, _GymItem)
        if not self._passes(item.entry, answer):
            return False
        noise = (_NOISE, _NOT_A_NUMBER) if _NOT_A_NUMBER in answer.casefold() else (_NOISE,)
        return not any(self._passes(item.entry, each) for each in noise) or folded(answer) == folded(str(item.target))

    def _passes(self, entry: Record, answer: str) -> bool:
        try:
            return bool(self._generator.score_answer(answer, entry) >= 1)
        except Exception:  # Some of its scorers raise on odd replies.
            return False

    def _item(self, id: str, index: int) -> Item:
        generator = self._generator
        try:
            entry = self._entry(generator, index)
        except Exception as error:
            raise UserError(f"reasoning-gym cannot draw {self.dataset} ({type(error).__name__}: {error})") from None
        if entry["answer"] is None and self._passes(entry, _NOISE):
            raise UserError(f"{self.dataset} has no gold answers, and its scorer passes noise")
        return _GymItem(id, entry["question"], entry["answer"], _PREAMBLE, entry=entry)

    def _entry(self, generator: "ProceduralDataset", index: int) -> Record:
        """A few data sets draw all their items at once, so a far item comes from another set with a seed of its own."""
        with suppress(IndexError):
            return dict(generator[index])
        block, place = divmod(index, DEFAULT_COUNT)
        if block not in self._blocks:
            self._blocks[block] = self._create(DEFAULT_COUNT, _hashed(self.seed, block))
        return dict(self._blocks[block][place])

    @cached_property
    def _blocks(self) -> dict[int, "ProceduralDataset"]:
        return {}

    @cached_property
    def _items(self) -> dict[str, Item]:
        items = [self._item(f"{self.seed}-{number}", number) for number in range(self.limit or DEFAULT_COUNT)]
        return {item.id: item for item in items}

    @cached_property
    def _generator(self) -> "ProceduralDataset":
        return self._create(self.limit or DEFAULT_COUNT, _hashed(self.seed))

    def _create(self, size: int, seed: int) -> "ProceduralDataset":
        require("reasoning-gym", "reasoning_gym")
        from reasoning_gym.factory import DATASETS, create_dataset

        if self.dataset not in DATASETS:
            raise unknown("dataset", self.dataset, DATASETS)
        try:
            return create_dataset(self.dataset, size=size, seed=seed, **self.knobs)
        except (AssertionError, TypeError, ValueError) as error:
            raise UserError(str(error)) from None
