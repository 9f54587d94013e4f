"""TRACEBench: the paper's graded benchmark, built from a seed (its section 4.1.2)."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from random import Random
from typing import Any, Literal

from tracegym.core.errors import UserError, located, unknown
from tracegym.core.files import Record
from tracegym.core.hashing import digest
from tracegym.core.options import check_fields, field_types, knob
from tracegym.generators.interval import paper
from tracegym.generators.interval.algebra import RELATIONS
from tracegym.generators.interval.isomorphism import distinct
from tracegym.generators.interval.network import Fact, Network
from tracegym.generators.interval.problem import IntervalProblem
from tracegym.generators.interval.proof import find_proof
from tracegym.generators.interval.questions import NEIGHBOURS, inferred
from tracegym.generators.interval.task import Interval
from tracegym.generators.stream import fingerprint, split_of, to_record

_SET_BY_LEVEL = ("difficulty", "sampler", "hops", "open")
_MOST_NAMINGS = 5000


@dataclass(frozen=True, kw_only=True)
class Layout:
    levels: tuple[float, ...] = knob((10.0, 45.0, 80.0, 115.0, 150.0, 185.0), "the target difficulties")
    graphs: int = knob(40, "graphs at each level, no two isomorphic", low=1, high=10_000)
    questions: int = knob(200, "questions at each level", low=1, high=100_000)
    answers: Literal["balanced", "paper"] = knob("balanced", "YES half of the time, or one time in 13")

    def __post_init__(self) -> None:
        check_fields(self)
        if not self.levels or len(set(self.levels)) < len(self.levels):
            raise UserError("levels: give one or more difficulties, each once")


@dataclass
class _Graph:
    facts: list[Fact]
    network: Network
    settled: list[Fact]
    """What it implies without stating it."""


def tracebench(seed: int, knobs: Mapping[str, Any]) -> Iterator[Record]:
    """The records, level by level. `knobs` holds those of `Layout`, and those of the paper's sampler."""
    own = field_types(Layout)
    with located("tracebench"):
        known = [*own, *(name for name in field_types(Interval) if name not in _SET_BY_LEVEL)]
        if stray := [name for name in knobs if name not in known]:
            raise unknown("knob", stray[0], known)
        layout = Layout(**{name: value for name, value in knobs.items() if name in own})
        rest = {name: value for name, value in knobs.items() if name not in own}
        tasks = [Interval(sampler="paper", difficulty=level, **rest) for level in layout.levels]
    return itertools.chain.from_iterable(_level(task, layout, seed) for task in tasks)


def _level(task: Interval, layout: Layout, seed: int) -> Iterator[Record]:
    mark = digest(fingerprint(task), layout.graphs, layout.questions, layout.answers) >> 104
    name = f"tracebench-{mark:06x}-{seed}-{task.difficulty:g}"
    rng = Random(digest(name))
    graphs = _graphs(rng, task, layout.graphs)
    truths = _truths(rng, graphs, layout.questions)
    if layout.answers == "paper":
        asked = rng.choices(RELATIONS, k=len(truths))
    else:
        asked = _balanced(rng, [relation for _, (_, relation, _) in truths])
    taken: set[str] = set()
    for index, ((number, (u, _, v)), relation) in enumerate(zip(truths, asked, strict=True)):
        problem = _named(rng, task, graphs[number], (u, relation, v), taken)
        record = to_record(f"{name}-{index}", "interval", problem, task.prompt, task.reply)
        yield record | {"level": task.difficulty, "graph": f"{name}-graph-{number}"}


def _graphs(rng: Random, task: Interval, count: int) -> list[_Graph]:
    size = task.target.size()
    drawn = (_Graph(facts, Network(size, facts), inferred(size, facts)) for facts in paper.graphs(rng, task.target))
    usable = (graph for graph in drawn if any(_provable(graph, fact) for fact in graph.settled))
    with located(f"tracebench, level {task.difficulty:g}"):
        return list(itertools.islice(distinct(usable, lambda graph: (size, graph.facts)), count))


def _provable(graph: _Graph, fact: Fact) -> bool:
    return find_proof(graph.network, graph.facts, fact[::2]) is not None


def _truths(rng: Random, graphs: list[_Graph], count: int) -> list[tuple[int, Fact]]:
    """The graphs take turns. Each gives a pair that it has been asked least, with the rarest truth so far."""
    relations: Counter[int] = Counter()
    pairs: Counter[tuple[int, int, int]] = Counter()
    chosen = []
    for number in itertools.islice(itertools.cycle(range(len(graphs))), count):
        graph = graphs[number]
        ranked = sorted(
            (pairs[number, min(u, v), max(u, v)], relations[r], rng.random(), u, r, v) for u, r, v in graph.settled
        )
        u, relation, v = next(row[3:] for row in ranked if _provable(graph, row[3:]))
        relations[relation] += 1
        pairs[number, min(u, v), max(u, v)] += 1
        chosen.append((number, (u, relation, v)))
    return sorted(chosen, key=lambda each: each[0])


def _balanced(rng: Random, truths: list[int]) -> list[int]:
    """What to ask, so that each relation is asked as often with YES as with NO, and each NO is a near miss."""
    order = sorted(range(len(truths)), key=lambda row: (NEIGHBOURS.index(truths[row]), rng.random()))
    yes, no = order[::2], order[1::2]
    asked, spare = list(truths), [truths[row] for row in yes]
    for row in rng.sample(no, len(no)):
        place = NEIGHBOURS.index(truths[row])
        wrong = [relation for relation in spare if relation != truths[row]]
        asked[row] = min(wrong, key=lambda r: abs(NEIGHBOURS.index(r) - place), default=0)
        if asked[row]:
            spare.remove(asked[row])
            continue
        # Only this row's own truth is left to ask. An earlier row trades with it, if any can.
        traders = (
            other for other in no if truths[row] not in (truths[other], asked[other]) and asked[other] != truths[other]
        )
        if (other := next(traders, None)) is None:
            asked[row] = NEIGHBOURS[place - 1]
        else:
            asked[row], asked[other] = asked[other], spare.pop()
    return asked


def _named(rng: Random, task: Interval, graph: _Graph, question: Fact, taken: set[str]) -> IntervalProblem:
    """The question under names that put it in the test split, so that no training stream can hold it."""
    for _ in range(_MOST_NAMINGS):
        problem = task.pose(rng, graph.facts, question, graph.network)
        text = problem.statement("short")
        if problem.question[0] == question[0] and text not in taken and split_of(problem) == "test":
            taken.add(text)
            return problem
    raise UserError(f"tracebench, level {task.difficulty:g}: there are too few different questions; ask for fewer")
