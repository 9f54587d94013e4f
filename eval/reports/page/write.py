"""Write the page. All verdicts go in, and then as much text as there is room for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import numpy as np

from tracegym.core.errors import UserError
from tracegym.core.files import write_text
from tracegym.core.hashing import digest
from tracegym.eval.reports.cells import Heading
from tracegym.eval.reports.page import grids
from tracegym.eval.reports.page.abilities import Abilities, abilities
from tracegym.eval.reports.page.browser import Browser, Model, Row
from tracegym.eval.reports.page.document import Packs, as_json, packed
from tracegym.eval.reports.page.explanations import details
from tracegym.eval.reports.page.findings import cautions, findings, name_of
from tracegym.eval.reports.page.grids import Grid, GridCell, GridRow, LegendEntry
from tracegym.eval.reports.page.study import NO_RUNS, Progress, Study
from tracegym.eval.reports.page.texts import Columns, Share
from tracegym.eval.reports.page.training import RunRow, training
from tracegym.eval.reports.page.why import why_figures
from tracegym.eval.reports.page.words import Address, Remark, counted
from tracegym.eval.reports.scales import Scale
from tracegym.eval.results.baselines import Run
from tracegym.eval.results.metrics import OWN_MEASURE
from tracegym.eval.results.store import read_provenance
from tracegym.eval.statistics.tables import Cell
from tracegym.eval.statistics.transfer import Matrix

MOST_BYTES = 9_500_000
_MOST_REPLIES = 40_000
_CHARACTERS_PER_BYTE = 3
"""About what text shrinks to in a pack. No more than that is read."""
_HELD_OUT = "held out in training"


class MetricData(TypedDict):
    name: str
    label: str
    grids: list[Grid]
    legend: list[LegendEntry]


class BenchmarkData(TypedDict):
    name: str
    metrics: list[str]
    verdicts: int
    """The number of a pack, as is the next."""
    texts: int


class FigureData(TypedDict):
    name: str
    pack: int


class StudyData(TypedDict):
    name: str
    about: str
    findings: list[Remark]
    cautions: list[Remark]
    metrics: list[MetricData]
    figures: list[FigureData]
    abilities: Abilities | None
    models: list[Model]
    rows: list[Row]
    benchmarks: list[BenchmarkData]


class PageData(TypedDict):
    """What `assets/packs.js` calls `page`."""

    title: str
    cautions: list[Remark]
    """Those that concern no one study."""
    runs: list[RunRow]
    training: int | None
    recipes: list[str]
    """In the order of their colours."""
    studies: list[StudyData]


@dataclass(frozen=True)
class _Shown:
    data: StudyData
    browser: Browser


def write_page(out: Path, title: str, studies: Sequence[Study], progress: Progress = NO_RUNS) -> Path:
    browsers = []
    for study in studies:
        metrics = [matrix.metric for matrix in study.matrices] or [OWN_MEASURE]
        browsers.append((study, _browser(metrics, study.matrices[0].rows if study.matrices else {}, study.files)))
    browsers.append(_held_out(progress))
    _share_out([browser for _, browser in browsers])
    return _write(out, title, browsers, progress)


class MatrixPage:
    """The page on one matrix alone. As the `Observer` of that matrix, it takes in each file as that is read."""

    def __init__(self, metric: str) -> None:
        self._metric = metric

    def see_rows(self, rows: Mapping[str, Sequence[Run]]) -> None:
        runs = [run for seeds in rows.values() for run in seeds]
        self._files = list(dict.fromkeys(path for run in runs for path in (*run.baseline, run.path)))
        self._browser = _browser([self._metric], rows, self._files)
        _share_out([self._browser])

    def see_file(self, path: Path, columns: Columns) -> None:
        self._browser.see(path, columns)

    def write(self, out: Path, matrix: Matrix) -> Path:
        return _write(out, "Transfer", [(Study("transfer", self._files, [matrix]), self._browser)], NO_RUNS)


def _share_out(browsers: Sequence[Browser]) -> None:
    models = max(1, sum(len(browser.models) for browser in browsers))
    for browser in browsers:
        browser.share = Share(max(1, _MOST_REPLIES // models), _CHARACTERS_PER_BYTE * MOST_BYTES // models)


def _write(out: Path, title: str, browsers: Sequence[tuple[Study, Browser]], progress: Progress) -> Path:
    packs = Packs()
    studies = [study for study, _ in browsers]
    collapsed = {name for study in studies for matrix in study.matrices[:1] for name in matrix.collapsed}
    trained = training(progress.runs, progress.unfinished, named=collapsed)
    shown = []
    for study, browser in browsers:
        browser.read()
        if study.files or study.notes or browser.rows:
            shown.append(_Shown(_study_data(study, browser, packs), browser))

    data = PageData(
        title=title,
        cautions=trained.cautions,
        runs=trained.rows,
        training=packs.add_plots(trained.figure) if trained.figure else None,
        recipes=_recipes(studies, trained.recipes),
        studies=[each.data for each in shown],
    )
    _add_texts(shown, packs, room=MOST_BYTES - len(packs.document(dict(data)).encode()))
    write_text(out, packs.document(dict(data)))
    return out


def _recipes(studies: Sequence[Study], in_training: Sequence[str]) -> list[str]:
    """A baseline that is no row itself has no colour."""
    matrices = [matrix for study in studies for matrix in study.matrices[:1]]
    rows = [row for matrix in matrices for row in matrix.runs]
    baselines = {cell["baseline"] for matrix in matrices for cell in matrix.measured}
    alone = [read_provenance(file)["run"] for study in studies if not study.matrices for file in study.files]
    return list(dict.fromkeys([*rows, *(name for name in (*in_training, *alone) if name not in baselines)]))


def _browser(metrics: Sequence[str], rows: Mapping[str, Sequence[Run]], files: Sequence[Path]) -> Browser:
    browser = Browser(metrics)
    for name, seeds in rows.items():
        browser.add_row(name, seeds)
    compared = {run.path for seeds in rows.values() for run in seeds}
    for file in files:
        if file not in compared:
            browser.add_alone(file)
    return browser


def _held_out(progress: Progress) -> tuple[Study, Browser]:
    browser = Browser([OWN_MEASURE])
    for name, run in progress.runs.items():
        try:
            browser.add_held_out(name, run)
        except UserError as error:
            browser.faults.append(f"The samples of {name} are left out: {error}.")
    return Study(_HELD_OUT, files=[]), browser


def _study_data(study: Study, browser: Browser, packs: Packs) -> StudyData:
    metrics = [_metric_data(matrix, browser) for matrix in study.matrices]
    metrics = metrics or [MetricData(name=OWN_MEASURE, label="score", grids=[], legend=[])]
    metrics[0]["grids"] += _own_scores(study, browser)
    if study.matrices:
        found = findings(study.matrices)
    elif study.files:
        found = [["Nothing is compared with a baseline. Each model's own scores are below."]]
    else:
        found = [["No evaluation is shown here, but a few held-out problems that each run answered while it trained."]]
    doubts = [remark for matrix in study.matrices[:1] for remark in cautions(matrix)]
    doubts += [[note] for note in dict.fromkeys([*study.notes, *browser.faults])]
    return StudyData(
        name=study.name,
        about=counted(len(study.files), "model") if study.files else counted(len(browser.rows), "run"),
        findings=found,
        cautions=doubts,
        metrics=metrics,
        figures=[FigureData(name=name, pack=packs.add_plots(figure)) for name, figure in why_figures(study).items()],
        abilities=abilities(study.profiles, packs) if study.profiles else None,
        models=browser.models,
        rows=browser.rows,
        benchmarks=[
            BenchmarkData(
                name=name,
                metrics=verdicts.metrics,
                verdicts=packs.add(browser.verdicts_on(name)),
                texts=packs.add(browser.texts.packs([], [name])[name]),
            )
            for name, verdicts in browser.verdicts.items()
        ],
    )


def _metric_data(matrix: Matrix, browser: Browser) -> MetricData:
    rows = {row["name"] for row in browser.rows}

    def describe(cell: Cell, scale: Scale, drawn: GridCell) -> GridCell:
        drawn["details"] = details(cell, scale, drawn["to"])
        return drawn

    def place_of_baseline(cell: Cell) -> Address:
        return grids.address_of(cell, matrix.metric) | ({"row": cell["baseline"]} if cell["baseline"] in rows else {})

    return MetricData(
        name=matrix.metric,
        label=name_of(matrix).removeprefix("the "),
        grids=[grids.with_baselines(grid, matrix, place_of_baseline) for grid in grids.change_grids(matrix, describe)],
        legend=grids.legend_of([matrix]),
    )


def _own_scores(study: Study, browser: Browser) -> list[Grid]:
    """Of the models that no matrix shows."""
    shown = {
        name for matrix in study.matrices[:1] for cell in matrix.measured for name in (cell["run"], cell["baseline"])
    }
    rows = []
    for row in browser.rows:
        last = row["comparisons"][0]
        if row["name"] in shown:
            continue
        cells: list[GridCell | None] = []
        for benchmark, verdicts in browser.verdicts.items():
            values = np.concatenate([verdicts.values(OWN_MEASURE, pair["model"]) for pair in last["pairs"]])
            to = {"view": "replies", "row": row["name"], "benchmark": benchmark}
            is_scored = not np.isnan(values).all()
            mean = float(np.nanmean(values)) if is_scored else 0
            cells.append(grids.level(row["name"], benchmark, mean, verdicts.measure.unit, to) if is_scored else None)
        rows.append(GridRow(name=row["name"], detail="" if study.files else f"step {last['name']}", cells=cells))
    columns = [Heading(name=name, detail=f"n = {len(verdicts.places)}") for name, verdicts in browser.verdicts.items()]
    title = "Scores that are not compared" if study.matrices else "Scores"
    return [Grid(title=title, columns=columns, groups=[], rows=rows)] if rows else []


def _add_texts(shown: Sequence[_Shown], packs: Packs, room: int) -> None:
    """The choices whose turn comes first, as many as fit. Their size is known only once they are packed."""
    turns = [(choice, each) for each in shown for choice in each.browser.texts.choices]
    turns.sort(key=lambda turn: (turn[0].turn, digest(turn[0].benchmark, turn[0].replies[0])))
    while turns:
        contents: dict[int, str] = {}
        for each in shown:
            benchmarks = {benchmark["name"]: benchmark["texts"] for benchmark in each.data["benchmarks"]}
            filled = each.browser.texts.packs((choice for choice, owner in turns if owner is each), benchmarks)
            contents |= {benchmarks[name]: packed(as_json(pack)) for name, pack in filled.items()}
        size = sum(map(len, contents.values()))
        if size <= room:
            for number, content in contents.items():
                packs.contents[number] = content
            return
        turns = turns[: max(0, int(0.9 * len(turns) * room / size))]
