"""A `Benchmark` gives `Item`s and grades replies to them."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from tracegym.core.errors import UserError, brief, located
from tracegym.core.files import Record
from tracegym.core.hashing import digest
from tracegym.core.options import check_fields, knob, non_defaults
from tracegym.eval.engines.engine import Completion
from tracegym.eval.graders.registry import grade


@dataclass(frozen=True)
class Item:
    id: str
    question: str
    target: Any
    preamble: str = ""
    """What the prompt has before the question, such as worked examples."""
    group: str = ""
    """The task or subject. Groups can be columns of their own."""
    stratum: str = ""
    """A finer division, which a subset keeps in proportion, as it does the groups."""
    options: int | None = None
    """How many answers there are to choose from, or None for an open question."""
    fields: Mapping[str, Any] = field(default_factory=dict)
    """Further fields for the item's results."""

    @property
    def prompt(self) -> str:
        return self.preamble + self.question

    def fingerprint(self) -> str:
        return f"{digest(self.prompt, self.target) >> 80:012x}"


@dataclass(frozen=True, kw_only=True)
class Benchmark(ABC):
    """Its dataclass fields are its knobs."""

    label: ClassVar[str]

    name: str | None = knob(None, "its name in the results")
    limit: int | None = knob(None, "items in each column, drawn evenly from its groups; unset, all", low=1)
    seed: int = knob(0, "the seed of that draw")
    by_group: bool = knob(False, "make each task or subject a column of its own")
    max_tokens: int | None = knob(None, "unset, that of the evaluation", low=1)

    def __post_init__(self) -> None:
        check_fields(self)

    @abstractmethod
    def all_items(self) -> Iterable[Item]: ...

    def title(self) -> str:
        return self.name or self.label

    def grade(self, item: Item, reply: Completion) -> Record:
        """At least `correct`, `parsed` and `extracted`."""
        return grade(self.label, item.target, reply.text)

    def grade_all(self, replies: Sequence[tuple[Item, Completion]], stored: Path) -> list[Record]:
        """A benchmark that needs a judge asks it for all replies at once, and keeps its answers beside `stored`."""
        return [self.grade(item, reply) for item, reply in replies]

    def entry(self) -> Record:
        """How a config would ask for this benchmark."""
        given = non_defaults(self)
        passed: Record = given.pop("knobs", {})
        return ({} if "task" in given else {"benchmark": self.label}) | given | passed

    def settings(self) -> Record:
        """What changes the grades, beyond the items themselves."""
        return {}

    def columns(self) -> dict[str, list[Item]]:
        """The items to ask, under the name of their column. They are the same for every model."""
        found: dict[str, dict[str, Item]] = defaultdict(dict)
        with located(self.title()):
            for item in self.all_items():
                column = found[f"{self.title()}/{item.group}" if self.by_group and item.group else self.title()]
                if column.setdefault(item.id, item) is not item:
                    raise UserError(f"two items have the id {brief(item.id)}")
            if not found:
                raise UserError("it has no items")
            columns = {name: subset(list(items.values()), self.limit, self.seed) for name, items in found.items()}
            for item in (item for items in columns.values() for item in items):
                with located(f"item {item.id}"):
                    self.grade(item, Completion("", "stop"))  # A gold answer that cannot be read fails here.
        return columns


def subset(items: list[Item], limit: int | None, seed: int) -> list[Item]:
    """A seeded sample with each stratum in proportion. A larger limit only adds to it."""
    if limit is None or limit >= len(items):
        return items
    strata = defaultdict(list)
    for item in items:
        strata[item.group, item.stratum].append((digest(seed, item.id), item.id))
    places = [((rank + 0.5) / len(each), *key) for each in strata.values() for rank, key in enumerate(sorted(each))]
    chosen = {id for *_, id in sorted(places)[:limit]}
    return [item for item in items if item.id in chosen]


def lettered(options: Iterable[Any]) -> str:
    return "\n".join(f"{chr(65 + number)}. {option}" for number, option in enumerate(options))
