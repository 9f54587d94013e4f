import json
import os
import shutil
import statistics
import sys
from unittest import mock

import pytest
import torch
from safetensors.torch import load_file, save_file

from support import wandb_log
from support.commands import SMALL_MODEL, TRACEGYM, read_lines, run
from support.docs import save_examples
from support.training import EASY, STEPS, recipe, step_recipe, steps_of, train, weights_of, write_yaml
from tracegym.core.errors import UserError
from tracegym.core.files import read_json
from tracegym.generators import Stream, make_task
from tracegym.generators.table_free import best_policy
from tracegym.rewards.verdict import CATEGORIES

pytestmark = pytest.mark.slow
FORMAT = {"target": "format", "max_steps": 12, "learning_rate": 0.02}


def same_weights(one, other):
    one, other = weights_of(one), weights_of(other)
    return one.keys() == other.keys() and all(torch.equal(one[name], other[name]) for name in one)


def test_a_run_folder_explains_itself(trained):
    folder = trained / "right-seed1"
    info = json.loads((folder / "run.json").read_text())
    assert {"config.yaml", "resolved.json", "metrics.jsonl", "checkpoint-2", "checkpoint-4", "adapter"} <= {
        each.name for each in folder.iterdir()
    }
    assert info["seed"] == 1 and {"torch", "trl", "tracegym"} <= info["starts"][0]["versions"].keys()
    rates = ["accuracy", "parse_rate", "valid_rate", "proved_rate", "truncation_rate", "flat_groups", *CATEGORIES]
    assert [row["step"] for row in steps_of(folder)] == [1, 2, 3, 4]
    for row in steps_of(folder):
        assert {"step_time", *rates, *(f"interval/difficulty=10/{rate}" for rate in rates)} <= row.keys()
        assert row["reward"] == pytest.approx(row["accuracy"])
    assert all(
        row["reward"] == pytest.approx(row["parse_rate"] - row["accuracy"]) for row in steps_of(trained / "wrong")
    )


def test_its_own_config_repeats_a_run_and_runs_share_a_warm_start(cli, trained, tmp_path):
    before = (trained / "warm" / "metrics.jsonl").read_text()
    assert (
        "Continuing the warm start"
        in cli("train", "--config", trained / "wrong" / "config.yaml", "--output_dir", tmp_path / "again").ok().err
    )
    assert same_weights(tmp_path / "again", trained / "wrong") and not same_weights(trained / "warm", trained / "wrong")
    assert (trained / "warm" / "metrics.jsonl").read_text() == before


def test_a_downloaded_model_trains_offline_without_a_warning_at_each_save(tiny_model, tmp_path):
    cached, commit = tmp_path / "hub" / "models--org--tiny", "0" * 40
    shutil.copytree(tiny_model, cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(commit)
    config = write_yaml(tmp_path / "run.yaml", recipe("org/tiny", tmp_path / "run", max_steps=1))
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(cached.parent)}
    assert "UserWarning" not in run([*TRACEGYM, "train", "--config", config], offline).ok().err
    assert all("lora_" in name for name in weights_of(tmp_path / "run"))


def test_grpo_continues_a_warm_start_on_proofs(tiny_model, tmp_path):
    tasks = [{"task": "dfa", "states": 2, "length": 3, "prompt": "short"}]
    train(
        recipe(
            tiny_model,
            tmp_path,
            tasks=tasks,
            rewards="trace_validity",
            max_steps=1,
            learning_rate=0,
            warm_start={"max_steps": 8, "learning_rate": 0.01},
        )
    )
    losses = [row["loss"] for row in steps_of(tmp_path / "warm_start")]
    assert losses[-1] < losses[0] - 1 and same_weights(tmp_path, tmp_path / "warm_start")


@pytest.mark.parametrize("shared_prompt", [True, False])
def test_the_reward_is_what_is_learned(tiny_model, tmp_path, shared_prompt):
    options = {"max_steps": 12, "max_completion_length": 1, "per_device_train_batch_size": 64, "num_generations": 16}
    train(recipe(tiny_model, tmp_path, rewards={"format": 2, "accuracy": 0.5}, shared_prompt=shared_prompt, **options))
    first, *_, last = steps_of(tmp_path)
    assert first["parse_rate"] < 0.2 and last["parse_rate"] > 0.8
    assert last["reward"] == pytest.approx(2 * last["parse_rate"] + 0.5 * last["accuracy"])


