"""Choose a part of a sweep: some of its models, with all that they need."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from tracegym.core.errors import UserError, unknown
from tracegym.sweep.state import State, Unit

_SHARE = re.compile(r"(\d+)/(\d+)")


def units_of_part(state: State, inputs: Mapping[Unit, Unit], part: Sequence[str]) -> set[Unit]:
    """Each word of `part` is a share such as `2/3`, or a name with wildcards. With none, it is the whole sweep.

    `inputs` has, for a unit that needs an adapter, the unit that trains it.
    """
    if not part:
        return set(state.units)
    chosen = {unit for word in part for unit in _named_by(word, state.units)}
    while needed := {inputs[unit] for unit in chosen if unit in inputs} - chosen:
        chosen |= needed
    models = {unit.model for unit in chosen}
    baselines = {unit for unit in state.units if unit.model in models and (unit.stage == "base" or unit.is_of_a_start)}
    evaluations = {unit for unit, training in state.trainings().items() if training in chosen}
    return chosen | baselines | evaluations


def _named_by(word: str, units: Sequence[Unit]) -> list[Unit]:
    if share := _SHARE.fullmatch(word.strip()):
        return _share_of_cells(units, int(share[1]), int(share[2]))
    named = [unit for unit in units if fnmatchcase(unit.name, word)]
    if not named:
        raise unknown("cell or warm start", word, dict.fromkeys(unit.name for unit in units))
    return named


def _share_of_cells(units: Sequence[Unit], number: int, shares: int) -> list[Unit]:
    """Cells are dealt out in the order of their names, which is the same on every machine."""
    cells = sorted((unit for unit in units if unit.stage == "train"), key=lambda unit: unit.name)
    if not 1 <= number <= shares:
        raise UserError(f"there is no part {number} of {shares}; they are numbered from 1")
    if shares > len(cells):
        raise UserError(f"the sweep has only {len(cells)} cells, so it cannot have {shares} parts")
    return cells[number - 1 :: shares]
