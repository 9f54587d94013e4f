"""What the automaton families share: the input's length and numbers, and the shortcuts that skip some of it."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, ClassVar, Literal

from tracegym.core.errors import located
from tracegym.core.options import convert, knob
from tracegym.generators.automata.loading import LONGEST_INPUT
from tracegym.generators.automata.machine import Machine
from tracegym.generators.automata.tables import Naming
from tracegym.generators.fields import Unchecked
from tracegym.generators.stories.machines import ToldMachine
from tracegym.generators.stories.story import STORY, has_story
from tracegym.generators.task import Shortcut
from tracegym.generators.wordings import BuiltInTask

_LONGEST_TAIL = 8


@dataclass(frozen=True, kw_only=True)
class MachineTask(BuiltInTask):
    scale = "length"
    told: ClassVar[type[ToldMachine]]
    """The class of its problems under `prompt: story`."""

    prompt: Literal["full", "short", "terse", "story"] = knob(  # type: ignore[assignment]
        "full", "sections and an example, one line, the fewest tokens, or everyday words"
    )
    length: int = knob(20, "symbols in the input", low=1, high=LONGEST_INPUT)
    numbered: bool = knob(False, "number the symbols, counting down to 1, and begin each step with its number")

    @abstractmethod
    def draw(self, rng: Random, yes: bool) -> Machine[Any]:
        """As `sample`, without numbers."""

    @classmethod
    @abstractmethod
    def read(cls, data: Unchecked) -> Machine[Any]:
        """As `load`, without numbers."""

    def sample(self, rng: Random, yes: bool) -> Machine[Any]:
        machine = self.draw(rng, yes)
        machine = machine.with_numbers() if self.numbered else machine
        return self.told.of(machine) if self.prompt == STORY else machine

    @classmethod
    def load(cls, data: Unchecked) -> Machine[Any]:
        with located("numbered"):
            numbered = convert(data.get("numbered") or False, bool)
        machine = cls.read(data)
        machine = machine.with_numbers() if numbered else machine
        return cls.told.read(machine, data) if has_story(data) and hasattr(cls, "told") else machine

    @property
    def tail(self) -> int:
        """How much of the input a shortcut may read."""
        return min(_LONGEST_TAIL, self.length // 2)

    def _naming(self, states: int, symbols: int) -> Naming:
        return Naming.terse(states, symbols) if self.prompt in ("terse", STORY) else Naming.usual(states, symbols)

    def shortcuts(self) -> dict[str, Shortcut]:
        tail = self.tail
        return {
            f"last {tail} symbols": lambda machine: machine.answer_for(last_symbols(machine.input, tail)),
            f"first {tail} symbols": lambda machine: machine.answer_for(machine.input[:tail]),
            "symbol counts": lambda machine: machine.answer_for(sorted(machine.input)),
            "parity of the counts": lambda machine: machine.answer_for(_odd_symbols(machine.input)),
            "start state": lambda machine: machine.answer_for(()),
        }


def last_symbols(input: Sequence[str], count: int) -> Sequence[str]:
    return input[len(input) - count :]  # `[-count:]` would give all of them for a count of 0.


def _odd_symbols(input: Sequence[str]) -> list[str]:
    return [symbol for symbol in sorted(set(input)) if input.count(symbol) % 2]