def test_the_warm_start_gives_trls_own_losses_and_gradients(tiny_model, tmp_path):
    start = {"max_steps": 4, "per_device_train_batch_size": 3, "gradient_accumulation_steps": 2}
    options = {"tasks": ["interval", {"task": "dfa", "length": 3}], "max_completion_length": 400, "warm_start": start}
    for shared in (True, False):
        train(recipe(tiny_model, tmp_path / str(shared), shared_prompt=shared, warm_start_only=True, **options))
    ours, stock = (steps_of(tmp_path / name / "warm_start") for name in ("True", "False"))
    assert "entropy" in stock[0] and "entropy" not in ours[0]
    for name in ("loss", "grad_norm"):
        assert [row[name] for row in ours] == pytest.approx([row[name] for row in stock], rel=1e-4)


def test_a_hub_model_is_pinned_to_the_commit_that_the_run_began_on(tmp_path):
    from huggingface_hub import hf_hub_download

    from tracegym.train.config import load_config

    config = load_config(recipe(SMALL_MODEL, tmp_path))
    snapshot = os.path.dirname(hf_hub_download(SMALL_MODEL, "config.json"))
    assert config.with_pinned_model().base.revision == os.path.basename(snapshot)
    (tmp_path / "run.json").write_text(json.dumps({"base_revision": "0" * 40}))
    assert config.with_pinned_model().base.revision == "0" * 40


def test_another_run_never_overwrites_a_folder(cli, trained, tmp_path):
    config, before = trained / "wrong" / "config.yaml", (trained / "wrong" / "run.json").read_text()
    cli("train", "--config", config, "--learning_rate", 0.5, "--seed", 9).refused(
        "learning_rate was 0.01, now 0.5", "seed was 0, now 9"
    )
    cli("train", "--config", config, "--max_steps", 2).refused("max_steps was 4, now 2")
    cli("train", "--config", config, "--output_dir", trained).refused("not a run folder")
    cli("train", "--config", config, "--output_dir", tmp_path, "--warm_start.max_steps", 3).refused(
        "warm_start.max_steps was 12, now 3"
    )
    assert (trained / "wrong" / "run.json").read_text() == before


@pytest.mark.parametrize(
    "options",
    [
        {"beta": 0.1, "warm_start": FORMAT},
        {"gradient_accumulation_steps": 2, "gradient_checkpointing": True, "eval_steps": 1, "eval_problems": 4},
        {"num_iterations": 2, "shared_prompt": False},
    ],
    ids=str,
)
def test_raising_max_steps_goes_on_as_one_longer_run(tiny_model, tmp_path, options):
    train(recipe(tiny_model, tmp_path / "whole", **options))
    for steps in (2, 4):
        train(recipe(tiny_model, tmp_path / "parts", max_steps=steps, **options))
    assert same_weights(tmp_path / "whole", tmp_path / "parts")
    assert [row["step"] for row in steps_of(tmp_path / "parts")] == [1, 2, 3, 4]


def test_held_out_evaluation_leaves_the_training_alone_and_ignores_the_reward(trained, cli, tmp_path):
    cli(
        "train",
        "--config",
        trained / "wrong" / "config.yaml",
        "--output_dir",
        tmp_path,
        "--eval_steps",
        2,
        "--eval_problems",
        40,
    ).ok()
    rows = [row for row in read_lines(tmp_path / "metrics.jsonl") if "eval_accuracy" in row]
    assert [row["step"] for row in rows] == [0, 2, 4] and 0.2 < rows[0]["eval_interval/difficulty=10/accuracy"] < 0.8
    samples = read_lines(tmp_path / "samples.jsonl")
    assert all(
        "-validation-" in each["id"] and each["correct"] == (each["extracted"] == each["answer"]) for each in samples
    )
    assert len(samples) == 12 and same_weights(tmp_path, trained / "wrong")


