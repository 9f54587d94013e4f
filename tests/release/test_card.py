"""The card and its configs, from the run that release 0.1.0 stored. No model is loaded."""

import csv
import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

from support.commands import ROOT, read_lines, write_lines
from tracegym.core.runs import RunFolder
from tracegym.release.card import model_card
from tracegym.release.example import example_problem
from tracegym.release.portable import portable
from tracegym.release.recipes import configs
from tracegym.release.source import ReleaseOptions, read_source
from tracegym.rewards import verify

RESULTS = Path("sweep/results/model")


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/compat/stored/0.1.0", tmp_path / "copy"))


def source():
    return read_source(RunFolder("sweep/runs/random"), ReleaseOptions())


def change_temperature(model, benchmark):
    file = RESULTS / f"{model}.summary.json"
    summary = json.loads(file.read_text())
    summary["benchmarks"][benchmark]["settings"]["temperature"] = 1.0
    file.write_text(json.dumps(summary))


def test_the_card_keeps_what_the_stored_one_said_and_the_configs_are_the_same():
    card, stored = model_card(source()), Path("release/README.md").read_text()
    assert card.partition("## Results")[0] == stored.partition("## Results")[0]
    assert card.partition("## Reproduce")[2] == stored.partition("## Reproduce")[2]
    assert configs(source()) == {file.name: yaml.safe_load(file.read_text()) for file in Path("release").glob("*.yaml")}


def test_a_baseline_that_was_asked_in_another_way_is_not_shown():
    change_temperature("warm_start", "dfa")
    card = model_card(source())
    score = "0.000 (0.000 to 0.490)"
    assert f"| interval | 4 | {score} | {score} |" in card
    assert f"| dfa | 4 | {score} |  |" in card


def test_the_card_has_the_paired_change_and_an_example_that_verifies(cli):
    rows = read_lines(RESULTS / "random.jsonl")
    write_lines(RESULTS / "random.jsonl", [row | {"correct": row["benchmark"] == "dfa"} for row in rows])
    cli("transfer", "--base", RESULTS / "warm_start.jsonl", RESULTS / "random.jsonl", "--out", "out").ok()
    cells = csv.DictReader(Path("out/transfer.csv").read_text().splitlines())
    [cell] = [row for row in cells if row["benchmark"] == "dfa"]
    card = model_card(source())
    assert cell["format_explains"] == "true"  # No reply of the baseline's can be read.
    assert f"| +1.000 ({float(cell['low']):+.3f} to {float(cell['high']):+.3f}) \N{DAGGER} |" in card

    prompt, reply = re.findall(r"```text\n(.*?)\n```", card, re.DOTALL)
    example = example_problem(source())
    assert prompt == example.prompt and verify(example.problem, reply, reply=example.reply).correct


def test_each_way_of_sampling_gets_its_own_config_and_command():
    change_temperature("random", "dfa")
    second = configs(source())["evaluation-2.yaml"]
    assert second["temperature"] == 1
    assert [entry["name"] for entry in second["benchmarks"]] == ["dfa"]
    assert "tracegym eval runs/random --config evaluation-2.yaml" in model_card(source())


def test_a_likelihood_is_reproduced_with_its_context_and_no_max_tokens():
    file = RESULTS / "random.summary.json"
    summary = json.loads(file.read_text())
    entry = {"benchmark": "text", "path": "plain.txt"}
    summary["benchmarks"]["dfa"] |= {"entry": entry, "settings": {"engine": "transformers", "max_model_len": 512}}
    file.write_text(json.dumps(summary))
    assert {"engine": "transformers", "max_model_len": 512, "benchmarks": [entry]} in configs(source()).values()


def test_another_model_without_a_revision_is_not_the_baseline():
    start = json.loads((RESULTS / "warm_start.summary.json").read_text())
    for name in ("random", "warm_start"):
        file = RESULTS / f"{name}.summary.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | {"revision": None}))
    (RESULTS / "another.summary.json").write_text(
        json.dumps(start | {"run": "another", "model": "m", "revision": None})
    )
    assert source().evaluation.baseline["run"] == "warm_start"


def test_nothing_of_the_site_is_kept():
    settings = {
        "hub_token": "hf_secret",
        "model": "org/name",
        "deepspeed": "sweep/sweep.json",
        "benchmarks": [{"path": "data/quiz.csv", "judge": {"base_url": "http://host", "notes": "/home/me/notes"}}],
    }
    assert portable(settings) == {
        "model": "org/name",
        "deepspeed": "sweep.json",
        "benchmarks": [{"path": "quiz.csv", "judge": {"notes": "notes"}}],
    }


def test_a_proved_rate_stands_beside_the_best_table_free_policy():
    file = RESULTS / "random.summary.json"
    summary = json.loads(file.read_text())
    summary["benchmarks"]["interval"] |= {"proved": 0.5, "table_free_proved": 0.75, "table_free_policy": "first link"}
    file.write_text(json.dumps(summary))
    assert "| interval | 50% |  | 75% (first link) |" in model_card(source())
