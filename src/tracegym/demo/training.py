"""Train a demo's warm start, and then some of its runs side by side, each in a process of its own."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tracegym.core.configs import read_config
from tracegym.core.errors import UserError
from tracegym.core.jobs import Command
from tracegym.core.logs import read_log
from tracegym.core.pool import Pool
from tracegym.core.progress import progress
from tracegym.core.runs import IN_A_SWEEP, RunFolder, Settings
from tracegym.demo.recipes import WARM_START, Recipe

_MOST_THREADS = 8


@dataclass(frozen=True)
class _Job:
    folder: RunFolder
    flags: Sequence[str]
    log: Path


def train(
    recipe: Recipe,
    rewards: Sequence[str],
    options: Mapping[str, object],
    out: Path,
    cores: int,
    meanwhile: Callable[[], None] = lambda: None,
) -> dict[str, RunFolder]:
    """`options` replace those of the recipe's config. `meanwhile` is called now and then. Return each reward's run."""
    config: Settings = read_config(recipe.config_file) | dict(options)
    warm_start = RunFolder(out.resolve() / WARM_START)
    shared = ["--config", recipe.config_file, "--warm_start.output_dir", str(warm_start.path)]
    for name, value in options.items():
        shared += [f"--{name}", str(value)]
    jobs = {}
    for reward in rewards:
        own = ["--rewards", reward, *recipe.runs[reward], "--output_dir", str(out / reward)]
        jobs[reward] = _Job(RunFolder(out / reward), [*shared, *own], out / "logs" / f"{reward}.log")

    if not warm_start.is_finished():
        flags_of_any_run = next(iter(jobs.values())).flags
        job = _Job(warm_start, [*flags_of_any_run, "--warm_start_only", "true"], out / "logs" / f"{WARM_START}.log")
        _run_all([job], "warm start", config["warm_start"]["max_steps"], cores)
    _run_all(list(jobs.values()), " and ".join(rewards), config["max_steps"], cores, meanwhile)
    return {reward: job.folder for reward, job in jobs.items()}


def _run_all(
    jobs: Sequence[_Job], label: str, steps: int, cores: int, meanwhile: Callable[[], None] = lambda: None
) -> None:
    threads = min(max(cores // len(jobs), 1), _MOST_THREADS)
    environment = {"OMP_NUM_THREADS": str(threads)} | dict(os.environ) | {IN_A_SWEEP: "1"}

    def command_for(job: _Job, slot: int) -> Command:
        return Command([sys.executable, "-m", "tracegym", "train", *job.flags], environment, job.log)

    with (
        progress(desc=label, total=steps * len(jobs), initial=_steps_taken(jobs), unit="step", smoothing=0.05) as bar,
        Pool(len(jobs), command_for, pause=1) as pool,
    ):

        def show_progress() -> None:
            bar.update(max(_steps_taken(jobs) - bar.n, 0))
            meanwhile()

        for job, status in pool.run(jobs, show_progress):
            if status:
                raise _failure(job, status)


def _steps_taken(jobs: Sequence[_Job]) -> int:
    logs = [read_log(job.folder.metrics) for job in jobs]
    return sum(int(rows[-1]["step"]) for rows in logs if rows)


def _failure(job: _Job, status: int) -> UserError:
    last_line = job.log.read_text(errors="replace").strip().rpartition("\n")[2]
    cause = last_line.removeprefix("tracegym: error: ").replace("choose another folder", "choose another --out")
    return UserError(f"the {job.folder.path.name} run ended with status {status}: {cause} (see {job.log})")
