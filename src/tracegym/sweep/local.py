"""Run a sweep on this machine, each job as soon as its input is ready, and then report."""

import os
import sys
from collections.abc import Set
from dataclasses import dataclass

from tracegym.core.errors import say, warn
from tracegym.core.jobs import Command, Main
from tracegym.core.pool import Pool, free_port, import_once
from tracegym.core.progress import progress
from tracegym.models.hardware import device_type, why_no_vllm
from tracegym.sweep.launch import Machines, accelerate_launch, job_environment, needs_accelerate, wandb_environment
from tracegym.sweep.plan import Plan
from tracegym.sweep.report import remove_outdated_reports, report
from tracegym.sweep.state import STAGES, Unit

_SLOW_IMPORTS = ("tracegym.train.preload", "tracegym.eval.evaluate", "tracegym.eval.engines.transformers_engine")


def run_here(plan: Plan, units: Set[Unit], machines: Machines, main: Main) -> bool:
    """Do those units that are missing, and say whether all went well. `main` takes a `tracegym` command's words."""
    plan.write()
    plan.reopen_failed_runs()
    state = plan.state
    missing = [unit for unit in state.missing() if unit in units]
    missing.sort(key=lambda unit: STAGES.index(unit.stage))
    remove_outdated_reports(state, missing)
    say(f"Running {len(missing)} jobs on this machine. Their logs are in {state.out / 'logs'}.")
    import_once(_SLOW_IMPORTS)
    runner = _Runner(plan, machines, min(_slots(plan, machines), len(missing)), main if _can_fork() else None)
    with progress(total=len(missing), unit="job") as bar, Pool(runner.slots, runner.command) as pool:
        for unit, status in pool.run(missing, inputs=plan.inputs):
            if status != 0:
                warn(f"{unit.stage} of {unit.name} failed; see {state.log(unit)}")
            bar.update()
    os.environ.update(wandb_environment(plan.sweep))
    return report(state, asked={unit.name for unit in units})


def _slots(plan: Plan, machines: Machines) -> int:
    """Unless the sweep says, as many jobs as there are GPUs for."""
    return plan.sweep.parallel or max(len(_visible_gpus()) // _gpus_of_a_job(plan, machines), 1)


def _gpus_of_a_job(plan: Plan, machines: Machines) -> int:
    return max(machines.processes_per_node, plan.evaluation.tensor_parallel_size)


def _visible_gpus() -> list[str]:
    import torch

    count = torch.cuda.device_count()
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    return listed.split(",")[:count] if listed else [str(number) for number in range(count)]


def _can_fork() -> bool:
    """Forking spares each job its imports. Neither a GPU's driver nor macOS allows it, and vLLM is imported apart."""
    return sys.platform == "linux" and device_type() == "cpu" and why_no_vllm() is not None


@dataclass(frozen=True)
class _Runner:
    plan: Plan
    machines: Machines
    slots: int
    main: Main | None

    def command(self, unit: Unit, slot: int) -> Command:
        sweep = self.plan.sweep
        state = self.plan.state
        environment = dict(os.environ) | job_environment(sweep)
        if self.slots > 1:
            environment |= self._share_of_machine(slot)
        config = ["--config", str(state.config(unit.stage, unit.name))]
        words = ["train" if unit.trains else "eval", *config]
        main = None
        if unit.trains and needs_accelerate(sweep, self.machines):
            launch = [*accelerate_launch(sweep, self.machines), "--main_process_port", str(free_port())]
            words = [*launch, "-m", "tracegym.train.grpo", *config]
        elif self.main:
            main = self.main
        else:
            words = [sys.executable, "-m", "tracegym", *words]
        return Command(words, environment, state.log(unit), state.exit_file(unit), main)

    def _share_of_machine(self, slot: int) -> dict[str, str]:
        """Jobs that run side by side share out the cores and the GPUs. With too few GPUs, several get the same."""
        import torch

        threads = max(torch.get_num_threads() // self.slots, 1)
        share = {"OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", str(threads))}
        if visible := _visible_gpus():
            each = _gpus_of_a_job(self.plan, self.machines)
            gpus = dict.fromkeys(visible[place % len(visible)] for place in range(slot * each, (slot + 1) * each))
            share["CUDA_VISIBLE_DEVICES"] = ",".join(gpus)
        return share
