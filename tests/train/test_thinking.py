"""Models that think: nothing teaches an empty thought, and a thought can have a budget."""

import json
import math
import re
from dataclasses import replace
from pathlib import Path

import pytest
import trl

from support.commands import read_lines
from support.models import TEMPLATES
from support.tiny import spelling_tokenizer
from support.training import EASY, STEPS, collector_for, recipe, steps_of, train, write_yaml
from tracegym.core.runs import RunFolder
from tracegym.models.renderer import Renderer
from tracegym.models.weights import Base
from tracegym.train.rollouts.budget import within_budget
from tracegym.train.rollouts.ladders import read_ladders
from tracegym.train.rollouts.sampling import Sample
from tracegym.train.rollouts.sft_dataset import Problems, SftDataset
from tracegym.train.trl_adapter.batches import micro_batches

pytestmark = pytest.mark.slow
CLOSING = "\n</think>\n\n"
OFF = {"enable_thinking": False}


def thinking(model, out, **changes):
    return recipe(model, out, **{"max_completion_length": 48, "max_steps": 2, "learning_rate": 1e-4} | changes)


@pytest.mark.parametrize(
    ("template", "options", "thinks"),
    [
        (TEMPLATES["plain"], {}, False),
        (TEMPLATES["opens thinking"], OFF, True),
        (TEMPLATES["thinking switch"], {}, True),
        (TEMPLATES["thinking switch"], OFF, False),
        (TEMPLATES["channels"], {}, True),
        *(
            ((Path(trl.__file__).with_name("chat_templates") / f"{name}.jinja").read_text(), options, thinks)
            for name, options, thinks in [
                ("qwen3", {}, True),
                ("qwen3", OFF, False),
                ("qwen2_5", {}, False),
                ("gemma4", {}, False),
                ("gemma4", {"enable_thinking": True}, True),
                ("olmo3_think", {}, True),
            ]
        ),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_template_shows_whether_thinking_is_on(template, options, thinks):
    tokenizer = spelling_tokenizer()
    tokenizer.chat_template, tokenizer.bos_token = template, "<pad>"
    assert Renderer(tokenizer, options).thinks == thinks


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"warm_start": True}, "set its target to own"),
        ({"warm_start": {"target": "format"}}, "set its target to own"),
        ({"method": "sft"}, "set target to own"),
        ({"tasks": [STEPS], "rewards": "trace_validity", "hints": True}, "set hints to false"),
        ({"tasks": [STEPS], "rewards": "trace_validity", "corrections": "all"}, "set corrections to none"),
        (
            {"tasks": [STEPS], "rewards": "trace_validity", "credit": "step", "steps_only": True},
            "set steps_only to false",
        ),
        ({"thinking_budget": 40}, "set max_completion_length to"),
    ],
    ids=str,
)
def test_what_would_teach_an_empty_thought_or_leave_no_room_is_refused(cli, thinking_model, tmp_path, changes, advice):
    values = thinking(thinking_model, tmp_path / "run", **changes)
    cli("train", "--config", write_yaml(tmp_path / "c.yaml", values), "--dry_run").refused(advice)
    sweep = write_yaml(
        tmp_path / "sweep.yaml", {"train": values, "grid": {"seed": [0]}, "eval": {"benchmarks": [EASY]}}
    )
    cli("sweep", sweep, "--local", "--out", tmp_path / "out").refused(advice)


@pytest.mark.parametrize(
    "changes", [{"warm_start": {"target": "own", "max_steps": 1}}, {"method": "sft", "target": "own"}]
)
def test_its_own_right_replies_are_taught_with_their_thoughts(thinking_model, tmp_path, monkeypatch, changes):
    taught = []
    item = SftDataset.__getitem__
    monkeypatch.setattr(SftDataset, "__getitem__", lambda self, at: taught.append(item(self, at)) or taught[-1])
    train(thinking(thinking_model, tmp_path, **changes))
    renderer = Renderer.load(Base(thinking_model))
    problems = Problems(read_ladders([EASY]), seed=42, first=0 if "method" in changes else 10**12)
    examples = list(map(problems.example, range(16)))
    answers = {tuple(renderer.render(each.prompt).prompt): each.problem.answer for each in examples}
    [stored] = tmp_path.glob("**/own_replies/replies-0.jsonl")
    sampled = [row["text"] for row in read_lines(stored)]
    assert 7 <= len({tuple(each.prompt) for each in taught}) < len(sampled)
    for each in taught:
        thought, _, answer = renderer.text(each.reply).rpartition("</think>")
        assert renderer.text(each.reply) in sampled and renderer.ended(each.reply)
        assert thought.removeprefix("<think>").strip()
        assert re.findall("YES|NO", answer)[-1] == answers[tuple(each.prompt)]  # A sample may have stray characters.
    assert RunFolder(tmp_path).info()["used_proofs"] == []


