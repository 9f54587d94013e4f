"""Redraw every table and picture of docs/study.md from the verdicts that are kept beside this file.

Each table replaces what stands between `<!-- table: NAME -->` and `<!-- end -->` in the page.
"""

import argparse
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from statistics import fmean

from tracegym.core.options import read_settings
from tracegym.eval.benchmarks.ours import TaskBenchmark
from tracegym.eval.benchmarks.registry import read_benchmarks
from tracegym.eval.delean.compare import profile_files
from tracegym.eval.delean.estimates import Method
from tracegym.eval.reports.figures import for_the_screen, one_palette
from tracegym.eval.reports.panels import draw_panels
from tracegym.eval.reports.points import Point
from tracegym.eval.reports.transfer import draw_matrix
from tracegym.eval.results.paths import results_in, stem
from tracegym.eval.results.store import read_columns
from tracegym.eval.statistics.divergence import divergences
from tracegym.eval.statistics.scores import ItemScores, summarise
from tracegym.eval.statistics.sharpening import sharpening
from tracegym.eval.statistics.steps import changes_by_step
from tracegym.eval.statistics.tables import Cell
from tracegym.eval.statistics.transfer import Matrix, transfer
from tracegym.generators import Stream, make_task
from tracegym.generators.audit import Shortcuts, best_shortcuts

KEPT = Path(__file__).parent
WARM_START = "warm_start-dfa.jsonl.gz"
ARMS = ("accuracy", "reply", "step", "sft", "random", "wrong", "adaptive")
RATES = {"low": "5e-5", "middle": "1.5e-4", "high": "4.5e-4"}
CONTRASTS = [
    ("reply", "accuracy"),
    ("step", "accuracy"),
    ("reply", "random"),
    ("step", "reply"),
    ("sft", "reply"),
    ("sft", "step"),
    ("adaptive", "step"),
]
CONTRASTED_ON = ("dfa 6", "dfa 7", "dfa 8")
UNTRAINED = ("dfa 8", "dfa 10", "six states 6", "counter 6", "transducer 4", "transducer 6", "nfa 3")
SPREAD_TO = ("dfa 4", "transducer 4", "nfa 3", "counter 6", "TRAM")
LARGER_MODEL_ON = ("dfa 4", "dfa 6", "dfa 7", *UNTRAINED)
INTERVAL_WARM_START = "warm_start-interval-seed0.jsonl.gz"
INTERVAL_ARMS = {f"`{arm}`": f"interval-{arm}-seed0.jsonl.gz" for arm in ("accuracy", "reply", "step")}
INTERVAL_SCORES = (  # A column, its metric, and the folder that keeps it.
    ("interval table", "proved", KEPT),
    ("interval deep 2", "proved", KEPT / "depths"),
    ("interval deep 3", "proved", KEPT),
    ("interval deep 4", "proved", KEPT / "depths"),
    ("interval deep 3", "accuracy", KEPT),
    ("interval deep 4", "accuracy", KEPT / "depths"),
)
TRIES = (1, 4, 16)
DIMENSIONS = {"AS": "Attention and search", "QLl": "Logical reasoning"}

Table = list[list[str]]
"""Its first row is its header."""


def seeds_of(arm: str, folder: Path = KEPT) -> list[Path]:
    return sorted(folder.glob(f"dfa-{arm}-seed*.jsonl.gz"))


def runs_in(folder: Path) -> list[Path]:
    return [file for arm in ARMS for file in seeds_of(arm, folder)]


def arm_of(run: str) -> str:
    return re.sub(r"^dfa-|-seed\d+$", "", run)


def percent(rate: float) -> str:
    return f"{100 * rate:.1f}"


def change(delta: float, low: float, high: float, scale: float = 100, digits: int = 1) -> str:
    return f"{scale * delta:+.{digits}f} ({scale * low:+.{digits}f} to {scale * high:+.{digits}f})"


def by_column(cells: Sequence[Cell]) -> dict[str, str]:
    return {cell["benchmark"]: change(cell["delta"], cell["low"], cell["high"]) for cell in cells}


@cache
def against_the_warm_start(metric: str) -> Matrix:
    return transfer([KEPT / WARM_START], runs_in(KEPT), metric=metric)


@cache
def rates_in(file: Path, metric: str) -> dict[str, float]:
    return {name: ItemScores(column).values.mean() for name, column in read_columns(file, metric).items()}


def mean_rates(files: Sequence[Path], metric: str) -> dict[str, float]:
    """By column, the mean over the files."""
    rates = [rates_in(file, metric) for file in files]
    return {name: fmean(each[name] for each in rates) for name in rates[0]}


def shortcuts_by_column(config: str) -> dict[str, Shortcuts]:
    evaluation = read_settings(config)
    ours = [entry for entry in evaluation["benchmarks"] if "task" in entry]
    return {column.title(): shortcuts_of(column) for column in read_benchmarks(ours, evaluation["limit"])}


