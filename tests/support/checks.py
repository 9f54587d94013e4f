"""Doctor's checks by name, and others of their kind. They are here so that another process can import them."""

import json
from dataclasses import replace
from functools import partial
from statistics import fmean
from unittest import mock

from tracegym.doctor.checks import CHECKS
from tracegym.doctor.examine import run_check

CHECK = {check.name: check for check in CHECKS}


def examine_here(bench, *names):
    return {name: run_check(CHECK[name], bench) for name in names}


def assert_passed(findings):
    others = [str(finding) for finding in findings if finding.outcome != "passed"]
    assert not others, others


def doing_nothing(name, target):
    """The check of this name, while the function at `target` does nothing."""
    return replace(CHECK[name], run=partial(_without, target, CHECK[name].run))


def _without(target, check, bench):
    with mock.patch(target, return_value=None):
        return check(bench)


def train_recipe(bench):
    from support.half_precision import quick_products
    from tracegym.train.config import load_config
    from tracegym.train.run import run

    with quick_products():
        return f"status {run(load_config(bench.recipe))}"


def replies_of_vllm(bench):
    """To one question, for each of two seeds."""
    from tracegym.models.weights import Weights
    from tracegym.train.run import open_trainer
    from tracegym.train.trl_adapter.loading import grpo_arguments

    replies = []
    for seed in (1, 2):
        options = {"use_vllm": True, "vllm_mode": "colocate", "vllm_max_model_length": 256}
        config = bench.config(seed=seed, data_seed=0, **options)
        with open_trainer(config, grpo_arguments(config), config.renderer(), Weights(config.base)) as trainer:
            replies.append([each.tokens for each in trainer.collector.collect(step=0).groups[0].completions])
    return json.dumps(replies)


def small_update_in_vllm(bench):
    """How far vLLM's log-probabilities follow one update at 1e-5, as a share; and the lengths of replies it stops."""
    import torch
    from vllm import SamplingParams

    from support.half_precision import quick_products
    from tracegym.models.weights import Weights
    from tracegym.train.rollouts.sampling import Request
    from tracegym.train.run import open_trainer
    from tracegym.train.trl_adapter.loading import grpo_arguments

    config = bench.config(use_vllm=True, vllm_mode="colocate", dtype="bfloat16", lora_r=32, lora_alpha=64)
    texts = torch.randint(10, 60, (64, 32), generator=torch.Generator().manual_seed(0))
    texts[:, 4:] = 11  # The update then raises every token's score, and so stands out from the rounding.
    start = Weights(config.base)
    with quick_products(), open_trainer(config, grpo_arguments(config), config.renderer(), start) as trainer:
        vllm = trainer.vllm_generation

        def of_trainer():
            with torch.autocast("cpu", dtype=torch.bfloat16):
                logits = trainer.model(texts).logits[:, :-1].float()
            return logits.log_softmax(-1).gather(2, texts[:, 1:, None]).mean()

        def of_vllm():
            vllm.sync_weights()
            vllm.llm.stops = [None] * len(texts)
            prompts = [{"prompt_token_ids": text} for text in texts.tolist()]
            outputs = vllm.llm.generate(prompts, SamplingParams(max_tokens=1, prompt_logprobs=0))
            pairs = (pair for each in outputs for pair in zip(each.prompt_token_ids, each.prompt_logprobs, strict=True))
            return fmean(scores[token].logprob for token, scores in pairs if scores)

        before = of_trainer(), of_vllm()
        (-before[0]).backward()
        torch.optim.Adam([each for each in trainer.model.parameters() if each.requires_grad], lr=1e-5).step()
        share = (of_vllm() - before[1]) / (of_trainer() - before[0]).item()
        stopped = trainer.sample([Request([11, 12], lambda reply, n=n: len(reply) == n) for n in (2, 5)])
    return json.dumps({"share": share, "lengths": [[len(each.tokens), len(each.log_probs)] for each in stopped]})
