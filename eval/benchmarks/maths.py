"""GSM8K (Cobbe et al., 2021) and MATH-500 (Hendrycks et al., 2021; Lightman et al., 2023)."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tracegym.core.errors import UserError
from tracegym.core.files import Record
from tracegym.core.options import knob
from tracegym.eval.benchmarks.benchmark import Item
from tracegym.eval.benchmarks.sources import FewShot, Public, first_shots

_CALCULATOR_NOTE = re.compile(r"<<[^<>]*>>")
_GSM8K_REQUEST = "Show your working, and end with #### and the number."


@dataclass(frozen=True, kw_only=True)
class Gsm8k(FewShot):
    label = "gsm8k"
    hub_id = "openai/gsm8k"
    has_training_split = True

    shots: int = knob(5, "worked examples, the first of the training split", low=0)

    def all_items(self) -> Iterator[Item]:
        return self._items(self._rows("test"))

    def training_items(self) -> Iterator[Item]:
        return self._items(self._rows("train")[self.shots :])

    def _items(self, rows: Sequence[Record]) -> Iterator[Item]:
        self.refuse_groups()
        preamble = self._preamble()
        for number, row in enumerate(rows):
            target = str(row["answer"]).rpartition("####")[2].strip()
            solution = _CALCULATOR_NOTE.sub("", str(row["answer"]))
            yield Item(
                str(number), f"Question: {row['question']}\nAnswer:", target, preamble, solution=solution, columns=row
            )

    def _preamble(self) -> str:
        if not self.shots:
            return f"{_GSM8K_REQUEST}\n\n"
        examples = first_shots(self._rows("train"), self.shots)
        shown = "".join(f"Question: {row['question']}\nAnswer: {row['answer']}\n\n" for row in examples)
        return self.request(_GSM8K_REQUEST) + shown

    def _rows(self, split: str) -> list[Record]:
        columns = ["question", "answer"]
        return self.local_rows(f"{split}.jsonl", columns) if self.path else self.hub_rows("main", split, columns)


@dataclass(frozen=True, kw_only=True)
class Math500(Public):
    label = "math500"
    hub_id = "HuggingFaceH4/MATH-500"
    has_training_split = True

    def all_items(self) -> Iterator[Item]:
        return self._items("test")

    def training_items(self) -> Iterator[Item]:
        if not (self.path or self.hub):
            raise UserError("the Hub has only its test split; set path to PRM800K's math_splits, which has train.jsonl")
        return self._items("train")

    def right_reply(self, item: Item) -> str:
        return f"\\boxed{{{item.target}}}"

    def _items(self, split: str) -> Iterator[Item]:
        columns = ["problem", "answer", "subject", "level", "unique_id"]
        rows = self.local_rows(f"{split}.jsonl", columns) if self.path else self.hub_rows(None, split, columns)
        subjects = self.chosen(row["subject"] for row in rows)
        preamble = "Solve this problem step by step, and put the final answer in \\boxed{}.\n\n"
        for row in rows:
            if row["subject"] in subjects:
                yield Item(
                    id=row["unique_id"],
                    question=row["problem"],
                    target=row["answer"],
                    preamble=preamble,
                    group=row["subject"],
                    stratum=str(row["level"]),
                    solution=row.get("solution") or "",
                    columns=row,
                )
