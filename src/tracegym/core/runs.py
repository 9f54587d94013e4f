"""The run folder: whose it is, what was asked for, and how far it has come."""

import json
import os
import platform
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple, NotRequired, TypedDict, Unpack

from tracegym.core.errors import UserError, brief
from tracegym.core.files import (
    check_format,
    read_json,
    write_json,
    write_text,
)
from tracegym.core.locks import locked
from tracegym.core.made_of import MadeOf, conflicts
from tracegym.core.wordings import wording_of

RUN_FORMAT = 1
WARM_START = "warm_start"
"""The folder of a warm start that no other run shares."""
IN_A_SWEEP = "TRACEGYM_IN_A_SWEEP"
"""An environment variable. With it a run that has failed ends with status 0, so that its evaluation follows."""
_LOCK = ".lock"
_PACKAGES = (
    "tracegym",
    "torch",
    "transformers",
    "trl",
    "peft",
    "accelerate",
    "datasets",
    "deepspeed",
    "vllm",
    "bitsandbytes",
    "reasoning-gym",
    "wandb",
    "math-verify",
)


Settings = dict[str, Any]
"""All that differs from a default in a run's config, by key. TRL's keys are among them, so the set is open."""


class Start(TypedDict):
    """One time that the run was started or resumed."""

    time: str
    versions: dict[str, str]


class Link(TypedDict):
    """To the weights that a run began with."""

    folder: str
    """Relative to the run, so that a folder of runs can be moved as a whole."""
    sha256: str


class Failure(TypedDict):
    """Why training stopped itself. The weights of that step are the run's."""

    step: int
    reason: str
    patience: int


class RunNotes(TypedDict, total=False):
    """What a run learns of itself as it goes."""

    base_model: str
    base_revision: str | None
    base_sha256: str | None
    """Of a base model in a folder."""
    seed: int
    processes: int
    warm_start: Link
    start_from: Link
    """Only for a run that began with those very weights. Otherwise its warm start has it."""
    used_proofs: list[str]
    """Where the model was shown reference proofs: any of `warm_start`, `hints`, `corrections` and `sft`."""
    distributed_type: str
    zero_stage: int | None
    finished_steps: int
    adapter_sha256: str
    failure: Failure | None
    records_precision: bool
    """For a warm start: its settings have any bf16, fp16 and tf32 that were set. Those of 0.1.0 do not."""


