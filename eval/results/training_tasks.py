"""How near a benchmark is to what a run was trained on."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from tracegym.generators.registry import BUILT_IN

TRAINED = 0
DISTANCES = ("trained task", "same kind of task", "our other tasks", "other benchmarks")
"""In order of distance. The five automata are one kind."""

_SEPARATOR = ";"
_AUTOMATA = set(BUILT_IN) - {"interval"}


def name_tasks(entries: Iterable[Mapping[str, Any]]) -> str:
    """From a run's `tasks` to one cell of a table. A benchmark has the name that its column would."""
    return _SEPARATOR.join(dict.fromkeys(map(_name, entries)))


def _name(entry: Mapping[str, Any]) -> str:
    if entry["task"] == "file":
        return str(entry.get("name") or table_name(entry.get("path", "")))
    if entry["task"] == "reasoning_gym":
        return str(entry.get("name") or f"reasoning_gym/{entry.get('dataset')}")
    return str(entry["task"])


def table_name(path: str) -> str:
    """A file's without its suffix. That of a data set on the Hub may have a dot in it, as in NuminaMath-1.5."""
    place = Path(path)
    return place.stem if place.suffix[1:].isalpha() else place.name


def distance(tasks: str, benchmark: str, families: set[str]) -> int:
    """A place in `DISTANCES`. `families` are those of our own tasks among the benchmark's items."""
    trained = set(tasks.split(_SEPARATOR))
    if benchmark in trained or benchmark.rpartition("/")[0] in trained or (families and families <= trained):
        return TRAINED
    if not families:
        return DISTANCES.index("other benchmarks")
    is_alike = families <= _AUTOMATA and bool(trained & _AUTOMATA)
    return DISTANCES.index("same kind of task" if is_alike else "our other tasks")
