"""One arm of training.py, in a process of its own so that its peak memory is its own. gpu.py uses it too."""

import json
import statistics
import sys
import time
from pathlib import Path
from unittest import mock

import datasets
import torch
import trl
from transformers.trainer_callback import CallbackHandler

from tracegym.core.flags import read_values
from tracegym.core.logs import read_log
from tracegym.generators.rows import chat_row
from tracegym.models.hardware import keep_freed_memory
from tracegym.models.weights import TrainedWeights, Weights
from tracegym.rewards.functions import REWARDS
from tracegym.train.config import load_config
from tracegym.train.rollouts.collector import Collector
from tracegym.train.rollouts.curriculum import Curriculum
from tracegym.train.rollouts.judging import Judge
from tracegym.train.run import run
from tracegym.train.trl_adapter.loading import grpo_arguments, load_policy


class TrimmedHead(trl.GRPOTrainer):
    """Without Triton, TRL scores every prompt position too. This scores only the reply, as it does on a GPU."""

    def _get_per_token_logps_and_entropies(self, model, input_ids, attention_mask, logits_to_keep, *_, **__):
        def trim(module, args, output):
            output.last_hidden_state = output.last_hidden_state[:, -logits_to_keep - 1 : -1].contiguous()

        labels = input_ids[:, -logits_to_keep:].contiguous()
        with model.get_decoder().register_forward_hook(trim), self.accelerator.autocast():
            output = model(input_ids=input_ids, attention_mask=attention_mask, shift_labels=labels, fused_lm_head=True)
        return output.log_probs, output.entropy, None


def stock(config, kind):
    args = grpo_arguments(config)
    args.save_strategy = "no"
    args.reward_weights = list(config.rewards.values())
    args.shuffle_dataset = False
    adapter = TrainedWeights.at(config.warm_start_folder().adapter) if config.warm_start else None
    model = load_policy(config, Weights(config.base, adapter), args.seed)
    curriculum = Curriculum(config.ladders, config.curriculum, args.seed)
    data = datasets.Dataset.from_list([chat_row(curriculum.draw(number, 0)[1].record()) for number in range(200)])
    rewards = [REWARDS[name] for name in config.rewards]
    trainer = kind(model, rewards, args, data, processing_class=config.renderer().tokenizer)
    trainer.train()
    return trainer.state.log_history


def timed(owner, name, timings):
    method = getattr(owner, name)

    def wrapper(*args, **keywords):
        start = time.process_time()
        result = method(*args, **keywords)
        timings.append(time.process_time() - start)
        return result

    return mock.patch.object(owner, name, wrapper)


def clocked(event, times):
    """Notes the processor's time and the clock's at each of a trainer's events, once a GPU has done its work."""
    method = getattr(CallbackHandler, event)

    def wrapper(*args, **keywords):
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append((time.process_time(), time.perf_counter()))
        return method(*args, **keywords)

    return mock.patch.object(CallbackHandler, event, wrapper)


def train(arm, config, own_work):
    if arm == "ours":
        with timed(Collector, "prompt", own_work), timed(Judge, "judge", own_work):
            run(config)
        return read_log(config.folder.metrics)
    if arm == "trimmed":
        keep_freed_memory()
        return stock(config, TrimmedHead)
    return stock(config, trl.GRPOTrainer)


def measure(arm, config):
    """The means over the steps after the first, or the figures of the only one."""
    own_work, starts, ends = [], [], []
    with clocked("on_step_begin", starts), clocked("on_step_end", ends):
        log = train(arm, config, own_work)
    steps = [row for row in log if "step_time" in row]
    for row, start, end in zip(steps, starts, ends, strict=True):
        row |= {"cpu_time": end[0] - start[0], "wall_time": end[1] - start[1]}
    names = ("wall_time", "cpu_time", "completions/mean_length")
    means = {name: statistics.fmean(row[name] for row in steps[1:] or steps) for name in names}
    return means | {"own_work": sum(own_work) / len(steps)}


if __name__ == "__main__":
    arm, out, *flags = sys.argv[1:]
    found = measure(arm, load_config(read_values([*flags, "--output_dir", out])))
    Path(out, "found.json").write_text(json.dumps(found))
