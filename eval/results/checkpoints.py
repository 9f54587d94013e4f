"""Find the results of a run's earlier checkpoints, which `eval --checkpoints` leaves beside the run's own."""

from pathlib import Path

from tracegym.eval.results.paths import checkpoints_folder, results_in
from tracegym.eval.results.store import read_provenance


def results_by_step(results: Path) -> dict[int, Path]:
    """In order, and ending with `results` itself. It is empty if no earlier checkpoint was evaluated."""
    last = read_provenance(results)
    if "step" not in last:
        return {}
    found = {}
    for path in results_in(checkpoints_folder(results)):
        earlier = read_provenance(path)
        if earlier.get("run_id") == last.get("run_id") and earlier.get("step", last["step"]) < last["step"]:
            found[earlier["step"]] = path
    return dict(sorted(found.items())) | {last["step"]: results} if found else {}
