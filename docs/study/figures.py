"""The figures of docs/study.md: those in its prose, its tables and its pictures."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean

from verdicts import KEPT, abilities, cell, climbed, matrices, rates, seeds_of, shortcuts, usual_metric

from tracegym.core.tables import read_rows
from tracegym.eval.delean.levels import NAMES
from tracegym.eval.reports.cells import marks
from tracegym.eval.reports.figures import for_the_screen, one_palette
from tracegym.eval.reports.layout import Layout
from tracegym.eval.reports.panels import draw_panels
from tracegym.eval.reports.points import Point
from tracegym.eval.reports.transfer import draw_matrix
from tracegym.eval.results.metrics import OWN_MEASURE
from tracegym.eval.results.units import SHARE
from tracegym.eval.statistics.tables import Cell

ARMS = ("accuracy", "reply", "step", "corrected", "sft", "wrong", "random")
LENGTHS = ("dfa 4", "dfa 16", "dfa 64", "dfa 96", "dfa 128")
CONTRASTS = ("reply vs accuracy", "step vs accuracy", "step vs reply", "corrected vs step", "step vs sft")
CARRIED_TO = (
    "dfa 96", "dfa 128", "six states 16", "unnumbered 8", "transducer 8", "counter 16", "story proof", "interval proof",
    "BBH state", "BBH time",
)  # fmt: skip
FORGOTTEN_ON = ("dfa 64", "transducer 4", "counter 4", "story proof", "news")
WRONG_ON = ("dfa 4", "dfa 16", "transducer 4", "counter 4")
INTERVALS = ("interval 3", "interval 4", "interval 5", "shuffled 3")
DIMENSIONS = ("AS", "QLl")
_DIGITS = {"nats per token": 2, "bits per byte": 3, "levels": 2}

Table = list[list[str]]
"""Its first row is its header."""


def percent(rate: float) -> str:
    return f"{100 * rate:.0f}"


def rate(arm: str, column: str, metric: str = "proved", unit: str = "%") -> str:
    """The mean over the seeds, and their range if they differ."""
    of_seeds = rates(arm, column, metric)
    low, high = percent(min(of_seeds)), percent(max(of_seeds))
    return percent(fmean(of_seeds)) + unit + (f" ({low} to {high})" if low != high else "")


def with_interval(change: Cell, unit: str = "") -> str:
    scale, digits = (100, 0) if change["unit"] == SHARE else (1, _DIGITS[change["unit"]])
    delta, low, high = (f"{scale * change[name]:+z.{digits}f}" for name in ("delta", "low", "high"))
    return f"{delta}{unit} ({low} to {high})"


def change_on(row: str, column: str, metric: str | None = None) -> Cell:
    return cell(matrices(row)[metric or usual_metric(row, column)], row, column)


def unit_of(change: Cell) -> str:
    return "points" if change["unit"] == SHARE else change["unit"]


def change(row: str, column: str, metric: str | None = None) -> str:
    found = change_on(row, column, metric)
    return with_interval(found, f" {unit_of(found)}")


def marked(change: Cell) -> str:
    return f"{with_interval(change)} {marks(change)}".strip()


def named(row: str) -> str:
    return row if row == "warm start" else " less ".join(f"`{arm}`" for arm in row.split(" vs "))


def lengths_table() -> Table:
    table = [["Proved, in percent", "Seeds", *LENGTHS]]
    for arm in ("warm start", *ARMS):
        table.append([named(arm), str(len(seeds_of(arm))), *(rate(arm, column, unit="") for column in LENGTHS)])
    return [*table, ["Best shortcut", "", *(proved_by_a_shortcut("step", column) for column in LENGTHS)]]


def proved_by_a_shortcut(arm: str, column: str) -> str:
    floor = change_on(arm, column)["table_free_proved"]
    return "" if floor is None else percent(floor)


def intervals_table() -> Table:
    arms = ("interval-start", "interval-step", "interval-further")
    table = [["Proved, in percent", "Warm start", "16 steps", "32 steps", "Best shortcut"]]
    for column in INTERVALS:
        of_arms = [rate(arm, column, unit="") for arm in arms]
        table.append([column, *of_arms, proved_by_a_shortcut("interval-step", column)])
    return table


def climb_table() -> Table:
    matrix = climbed()
    table = [["Proved, in percent", "Before", "After", "Change, in points"]]
    for column in matrix.benchmarks:
        of_runs = [rate(run, column, unit="") for run in ("start", "climb")]
        table.append([column, *of_runs, marked(cell(matrix, "climb", column))])
    return table


def contrasts_table() -> Table:
    columns = ("dfa 16", "dfa 64")
    rows = [[named(row), *(marked(change_on(row, column)) for column in columns)] for row in CONTRASTS]
    return [["Proved, in points", *columns], *rows]


def changes_table(rows: Sequence[str], columns: Sequence[str]) -> Table:
    table = [["Change", "Unit", *map(named, rows)]]
    for column in columns:
        changes = [change_on(row, column) for row in rows]
        table.append([column, unit_of(changes[0]), *map(marked, changes)])
    return table


def abilities_table() -> Table:
    arms = (*ARMS, "unnumbered")
    rows = [[named(arm), *(marked(cell(abilities(), arm, name)) for name in DIMENSIONS)] for arm in arms]
    return [["Change, in levels", *(NAMES[name] for name in DIMENSIONS)], *rows]


def wrong_table() -> Table:
    arms, contrast = ("warm start", "wrong", "random"), "wrong vs random"
    table = [["Accuracy, in percent", *map(named, arms), "Best shortcut", named(contrast)]]
    for column in WRONG_ON:
        of_arms = [rate(arm, column, "accuracy", unit="") for arm in arms]
        difference = marked(change_on(contrast, column, OWN_MEASURE))
        table.append([column, *of_arms, percent(shortcuts(column).answer.rate), difference])
    return table


def pilot_table() -> Table:
    """Each arm's best rate is in bold."""
    scores: dict[str, dict[str, float]] = {}
    for _, row in read_rows(KEPT / "pilot.csv", ["arm", "learning_rate", "proved", "problems"]):
        scores.setdefault(row["arm"], {})[row["learning_rate"]] = int(row["proved"]) / int(row["problems"])
    table = [["Proved, in percent", *scores["step"]]]
    for arm, row in scores.items():
        best = max(row.values())
        table.append(
            [named(arm), *(f"**{percent(each)}**" if each == best else percent(each) for each in row.values())]
        )
    return table