def shortcuts_of(column: TaskBenchmark) -> Shortcuts:
    task = make_task(column.task, **column.knobs)
    stream = Stream(task, column.seed, column.split)
    return best_shortcuts(task, [stream.problem(index) for index in range(column.limit)])


def scores_table(metric: str, shortcuts: dict[str, float]) -> Table:
    models = {"warm start": [KEPT / WARM_START]} | {f"`{arm}`": seeds_of(arm) for arm in ARMS}
    rates = [mean_rates(files, metric) for files in models.values()]
    table = [["Column", *models, "best shortcut"]]
    for column in rates[0]:
        shortcut = percent(shortcuts[column]) if column in shortcuts else ""
        table.append([column, *(percent(each[column]) for each in rates), shortcut])
    table.append(["*Seeds*", *(f"*{len(files)}*" for files in models.values()), ""])
    return table


def contrasts_table() -> Table:
    table = [["Proved, in points", *CONTRASTED_ON]]
    for arm, control in CONTRASTS:
        changes = by_column(transfer(seeds_of(control), seeds_of(arm), metric="proved").measured)
        table.append([f"`{arm}` less `{control}`", *(changes[column] for column in CONTRASTED_ON)])
    return table


def larger_model_table(shortcuts: dict[str, float]) -> Table:
    """The 360M model's warm start is the sweep's `warm_start`."""
    files = [KEPT / f"{name}.jsonl.gz" for name in ("warm_start", "360m-accuracy-seed0", "360m-step-seed0")]
    _, accuracy, step = files
    rates = [rates_in(file, "proved") for file in files]
    changes = by_column(transfer([accuracy], [step], metric="proved").measured)
    table = [["Proved by 360M", "warm start", "`accuracy`", "`step`", "best shortcut", "`step` less `accuracy`"]]
    for column in LARGER_MODEL_ON:
        table.append([column, *(percent(each[column]) for each in [*rates, shortcuts]), changes[column]])
    return table


def intervals_table(shortcuts: dict[str, dict[str, float]]) -> Table:
    """`shortcuts` is by metric, and then by column."""
    models = {"warm start": INTERVAL_WARM_START} | INTERVAL_ARMS
    table = [["In percent", *models, "best shortcut"]]
    for column, metric, folder in INTERVAL_SCORES:
        scores = [summarise(read_columns(folder / name, metric)[column]) for name in models.values()]
        rates = [f"{percent(each['accuracy'])} ({percent(each['low'])} to {percent(each['high'])})" for each in scores]
        table.append([f"{column}, {metric}", *rates, percent(shortcuts[metric][column])])
    return table


@cache
def interval_changes(folder: Path, name: str, metric: str) -> dict[str, str]:
    return by_column(transfer([folder / INTERVAL_WARM_START], [folder / name], metric=metric).measured)


def interval_changes_table() -> Table:
    table = [["Change, in points", *INTERVAL_ARMS]]
    for column, metric, folder in (*INTERVAL_SCORES, ("TRAM", "accuracy", KEPT)):
        changes = [interval_changes(folder, name, metric)[column] for name in INTERVAL_ARMS.values()]
        table.append([f"{column}, {metric}", *changes])
    return table


def changes_table(metric: str, arms: Sequence[str], columns: Sequence[str]) -> Table:
    cells = against_the_warm_start(metric).measured
    changes = [by_column([cell for cell in cells if arm_of(cell["run"]) == arm]) for arm in arms]
    table = [[f"{metric.capitalize()}, in points", *(f"`{arm}`" for arm in arms)]]
    return table + [[column, *(each[column] for each in changes)] for column in columns]


def seeds_table() -> Table:
    table = [["Each seed", "dfa 7, proved", "dfa 4, proved", "dfa 7, readable"]]
    for arm in ARMS:
        proved = [rates_in(file, "proved") for file in seeds_of(arm)]
        longest, short = ([percent(rates[column]) for rates in proved] for column in ("dfa 7", "dfa 4"))
        readable = [percent(ItemScores(read_columns(file)["dfa 7"]).parse_rate) for file in seeds_of(arm)]
        table.append([f"`{arm}`", *map(", ".join, (longest, short, readable))])
    return table


def tries_table() -> Table:
    folder = KEPT / "tries"
    rows = [row for row in sharpening([folder / WARM_START], runs_in(folder)) if row["metric"] == "proved"]
    points = {(arm_of(row["run"]), row["k"]): row for row in rows}
    arms = list(dict.fromkeys(arm for arm, _ in points))
    table = [["Model", *(f"proved@{k}" for k in TRIES), f"Gain at {TRIES[-1]}, in points"]]
    table.append(["warm start", *(percent(points[arms[0], k]["base"]) for k in TRIES), ""])
    for arm in arms:
        last = points[arm, TRIES[-1]]
        rates = [percent(points[arm, k]["trained"]) for k in TRIES]
        table.append([f"`{arm}`", *rates, change(last["delta"], last["low"], last["high"])])
    return table


