"""The recipes for tasks, rewards and the supervised control in docs/your-own.md."""

import csv
import json
import shutil
import statistics
import sys
from collections import Counter
from pathlib import Path

import pytest
import torch

from support.commands import need_module, read_lines, reference_data, write_lines
from support.docs import save_examples
from support.models import save_model
from support.training import EASY, recipe, steps_of, train, weights_of, write_yaml
from tracegym.core.settings import read_settings
from tracegym.models.renderer import Renderer
from tracegym.rewards import verify
from tracegym.train.config import load_config
from tracegym.train.rollouts.ladders import read_ladders

pytestmark = pytest.mark.slow
TABLE = {"task": "file", "path": "questions.csv", "instruction": ""}
BRIEFLY = ["--max_tokens", 2, "--engine", "transformers"]


@pytest.fixture
def sums():
    rows = [
        {"question": f"What is {n} + 1?", "answer": f"{n} + 1 = <<{n}+1={n + 1}>>{n + 1}\n#### {n + 1}"}
        for n in range(60)
    ]
    write_lines(Path("gsm8k/train.jsonl"), rows[:40])
    write_lines(Path("gsm8k/test.jsonl"), rows[37:])
    return {"task": "gsm8k", "path": "gsm8k"}


@pytest.fixture
def my_rewards(monkeypatch):
    monkeypatch.delitem(sys.modules, "my_rewards", raising=False)
    return Path("my_rewards.py")


def stream(entry, **options):
    return read_ladders([entry])[0].levels[0].examples(**options)


def test_the_mixture_trains_on_each_of_its_tasks(follow, tmp_path, sums):
    need_module("reasoning_gym")
    tasks = [entry | sums if entry["task"] == "gsm8k" else entry for entry in read_settings("mixed.yaml")["tasks"]]
    options = {"tasks": json.dumps(tasks), "max_completion_length": 4, "per_device_train_batch_size": 40}
    follow(
        "mixed.yaml", save_model(tmp_path / "model", "llama", "plain"), eval_steps=4, eval_problems=2, **options
    ).ok()
    logged = {name for row in read_lines("runs/mixed/metrics.jsonl") for name in row}
    for label in ("dfa/length=4", "reasoning_gym/chain_sum", "gsm8k", "questions"):
        assert {f"{label}/accuracy", f"eval_{label}/accuracy"} <= logged
    load_config(read_settings("runs/mixed/config.yaml")).check_folders()  # Its own config is the same run.


def test_a_table_is_learned_and_its_overlap_with_the_evaluation_is_reported(cli, tiny_model):
    options = {"tasks": [TABLE | {"held_out": 6}], "rewards": "accuracy", "max_completion_length": 1, "max_steps": 40}
    start = {"target": "format", "max_steps": 12, "learning_rate": 0.02}
    options |= {"per_device_train_batch_size": 80, "learning_rate": 0.003, "warm_start": start}
    train(recipe(tiny_model, "run", **options))
    accuracies = [row["accuracy"] for row in steps_of(Path("run"))]
    assert statistics.fmean(accuracies[-5:]) > statistics.fmean(accuracies[:5]) + 0.2

    said = cli("eval", "run", "--benchmarks", json.dumps(TABLE), *BRIEFLY).ok().err
    assert "run was trained on 20 of the 26 items of questions" in said
    assert "20 of the 26 items" in Path("run/results/reports/transfer.html").read_text()
    held_out = {stream(TABLE | {"held_out": 6}, split="validation")(number).prompt for number in range(6)}
    assert {row["question"] for row in read_lines("run/results/run.jsonl") if not row.get("trained_on")} == held_out
    assert not any("trained_on" in row for row in read_lines("run/results/base.jsonl"))

    Path("questions.csv").write_text("question,answer\n" + "\n".join(f"{number},NO" for number in range(9)))
    cli("train", "--config", "run/config.yaml", "--max_steps", 41).refused("sources.questions was")


