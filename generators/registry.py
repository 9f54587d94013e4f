"""Find a family by its name, an entry point or `module:Class`."""

import sys
from collections.abc import Mapping
from functools import cache

from tracegym.core.errors import UserError, brief, located, unknown
from tracegym.core.inputs import tidy_keys
from tracegym.core.made_of import MadeOf, code_of
from tracegym.core.modules import import_named
from tracegym.core.options import build
from tracegym.generators.fields import Unchecked
from tracegym.generators.task import Problem, Task

BUILT_IN = {
    "interval": "tracegym.generators.interval.task:Interval",
    "dfa": "tracegym.generators.automata.dfa:Dfa",
    "nfa": "tracegym.generators.automata.nfa:Nfa",
    "transducer": "tracegym.generators.automata.transducer:Transducer",
    "pushdown": "tracegym.generators.automata.pushdown:Pushdown",
    "semiautomaton": "tracegym.generators.automata.semiautomaton:Semiautomaton",
}


@cache
def families() -> dict[str, str]:
    """The name and `module:Class` of each family: ours, then those of the `tracegym.tasks` entry points."""
    from importlib.metadata import entry_points

    added = {point.name: point.value for point in entry_points(group="tracegym.tasks")}
    return BUILT_IN | {name: added[name] for name in sorted(added) if name not in BUILT_IN}


def _target(name: str) -> str:
    """The `module:Class` that a name stands for. The entry points come last, since reading them is slow."""
    if name.lower() in BUILT_IN:
        return BUILT_IN[name.lower()]
    if ":" in name:
        return name
    if name not in families():
        raise unknown("task", name, families())
    return families()[name]


def code_of_task(name: str) -> MadeOf:
    """It is empty for one of ours."""
    if name.lower() in BUILT_IN:
        return {}
    named = import_named(_target(name).partition(":")[0])
    return code_of(named, "task") | code_of(sys.modules[task_class(name).__module__], "task")


def task_class(name: str) -> type[Task]:
    target = _target(name)
    module, _, attribute = target.partition(":")
    try:
        found = getattr(import_named(module), attribute)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise UserError(f"cannot load task {name!r}: {error}") from None
    if not (isinstance(found, type) and issubclass(found, Task)):
        raise UserError(f"{target} is not a subclass of tracegym.generators.Task")
    return found


def task_name(task: Task) -> str:
    """The name under which records of this task can be loaded again."""
    target = f"{type(task).__module__}:{type(task).__qualname__}"
    registered = BUILT_IN if target in BUILT_IN.values() else families()
    for name, known in registered.items():
        if known == target:
            return name
    return target


def make_task(task: str, /, **knobs: object) -> Task:
    """A family with its knobs set and checked."""
    family = task_class(task)
    with located(task):
        return build(family, knobs, "knob")


def load_problem(task: str, data: Unchecked) -> Problem:
    """The problem that a record's `task` and `problem` fields describe."""
    if not isinstance(data, Mapping):
        raise UserError(f"a problem must be a JSON object, not {brief(data)}")
    if task in BUILT_IN:  # A user's family may have keys that differ by letter case.
        data = tidy_keys(data)
    return task_class(task).load(data)
