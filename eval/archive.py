"""Copy results without their questions and replies. Every table and figure can still be made from the copies."""

from collections.abc import Sequence
from pathlib import Path

from tracegym.core.errors import UserError
from tracegym.core.files import GZIP, Record, write_records
from tracegym.core.hashing import digest
from tracegym.core.progress import progress
from tracegym.eval.results.paths import checkpoints_folder, stem
from tracegym.eval.results.records import Result
from tracegym.eval.results.store import read_results, results_by_step

_TEXTS = ("question", "prompt", "target", "response", "extracted", "judgement", "error", "server")


def archive_results(files: Sequence[Path], out: Path) -> None:
    originals: dict[Path, Path] = {}
    for file in files:
        for original, copy in _copies_of(file, out).items():
            if copy.resolve() == original.resolve():
                raise UserError(f"{original} would be replaced by its copy; choose another --out")
            if originals.setdefault(copy, original) != original:
                raise UserError(f"{originals[copy]} and {original} would both be {copy}; give each its own --out")
    for copy, original in progress(originals.items(), unit=" files", delay=2, leave=False):
        write_records(copy, (_without_texts(row) for _, row in read_results(original)))


def _copies_of(file: Path, out: Path) -> dict[Path, Path]:
    """By original. A checkpoint's copy lies beside the run's copy as the checkpoint's results do beside the run's."""
    copy = _copy_in(out, file)
    return {step: _copy_in(checkpoints_folder(copy), step) for step in results_by_step(file).values()} | {file: copy}


def _copy_in(folder: Path, file: Path) -> Path:
    return folder / f"{stem(file)}.jsonl{GZIP}"


def _without_texts(row: Result) -> Record:
    kept = {name: value for name, value in row.items() if name not in _TEXTS}
    if row.get("problem") and row.get("question") and not row.get("annotator"):
        kept["question"] = row["question"]  # It is our own, and results of 0.1.0 get their DeLeAn levels from it.
    if row.get("prompt") and not row.get("fingerprint"):  # Items that repeat a prompt must still count as one draw.
        kept["fingerprint"] = f"{digest(row['prompt']):032x}"
    return kept