def divergence_table() -> Table:
    table = [["Arm", "KL from the warm start, in nats a token"]]
    for row in divergences(runs_in(KEPT / "kl")):
        table.append([f"`{arm_of(row['run'])}`", f"{row['kl']:.3f} ({row['low']:.3f} to {row['high']:.3f})"])
    return table


def abilities_table() -> Table:
    """Of each arm's first seed, counting proved replies, on the two dimensions that our tasks measure best."""
    firsts = [seeds_of(arm)[0] for arm in ARMS]
    profiles = profile_files(KEPT / WARM_START, firsts, None, Method()).on_metric("proved")
    table = [["Model", *DIMENSIONS.values()]]
    for run, profile in profiles.runs.items():
        shown = []
        for row in profile:
            if row["dimension"] not in DIMENSIONS:
                continue
            if "delta" in row:
                shown.append(change(row["delta"], row["delta_low"], row["delta_high"], scale=1, digits=2))
            else:
                shown.append(f"{row['ability']:.2f} ({row['low']:.2f} to {row['high']:.2f})")
        name = f"`{arm_of(run)}`, change" if run.startswith("dfa-") else run.replace("warm_start-dfa", "warm start")
        table.append([name, *shown])
    return table


def pilot_table(folder: Path, metric: str) -> Table:
    scores = {stem(file): fmean(rates_in(file, metric).values()) for file in results_in(folder)}
    tried = [label for label in RATES if f"accuracy-{label}" in scores]
    table = [["Arm", *(RATES[label] for label in tried)]]
    for arm in ARMS:
        row = [scores[name] for label in tried if (name := f"{arm}-{label}") in scores]
        if row:
            table.append([f"`{arm}`", *(f"**{percent(each)}**" if each == max(row) else percent(each) for each in row)])
    return table


def tables() -> dict[str, Table]:
    shortcuts = shortcuts_by_column("configs/study/columns.yaml") | shortcuts_by_column("configs/study/depths.yaml")
    to_proofs = {name: best.proof.rate for name, best in shortcuts.items() if best.proof}
    # A proof has the right answer too.
    to_answers = {name: max(best.answer.rate, to_proofs.get(name, 0)) for name, best in shortcuts.items()}
    return {
        "proved": scores_table("proved", to_proofs),
        "accuracy": scores_table("accuracy", to_answers),
        "contrasts": contrasts_table(),
        "seeds": seeds_table(),
        "larger": larger_model_table(to_proofs),
        "carried": changes_table("proved", ("reply", "step", "sft"), UNTRAINED),
        "spread": changes_table("accuracy", ("wrong", "random"), SPREAD_TO),
        "tries": tries_table(),
        "kl": divergence_table(),
        "abilities": abilities_table(),
        "intervals": intervals_table({"proved": to_proofs, "accuracy": to_answers}),
        "interval_changes": interval_changes_table(),
        "pilot": pilot_table(KEPT / "pilot", "accuracy"),
        "interval_pilot": pilot_table(KEPT / "pilot-interval", "proved"),
    }


def markdown(table: Table) -> str:
    header, *rows = table
    rule = ["---"] + ["--:"] * (len(header) - 1)
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])


def with_tables(page: str, by_name: dict[str, Table]) -> str:
    def filled(place: re.Match[str]) -> str:
        return f"<!-- table: {place[1]} -->\n{markdown(by_name[place[1]])}<!-- end -->"

    return re.sub(r"<!-- table: (\w+) -->.*?<!-- end -->", filled, page, flags=re.DOTALL)


def draw_steps(path: Path) -> None:
    """A panel for each arm, and a line for each seed. A band is the paired change's interval, laid on the start."""
    points = []
    for file in runs_in(KEPT / "steps"):
        arm, seed = arm_of(stem(file)), f"seed {stem(file).rpartition('seed')[2]}"
        rows = [row for row in changes_by_step([KEPT / "steps" / WARM_START], [file]) if row["metric"] == "proved"]
        start = rows[0]["base"]
        points.append(Point(arm, seed, 0, start, start, start))
        for row in rows:
            band = max(start + row["low"], 0), min(start + row["high"], 1)
            points.append(Point(arm, seed, row["step"], row["trained"], *band))
    draw_panels(path, points, x="training step", y="share of problems proved")


def redraw(docs: Path) -> None:
    page = (KEPT.parent / "study.md").read_text(encoding="utf-8")
    pictures = docs / "pictures"
    pictures.mkdir(parents=True, exist_ok=True)
    (docs / "study.md").write_text(with_tables(page, tables()), encoding="utf-8")
    with for_the_screen(), one_palette():
        draw_steps(pictures / "study-steps.png")
        for metric in ("proved", "accuracy"):
            draw_matrix(pictures / f"study-{metric}.png", against_the_warm_start(metric))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=KEPT.parent, help="where study.md and pictures/ go")
    redraw(parser.parse_args().out)
