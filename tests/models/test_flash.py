"""Flash attention over a tree. Its kernel needs a GPU, so a plain loop with the same contract stands in for it."""

from functools import partial
from itertools import pairwise
from random import Random

import pytest
import torch

from support.models import network_of_kind
from support.tiny import WORDS
from tracegym.models import attention, flash
from tracegym.models.tree import MODEL_TYPES, TokenTree

pytestmark = pytest.mark.slow
CPU = torch.device("cpu")


def plain_varlen(query, key, value, query_starts, key_starts, most_queries, most_keys, *, aligned=True, **options):
    left, right = options["window_size"]
    assert (right, options["enable_gqa"], query_starts.dtype) == (0, True, torch.int32)
    assert (query_starts[-1], key_starts[-1]) == (len(query), len(key))
    assert (query_starts.diff().max(), key_starts.diff().max()) == (most_queries, most_keys)
    key, value = (each.repeat_interleave(query.size(1) // key.size(1), dim=1).float() for each in (key, value))
    outputs = []
    for (first, last), (start, end) in zip(pairwise(query_starts), pairwise(key_starts), strict=True):
        places = torch.arange(last - first) + (end - start - (last - first)) * aligned
        behind = places[:, None] - torch.arange(end - start)
        is_seen = (behind >= 0) & ((behind <= left) | (left < 0))
        scores = torch.einsum("qhd,khd->hqk", query[first:last].float(), key[start:end]) * options["scale"]
        outputs.append(torch.einsum("hqk,khd->qhd", scores.where(is_seen, -torch.inf).softmax(-1), value[start:end]))
    return torch.cat(outputs).to(query.dtype)


@pytest.mark.parametrize("kind", MODEL_TYPES)
def test_one_call_a_layer_gives_the_plain_models_gradient(kind, monkeypatch):
    calls = []
    monkeypatch.setattr(
        flash, "varlen_attn", lambda *args, **options: calls.append(1) or plain_varlen(*args, **options)
    )
    tokens = partial(Random(0).choices, range(3, len(WORDS)))
    start, reply = tokens(k=9), tokens(k=40)
    prompts = [start + tokens(k=12), start, tokens(k=5)] * 2
    replies = [reply, tokens(k=1), reply, reply[:20] + tokens(k=7), tokens(k=30), reply[:10]]
    model = network_of_kind(kind).eval()

    def gradient(total):
        found = torch.autograd.grad(total, list(model.parameters()), allow_unused=True)
        return torch.cat([each.flatten() for each in found if each is not None])

    def plain_score(prompt, reply):
        scores = model(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 : -1].log_softmax(-1)
        return scores[range(len(reply)), reply].sum()

    expected = gradient(sum(map(plain_score, prompts, replies)))
    attention.install(model)
    tree = TokenTree(prompts, replies, CPU)
    scores = model(**tree.inputs(flash.FlashAttention(tree, torch.float32))).logits[0].log_softmax(-1)
    found = gradient(sum(scores[nodes, reply].sum() for nodes, reply in zip(tree.predictors, replies, strict=True)))
    assert (found - expected).norm() / expected.norm() < 2e-5
    assert len(calls) == model.config.get_text_config().num_hidden_layers


def without_windows(*args, **options):
    return plain_varlen(*args, **options | {"window_size": (-1, 0)})


@pytest.mark.parametrize(
    ("kernel", "dtype", "reason"),
    [
        (plain_varlen, torch.bfloat16, "None"),
        (plain_varlen, torch.float32, "half precision"),
        (partial(plain_varlen, aligned=False), torch.bfloat16, "other numbers"),
        (without_windows, torch.float16, "other numbers"),
        (flash.varlen_attn, torch.bfloat16, "fails here"),
    ],
)
def test_a_kernel_that_is_absent_or_wrong_is_not_used(monkeypatch, kernel, dtype, reason):
    monkeypatch.setattr(flash, "varlen_attn", kernel)
    assert reason in str(flash.why_no_flash(network_of_kind("llama").config, CPU, dtype))
