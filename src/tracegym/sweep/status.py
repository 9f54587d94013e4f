"""Where each cell, warm start and base model of a sweep stands."""

import signal
from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from tracegym.core.logs import last_rows
from tracegym.core.tables import aligned
from tracegym.sweep.state import Stage, State, Unit

Kind = Literal["base model", "warm start", "cell"]
_KINDS: dict[Stage, Kind] = {"base": "base model", "warm_eval": "warm start", "eval": "cell"}
_STOPPED_BY_A_SIGNAL = [str(128 + number) for number in (signal.SIGINT, signal.SIGUSR1, signal.SIGTERM)]


class Status(TypedDict):
    """A line of `tracegym sweep status --json`."""

    name: str
    kind: Kind
    state: str
    """Either "done", or the work that comes next and how it stands, as in "training failed"."""
    step: int | None
    max_steps: int | None
    reward: float | None
    """The last that was logged."""
    failure: str | None
    """When and why its training stopped itself, if it did. It is evaluated all the same."""
    log: str
    """That of the work that comes next, or, when all is done, of the first."""


def statuses(state: State, live: Mapping[Unit, str]) -> list[Status]:
    """`live` has a word, such as "running" or "pending", for each unit that a queue or this machine has in hand."""
    missing = set(state.missing())
    trainings = state.trainings()
    rows = []
    for evaluation in state.units:
        if evaluation.trains:
            continue
        training = trainings.get(evaluation)
        work = [training, evaluation] if training else [evaluation]
        current = next((unit for unit in work if unit in missing), None)
        metrics = last_rows(state.run(training).metrics) if training else []
        rows.append(
            Status(
                name=evaluation.name,
                kind=_KINDS[evaluation.stage],
                state=_describe(state, current, live) if current else "done",
                step=metrics[-1]["step"] if metrics else None,
                max_steps=int(training.goal) if training else None,
                reward=next((row["reward"] for row in reversed(metrics) if "reward" in row), None),
                failure=state.run(training).failure() if training else None,
                log=str(state.log(current or work[0])),
            )
        )
    return rows


def live_here(state: State) -> dict[Unit, str]:
    """The live units of a sweep that is running on this machine."""
    unended = [unit for unit in state.units if not state.exit_file(unit).exists()]
    return {unit: "running" if state.log(unit).exists() else "pending" for unit in unended}


def _describe(state: State, unit: Unit, live: Mapping[Unit, str]) -> str:
    work = "training" if unit.trains else "evaluation"
    return f"{work} {live.get(unit) or _ending(state, unit)}"


def _ending(state: State, unit: Unit) -> str:
    """How the last try at a unit that is neither done nor live ended."""
    if not state.log(unit).exists():
        return "not started"
    exit_file = state.exit_file(unit)
    status = exit_file.read_text(encoding="utf-8").strip() if exit_file.is_file() else None
    if status == "0":  # It reached an earlier goal.
        return "not started"
    return "stopped" if status in _STOPPED_BY_A_SIGNAL else "failed"


def status_table(rows: Sequence[Status]) -> str:
    lines = [["name", "state", "step", "reward", "log"]]
    for row in rows:
        step = f"{row['step'] or 0}/{row['max_steps']}" if row["max_steps"] else ""
        reward = "" if row["reward"] is None else f"{row['reward']:.3f}"
        state = f"{row['state']}, run failed" if row["failure"] else row["state"]
        lines.append([row["name"], state, step, reward, row["log"]])
    failures = [f"{row['name']} {row['failure']}." for row in rows if row["failure"]]
    return "\n".join([aligned(lines, left=len(lines[0])), *failures])
