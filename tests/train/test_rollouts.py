"""One problem on its way from the draw to the loss."""

import json
import random
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
import trl

from support.commands import SMALL_MODEL
from support.tiny import TEMPLATE, WORDS, save_tiny_model, tiny_tokenizer
from support.training import EASY, collector_for, recipe, train, weights_of
from tracegym.core.errors import UserError
from tracegym.generators import Stream
from tracegym.models.renderer import Renderer
from tracegym.models.weights import Base
from tracegym.train.config import load_config
from tracegym.train.rollouts import collector as collecting
from tracegym.train.rollouts.advantages import CREDIT
from tracegym.train.rollouts.collector import Collector
from tracegym.train.rollouts.group import Completion
from tracegym.train.rollouts.ladders import read_ladders
from tracegym.train.rollouts.sampling import sampling_aside
from tracegym.train.rollouts.sft_dataset import Problems, SftDataset
from tracegym.train.trl_adapter.batches import micro_batches
from tracegym.train.trl_adapter.trainers import SharedPromptTrainer

pytestmark = pytest.mark.slow
END = WORDS.index("<end>")


def test_a_reply_is_judged_against_the_problem_that_was_drawn():
    answer = Stream(read_ladders([EASY])[0].levels[0].task)[5]["answer"]
    other = {"YES": "NO", "NO": "YES"}[answer]
    sampled = [[WORDS.index(answer), END], [WORDS.index(other), END], [WORDS.index("A"), WORDS.index(answer)]]
    weights = {"accuracy": 1, "one_minus_accuracy": 1}
    collector = collector_for([EASY], Renderer(tiny_tokenizer()), weights, lambda row, _: sampled[row], next_problem=5)
    [group] = collector.collect(step=0).groups
    assert [list(each.rewards.values()) for each in group.completions] == [[1, 0], [0, 1], [0, 0]]
    assert [each.truncated for each in group.completions] == [False, False, True]
    assert collector.state_dict()["next_problem"] == 6


def test_credit_sees_the_whole_of_a_group_that_straddles_processes(tmp_path, monkeypatch):
    def tokens_in_group(group):
        total = sum(len(each.tokens) for each in group.completions)
        return [[total] * len(each.tokens) for each in group.completions]

    def collect_as(process, first_length):
        monkeypatch.setattr(collecting, "PartialState", lambda: SimpleNamespace(num_processes=2, process_index=process))
        options = {"credit": "tokens", "size": 2, "groups": 3}
        renderer = Renderer(tiny_tokenizer())
        return collector_for([EASY], renderer, {"accuracy": 1}, lambda row, _: [7] * (first_length + row), **options)

    def gather(own):
        """The first process leaves its part, and the second finds it."""
        if not isinstance(own[0], Completion):
            return own
        sent.extend(own)
        if len(sent) < 6:
            raise InterruptedError
        return sent

    sent = []
    monkeypatch.setitem(CREDIT, "tokens", tokens_in_group)
    monkeypatch.setattr(collecting, "gather_object", gather)
    with pytest.raises(InterruptedError):
        collect_as(0, first_length=1).collect(step=0)
    groups = collect_as(1, first_length=4).collect(step=0).groups
    args = trl.GRPOConfig(str(tmp_path), use_cpu=True, bf16=False, per_device_train_batch_size=3, num_generations=3)
    [batch] = micro_batches(groups, args, pad_token=0, whole_groups=True)
    assert batch["advantages"].tolist() == [[7] * 4 + [0, 0], [11] * 5 + [0], [11] * 6]
    assert batch["num_items_in_batch"] == 21


