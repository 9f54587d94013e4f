"""The deep sampler: two routes between the asked events, which settle the question only together.

One route implies which event starts first, and the other which ends first. A coin lays each route in its direction,
so one set of relations gives any of four truths. Turning the *deep* route round gives the foil, and nothing but the
composition table shows what that route implies. It has one link more than the other: few routes of three links are
deep, and one fixed claim gets through many of them.
"""

from collections.abc import Iterator
from functools import cache, reduce
from itertools import pairwise
from random import Random

from tracegym.generators.interval.algebra import (
    ALL,
    CONTAINS,
    DURING,
    EQUALS,
    NAME,
    OVERLAPPED_BY,
    OVERLAPS,
    compose,
    converse,
    members,
    read_relations,
)
from tracegym.generators.interval.chains import Chains
from tracegym.generators.interval.endpoints import END, START, agreed_orders
from tracegym.generators.interval.network import Fact, Network
from tracegym.generators.interval.planted import Planting
from tracegym.generators.interval.proof import Claim
from tracegym.generators.interval.routes import Links, Route, composed, turned

TRUTHS = OVERLAPS | OVERLAPPED_BY | DURING | CONTAINS
"""The relations in which two events share some time and no endpoint."""
MOST_HOPS = 12
DECOYS = 4
"""The dead ends that it takes to hide, near the asked events, which way each route runs."""

_LINKS = members(ALL & ~EQUALS)
_APART = read_relations("b|m")
_OUTCOMES = (
    (START.earlier, END.earlier & ~_APART),
    (START.earlier & ~_APART, END.earlier),
    (START.earlier & ~_APART, END.earlier & ~_APART),
)
"""What the two routes may compose to. One at least must show that the events share some time."""


def fewest_events(hops: int) -> int:
    return 2 * hops + 1


def most_hops(events: int) -> int:
    return min((events - 1) // 2, MOST_HOPS)


def draw_deep(rng: Random, hops: int, size: int) -> Planting:
    """The question is about the events 0 and `hops`. Events that the routes do not need are dead ends."""
    deep, other = _draw_routes(rng, hops)
    truth, foil = _truth_and_foil(deep, other)
    routes = [Route(tuple(range(hops + 1)), other), Route((0, *range(hops + 1, fewest_events(hops)), hops), deep)]
    facts = [fact for route in routes for fact in _facts_of(route)]
    decoys = [*_turned_ends(deep, hops), *_turned_ends(other, hops)]
    for event in range(fewest_events(hops), size):
        anchor, link = decoys.pop(0) if decoys else (rng.randrange(event), rng.choice(_LINKS))
        facts.append((anchor, link, event))
    proof = [step for route in routes for step in _steps_along(route, truth)]
    return Planting(facts, Network(size, facts), truth, foil, [*proof, (0, truth, hops)], routes)


def _facts_of(route: Route) -> list[Fact]:
    return [(u, link, v) for (u, v), link in zip(pairwise(route.events), route.links, strict=True)]


def _steps_along(route: Route, truth: int) -> list[Claim]:
    """Up to the last link, from an end at which each step says all that the facts imply."""
    if not _is_exact(route.links, truth):
        route = route.backwards()
    return [(route.events[0], composed(route.links[:hop]), route.events[hop]) for hop in range(2, len(route.links))]


def _turned_ends(links: Links, goal: int) -> list[tuple[int, int]]:
    """The link that each asked event would have if the route were turned round."""
    return [(0, converse(links[-1])), (goal, links[0])]


def _draw_routes(rng: Random, hops: int) -> tuple[Links, Links]:
    """The deep route and the other. On the whole, their end links name the foil as often as the truth."""
    while True:
        deep_outcome, other_outcome = rng.sample(rng.choice(_OUTCOMES), 2)
        deep = _draw_route(rng, hops + 1, deep_outcome, deep=True)
        other = _draw_route(rng, hops, other_outcome, deep=False)
        if _hint(deep, other) + _hint(turned(deep), other) == 0:
            return deep, other


def _hint(deep: Links, other: Links) -> int:
    """1 if the end links name only the truth, -1 if only the foil, and otherwise 0."""
    ends = (deep[0], deep[-1], other[0], other[-1])
    truth, foil = _truth_and_foil(deep, other)
    return (truth in ends) - (foil in ends)


def _truth_and_foil(deep: Links, other: Links) -> tuple[int, int]:
    return composed(deep) & composed(other), converse(composed(deep)) & composed(other)


def _draw_route(rng: Random, length: int, outcome: int, *, deep: bool) -> Links:
    while True:
        links = tuple(_chains(length).draw(rng, outcome))
        if (not deep or _needs_the_table(links)) and _has_exact_steps(links):
            return links if rng.random() < 0.5 else turned(links)


@cache
def _chains(length: int) -> Chains:
    return Chains(length, dict.fromkeys(_LINKS, 1.0))


def _needs_the_table(links: Links) -> bool:
    """Whether easy steps from both ends rule out no truth, even with a right guess at the step that joins them."""
    return not any(TRUTHS & ~relations for relations in _easy_results(links))


def _easy_results(links: Links) -> Iterator[int]:
    for joint in range(1, len(links)):
        from_origin = reduce(_easy_step, links[:joint])
        from_goal = reduce(_easy_step, turned(links[joint:]))
        yield compose(from_origin, converse(from_goal))


def _easy_step(claim: int, link: int) -> int:
    """A step that leaves one relation mostly copies it from an input, so all such steps count as easy."""
    result = compose(claim, link)
    return result if result in NAME else agreed_orders(claim, link)


def _has_exact_steps(links: Links) -> bool:
    """From one end or the other, whichever way the other route is laid."""
    truths = members(composed(links) & TRUTHS)
    return all(_is_exact(links, truth) or _is_exact(turned(links), converse(truth)) for truth in truths)


def _is_exact(links: Links, truth: int) -> bool:
    """Whether the steps along a route stay as they are once the truth is known. Only then are they valid."""
    for joint in range(2, len(links)):
        from_the_truth = compose(truth, converse(composed(links[joint:])))
        if composed(links[:joint]) & ~from_the_truth:
            return False
    return True
