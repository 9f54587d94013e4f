"""A problem's record: its line in JSON Lines, and its row in a table."""

from collections.abc import Mapping
from typing import Generic, NotRequired, TypedDict, TypeVar

from tracegym.core.chat import Message
from tracegym.generators.task import Step

PROBLEM_FORMAT = 1

Prompt = TypeVar("Prompt")
Data = TypeVar("Data")
Trace = TypeVar("Trace")


class Columns(TypedDict, Generic[Prompt, Data, Trace]):
    """The fields that every task's problems have. Three of them take another form in a table."""

    id: str
    task: str
    prompt: Prompt
    answer: str
    difficulty: float
    problem: Data
    """The givens, from which `load_problem` makes the problem again."""
    trace: Trace
    """A reference proof."""
    reply: str
    """The name of the reply format that the prompt asks for."""


class ProblemRecord(Columns[str, Mapping[str, object], list[Step]]):
    """A line that `generate` writes. A user's family may add other fields, from its `details`."""

    hops: NotRequired[int]
    """Intervals: the facts in the shortest chain between the asked events."""
    length: NotRequired[int]
    """Automata: the symbols in the input."""
    format_version: int
    level: NotRequired[float]
    """TRACEBench: the target difficulty."""
    graph: NotRequired[str]
    """TRACEBench: the same for all questions about one graph."""


FlatRow = Columns[str, str, str]
"""A row with the same column types for every task: `problem` and `trace` are JSON text."""
ChatRow = Columns[list[Message], str, str]
