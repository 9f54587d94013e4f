"""See which of a sweep's jobs are live, and cancel them."""

import os
import re
from dataclasses import dataclass

from tracegym.core.errors import UserError
from tracegym.core.locks import is_locked
from tracegym.slurm.arrays import Place, place_of, sweep_mark
from tracegym.slurm.cluster import PATIENT_SECONDS, slurm
from tracegym.slurm.scripts import scripts_folder, slurm_log
from tracegym.sweep.state import LOCK, State
from tracegym.sweep.status import Status, live_here, statuses

_ENDED = ("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "TIMEOUT")
_BRIEF_SECONDS = 3


@dataclass(frozen=True)
class Job:
    id: str
    """For a task of an array, the array's."""
    state: str
    """As squeue words it."""


LiveJobs = dict[Place, Job]


def live_jobs(state: State, timeout: float = PATIENT_SECONDS) -> LiveJobs:
    options = ["--noheader", "--array", "--all", f"--user={os.getuid()}", "--format=%F %K %T %j"]
    our_name = re.compile(rf"(?P<stage>.*)\.(?P<part>\d+)\.{sweep_mark(state)}")
    live = {}
    for line in slurm("squeue", *options, timeout=timeout).splitlines():
        job_id, index, job_state, name = line.split(" ", 3)
        ours = our_name.fullmatch(name)
        if ours and job_state not in _ENDED:
            place = Place(ours["stage"], int(ours["part"]), int(index) if index.isdigit() else 0)
            live[place] = Job(job_id, job_state)
    return live


def live_jobs_if_any(state: State) -> LiveJobs:
    """SLURM is asked only if the sweep has been there, or its scripts may have been submitted by hand."""
    if slurm_log(state).exists():
        return live_jobs(state)
    if not scripts_folder(state).exists():
        return {}
    try:
        return live_jobs(state, _BRIEF_SECONDS)
    except UserError:  # A dry run writes scripts on a machine without SLURM too.
        return {}


def refuse_live_jobs(state: State) -> None:
    if live_jobs_if_any(state):
        raise UserError(f"the sweep has live jobs on SLURM; wait, or run: tracegym sweep cancel {state.out}")


def current_statuses(state: State) -> list[Status]:
    """Where the sweep stands, whether it runs on SLURM, on this machine, or not at all."""
    jobs = live_jobs_if_any(state)
    live = live_here(state) if is_locked(state.out / LOCK) else {}
    for unit in state.units:
        if job := jobs.get(place_of(state, unit)):
            live[unit] = "running" if job.state == "COMPLETING" else job.state.lower()
    return statuses(state, live)


def cancel(state: State) -> int:
    """Return how many jobs there were. The latest go first, so that none is started by the end of another."""
    if is_locked(state.out / LOCK):
        raise UserError("the sweep is running in a terminal on this machine; stop it there with Ctrl-C")
    jobs = live_jobs_if_any(state)
    for job_id in sorted({job.id for job in jobs.values()}, key=int, reverse=True):
        slurm("scancel", "--quiet", job_id)
    return len(jobs)