def test_held_out_evaluation_gives_the_best_table_free_policy(tiny_model, tmp_path):
    task = make_task("interval", difficulty=10, prompt="short")
    best = best_policy([Stream(task, split="validation").problem(index) for index in range(16)])
    tasks = [{"task": "interval", "difficulty": 10, "prompt": "short"}]
    train(recipe(tiny_model, tmp_path, tasks=tasks, max_steps=1, eval_steps=1, eval_problems=16))
    row = read_lines(tmp_path / "metrics.jsonl")[0]
    assert row["eval_table_free_proved_rate"] == row["eval_interval/difficulty=10/table_free_proved_rate"] == best.rate


def test_flat_groups_are_logged_and_warned_of(tiny_model, tmp_path, capsys):
    train(
        recipe(
            tiny_model,
            tmp_path,
            tasks=[EASY | {"reply": "trace"}],
            rewards="trace_validity",
            max_steps=20,
            max_completion_length=1,
        )
    )
    assert {row["flat_groups"] for row in steps_of(tmp_path)} == {1}
    assert "the run is learning nothing" in capsys.readouterr().err and steps_of(tmp_path)[-1]["warnings"]


@pytest.mark.parametrize("as_of_0_2_0", [False, True])
def test_a_resumed_run_remembers_its_health(tiny_model, tmp_path, as_of_0_2_0):
    """The warning needs 20 steps, and is given once."""
    options = {"tasks": [EASY | {"reply": "trace"}], "rewards": "trace_validity", "max_completion_length": 1}
    options |= {"failure_patience": 0}
    for steps in (12, 21, 42):
        train(recipe(tiny_model, tmp_path, max_steps=steps, per_device_train_batch_size=4, **options))
        if as_of_0_2_0:
            store_as_0_2_0_did(tmp_path / f"checkpoint-{steps}")
    assert [row["step"] for row in steps_of(tmp_path) if "warnings" in row] == [20]


def store_as_0_2_0_did(checkpoint):
    from tracegym.train.checkpoints.damage import write_checksums

    state = json.loads((checkpoint / "collector.json").read_text())
    tasks = [{"level": task["level"], "mixed": 2, "easy": 0, "hard": 1} for task in state["curriculum"]]
    (checkpoint / "curriculum.json").write_text(json.dumps({"tasks": tasks}))
    if state["hints"]:
        (checkpoint / "hints.json").write_text(json.dumps(state["hints"]))
    for name in ("collector.json", "checksums.json"):
        (checkpoint / name).unlink()
    write_checksums(checkpoint)


def test_a_checkpoint_of_0_2_0_goes_on_with_its_problems_curriculum_and_hints(stepping_model, tmp_path):
    options = {"hints": {"share": 0.8, "rate": 0.5}, "curriculum": {"kind": "adaptive", "window": 5, "mixed": 1}}
    options |= {"gradient_accumulation_steps": 2, "num_iterations": 2, "per_device_train_batch_size": 8}
    train(step_recipe(stepping_model, tmp_path / "whole", max_steps=8, **options))
    train(step_recipe(stepping_model, tmp_path / "parts", max_steps=4, **options))
    store_as_0_2_0_did(tmp_path / "parts" / "checkpoint-4")
    train(step_recipe(stepping_model, tmp_path / "parts", max_steps=8, **options))
    whole, parts = (read_json(tmp_path / name / "checkpoint-8" / "collector.json") for name in ("whole", "parts"))
    assert all(whole[part] == parts[part] for part in ("next_problem", "hints", "health"))
    assert whole["next_problem"] == 16 and whole["hints"]
    assert same_weights(tmp_path / "whole", tmp_path / "parts")


