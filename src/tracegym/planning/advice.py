"""What a calibration shows, and the keys to train with."""

import json
import math
from collections.abc import Iterator, Sequence

from tracegym.core import strict_yaml
from tracegym.core.options import convert, field_types
from tracegym.core.runs import Settings
from tracegym.core.tables import aligned
from tracegym.core.thinking import CLOSING_TOKENS
from tracegym.generators.entries import Entry
from tracegym.generators.registry import task_class
from tracegym.planning.calibrate import Calibration, LevelRecord
from tracegym.rewards.scores import PROOF_REWARDS
from tracegym.train.rollouts.dataset_tasks import is_dataset

_MASTERED = 0.9
_SOME_SIGNAL = 0.2
_OFTEN = 0.1
_HEADROOM = 1.25
_RATES = ("success", "chance", "signal", "unread", "truncated")


def named(level: Entry) -> str:
    return ", ".join(f"{knob} {value}" for knob, value in level.items()) or "these items"


def level_table(levels: Sequence[LevelRecord]) -> str:
    rows = [["level", *_RATES, "tokens", "longest"]]
    for each in levels:
        rates = [f"{each[rate]:.0%}" for rate in _RATES]  # type: ignore[literal-required]
        rows.append([named(each["level"]), *rates, str(each["median_tokens"]), str(each["longest_tokens"])])
    return aligned(rows)


def levels_to_train(calibration: Calibration) -> list[LevelRecord]:
    """From the last that the model has mastered, which keeps it from forgetting, to the last that beats chance.

    The first level that failed joins them if they have little signal, or if part credit gives it some of its own.
    """
    passed = [each for each in calibration.levels if each["above_chance"]]
    mastered = next((place for place, each in enumerate(passed) if each["success"] < _MASTERED), len(passed))
    chosen = passed[max(mastered - 1, 0) :]
    is_flat = bool(chosen) and max(each["signal"] for each in chosen) < _SOME_SIGNAL
    for failed in calibration.levels[len(passed) :][:1]:
        if is_flat or (calibration.reward in PROOF_REWARDS and failed["signal"] >= _SOME_SIGNAL):
            chosen.append(failed)
    return chosen


def training_keys(calibration: Calibration) -> Settings:
    """Empty if no level is worth training on."""
    if not (chosen := levels_to_train(calibration)):
        return {}
    entry, sampling = calibration.entry, calibration.sampling
    scale = ""
    if not is_dataset(entry["task"]):
        family = task_class(entry["task"])
        scale, types = family.scale, field_types(family)
        entry = {name: convert(value, types.get(name)) for name, value in entry.items()}  # Flags come as text.
    levels = [each["level"][scale] if list(each["level"]) == [scale] else each["level"] for each in chosen]
    needed = max(each["needed_tokens"] for each in chosen)
    budget = sampling.thinking_budget or 0
    limit = budget + CLOSING_TOKENS * bool(budget) + _HEADROOM * (needed - budget)
    keys = {
        "tasks": [entry | ({"levels": levels} if any(levels) else {})],
        "rewards": {calibration.reward: 1},
        "temperature": None if sampling.temperature == 1 else sampling.temperature,
        "top_p": None if sampling.top_p == 1 else sampling.top_p,
        "top_k": sampling.top_k,
        "min_p": sampling.min_p,
        "max_completion_length": 8 * math.ceil(limit / 8),
        "thinking_budget": budget,
    }
    return {name: value for name, value in keys.items() if value}


def as_config(keys: Settings) -> str:
    """A line for each key, to paste."""
    return "\n".join(f"{name}: {_on_one_line(value)}" for name, value in keys.items())


def _on_one_line(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_on_one_line(each)}" for name, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_on_one_line, value)) + "]"
    is_plain = isinstance(value, str) and value.isidentifier() and strict_yaml.dump([value]) == f"- {value}\n"
    return str(value) if is_plain else json.dumps(value)


def remarks(calibration: Calibration) -> Iterator[str]:
    """Where the climb ended, and whatever other than the task may have ended it."""
    passed = [each for each in calibration.levels if each["above_chance"]]
    failed = calibration.levels[len(passed) :]
    edge = failed[0] if failed else passed[-1]
    level = named(edge["level"])
    if failed:
        how = "is no better than chance" if edge["success"] else "never succeeds"
        yield f"The model {how} at {level}." if passed else f"The model {how} even at {level}."
    elif calibration.out_of_room:
        yield f"The model still succeeds at {level}. Beyond it, the prompts leave no room for max_tokens."
    elif edge["success"] >= _MASTERED:
        yield f"The model has mastered even {level}. Make the task harder, by its levels or another knob."
    if edge["truncated"] >= _OFTEN:
        limit = calibration.sampling.max_tokens
        yield f"There, {edge['truncated']:.0%} of replies were cut off at {limit} tokens. Try a larger --max_tokens."
    if edge["unread"] >= _OFTEN:
        yield f"There, {edge['unread']:.0%} of replies had no answer that could be read."
    if not levels_to_train(calibration):
        yield "Give it easier knobs or another reply format, or train a warm start and calibrate that."
    elif not passed:
        yield "Some replies get further than others, so the reward has signal all the same."
