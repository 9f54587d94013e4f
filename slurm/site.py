"""What a cluster asks of a job. These settings live in a file of their own, apart from the science."""

import dataclasses
import re
import sys
from dataclasses import dataclass

from tracegym.core.errors import UserError, brief, located
from tracegym.core.inputs import tidy_keys
from tracegym.core.options import build, check_fields, knob
from tracegym.core.runs import Settings
from tracegym.core.settings import read_settings
from tracegym.models.devices import Device, cpu, gpu, gpu_here
from tracegym.sweep.launch import Machines

_TIME = re.compile(r"(?:(?P<days>\d+)-)?(?P<clock>\d+(?::\d+){0,2})")
_MEMORY = re.compile(r"(\d+)([KMGT]?)B?", re.IGNORECASE)
_MINUTE = 60
_HOUR = 60 * _MINUTE
_DAY = 24 * _HOUR
_LONGEST_DEFAULT_WARNING = 10 * _MINUTE


@dataclass(frozen=True, kw_only=True)
class Site:
    partition: str | None = knob(None, "sbatch's --partition")
    account: str | None = knob(None, "its --account")
    qos: str | None = knob(None, "its --qos")
    nodes: int = knob(1, "nodes for each training job", low=1)
    gpus: int = knob(0, "GPUs on each node, and so training processes", low=0)
    gpu_type: str | None = knob(None, "as in --gres=gpu:TYPE:N")
    gpu_memory: float | None = knob(None, "GiB on each GPU; unset, as gpu_type suggests, or else 80", low=1)
    train_rate: float | None = knob(None, "measured tokens a second on each GPU, for a dry run's hours", low=0.001)
    eval_rate: float | None = knob(None, "the same in evaluation", low=0.001)
    cpus: int | None = knob(None, "CPU cores on each node", low=1)
    memory: str | None = knob(None, "memory on each node, such as 64G")
    time: str = knob("24:00:00", "the time limit; a job that nears it saves and requeues itself")
    warning: int | None = knob(
        None, "seconds before that limit to begin saving; unset, a quarter of it, up to 600", low=1, high=65535
    )
    sbatch: list[str] | None = knob(None, "a list of further sbatch options")
    setup: list[str] | None = knob(None, "shell lines to run first, such as module load")
    python: str | None = knob(None, "the interpreter on the nodes; unset, the one that submits")
    max_array_size: int | None = knob(None, "unset, the cluster's MaxArraySize", low=1)
    eval: Settings | None = knob(None, "what differs for evaluation jobs, which take one node and at most one GPU")
    report: Settings | None = knob(None, "what differs from those for the report, which takes no GPU")

    def __post_init__(self) -> None:
        for name in ("sbatch", "setup"):
            with located(name):
                object.__setattr__(self, name, _as_lines(getattr(self, name)))
        check_fields(self)
        for text in (self.partition, self.account, self.qos, self.gpu_type, self.memory, *(self.sbatch or [])):
            if text and not text.isprintable():
                raise UserError(f"an sbatch option must be one line, not {brief(text)}")
        if self.warning_seconds() >= _seconds(self.time):
            raise UserError("warning: it must be shorter than time, or every job would requeue at once")

    @property
    def machines(self) -> Machines:
        return Machines(self.nodes, self.gpus, self.python or sys.executable)

    def device(self, *, here: bool, needs_a_gpu: bool = False) -> Device:
        """What its jobs are planned for. `here` says that they would run on this machine."""
        has_gpus = bool(self.gpus or needs_a_gpu)
        if self.gpu_memory or (self.gpu_type and has_gpus):
            return gpu(self.gpu_type, self.gpu_memory)
        if here:
            return gpu_here() or (gpu() if has_gpus else cpu())
        size = _MEMORY.fullmatch(self.memory or "")
        memory = int(size[1]) * 1024 ** (1 + "KMGT".index(size[2].upper() or "M")) if size else None
        return gpu() if has_gpus else cpu(self.cpus or 1, memory)

    def warning_seconds(self) -> int:
        return self.warning or min(_seconds(self.time) // 4, _LONGEST_DEFAULT_WARNING)

    def gres(self) -> str | None:
        """The GPUs, as sbatch's --gres takes them."""
        if not self.gpus:
            return None
        return f"gpu:{self.gpu_type}:{self.gpus}" if self.gpu_type else f"gpu:{self.gpus}"

    def for_evaluation(self, gpus: int) -> "Site":
        """The site of an evaluation that can use so many GPUs."""
        with located("eval"):
            return self._with({"nodes": 1, "gpus": min(self.gpus, gpus)} | tidy_keys(self.eval or {}))

    def for_report(self, gpus: int) -> "Site":
        evaluation = self.for_evaluation(max(gpus, 1))
        with located("report"):
            return evaluation._with({"gpus": min(evaluation.gpus, gpus)} | tidy_keys(self.report or {}))

    def _with(self, changes: Settings) -> "Site":
        of_another_gpu = {"gpu_memory": None} if "gpu_type" in changes else {}
        return build(Site, dataclasses.asdict(self) | of_another_gpu | changes)


def read_site(file: str | None) -> Site:
    values = read_settings(file) if file else {}
    with located(file):
        site = build(Site, values)
        site.for_report(0)  # It checks both `eval` and `report`.
    return site


def _as_lines(given: object) -> list[str]:
    """Text is split at line breaks only, since shell lines are full of commas and brackets."""
    if not given:
        return []
    if isinstance(given, str):
        return given.splitlines()
    if isinstance(given, list) and all(isinstance(line, str) for line in given):
        return given
    raise UserError("expected a list of lines; put quotation marks around one that has a colon")


def _seconds(time: str) -> int:
    """SLURM's forms are M, M:S and H:M:S, and with days D-H, D-H:M and D-H:M:S."""
    match = _TIME.fullmatch(time)
    if not match:
        raise UserError(f"time: expected minutes, HH:MM:SS or D-HH:MM:SS, not {brief(time)}")
    numbers = [int(number) for number in match["clock"].split(":")]
    begins_with_hours = match["days"] or len(numbers) == 3
    units = (_HOUR, _MINUTE, 1) if begins_with_hours else (_MINUTE, 1)
    return int(match["days"] or 0) * _DAY + sum(number * unit for number, unit in zip(numbers, units, strict=False))