def test_the_level_of_an_adaptive_checkpoint_of_0_2_0_becomes_its_frontier(stepping_model, tmp_path):
    options = {"tasks": [STEPS | {"levels": [3, 4, 5]}], "curriculum": "adaptive"}
    train(step_recipe(stepping_model, tmp_path, max_steps=1, **options))
    state = read_json(file := tmp_path / "checkpoint-1" / "collector.json")
    file.write_text(json.dumps(state | {"curriculum": [{"level": 2}]}))
    store_as_0_2_0_did(file.parent)
    train(step_recipe(stepping_model, tmp_path, max_steps=2, **options))
    last = steps_of(tmp_path)[-1]
    assert last["dfa/level"] == 2 and "dfa/length=5/proved_rate" in last
    assert {"dfa/length=3/proved_rate", "dfa/length=4/proved_rate"} & set(last)


def test_a_checkpoint_of_a_newer_format_is_refused(cli, trained, tmp_path):
    folder = shutil.copytree(trained / "wrong", tmp_path / "run")
    (folder / "checkpoint-4" / "checksums.json").unlink()
    (folder / "checkpoint-4" / "collector.json").write_text('{"format_version": 99}')
    cli("train", "--config", folder / "config.yaml", "--output_dir", folder, "--max_steps", 5).refused("newer tracegym")


def test_trls_table_of_completions_has_the_rewards_and_their_own_columns(tiny_model, tmp_path):
    import pandas as pd

    (file := tmp_path / "sized.py").write_text(
        "def size(completion_ids, log_extra):\n"
        "    log_extra('tokens', [len(ids) for ids in completion_ids])\n"
        "    return [len(ids) % 2 for ids in completion_ids]\n"
    )
    options = {"rewards": [f"{file}:size"], "log_completions": True, "max_completion_length": 60, "max_steps": 1}
    train(recipe(tiny_model, tmp_path / "run", **options))
    table = pd.read_parquet(tmp_path / "run" / "completions" / "completions_00001.parquet")
    assert len(table) == 16 and list(table[f"{file}:size"]) == list(table["tokens"] % 2)
    assert table["tokens"].mean() == steps_of(tmp_path / "run")[0]["completions/mean_length"]
    assert table["advantage"].abs().max() > 0 and "Is" in str(table["prompt"][0])


def test_a_resumed_run_keeps_its_wandb_run_and_its_local_record(tiny_model, tmp_path):
    for steps in (2, 4):
        train(recipe(tiny_model, tmp_path, max_steps=steps, report_to="wandb", eval_steps=2, eval_problems=4))
    parts = sorted((tmp_path / "wandb").glob("offline-run-*"))
    assert {wandb_log.run_record(part).run_id for part in parts} == {
        json.loads((tmp_path / "run.json").read_text())["id"]
    }
    history = [row for part in parts for row in wandb_log.history(part)]
    mirrored = {row["train/global_step"]: row["train/reward"] for row in history if "train/reward" in row}
    assert mirrored == {row["step"]: row["reward"] for row in steps_of(tmp_path)}
    assert any(row.get("eval/samples._type") == "table-file" for row in history)


@pytest.mark.parametrize(
    ("damage", "message"),
    [(lambda tensor: tensor[:0], "wrong shape"), (lambda tensor: tensor * torch.nan, "not finite"), (None, "lacks")],
)
def test_a_saved_adapter_is_reopened_and_checked(trained, tmp_path, damage, message):
    import peft

    from support.tiny import tiny_network
    from tracegym.models.probe import check_adapter

    folder = shutil.copytree(trained / "wrong" / "adapter", tmp_path / "adapter")
    model = peft.PeftModel.from_pretrained(tiny_network(), folder)
    check_adapter(folder, model)
    (name, tensor), *rest = load_file(folder / "adapter_model.safetensors").items()
    save_file(dict(rest) | ({name: damage(tensor)} if damage else {}), folder / "adapter_model.safetensors")
    with pytest.raises(UserError, match=message):
        check_adapter(folder, model)


def test_a_group_of_mixed_problems_stops_the_run(tiny_model, tmp_path, monkeypatch):
    from tracegym.train.rollouts import collector

    monkeypatch.setattr(collector, "gather_object", lambda replies: replies[1:] + replies[:1])
    with pytest.raises(RuntimeError, match="different problems"):
        train(recipe(tiny_model, tmp_path))


