"""The collector's state in a checkpoint, and in those of earlier versions."""

import math
from pathlib import Path
from typing import cast

from transformers import TrainingArguments

from tracegym.core.files import check_format, read_json, write_json
from tracegym.core.logs import read_log
from tracegym.core.runs import RunFolder
from tracegym.train.monitoring.failure import FailureWatch
from tracegym.train.monitoring.health import Health
from tracegym.train.rollouts.collector import CollectorState
from tracegym.train.rollouts.curriculum import Standing

STATE_FILE = "collector.json"
OLD_CURRICULUM_FILE = "curriculum.json"
_OLD_HINTS_FILE = "hints.json"
_FORMAT = 1


def _problem_count(args: TrainingArguments, steps: int) -> int:
    """How many problems so many steps draw, in a run of 0.2.0 or before."""
    batches = steps * args.gradient_accumulation_steps / (args.steps_per_generation * args.num_iterations)
    return int(math.ceil(batches) * args.generation_batch_size // args.num_generations)


def write_state(checkpoint: Path, state: CollectorState) -> None:
    write_json(checkpoint / STATE_FILE, {"format_version": _FORMAT, **state})


def read_state(run: RunFolder, args: TrainingArguments) -> CollectorState | None:
    """That of the last checkpoint, if there is one."""
    step = max(run.checkpoints(), default=None)
    if step is None:
        return None
    file = run.checkpoint(step) / STATE_FILE
    if not file.exists():
        return _migrated(run, step, args)
    state = read_json(file)
    check_format(file, state, _FORMAT)
    return cast(CollectorState, state)


def _migrated(run: RunFolder, step: int, args: TrainingArguments) -> CollectorState:
    """Up to 0.2.0, a checkpoint had the curriculum and the hints. The rest follows from its step and the metrics."""
    health = Health()
    for row in read_log(run.metrics):
        if "loss" in row and row["step"] <= step:
            health.warnings(row)
    tasks = read_json(run.checkpoint(step) / OLD_CURRICULUM_FILE)["tasks"]
    hints = run.checkpoint(step) / _OLD_HINTS_FILE
    return CollectorState(
        next_problem=_problem_count(args, step),
        curriculum=[Standing(level=task["level"], recent=[]) for task in tasks],
        hints=read_json(hints) if hints.exists() else {},
        health=health.state,
        failure=FailureWatch().state,
    )