@pytest.mark.parametrize("shared_prompt", [True, False])
def test_given_tokens_and_token_advantages_reach_the_loss(tiny_model, tmp_path, monkeypatch, shared_prompt):
    def prompt(self, number, step):
        return replace(plain_prompt(self, number, step), prefill=[WORDS.index("A"), WORDS.index("B")])

    def by_token_id(group):
        return [[token / 100 for token in completion.tokens] for completion in group.completions]

    def compute_loss(self, model, inputs):
        seen.append(inputs)
        return plain_loss(self, model, inputs)

    seen, plain_prompt, plain_loss = [], Collector.prompt, SharedPromptTrainer._compute_loss
    monkeypatch.setattr(Collector, "prompt", prompt)
    monkeypatch.setitem(CREDIT, "reply", by_token_id)
    monkeypatch.setattr(SharedPromptTrainer, "_compute_loss", compute_loss)
    options = {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 8, "max_completion_length": 40}
    train(recipe(tiny_model, tmp_path, max_steps=1, shared_prompt=shared_prompt, **options))
    assert [start for inputs in seen for start in inputs["completion_ids"][:, :2].tolist()] == [
        [WORDS.index("A"), WORDS.index("B")]
    ] * 16
    for inputs in seen:
        ids, real = inputs["completion_ids"], inputs["completion_mask"].bool()
        assert torch.equal(inputs["tool_mask"].bool() & real, real & (torch.arange(ids.size(1)) >= 2))
        torch.testing.assert_close(inputs["advantages"][:, : ids.size(1)][real], ids[real] / 100)


def test_a_warm_start_teaches_the_trace_that_the_record_holds():
    [ladder] = ladders = read_ladders([{"task": "interval", "difficulty": 60, "hops": 3, "prompt": "short"}])
    renderer, stream = Renderer.load(Base(SMALL_MODEL)), Stream(ladder.levels[0].task, seed=3)
    dataset = SftDataset(Problems(ladders, seed=3), renderer)
    for number in range(10**12, 10**12 + 60):
        shown = dataset[number - 10**12]
        assert shown.prompt == renderer.prompts([stream[number]["prompt"]])[0]
        assert json.loads(renderer.text(shown.reply))["reasoning"] == stream[number]["trace"]


def test_training_and_the_warm_start_tell_a_template_the_date_that_evaluation_does(tmp_path):
    templates = {"dated": "{{ strftime_now('%j') | join(' ') }} " + TEMPLATE, "first-of-january": "0 0 1 " + TEMPLATE}
    for name, template in templates.items():
        model = save_tiny_model(tmp_path / f"{name}-model", template=template)
        train(recipe(str(model), tmp_path / name, max_steps=2, warm_start={"max_steps": 2}))
    for stage in ("warm_start", "."):
        torch.testing.assert_close(*(weights_of(tmp_path / name / stage) for name in templates), atol=0, rtol=0)


@pytest.mark.parametrize("option", ["bf16", "fp16", "tf32"])
def test_runs_of_different_precision_do_not_share_a_warm_start(trained, tmp_path, option):
    from tracegym.core.settings import read_settings

    values = read_settings(str(trained / "wrong" / "config.yaml")) | {"output_dir": str(tmp_path)}
    load_config(values).check_folders()
    with pytest.raises(UserError, match=f"{option} was unset, now"):
        load_config(values | {option: True}).check_folders()


def test_a_warm_start_that_does_not_record_its_precision_is_still_continued(tiny_model, tmp_path):
    values = recipe(tiny_model, tmp_path, bf16=False, max_steps=1, warm_start={"max_steps": 1})
    train(values)
    info = json.loads((file := tmp_path / "warm_start" / "run.json").read_text())
    del info["records_precision"], info["settings"]["bf16"]
    file.write_text(json.dumps(info))
    train(values | {"max_steps": 2})
    assert (tmp_path / "checkpoint-2").is_dir() and "records_precision" not in file.read_text()


def test_sampling_aside_leaves_every_generator_as_it_was_and_follows_the_seed():
    """vLLM seeds each request from NumPy's generator."""

    def draw():
        return random.random(), np.random.rand(), torch.rand(()).item()

    def draw_aside(seed):
        with sampling_aside(SimpleNamespace(seed=seed, use_vllm=False, process_index=0, device=torch.device("cpu"))):
            return draw()

    transformers.set_seed(5)
    expected = draw()
    transformers.set_seed(5)
    assert draw_aside(1) == draw_aside(1) and not set(draw_aside(1)) & set(draw_aside(2))
    assert draw() == expected
