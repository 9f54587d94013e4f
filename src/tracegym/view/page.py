"""Put the page together. It holds its own script, figures and data, and a model's text in it stays text."""

import io
import json
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from PIL import Image as Pillow

from tracegym.core.errors import UserError
from tracegym.core.files import write_text
from tracegym.core.runs import RunFolder
from tracegym.eval.delean.compare import profile_files
from tracegym.eval.delean.figures import draw_changes, draw_curves
from tracegym.eval.delean.profile import Method
from tracegym.eval.delean.steps import abilities_by_step
from tracegym.eval.reports.cells import legend, unit
from tracegym.eval.reports.conclusions import overlaps
from tracegym.eval.reports.curves import learning_curves
from tracegym.eval.reports.figures import for_the_screen, one_palette
from tracegym.eval.reports.instruments import write_abilities_by_step, write_instruments
from tracegym.eval.reports.page import Table, as_base64, fill_template, table
from tracegym.eval.reports.stale import REPORTS
from tracegym.eval.results.store import read_provenance
from tracegym.eval.statistics.transfer import transfer
from tracegym.view.contents import Study, find_runs, find_studies
from tracegym.view.replies import Browser, browser

MOST_BYTES = 9_500_000
_MOST_BYTES_OF_FIGURES = 4_500_000
_SCRIPT_BYTES = 50_000
_WIDEST_FIGURE = 1500
_COLOURS = 128
_TITLES = {
    "by-step": "Transfer over steps",
    "pass-at-k": "With more tries: sharpening, or new ability?",
    "kl": "How far each model moved",
    "by-position": "Accuracy by the position of a step",
    "first-bad-step": "Where the first bad step falls",
    "delean-curves": "The DeLeAn profile",
    "delean-heatmap": "The change in each ability",
    "delean-by-step": "Abilities over steps",
}


class Figure(TypedDict):
    title: str
    png: str
    """In Base64."""


class Heatmap(TypedDict):
    title: str
    table: Table
    legend: str


class Section(TypedDict):
    """On one base model."""

    name: str
    prefix: str
    """Of its models' names in the browser."""
    heatmaps: list[Heatmap]
    figures: list[Figure]
    notes: list[str]


class Data(TypedDict):
    """What `assets/view.js` reads."""

    title: str
    runs: list[str]
    """Each run's progress, in words."""
    curves: list[Figure]
    sections: list[Section]
    browser: Browser


def write_view(folder: Path, out: Path) -> None:
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder")
    runs = find_runs(folder)
    studies = find_studies(folder)
    if not runs and not studies:
        raise UserError(f"{folder} holds no results, and no run that has logged a step")
    with one_palette(), for_the_screen():
        curves = _curves(runs)
        sections = [_section(study, folder, several=len(studies) > 1) for study in studies]
    _leave_room_for_replies(sections)
    data = Data(
        title=folder.resolve().name,
        runs=[_progress_of(name, run) for name, run in runs.items()],
        curves=curves,
        sections=sections,
        browser=Browser(models=[], items=[], totals={}),
    )
    data["browser"] = browser(studies, runs, room=MOST_BYTES - _SCRIPT_BYTES - len(json.dumps(data)))
    scripts = [("tracegym.eval.reports", "matrix.js"), ("tracegym.view", "diagrams.js"), ("tracegym.view", "view.js")]
    write_text(out, fill_template(("tracegym.view", "view.html"), scripts, data))


def _progress_of(name: str, run: RunFolder) -> str:
    if failure := run.failure():
        return f"{name}: failed, and {failure}"
    if run.is_finished():
        return f"{name}: finished"
    return f"{name}: not finished, last saved at step {max(run.checkpoints(), default=0)}"


def _curves(runs: Mapping[str, RunFolder]) -> list[Figure]:
    if not runs:
        return []
    with tempfile.TemporaryDirectory() as scratch:
        image = Path(scratch, "curves.png")
        learning_curves(image, runs)
        return [Figure(title="Training", png=_compact(image))]


def _section(study: Study, folder: Path, *, several: bool) -> Section:
    notes = [
        f"{read_provenance(file)['run']} is not compared, since its baseline has no results." for file in study.alone
    ]
    section = Section(
        name=study.name if several else "",
        prefix=f"{study.name}/" if several else "",
        heatmaps=[],
        figures=[],
        notes=[*notes, *overlaps(study.files)],
    )
    if not study.files:
        return section
    with tempfile.TemporaryDirectory() as scratch:
        try:
            section["heatmaps"] = _heatmaps(study.files)
            written = write_instruments(Path(scratch), study.files)
        except UserError as error:
            section["notes"].append(f"The results cannot be compared: {error}.")
            return section
        try:
            written += _profile(Path(scratch), study.files, _level_tables(study, folder))
        except UserError as error:
            section["notes"].append(f"There is no DeLeAn profile: {error}.")
        images = {path.stem: path for path in written if path.suffix == ".png"}
        section["figures"] = [
            Figure(title=_TITLES[name], png=_compact(images[name])) for name in _TITLES if name in images
        ]
    return section


def _heatmaps(files: Sequence[Path]) -> list[Heatmap]:
    base, runs = files[:1], files[1:]
    if not runs:
        return []
    matrices = [transfer(base, runs)]
    with suppress(UserError):  # No benchmark may have proofs.
        matrices.append(transfer(base, runs, metric="proved"))
    return [Heatmap(title=unit(each.metric), table=table(each), legend=legend(each)) for each in matrices]


def _level_tables(study: Study, folder: Path) -> list[Path]:
    """Where an evaluation, or a sweep, leaves an annotator's levels."""
    places = [study.files[0].parent / REPORTS, folder / REPORTS / study.name]
    return [place / "levels.csv" for place in places if (place / "levels.csv").is_file()]


def _profile(out: Path, files: Sequence[Path], level_tables: Sequence[Path]) -> list[Path]:
    base, *runs = files
    method = Method()
    profiles = profile_files(base if runs else None, runs or [base], level_tables, method)
    written = [draw_curves(out / "delean-curves.png", profiles)]
    if runs:
        written.append(draw_changes(out / "delean-heatmap.png", profiles))
        written += write_abilities_by_step(out, abilities_by_step(base, runs, level_tables, method))
    return written


def _compact(image: Path) -> str:
    with Pillow.open(image) as picture:
        picture.thumbnail((_WIDEST_FIGURE, picture.height))
        png = io.BytesIO()
        picture.convert("RGB").quantize(_COLOURS, Pillow.Quantize.FASTOCTREE).save(png, "png")
    return as_base64(png.getvalue())


def _leave_room_for_replies(sections: Sequence[Section]) -> None:
    room = _MOST_BYTES_OF_FIGURES
    for section in sections:
        for figure in list(section["figures"]):
            if len(figure["png"]) <= room:
                room -= len(figure["png"])
            else:
                section["figures"].remove(figure)
                section["notes"].append(f'There is no room for "{figure["title"]}". It is among the reports.')
