"""The instruments as figures. A point that rests on replies leads to them."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from tracegym.eval.delean.steps import AbilityStepRow
from tracegym.eval.reports.page.figures import Axes, Figure, panels_of
from tracegym.eval.reports.page.study import Study
from tracegym.eval.reports.points import SEEDS, Point, abilities_over_training, more_tries, over_training, replies_of
from tracegym.eval.statistics.divergence import KlRow
from tracegym.eval.statistics.positions import PositionRow
from tracegym.eval.statistics.sharpening import PassRow
from tracegym.eval.statistics.steps import StepRow
from tracegym.eval.statistics.tables import HopsRow, LevelRow

_BAND = "A band is a 95% interval."
_EACH = "Each model is a line. Choose one recipe to see its 95% intervals."

RowOf = Callable[[str], str]
"""From a run to the row of the matrix that it is in."""


def why_figures(study: Study) -> dict[str, Figure]:
    """By a short name, those that the study has the data for."""
    rows = {
        name: row for matrix in study.matrices[:1] for row, seeds in reversed(matrix.seeds.items()) for name in seeds
    }

    def row_of(run: str) -> str:
        return rows.get(run, run)

    figures = {}
    if found := study.instruments:
        figures["Over training"] = _over_training(found.steps)
        figures["More tries"] = _more_tries(found.tries)
        figures["KL"] = _divergences(found.divergences, row_of)
        figures["Along a proof"] = _along_a_proof(found.positions, row_of)
        figures["First bad step"] = _first_bad_step(found.positions, row_of)
    figures["Abilities over training"] = _abilities_over_training(study.abilities_by_step)
    if analyses := study.analyses:
        figures["By level"] = _by_difficulty(analyses.by_level, "level", row_of)
        figures["By hops"] = _by_difficulty(analyses.by_hops, "hops", row_of)
    return {name: figure for name, figure in figures.items() if figure["panels"]}


def _over_training(rows: Sequence[StepRow]) -> Figure:
    about = f"The change from the baseline at each checkpoint. {SEEDS} {_BAND}"
    panels = panels_of(over_training(rows), "training step", Axes(), by="step")
    return Figure(title="When it changed", about=about, panels=panels)


def _more_tries(rows: Sequence[PassRow]) -> Figure:
    about = (
        "The chance that k replies include a success. A gain that fades as k grows is sharpening: the baseline could "
        "already find those answers. A band is the 95% interval of the change, laid on the baseline's curve."
    )
    panels = panels_of(more_tries(rows), "k replies", Axes(share=True, doubling=True))
    return Figure(title="Sharpening, or new ability?", about=about, panels=panels)


def _divergences(rows: Sequence[KlRow], row_of: RowOf) -> Figure:
    """A run that has checkpoints is drawn over them too."""
    last = {(row["run"], row["benchmark"]): row for row in rows}

    def point(row: KlRow, panel: str, x: float | str) -> Point:
        to = replies_of(row_of(row["run"]), row["benchmark"], seed=row["run"])
        return Point(panel, row["run"], x, row["kl"], row["low"], row["high"], recipe=row_of(row["run"]), to=to)

    at_the_end = (point(row, "At the last step", row["benchmark"]) for row in last.values())
    by_step = (point(row, row["benchmark"], step) for row in rows if (step := row["step"]))
    panels = [
        *panels_of(at_the_end, "KL in nats a token", Axes(across=True), by="benchmark"),
        *panels_of(by_step, "training step", Axes(), by="step"),
    ]
    about = "The KL divergence from the baseline along the model's own replies, in nats a token, with 95% intervals."
    return Figure(title="How far each model moved", about=about, panels=panels)


def _at_position(
    row: PositionRow, row_of: RowOf, y: float, low: float | None = None, high: float | None = None
) -> Point:
    to = replies_of(row_of(row["run"]), row["benchmark"], "proved", seed=row["run"])
    return Point(row["benchmark"], row["run"], row["position"], y, low, high, recipe=row_of(row["run"]), to=to)


def _along_a_proof(rows: Sequence[PositionRow], row_of: RowOf) -> Figure:
    points = (_at_position(row, row_of, row["good"], row["low"], row["high"]) for row in rows)
    about = f"The share of justified steps, among the replies that got so far with no bad one. {_EACH}"
    panels = panels_of(points, "step of the proof", Axes(share=True), by="bad")
    return Figure(title="Accuracy by the position of a step", about=about, panels=panels)


def _first_bad_step(rows: Sequence[PositionRow], row_of: RowOf) -> Figure:
    points = (_at_position(row, row_of, row["first_bad"]) for row in rows)
    about = "The share of replies that first go wrong at each step. Each model is a line."
    panels = panels_of(points, "step of the proof", Axes(), by="bad")
    return Figure(title="Where the first bad step falls", about=about, panels=panels)


def _abilities_over_training(rows: Sequence[AbilityStepRow]) -> Figure:
    about = f"The change in each DeLeAn ability at each checkpoint. {SEEDS} {_BAND}"
    panels = panels_of(abilities_over_training(rows), "training step", Axes())
    return Figure(title="Abilities over training", about=about, panels=panels)


def _by_difficulty(rows: Sequence[LevelRow] | Sequence[HopsRow], x: str, row_of: RowOf) -> Figure:
    panels = panels_of(_rates(rows, x, row_of), x, Axes(share=True))
    about = f"The share of replies that are right, and that are proved, as problems get harder. {_EACH}"
    curves = [panel for panel in panels if any(len(line["x"]) > 1 for line in panel["lines"])]
    return Figure(title=f"By {x}", about=about, panels=curves)


def _rates(rows: Sequence[Mapping[str, object]], x: str, row_of: RowOf) -> Iterator[Point]:
    for row in rows:
        run = str(row["run"])
        for metric in ("accuracy", "proved"):
            place, rate, low, high = (float(str(row[key])) for key in (x, metric, f"{metric}_low", f"{metric}_high"))
            to = {"view": "replies", "row": row_of(run), "seed": run}
            yield Point(f"{row['series']}: {metric}", run, place, rate, low, high, recipe=row_of(run), to=to)
