"""Which cells share a warm start, and what it is called. It keeps that name, and so its folder, in every later plan."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile

from tracegym.core.configs import read_config
from tracegym.sweep.checks import CheckedCell
from tracegym.sweep.grid import ARMS
from tracegym.sweep.labels import settings_key
from tracegym.sweep.state import State
from tracegym.train.config import COMPUTING_OPTIONS, Config, load_config


def by_warm_start(state: State, cells: Sequence[CheckedCell]) -> dict[str | None, list[CheckedCell]]:
    """The cells of one base model, by the name of their warm start. Those that have none are under None."""
    by_key = defaultdict(list)
    for cell in cells:
        by_key[_key(cell.config) if cell.config.warm_start else None].append(cell)
    for key, sharing in by_key.items():
        if key and key not in state.names:
            _take_over_older_key(state, key, sharing[0].config)

    # With one warm start for all, its name need not tell it from another.
    varied = _varied_axes(cells) if len(by_key) > 1 else []
    by_name = defaultdict(list)
    for key, sharing in by_key.items():
        name = state.name_for(key, _describe(sharing, varied)) if key else None
        for cell in sharing:
            by_name[_begun_from(state, cell) or name].append(cell)
    return by_name


def _key(config: Config) -> str:
    return settings_key("warm", config.warm_start_settings())


def _varied_axes(cells: Sequence[CheckedCell]) -> list[str]:
    return [axis for axis in cells[0].labels if len({cell.labels[axis] for cell in cells}) > 1]


def _describe(sharing: Sequence[CheckedCell], varied: Sequence[str]) -> str:
    """A warm start is named by the labels that its cells have in common, and that other cells lack."""
    unshared = _varied_axes(sharing)
    labels = [sharing[0].labels[axis] for axis in varied if axis not in unshared]
    if ARMS in unshared and ARMS in varied:  # That of the arms dfa-sft and dfa-step is warm_start-dfa.
        words = zip(*(cell.labels[ARMS].split("-") for cell in sharing), strict=False)
        labels = [alike[0] for alike in takewhile(lambda each: len(set(each)) == 1, words)] + labels
    return "-".join(["warm_start", *labels])


def _take_over_older_key(state: State, key: str, config: Config) -> None:
    """Version 0.1.0 left the precision out of a key. The config that it wrote for the warm start still shows it."""
    settings = {name: value for name, value in config.warm_start_settings().items() if name not in COMPUTING_OPTIONS}
    older_key = settings_key("warm", settings)
    if older_key not in state.names:
        return
    planned = state.config("warm", state.names[older_key])
    if planned.is_file() and _key(load_config(read_config(planned), config.processes)) == key:
        state.names[key] = state.names.pop(older_key)


def _begun_from(state: State, cell: CheckedCell) -> str | None:
    """A run that has begun stays with its warm start, even one of another precision, which 0.1.0 let it share."""
    start = cell.run.warm_start() if cell.run.exists() else None
    if start and start.path == state.run_folder("warm", start.path.name).resolve():
        return start.path.name
    return None
