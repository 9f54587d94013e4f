"""The study's page says what its kept verdicts say, and those are of the shipped sweep."""

import gzip
import json
import re
import sys
from collections import defaultdict
from functools import cache
from statistics import fmean

import pytest

from support.commands import ROOT, run

DOCS = ROOT / "docs"
KEPT = DOCS / "study"
PAGE = (DOCS / "study.md").read_text()
FILES = sorted(KEPT.glob("*.jsonl.gz"))
FIGURE = re.compile(r"<!-- (\w+): (.*?) -->(.*?)<!-- end -->", re.DOTALL)
NUMBER = re.compile(r"[-+]?\d+\.?\d*")
RUNS = {
    "base": "base",
    "warm start": "warm_start-dfa-seed*",
    "unnumbered": "unnumbered-step-seed*",
    "unnumbered warm start": "warm_start-unnumbered-step-seed*",
    "start": "climb/start-dfa-step-seed1",
    "climb": "climb/climb",
    "interval-start": "interval/warm_start",
    "interval-step": "interval/interval-step-seed*",
    "interval-further": "interval/interval-further-seed*",
}


@cache
def columns_of(file):
    columns = defaultdict(list)
    with gzip.open(file, "rt", encoding="utf-8") as lines:
        for row in map(json.loads, lines):
            columns[row["benchmark"]].append(row)
    return columns


def value_of(row, metric):
    """A metric that is no field is a category."""
    field = "correct" if metric in ("accuracy", "score") else metric
    return row["score"] if "unit" in row else row.get(field, row["category"] == field)


def counted(arm, column, metric="proved"):
    """By seed, in percent unless it is a loss."""
    names = RUNS.get(arm, f"dfa-{arm}-seed*")
    of_seeds = {}
    for file in KEPT.glob(f"{names}.jsonl.gz"):
        rows = columns_of(file)[column]
        scale = 100 if rows[0].get("unit", "share") == "share" else 1
        of_seeds[rows[0].get("seed")] = scale * fmean(value_of(row, metric) for row in rows)
    return of_seeds


def counted_change(row, column, metric="proved"):
    arm, *control = re.split(" vs | less ", row)
    after = counted(arm, column, metric)
    if control:
        return fmean(after.values()) - fmean(counted(control[0], column, metric).values())
    if arm.startswith("interval-"):
        return counted_change(f"{arm} less interval-start", column, metric)
    before = counted("unnumbered warm start" if arm == "unnumbered" else "warm start", column, metric)
    return fmean(after[seed] - before[seed] for seed in after)


def figures(kind):
    return {arguments: text for found, arguments, text in FIGURE.findall(PAGE) if found == kind}


def table(name):
    lines = figures("table")[name].replace("`", "").strip().splitlines()
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return {row[0]: dict(zip(header[1:], row[1:], strict=True)) for row in rows}


def rounds_to(shown, value):
    return abs(float(shown) - value) <= 0.5001 * 10 ** -len(shown.partition(".")[2])


def is_the_rate(text, of_seeds):
    """The mean, and then any range."""
    mean, *ends = NUMBER.findall(text)
    low, high = ends or (mean, mean)
    rates = list(of_seeds.values())
    return rounds_to(mean, fmean(rates)) and rounds_to(low, min(rates)) and rounds_to(high, max(rates))


def is_the_change(text, value):
    change, low, high = NUMBER.findall(text)
    return rounds_to(change, value) and float(low) <= float(change) <= float(high)


@pytest.mark.slow
def test_one_command_redraws_the_page_and_its_pictures_as_they_stand(tmp_path):
    from matplotlib.image import imread

    run([sys.executable, KEPT / "redraw.py", "--out", tmp_path]).ok()
    assert (tmp_path / "study.md").read_text() == PAGE
    shown = set(re.findall(r"\(pictures/(.*?)\)", PAGE))
    assert {path.name for path in (tmp_path / "pictures").glob("*.png")} == shown
    for name in shown:
        assert abs(imread(tmp_path / "pictures" / name) - imread(DOCS / "pictures" / name)).max() < 0.1, name


def test_the_prose_gives_plain_counts_of_the_verdicts():
    assert figures("rate") and figures("change")
    for arguments, text in figures("rate").items():
        assert is_the_rate(text, counted(*arguments.split(", "))), arguments
    for arguments, text in figures("change").items():
        assert is_the_change(text, counted_change(*arguments.split(", "))), arguments


def test_the_readme_repeats_the_pages_headlines():
    [paragraph] = (each for each in (ROOT / "README.md").read_text().split("\n\n") if each.startswith("[The study]"))
    headlines = ("step, dfa 64", "accuracy, dfa 64", "interval-start, interval 4", "interval-further, interval 4")
    assert re.findall(r"\d+%(?: \(.*?\))?", paragraph) == [figures("rate")[each] for each in headlines]