def test_only_questions_that_were_drawn_count_whatever_benchmark_has_them(cli, tiny_model, sums):
    train(recipe(tiny_model, "run", tasks=[sums], max_steps=2, seed=5))
    drawn = {stream(sums, seed=5)(number).problem.item.question for number in range(8)}
    rows = [{"question": f"what is  {number} + 1?", "answer": number + 1} for number in range(60)]
    cli("eval", "run", "--benchmarks", write_lines(Path("mine.jsonl"), rows), *BRIEFLY).ok()
    marked = {row["target"] for row in read_lines("run/results/run.jsonl") if row.get("trained_on")}
    assert {f"Question: What is {answer - 1} + 1?\nAnswer:" for answer in marked} == drawn and len(drawn) == 8


def test_each_pass_has_every_item_once_in_an_order_of_its_own():
    questions = [stream(TABLE, seed=3)(number).prompt for number in range(52)]
    assert set(Counter(questions[:26]).values()) == set(Counter(questions[26:]).values()) == {1}
    assert questions[:26] != questions[26:] and questions[:26] != [stream(TABLE)(number).prompt for number in range(26)]


def test_reasoning_gym_never_runs_out_and_keeps_clear_of_the_evaluation():
    need_module("reasoning_gym")
    from tracegym.eval.benchmarks.registry import read_benchmarks

    entry = {"task": "reasoning_gym", "dataset": "chain_sum", "min_terms": 5, "min_digits": 3}
    [evaluated] = read_benchmarks([entry])[0].columns().values()
    sets = [
        {stream(entry, **options)(number).prompt for number in range(300)}
        for options in ({}, {"seed": 1}, {"split": "validation"})
    ]
    assert len(set.union(*sets, {item.prompt for item in evaluated})) == 3 * 300 + len(evaluated)


@pytest.mark.parametrize("name", ["gsm8k", "arc_challenge", "mmlu", "math500", "file", "reasoning_gym"])
def test_a_reference_reply_earns_accuracy_and_another_answer_its_opposite(name, sums):
    entries = {
        "gsm8k": sums,
        "file": {"task": "questions.csv"},
        "reasoning_gym": {"task": name, "dataset": "chain_sum"},
    }
    copies = {
        "arc_challenge": ("ARC-Challenge-Test.jsonl", "ARC-Challenge-Train.jsonl"),
        "mmlu": ("*_test.csv", "auxiliary_train/science.csv"),
        "math500": ("test.jsonl", "train.jsonl"),
    }
    if name in copies:  # A sample of the test split stands in, since the two have one layout.
        sample, copy = min(reference_data(f"benchmarks/{name}").rglob(copies[name][0])), Path(name, copies[name][1])
        copy.parent.mkdir(parents=True)
        shutil.copyfile(sample, copy)
    draw = stream(entries.get(name, {"task": name, "path": name, "limit": 20}))
    first, *others = (draw(number) for number in range(10))
    other = next(example for example in others if example.problem.answer != first.problem.answer)

    def paid(text, cut_off=False):
        rewards = verify(first.problem, text, finish_reason="length" if cut_off else "stop").rewards
        return rewards["accuracy"], rewards["one_minus_accuracy"]

    assert [paid(first.reference_reply()), paid(other.reference_reply()), paid("")] == [(1, 0), (0, 1), (0, 0)]
    assert paid(f"{first.reference_reply()}\nBut", cut_off=True) == (0, 0)
    assert "<<" not in first.reference_reply()


