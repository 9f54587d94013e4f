"""Find the levels of a task at which a model has something to learn, and the length that its replies need.

tracegym calibrate HuggingFaceTB/SmolLM3-3B dfa --reply answer --thinking_budget 4096
tracegym calibrate runs/a '{task: dfa, states: 4, reply: lines}' --levels 4 8 16 --reward trace_validity
"""

import sys
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

from tracegym.core.configs import parse_yaml
from tracegym.core.errors import UserError, located, require, say
from tracegym.core.field_help import describe_fields
from tracegym.core.files import write_records
from tracegym.core.flags import Flags, Parser
from tracegym.core.options import build, field_types
from tracegym.generators.entries import Entry, read_entries

if TYPE_CHECKING:
    from tracegym.planning.calibrate import LevelRecord

_FURTHER = "Further flags are the task's knobs, and those of `tracegym eval` for the engine and for sampling."
_OF_SAMPLING = (
    "max_tokens", "thinking_budget", "temperature", "top_p", "top_k", "min_p", "presence_penalty", "extra_body", "seed",
    "wording",
)  # fmt: skip


def main(argv: Sequence[str]) -> None:
    from tracegym.eval.config import EvalConfig
    from tracegym.eval.engines.engine import EngineOptions
    from tracegym.planning import advice
    from tracegym.planning.calibrate import CalibrateOptions, calibrate

    parser = Parser("calibrate", __doc__, f"{describe_fields(CalibrateOptions)}\n\n{_FURTHER}")
    parser.add_argument("model", metavar="MODEL_OR_RUN", help="a model's name or folder, a run, checkpoint or adapter")
    parser.add_argument("task", metavar="TASK", help="a name, or an entry as in a training config's tasks")
    parser.option("levels", "those to try, easiest first (default: double the scale, then seek the edge)", nargs="+")
    parser.option("json", "write JSON Lines, a level to a line", action="store_true")
    arguments, flags = parser.read_with_knobs(argv)
    require("eval", "scipy")
    options = build(CalibrateOptions, _taken(flags, field_types(CalibrateOptions)))
    for_the_engine = _taken(flags, [*field_types(EngineOptions).keys() - {"model"}, *_OF_SAMPLING])
    if of_eval := _taken(flags, field_types(EvalConfig)):
        raise UserError(f"{next(iter(of_eval))} is an option of eval, and not of calibrate")
    entry = _entry(arguments.task, arguments.levels) | flags

    def show(record: "LevelRecord") -> None:
        say(f"{advice.named(record['level'])}: {record['success']:.0%} of {record['replies']} replies succeed.")

    with redirect_stdout(sys.stderr):  # vLLM logs to standard output.
        calibration = calibrate(arguments.model, entry, options, for_the_engine, show)
    keys = advice.training_keys(calibration)
    if arguments.json:
        chosen = advice.levels_to_train(calibration)
        limit = keys.get("max_completion_length")
        advised = ({"train": each in chosen, "max_completion_length": limit} for each in calibration.levels)
        write_records(None, ({**each, **more} for each, more in zip(calibration.levels, advised, strict=True)))
    else:
        print(advice.level_table(calibration.levels), flush=True)
    for remark in advice.remarks(calibration):
        say(remark)
    if keys and not arguments.json:
        print(f"\n# To train with\n{advice.as_config(keys)}")


def _taken(flags: Flags, names: Iterable[str]) -> Flags:
    """They leave `flags`."""
    return {name: flags.pop(name) for name in names if name in flags}


def _entry(task: str, levels: Sequence[str] | None) -> Entry:
    with located("task"):
        entry, *others = read_entries(task)
        if others:
            raise UserError("name one at a time")
    with located("levels"):
        listed = [parse_yaml(word) for word in levels or ()]
    return entry | ({"levels": listed[0] if len(listed) == 1 else listed} if listed else {})
