"""The files that a set of profiles leaves in a report's folder."""

from pathlib import Path

from tracegym.core.files import write_text
from tracegym.eval.delean.compare import Profiles
from tracegym.eval.delean.figures import draw_changes, draw_curves, draw_demands, draw_radar, notes_on_changes
from tracegym.eval.delean.tables import write_table
from tracegym.eval.reports.figures import one_palette
from tracegym.eval.reports.latex import latex_table
from tracegym.eval.reports.layout import AS_IT_IS, Layout, arrange
from tracegym.eval.reports.mirror import log_to_wandb
from tracegym.eval.reports.stale import remove_profiles

_STEM = "delean"
_PROVED_STEM = "delean-proved"


@one_palette()
def write_profiles(out: Path, profiles: Profiles, *, layout: Layout = AS_IT_IS, wandb: bool = False) -> list[Path]:
    written = _write_abilities(out, _STEM, profiles, layout)
    if profiles.proved:
        written += _write_abilities(out, _PROVED_STEM, profiles.proved, layout)
    written.append(draw_demands(out / f"{_STEM}-demands.png", profiles.items))
    remove_profiles(out, but=written)  # An earlier profile's proofs or changes would pass for this one's.
    if wandb:
        log_to_wandb(out, written, "delean")
    return written


def _write_abilities(out: Path, stem: str, profiles: Profiles, layout: Layout) -> list[Path]:
    written = [
        write_table(out / f"{stem}.csv", profiles),
        draw_curves(out / f"{stem}-curves.png", profiles),
        draw_radar(out / f"{stem}-radar.png", profiles),
    ]
    if profiles.changes and profiles.changes.measured:
        latex = out / f"{stem}.tex"
        write_text(latex, latex_table(arrange(profiles.changes, layout), notes_on_changes(profiles)))
        written += [draw_changes(out / f"{stem}-heatmap.png", profiles, layout), latex]
    return written
