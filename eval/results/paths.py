"""Where a model's files lie in a folder of results."""

import re
from pathlib import Path

from tracegym.core.files import GZIP

SUMMARY_SUFFIX = ".summary.json"
CHECKPOINTS = "checkpoints"


def file_name(name: str) -> str:
    """A name as it can stand in a path."""
    return re.sub(r"[^\w.,=+-]+", "_", name).strip("._") or "model"


def results_file(folder: Path, name: str) -> Path:
    return folder / f"{file_name(name)}.jsonl"


def results_in(folder: Path) -> list[Path]:
    return sorted([*folder.glob("*.jsonl"), *folder.glob(f"*.jsonl{GZIP}")])


def stem(results: Path) -> str:
    """`a` for `a.jsonl`, and for `a.jsonl.gz`."""
    return Path(results.name.removesuffix(GZIP)).stem


def summary_file(results: Path) -> Path:
    return results.with_name(stem(results) + SUMMARY_SUFFIX)


def responses_file(results: Path) -> Path:
    return results.parent / "responses" / results.name


def lock_file(path: Path) -> Path:
    return path.with_name(f".{path.name}.lock")


def checkpoints_folder(results: Path) -> Path:
    """Where the results of a run's earlier steps lie."""
    return results.parent / CHECKPOINTS / stem(results)
