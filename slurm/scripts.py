"""The sbatch scripts: one for each job array, and one for the report."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tracegym.core.errors import UserError
from tracegym.slurm.arrays import REPORT, job_name, place_of, ranges
from tracegym.slurm.site import Site
from tracegym.sweep.grid import Sweep
from tracegym.sweep.launch import accelerate_launch, job_environment, needs_accelerate
from tracegym.sweep.state import STAGES, TRAINING_STAGES, Stage, State

_DEFAULT_THROTTLE = 16

_LOG = """mkdir -p "$(dirname "$log")"
exec >>"$log.log" 2>&1
rm -f "$log.exit"
echo "Job $SLURM_JOB_ID on $SLURM_JOB_NODELIST, after ${SLURM_RESTART_COUNT:-0} restarts, at $(date)"
"""
_TRAIN_STOP = """# Near the time limit or on preemption, this file asks the trainer to save and exit.
export TRACEGYM_STOP_FILE="$log.stop"
rm -f "$TRACEGYM_STOP_FILE"
trap 'stopped=1; touch "$TRACEGYM_STOP_FILE"' USR1 TERM
"""
_EVAL_STOP = """# Replies are stored as they arrive, so near the time limit or on preemption the work just ends.
trap 'stopped=1; kill "$work"' USR1 TERM
"""
_ENDING = """work=$!
while kill -0 "$work" 2>/dev/null; do wait "$work"; done  # A trapped signal ends a wait early.
wait "$work"
status=$?
echo "$status" >"$log.exit"

# Requeue after a signal, unless the job was cancelled, has been requeued already, or never gets anywhere.
if [[ $status != 0 && ( -n ${stopped:-} || $status == 143 ) && ${SLURM_RESTART_COUNT:-0} -lt 200 ]]; then
  job=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
  if [[ $(squeue -h -j "$job" -o %T) == RUNNING ]]; then scontrol requeue "$job"; fi
