"""What one round of composition gives, and the search for a short reference proof."""

import itertools
from collections.abc import Callable, Iterable, Sequence

from tracegym.generators.interval.algebra import ALL, compose, converse
from tracegym.generators.interval.network import Fact, Network

Pair = tuple[int, int]
Claim = tuple[int, int, int]
"""An event, a set of relations and another event."""
Known = dict[int, dict[int, int]]
"""What is known of each event's relation to others, in both directions."""
Derivation = tuple[Pair, ...]
"""The pairs to derive, in order. Each step claims its pair's closure."""


def known_from(claims: Iterable[Claim]) -> Known:
    known: Known = {}
    for u, relations, v in claims:
        learn(known, u, relations, v)
    return known


def learn(known: Known, u: int, relations: int, v: int) -> None:
    known.setdefault(u, {})[v] = relations
    known.setdefault(v, {})[u] = converse(relations)


def one_round(known: Known, u: int, v: int) -> int:
    """What is known of a pair, narrowed by composing through every third event."""
    from_u = known.get(u, {})
    from_v = known.get(v, {})
    result = from_u.get(v, ALL)
    for w in from_u.keys() & from_v.keys():
        result &= compose(from_u[w], known[w][v])
    return result


def find_proof(network: Network, facts: Sequence[Fact], pair: Pair) -> list[Claim] | None:
    """Steps from these facts that end with the closure's claim about the pair, or None.

    Each step claims exactly the closure and follows by one round, so the proof is valid and proved.
    """
    known = known_from(facts)
    lhs, rhs = pair
    if rhs in known.get(lhs, {}):
        return [(lhs, known[lhs][rhs], rhs)]
    others = [other for other in itertools.combinations(known, 2) if other not in (pair, (rhs, lhs))]
    derived: dict[Pair, Derivation] = {}
    while True:
        if derivation := _derive(network, known, derived, lhs, rhs):
            return [(u, network.between(u, v), v) for u, v in derivation]
        if not _derive_round(network, known, derived, others):
            return None


def _derive_round(network: Network, known: Known, derived: dict[Pair, Derivation], pairs: Sequence[Pair]) -> bool:
    """Learn each pair whose closure follows from what was known before this round. Say whether any did."""
    found = {}
    for u, v in pairs:
        if v not in known[u] and (derivation := _derive(network, known, derived, u, v)):
            found[u, v] = derivation
    for (u, v), derivation in found.items():
        learn(known, u, network.between(u, v), v)
        derived[u, v] = derived[v, u] = derivation
    return bool(found)


def _derive(network: Network, known: Known, derived: dict[Pair, Derivation], u: int, v: int) -> Derivation | None:
    """The steps that give a pair's closure from what is known, through as few events as will do."""
    goal = network.between(u, v)
    if goal == ALL or one_round(known, u, v) != goal:
        return None
    # For each third event: what composing through it gives, and the steps that its two links need.
    routes = [
        (compose(first, known[w][v]), derived.get((u, w), ()) + derived.get((w, v), ()))
        for w, first in known[u].items()
        if v in known[w]
    ]
    left = ALL
    steps: Derivation = ()

    def narrowest_then_shortest(route: tuple[int, Derivation]) -> tuple[int, int]:
        relations, needed = route
        return (left & relations).bit_count(), len(needed)

    while left != goal:
        relations, needed = min(routes, key=narrowest_then_shortest)
        left &= relations
        steps += needed
    return (*dict.fromkeys(steps), (u, v))


def without_spare_steps(facts: Sequence[Fact], proof: list[Claim]) -> list[Claim]:
    """Drop each step that the rest can do without."""
    for position in reversed(range(len(proof) - 1)):
        shorter = proof[:position] + proof[position + 1 :]
        if _follows(facts, shorter):
            proof = shorter
    return proof


def _follows(facts: Sequence[Fact], steps: Sequence[Claim]) -> bool:
    known = known_from(facts)
    for u, relations, v in steps:
        if one_round(known, u, v) != relations:
            return False
        learn(known, u, relations, v)
    return True


def shortest_chain(known: Known, pair: Pair, enough: Callable[[int], bool], limit: int) -> int | None:
    """The fewest known claims, up to `limit`, that link the pair and compose to something `enough`."""
    u, v = pair
    frontier = set(known.get(u, {}).items())
    seen = set(frontier)
    for length in range(1, limit + 1):
        if any(event == v and enough(relations) for event, relations in frontier):
            return length
        if length == limit or not frontier:
            break
        frontier = _one_link_further(known, frontier, u) - seen
        seen |= frontier
    return None


def _one_link_further(known: Known, ends: set[tuple[int, int]], origin: int) -> set[tuple[int, int]]:
    """Each end is the event that a chain from `origin` has reached, and what the chain composes to."""
    further = set()
    for event, relations in ends:
        for other, link in known[event].items():
            if other != origin:
                composed = compose(relations, link)
                if composed != ALL:
                    further.add((other, composed))
    return further


def hops_to(known: Known, goal: int) -> dict[int, int]:
    """For each event that is linked to `goal`, the length of the shortest chain, whatever it implies."""
    hops = {goal: 0}
    queue = [goal]
    for event in queue:
        for other in known.get(event, {}):
            if other not in hops:
                hops[other] = hops[event] + 1
                queue.append(other)
    return hops
