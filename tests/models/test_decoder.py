"""The decoder, the tree and the fast layers, against the plain model on whole sequences."""

import copy
from random import Random

import peft
import pytest
import torch

from support.models import network_of_kind
from support.tiny import WORDS
from tracegym.models import attention, fast_layers
from tracegym.models.decoder import Decoder, PrefixCache
from tracegym.models.tree import MODEL_TYPES, TokenTree

pytestmark = pytest.mark.slow


def plain_and_fast(kind="llama", dtype=torch.float32, device="cpu", **lora):
    network = network_of_kind(kind).to(dtype)
    config = peft.LoraConfig(target_modules="all-linear", init_lora_weights=False, lora_alpha=16, **lora)
    plain = peft.get_peft_model(network, config).eval()
    fast = copy.deepcopy(plain)
    attention.install(fast)
    fast_layers.speed_up_training(fast, torch.device(device))
    return plain, fast


def tokens(rng, count):
    return [rng.randrange(3, len(WORDS)) for _ in range(count)]


@torch.no_grad()
def largest_error(plain, fast, prefix_length, steps):
    """Branches fork, end and change places at random."""
    rng = Random(0)
    start = tokens(rng, 9)
    texts = [start + tokens(rng, length) for length in (1, 40, 7)]
    errors = []
    with fast_layers.decoding(fast):
        decoder = Decoder(fast, [*texts, texts[1]], PrefixCache.compute(fast, start[:prefix_length]))
        assert decoder.first_branches == [0, 1, 2, 1]
        for _ in range(steps):
            expected = torch.stack([plain(torch.tensor([text])).logits[0, -1] for text in texts])
            errors.append((decoder.logits - expected).abs().max().item())
            parents = rng.choices(range(len(texts)), k=rng.randint(1, 6))
            added = tokens(rng, len(parents))
            decoder.advance(parents, added)
            texts = [[*texts[parent], token] for parent, token in zip(parents, added, strict=True)]
    return max(errors)


@pytest.mark.parametrize("prefix_length", [0, 9])
@pytest.mark.parametrize("kind", MODEL_TYPES)
def test_every_branch_has_the_logits_of_its_whole_text(kind, prefix_length):
    assert largest_error(*plain_and_fast(kind), prefix_length, steps=70 if kind == "llama" else 6) < 1e-4


@pytest.mark.parametrize("prefix_length", [0, 2])
@torch.no_grad()
def test_a_branch_can_leave_a_draft_anywhere(prefix_length):
    plain, fast = plain_and_fast()
    prompts = [[3, 4, 5], [3, 4, 6, 7, 8], [3, 4, 5, 9]]
    drafts = [[9, 10, 11], [], [10, 12]]
    texts = [
        prompt + draft[:taken] for prompt, draft in zip(prompts, drafts, strict=True) for taken in range(len(draft) + 1)
    ]
    decoder = Decoder(fast, prompts, PrefixCache.compute(fast, prompts[0][:prefix_length]), drafts)
    assert decoder.first_branches == [0, 4, 5]
    assert decoder.drafted == {(0, 9): 1, (1, 10): 2, (2, 11): 3, (5, 10): 6, (6, 12): 7}
    for parents in ([7, 0, 2, 2, 4, 1], [5, 1, 0], [0, 1, 2]):
        expected = torch.stack([plain(torch.tensor([text])).logits[0, -1] for text in texts])
        assert (decoder.logits - expected).abs().max() < 1e-4
        decoder.advance(parents, [13 + parent for parent in parents])
        texts = [[*texts[parent], 13 + parent] for parent in parents]
    assert not decoder.drafted


@pytest.mark.parametrize("lora", [{"use_dora": True}, {"use_rslora": True}, {"lora_dropout": 0.5}], ids=str)
def test_other_kinds_of_lora_decode_as_peft_has_them(lora):
    assert largest_error(*plain_and_fast(**lora), prefix_length=9, steps=3) < 1e-4


def test_bfloat16_differs_only_by_rounding():
    plain, fast = plain_and_fast(dtype=torch.bfloat16)
    assert largest_error(plain, fast, prefix_length=9, steps=6) < 0.2
    with plain.disable_adapter():
        assert largest_error(plain, fast, prefix_length=9, steps=1) > 1


def test_a_model_that_will_move_to_a_gpu_gets_none_of_the_cpus_layers():
    plain, fast = plain_and_fast(device="cuda")
    assert list(map(type, fast.modules())) == list(map(type, plain.modules()))


@pytest.mark.parametrize(("dtype", "rounding"), [(torch.float32, 1e-4), (torch.bfloat16, 0.2)])
def test_a_gpu_decodes_without_peft_or_cudnn_and_then_has_them_back(dtype, rounding, monkeypatch):
    monkeypatch.setattr(fast_layers, "_is_on_a_gpu", lambda model: True)
    monkeypatch.setattr(fast_layers, "_suits_onednn", lambda model: False)
    plain, fast = plain_and_fast("qwen2", dtype)
    with_cudnn = set()
    through_peft = []
    fast.get_input_embeddings().register_forward_hook(
        lambda *_: with_cudnn.add(torch.backends.cuda.cudnn_sdp_enabled())
    )
    fast.get_decoder().layers[0].mlp.up_proj.lora_A.default.register_forward_hook(lambda *_: through_peft.append(1))
    assert largest_error(plain, fast, prefix_length=0, steps=3) < rounding
    assert with_cudnn == {False} and not through_peft
    fast(torch.tensor([[3]]))
    assert with_cudnn == {False, True} and through_peft


def test_weights_that_change_between_decodings_are_seen():
    plain, fast = plain_and_fast()
    largest_error(plain, fast, prefix_length=9, steps=1)
    with torch.no_grad():
        for model in (plain, fast):
            for parameter in model.parameters():
                parameter.mul_(0.9)
    assert largest_error(plain, fast, prefix_length=9, steps=2) < 1e-4


@pytest.mark.parametrize("shared", [2, 30])
def test_a_tree_of_long_and_short_replies_has_the_plain_gradient(shared):
    plain, fast = plain_and_fast()
    rng = Random(1)
    start = tokens(rng, shared)
    prompts = [start, start + tokens(rng, 12), start + tokens(rng, 20)] * 2
    replies = [tokens(rng, length) for length in (150, 1, 70, 3, 140, 64)]
    tree = TokenTree(prompts, replies, torch.device("cpu"))
    on_nodes = fast(**tree.inputs()).logits[0].log_softmax(-1)
    sum(on_nodes[nodes, reply].sum() for nodes, reply in zip(tree.predictors, replies, strict=True)).backward()
    for prompt, reply in zip(prompts, replies, strict=True):
        on_row = plain(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 : -1].log_softmax(-1)
        on_row[range(len(reply)), reply].sum().backward()
    expected, found = (
        torch.cat([each.grad.flatten() for each in model.parameters() if each.requires_grad]) for model in (plain, fast)
    )
    assert (found - expected).norm() / expected.norm() < 2e-5
