"""Read a public benchmark from the Hub, or from a folder in its upstream format."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from tracegym.core.errors import UserError, require, unknown
from tracegym.core.files import Record
from tracegym.core.inputs import PlacedRow, read_lines, tidy_keys
from tracegym.core.options import knob
from tracegym.core.tables import Column, read_rows, with_columns
from tracegym.eval.benchmarks.benchmark import Benchmark

Example = TypeVar("Example")


@dataclass(frozen=True, kw_only=True)
class Public(Benchmark):
    """A benchmark that others publish. Its rows are as they wrote them, but with the keys in lower case."""

    hub_id: ClassVar[str | None] = None
    gated: ClassVar[bool] = False
    """Whether the Hub gives it only to those who have asked for access."""

    path: str | None = knob(None, "a folder in the upstream format, to read instead of the Hub")
    hub: str | None = knob(None, "another data set id, or a folder in the Hub's layout")
    groups: tuple[str, ...] = knob((), "only these tasks or subjects")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.path and not Path(self.path).expanduser().exists():
            raise UserError(f"path: {self.path} does not exist")
        if not (self.path or self.hub_id):
            raise UserError("it is not on the Hub; set path to a copy of its repository")

    def chosen(self, available: Iterable[str]) -> list[str]:
        """The groups to load."""
        names = sorted(set(available))
        for name in self.groups:
            if name not in names:
                raise unknown("group", name, names)
        return [name for name in names if not self.groups or name in self.groups]

    def refuse_groups(self) -> None:
        """For a benchmark that has none to choose from."""
        self.chosen(available=())

    def files(self, pattern: str, *, needed: bool = True) -> list[Path]:
        """The files at any depth under `path`. Hidden ones, such as macOS leaves in archives, do not count."""
        root = Path(self.path or "").expanduser()
        is_the_file = root.is_file() and root.match(pattern)
        found = [root] if is_the_file else root.rglob(pattern)
        files = sorted(file for file in found if not file.name.startswith("."))
        if needed and not files:
            raise UserError(f"{root} has no file like {pattern}")
        return files

    def local_rows(self, pattern: str, columns: Sequence[Column]) -> list[Record]:
        """The rows of the one file that is like `pattern`."""
        first, *others = self.files(pattern)
        if others:
            raise UserError(f"{first} and {others[0]} are both like {pattern}; set path to the folder of one")
        return [row for _, row in read_rows(first, columns)]

    def hub_rows(
        self, config: str | None, split: str, columns: Sequence[Column], source: str | None = None
    ) -> list[Record]:
        source = str(source or self.hub or self.hub_id)
        rows = _from_hub(source, config, split, is_gated=self.gated and source == self.hub_id).to_list()
        return [row for _, row in with_columns(((source, tidy_keys(row)) for row in rows), columns)]


def hub_split(source: str, config: str | None, split: str | None, usual: str) -> list[PlacedRow]:
    """With no `split`, the `usual` one. For a test, the only one will do."""
    splits = _from_hub(source, config, None)
    is_alone = len(splits) == 1 and usual == "test"
    name = split or (next(iter(splits)) if is_alone else usual)
    if name not in splits:
        raise UserError(f"{source} has no split {name!r}; set split to one of {', '.join(splits)}")
    rows = enumerate(splits[name].to_list(), 1)
    return [(f"{source}, row {number} of {name}", tidy_keys(row)) for number, row in rows]


def _from_hub(source: str, config: str | None, split: str | None, *, is_gated: bool = False) -> Any:
    require("eval", "datasets")
    import datasets

    try:
        return datasets.load_dataset(source, config, split=split)
    except Exception as error:  # The client raises many unrelated types.
        said = str(error).strip()
        cause = said.splitlines()[0] if said else type(error).__name__
        parts = [f"cannot load the data set {source} ({cause})"]
        if is_gated or "gated" in said.lower():
            parts.append(
                f"it is gated, so ask for access at https://huggingface.co/datasets/{source}, "
                "then run `hf auth login` or set HF_TOKEN"
            )
        parts.append("to use a local copy, set path")
        raise UserError("; ".join(parts)) from None


def examples_in(file: Path) -> list[Record]:
    """The items of a BIG-Bench task file."""
    try:
        examples = json.loads("".join(read_lines(file)))["examples"]
        rows = [(f"{file}, example {number}", tidy_keys(row)) for number, row in enumerate(examples, 1)]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{file}: expected a JSON object with a list of examples ({error})") from None
    return [row for _, row in with_columns(rows, ["input", "target"])]


@dataclass(frozen=True, kw_only=True)
class FewShot(Public):
    """Its published prompt shows the form of an answer only by examples, which a chat model may not follow."""

    ask_for_form: bool = knob(True, "begin by saying what form of answer is wanted; if false, the published prompt")

    def request(self, words: str) -> str:
        return f"Answer only the last question. {words}\n\n" if self.ask_for_form else ""


def first_shots(examples: Sequence[Example], shots: int) -> Sequence[Example]:
    if len(examples) < shots:
        count = len(examples)
        raise UserError(f"shots: there are only {count} worked examples, not {shots}; set shots to {count}")
    return examples[:shots]
