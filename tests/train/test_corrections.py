"""Corrections, and new problems in place of flat groups."""

import json
import math
import shutil
from itertools import count

import pytest
import torch

from support.commands import SMALL_MODEL
from support.training import ALWAYS_FLAT, STEPS, collector_for, step_recipe, steps_of, train, weights_of
from tracegym.core.configs import read_config
from tracegym.core.errors import UserError
from tracegym.core.files import read_json
from tracegym.core.runs import RunFolder
from tracegym.models.renderer import Renderer
from tracegym.models.weights import Base
from tracegym.train.config import load_config
from tracegym.train.rollouts.corrections import Corrections
from tracegym.train.rollouts.curriculum import Curriculum, CurriculumOptions
from tracegym.train.rollouts.ladders import read_ladders
from tracegym.train.rollouts.sampling import Sample

pytestmark = pytest.mark.slow
OTHER_STATE = {"A": "B", "B": "A"}
THREE = STEPS | {"levels": [3]}


@pytest.fixture(scope="module")
def renderer():
    return Renderer.load(Base(SMALL_MODEL))


def going_wrong_at(example, step):
    """A reply whose step of this number is false. At 4 it takes a step too many, and at None it is right."""
    lines = example.reference_reply().splitlines()
    if step == 4:
        lines.insert(3, lines[2])
    elif step:
        lines[step - 1] = lines[step - 1][:-1] + OTHER_STATE[lines[step - 1][-1]]
    return "\n".join(lines)


def collector_with(renderer, errors, scope="all", weights=None, max_tokens=99, **options):
    """`errors` says, for each problem in turn, where each of its replies goes wrong."""

    rows = count()

    def sample(*_):
        number, row = divmod(next(rows), 3)
        example = collector.prompt(number, step=0).example
        return renderer.demonstration(example.prompt, going_wrong_at(example, errors[number][row])).reply[:-1]

    options = {"credit": "step", "early_stop": True} | options
    collector = collector_for([THREE], renderer, weights or {"trace_validity": 1}, sample, **options)
    collector.corrections = Corrections(scope, collector.judge, max_tokens)
    return collector


def pushed(renderer, group, row):
    """The text of a reply that is made likelier, and that which is made less likely."""
    pairs = list(zip(group.completions[row].tokens, group.token_advantages[row], strict=True))
    return tuple(renderer.text([token for token, advantage in pairs if sign * advantage > 0]) for sign in (1, -1))


def test_a_model_that_always_takes_a_step_too_many_is_shown_the_answer(renderer):
    [flat] = collector_with(renderer, [[4, 4, 4]], scope="none").collect(step=0).groups
    assert not any(map(any, flat.token_advantages))
    collector = collector_with(renderer, [[4, 4, 4]])
    [group] = collector.collect(step=0).groups
    lines = collector.prompt(0, 0).example.reference_reply().splitlines()
    assert [each.corrected for each in group.completions] == [True, False, False]
    assert pushed(renderer, group, 0) == (lines[3], "") and pushed(renderer, group, 1) == ("", lines[2] + "\n")
    correction = group.completions[0]
    assert correction.tokens[-1] in renderer.end_tokens and group.token_advantages[0][-1] > 0
    assert not correction.truncated


def test_a_correction_ends_with_the_step_that_no_reply_got_past_and_replaces_the_worst(renderer):
    collector = collector_with(renderer, [[2, 1, 2]])
    [group] = collector.collect(step=0).groups
    lines = collector.prompt(0, 0).example.reference_reply().splitlines(keepends=True)
    assert [each.corrected for each in group.completions] == [False, True, False]
    assert renderer.text(group.completions[1].tokens) == lines[0] + lines[1]
    assert pushed(renderer, group, 1) == (lines[1], "")


def test_under_credit_by_reply_the_whole_reference_joins_and_other_rewards_are_neutral_on_it(renderer):
    options = {"weights": {"trace_validity": 2, "accuracy": 1, "random": 1}, "credit": "reply", "early_stop": False}
    [sampled] = collector_with(renderer, [[2, 1, 2]], scope="none", **options).collect(step=0).groups
    collector = collector_with(renderer, [[2, 1, 2]], **options)
    [group] = collector.collect(step=0).groups
    assert pushed(renderer, group, 1) == (collector.prompt(0, 0).example.reference_reply(), "")
    coins = [each.rewards["random"] for each in sampled.completions]
    assert group.completions[1].rewards == {"trace_validity": 1, "accuracy": 1, "random": pytest.approx(sum(coins) / 3)}


@pytest.mark.parametrize(
    ("errors", "options"),
    [([2, None, 2], {}), ([2, 2, 2], {"scope": "taught"}), ([4, 4, 4], {"max_tokens": 10})],
    ids=["one reply is right", "the level was not taught", "it would not fit"],
)
def test_no_correction_is_made_where(renderer, errors, options):
    [group] = collector_with(renderer, [errors], **options).collect(step=0).groups
    assert not group.is_corrected


def test_corrections_are_in_no_rate(renderer):
    errors = [[4, 4, 4], [1, 2, None]]
    without, within = (collector_with(renderer, errors, scope, groups=2).collect(step=0) for scope in ("none", "all"))
    assert within.metrics.pop("corrected_groups") == [1, 0] and without.metrics.pop("corrected_groups") == [0, 0]
    assert within.metrics == without.metrics and within.tokens == without.tokens


