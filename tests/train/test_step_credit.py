"""Credit for each step, early stops and hints, from a reply's tokens to the gradient."""

import copy
import json
from dataclasses import replace
from itertools import groupby

import pytest
import torch
import trl

from support.commands import SMALL_MODEL, read_lines
from support.training import STEPS, collector_for, step_recipe, steps_of, train
from tracegym import rewards
from tracegym.generators import to_dataset
from tracegym.models.renderer import Renderer
from tracegym.models.weights import Base
from tracegym.train.rollouts.hints import HintOptions, Hints
from tracegym.train.rollouts.judging import Judge
from tracegym.train.rollouts.step_credit import credit_by_step
from tracegym.train.trl_adapter.trainers import RolloutTrainer

pytestmark = pytest.mark.slow
OTHER_STATE = {"A": "B", "B": "A"}


@pytest.fixture(scope="module")
def renderer():
    return Renderer.load(Base(SMALL_MODEL))


def group_of(renderer, write, weights=None, reply="lines", **options):
    """The right reply, one that errs in its second step, and one that errs in its first."""

    def sample(row, request):
        example = collector.prompt(0, step=0).example
        steps = example.problem.trace()
        if row:
            steps[2 - row] = steps[2 - row] | {"to": OTHER_STATE[steps[2 - row]["to"]]}
        text = write(steps, example.problem.answer)
        return renderer.demonstration(example.prompt, text).reply[:-1]  # It ends in a line break.

    tasks = [STEPS | {"levels": [3], "reply": reply}]
    collector = collector_for(tasks, renderer, weights or {"trace_validity": 1}, sample, credit="step", **options)
    return collector.collect(step=0).groups[0]


def as_lines(steps, answer):
    return "".join(" ".join(step.values()) + "\n" for step in steps) + f"Answer {answer}"


def after_thinking(steps, answer):
    return "<think>Let me see.</think>\n" + json.dumps({"reasoning": steps, "final_answer": answer})


def runs_of(renderer, completion, advantages):
    """The reply's text in pieces, each with the one advantage that its tokens have."""
    pairs = zip(completion.tokens, advantages, strict=True)
    return [
        (renderer.text([token for token, _ in run]), pytest.approx(advantage))
        for advantage, run in groupby(pairs, key=lambda pair: pair[1])
    ]


def test_each_lines_tokens_get_its_advantage(renderer):
    group = group_of(renderer, as_lines)
    right, second_wrong, first_wrong = (completion.text.splitlines(keepends=True) for completion in group.completions)
    assert [runs_of(renderer, *pair) for pair in zip(group.completions, group.token_advantages, strict=True)] == [
        [(right[0], 1 / 3), (right[1], 1 / 2), ("".join(right[2:]), 0)],
        [(right[0], 1 / 3), (second_wrong[1], -1 / 2), ("".join(second_wrong[2:]), 0)],
        [(first_wrong[0], -2 / 3), ("".join(first_wrong[1:]), 0)],
    ]


def test_json_steps_after_thinking_get_theirs(renderer):
    group = group_of(renderer, after_thinking, reply="trace")
    paid = [completion.rewards["trace_validity"] for completion in group.completions]
    [thinking, first, second, rest] = runs_of(renderer, group.completions[1], group.token_advantages[1])
    assert thinking[0].startswith("<think>Let me see.</think>") and thinking[1] == paid[1] - sum(paid) / 3
    assert [(text.count('"to"'), advantage) for text, advantage in (first, second, rest)] == [
        (1, 1 / 3),
        (1, -1 / 2),
        (1, 0),
    ]


def test_another_reward_adds_its_advantage_to_every_token(renderer):
    alone, mixed = (group_of(renderer, as_lines, weights) for weights in (None, {"trace_validity": 2, "accuracy": 3}))
    *right, last = mixed.completions
    mixed = replace(mixed, completions=[*right, replace(last, rewards=last.rewards | {"accuracy": 0})])
    for of_steps, of_both, of_accuracy in zip(alone.token_advantages, credit_by_step(mixed), (1, 1, -2), strict=True):
        assert of_both == pytest.approx([2 * each + of_accuracy for each in of_steps])


