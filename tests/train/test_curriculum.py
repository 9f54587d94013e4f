from collections import Counter
from random import Random

import pytest

from support.training import judged_group
from tracegym.core.errors import UserError
from tracegym.generators.entries import hardest_entry
from tracegym.train.monitoring.health import Health
from tracegym.train.rollouts.curriculum import Curriculum, CurriculumOptions
from tracegym.train.rollouts.ladders import read_ladders

ADAPTIVE = CurriculumOptions(kind="adaptive")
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


RANGE = {"task": "dfa", "states": 4, "reply": "lines", "levels": {"from": 1, "to": 32}}
TAUGHT = read_ladders([RANGE | {"levels": [1, 2, 3, 4]}])[0].levels


def climb(curriculum, reward, chance_right, steps, *, replies_differ=True, seed=0):
    """The frontier's place after each step of 4 groups. `chance_right` is None at a level where replies are unread."""
    rng = Random(seed)
    frontiers = []
    for step in range(steps):
        groups = []
        for number in range(4 * step, 4 * step + 4):
            place, _ = curriculum.draw(number, step)
            chance = chance_right(place.level)
            draws = [rng.random() for _ in range(8)] if replies_differ else [rng.random()] * 8
            right = [chance is not None and draw < chance for draw in draws]
            paid = right if reward != "one_minus_accuracy" else [chance is not None and not each for each in right]
            groups.append(judged_group(reward, paid, right, place, number))
        curriculum.observe(groups)
        frontiers.append(curriculum.level(0, step))
    return frontiers


@pytest.mark.parametrize(
    ("reward", "accuracy_by_level"),
    [
        ("accuracy", [1, 1, 0.4, 0, 0]),
        ("trace_validity", [1, 0.7, 0.2, 0, 0]),
        ("one_minus_accuracy", [1, 1, 0.4, None, None]),  # Always right, so it is never paid; then it babbles.
        ("one_minus_accuracy", [0, 0, 0.4, None, None]),  # It has learned to be always wrong on the easy levels.
    ],
)
def test_the_adaptive_curriculum_climbs_to_the_first_level_that_is_not_mastered(reward, accuracy_by_level):
    curriculum = Curriculum(LADDERS[:1], ADAPTIVE, 0)
    assert climb(curriculum, reward, accuracy_by_level.__getitem__, 60)[-1] == 2


def test_a_model_that_keeps_up_climbs_a_range_by_a_quarter_every_other_step():
    curriculum = Curriculum(read_ladders([RANGE]), ADAPTIVE, 0, TAUGHT)
    lengths = [level + 1 for level in climb(curriculum, "trace_validity", lambda level: 0.9, 22)]
    assert lengths[::2] == [5, 6, 7, 8, 10, 12, 15, 18, 22, 27, 32]


def test_lucky_guesses_hardly_raise_the_frontier():
    ladders = read_ladders([RANGE | {"question": "accept", "levels": {"from": 4, "to": 32}}])
    options = {"steps": 50, "replies_differ": False}
    ends = [
        climb(Curriculum(ladders, ADAPTIVE, 0), "accuracy", lambda _: 0.5, seed=seed, **options)[-1]
        for seed in range(10)
    ]
    assert sum(ends) <= 2


def test_no_level_is_dropped_and_each_batch_mixes_levels():
    curriculum = Curriculum(read_ladders([RANGE]), ADAPTIVE, 0)
    curriculum.standings[0]["level"] = 19
    assert set(climb(curriculum, "trace_validity", lambda level: 0, 30)) == {19}
    lengths = [len(curriculum.draw(number, 0)[1].problem.input) for number in range(800)]
    assert set(lengths) == set(range(1, 21)) and lengths.count(20) == 400
    assert all(first != second for first, second in zip(lengths[::2], lengths[1::2], strict=True))


@pytest.mark.parametrize("kind", ["fixed", "schedule", "adaptive"])
def test_taught_problems_stay_in_the_mix_of_a_ladder_that_has_none(kind):
    ladders = read_ladders([RANGE | {"levels": [8, 16]}, {"task": "pushdown"}])
    reviewing, plain = (Curriculum(ladders, CurriculumOptions(kind), 0, TAUGHT, reviews=flag) for flag in (True, False))
    drawn = [reviewing.draw(number, step=500) for number in range(800)]
    taught = [example.problem for place, example in drawn if place.taught]
    assert 35 < len(taught) < 65 and {len(problem.input) for problem in taught} == {1, 2, 3, 4}
    assert not any(plain.draw(number, step=500)[0].taught for number in range(50))


@pytest.mark.parametrize(
    ("knobs", "is_taught"),
    [({}, True), ({"states": 3}, True), ({"states": 5}, False), ({"length": 5}, False), ({"numbered": True}, False)],
)
def test_a_level_is_taught_if_it_is_of_the_same_kind_and_no_larger(knobs, is_taught):
    ladders = read_ladders([RANGE | {"levels": [{"length": 3} | knobs]}])
    assert Curriculum(ladders, CurriculumOptions(), 0, TAUGHT).draw(0, 0)[0].taught == is_taught


def test_a_range_stays_a_range_in_the_settings_and_a_few_levels_stand_for_it():
    [ladder] = read_ladders([RANGE])
    assert [ladder.levels[level].task.length for level in ladder.landmarks()] == [1, 2, 4, 8, 16, 32]
    assert read_ladders([ladder.settings()]) == [ladder] and hardest_entry(ladder.settings())["length"] == 32
    [deep] = read_ladders(
        [{"task": "interval", "sampler": "deep", "levels": {"knob": "hops", "from": 2, "to": 6, "step": 2}}]
    )
    assert [level.task.hops for level in deep.levels] == [2, 4, 6] and read_ladders([deep.settings()]) == [deep]


@pytest.mark.parametrize(
    ("levels", "message"),
    [
        ({"to": 8}, "needs both its ends"),
        ({"from": 8, "to": 4}, "do not lead up from 8 to 4"),
        ({"from": 1, "to": 8, "step": 2}, "steps of 2 do not lead"),
        ({"from": 1, "to": 8, "stpe": 2}, "stpe"),
        ({"from": 1, "to": 9000}, "larger step"),
    ],
)
def test_a_range_that_cannot_be_is_refused(levels, message):
    with pytest.raises(UserError, match=message):
        read_ladders([RANGE | {"levels": levels}])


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
