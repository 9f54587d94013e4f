"""Which items are not independent: those of one cluster, and those that repeat one prompt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from tracegym.core.tables import is_missing, read_label
from tracegym.eval.statistics.intervals import Clusters


@dataclass(frozen=True)
class Draws:
    clusters: Clusters
    distinct: int
    """How many different prompts there are."""


_LABELS = ("cluster", "graph", "fingerprint", "prompt")
Labels = tuple[tuple[str, str], ...]
"""What one file says of each item: its prompt and its cluster. Either may be empty."""


def labels_of(result: Mapping[str, object]) -> tuple[str, str]:
    return ("", "") if result.keys().isdisjoint(_LABELS) else (_prompt(result), _cluster(result))


def clusters_of(replies: Sequence[Mapping[str, object]]) -> Clusters:
    """For some replies to one benchmark. Those to one item are one draw too."""
    labels = tuple(map(labels_of, replies))
    of_items = tuple((f"item {read_label(reply['id'])}", "") for reply in replies)
    return draws_of([labels, of_items]).clusters


def draws_of(files: Sequence[Labels]) -> Draws:
    """What any of the files says of an item counts."""
    return _draws_of(tuple(dict.fromkeys(files)))


@lru_cache(maxsize=256)  # Most files say the same, in every row of a matrix.
def _draws_of(files: tuple[Labels, ...]) -> Draws:
    linked = DisjointSet(range(len(files[0])))
    _link(linked, [[prompt for prompt, _ in labels] for labels in files])
    distinct = linked.n_subsets
    _link(linked, [[cluster for _, cluster in labels] for labels in files])
    numbers: dict[int, int] = {}
    clusters = [numbers.setdefault(linked[place], len(numbers)) for place in range(len(linked))]
    return Draws(np.array(clusters, dtype=np.intp), distinct)


def _link(linked: DisjointSet, files: Sequence[Sequence[str]]) -> None:
    first_with: dict[str, int] = {}
    for labels in files:
        for place, label in enumerate(labels):
            if label and (first := first_with.setdefault(label, place)) != place:
                linked.merge(first, place)


def _cluster(result: Mapping[str, object]) -> str:
    for name in (result.get("cluster"), result.get("graph")):
        if not is_missing(name):
            return read_label(name)
    return ""


def _prompt(result: Mapping[str, object]) -> str:
    """An imported log's fingerprint leaves out the options, so `import` marks its repeats as clusters instead."""
    settings = result.get("settings")
    if isinstance(settings, dict) and settings.get("engine") == "lm-eval":
        return ""
    return str(result.get("fingerprint") or result.get("prompt") or "")
