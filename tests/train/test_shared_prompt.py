"""The fast path must give TRL's own numbers. These tests also guard the private methods that it overrides."""

import ast
import inspect
import math
import re
from collections import Counter
from contextlib import nullcontext

import datasets
import peft
import pytest
import torch
import transformers
import trl

from support.commands import ROOT
from support.models import network_of_kind
from support.tiny import WORDS, tiny_network, tiny_tokenizer
from tracegym import rewards
from tracegym.generators import to_dataset
from tracegym.models import attention, tree
from tracegym.models.sampling import Decoding
from tracegym.train.rollouts.sampling import LocalSampler, Request
from tracegym.train.trl_adapter.trainers import RolloutTrainer, SharedPromptTrainer

pytestmark = pytest.mark.slow


def build(tmp_path, kind=SharedPromptTrainer, network=None, dropout=0.0, data=None, reward=rewards.random, **options):
    model = peft.get_peft_model(
        network or tiny_network(),
        peft.LoraConfig(target_modules="all-linear", lora_dropout=dropout, init_lora_weights=False),
    )
    defaults = {
        "per_device_train_batch_size": 12,
        "num_generations": 4,
        "gradient_checkpointing": False,
        "max_completion_length": 6,
    }
    args = trl.GRPOConfig(
        output_dir=str(tmp_path), use_cpu=True, bf16=False, disable_tqdm=True, save_strategy="no", **defaults | options
    )
    data = data or datasets.Dataset.from_dict({"prompt": ["A"] * 8})
    return kind(model=model, args=args, processing_class=tiny_tokenizer(), reward_funcs=reward, train_dataset=data)


def batch():
    """Three groups, with prompts and replies of unequal lengths, repeated replies, a shared start and a flat group."""
    generator = torch.Generator().manual_seed(0)

    def tokens(count):
        return torch.randint(3, len(WORDS), (count,), generator=generator).tolist()

    start, reply = tokens(4), tokens(5)
    prompts = [prompt for prompt in (start + tokens(7), start + tokens(2), tokens(15)) for _ in range(4)]
    replies = [reply, reply, reply[:2] + tokens(4), *(tokens(count) for count in (1, 2, 6, 3, 1, 4, 4, 5, 2))]
    prompt_ids, prompt_mask = (each.flip(1) for each in tree.padded([prompt[::-1] for prompt in prompts], "cpu"))
    reply_ids, reply_mask = tree.padded(replies, "cpu")
    return {
        "prompt_ids": prompt_ids,
        "prompt_mask": prompt_mask.long(),
        "completion_ids": reply_ids,
        "completion_mask": reply_mask.long(),
        "advantages": torch.tensor([1, -1, 0.5, -0.5, 0, 0, 0, 0, 2, -1, -1, 0.0]),
        "num_items_in_batch": reply_mask.sum(),
    }


def loss_and_gradient(trainer, inputs):
    trainer.model.train()
    trainer.current_gradient_accumulation_steps = 1
    if trainer.args.gradient_checkpointing:
        trainer.model.gradient_checkpointing_enable({"use_reentrant": False})
    (loss := trainer._compute_loss(trainer.model, inputs)).backward()
    gradients = [each.grad for each in trainer.model.parameters() if each.grad is not None]  # A vision tower has none.
    return loss.item(), torch.cat([gradient.flatten() for gradient in gradients])


def assert_same_step(stock, fast, inputs):
    (expected, wanted), (loss, gradient) = loss_and_gradient(stock, inputs), loss_and_gradient(fast, inputs)
    assert loss == pytest.approx(expected, abs=1e-5)
    assert wanted.norm() > 0 and (gradient - wanted).norm() / wanted.norm() < 2e-5


@pytest.mark.parametrize("kind", tree.MODEL_TYPES)
def test_equal_log_probabilities_and_gradients(tmp_path, kind):
    stock, fast = (
        build(tmp_path, each, network_of_kind(kind), temperature=0.8, router_aux_loss_coef=0)
        for each in (trl.GRPOTrainer, SharedPromptTrainer)
    )
    inputs = batch()
    ids, mask = (torch.cat([inputs[f"prompt_{name}"], inputs[f"completion_{name}"]], dim=1) for name in ("ids", "mask"))
    with torch.no_grad():
        expected, found = (
            each._get_per_token_logps_and_entropies(each.model, ids, mask, 6, 5, compute_entropy=True)
            for each in (stock, fast)
        )
    assert fast.shares_loss and fast.shares_sampling
    for one, other in zip(expected[:2], found[:2], strict=True):
        torch.testing.assert_close(
            other * inputs["completion_mask"], one * inputs["completion_mask"], atol=5e-5, rtol=0
        )
    assert_same_step(stock, fast, inputs)


