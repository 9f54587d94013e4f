"""Find a checkpoint that has lost a file, or a part of one. Resumed, it would end in other weights, or in a crash."""

import zipfile
from pathlib import Path

from safetensors import SafetensorError, safe_open

from tracegym.core.errors import UserError
from tracegym.core.files import read_json, write_json
from tracegym.core.hashing import file_sha256
from tracegym.core.runs import RunFolder
from tracegym.models.weights import ADAPTER_CONFIG, ADAPTER_WEIGHTS, PROBE_FILE
from tracegym.train.checkpoints.collector_state import OLD_CURRICULUM_FILE, STATE_FILE
from tracegym.train.monitoring.messages import log

_CHECKSUMS_FILE = "checksums.json"


def write_checksums(checkpoint: Path) -> None:
    files = sorted(path for path in checkpoint.rglob("*") if path.is_file())
    write_json(
        checkpoint / _CHECKSUMS_FILE, {path.relative_to(checkpoint).as_posix(): file_sha256(path) for path in files}
    )


def set_aside_damaged_checkpoints(run: RunFolder) -> None:
    """Afterwards the last checkpoint, if there is one, is whole."""
    while checkpoint := run.last_checkpoint():
        damage = _damage(checkpoint, run)
        if damage is None:
            return
        earlier = len(list(run.path.glob(f"damaged-*-{checkpoint.name}")))
        aside = checkpoint.rename(run.path / f"damaged-{earlier + 1}-{checkpoint.name}")
        start = run.last_checkpoint() or "the start"
        log.warning("%s is damaged: %s. It is now %s, and the run goes on from %s.", checkpoint, damage, aside, start)


def _damage(checkpoint: Path, run: RunFolder) -> str | None:
    try:
        checksums = read_json(checkpoint / _CHECKSUMS_FILE)
    except UserError:  # Version 0.1.0 wrote none.
        return _missing_file(checkpoint, run) or _unreadable_file(checkpoint)
    for name, sha256 in checksums.items():
        if not (checkpoint / name).is_file():
            return f"it has no {name}"
        if file_sha256(checkpoint / name) != sha256:
            return f"{name} is not as it was saved"
    return None


def _missing_file(checkpoint: Path, run: RunFolder) -> str | None:
    processes = run.info()["settings"]["processes"]
    needed = dict.fromkeys([ADAPTER_WEIGHTS, ADAPTER_CONFIG, PROBE_FILE, "trainer_state.json"], 1)
    needed["rng_state*.pth"] = processes
    if not run.is_warm_start:
        needed[OLD_CURRICULUM_FILE if (checkpoint / OLD_CURRICULUM_FILE).exists() else STATE_FILE] = 1
    if (checkpoint / "latest").exists():  # DeepSpeed's.
        needed |= {"global_step*/*optim_states.pt": processes, "global_step*/*model_states.pt": 1}
    else:
        needed |= {"optimizer*": 1, "scheduler.pt": 1}
    lacking = (pattern for pattern, count in needed.items() if len(list(checkpoint.glob(pattern))) < count)
    return next((f"it lacks {pattern}" for pattern in lacking), None)


def _unreadable_file(checkpoint: Path) -> str | None:
    for path in sorted(checkpoint.rglob("*")):
        if not _can_be_read(path):
            return f"{path.relative_to(checkpoint)} cannot be read"
    return None


def _can_be_read(path: Path) -> bool:
    try:
        if path.suffix == ".json" and path.name != _CHECKSUMS_FILE:
            read_json(path)
        elif path.suffix == ".safetensors":
            safe_open(path, "np")
        elif path.suffix in (".pt", ".pth"):
            with zipfile.ZipFile(path) as archive:
                return archive.testzip() is None
    except (UserError, SafetensorError, zipfile.BadZipFile):
        return False
    return True