@pytest.mark.parametrize(("reply", "write"), [("lines", as_lines), ("trace", after_thinking)])
def test_a_reply_ends_with_its_first_bad_step_and_keeps_its_credit(renderer, reply, write):
    long, short = (group_of(renderer, write, reply=reply, early_stop=flag) for flag in (False, True))
    assert [(each.stopped, each.truncated) for each in short.completions] == [(False, False), *[(True, False)] * 2]
    assert [each.rewards for each in short.completions] == [each.rewards for each in long.completions]
    for before, after in list(zip(long.token_advantages, short.token_advantages, strict=True))[1:]:
        assert after[-1] < 0 and before == after + [0] * (len(before) - len(after))


@pytest.mark.parametrize("reply", ["lines", "trace"])
@pytest.mark.parametrize("prose", ["1" * 2000, "Let me see.\n" * 500], ids=["one line", "many lines"])
@pytest.mark.parametrize("steps_only", [True, False])
def test_a_reply_that_rambles_is_stopped_only_if_asked_and_is_blamed(renderer, reply, prose, steps_only):
    def sample(row, request):
        example = collector.prompt(0, step=0).example
        if not row:
            return renderer.demonstration(example.prompt, example.reference_reply()).reply[:-1]
        begun = example.reference_reply().splitlines(keepends=True)[: row - 1] if reply == "lines" else []
        tokens = renderer.tokenizer.encode("".join(begun) + prose)
        sampled.append(next((count for count in range(1, 400) if request.stop(tokens[:count])), None))
        return tokens[:400]

    sampled = []
    tasks = [STEPS | {"levels": [30], "reply": reply}]
    collector = collector_for(tasks, renderer, {"trace_validity": 1}, sample, credit="step", early_stop=True)
    collector.judge = replace(collector.judge, steps_only=steps_only)
    [group] = collector.collect(step=0).groups
    right, *ramblers = group.completions
    assert right.verdict.proved and not right.stopped
    assert [(each.stopped, each.truncated) for each in ramblers] == [(steps_only, not steps_only)] * 2
    assert [count is not None for count in sampled] == [steps_only] * 2
    assert all(advantages[-1] < 0 for advantages in group.token_advantages[1:])
    if steps_only:
        assert all(len(each.tokens) <= count for each, count in zip(ramblers, sampled, strict=True))
    if steps_only and reply == "lines":  # The longest line of the reference is "Answer A", with the break before it.
        assert 4 * 9 < len(ramblers[0].text) < 5 * 9
        assert ramblers[0].rewards["trace_validity"] < ramblers[1].rewards["trace_validity"]


def test_help_comes_where_groups_fail_and_is_withdrawn_when_they_succeed(renderer):
    hints = Hints(HintOptions(), renderer, seed=0)
    collector = collector_for([STEPS | {"levels": [6]}], renderer, {"trace_validity": 1}, hints=hints)

    def starts():
        return [prompt for number in range(100) if (prompt := collector.prompt(number, step=0)).prefill]

    place = collector.prompt(0, step=0).place
    assert not starts()
    for _ in range(40):
        hints.observe(place, [False] * 4, helped=False)
    assert 35 < len(starts()) < 65
    for prompt in starts():
        first_half = prompt.example.reference_reply().splitlines(keepends=True)[:3]
        assert renderer.text(prompt.prefill) == "".join(first_half)
    for _ in range(3):
        hints.observe(place, [True] * 4, helped=True)
    assert {renderer.text(prompt.prefill).count("\n") for prompt in starts()} == {1}
    for _ in range(40):
        hints.observe(place, [True, False, False, False], helped=False)
    assert not starts()


