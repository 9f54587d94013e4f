"""How a unit's job is started, wherever it runs."""

import sys
from dataclasses import dataclass

from tracegym.core.configs import find_config
from tracegym.core.errors import UserError
from tracegym.core.runs import IN_A_SWEEP
from tracegym.sweep.grid import Sweep


@dataclass(frozen=True)
class Machines:
    """What one training job runs on."""

    nodes: int = 1
    gpus: int = 0
    """On each node."""
    python: str = sys.executable

    @property
    def processes_per_node(self) -> int:
        return max(self.gpus, 1)

    @property
    def processes(self) -> int:
        return self.nodes * self.processes_per_node


def wandb_environment(sweep: Sweep) -> dict[str, str]:
    variables = {}
    if sweep.wandb != "off":
        variables["WANDB_RUN_GROUP"] = sweep.name
    if sweep.wandb == "offline":
        variables["WANDB_MODE"] = "offline"
    return variables


def job_environment(sweep: Sweep) -> dict[str, str]:
    return wandb_environment(sweep) | {IN_A_SWEEP: "1"}


def needs_accelerate(sweep: Sweep, machines: Machines) -> bool:
    return machines.processes > 1 or bool(sweep.accelerate)


def accelerate_launch(sweep: Sweep, machines: Machines) -> list[str]:
    """The start of a training command of several processes, up to where the ranks and the port go."""
    counts = ["--num_machines", str(machines.nodes), "--num_processes", str(machines.processes)]
    return [machines.python, "-m", "accelerate.commands.launch", *_distribution(sweep), *counts]


def _distribution(sweep: Sweep) -> list[str]:
    if not sweep.accelerate:
        return ["--multi_gpu"]
    config = find_config(sweep.accelerate).resolve()
    if not config.is_file():
        raise UserError(f"accelerate: {sweep.accelerate} does not exist")
    return ["--config_file", str(config)]