@pytest.mark.parametrize(
    ("changes", "phrases"),
    [
        ({"tasks": ["dfa", TABLE], "rewards": "trace_validity"}, ["questions has answers, and no steps"]),
        ({"tasks": "bbh"}, ["bbh has no training split", "gsm8k"]),
        ({"tasks": [TABLE], "eval_steps": 1}, ["held_out"]),
        ({"tasks": [TABLE | {"max_tokens": 9}]}, ["max_tokens is for evaluation"]),
        ({"tasks": "absent.csv"}, ["absent.csv"]),
        ({"rewards": "my_rewards:absent"}, ["cannot load it", "absent"]),
        ({"rewards": "os.path:join"}, ["needs an argument 'a'"]),
        (
            {"method": "sft", "per_device_train_batch_size": 2, "num_generations": 2, "num_iterations": 2},
            ["multiple of 4"],
        ),
        ({"load_in_4bit": True, "use_peft": False}, ["set use_peft to true"]),
        ({"chat_template": "absent.jinja"}, ["chat_template", "absent.jinja"]),
        ({"dataset_name": "org/sums"}, ["{task: file, path: FILE}"]),
    ],
    ids=str,
)
def test_what_cannot_work_is_refused_before_any_weights_load(cli, tiny_model, changes, phrases):
    weightless = shutil.copytree(tiny_model, "weightless", ignore=shutil.ignore_patterns("*.safetensors"))
    cli("train", "--config", write_yaml(Path("c.yaml"), recipe(weightless, "run", **changes))).refused(*phrases)
    assert not Path("run").exists()


def test_the_users_reward_moves_the_policy_and_its_source_is_part_of_the_run(follow, cli, my_rewards):
    follow("rewarded.yaml", max_steps=10, per_device_train_batch_size=32, entropy_coef=0).ok()
    paid = [row["rewards/my_rewards:says_no/mean"] for row in steps_of(Path("runs/rewarded"))]
    assert paid[0] < 0.7 and paid[-1] > 0.9
    last = steps_of(Path("runs/rewarded"))[-1]
    assert last["reward"] == pytest.approx(paid[-1] + 0.1 * last["rewards/format/mean"])
    cli("eval", "runs/rewarded", "--benchmarks", json.dumps(EASY), "--limit", 8, *BRIEFLY).ok()
    assert {row["extracted"] for row in read_lines("runs/rewarded/results/rewarded.jsonl")} == {"NO"}

    my_rewards.write_text(my_rewards.read_text().replace('"NO"', '"YES"'))
    del sys.modules["my_rewards"]  # As in a new process.
    cli("train", "--config", "runs/rewarded/config.yaml", "--max_steps", 11).refused("sources.my_rewards:says_no was")


def test_a_function_written_for_trl_gets_trls_arguments(tiny_model, my_rewards):
    my_rewards.write_text(
        "async def Odd(prompts, completions, completion_ids, answer, trainer_state, log_metric):\n"
        "    assert prompts[0][0]['role'] == 'user' and len(completions) == len(completion_ids) == len(answer)\n"
        "    log_metric('seen_step', trainer_state.global_step)\n"
        "    return [None if gold == 'NO' else 3 for gold in answer]\n"
    )
    train(recipe(tiny_model, "own", rewards={"my_rewards.py:Odd": 1}, max_steps=2))
    assert [(row["seen_step"], row["reward"]) for row in steps_of(Path("own"))] == [(0, 1.5), (1, 1.5)]
    for name in ("accuracy", "tracegym.rewards:accuracy"):
        train(
            recipe(
                tiny_model,
                name.replace(":", "_"),
                rewards=name,
                max_completion_length=1,
                per_device_train_batch_size=256,
            )
        )
    torch.testing.assert_close(weights_of(Path("accuracy")), weights_of(Path("tracegym.rewards_accuracy")))
    assert any(row["grad_norm"] for row in steps_of(Path("accuracy")))


@pytest.mark.parametrize(("result", "phrase"), [("1.0", "a list of 16"), ("[float('nan')] * 16", "finite number")])
def test_a_reward_that_gives_no_numbers_stops_the_run(cli, tiny_model, my_rewards, result, phrase):
    my_rewards.write_text(f"def bad(**_):\n    return {result}\n")
    config = write_yaml(Path("c.yaml"), recipe(tiny_model, "run", rewards="my_rewards.py:bad"))
    cli("train", "--config", config).refused("my_rewards.py:bad", phrase)


