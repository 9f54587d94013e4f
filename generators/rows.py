"""Problems as the rows of a `datasets` data set."""

import itertools
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tracegym.core.chat import conversation
from tracegym.core.errors import require
from tracegym.generators.mixture import Mixture
from tracegym.generators.records import ChatRow, Columns, FlatRow, ProblemRecord

if TYPE_CHECKING:
    from datasets import Dataset, IterableDataset

COLUMNS = tuple(Columns.__annotations__)


def flat_row(record: ProblemRecord) -> FlatRow:
    return {
        "id": record["id"],
        "task": record["task"],
        "prompt": record["prompt"],
        "answer": record["answer"],
        "difficulty": float(record["difficulty"]),
        "problem": json.dumps(record["problem"]),
        "trace": json.dumps(record["trace"]),
        "reply": record["reply"],
    }


def chat_row(record: ProblemRecord) -> ChatRow:
    return {**flat_row(record), "prompt": conversation(record["prompt"])}


def to_dataset(
    tasks: object, count: int | None = None, *, seed: int = 0, split: str = "train", chat: bool = True
) -> "Dataset | IterableDataset":
    """A `datasets.Dataset` of `count` problems or, with no count, an endless `IterableDataset`.

    `tasks` is a name, a `Task`, a mapping such as `{"task": "dfa", "states": 3, "weight": 2}`, or a list of
    these. With `chat`, each prompt is a list of one user message, as TRL expects for a chat model.
    """
    require("eval", "datasets")
    from datasets import Dataset, IterableDataset

    mixture = Mixture(tasks, seed, split)

    def rows() -> Iterator[ChatRow | FlatRow]:
        for index in itertools.count() if count is None else range(count):
            record = mixture[index]
            yield chat_row(record) if chat else flat_row(record)

    if count is None:
        return IterableDataset.from_generator(rows)
    return Dataset.from_list(list(rows()))
