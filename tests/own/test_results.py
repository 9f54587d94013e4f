"""Results give the right figure, or none."""

import csv
import json
from pathlib import Path

import pytest

from support.commands import ROOT, write_lines
from support.endpoint import completion, prompt_of, serving
from support.training import EASY
from tracegym import api
from tracegym.core.errors import UserError
from tracegym.generators import Stream, make_task

pytestmark = pytest.mark.slow


def test_a_reply_that_goes_wrong_and_then_loops_counts_at_its_first_step(cli):
    knobs = {"length": 6, "prompt": "terse", "reply": "lines"}
    stream = Stream(make_task("dfa", **knobs), split="test")
    replies = {}
    for number in range(10):
        right = stream.problem(number).reference_reply("lines")
        wrong = f"{right[:4]}{'B' if right[4] == 'A' else 'A'}\n" * 20
        replies[stream[number]["prompt"]] = completion(right) if number < 2 else completion(wrong, "length")

    def answer(request):
        return replies[prompt_of(request)] if request.body else (200, {"data": [{"id": "served"}]})

    with serving(answer) as url:
        flags = ["--benchmarks", json.dumps({"task": "dfa", **knobs}), "--limit", 10, "--out", "results"]
        cli("eval", "--model", "served", "--base_url", url, *flags).ok()
    first, *_ = csv.DictReader(Path("results/reports/by_position.csv").read_text().splitlines())
    assert (first["position"], first["reached"], first["good"]) == ("1", "10", "0.2")


def write_results(name, right):
    write_lines(
        Path("results", f"{name}.jsonl"), [{"benchmark": "b", "id": n, "correct": n < right} for n in range(100)]
    )


def test_the_alphabet_does_not_choose_the_baseline():
    write_results("adapted", 60)
    write_results("base", 30)
    assert api.transfer(api.load_results("results")).cells[0]["delta"] == pytest.approx(0.3)
    Path("results/base.jsonl").rename("results/before.jsonl")
    with pytest.raises(UserError, match="name them as base"):
        api.transfer(api.load_results("results"))
    assert api.transfer(api.load_results("results"), base="results/before.jsonl").cells[0]["delta"] == pytest.approx(
        0.3
    )


def test_a_sweeps_folder_gives_its_results():
    sweep = ROOT / "tests/compat/stored/0.2.0/sweep"
    files = api.load_results(sweep).files
    assert files[0].name == "base.jsonl" and set(files) == set(sweep.glob("results/*/*.jsonl"))


def test_an_evaluation_in_which_no_item_fits_has_failed(cli, tiny_model):
    flags = ["--engine", "transformers", "--limit", 3, "--max_tokens", 2, "--max_model_len", 8, "--out", "results"]
    outcome = cli("eval", "--model", tiny_model, "--benchmarks", json.dumps(EASY), *flags)
    assert outcome.status == 2 and "no item was scored for base" in outcome.err
