from collections import Counter
from random import Random

import pytest

from support.training import group_with
from tracegym.train.monitoring.health import Health
from tracegym.train.rollouts.curriculum import Curriculum, CurriculumOptions, outcome
from tracegym.train.rollouts.ladders import read_ladders

LADDERS = read_ladders([{"task": "dfa", "levels": [4, 8, 16, 32, 64], "weight": 3}, {"task": "pushdown"}])


def test_tasks_are_mixed_by_weight_and_a_fixed_curriculum_draws_from_all_levels():
    curriculum = Curriculum(LADDERS, CurriculumOptions(), 0)
    drawn = Counter(
        (example.task, example.record()["length"])
        for _, example in (curriculum.draw(index, 0) for index in range(2000))
    )
    assert 420 < drawn.pop(("pushdown", 20)) < 580
    assert len(drawn) == 5 and min(drawn.values()) > 230


def test_a_schedule_climbs_by_steps_and_stays_at_the_top():
    curriculum = Curriculum(LADDERS, CurriculumOptions(kind="schedule", steps=10), 0)
    assert [curriculum.level(0, step) for step in (0, 9, 10, 39, 500)] == [0, 0, 1, 3, 4]


@pytest.mark.parametrize("start", [0, 4])
@pytest.mark.parametrize(
    ("reward", "accuracy_by_level"),
    [
        ("accuracy", [1, 1, 0.6, 0, 0]),
        ("one_minus_accuracy", [1, 1, 0.6, None, None]),  # Always right, so it is never paid; then it babbles.
        ("one_minus_accuracy", [0, 0, 0.4, None, None]),  # It has learned to be always wrong on the easy levels.
    ],
)
def test_the_adaptive_curriculum_settles_where_outcomes_are_mixed(reward, accuracy_by_level, start):
    rng, curriculum = Random(0), Curriculum(LADDERS, CurriculumOptions(kind="adaptive", window=8), 0)
    curriculum.standings[0]["level"] = start
    for _ in range(200):
        accuracy = accuracy_by_level[level := curriculum.level(0, 0)]
        right = [accuracy is not None and rng.random() < accuracy for _ in range(8)]
        paid = [float(each if reward == "accuracy" else accuracy is not None and not each) for each in right]
        curriculum.observe(0, level, outcome(group_with(*({reward: each} for each in paid)), reward, right))
    assert curriculum.level(0, 0) == 2


HEALTHY = {"flat_groups": 0.3, "parse_rate": 1.0, "commonest_answer": 0.6, "truncation_rate": 0.0}


@pytest.mark.parametrize(
    ("trouble", "warning"),
    [
        ({}, None),
        ({"flat_groups": 1.0}, "learning nothing"),
        ({"parse_rate": 0.55}, "parse rate fell"),
        ({"commonest_answer": 1.0}, "answers in a batch are the same"),
        ({"sampling/sampling_logp_difference/mean": 0.2}, "stale weights"),
    ],
)
def test_lasting_trouble_gets_one_plain_warning(trouble, warning):
    health = Health()
    given = [
        text
        for step in range(1, 90)
        for text in health.warnings({"step": step} | HEALTHY | (trouble if step > 30 else {}))
    ]
    assert [warning in text for text in given] == [True] * bool(warning)


@pytest.mark.parametrize(
    ("reward", "at_first", "later", "warns"),
    [
        ("trace_validity", 0.6, 0, True),
        ("trace_validity", 0.6, 0.1, False),
        ("trace_validity", 0, 0, False),
        ("one_minus_accuracy", 0.6, 0, False),
    ],
)
def test_a_run_that_is_paid_for_proofs_is_warned_when_it_loses_them(reward, at_first, later, warns):
    """Replies that are stopped early have no parse rate, and their reward can rise while none is proved."""
    health = Health()
    given = []
    for step in range(1, 90):
        proved = at_first if step <= 5 else later
        given += health.warnings({"step": step, f"rewards/{reward}/mean": 0.8, "proved_rate": proved})
    assert ["proved rate fell from 60% to 0%" in text for text in given] == [True] * warns