def interval_pilot_table() -> Table:
    table = [["Proved at 4 hops, in percent", "Rate", "Sampled in the last 4 steps", "Validation"]]
    for _, row in read_rows(KEPT / "pilot-interval.csv", ["arm", "learning_rate"]):
        sampled = percent(float(row["sampled"])) if row.get("sampled") else ""
        validation = percent(int(row["proved"]) / int(row["problems"])) if row.get("proved") else ""
        table.append([named(row["arm"]), row.get("learning_rate") or "", sampled, validation])
    return table


TABLES: dict[str, Callable[[], Table]] = {
    "interval pilot": interval_pilot_table,
    "intervals": intervals_table,
    "pilot": pilot_table,
    "lengths": lengths_table,
    "contrasts": contrasts_table,
    "climb": climb_table,
    "carried": lambda: changes_table(("accuracy", "step", "sft", "random"), CARRIED_TO),
    "abilities": abilities_table,
    "forgotten": lambda: changes_table(("step", "sft", "step vs sft"), FORGOTTEN_ON),
    "wrong": wrong_table,
}


def table(name: str) -> str:
    header, *rows = TABLES[name]()
    rule = ["---"] + ["--:"] * (len(header) - 1)
    return "\n" + "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])


def longest_inputs(log: Path) -> dict[int, int]:
    """By training step. A run logs its rates under each length that the step had."""
    rows = [row for _, row in read_rows(log, ["step"])]
    return {row["step"]: max(map(int, re.findall(r"length=(\d+)/", " ".join(row)))) for row in rows}


def draw_pictures(folder: Path) -> None:
    climbs = [
        Point(arm, f"seed {seed}", step, length, kind="curve")
        for arm in ("accuracy", "reply", "step", "corrected", "unnumbered")
        for seed, log in enumerate(seeds_of(arm, [KEPT / "logs"]))
        for step, length in longest_inputs(log).items()
    ]
    matrix = matrices()[OWN_MEASURE]
    arms = [name for name in matrix.runs if " vs " not in name and not name.startswith("warm_start")]
    with for_the_screen(), one_palette():
        draw_panels(folder / "study-climbs.png", climbs, x="training step", y="longest input, in symbols")
        draw_matrix(folder / "study-transfer.png", matrix, Layout(rows=arms, width=15))
