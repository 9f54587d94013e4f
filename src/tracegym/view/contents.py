"""Find the runs and the results in a folder: a run's, a sweep's, the demo's, or one of results alone."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tracegym.core.errors import UserError
from tracegym.core.runs import RunFolder
from tracegym.eval.results.paths import SUMMARY_SUFFIX, results_in, summary_file
from tracegym.eval.results.store import read_provenance, read_results


@dataclass(frozen=True)
class Study:
    """The results on one base model."""

    name: str
    files: list[Path]
    """The base model's come first, if there are any. Every other file's baseline is among them."""
    alone: list[Path]
    """Results whose baseline has not been evaluated."""


def find_runs(folder: Path) -> dict[str, RunFolder]:
    """Those that have logged a step, without the warm starts."""
    places = [folder, *sorted(folder.glob("*/")), *sorted(folder.glob("runs/*/"))]
    runs = [run for run in map(RunFolder, places) if run.exists() and run.metrics.exists()]
    trained = [run for run in runs if not run.is_warm_start] or runs
    return {run.path.resolve().name: run for run in trained}


def find_studies(folder: Path) -> list[Study]:
    places = [folder / "results", *sorted(folder.glob("results/*/"))]
    places = [place for place in places if any(place.glob(f"*{SUMMARY_SUFFIX}"))]
    if not RunFolder(folder).exists():
        places.insert(0, folder)
    found = {place.resolve().name: _results_in(place) for place in places}
    return [_study(name, files) for name, files in found.items() if files]


def _results_in(folder: Path) -> list[Path]:
    """A folder may hold other tables too."""
    files = []
    for path in sorted([*results_in(folder), *folder.glob("*.csv")]):
        if summary_file(path).exists():
            files.append(path)
            continue
        with suppress(UserError, StopIteration):
            next(read_results(path))
            files.append(path)
    return files


def _study(name: str, files: list[Path]) -> Study:
    """The base is the file called so, or else the only one without an adapter, or else the runs' one warm start."""
    provenances = {file: read_provenance(file) for file in files}
    plain = [file for file in files if not provenances[file].get("adapter_sha256")]
    bases = [file for file in plain if provenances[file]["run"] == "base"] or plain
    if not bases:
        bases = [file for file in files if not provenances[file].get("started_from")]
    if len(bases) != 1:
        return Study(name, [], files)
    paired = bases
    while True:
        known = {None, *(provenances[file].get("adapter_sha256") for file in paired)}
        ready = [file for file in files if file not in paired and provenances[file].get("started_from") in known]
        if not ready:
            return Study(name, paired, [file for file in files if file not in paired])
        paired += ready
