"""Routes of facts between the asked events, as a reader of the statement would find them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, islice, pairwise
from operator import and_

from tracegym.generators.interval.algebra import NAME, compose, converse
from tracegym.generators.interval.proof import Claim, Known, Pair, hops_to

_MOST_ROUTES = 30  # Their number can grow exponentially with the hops.

Links = tuple[int, ...]
"""The relation of each event of a route to the next."""


def composed(links: Links) -> int:
    return reduce(compose, links)


def turned(links: Links) -> Links:
    """The same links, met from the other end."""
    return tuple(converse(link) for link in reversed(links))


@dataclass(frozen=True)
class Route:
    events: tuple[int, ...]
    links: Links

    def backwards(self) -> "Route":
        return Route(self.events[::-1], turned(self.links))


def walk(routes: Sequence[Route]) -> list[Claim]:
    """A proof that composes along each route in turn, a link at a step, and then intersects what they gave."""
    steps = []
    for route in routes:
        so_far = zip(accumulate(route.links, compose), route.events[1:], strict=True)
        steps += [(route.events[0], relations, event) for relations, event in so_far][1:]
    if len(routes) == 1:
        return steps
    origin, _, goal = steps[-1]
    return [*steps, (origin, reduce(and_, (composed(route.links) for route in routes)), goal)]


def find_routes(known: Known, pair: Pair, detour: int = 0) -> list[Route]:
    """Those that are at most `detour` links longer than the shortest, which may be 0 or 1.

    They come in the order of the facts, and never depend on how the events are numbered.
    """
    origin, goal = pair
    hops_left = hops_to(known, goal)
    if origin not in hops_left:
        return []
    most_links = hops_left[origin] + detour

    def onward(events: tuple[int, ...]) -> Iterator[Route]:
        if events[-1] == goal:
            yield Route(events, tuple(known[u][v] for u, v in pairwise(events)))
            return
        for other in known[events[-1]]:
            if len(events) + hops_left[other] <= most_links and other not in events:
                yield from onward((*events, other))

    return list(islice(onward((origin,)), _MOST_ROUTES))


def two_routes(known: Known, pair: Pair) -> list[Route]:
    """The routes, if the facts are a ring through the pair with only dead ends beside it, and neither is enough."""
    if sum(map(len, known.values())) != 2 * len(known):  # One ring takes as many facts as there are events.
        return []
    routes = find_routes(known, pair, detour=1)
    if len(routes) != 2 or set(routes[0].events) & set(routes[1].events) != set(pair):
        return []
    return [] if any(composed(route.links) in NAME for route in routes) else routes
