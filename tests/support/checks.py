"""Doctor's checks by name, and others of their kind. They are here so that another process can import them."""

import json
from dataclasses import replace
from functools import partial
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
