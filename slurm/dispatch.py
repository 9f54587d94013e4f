"""Plan a sweep for a site, and send it to SLURM, or to this machine where there is none."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tracegym.core.errors import UserError, located, require, say, warn
from tracegym.core.files import write_text
from tracegym.core.jobs import Main
from tracegym.core.locks import locked
from tracegym.slurm.cluster import answers, max_array_size
from tracegym.slurm.scripts import Scripts, scripts_folder
from tracegym.slurm.site import Site, read_site
from tracegym.slurm.submit import submission_script, submit, try_out
from tracegym.slurm.watch import refuse_live_jobs
from tracegym.sweep.grid import Sweep, read_sweep
from tracegym.sweep.parts import units_of_part
from tracegym.sweep.state import LOCK, Unit, read_state

if TYPE_CHECKING:
    from tracegym.sweep.forecast import Forecast
    from tracegym.sweep.plan import Plan


def dispatch(
    file: str,
    flags: Mapping[str, object],
    out: Path | None,
    main: Main,
    *,
    dry_run: bool,
    local: bool,
    offline: bool = False,
    part: Sequence[str] = (),
) -> bool:
    """Start what the sweep in `file` is missing. False means that it ran on this machine, and some of it failed.

    `main` takes the words of a `tracegym` command, for the jobs that run on this machine.
    """
    if offline and not dry_run:
        raise UserError("--offline leaves checks out, so it is only for --dry-run")
    sweep = read_sweep(file, flags)
    site = read_site(sweep.site)
    out = out or Path("runs/sweeps", sweep.name)
    require("train", "trl", "torch")
    here = local or not shutil.which("sbatch")
    if here and site.nodes > 1 and (local or not dry_run):
        raise UserError(f"{sweep.site} asks for {site.nodes} nodes, which takes SLURM")

    read_state(out, new=True)  # Refuse a folder of other files before a lock is put in it.
    with locked(out / LOCK, out), located(file):
        plan = _plan(sweep, site, out, here=here)
        with located("--part"):
            units = units_of_part(plan.state, plan.inputs, part)
        forecast = None if offline else _forecast(plan, site, here=here)
        plan.state.items = forecast.items() if forecast else _items_without_downloads(plan)
        missing = [unit for unit in plan.missing() if unit in units]
        if forecast:
            forecast.check_memory(missing, strict=dry_run)
        if here and not offline:
            refuse_live_jobs(plan.state)
        if here and not dry_run:
            from tracegym.sweep.local import run_here

            return run_here(plan, units, site.machines, main)
        scripts = Scripts(sweep, plan.state, site, plan.evaluation.tensor_parallel_size, plan.report_gpus())
        _write(plan, scripts, missing)
        if dry_run:
            _end_dry_run(plan, scripts, forecast, missing, local=local)
        else:
            plan.reopen_failed_runs()
            _submit(scripts, missing, done=len(units) - len(missing))
        return True


def _plan(sweep: Sweep, site: Site, out: Path, *, here: bool) -> "Plan":
    """With the checks that need no download."""
    from tracegym.sweep.checks import evaluated_steps
    from tracegym.sweep.plan import make_plan

    state = read_state(out, new=True)
    plan = make_plan(sweep, state, site.machines.processes)
    state.array_size = state.array_size or site.max_array_size or max_array_size()
    for cell in plan.cells:
        evaluated_steps(cell, plan.evaluation)
    wanted = plan.evaluation.tensor_parallel_size
    if not here and 0 < site.for_evaluation(wanted).gpus < wanted:
        raise UserError(f"eval: tensor_parallel_size is {wanted}; in {sweep.site}, set eval to {{gpus: {wanted}}}")
    return plan


def _forecast(plan: "Plan", site: Site, *, here: bool) -> "Forecast":
    from tracegym.planning.work import Machine
    from tracegym.sweep.forecast import forecast

    uses_vllm = any(cell.config.grpo["use_vllm"] for cell in plan.cells)
    training = Machine(site.device(here=here, needs_a_gpu=uses_vllm), site.train_rate)
    own = site if here else site.for_evaluation(plan.evaluation.tensor_parallel_size)
    evaluation = Machine(own.device(here=here, needs_a_gpu=uses_vllm and not site.gpus), own.eval_rate)
    return forecast(plan, training, evaluation)


def _items_without_downloads(plan: "Plan") -> dict[str, str]:
    from tracegym.sweep.checks import items_in_local_files

    return items_in_local_files(plan.evaluation)


def _end_dry_run(
    plan: "Plan", scripts: Scripts, forecast: "Forecast | None", missing: list[Unit], *, local: bool
) -> None:
    cells = f"All {len(plan.cells)} cells"
    written = f"Nothing was submitted; the scripts are in {scripts_folder(plan.state)}."
    if not forecast:
        say(f"{cells} can be read, but no model or benchmark was looked at, so submission may refuse them. {written}")
        return
    if not local and answers():
        try_out(scripts)
    elif not local and (plan.sweep.site or shutil.which("sbatch")):
        warn("no SLURM cluster answers here, so none has checked the scripts")
    print("\n".join(forecast.describe(missing)), flush=True)
    say(f"{cells} are sound. {written}")


def _submit(scripts: Scripts, missing: list[Unit], done: int) -> None:
    from tracegym.sweep.report import remove_outdated_reports

    remove_outdated_reports(scripts.state, missing)
    sent = submit(scripts, missing)
    say(
        f"Submitted {len(sent)} jobs, with the report after them; "
        f"{len(missing) - len(sent)} are live already, and {done} are done. "
        f"To watch: tracegym sweep status {scripts.state.out}"
    )


def _write(plan: "Plan", scripts: Scripts, missing: list[Unit]) -> None:
    texts = scripts.texts()  # It may refuse the sweep, so it comes before any writing.
    texts[scripts_folder(plan.state) / "submit.sh"] = submission_script(scripts, missing)
    plan.write()
    for path, text in texts.items():
        write_text(path, text)
