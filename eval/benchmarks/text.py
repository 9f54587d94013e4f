"""Plain text as a benchmark. Its likelihood falls as a model forgets."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tracegym.core.errors import UserError, brief
from tracegym.core.inputs import read_lines
from tracegym.core.options import knob
from tracegym.core.tables import read_rows
from tracegym.eval.benchmarks import layouts
from tracegym.eval.benchmarks.benchmark import Answer, Benchmark, Item
from tracegym.eval.benchmarks.likelihoods import Marks, bits_per_byte
from tracegym.eval.benchmarks.sources import hub_split
from tracegym.eval.benchmarks.table import is_a_table_file, is_on_the_hub
from tracegym.eval.config import EvalConfig
from tracegym.eval.engines.engine import Completion, Continuation, Request
from tracegym.eval.graders.grade import Grade
from tracegym.eval.results.training_tasks import table_name

_TEXT_SUFFIXES = (".txt", ".md")


@dataclass(frozen=True, kw_only=True)
class Text(Benchmark):
    label = "text"

    path: str = knob("", "a text file, a table with a document in each row, or the id of a data set on the Hub")
    subset: str | None = knob(None, "the config of a data set on the Hub")
    split: str | None = knob(None, "its split; unset, test, or its only one")
    column: str = knob("text", "the column that holds the documents")
    passage: int = knob(2000, "the most characters in an item; a longer document is split", low=20)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.path:
            raise UserError("set path to a file of text")
        self.refuse_decoding("plain text is only scored")

    @property
    def generates(self) -> bool:
        return False

    def title(self) -> str:
        return self.name or f"text/{table_name(self.path)}"

    def _suffix(self) -> str:
        return ""

    def settings(self) -> dict[str, str]:
        return {"scoring": "text"}

    def all_items(self) -> Iterator[Item]:
        documents = list(self._documents())
        for number, document in enumerate(documents):
            fields = {"cluster": str(number)} if len(documents) > 1 else {}
            for place, passage in enumerate(_passages(document, self.passage)):
                yield Item(f"{number}-{place}", passage, None, fields=fields)

    def can_be_scored(self, item: Item) -> bool:
        return True

    def grade(self, item: Item, reply: Completion) -> Grade:
        raise UserError("plain text asks for no reply; only `tracegym eval` can score it")

    def requests(self, item: Item, config: EvalConfig, sample: int, column: str) -> list[Request | Continuation]:
        return [Continuation(None, item.question, column, context=config.context_limit)]

    def marks(self, answers: Sequence[Answer], stored: Path) -> list[Marks]:
        return [bits_per_byte(scored, item.question) for item, [scored] in answers]

    def _documents(self) -> Iterator[str]:
        path = Path(self.path).expanduser()
        if path.suffix.lower() not in _TEXT_SUFFIXES and is_on_the_hub(self.path):
            rows = hub_split(str(path), self.subset, self.split, usual="test")
        elif self.subset or self.split:
            raise UserError("a file has no subset or split; those are for a data set on the Hub")
        elif is_a_table_file(self.path):
            rows = list(read_rows(path, [], header=[self.column.strip().lower()]))
        else:
            yield "".join(read_lines(path)).replace("\r\n", "\n")
            return
        for where, row in rows:
            if not layouts.has(row, self.column):
                raise UserError(f"{where}: there is no {self.column!r}, only {brief(', '.join(row), 120)}; set column")
            document = layouts.cell(row, self.column)
            if not isinstance(document, str | None):
                raise UserError(f"{where}: {self.column} must be text, not {brief(document)}")
            yield document or ""


def _passages(document: str, longest: int) -> Iterator[str]:
    """Of about equal length, so that each counts alike in the mean. They end between words where they can."""
    text = document.strip()
    start = 0
    while start < len(text):
        left = len(text) - start
        end = start + math.ceil(left / math.ceil(left / longest))
        if end < len(text):
            gaps = [text.rfind(gap, (start + end) // 2, end + 1) for gap in "\n "]
            end = max(gaps) if max(gaps) > start else end
        if passage := text[start:end].strip():
            yield passage
        start = end
