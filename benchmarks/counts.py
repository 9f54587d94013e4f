"""Operations, kernel launches and peak memory of a forward and backward pass, beside stock TRL with flash attention.

These are counts, and not timings. Each is of one group of 8 replies, with the recipes' LoRA and activation
checkpointing. The replies have one length, and the group is not flat. So the stock trainer pads nothing and we skip
nothing, which is its best case. The meta device has no autocast, so both adapters are in bfloat16.
"""

from contextlib import nullcontext
from functools import cache, partial, reduce
from types import SimpleNamespace

import peft
import torch
import transformers
from counter import Counts, counting
from measure import main
from shapes import architecture
from torch.nn.attention.varlen import varlen_attn
from trl.trainer.utils import add_fused_lm_head

from tracegym.core.settings import read_settings
from tracegym.models import attention
from tracegym.models.tree import TokenTree
from tracegym.train.config import load_config
from tracegym.train.rollouts.scoring import Scorer

META = torch.device("meta")
GROUP = 8
PROMPT = 450
RECIPES = {"dfa": "3B", "interval": "3B", "interval-7b": "7B"}


@cache
def policy(size):
    with META:
        model = transformers.AutoModelForCausalLM.from_config(architecture(size), dtype=torch.bfloat16)
        add_fused_lm_head(model, outputs=("log_probs", "entropy"))
        model.gradient_checkpointing_enable({"use_reentrant": False})
        lora = peft.LoraConfig(r=read_settings("configs/gpu/shared.yaml")["lora_r"], target_modules="all-linear")
        model = peft.get_peft_model(model, lora, autocast_adapter_dtype=False)
    attention.install(model)
    return model.train()


def pairs(queries, keys):
    """In causal attention of a text's last queries."""
    return queries * keys - queries * (queries - 1) // 2


def stock(model, prompt, reply):
    """As GRPOTrainer calls the model: a row for each reply, and the output head on the reply's tokens alone."""
    length = prompt + reply

    def flash(layer, *states):
        query, key, value = (each.transpose(1, 2).flatten(0, 1) for each in states)
        output = varlen_attn(query, key, value, starts, starts, length, length, window_size=(-1, 0), enable_gqa=True)
        return output.unflatten(0, (GROUP, length))

    def keep_predictors(module, args, output):
        output.last_hidden_state = output.last_hidden_state[:, prompt - 1 : -1].contiguous()

    with counting(GROUP * pairs(length, length)) as counts, model.get_decoder().register_forward_hook(keep_predictors):
        starts = torch.empty(GROUP + 1, dtype=torch.int32, device=META)
        tokens = torch.empty(GROUP, length, dtype=torch.long, device=META)
        inputs = attention.model_inputs(tokens, torch.arange(length, device=META)[None], flash)
        model(**inputs, shift_labels=tokens[:, prompt:], fused_lm_head=True).log_probs.sum().backward()
    return counts


def ours(model, prompt, reply, *, agreed=0.0):
    """`agreed` is the share of their length for which the replies are the same."""
    on_meta = SimpleNamespace(device=META, mixed_precision="bf16", unwrap_model=lambda it: it, autocast=nullcontext)
    scorer = Scorer(on_meta, model)
    scorer.uses_flash = True
    start = int(agreed * reply)
    prompts, replies = [[0] * prompt] * GROUP, [[0] * start + [row] * (reply - start) for row in range(GROUP)]
    with counting(sum(pairs(run.new, len(run.path)) for run in TokenTree(prompts, replies, META).runs)) as counts:
        scorer.of_replies(model, prompts, replies).log_probs.sum().backward()
    return counts


def count(arm, model, lengths):
    """Of one group for each pair of a prompt's and a reply's length."""
    found = []
    for prompt, reply in lengths:
        model.zero_grad()
        found.append(arm(model, prompt, reply))
    return reduce(Counts.then, found)


def show(label, own, theirs):
    units = {"operations": (1e12, "TFLOP"), "launches": (1e3, "thousand launches"), "peak_bytes": (2**30, "GiB")}
    figures = []
    for name, (unit, word) in units.items():
        one, other = getattr(own, name) / unit, getattr(theirs, name) / unit
        figures.append(f"{one:.1f} of {other:.1f} {word} ({one / other:.3f})")
    print(f"  {label}: {'; '.join(figures)}")


def recipes():
    """A group for each level of a recipe, at the mean lengths of its prompts and reference replies."""
    for name, size in RECIPES.items():
        settings = read_settings(f"configs/gpu/{name}.yaml")
        config = load_config(settings | {"model_name_or_path": "HuggingFaceTB/SmolLM3-3B"})  # For its tokenizer.
        renderer = config.renderer()
        lengths = []
        for level in config.ladders[0].levels:
            drawn = [renderer.render(each.prompt, each.reference_reply()) for each in map(level.examples(), range(32))]
            lengths.append([sum(len(getattr(each, part)) for each in drawn) // 32 for part in ("prompt", "reply")])
        theirs = count(stock, policy(size), lengths)
        for agreed in (0, 0.25):
            own = count(partial(ours, agreed=agreed), policy(size), lengths)
            show(f"{name} {lengths}, replies that agree for {agreed:.0%} of their length", own, theirs)


def reply_lengths():
    """A prompt of 450 tokens, and replies that share no token."""
    for size in ("3B", "7B"):
        for reply in (400, 1024, 4096, 16384):
            show(f"{size}, replies of {reply}", *(count(arm, policy(size), [(PROMPT, reply)]) for arm in (ours, stock)))


if __name__ == "__main__":
    main(recipes, reply_lengths)
