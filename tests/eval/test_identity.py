"""A stored reply or result is used again only while nothing that could change it has changed."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from safetensors.torch import load_file, save_file

from support.commands import ROOT, read_lines, write_lines
from support.endpoint import completion, serving
from support.training import EASY, recipe, train, write_yaml
from tracegym.core.configs import read_config
from tracegym.models.weights import Base

pytestmark = pytest.mark.slow
QUICK = ["--benchmarks", json.dumps(EASY), "--limit", 12, "--max_tokens", 4, "--dtype", "float32"]
QUICK += ["--engine", "transformers"]
RESULTS = Path("sweep/results/model")


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def responses(path):
    return [row["response"] for row in read_lines(path)]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/compat/stored/0.1.0", tmp_path / "copy"))


def test_an_adapter_with_another_alpha_gets_its_own_replies(cli, trained, tmp_path):
    adapter = shutil.copytree(trained / "warm" / "adapter", tmp_path / "a")

    def evaluate(out):
        cli("eval", adapter, *QUICK, "--only", "a", "--out", tmp_path / out).ok()
        return responses(tmp_path / out / "a.jsonl")

    before = evaluate("out")
    edit_json(adapter / "adapter_config.json", lora_alpha=0.01)
    assert evaluate("out") == evaluate("fresh") != before


def test_two_servers_with_one_model_name_get_their_own_scores(cli, tmp_path):
    quiz = write_lines(tmp_path / "quiz.jsonl", [{"question": "Say 1", "target": 1}])
    with serving(lambda _: completion("1")) as first, serving(lambda _: completion("2")) as second:
        for address, correct in [(first, True), (second, False), (first, True)]:
            cli("eval", "--model", "m", "--base_url", address, "--benchmarks", quiz, "--out", tmp_path / "out").ok()
            [row] = read_lines(tmp_path / "out" / "base.jsonl")
            assert row["correct"] == correct and row["server"].startswith(address)
    assert len(read_lines(tmp_path / "out" / "responses" / "base.jsonl")) == 2


def test_a_run_is_refused_once_its_base_model_has_other_weights(cli, tiny_model, tmp_path):
    model = shutil.copytree(tiny_model, tmp_path / "model")
    values = recipe(str(model), tmp_path / "run", max_steps=1)
    train(values)
    weights = load_file(model / "model.safetensors")
    weights["lm_head.weight"][5, 5] += 1
    save_file(weights, model / "model.safetensors", {"format": "pt"})
    cli("eval", tmp_path / "run", *QUICK).refused(model, "has changed since")
    cli("train", "--config", write_yaml(tmp_path / "more.yaml", values), "--max_steps", 2).refused("has changed since")


def test_every_byte_of_a_large_model_is_part_of_its_identity(tmp_path):
    base = Base(str(tmp_path))
    with (tmp_path / "model.safetensors").open("wb") as file:
        file.truncate(130 << 20)
    before = (base.version, base.sha256)
    with (tmp_path / "model.safetensors").open("r+b") as file:
        file.seek((1 << 20) + 1000)  # Between the first two samples.
        file.write(b"x")
    assert Base(str(tmp_path)).version == before[0] and base.sha256 != before[1]


def test_runs_on_different_numbers_of_processes_are_not_seeds(cli, trained, tmp_path):
    runs = shutil.copytree(trained, tmp_path / "runs")
    record = runs / "right-seed1" / "run.json"
    edit_json(record, processes=8, settings=json.loads(record.read_text())["settings"] | {"processes": 8})
    cli("eval", runs / "right-seed0", runs / "right-seed1", *QUICK, "--out", tmp_path / "out").ok()
    with (tmp_path / "out" / "reports" / "transfer.csv").open() as table:
        rows = [(row["run"], row["seeds"]) for row in csv.DictReader(table)]
    assert rows == [("warm", "1"), ("right-seed0", "1"), ("right-seed1", "1")]


def test_an_older_evaluation_finishes_with_only_the_replies_that_it_lacks(cli, stored):
    log = RESULTS / "responses" / "random.jsonl"
    whole = log.read_text().splitlines(keepends=True)
    before = responses(RESULTS / "random.jsonl")
    log.write_text("".join(whole[:2]))
    for name in ("random.jsonl", "random.summary.json"):
        (RESULTS / name).unlink()
    assert "Running 1 jobs" in cli("sweep", "sweep.yaml", "--local", "--out", "sweep").ok().err
    assert responses(RESULTS / "random.jsonl") == before
    assert len(read_lines(log)) == len(whole) and log.read_text().startswith("".join(whole[:2]))
    assert json.loads(Path("sweep/reports/unfinished.json").read_text()) == {}


def test_older_replies_do_not_outlast_a_change_of_alpha(cli, stored):
    log = RESULTS / "responses" / "random.jsonl"
    count = len(read_lines(log))
    cli("sweep", "sweep.yaml", "--dry-run", "--out", "sweep").ok()  # The stored configs name the folder's old place.
    cli("eval", "--config", "sweep/configs/eval/random.yaml").ok()
    edit_json(Path("sweep/runs/random/adapter/adapter_config.json"), lora_alpha=0.5)
    cli("eval", "--config", "sweep/configs/eval/random.yaml").ok()
    assert len(read_lines(log)) == 2 * count


def test_a_sweep_follows_a_change_in_its_benchmark_file(cli, stored):
    values = read_config(Path("sweep.yaml"))
    write_yaml(Path("sweep.yaml"), values | {"eval": values["eval"] | {"benchmarks": ["quiz.jsonl"]}})
    for target in ("YES", "NO"):
        write_lines(Path("quiz.jsonl"), [{"question": "Is A before B ?", "target": target}])
        assert "Running 3 jobs" in cli("sweep", "sweep.yaml", "--local", "--out", "sweep").ok().err
        for name in ("base", "warm_start", "random"):
            rows = [row for row in read_lines(RESULTS / f"{name}.jsonl") if row["benchmark"] == "quiz"]
            assert [row["target"] for row in rows] == [target]
    assert "Running 0 jobs" in cli("sweep", "sweep.yaml", "--local", "--out", "sweep").ok().err


def test_one_run_is_not_asked_with_the_template_arguments_of_another(cli, trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "runs")
    info = folder / "wrong" / "run.json"
    edit_json(info, settings=json.loads(info.read_text())["settings"] | {"chat_template_kwargs": {"brief": True}})
    words = ["eval", folder / "wrong", folder / "right-seed0", *QUICK, "--only", "wrong", "--out", tmp_path / "out"]
    cli(*words).refused("the runs differ in chat_template_kwargs")
    cli(*words, "--chat_template_kwargs", "{brief: true}").ok()
    assert read_lines(tmp_path / "out" / "wrong.jsonl")[0]["settings"]["chat_template_kwargs"] == {"brief": True}
