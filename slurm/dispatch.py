"""Plan a sweep for a site, and send it to SLURM, or to this machine where there is none."""

import shutil
from collections.abc import Mapping, Sequence, Set
from pathlib import Path
from typing import TYPE_CHECKING

from tracegym.core.errors import UserError, located, require, say
from tracegym.core.files import write_text
from tracegym.core.jobs import Main
from tracegym.core.locks import locked
from tracegym.slurm.cluster import max_array_size
from tracegym.slurm.scripts import Scripts, scripts_folder
from tracegym.slurm.site import Site, read_site
from tracegym.slurm.submit import submission_script, submit
from tracegym.slurm.watch import refuse_live_jobs
from tracegym.sweep.grid import Sweep, read_sweep
from tracegym.sweep.parts import units_of_part
from tracegym.sweep.state import LOCK, Unit, read_state

if TYPE_CHECKING:
    from tracegym.sweep.plan import Plan


def dispatch(
    file: str,
    flags: Mapping[str, object],
    out: Path | None,
    main: Main,
    *,
    dry_run: bool,
    local: bool,
    part: Sequence[str] = (),
) -> bool:
    """Start what the sweep in `file` is missing. False means that it ran on this machine, and some of it failed.

    `main` takes the words of a `tracegym` command, for the jobs that run on this machine.
    """
    sweep = read_sweep(file, flags)
    site = read_site(sweep.site)
    out = out or Path("runs/sweeps", sweep.name)
    require("train", "trl", "torch")
    here = not dry_run and (local or not shutil.which("sbatch"))
    if here and site.nodes > 1:
        raise UserError(f"{sweep.site} asks for {site.nodes} nodes, which takes SLURM")

    read_state(out, new=True)  # Refuse a folder of other files before a lock is put in it.
    with locked(out / LOCK, out), located(file):
        plan = _plan(sweep, site, out, download=not dry_run)
        with located("--part"):
            units = units_of_part(plan.state, plan.inputs, part)
        if here:
            return _run_here(plan, units, site, main)
        _send_to_slurm(plan, units, site, dry_run=dry_run)
        return True


def _plan(sweep: Sweep, site: Site, out: Path, *, download: bool) -> "Plan":
    from tracegym.sweep.checks import check_with_downloads, present_items
    from tracegym.sweep.plan import make_plan

    state = read_state(out, new=True)
    plan = make_plan(sweep, state, site.machines.processes)
    state.array_size = state.array_size or site.max_array_size or max_array_size()
    if download:
        check_with_downloads(plan.cells, plan.evaluation)
    state.items = present_items(plan.evaluation, download=download)
    return plan


def _run_here(plan: "Plan", units: Set[Unit], site: Site, main: Main) -> bool:
    from tracegym.sweep.local import run_here

    refuse_live_jobs(plan.state)
    return run_here(plan, units, site.machines, main)


def _send_to_slurm(plan: "Plan", units: Set[Unit], site: Site, *, dry_run: bool) -> None:
    from tracegym.sweep.report import remove_outdated_reports

    state = plan.state
    scripts = Scripts(plan.sweep, state, site, plan.evaluation.tensor_parallel_size, plan.report_gpus())
    missing = [unit for unit in state.missing() if unit in units]
    _write(plan, scripts, missing)
    if dry_run:
        sound = f"All {len(plan.cells)} cells are sound."
        say(f"{sound} Nothing was submitted; the scripts are in {scripts_folder(state)}.")
        return
    remove_outdated_reports(state, missing)
    sent = submit(scripts, missing)
    say(
        f"Submitted {len(sent)} jobs, with the report after them; "
        f"{len(missing) - len(sent)} are live already, and {len(units) - len(missing)} are done. "
        f"To watch: tracegym sweep status {state.out}"
    )


def _write(plan: "Plan", scripts: Scripts, missing: list[Unit]) -> None:
    texts = scripts.texts()  # It may refuse the sweep, so it comes before any writing.
    texts[scripts_folder(plan.state) / "submit.sh"] = submission_script(scripts, missing)
    plan.write()
    for path, text in texts.items():
        write_text(path, text)
