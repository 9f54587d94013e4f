"""Nondeterministic automata: the set of states reached, or whether it holds an accepting one.

A random NFA soon reaches every state or none, and forgets its start. Here the states fall into hidden
blocks. Each symbol permutes the blocks, while within them paths split and merge freely. The set then
stays near half of the states, and depends on the whole input.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from itertools import islice, pairwise
from random import Random
from typing import Literal, NotRequired, TypedDict

from tracegym.core.errors import UserError, located
from tracegym.core.options import knob
from tracegym.generators.automata.loading import (
    listed,
    load_accepting,
    load_input,
    load_states,
    load_table,
    symbols_in,
)
from tracegym.generators.automata.machine import Machine, Move, write_table
from tracegym.generators.automata.tables import Naming, draw_columns, shuffled
from tracegym.generators.automata.task import MachineTask
from tracegym.generators.fields import Names, Unchecked, field
from tracegym.generators.stories.journeys import ToldJourney
from tracegym.generators.stories.story import Story, names_in
from tracegym.generators.task import NO, YES, Check, Step
from tracegym.replies.lines import write_line

EPSILON = "eps"
_EMPTY_SET = ("none", "empty", "{}", "\u2205")
_NO_SYMBOL = (EPSILON, "epsilon", "\u03b5", "")

NfaTable = dict[str, dict[str, list[str]]]
"""For each state and symbol, all the states that may come next."""
States = int
"""A set of states, with one bit for each row of the table."""
Block = list[str]


class NfaData(TypedDict):
    start: list[str]
    input: Sequence[str]
    transitions: NfaTable
    accepting: NotRequired[list[str]]
    """With these, the question is whether the machine can accept."""


@lru_cache(maxsize=4096)
def _positions(states: States) -> tuple[int, ...]:
    return tuple(position for position in range(states.bit_length()) if states & (1 << position))


@lru_cache(maxsize=4096)
def _written(names: tuple[str, ...], states: States) -> str:
    return " ".join([names[position] for position in _positions(states)]) or "none"


def _alphabet(table: Mapping[str, Collection[str]]) -> list[str]:
    return [symbol for symbol in symbols_in(table) if symbol != EPSILON]


class NfaProblem(Machine[States]):
    step_help = (
        "Give one step for each symbol of the input, in order, from the set of states before it to the set "
        f'after it, written as "q0 q2". A set includes every state that {EPSILON} moves lead to.'
    )
    answer_form = "the names of all those states, separated by spaces"

    def __init__(
        self, transitions: NfaTable, starts: list[str], input: Sequence[str], accepting: list[str] | None = None
    ) -> None:
        self.transitions = transitions
        self.starts = starts
        self.accepting = accepting
        self.choices = () if accepting is None else (YES, NO)
        self._order = tuple(transitions)
        self._bits = {state: 1 << position for position, state in enumerate(transitions)}
        self._with_free_moves = [state for state, row in transitions.items() if EPSILON in row]
        self._closures = self._bits | {state: self._closure(state) for state in self._with_free_moves}
        alphabet = _alphabet(transitions)
        self._columns = {symbol: self._column(symbol) for symbol in alphabet}
        super().__init__(self._enter(starts), input, alphabet, bits=len(transitions))

    def _closure(self, state: str) -> States:
        """A state, and all that free moves lead to from it."""
        reached = [state]
        for source in reached:
            reached += [target for target in self.transitions[source].get(EPSILON, ()) if target not in reached]
        return self._set_of(reached)

    def _set_of(self, names: Iterable[str]) -> States:
        states = 0
        for name in names:
            states |= self._bits[name]
        return states

    def _enter(self, names: Iterable[str]) -> States:
        """These states, and all that free moves lead to from them."""
        states = 0
        for name in names:
            states |= self._closures[name]
        return states

    def _column(self, symbol: str) -> list[States]:
        return [self._enter(row.get(symbol, ())) for row in self.transitions.values()]

    def move(self, state: States, symbol: str) -> States:
        column = self._columns[symbol]
        reached = 0
        for position in _positions(state):
            reached |= column[position]
        return reached

    def answer_of(self, states: Sequence[States], input: Sequence[str]) -> str:
        if self.accepting is None:
            return self.write_state(states[-1])
        return YES if self.includes(states[-1], self.accepting) else NO

    def includes(self, states: States, names: Iterable[str]) -> bool:
        """Whether any of the named states is in the set."""
        return bool(states & self._set_of(names))

    def write_state(self, state: States) -> str:
        return _written(self._order, state)

    @cached_property
    def _names(self) -> Names:
        return Names(self.transitions)

    def read_state(self, value: object) -> States | None:
        if value == [] or str(value).strip().casefold() in _EMPTY_SET:
            return 0
        if isinstance(value, str):
            value = value.strip("{}[] ")
        names = self._names.find_all(listed(value))
        return self._set_of(names) if names else None

    def read_step(self, step: Step, previous: States | None) -> Move[States]:
        """A step may name its source without the states that free moves add to it, as the start is named."""
        source, symbol, target = super().read_step(step, previous)
        if source not in (None, previous) and self._closed(step["from"]) == previous:
            source = previous
        return source, symbol, target

    def _closed(self, value: object) -> States | None:
        states = self.read_state(value)
        return None if states is None else self._enter(self._order[position] for position in _positions(states))

    def check(self, steps: Sequence[Step]) -> Check:
        """A run may begin with a step that takes the free moves from the start."""
        if not steps or not self._takes_the_first_free_moves(steps[0]):
            return super().check(steps)
        rest = super().check(steps[1:])
        bad_step = rest.bad_step and replace(rest.bad_step, number=rest.bad_step.number + 1)
        return replace(rest, valid=rest.valid or len(steps) == 1, bad_step=bad_step)

    def _takes_the_first_free_moves(self, step: Step) -> bool:
        symbol = step["symbol"]
        if not isinstance(symbol, str) or symbol.strip().casefold() not in _NO_SYMBOL or symbol in self.alphabet:
            return False
        return self._closed(step["from"]) == self.read_state(step["to"]) == self.start

    def is_plausible(self, answer: str) -> bool:
        """No state at all, or every state, is an answer only for a machine that can get there."""
        states = None if self.choices else self.read_state(answer)
        return states not in (0, self._set_of(self._order)) or states in self.reachable

    def givens(self) -> NfaData:
        data = NfaData(start=self.starts, input=self.input, transitions=self.transitions)
        if self.accepting is not None:
            data["accepting"] = self.accepting
        return data

    def describe(self, *, short: bool) -> str:
        table = write_table(((state, self._cells(state)) for state in self.transitions), short=short)
        ends = f"Start: {' '.join(self.starts)}."
        if self.accepting is not None:
            ends += f" Accepting: {' '.join(self.accepting)}."
        free = f" An {EPSILON} move reads no symbol and may be taken at any time." if self._with_free_moves else ""
        if short:
            return f"{table}{free} {ends}"
        return (
            "The machine reads the input from left to right, and may begin in any start state. Each row gives, "
            f"for one state, all the states that each symbol may lead to.{free}\n{table}\n{ends}"
        )

    def describe_tersely(self) -> str:
        lines = [write_line([state, *cell]) for state in self.transitions for cell in self._cells(state)]
        if self._with_free_moves:
            lines.append(f"{EPSILON} reads no symbol")
        if self.accepting is not None:
            lines.append(f"Accepting {' '.join(self.accepting)}")
        return "\n".join([*lines, f"Start {' '.join(self.starts)}"])

    def _cells(self, state: str) -> list[tuple[str, str]]:
        return [(symbol, " ".join(targets) or "none") for symbol, targets in self.transitions[state].items()]

    def ask(self) -> str:
        return "Which states can it end in?" if self.accepting is None else "Can it end in an accepting state?"

    def small_machine(self, letter: str, symbols: str) -> "NfaProblem":
        return _example(letter, symbols[0], accept=self.accepting is not None)


@cache
def _example(letter: str, x: str, *, accept: bool) -> NfaProblem:
    s0, s1, s2 = (f"{letter}{number}" for number in range(3))
    table = {s0: {x: [s0, s1]}, s1: {x: [s2]}, s2: {x: [s2]}}
    return NfaProblem(table, [s0], [x, x], [s2] if accept else None)


class ToldNfa(ToldJourney, NfaProblem):
    is_certain = False

    def __init__(self, original: NfaProblem, story: Story) -> None:
        super().__init__(original, story)
        table = self.renamed_table(original.transitions, self.renamed)
        accepting = None if original.accepting is None else self.renamed(original.accepting)
        NfaProblem.__init__(self, table, self.renamed(original.starts), self.renamed(original.input), accepting)
        self.answer_form = f"the names of all those {self.places}, separated by spaces"
        self.step_help = (
            f"{self.help_with_steps(f'set of possible {self.places}')}. Write a set as its names within one pair of "
            "quotes. It includes whatever can be reached at any time."
        )
        self.numbered_as(original)

    def tell(self, rng: Random) -> str:
        rules = [
            self.free_move(state, targets) if symbol == EPSILON else self.rule(rng, state, symbol, targets)
            for state, row in self.transitions.items()
            for symbol, targets in row.items()
        ]
        return self.paragraphs(rng, rules, self.starts)

    def read_state(self, value: object) -> States | None:
        """The story says "the attic or the porch" for a set, and so may a reply."""
        return super().read_state(" ".join(names_in(value)).replace(" or ", " ") or value)


@dataclass(frozen=True, kw_only=True)
class Nfa(MachineTask):
    """Track every state that a nondeterministic automaton can be in."""

    told = ToldNfa

    states: int = knob(9, "states", low=3, high=100)
    alphabet: int = knob(2, "different symbols", low=2, high=26)
    branching: int = knob(2, "the most states that one move may lead to", low=1, high=10)
    epsilon: int = knob(1, "moves that read no symbol", low=0, high=50)
    question: Literal["states", "accept"] = knob("states", "ask for the final set, or whether it accepts")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.branching >= self.states:
            raise UserError(f"branching: must be at most {self.states - 1} with {self.states} states")
        neighbours_in_blocks = self.states - len(self._block_sizes)
        if self.epsilon > neighbours_in_blocks:
            raise UserError(f"epsilon: must be at most {neighbours_in_blocks} with these states and branching")

    @cached_property
    def _names(self) -> Naming:
        return self._naming(self.states, self.alphabet)

    @cached_property
    def _block_sizes(self) -> list[int]:
        """About half of the states share a block with others."""
        wide = max(1, self.states // (2 * self.branching))
        return [self.branching] * wide + [1] * (self.states - wide * self.branching)

    def draw(self, rng: Random, yes: bool) -> NfaProblem:
        blocks = self._draw_blocks(rng)
        table = self._draw_table(rng, blocks)
        self._add_free_moves(rng, table, blocks)
        starting_blocks = rng.sample(blocks, len(blocks) // 2)
        starts = sorted([block[0] for block in starting_blocks], key=self._names.states.index)
        machine = NfaProblem(table, starts, self._names.draw_input(rng, self.length))
        if self.question == "states":
            return machine
        # The accepting block is chosen after the run, so inputs are alike for both answers.
        fitting = [block for block in blocks if machine.includes(machine.states[-1], block) == yes]
        return NfaProblem(table, starts, machine.input, rng.choice(fitting))

    def _draw_blocks(self, rng: Random) -> list[Block]:
        order = iter(shuffled(rng, self.states))
        names = self._names.states
        blocks = []
        for size in self._block_sizes:
            blocks.append([names[state] for state in sorted(islice(order, size))])
        return blocks

    def _draw_table(self, rng: Random, blocks: list[Block]) -> NfaTable:
        table: NfaTable = {name: {} for name in self._names.states}
        for symbol, column in zip(self._names.symbols, draw_columns(rng, len(blocks), self.alphabet), strict=True):
            for block, image in zip(blocks, column, strict=True):
                targets = blocks[image]
                for state in block:
                    table[state][symbol] = targets if len(targets) == 1 else _draw_subset(rng, targets)
        return table

    def _add_free_moves(self, rng: Random, table: NfaTable, blocks: list[Block]) -> None:
        """Each stays within a block, so it leaves the permutation of the blocks as it is."""
        neighbours = [pair for block in blocks for pair in pairwise(block)]
        for first, second in rng.sample(neighbours, self.epsilon):
            source, target = (first, second) if rng.random() < 0.5 else (second, first)
            table[source].setdefault(EPSILON, []).append(target)

    @classmethod
    def read(cls, data: Unchecked) -> NfaProblem:
        table = load_table(data, "transitions")
        transitions = {}
        with located("transitions"):
            for state, row in table.items():
                transitions[state] = {symbol: load_states(targets, table) for symbol, targets in row.items()}
        given_starts = field(data, "start")
        with located("start"):
            starts = load_states(given_starts, table)
        return NfaProblem(transitions, starts, load_input(data, _alphabet(table)), load_accepting(data, table))


def _draw_subset(rng: Random, states: Block) -> list[str]:
    """Any subset but the empty one."""
    chosen = 1 + int(rng.random() * (2 ** len(states) - 1))
    return [states[position] for position in _positions(chosen)]
