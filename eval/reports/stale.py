"""Remove the reports in a folder before new ones are written, so that none outlives its results.

Only files with our own names go. Whatever else a user keeps there stays.
"""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from tracegym.core.errors import UserError
from tracegym.core.files import writing
from tracegym.core.tables import read_rows
from tracegym.eval.results.paths import file_name
from tracegym.eval.results.units import SHARE

REPORTS = "reports"
"""The folder in which `eval` and a sweep put them."""
PROVED = "proved"
"""Inside that, the folder for the matrix of the proved rate."""

_TRANSFER = ("transfer.csv", "heatmap.png", "transfer.html", "transfer.tex")
_TABLES = ("by_level.csv", "by_hops.csv", "failure_modes.csv", "summary.csv")
_FIGURES_OF_A_SERIES = ("categories", "by-level", "by-hops")
_PROFILES = (
    "delean.csv",
    "delean.tex",
    "delean-curves.png",
    "delean-radar.png",
    "delean-heatmap.png",
    "delean-demands.png",
)
_OF_PROOFS = tuple(name.replace("delean", "delean-proved") for name in _PROFILES)
_INSTRUMENTS = (
    "by_step.csv", "by-step.png", "pass_at_k.csv", "pass-at-k.png", "kl.csv", "kl.png", "by_position.csv",
    "by-position.png", "first-bad-step.png", "delean-by-step.csv", "delean-by-step.png",
)  # fmt: skip


def step_figure(unit: str) -> str:
    return "by-step.png" if unit == SHARE else f"by-step-{file_name(unit)}.png"


def remove_reports(out: Path) -> None:
    """All that `conclude` writes. The folders stay."""
    remove_analyses(out)
    with suppress(UserError):
        _remove(out, list({step_figure(str(row["unit"])) for _, row in read_rows(out / "by_step.csv", ["unit"])}))
    remove_profiles(out)
    _remove(out, [*_TRANSFER, *_INSTRUMENTS])
    _remove(out / PROVED, list(_TRANSFER))


def remove_profiles(out: Path, but: Collection[Path] = ()) -> None:
    _remove(out, [name for name in (*_PROFILES, *_OF_PROOFS) if out / name not in but])


def remove_analyses(out: Path) -> None:
    """The old summary says which series had figures. A file of that name that is not ours names none."""
    series = set()
    with suppress(UserError):
        series = {row["series"] for _, row in read_rows(out / "summary.csv", ["run", "series"])}
    if series:
        figures = [f"{file_name(name)}-{kind}.png" for name in series for kind in _FIGURES_OF_A_SERIES]
        _remove(out, [*figures, *_TABLES])


def _remove(folder: Path, names: list[str]) -> None:
    if folder.is_dir():
        with writing(folder):
            for name in names:
                (folder / name).unlink(missing_ok=True)
                if name.endswith(".png"):
                    (folder / name).with_suffix(".pdf").unlink(missing_ok=True)