@pytest.mark.parametrize(
    ("options", "skips"),
    [
        *(({"loss_type": name}, name != "bnpo") for name in ("grpo", "bnpo", "dr_grpo", "cispo", "sapo", "vespo")),
        ({"loss_type": "luspo", "importance_sampling_level": "sequence"}, True),
        ({"gradient_checkpointing": True}, True),
        ({"entropy_coef": 0.05}, False),
        ({"beta": 0.1}, False),
        ({"top_entropy_quantile": 0.5}, False),
    ],
    ids=str,
)
def test_flat_groups_are_skipped_only_where_that_changes_nothing(tmp_path, options, skips):
    stock, fast = (build(tmp_path, each, **options) for each in (trl.GRPOTrainer, SharedPromptTrainer))
    old = -4 + torch.rand(12, 6, generator=torch.Generator().manual_seed(1))
    assert fast.skips_flat == skips
    assert_same_step(stock, fast, batch() | {"old_per_token_logps": old, "ref_per_token_logps": old - 0.1})


def with_token_advantages_and_given_starts(inputs):
    """Some replies begin with given tokens. Zeros stand between advantages, and one row has none where it learns."""
    advantages = torch.randn(12, 6, generator=torch.Generator().manual_seed(2))
    advantages[:, 1] = advantages[2, :4] = advantages[4:8] = advantages[10, 3:] = 0
    given = torch.tensor([2, 0, 3, 0, 1, 4, 0, 0, 1, 2, 3, 1])
    return inputs | {"advantages": advantages, "tool_mask": (torch.arange(6) >= given[:, None]).long()}


@pytest.mark.parametrize(
    "options",
    [
        *({"loss_type": name} for name in ("dapo", "grpo", "bnpo", "dr_grpo", "cispo", "sapo", "vespo")),
        {"loss_type": "luspo", "importance_sampling_level": "sequence"},
        {"gradient_checkpointing": True},
        {"beta": 0.1},
    ],
    ids=str,
)
def test_equal_gradients_with_an_advantage_for_each_token_and_a_masked_prefix(tmp_path, options):
    stock, fast = (build(tmp_path, each, **options) for each in (trl.GRPOTrainer, SharedPromptTrainer))
    old = -4 + torch.rand(12, 6, generator=torch.Generator().manual_seed(1))
    inputs = batch() | {"old_per_token_logps": old, "ref_per_token_logps": old - 0.1}
    assert fast.shares_loss
    assert_same_step(stock, fast, with_token_advantages_and_given_starts(inputs))


def test_given_tokens_are_context_and_their_advantages_count_for_nothing(tmp_path):
    inputs = with_token_advantages_and_given_starts(batch())
    is_given = inputs["tool_mask"] == 0

    def gradient(**changes):
        return loss_and_gradient(build(tmp_path), inputs | changes)[1]

    assert torch.equal(gradient(advantages=inputs["advantages"].masked_fill(is_given, 9)), gradient())
    assert not torch.allclose(gradient(completion_ids=inputs["completion_ids"].masked_fill(is_given, 7)), gradient())


def test_each_distinct_token_is_computed_once_and_flat_groups_not_at_all(tmp_path):
    fast, seen = build(tmp_path), []
    fast.model.get_input_embeddings().register_forward_hook(
        lambda module, inputs, output: seen.append(inputs[0].numel())
    )
    loss_and_gradient(fast, batch())
    loss, gradient = loss_and_gradient(flat := build(tmp_path), batch() | {"advantages": torch.zeros(12)})
    assert seen == [64]  # 42 distinct tokens, rounded up. The stock path runs 12 rows of 21.
    assert loss == 0 and not gradient.any() and math.isnan(flat._metrics["train"]["entropy"][-1])


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        (lambda: {"dropout": 0.1}, "dropout"),
        (lambda: {"network": network_of_kind("qwen3_moe")}, "balancing loss"),
        (lambda: {"network": tiny_network("gemma")}, "gemma models"),
    ],
)
def test_where_it_does_not_apply_the_log_says_why(tmp_path, changes, reason, capsys):
    from tracegym.train.monitoring.messages import start_logging

    start_logging()
    assert not build(tmp_path, **changes()).shares_loss
    assert any("stock path, because" in line and reason in line for line in capsys.readouterr().err.splitlines())


def sample(model, prompts, end_tokens, drafts=None, *, max_tokens, uses_tree=True, **decoding):
    sampler = LocalSampler(lambda: nullcontext(model), Decoding(**decoding), max_tokens, end_tokens, uses_tree)
    requests = [
        Request(prompt, draft=draft) for prompt, draft in zip(prompts, drafts or [()] * len(prompts), strict=True)
    ]
    return [each.tokens for each in sampler(requests)]


