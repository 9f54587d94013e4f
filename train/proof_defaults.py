"""The defaults of a config that rewards proofs: the deep interval sampler, and corrections.

On planted chains, a policy that lacks the composition table earns most of the reward.
"""

from collections.abc import Mapping
from typing import Any, Literal

from tracegym.core.errors import UserError, located
from tracegym.core.inputs import tidy_keys
from tracegym.core.options import convert
from tracegym.core.runs import RunFolder, Settings
from tracegym.core.settings import overridden
from tracegym.generators.entries import Entry, read_entries
from tracegym.train.rollouts.ladders import read_ladders
from tracegym.train.rollouts.options import OFF, ON, read_weights, rewards_proofs

Sampler = Literal["planted", "deep"]


def is_for_proofs(values: Mapping[str, Any]) -> bool:
    if "rewards" not in values or str(values.get("method")).strip().lower() == "sft":
        return False
    with located("rewards"):
        return rewards_proofs(read_weights(values["rewards"]))


def with_proof_defaults(values: Mapping[str, Any]) -> Mapping[str, Any]:
    """A run that has begun goes on as it was."""
    if not is_for_proofs(values):
        return values
    deep = with_sampler(values, "deep")
    run = RunFolder(str(values.get("output_dir")))
    if not run.exists():
        return deep
    begun = run.info()["settings"]
    with located("tasks"):
        began_deep = [ladder.settings() for ladder in read_ladders(deep["tasks"])] == begun["tasks"]
    kept = {"corrections": "none"} if "corrections" not in begun and values.get("corrections") is None else {}
    return {**(deep if began_deep else values), **kept}


def without_proof_defaults(values: Mapping[str, Any]) -> Settings:
    """For the cells of a sweep that began before there were any."""
    if not is_for_proofs(values):
        return dict(values)
    return with_sampler(values, "planted") | {"corrections": values.get("corrections") or "none"}


def with_sampler(values: Mapping[str, Any], sampler: Sampler) -> Settings:
    """The sampler is named for each interval task that has none, if its other knobs allow. So for the warm start's."""
    with located("tasks"):
        changes = {"tasks": _named(values.get("tasks", "interval"), sampler)}
    warm_start = values.get("warm_start")
    with located("warm_start"):
        if warm_start not in (*OFF, *ON) and (taught := tidy_keys(convert(warm_start, dict)).get("tasks")):
            changes["warm_start.tasks"] = _named(taught, sampler)
    return overridden(values, changes)


def _named(tasks: object, sampler: Sampler) -> list[Entry]:
    return [entry | {"sampler": sampler} if _can_take(entry, sampler) else entry for entry in read_entries(tasks)]


def _can_take(entry: Entry, sampler: Sampler) -> bool:
    if str(entry["task"]).strip().lower() != "interval" or "sampler" in entry:
        return False
    try:
        levels = convert(entry.get("levels") or [], list)
        read_ladders([entry | {"sampler": sampler}])
    except UserError:
        return False
    return not any(isinstance(level, dict) and "sampler" in level for level in levels)
