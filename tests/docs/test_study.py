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
DEPTHS = KEPT / "depths"
RUNS = sorted(KEPT.glob("dfa-*.jsonl.gz"))
LARGER = {
    "warm start": KEPT / "warm_start.jsonl.gz",
    "accuracy": KEPT / "360m-accuracy-seed0.jsonl.gz",
    "step": KEPT / "360m-step-seed0.jsonl.gz",
}
PUBLIC = ("TRAM", "BBH objects")


@cache
def columns_of(file):
    columns = defaultdict(list)
    with gzip.open(file, "rt", encoding="utf-8") as lines:
        for row in map(json.loads, lines):
            columns[row["benchmark"]].append(row)
    return columns


def table_in_the_page(name):
    text = re.search(rf"<!-- table: {name} -->\n(.*?)<!-- end -->", (DOCS / "study.md").read_text(), re.DOTALL)[1]
    header, _, *rows = ([cell.strip(" `*") for cell in line.split("|")[1:-1]] for line in text.splitlines())
    return {row[0]: dict(zip(header[1:], row[1:], strict=True)) for row in rows}


@pytest.mark.slow
def test_one_command_redraws_the_tables_and_pictures_as_they_stand(tmp_path):
    from matplotlib.image import imread

    run([sys.executable, KEPT / "redraw.py", "--out", tmp_path]).ok()
    assert (tmp_path / "study.md").read_text() == (DOCS / "study.md").read_text()
    shown = set(re.findall(r"\(pictures/(.*?)\)", (DOCS / "study.md").read_text()))
    assert {path.name for path in (tmp_path / "pictures").iterdir()} == shown
    for name in shown:
        assert abs(imread(tmp_path / "pictures" / name) - imread(DOCS / "pictures" / name)).max() < 0.1, name


@pytest.mark.parametrize(("table", "field"), [("proved", "proved"), ("accuracy", "correct")])
def test_the_rates_are_a_plain_count_of_the_verdicts(table, field):
    shown = table_in_the_page(table)
    seeds = shown.pop("Seeds")
    del seeds["best shortcut"]
    assert sum(map(int, seeds.values())) == len(RUNS) + 1
    for model in seeds:
        files = list(KEPT.glob("warm_start-dfa.jsonl.gz" if model == "warm start" else f"dfa-{model}-seed*.jsonl.gz"))
        for column, rates in shown.items():
            counted = 100 * fmean(row[field] for file in files for row in columns_of(file)[column])
            assert float(rates[model]) == pytest.approx(counted, abs=0.051), (model, column)


def test_the_larger_models_rates_are_a_plain_count_of_its_verdicts():
    for column, shown in table_in_the_page("larger").items():
        verdicts = {model: columns_of(file)[column] for model, file in LARGER.items()}
        counted = {model: 100 * fmean(row["proved"] for row in rows) for model, rows in verdicts.items()}
        assert {model: float(shown[model]) for model in LARGER} == pytest.approx(counted, abs=0.051), column
        change = float(shown["step` less `accuracy"].split()[0])
        assert change == pytest.approx(counted["step"] - counted["accuracy"], abs=0.051), column


def test_the_interval_arms_rates_and_changes_are_a_plain_count_of_their_verdicts():
    def counted(model, heading):
        column, metric = heading.split(", ")
        field = {"proved": "proved", "accuracy": "correct"}[metric]
        name = "warm_start-interval-seed0" if model == "warm start" else f"interval-{model}-seed0"
        rows = [row for folder in (KEPT, DEPTHS) for row in columns_of(folder / f"{name}.jsonl.gz").get(column, [])]
        return 100 * fmean(row[field] for row in rows)

    for heading, rates in table_in_the_page("intervals").items():
        del rates["best shortcut"]
        for model, rate in rates.items():
            assert float(rate.split()[0]) == pytest.approx(counted(model, heading)), (model, heading)
    for heading, changes in table_in_the_page("interval_changes").items():
        for arm, change in changes.items():
            expected = counted(arm, heading) - counted("warm start", heading)
            assert float(change.split()[0]) == pytest.approx(expected), (arm, heading)


def test_the_other_depths_are_of_the_same_adapters():
    def adapters(file):
        return {row["adapter_sha256"] for rows in columns_of(file).values() for row in rows}

    names = {file.name for file in KEPT.glob("*interval*.jsonl.gz")}
    assert {file.name for file in DEPTHS.iterdir()} == names and len(names) == 4
    assert all(adapters(DEPTHS / name) == adapters(KEPT / name) for name in names)


@pytest.mark.parametrize(
    "file", sorted([*KEPT.glob("*.jsonl.gz"), *DEPTHS.iterdir()]), ids=lambda file: str(file.relative_to(KEPT))
)
def test_a_run_has_enough_held_out_items_and_no_replies(file):
    for column, rows in columns_of(file).items():
        assert not any("response" in row or "target" in row for row in rows)
        if column in PUBLIC:
            assert not any("question" in row for row in rows)
        else:
            assert len(rows) >= 200 and all("-test-" in row["id"] for row in rows)


@pytest.mark.slow
def test_the_runs_are_cells_of_the_shipped_sweep_and_began_from_their_warm_starts():
    from tracegym.core.runs import RunFolder
    from tracegym.eval.results.conditions import condition_of
    from tracegym.sweep.grid import cells, read_sweep
    from tracegym.train.config import load_config

    values = {cell.name: cell.values for cell in cells(read_sweep("configs/sweeps/study.yaml", {}))}
    starts = {}
    for file in KEPT.glob("warm_start*.jsonl.gz"):
        [row, *_] = columns_of(file)["dfa 7"]
        starts[row["model"], row["adapter_sha256"]] = RunFolder(KEPT / row["run"])
    for file in set(KEPT.glob("*.jsonl.gz")) - set(KEPT.glob("warm_start*")):
        [row, *_] = columns_of(file)["dfa 7"]
        config = load_config(values[row["run"]] | {"output_dir": row["run"], "corrections": "none"}, processes=1)
        assert (row["condition"], row["seed"]) == (condition_of(config.run_settings()), config.grpo["seed"])
        warm_start = starts[row["model"], row["started_from"]]
        if file not in LARGER.values():  # The larger model's warm start left no folder.
            assert row["started_from"] == warm_start.info()["adapter_sha256"]
            assert config.warm_start_settings() == warm_start.info()["settings"]


def test_each_seeds_rates_are_a_plain_count_too():
    shown = table_in_the_page("seeds")
    assert sum(len(row["dfa 7, proved"].split(",")) for row in shown.values()) == len(RUNS)
    for arm, row in shown.items():
        files = sorted(KEPT.glob(f"dfa-{arm}-seed*.jsonl.gz"))
        for heading, rates in row.items():
            column, verdict = heading.split(", ")
            field = {"proved": "proved", "readable": "parsed"}[verdict]
            counted = [100 * fmean(each[field] for each in columns_of(file)[column]) for file in files]
            assert list(map(float, rates.split(","))) == pytest.approx(counted, abs=0.051), (arm, heading)