@pytest.mark.parametrize("drafting", [False, True])
def test_sampling_follows_the_models_own_distribution(drafting):
    model, prompts = tiny_network().eval(), [[3, 7, 8, 9, 4], [3, 7, 30, 4]]
    attention.install(model)
    torch.manual_seed(0)
    likeliest = [[int(model(torch.tensor([prompt])).logits[0, -1].argmax()), 5, 6] for prompt in prompts]
    drafts = likeliest * 3000 if drafting else None
    replies = sample(model, prompts * 3000, set(), drafts, temperature=0.7, top_k=3, max_tokens=2)

    def odds(ids):
        top = (model(torch.tensor([ids])).logits[0, -1] / 0.7).topk(3)
        return zip(top.indices.tolist(), top.values.softmax(0).tolist(), strict=True)

    for number, prompt in enumerate(prompts):
        expected = {(a, b): p * q for a, p in odds(prompt) for b, q in odds([*prompt, a])}
        counts = Counter(map(tuple, replies[number::2]))
        assert counts.keys() <= expected.keys()
        assert all(abs(counts[pair] / 3000 - share) < 0.03 for pair, share in expected.items())


def test_long_greedy_replies_equal_those_of_generate():
    model, prompts = tiny_network().eval(), [[3, 7, 8, 9, 4], [3, 7, 30, 4], [11] * 9]
    expected = [
        model.generate(torch.tensor([ids]), do_sample=False, max_new_tokens=80)[0, len(ids) :].tolist()
        for ids in prompts
    ]
    attention.install(model)
    greedy = {"temperature": 1.0, "top_k": 1, "max_tokens": 80}
    assert sample(model, prompts, {2}, **greedy) == expected and max(map(len, expected)) > 64
    assert sample(model, prompts, {2}, uses_tree=False, **greedy) == expected

    passes = []
    model.register_forward_hook(lambda *_: passes.append(None))
    right_at_first = [[*reply[:70], 3, 3, 3] for reply in expected]
    assert sample(model, prompts, {2}, right_at_first, **greedy) == expected
    assert len(passes) <= 10


def test_trl_still_has_the_methods_that_are_overridden():
    expected = {
        "_get_per_token_logps_and_entropies": [
            "model",
            "input_ids",
            "attention_mask",
            "logits_to_keep",
            "batch_size",
            "compute_entropy",
        ],
        "_prepare_inputs": ["generation_batch"],
        "_compute_loss": ["model", "inputs"],
        "_save_checkpoint": ["model", "trial"],
        "_load_from_checkpoint": ["resume_from_checkpoint", "model"],
        "_get_output_dir": ["trial"],
    }
    for name, parameters in expected.items():
        assert getattr(RolloutTrainer, name) is not getattr(trl.GRPOTrainer, name)
        assert list(inspect.signature(getattr(trl.GRPOTrainer, name)).parameters)[1 : len(parameters) + 1] == parameters


def test_one_module_holds_every_use_of_the_trainers_private_members():
    trainers = (trl.GRPOTrainer, trl.SFTTrainer, transformers.Trainer)
    private = set(re.findall(r"(?:def |self\.)(_[a-z]\w*)", "".join(map(inspect.getsource, trainers))))
    users = set()
    for path in (ROOT / "train").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            subclasses_a_trainer = isinstance(node, ast.ClassDef) and any(
                ast.unparse(base).endswith("Trainer") for base in node.bases
            )
            reaches_in = isinstance(node, ast.Attribute) and node.attr in private and ast.unparse(node.value) != "self"
            if subclasses_a_trainer or reaches_in:
                users.add(path.name)
    assert users == {"trainers.py"}


def test_these_are_all_the_private_members_of_trl_that_are_touched():
    from trl.generation.vllm_generation import VLLMGeneration

    theirs = (trl.GRPOTrainer, trl.SFTTrainer, transformers.Trainer, transformers.TrainingArguments, VLLMGeneration)
    private = set(re.findall(r"(?:def |self\.)(_[a-z]\w*)", "".join(map(inspect.getsource, theirs))))
    ours = "".join(path.read_text() for path in (ROOT / "train" / "trl_adapter").glob("*.py"))
    assert private.intersection(re.findall(r"(?:def |\.)(_[a-z]\w*)", ours)) == {
        "_prepare_inputs", "_generate_single_turn", "_get_per_token_logps_and_entropies", "_compute_loss",
        "_metrics", "_logs", "_save_checkpoint", "_load_from_checkpoint", "_get_output_dir", "_n_gpu",
        "_init_vllm", "_llm_weights_sleeping", "_last_loaded_step",
    }  # fmt: skip


def test_the_rewards_work_in_a_stock_trainer(tmp_path):
    data = to_dataset(
        [
            {"task": "dfa", "states": 3, "length": 3, "prompt": "short"},
            {"task": "interval", "difficulty": 10, "prompt": "short"},
        ]
    )
    functions = [rewards.accuracy, rewards.one_minus_accuracy, rewards.trace_validity]
    options = {"max_steps": 3, "max_completion_length": 1, "per_device_train_batch_size": 128, "shuffle_dataset": False}
    trainer = build(tmp_path, trl.GRPOTrainer, data=data, reward=functions, **options)
    trainer.train()
    logged = next(row for row in trainer.state.log_history if "reward" in row)
    assert (
        logged["rewards/accuracy/mean"] + logged["rewards/one_minus_accuracy/mean"]
        > 0
        == logged["rewards/trace_validity/mean"]
    )
