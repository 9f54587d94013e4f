"""Read and check an interval problem from its JSON."""

from collections.abc import Sequence

from tracegym.core.errors import UserError, brief, located, unknown
from tracegym.core.options import convert
from tracegym.generators.fields import Names, Unchecked, field, label
from tracegym.generators.interval.algebra import ALL, NAME, NAMES, read_relations, spell
from tracegym.generators.interval.difficulty import ALPHA, HIGHEST_ALPHA, LOWEST_ALPHA
from tracegym.generators.interval.network import Fact, Network
from tracegym.generators.interval.problem import IntervalProblem
from tracegym.generators.interval.questions import ANY
from tracegym.generators.interval.wording import WHICH

MOST_EVENTS = 200  # The search for a reference proof grows with the cube of this.

UncheckedTriple = Sequence[object]


class _Events:
    def __init__(self, listed: Sequence[object]) -> None:
        self.names = list(dict.fromkeys(map(label, listed)))
        if len(self.names) > MOST_EVENTS:
            raise UserError(f"the problem has {len(self.names)} events, and the limit is {MOST_EVENTS}")
        self._spellings = Names(self.names)
        self._numbers = {name: number for number, name in enumerate(self.names)}

    def number(self, value: object) -> int:
        name = self._spellings.find(value)
        if name is None:
            raise unknown("event", value, self.names)
        return self._numbers[name]


def load_interval(data: Unchecked) -> IntervalProblem:
    stated = [_triple(fact) for fact in field(data, "facts", list | tuple)]
    asked = _triple(field(data, "question", list | tuple | dict))
    if data.get("events"):
        events = _Events(field(data, "events", list | tuple))
    else:
        events = _Events([event for lhs, _, rhs in stated for event in (lhs, rhs)])
    network = Network(len(events.names))
    facts = _add_facts(network, events, stated)
    with located("question"):
        question = _question(events, asked)
    with located("unsure"):
        unsure = convert(data.get("unsure") or False, bool)
    with located("options"):
        options = _options(data, network.between(question[0], question[2]))
    return IntervalProblem(events.names, facts, question, network, unsure=unsure, options=options, alpha=_alpha(data))


def _triple(value: object) -> UncheckedTriple:
    if isinstance(value, dict):
        return [value.get(key) for key in IntervalProblem.step_fields]
    if not isinstance(value, list | tuple) or len(value) != 3:
        raise UserError(f'expected a triple such as ["A", "before", "B"], not {brief(value)}')
    return value


def _relation(value: object) -> int:
    relation = read_relations(value)
    if not relation:
        raise unknown("relation", value, NAMES)
    if relation not in NAME:
        raise UserError(f"expected one relation, not the set {brief(value)}")
    return relation


def _add_facts(network: Network, events: _Events, stated: Sequence[UncheckedTriple]) -> list[Fact]:
    facts = []
    for number, (lhs, name, rhs) in enumerate(stated, 1):
        try:  # `located` would have to word the place of every fact, and few are wrong.
            u = events.number(lhs)
            relation = _relation(name)
            v = events.number(rhs)
            if not network.add(u, relation, v):
                allowed = f"{events.names[u]} {spell(network.between(u, v))} {events.names[v]}"
                raise UserError(f"the facts contradict each other: the earlier ones give {allowed}")
        except UserError as error:
            raise UserError(f"fact {number} {brief([lhs, name, rhs])}: {error}") from None
        facts.append((u, relation, v))
    return facts


def _question(events: _Events, asked: UncheckedTriple) -> Fact:
    lhs, name, rhs = asked
    u = events.number(lhs)
    relation = ANY if name in (WHICH, None) else _relation(name)
    v = events.number(rhs)
    if u == v:
        raise UserError("it must be about two different events")
    return u, relation, v


def _options(data: Unchecked, possible: int) -> int:
    if not data.get("options"):
        return ALL
    options = sum({_relation(name) for name in field(data, "options", list | tuple)})
    if options in NAME:
        raise UserError("give at least two")
    if possible & ~options:
        raise UserError(f"they leave out {spell(possible & ~options)}, which the facts allow")
    return options


def _alpha(data: Unchecked) -> float:
    if data.get("alpha") is None:
        return ALPHA
    with located("alpha"):
        alpha: float = convert(data["alpha"], float)
        if not LOWEST_ALPHA <= alpha <= HIGHEST_ALPHA:
            raise UserError(f"must be from {LOWEST_ALPHA} to {HIGHEST_ALPHA}, not {alpha:g}")
    return alpha