def test_a_model_that_solves_nothing_has_nothing_of_its_own_to_learn(cli, thinking_model, tmp_path):
    values = thinking(thinking_model, tmp_path / "run", method="sft", target="own", tasks=[STEPS], max_steps=1)
    cli("train", "--config", write_yaml(tmp_path / "c.yaml", values)).refused("solved none of 4 problems")


@pytest.mark.parametrize("can_stop", [True, False])
def test_a_thought_is_closed_at_the_budget_and_the_closing_is_not_learned(thinking_model, tmp_path, can_stop):
    renderer = Renderer.load(Base(thinking_model))
    spell = renderer.tokenizer.encode
    replies = ["mmmmmmmmmmmmzzzz", "m</think>YES<end>", "</think>A long answer.<end>"]

    def sampler(requests, repeats=1):
        goes_on = renderer.tokenizer.decode(requests[0].tokens).endswith(CLOSING)
        for request, reply in zip(requests, map(spell, ["NO<end>"] if goes_on else replies), strict=True):
            stop = next((n for n in range(1, len(reply)) if can_stop and request.stop(reply[:n])), None)
            yield Sample(reply[:stop], [-1.0] * len(reply[:stop]))

    collector = collector_for([EASY], renderer, {"random": 1})
    collector.sampler = within_budget(lambda *given: list(sampler(*given)), renderer, budget=10, max_tokens=40)
    rollouts = collector.collect(step=0)
    assert [each.tokens for each in rollouts.groups[0].completions] == [
        spell("m" * 10 + CLOSING + "NO<end>"),
        *map(spell, replies[1:]),
    ]
    args = trl.GRPOConfig(str(tmp_path), use_cpu=True, bf16=False, per_device_train_batch_size=3, num_generations=3)
    [batch] = micro_batches(rollouts.groups, args, pad_token=0, whole_groups=True)
    learned = [1] * 10 + [0] * len(CLOSING) + [1] * 3
    assert batch["tool_mask"][0].tolist() == learned and batch["num_items_in_batch"] == batch["tool_mask"].sum()
    assert [int(not math.isnan(each)) for each in batch["sampling_per_token_logps"][0]] == learned
    assert rollouts.metrics["over_budget_rate"] == [1, 0, 0]


def test_the_closing_of_a_thought_is_not_learned_after_a_prefill_either(thinking_model):
    collector = collector_for([EASY], Renderer.load(Base(thinking_model)), {"random": 1})
    prompt = replace(collector.prompt(0, step=0), prefill=[7, 7])
    [completion] = collector.judge.judge([prompt], [Sample([7] * 6, forced=range(3, 5))], step=0)
    assert completion.loss_mask() == [0, 0, 1, 1, 1, 0, 0, 1]


@pytest.mark.parametrize("shared_prompt", [True, False])
def test_a_run_and_its_evaluation_keep_to_its_budget(cli, thinking_model, tmp_path, shared_prompt):
    changes = {"thinking_budget": 4, "eval_steps": 2, "eval_problems": 4, "shared_prompt": shared_prompt}
    train(thinking(thinking_model, tmp_path, **changes))
    assert all(row["over_budget_rate"] > 0.5 and row["parse_rate"] > 0.5 for row in steps_of(tmp_path))
    words = ["eval", tmp_path, "--benchmarks", json.dumps(EASY), "--limit", 12, "--temperature", 1, "--max_tokens", 48]
    cli(*words).ok()
    cli(*words, "--thinking_budget", 0, "--out", tmp_path / "free").ok()

    def longest_thought(file):
        return max(len(row["response"].removeprefix("<think>").partition("\n")[0]) for row in read_lines(file))

    assert longest_thought(tmp_path / "samples.jsonl") == longest_thought(tmp_path / "results/base.jsonl") == 4
    assert longest_thought(tmp_path / "free/base.jsonl") > 4
    rows = read_lines(tmp_path / "results/base.jsonl")
    assert rows[0]["settings"]["thinking_budget"] == 4 and sum(row["parsed"] for row in rows) > 6


def test_evaluation_allows_replies_as_long_as_the_runs(cli, thinking_model, tmp_path):
    from tracegym.eval.config import EvalConfig
    from tracegym.eval.targets import as_trained, find_trained

    train(thinking(thinking_model, tmp_path, max_steps=1))
    info = RunFolder(tmp_path).info()
    for limit, asked, expected in [(48, None, 2048), (9000, None, 9000), (9000, 100, 100)]:
        RunFolder(tmp_path).note(settings=info["settings"] | {"max_completion_length": limit})
        assert as_trained(EvalConfig(max_tokens=asked), find_trained([str(tmp_path)])).max_tokens == expected