@pytest.mark.parametrize(
    "options", [{"loss_type": "dr_grpo"}, {"loss_type": "grpo"}, {"shared_prompt": False}], ids=str
)
def test_a_real_step_has_stock_trls_gradient_for_the_same_advantages(stepping_model, tmp_path, monkeypatch, options):
    def compute_loss(self, model, inputs):
        stock = trl.GRPOTrainer(
            copy.deepcopy(model),
            rewards.random,
            self.args,
            to_dataset("dfa", 8),
            processing_class=self.processing_class,
        )
        stock.model.set_attn_implementation("eager")
        stock.current_gradient_accumulation_steps = 1
        loss = plain_loss(self, model, inputs)
        seen.append((inputs, gradient(loss, model), gradient(stock._compute_loss(stock.model, inputs), stock.model)))
        return loss

    def gradient(loss, model):
        learned = [each for each in model.parameters() if each.requires_grad]
        return torch.cat([each.flatten() for each in torch.autograd.grad(loss, learned, retain_graph=True)])

    seen, plain_loss = [], RolloutTrainer._compute_loss
    monkeypatch.setattr(RolloutTrainer, "_compute_loss", compute_loss)
    batch = {"max_steps": 3, "num_generations": 24, "per_device_train_batch_size": 72}
    train(step_recipe(stepping_model, tmp_path, hints={"share": 0.5, "rate": 1}, **batch, **options))
    assert any(row.max() > 0 > row.min() for inputs, _, _ in seen for row in inputs["advantages"])
    assert any(not inputs["tool_mask"][:, 0].all() for inputs, _, _ in seen)
    for _, found, expected in seen:
        assert expected.norm() > 0 and (found - expected).norm() / expected.norm() < 1e-4


def test_a_stopped_reply_is_not_sampled_further_and_is_not_counted_as_cut_off(stepping_model, tmp_path, monkeypatch):
    def judge(self, prompts, samples, step, **for_rewards):
        completions = plain_judge(self, prompts, samples, step, **for_rewards)
        spare.extend(len(one.tokens) - len(other.tokens) for one, other in zip(samples, completions, strict=True))
        return completions

    spare, plain_judge = [], Judge.judge
    monkeypatch.setattr(Judge, "judge", judge)
    train(step_recipe(stepping_model, tmp_path, mask_truncated_completions=True, eval_steps=4, eval_problems=8))
    assert set(spare) == {0}
    for row in steps_of(tmp_path):
        assert row["stopped_rate"] > 0.2 and row["grad_norm"] > 0 and "accuracy" not in row
        assert row["completions/clipped_ratio"] == row["truncation_rate"] < 0.2
    held_out = [row for row in read_lines(tmp_path / "metrics.jsonl") if "eval_accuracy" in row]
    assert held_out[-1]["eval_accuracy"] > held_out[-1]["eval_proved_rate"]


@pytest.mark.parametrize(
    ("options", "uses"),
    [({}, []), ({"hints": True}, ["hints"]), ({"warm_start": {"max_steps": 1}}, ["warm_start", "corrections"])],
    ids=str,
)
def test_a_run_records_whether_it_used_proofs(stepping_model, tmp_path, options, uses):
    train(step_recipe(stepping_model, tmp_path, max_steps=1, **options))
    assert json.loads((tmp_path / "run.json").read_text())["used_proofs"] == uses


def test_looking_for_a_bad_step_reads_a_long_reply_only_a_few_times_over(stepping_model, monkeypatch):
    from tracegym.train.rollouts.step_credit import Marker

    renderer = Renderer.load(Base(stepping_model))
    collector = collector_for([STEPS | {"levels": [1400]}], renderer, {"trace_validity": 1}, early_stop=True)
    prompt = collector.prompt(0, step=0)
    right = renderer.tokenizer.encode("So:\n" + prompt.example.reference_reply())[: 4 + 6 * 1300]
    reply = right + renderer.tokenizer.encode("A x Z\n" * 100)
    read = []
    look = Marker.has_gone_wrong
    monkeypatch.setattr(Marker, "has_gone_wrong", lambda self, tokens: read.append(len(tokens)) or look(self, tokens))
    stop = collector.judge.request(prompt).stop
    stopped = next(count for count in range(1, len(reply)) if stop(reply[:count]))
    assert len(right) < stopped < 1.07 * len(right) and sum(read) < 30 * stopped
