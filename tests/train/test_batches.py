"""What the collector and its adapter hand to the loss, against what TRL's own trainer makes of the same replies."""

import copy
from itertools import combinations_with_replacement, pairwise
from random import Random
from unittest import mock

import datasets
import pytest
import torch
import trl

from support.tiny import WORDS, tiny_tokenizer
from support.training import EASY, STEPS, collector_for, recipe
from tracegym.core.chat import conversation
from tracegym.models.renderer import Renderer
from tracegym.models.weights import Base, Weights
from tracegym.train.config import load_config
from tracegym.train.rollouts.hints import HintOptions, Hints
from tracegym.train.rollouts.sampling import Sample
from tracegym.train.run import open_trainer
from tracegym.train.trl_adapter.batches import even_shares, micro_batches
from tracegym.train.trl_adapter.loading import grpo_arguments

pytestmark = pytest.mark.slow
END = WORDS.index("<end>")
WEIGHTS = {"accuracy": 0.7, "random": 2, "format": -0.3}


@pytest.mark.parametrize(
    "options",
    [
        *({"scale_rewards": name} for name in ("group", "batch", "none")),
        {"multi_objective_aggregation": "normalize_then_sum"},
        {"mask_truncated_completions": True, "pad_to_multiple_of": 4},
        {"beta": 0.1, "num_iterations": 2},
        {"beta": 0.1, "use_peft": False, "temperature": 0.7},
    ],
    ids=str,
)
def test_advantages_tensors_and_metrics_are_trls(tiny_model, tmp_path, options):
    rng = Random(0)
    yes, no = WORDS.index("YES"), WORDS.index("NO")
    replies = [rng.choice([[yes, END], [no, END], [9, no, END], [9, 9, 9]]) for _ in range(20)]
    batch = {"per_device_train_batch_size": 20, "num_generations": 5, "shared_prompt": False}
    config = load_config(recipe(tiny_model, tmp_path, rewards=WEIGHTS, **batch, **options))
    with open_trainer(config, grpo_arguments(config), config.renderer(), Weights(config.base)) as ours:
        args = copy.copy(ours.args)
        args.reward_weights = list(WEIGHTS.values())
        ours.collector.sampler = lambda *_: list(map(Sample, replies))
        rollouts = ours.collector.collect(step=0)
        completions = [each for group in rollouts.groups for each in group.completions]

        def reward(name):
            def function(**_):
                return [each.rewards[name] for each in completions]

            function.__name__ = name
            return function

        data = datasets.Dataset.from_dict({"prompt": [conversation(each.prompt_text) for each in completions]})
        model = copy.deepcopy(ours.model)
        if "ref" in getattr(model, "peft_config", ()):
            model.delete_adapter("ref")
        stock = trl.GRPOTrainer(model, list(map(reward, WEIGHTS)), args, data, processing_class=ours.processing_class)
        stock._generate_single_turn = lambda *_: (replies, None, None)
        for trainer in (ours, stock):  # So that the policy is not its own reference.
            for name, weight in trainer.model.train().named_parameters():
                weight.data += 0.01 * (weight.requires_grad and ".ref." not in name)
        expected = stock._generate_and_score_completions(list(data))
        [found] = micro_batches(rollouts.groups, ours.args, pad_token=0, whole_groups=True)
        found |= ours._fixed_scores(found)
        ours._record(rollouts)

    advantages = expected.pop("advantages")
    assert advantages.std() > 0.1
    torch.testing.assert_close(found.pop("advantages"), advantages[:, None] * found.pop("tool_mask"), atol=1e-6, rtol=0)
    torch.testing.assert_close(found, expected)
    logged = {name: sum(values) / len(values) for name, values in ours._metrics["train"].items()}
    theirs = {name: value for name, [value] in stock._metrics["train"].items()}
    assert {name: logged[name] for name in theirs} == pytest.approx(theirs, abs=1e-5)