def test_sft_is_taught_the_very_problems_that_grpo_meets(tiny_model, monkeypatch, capsys):
    seen = {}
    render = Renderer._up_to_reply
    tasks = [{"task": "dfa", "prompt": "terse", "reply": "lines", "levels": [12, 15]}]
    options = {"tasks": tasks, "curriculum": {"kind": "schedule", "steps": 2}, "gradient_accumulation_steps": 2}
    monkeypatch.setattr("tracegym.train.run.check_run", lambda config, _: config)
    for name, changes in {
        "grpo": {},
        "sft": {"method": "sft"},
        "more": {"method": "sft", "sft_matches": "replies"},
    }.items():
        prompts = seen[name] = []
        monkeypatch.setattr(
            Renderer, "_up_to_reply", lambda self, text, to=prompts: to.append(text) or render(self, text)
        )
        train(recipe(tiny_model, name, **options, **changes))
    grpo, sft, more = ([text for text in dict.fromkeys(seen[name]) if "Start" in text] for name in seen)
    assert grpo == sft and len(sft) == 4 * 8 and len(more) == 4 * 32
    assert "has no use for rewards" in capsys.readouterr().err
    assert json.loads(Path("sft/run.json").read_text())["used_proofs"] == ["sft"]


def test_sft_learns_is_watched_and_resumes_to_the_same_bits(cli, tiny_model):
    options = {"method": "sft", "tasks": [EASY], "per_device_train_batch_size": 64, "learning_rate": 0.02}
    train(recipe(tiny_model, "whole", max_steps=12, **options))
    for steps in (6, 12):
        train(recipe(tiny_model, "parts", max_steps=steps, eval_steps=6, eval_problems=20, **options))
    torch.testing.assert_close(weights_of(Path("whole")), weights_of(Path("parts")), atol=0, rtol=0)
    parsed = [row["eval_parse_rate"] for row in read_lines("parts/metrics.jsonl") if "eval_parse_rate" in row]
    assert len(parsed) == 3 and parsed[0] < 0.2 and parsed[-1] > 0.7
    verdicts = cli("verify", "parts/samples.jsonl").records
    assert [each["category"] for each in verdicts] == [each["category"] for each in read_lines("parts/samples.jsonl")]
    cli("release", "parts").ok()
    assert "12 supervised steps" in Path("parts/release/README.md").read_text()


def test_one_sweep_of_three_kinds_of_task_by_two_methods_gives_one_heatmap(cli, tiny_model):
    need_module("reasoning_gym")
    small = {"model_name_or_path": tiny_model, "max_steps": 2, "per_device_train_batch_size": 16, "dtype": "float32"}
    small |= {"max_completion_length": 4, "warm_start.max_steps": 2, "warmup_steps": 0}
    flags = [f"--train.{name}={value}" for name, value in small.items()]
    flags += ["--eval.limit=6", "--eval.max_tokens=4", "--eval.engine=transformers", "--out=out"]
    cli("sweep", "compare.yaml", *flags, "--grid.rewards", "[accuracy, format]").refused("same run", "exclude one")
    cli("sweep", "compare.yaml", "--local", *flags).ok()
    [heatmap] = Path("out/reports").glob("*/heatmap.png")
    cells = [row for row in csv.DictReader(heatmap.with_name("transfer.csv").open()) if row["baseline"] != "base"]
    runs = {f"{task}-{method}" for task in ("dfa", "sums", "table") for method in ("grpo", "sft")}
    assert Counter(row["run"] for row in cells if row["delta"]) == dict.fromkeys(runs, 3)


def test_a_family_with_open_answers_is_told_what_it_must_define(cli, tiny_model):
    save_examples("own-task.md", Path())
    source = Path("sums.py").read_text()
    Path("open_sums.py").write_text("\n".join(line for line in source.splitlines() if "choices" not in line))
    config = write_yaml(Path("c.yaml"), recipe(tiny_model, "run", tasks="open_sums:Sums"))
    cli("train", "--config", config).refused("must define read_answer")
