"""A sweep keeps the wording that it began with, and asks all its models in one."""

from collections.abc import Iterable
from dataclasses import replace

from tracegym.core.errors import UserError
from tracegym.core.runs import Settings
from tracegym.core.wordings import LATEST_WORDING, wording_of
from tracegym.generators.entries import read_entries
from tracegym.sweep.grid import Sweep


def trained_in(sweep: Sweep, wording: int) -> Sweep:
    """For cells that name none."""
    return sweep if wording == LATEST_WORDING else replace(sweep, train={"wording": wording} | (sweep.train or {}))


def evaluated_as_trained(sweep: Sweep, of_cells: Iterable[int | None]) -> Sweep:
    """The base model is evaluated in a job of its own, which has no run to follow."""
    evaluation = sweep.eval or {}
    wordings = set(of_cells) - {None}
    if evaluation.get("wording") or wordings <= {LATEST_WORDING}:
        return sweep
    if len(wordings) > 1:
        raise UserError("eval: the cells differ in wording, so name the one in which they are all evaluated")
    return replace(sweep, eval=evaluation | {"wording": wordings.pop()})


def with_its_wording(cell: Settings, of_sweep: int) -> Settings:
    """A cell's config, which names a wording exactly if its prompts depend on one."""
    warm_start = cell.get("warm_start")
    taught = warm_start.get("tasks") if isinstance(warm_start, dict) else None
    tasks = [*read_entries(cell.get("tasks", "interval")), *(read_entries(taught) if taught else ())]
    return cell | {"wording": wording_of({"tasks": tasks, "wording": cell.get("wording") or of_sweep})}