def test_under_vllm_a_correction_has_no_sampled_odds_and_meets_the_tokens_that_were_chosen_from(renderer):
    collector = collector_with(renderer, [[2, 2, 2]])
    plain = collector.sampler
    collector.sampler = lambda *asked: [
        Sample(each.tokens, [-1.0] * len(each.tokens), [[token] for token in each.tokens]) for each in plain(*asked)
    ]
    correction, wrong, _ = collector.collect(step=0).groups[0].completions
    assert len(correction.log_probs) == len(correction.tokens) and all(map(math.isnan, correction.log_probs))
    assert correction.candidates == [sorted({*pair}) for pair in zip(correction.tokens, wrong.tokens, strict=True)]


@pytest.mark.parametrize(("refill", "numbers", "drawn"), [(0, [0, 1, 2], 3), (1, [4, 1, 2], 5), (9, [4, 1, 6], 7)])
def test_flat_groups_give_way_to_new_problems_up_to_the_bound(renderer, refill, numbers, drawn):
    flat, mixed = [None] * 3, [1, None, None]
    errors = [flat, mixed, flat, flat, mixed, flat, mixed]
    collector = collector_with(renderer, errors, "none", groups=3, refill=refill)
    rollouts = collector.collect(step=0)
    assert [group.number for group in rollouts.groups] == numbers and collector.next_problem == drawn
    assert rollouts.metrics["flat_groups"] == [each == flat for each in errors[:drawn]]
    assert sum(rollouts.metrics["proved_rate"]) == sum(each.count(None) for each in errors[:drawn])


TAUGHT = {"warm_start": {"tasks": [THREE], "max_steps": 1}}


@pytest.mark.parametrize(
    ("changes", "scope"),
    [
        (TAUGHT, "taught"),
        (TAUGHT | {"credit": "reply"}, "taught"),
        (TAUGHT | {"corrections": False}, "none"),
        ({"corrections": "all"}, "all"),
        ({}, "none"),
        ({"warm_start": {"target": "format"}}, "none"),
        ({"warm_start": {"tasks": "pushdown"}}, "none"),
        *(
            (TAUGHT | {"rewards": reward, "credit": "reply", "corrections": "all"}, "none")
            for reward in ("accuracy", "one_minus_accuracy", "random_formatted")
        ),
    ],
)
def test_corrections_are_the_default_where_proofs_were_taught_and_are_rewarded(tmp_path, changes, scope):
    config = load_config(step_recipe("model", tmp_path, **changes))
    assert config.corrections == config.settings.get("corrections", "none") == scope
    assert ("corrections" in config.uses_of_proofs()) == (scope != "none")


def test_taught_needs_a_warm_start(tmp_path):
    with pytest.raises(UserError, match="corrections: no warm start has shown proofs"):
        load_config(step_recipe("model", tmp_path, corrections="taught"))


def test_a_run_that_goes_on_from_a_taught_one_is_corrected_too(stepping_model, tmp_path):
    train(step_recipe(stepping_model, tmp_path / "first", **TAUGHT, max_steps=1))
    for start in ("first", "first/warm_start"):
        config = load_config(step_recipe(stepping_model, tmp_path / "next", start_from=str(tmp_path / start)))
        assert config.corrections == "taught" and [level.task.length for level in config.taught] == [3]


@pytest.mark.parametrize("credit", ["step", "reply"])
def test_corrections_refills_and_the_frontier_resume_to_the_same_bits(stepping_model, tmp_path, credit):
    options = {"credit": credit, "refill": 1, "curriculum": {"kind": "adaptive", "window": 1}, "corrections": "all"}
    options |= {"tasks": [STEPS | {"levels": {"from": 3, "to": 6}}, ALWAYS_FLAT], "max_steps": 6, "save_steps": 3}
    options |= {
        "num_generations": 2,
        "per_device_train_batch_size": 8,
    }
    train(step_recipe(stepping_model, tmp_path / "whole", **options))
    broken = RunFolder(shutil.copytree(tmp_path / "whole", tmp_path / "broken"))
    for later in (broken.adapter, broken.checkpoint(6)):
        shutil.rmtree(later)
    train(read_config(broken.path / "config.yaml") | {"output_dir": str(broken.path)})
    torch.testing.assert_close(weights_of(tmp_path / "whole"), weights_of(broken.path), atol=0, rtol=0)
    steps = steps_of(broken.path)
    assert max(row["corrected_groups"] for row in steps[3:]) > 0
    assert max(row["refill/drawn_groups"] for row in steps[:3]) > 4
    whole, resumed = (read_json(tmp_path / name / "checkpoint-6" / "collector.json") for name in ("whole", "broken"))
    assert whole == resumed and len(whole["curriculum"][0]["recent"]) > 3


def test_a_frontier_that_is_rising_goes_on_from_its_state(renderer):
    def climbing():
        collector = collector_for([THREE], renderer, {"trace_validity": 1}, early_stop=True, groups=2)
        ladders = read_ladders([STEPS | {"levels": {"from": 3, "to": 9}}])
        collector.curriculum = Curriculum(ladders, CurriculumOptions("adaptive"), 0)
        collector.sampler = lambda requests, _: [Sample([*each.draft, min(renderer.end_tokens)]) for each in requests]
        return collector

    whole, resumed = climbing(), climbing()
    for step in range(4):
        whole.collect(step)
    resumed.load_state_dict(json.loads(json.dumps(whole.state_dict())))
    later = [[collector.collect(step) for step in range(4, 8)] for collector in (whole, resumed)]
    assert later[0] == later[1] and [each.metrics["dfa/level"] for each in later[1]] == [[1], [1], [2], [2]]
