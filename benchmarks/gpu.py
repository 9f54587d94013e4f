"""Step time and peak memory on one GPU, beside TRL's stock GRPOTrainer, with random models of real sizes.

The recipe is configs/gpu/dfa.yaml with the random reward, so hardly any group is skipped. Where a part says that
replies are given, they are random tokens that take no time to sample. That is the trainer's share of a step under vLLM.
"""

import tempfile
from contextlib import contextmanager, redirect_stdout
from functools import cache
from io import StringIO
from random import Random
from typing import NamedTuple
from unittest import mock

import torch
import transformers
import trl
from measure import main
from shapes import architecture
from training_step import measure

from tracegym.core.settings import read_settings
from tracegym.models.devices import GIB, gpu
from tracegym.models.hardware import give_back_memory
from tracegym.train.config import load_config
from tracegym.train.preflight.lengths import check_lengths
from tracegym.train.preflight.memory import Memory
from tracegym.train.preflight.sharding import Sharding

RECIPE = read_settings("configs/gpu/dfa.yaml") | {
    "tasks": [{"task": "dfa", "length": 20}],
    "rewards": "random",
    "credit": "reply",
    "curriculum": "fixed",
    "warm_start": None,
    "use_vllm": False,
    "max_steps": 3,
    "gradient_accumulation_steps": 1,
    "eval_steps": None,
    "disable_tqdm": True,
}


@cache
def random_model(size):
    """A temporary folder that holds it, with SmolLM3's tokenizer."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(RECIPE["model_name_or_path"])
    config = architecture(size, eos_token_id=tokenizer.eos_token_id)
    folder = tempfile.TemporaryDirectory()
    with torch.device("cuda"):
        transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder.name)
    tokenizer.save_pretrained(folder.name)
    return folder


@contextmanager
def given_replies(shortest, longest):
    """The same for each arm. Gives the keys with which tracegym leaves sampling to TRL, as it does under vLLM."""
    rng = Random(0)

    def replies(trainer, prompts, *_):
        lengths = [rng.randint(shortest, longest) for _ in prompts]
        return [[*rng.choices(range(100_000), k=n - 1), trainer.eos_token_ids[0]] for n in lengths], None, None

    with mock.patch.object(trl.GRPOTrainer, "_generate_single_turn", replies):
        yield {"generation_kwargs": {"do_sample": True}, "max_completion_length": longest}


class Step(NamedTuple):
    seconds: float
    peak: float
    estimate: float | None
    """A dry run's, of our peak. Both are in GiB."""

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.peak:.1f} GiB"


def one_arm(arm, size, **changes):
    model = random_model(size).name
    give_back_memory()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    with tempfile.TemporaryDirectory() as out, redirect_stdout(StringIO()):
        config = load_config(RECIPE | changes | {"model_name_or_path": model, "output_dir": out})
        found = measure(arm, config)
    peak = (torch.cuda.max_memory_allocated() - before) / GIB
    return Step(found["wall_time"], peak, estimated_peak(config) if arm == "ours" else None)


def estimated_peak(config):
    return Memory(config, check_lengths(config, config.renderer()), gpu(), Sharding()).peak / GIB


def show(label, stock, ours):
    ratios = f"{stock.seconds / ours.seconds:.2f} times the speed, {ours.peak / stock.peak:.2f} of the memory"
    print(f"  {label}: stock {stock}; ours {ours} (estimated {ours.estimate:.1f}); {ratios}")


def compare_on_given(size, count, shortest, longest, **changes):
    found = []
    for arm in ("stock", "ours"):
        with given_replies(shortest, longest) as keys:
            found.append(one_arm(arm, size, per_device_train_batch_size=count, **keys | changes))
    show(f"{size}, {count} replies of {shortest} to {longest} tokens", *found)


def recipe_lengths():
    """Given replies, as long as the recipes allow."""
    for size, count in [("1B", 16), ("3B", 16), ("7B", 8)]:
        compare_on_given(size, count, 680, 1024)


def thinking_lengths():
    """Given replies, as long as a thinking model's."""
    for size, count in [("3B", 16), ("7B", 8)]:
        compare_on_given(size, count, 2700, 4096)


def no_padding():
    """One group of given replies of one length. The stock trainer then needs no mask, which is its best case."""
    compare_on_given("3B", 8, 8192, 8192, pad_to_multiple_of=None)


def sampled():
    """Whole steps without vLLM: 4 prompts, and 8 sampled replies of 64 tokens to each."""
    changes = {"max_completion_length": 64, "gradient_accumulation_steps": 2}
    show("3B", *(one_arm(arm, "3B", **changes) for arm in ("stock", "ours")))


if __name__ == "__main__":
    transformers.utils.logging.disable_progress_bar()
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    main(recipe_lengths, thinking_lengths, no_padding, sampled)