fi
exit "$status"
"""


def scripts_folder(state: State) -> Path:
    return state.out / "scripts"


def slurm_log(state: State) -> Path:
    """What jobs print before they open their own logs. It exists once the sweep has been submitted."""
    return state.out / "slurm.log"


@dataclass(frozen=True)
class Scripts:
    sweep: Sweep
    state: State
    site: Site
    eval_gpus: int
    report_gpus: int

    @property
    def throttle(self) -> int:
        """The most tasks of an array that run at once."""
        return self.sweep.parallel or _DEFAULT_THROTTLE

    def path(self, stage: str, part: int = 0) -> Path:
        name = f"{stage}-{part}" if part else stage
        return scripts_folder(self.state) / f"{name}.sbatch"

    def arrays(self) -> dict[tuple[Stage, int], dict[int, str]]:
        """For each stage and part, in the order in which they run, the units' names by index."""
        arrays: dict[tuple[Stage, int], dict[int, str]] = defaultdict(dict)
        for unit in sorted(self.state.units, key=lambda unit: (STAGES.index(unit.stage), unit.number)):
            place = place_of(self.state, unit)
            arrays[unit.stage, place.part][place.index] = unit.name
        return arrays

    def texts(self) -> dict[Path, str]:
        out = str(self.state.out)
        if not out.isprintable() or "\\" in out:
            raise UserError(
                "SLURM cannot write logs under a path with a backslash or a line break; choose another --out"
            )
        texts = {}
        for (stage, part), names in self.arrays().items():
            texts[self.path(stage, part)] = self._array_script(stage, part, names)
        texts[self.path(REPORT.stage)] = self._report_script()
        return texts

    def _array_script(self, stage: Stage, part: int, names: dict[int, str]) -> str:
        if stage in TRAINING_STAGES:
            site = self.site
            work = [_TRAIN_STOP, self._training_command() + _ENDING]
        else:
            site = self.site.for_evaluation(self.eval_gpus)
            work = [_EVAL_STOP, _tracegym(site, 'eval --config "$config"') + _ENDING]
        head = self._head(site, job_name(self.state, stage, part), [f"--array={ranges(names)}%{self.throttle}"])
        return "\n".join([head, _choice_of_unit(stage, names) + _LOG, self._setup(site), *work])

    def _report_script(self) -> str:
        site = self.site.for_report(self.report_gpus)
        head = self._head(site, job_name(self.state, REPORT.stage))
        log = 'log="$sweep/logs/report"\n' + _LOG
        return "\n".join([head, log, self._setup(site), _EVAL_STOP, _tracegym(site, 'sweep report "$sweep"') + _ENDING])

    def _head(self, site: Site, name: str, array_options: Sequence[str] = ()) -> str:
        settings = {
            "job-name": name,
            "partition": site.partition,
            "account": site.account,
            "qos": site.qos,
            "nodes": site.nodes,
            "ntasks-per-node": 1,
            "gres": site.gres(),
            "cpus-per-task": site.cpus,
            "mem": site.memory,
            "time": site.time,
            "signal": f"B:USR1@{site.warning_seconds()}",
            "output": str(slurm_log(self.state)).replace("%", "%%"),
            "open-mode": "append",
        }
        options = [_option(name, value) for name, value in settings.items() if value]
        options += ["--requeue", *array_options, *(site.sbatch or [])]
        return _lines(
            "#!/bin/bash",
            *(f"#SBATCH {option}" for option in options),
            "",
            f"sweep={shlex.quote(str(self.state.out))}",
            f"cd {shlex.quote(str(Path.cwd()))} || exit",
        )

    def _setup(self, site: Site) -> str:
        exports = [f"export {name}={shlex.quote(value)}" for name, value in job_environment(self.sweep).items()]
        return _lines("# The site's set-up.", *(site.setup or []), *exports)

    def _training_command(self) -> str:
        site = self.site
        srun = "srun --export=ALL"  # After `sbatch --export=NONE`, it would drop all that the set-up has exported.
        if site.cpus:
            srun += f" --cpus-per-task={site.cpus}"
        if not needs_accelerate(self.sweep, site.machines):
            return f"{srun} " + _tracegym(site, 'train --config "$config"')
        return _lines(
            'head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)',
            "port=$((10000 + SLURM_JOB_ID % 20000))  # Another job may share the node.",
            f"launch=({shlex.join(accelerate_launch(self.sweep, site.machines))}",
            '  --main_process_ip "$head" --main_process_port "$port")',
            "# The single quotes leave SLURM_NODEID for each node to expand.",
            f"{srun} --kill-on-bad-exit=1 --wait=60 bash -c \\",
            """  'exec "${@:2}" --machine_rank "$SLURM_NODEID" -m tracegym.train.grpo --config "$1"' \\""",
            '  _ "$config" "${launch[@]}" &',
        )


def _choice_of_unit(stage: Stage, names: dict[int, str]) -> str:
    """The lines by which a task of an array finds its unit's config and log."""
    return _lines(
        "names=(",
        *(f"  [{index}]={shlex.quote(name)}" for index, name in names.items()),
        ")",
        "name=${names[$SLURM_ARRAY_TASK_ID]}",
        f'config="$sweep/configs/{stage}/$name.yaml"',
        f'log="$sweep/logs/{stage}/$name"',
    )


def _tracegym(site: Site, arguments: str) -> str:
    """A command of ours. It runs in the background, so that the script can act on a signal meanwhile."""
    return f"{shlex.quote(site.machines.python)} -m tracegym {arguments} &\n"


def _option(name: str, value: object) -> str:
    """sbatch reads these lines itself. It expands nothing, and takes double quotes and backslashes."""
    text = str(value)
    if shlex.quote(text) != text:
        escaped = text.replace("\\", "\\\\").replace('"', '\\"')
        text = f'"{escaped}"'
    return f"--{name}={text}"


def _lines(*lines: str) -> str:
    return "".join(f"{line}\n" for line in lines)
