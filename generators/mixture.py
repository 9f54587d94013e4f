"""Weighted mixtures of tasks."""

import bisect
import itertools
from collections.abc import Sequence

from tracegym.core.hashing import digest
from tracegym.generators.entries import read_parts
from tracegym.generators.records import ProblemRecord
from tracegym.generators.stream import Stream

_DIGEST_BITS = 128
_FLOAT_BITS = 53


def choose(weights: Sequence[float], *key: object) -> int:
    """A position, drawn by weight, that is a pure function of the key."""
    totals = list(itertools.accumulate(weights))
    fraction = (digest("choose", *key) >> (_DIGEST_BITS - _FLOAT_BITS)) / 2**_FLOAT_BITS
    return bisect.bisect(totals, fraction * totals[-1])


class Mixture:
    """An endless stream over several tasks. Record i is record i of the task that i chooses."""

    def __init__(self, tasks: object, seed: int = 0, split: str = "train") -> None:
        parts = read_parts(tasks)
        self._streams = [Stream(part.task, seed, split) for part in parts]
        self._weights = [part.weight for part in parts]
        self._seed = seed
        self._split = split

    def __getitem__(self, index: int) -> ProblemRecord:
        if len(self._streams) == 1:
            return self._streams[0][index]
        # Neighbours choose alike, which keeps each task's pairs of one YES and one NO together.
        chosen = choose(self._weights, self._seed, self._split, index // 2)
        return self._streams[chosen][index]