class RunInfo(RunNotes):
    """The record in `run.json`."""

    format_version: int
    id: str
    settings: Settings
    starts: list[Start]
    made_of: NotRequired[MadeOf]


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        try:
            found[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            continue
    return found


def as_config(settings: Settings) -> Settings:
    """Settings leave out `wording: 1`, `corrections: none` and `sampler: planted`, which a config must name."""
    if wording := wording_of(settings):
        settings = settings | {"wording": wording}
    if not any(name.startswith("trace_validity") for name in settings.get("rewards", {})):
        return dict(settings)

    def with_sampler(section: Settings) -> Settings:
        tasks = [
            entry | {"sampler": entry.get("sampler", "planted")} if entry["task"] == "interval" else entry
            for entry in section.get("tasks", ())
        ]
        return section | {"tasks": tasks} if tasks else section

    warm_start = settings.get("warm_start") and with_sampler(settings["warm_start"])
    return with_sampler(settings) | {"warm_start": warm_start, "corrections": settings.get("corrections", "none")}


class Difference(NamedTuple):
    key: str
    old: Any
    new: Any
    """A value that is missing on one side is None there."""

    def __str__(self) -> str:
        old, new = ("unset" if value is None else brief(value) for value in (self.old, self.new))
        return f"{self.key} was {old}, now {new}"


def differences(old: object, new: object, key: str = "") -> Iterator[Difference]:
    """Each setting that differs, by its dotted key."""
    if isinstance(old, list) and isinstance(new, list):
        are_entries = len(old) == len(new) and all(isinstance(entry, dict) for entry in old)
        if are_entries:
            old = dict(enumerate(old))
            new = dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from differences(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
    elif old != new:
        yield Difference(key, old, new)


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.metrics = self.path / "metrics.jsonl"
        self.samples = self.path / "samples.jsonl"
        self._info = self.path / "run.json"
        self._questions = self.path / "questions.txt"

    @property
    def adapter(self) -> Path:
        """The folder of the final weights, which are a whole model's after full fine-tuning."""
        trains_all = self.exists() and self.info().get("settings", {}).get("use_peft") is False
        return self.path / ("model" if trains_all else "adapter")

    @property
    def is_warm_start(self) -> bool:
        return "stage" in self.info()["settings"]

    def exists(self) -> bool:
        return self._info.exists()

    def info(self) -> RunInfo:
        info: RunInfo = read_json(self._info)
        check_format(self.path, info, RUN_FORMAT)
        return info

    def note(self, **notes: Unpack[RunNotes]) -> None:
        write_json(self._info, {**self.info(), **notes})

    def made_of(self) -> MadeOf:
        return self.info().get("made_of", {}) if self.exists() else {}

    def check(self, settings: Mapping[str, Any], made_of: MadeOf | None = None) -> None:
        """Refuse a folder that holds anything but this same run, or this run with fewer steps."""
        if not self.exists():
            entries = [entry.name for entry in self.path.iterdir()] if self.path.exists() else []
            if any(not name.startswith(".") and name != WARM_START for name in entries):
                raise UserError(f"{self.path} is not empty and is not a run folder; choose another folder")
            return
        if "stage" in settings and not self.is_warm_start:
            raise UserError(f"{self.path} holds a run, and no warm start; to go on from it, name it as start_from")
        changed = [
            str(difference)
            for difference in differences(self.info()["settings"], json.loads(json.dumps(settings)))
            if not (difference.key == "max_steps" and difference.old and difference.new > difference.old)
        ]
        changed = changed or [f"{name} has changed" for name in conflicts(self.made_of(), made_of or {})]
        if changed:
            raise UserError(f"{self.path} holds another run ({'; '.join(changed)}); choose another folder")

    @contextmanager
    def claim(
        self,
        settings: Mapping[str, Any],
        made_of: MadeOf | None = None,
        *,
        wait: bool = False,
        **first_notes: Unpack[RunNotes],
    ) -> Iterator[None]:
        """Hold the folder for this run. `first_notes` are written only if the run is new."""
        if not self.exists():
            self.check(settings, made_of)
        with locked(self.path / _LOCK, self.path, wait=wait):
            self.check(settings, made_of)
            if self.exists():
                info = self.info()
            else:
                info = RunInfo(
                    format_version=RUN_FORMAT,
                    id=uuid.uuid4().hex[:12],
                    settings={},
                    starts=[],
                    made_of={},
                    **first_notes,
                )
            info["settings"] = dict(settings)
            if made_of and not self.is_finished():
                info["made_of"] = self.made_of() | made_of
            info["starts"].append(Start(time=datetime.now(UTC).isoformat(timespec="seconds"), versions=versions()))
            write_json(self._info, info)
            yield

    def is_finished(self) -> bool:
        """Whether `adapter` is that of the last step asked for, or of the step at which the run failed."""
        if not (self.exists() and self.adapter.is_dir()):
            return False
        info = self.info()
        if "finished_steps" not in info:
            return False
        asked = info["settings"].get("max_steps")  # A warm start has none here, and cannot be taken further.
        return asked is None or asked == info["finished_steps"] or bool(info.get("failure"))

    def failure(self) -> str | None:
        """In words, if training stopped itself."""
        failure = self.info().get("failure") if self.exists() else None
        return f"stopped at step {failure['step']}, because {failure['reason']}" if failure else None

    def may_go_on(self, patience: int) -> bool:
        """Whether the run has failed, and is now given more patience, or 0."""
        failure = self.info().get("failure") if self.exists() else None
        return failure is not None and (patience == 0 or patience > failure["patience"])

    def give_more_time(self, patience: int) -> None:
        if self.may_go_on(patience):
            self.note(failure=None)

    def link_to(self, folder: Path, sha256: str) -> Link:
        return Link(folder=os.path.relpath(folder.resolve(), self.path.resolve()), sha256=sha256)

    def follow(self, link: Link) -> Path:
        return (self.path.resolve() / link["folder"]).resolve()

    def warm_start(self) -> "RunFolder | None":
        start = self.info().get("warm_start")
        return RunFolder(self.follow(start)) if start else None

    def questions(self) -> set[str]:
        """The keys of the questions that these weights were trained on, in this run or before it."""
        return set(self._questions.read_text(encoding="utf-8").split()) if self._questions.exists() else set()

    def add_questions(self, keys: set[str]) -> None:
        if keys:
            write_text(self._questions, "".join(f"{key}\n" for key in sorted(keys | self.questions())))

    def write_config(self, config: Mapping[str, Any]) -> None:
        from tracegym.core import strict_yaml

        write_text(self.path / "config.yaml", strict_yaml.dump(json.loads(json.dumps(config))))

    def checkpoint(self, step: int) -> Path:
        return self.path / f"checkpoint-{step}"

    def checkpoints(self) -> dict[int, Path]:
        """By step, in order. A checkpoint gets its name only once it is whole."""
        return self._by_step("checkpoint-")

    def kept_weights(self, step: int) -> Path:
        """What is left of a checkpoint that no run could resume from."""
        return self.path / f"weights-{step}"

    def saved_weights(self) -> dict[int, Path]:
        """Every step that can be evaluated, in order."""
        return dict(sorted((self._by_step("weights-") | self.checkpoints()).items()))

    def _by_step(self, prefix: str) -> dict[int, Path]:
        found = {}
        for path in self.path.glob(f"{prefix}*"):
            step = path.name.removeprefix(prefix)
            if step.isdigit() and path.is_dir():
                found[int(step)] = path
        return dict(sorted(found.items()))

    def last_checkpoint(self) -> Path | None:
        return next(reversed(self.checkpoints().values()), None)


def run_at(path: Path) -> RunFolder:
    """A run that stopped after its warm start has only that."""
    run = RunFolder(path)
    warm_start = RunFolder(path / WARM_START)
    return warm_start if warm_start.exists() and not run.exists() else run


class FoundWeights(NamedTuple):
    folder: Path
    run: RunFolder | None
    """The one that made them, if they are still in it."""


def find_weights(path: Path) -> FoundWeights:
    """`path` is a finished run, its final weights, a checkpoint of a run, or any other adapter."""
    if not path.is_dir():
        raise UserError(f"{path} is not a folder")
    folder = path.resolve()
    run = run_at(folder)
    if not run.exists():
        run = RunFolder(folder.parent)
        if run.exists() and folder in run.saved_weights().values():
            return FoundWeights(folder, run)
        if not run.exists() or folder != run.adapter:
            return FoundWeights(path, None)
    run.info()  # A run that cannot be read is refused for that, and not as unfinished.
    if not run.is_finished():
        last = run.last_checkpoint()
        advice = f"; to use it as it is, name {last}" if last else ""
        raise UserError(f"{path} has not finished training{advice}")
    return FoundWeights(run.adapter, run)
