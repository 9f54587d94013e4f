"""A run that has failed stops itself, and is named wherever it is shown."""

import csv
import json
import re

import pytest
import torch

from support.commands import read_lines
from support.training import EASY, judged_group, recipe, train, weights_of, write_yaml
from tracegym.core.runs import RunFolder
from tracegym.train.monitoring.failure import FailureWatch
from tracegym.train.rollouts.group import Place

SHORT, LONG = Place(0, 0, "short"), Place(0, 1, "long")
ALL_RIGHT, HALF_RIGHT, ALL_WRONG = [1, 1], [1, 0], [0, 0]
PART_CREDIT = [0.5, 0.25]


def first_failure(reward, *phases):
    """Each phase lasts 30 steps, and gives the place and the rewards of each group of a batch."""
    watch = FailureWatch()
    for step in range(30 * len(phases)):
        groups = [
            judged_group(reward, paid, [(each == 1) != (reward == "one_minus_accuracy") for each in paid], place)
            for place, paid in phases[step // 30]
        ]
        watch.observe(step, groups, groups)
        assert not watch.failure(step + 1, patience=0)
        if failure := watch.failure(step + 1, patience=20):
            return f"{failure['step']}: {failure['reason']}"
    return None


@pytest.mark.parametrize(
    ("reward", "phases", "expected"),
    [
        ("trace_validity", [[(SHORT, HALF_RIGHT)], [(SHORT, PART_CREDIT)]], "50: for 20 steps it has failed nearly"),
        ("trace_validity", [[(SHORT, ALL_WRONG)]], "20: for 20 steps the replies"),
        ("accuracy", [[(SHORT, HALF_RIGHT)], [(SHORT, ALL_RIGHT), (SHORT, ALL_WRONG)]], "50: for 20 steps the replies"),
        ("one_minus_accuracy", [[(SHORT, ALL_WRONG)]], "20: for 20 steps the replies"),
    ],
    ids=["it lost its proofs", "it never had a signal", "it gives one answer", "it is never wrong"],
)
def test_a_run_has_failed_if(reward, phases, expected):
    assert first_failure(reward, *phases).startswith(expected)


@pytest.mark.parametrize(
    ("reward", "phases"),
    [
        ("trace_validity", [[(SHORT, HALF_RIGHT)], [(SHORT, ALL_RIGHT)]]),
        ("trace_validity", [[(SHORT, ALL_RIGHT)], [(LONG, PART_CREDIT)]]),
        ("one_minus_accuracy", [[(SHORT, HALF_RIGHT)], [(SHORT, ALL_RIGHT)]]),
        ("random_formatted", [[(SHORT, HALF_RIGHT)], [(SHORT, ALL_WRONG)]]),
    ],
    ids=["it mastered its task", "it met a harder level", "it learned to be wrong", "it is a control"],
)
def test_a_run_has_not_failed_if(reward, phases):
    assert first_failure(reward, *phases) is None


def hopeless(model, out, **changes):
    """No proof fits its replies."""
    options = {"tasks": [EASY | {"reply": "lines"}], "rewards": "trace_validity", "max_completion_length": 1}
    return recipe(model, out, **options | {"max_steps": 6, "failure_patience": 3, "entropy_coef": 0.1} | changes)


@pytest.mark.slow
def test_it_stops_with_a_checkpoint_and_one_line_and_goes_on_only_when_asked(cli, tiny_model, tmp_path):
    run = RunFolder(tmp_path / "run")
    config = write_yaml(tmp_path / "c.yaml", hopeless(tiny_model, run.path, report_to="wandb"))
    for _ in range(2):
        outcome = cli("train", "--config", config)
        assert outcome.status == 3 and list(run.checkpoints()) == [3]
    assert (
        run.failure()
        == "stopped at step 3, because for 3 steps the replies to each problem have all had the same reward"
    )
    assert run.failure().encode() in next(run.path.glob("wandb/offline-run-*/*.wandb")).read_bytes()

    refusal = cli("release", run.path)
    assert refusal.status == 2 and "pass --failed" in refusal.err
    cli("release", run.path, "--failed", "--out", tmp_path / "release").ok()
    assert "**This run failed.** It stopped at step 3" in (tmp_path / "release" / "README.md").read_text()

    cli("train", "--config", config, "--failure_patience", 0).ok()
    train(hopeless(tiny_model, tmp_path / "whole", failure_patience=0))
    assert run.failure() is None and run.info()["finished_steps"] == 6
    torch.testing.assert_close(weights_of(tmp_path / "whole"), weights_of(run.path), atol=0, rtol=0)


@pytest.mark.slow
def test_a_resume_does_not_put_the_stop_off(cli, tiny_model, tmp_path):
    train(hopeless(tiny_model, tmp_path / "run", max_steps=2))
    outcome = cli("train", "--config", tmp_path / "run" / "config.yaml", "--max_steps", 6)
    assert outcome.status == 3 and RunFolder(tmp_path / "run").info()["finished_steps"] == 3


@pytest.mark.slow
def test_a_sweep_evaluates_a_failed_run_and_names_it(cli, tiny_model, tmp_path):
    evaluation = {"benchmarks": [EASY], "limit": 4, "max_tokens": 2, "checkpoints": [5]}
    never_moves = hopeless(tiny_model, "unused", save_steps=5, credit="step", entropy_coef=0)
    values = {"train": never_moves, "grid": {"seed": [0]}, "eval": evaluation}
    sweep = ["sweep", write_yaml(tmp_path / "sweep.yaml", values), "--local", "--out", out := tmp_path / "out"]
    assert "seed0 failed, and is counted as it was: it stopped at step 3" in cli(*sweep).ok().err
    assert "done, run failed" in cli("sweep", "status", out).ok().out
    statuses = [json.loads(line) for line in cli("sweep", "status", out, "--json").ok().out.splitlines()]
    assert [(row["state"], bool(row["failure"])) for row in statuses] == [("done", False), ("done", True)]
    [table] = out.glob("reports/*/transfer.csv")
    assert [row["failed_seeds"] for row in csv.DictReader(table.read_text().splitlines())] == ["1"]
    assert not any(tensor.any() for name, tensor in weights_of(out / "runs" / "seed0").items() if "lora_B" in name)
    assert "seed0 failed" in table.with_suffix(".html").read_text()
    cli("view", out, "--out", tmp_path / "view.html").ok()
    assert "seed0 failed" in (tmp_path / "view.html").read_text()
    assert "has failed" in cli("release", out).err

    cli(*sweep, "--train.failure_patience", 0, "--dry-run", "--offline").ok()
    submitted = re.findall(r"(\w+)\.sbatch", (out / "scripts" / "submit.sh").read_text())
    assert submitted == ["train", "eval", "report"] and RunFolder(out / "runs" / "seed0").failure()

    cli(*sweep, "--train.failure_patience", 0).ok()
    [results] = out.glob("results/*/seed0.jsonl")
    assert "training_failure" not in read_lines(results)[0]