def test_the_family_in_the_docs_trains_from_its_own_package(tiny_model, tmp_path):
    save_examples("own-task.md", tmp_path)
    (package := tmp_path / "sums-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: sums\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[tracegym.tasks]\nsums = sums:Sums\n")
    path = {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    [record] = run([*TRACEGYM, "generate", "sums", "--count", 1], path).records
    reply = json.dumps({"reasoning": record["trace"], "final_answer": record["answer"]})
    assert run([*TRACEGYM, "verify", "-"], path, input=json.dumps(record | {"response": reply})).records[0]["proved"]
    tasks = [{"task": "sums:Sums", "levels": [4, 8], "reply": "answer"}]
    values = recipe(
        tiny_model, tmp_path / "run", tasks=tasks, rewards="accuracy", curriculum="adaptive", warm_start=FORMAT
    )
    run([*TRACEGYM, "train", "--config", write_yaml(tmp_path / "c.yaml", values)], path).ok()
    assert steps_of(tmp_path / "run")[0]["Sums/terms=4/parse_rate"] > 0.5
    assert not same_weights(tmp_path / "run", tmp_path / "run" / "warm_start")


def test_a_warm_start_can_go_through_its_levels_in_order(cli, tiny_model, tmp_path, monkeypatch):
    from tracegym.train.trl_adapter.trainers import SupervisedTrainer

    lengths = []
    loss = SupervisedTrainer.compute_loss

    def note_lengths(trainer, model, inputs, **options):
        lengths.append(set((inputs["labels"] != -100).sum(dim=1).tolist()))
        return loss(trainer, model, inputs, **options)

    monkeypatch.setattr(SupervisedTrainer, "compute_loss", note_lengths)
    start = {"max_steps": 7, "steps_per_level": 2, "per_device_train_batch_size": 4}
    tasks = [{"task": "dfa", "prompt": "terse", "reply": "lines", "levels": [1, 2, 3]}]
    train(recipe(tiny_model, tmp_path, tasks=tasks, warm_start=start, warm_start_only=True, max_completion_length=20))
    assert lengths == [{3 * steps + 3} for steps in (1, 1, 2, 2, 3, 3, 3)]  # Three words a step, the answer, the end.

    config = write_yaml(tmp_path / "flat.yaml", recipe(tiny_model, tmp_path / "flat", warm_start=start))
    cli("train", "--config", config, "--dry-run").refused("steps_per_level", "needs a task with levels")


def test_a_long_warm_start_makes_only_the_examples_that_it_has_reached(tiny_model, tmp_path, monkeypatch):
    from tracegym.models.renderer import Renderer
    from tracegym.train.trl_adapter.trainers import SupervisedTrainer

    made = []
    shown = Renderer.demonstration
    monkeypatch.setattr(Renderer, "demonstration", lambda *args: made.append(args) or shown(*args))
    monkeypatch.setattr(SupervisedTrainer, "training_step", mock.Mock(side_effect=InterruptedError))
    with pytest.raises(InterruptedError):
        train(recipe(tiny_model, tmp_path, warm_start={"max_steps": 1000, "per_device_train_batch_size": 4}))
    assert 4 <= len(made) < 100


def test_the_formatted_coin_keeps_the_format_under_an_entropy_bonus(trained, tiny_model, tmp_path, capsys):
    start = FORMAT | {"seed": 0, "output_dir": str(trained / "warm")}
    options = {"warm_start": start, "entropy_coef": 0.1, "max_steps": 20, "per_device_train_batch_size": 32}
    options["learning_rate"] = 0.002  # At the usual rate a single update can lose the format, under any reward.
    rates = {}
    for reward in ("random", "random_formatted"):
        runs = [tmp_path / f"{reward}-{seed}" for seed in range(3)]
        for seed, out in enumerate(runs):
            train(recipe(tiny_model, out, rewards=reward, seed=seed, **options))
        assert ("Use random_formatted" in capsys.readouterr().err) == (reward == "random")
        rates[reward] = statistics.fmean(row["parse_rate"] for out in runs for row in steps_of(out)[-5:])
    assert rates["random"] < 0.5 and rates["random_formatted"] > 0.8