def test_vllms_figures_line_up_with_the_tokens_after_a_prefill_and_a_cut(stepping_model, tmp_path):
    """A step was given, two were sampled, and the reply is cut after the first of those, which is bad."""
    renderer = Renderer.load(Base(stepping_model))
    hints = Hints(HintOptions(share=0.9), renderer, seed=0)
    hints.levels["dfa/length=3"] = {"need": 1, "revealed": 0}
    collector = collector_for([STEPS | {"levels": [3]}], renderer, {"trace_validity": 1}, hints=hints, early_stop=True)
    tokens = renderer.tokenizer.encode("Q x Q\nA x A\n")
    scores = [None, *(-place / 8 for place in range(1, 12))]
    collector.sampler = lambda requests, _: [Sample(tokens, scores, [[token, 1] for token in tokens])] * 3
    args = trl.GRPOConfig(str(tmp_path), use_cpu=True, bf16=False, per_device_train_batch_size=3, num_generations=3)
    [batch] = micro_batches(collector.collect(step=0).groups, args, pad_token=0, whole_groups=True)
    given = collector.prompt(0, step=0).prefill
    assert len(given) == 6 and batch["completion_ids"][0].tolist() == given + tokens[:6]
    assert batch["tool_mask"][0].tolist() == [0] * 6 + [1] * 6
    assert batch["sampling_per_token_logps"][0].nan_to_num(9).tolist() == [0] * 6 + [9, *scores[1:6]]
    assert batch["sampling_mask"][0].tolist() == [[each, -1] for each in given] + [[each, 1] for each in tokens[:6]]


def test_trls_own_path_gets_micro_batches_of_like_length(tmp_path):
    lengths = [1, 9, 2, 8, 7, 3]
    collector = collector_for(
        [EASY], Renderer(tiny_tokenizer()), {"random": 1}, lambda row, _: [7] * lengths[row], size=6
    )
    sizes = {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 3, "num_generations": 6}
    args = trl.GRPOConfig(str(tmp_path), use_cpu=True, bf16=False, **sizes)
    groups = collector.collect(step=0).groups
    for whole_groups, widths in [(True, [9, 8, 7]), (False, [2, 7, 9])]:
        batches = micro_batches(groups, args, pad_token=0, whole_groups=whole_groups)
        assert [batch["completion_ids"].size(1) for batch in batches] == widths


@pytest.mark.parametrize(
    "options",
    [
        *({"loss_type": name} for name in ("dapo", "grpo", "dr_grpo")),
        {"loss_type": "grpo", "steps_per_generation": 8, "num_iterations": 2},
    ],
    ids=str,
)
def test_dropping_flat_rows_and_filling_by_tokens_leaves_the_stock_paths_update(tiny_model, tmp_path, options):
    sizes = {"per_device_train_batch_size": 4, "gradient_accumulation_steps": 4, "num_generations": 2}
    sizes |= {"max_completion_length": 30, "optim": "sgd", "max_steps": 1 if len(options) == 1 else 4}
    turns, weights = {}, {}
    for fast in (True, False):
        rng = Random(0)
        config = load_config(recipe(tiny_model, tmp_path / str(fast), shared_prompt=fast, **sizes | options))
        with open_trainer(config, grpo_arguments(config), config.renderer(), Weights(config.base)) as trainer:
            trainer.collector.sampler = lambda requests, _, rng=rng: [
                Sample([*rng.choices(range(5, 60), k=rng.choice([1, 3, 25])), END]) for _ in requests
            ]
            with (
                mock.patch("torch.randperm", torch.arange),
                mock.patch.object(trainer, "_compute_loss", wraps=trainer._compute_loss) as computed,
            ):
                trainer.args.save_strategy = "no"
                trainer.train()
        turns[fast] = computed.call_count
        weights[fast] = torch.cat(
            [each.flatten() for name, each in trainer.model.named_parameters() if "lora_B" in name]
        )
    assert turns[True] <= turns[False] / 2
    assert (weights[True] - weights[False]).norm() < 1e-4 * weights[False].norm()


def test_shares_are_as_few_and_as_even_as_any_way_of_cutting_gives():
    rng = Random(0)
    for _ in range(200):
        sizes = rng.choices(range(1, 10), k=rng.randint(1, 7))
        most, processes = rng.randint(9, 25), rng.randint(1, 3)
        shares = even_shares(sizes, most, processes)
        assert [number for share in shares for number in share] == list(range(len(sizes)))

        def best(count, sizes=sizes):
            cuts = combinations_with_replacement(range(len(sizes) + 1), count - 1)
            return min(max(sum(sizes[a:b]) for a, b in pairwise([0, *each, len(sizes)])) for each in cuts)

        assert len(shares) == next(count for count in range(processes, 99, processes) if best(count) <= most)
        assert max(sum(sizes[number] for number in share) for share in shares) == best(len(shares))