def test_no_result_is_typed_into_the_prose():
    """Only chance and the intervals' own level are left."""
    assert set(re.findall(r"[\d.]+(?:%| points)", FIGURE.sub("", PAGE))) <= {"25%", "95%"}
    assert not re.search(r"^[ *-]*<!-- (rate|change)", PAGE, re.MULTILINE), "that line would be taken for HTML"


def test_the_tables_of_rates_are_plain_counts():
    lengths = table("lengths")
    del lengths["Best shortcut"]
    for arm, row in lengths.items():
        assert int(row.pop("Seeds")) == len(counted(arm, "dfa 64"))
        for column, text in row.items():
            assert is_the_rate(text, counted(arm, column)), (arm, column)
    for column, row in table("wrong").items():
        for arm in ("warm start", "wrong", "random"):
            assert is_the_rate(row[arm], counted(arm, column, "accuracy")), (arm, column)
        assert is_the_change(row["wrong less random"], counted_change("wrong less random", column, "accuracy"))


def test_the_climb_began_from_a_run_of_the_study_and_its_table_is_plain_counts():
    files = ("climb/climb", "climb/start-dfa-step-seed1", "dfa-step-seed1")
    climb, start, of_the_sweep = (columns_of(KEPT / f"{name}.jsonl.gz")["dfa 64"][0] for name in files)
    assert climb["started_from"] == start["adapter_sha256"] == of_the_sweep["adapter_sha256"]
    assert "dfa 256" in table("climb")
    for column, row in table("climb").items():
        assert is_the_rate(row["Before"], counted("start", column))
        assert is_the_rate(row["After"], counted("climb", column))
        assert is_the_change(row["Change, in points"], counted_change("climb less start", column))


def test_the_table_of_intervals_is_plain_counts():
    arms = {"Warm start": "interval-start", "16 steps": "interval-step", "32 steps": "interval-further"}
    assert len(counted("interval-further", "interval 4")) == 3
    assert "interval 4" in table("intervals")
    for column, row in table("intervals").items():
        for heading, arm in arms.items():
            assert is_the_rate(row[heading], counted(arm, column)), (arm, column)


def test_the_tables_of_changes_are_plain_differences():
    cells = [(row, column, text) for row, each in table("contrasts").items() for column, text in each.items()]
    for name in ("carried", "forgotten"):
        cells += [(row, column, text) for column, each in table(name).items() for row, text in each.items()]
    for row, column, text in cells:
        assert row == "Unit" or is_the_change(text, counted_change(row, column)), (row, column)


def test_each_model_of_the_sweep_has_enough_items():
    assert min(len(columns_of(file)["dfa 64"]) for file in FILES) >= 100


@pytest.mark.parametrize(
    "file", [*FILES, *sorted(KEPT.glob("climb/*")), *sorted(KEPT.glob("interval/*"))], ids=lambda file: file.name
)
def test_the_items_are_held_out_and_no_reply_is_kept(file):
    for rows in columns_of(file).values():
        assert not any({"response", "target", "question"} & row.keys() for row in rows)
        assert all("-test-" in row["id"] for row in rows if "task" in row)


def test_what_is_kept_is_small():
    assert sum(path.stat().st_size for path in KEPT.rglob("*") if path.is_file()) < 10_000_000


def recipes_of(sweep):
    """The condition and the seed of each cell, by its name."""
    from tracegym.eval.results.conditions import condition_of
    from tracegym.sweep.grid import cells, read_sweep
    from tracegym.train.config import load_config

    recipes = {}
    for cell in cells(read_sweep(f"configs/sweeps/{sweep}.yaml", {})):
        config = load_config(cell.values | {"output_dir": cell.name}, processes=1)
        recipes[cell.name] = condition_of(config.run_settings()), config.grpo["seed"]
    return recipes


@pytest.mark.slow
def test_every_cell_of_the_shipped_sweep_is_kept_and_began_from_its_seeds_warm_start():
    firsts = {row["run"]: row for row in (columns_of(file)["dfa 64"][0] for file in FILES)}
    runs = {name: row for name, row in firsts.items() if row.get("started_from")}
    assert {name: (row["condition"], row["seed"]) for name, row in runs.items()} == recipes_of("study")
    for name, row in runs.items():
        warm_start = "warm_start-" + re.sub(r"^dfa-[a-z]+", "dfa", name)
        assert row["started_from"] == firsts[warm_start]["adapter_sha256"]


@pytest.mark.slow
def test_the_interval_runs_are_of_the_shipped_sweep_and_each_went_on_from_its_own_seed():
    def first_row(name):
        return columns_of(KEPT / "interval" / f"{name}.jsonl.gz")["interval 4"][0]

    for name, recipe in recipes_of("study-interval").items():
        first, second = first_row(name), first_row(name.replace("step", "further"))
        assert (first["condition"], first["seed"]) == recipe
        assert first["started_from"] == first_row("warm_start")["adapter_sha256"]
        assert second["started_from"] == first["adapter_sha256"]
