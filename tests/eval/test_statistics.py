import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from tracegym.eval.statistics.changes import paired_change
from tracegym.eval.statistics.intervals import pass_at_k, proportion
from tracegym.eval.statistics.significance import holm


def simulate(rng, items, per_cluster=1, seeds=1, effect=0.0, by_cluster=0.0, by_seed=0.0, redrawn=0.5):
    """Training answers a share of the items afresh, with a chance of success that it has shifted."""
    clusters = np.arange(items) // per_cluster
    odds = rng.uniform(0.35, 0.65, items // per_cluster)[clusters]
    shift = (
        effect
        + by_cluster * rng.choice([-1, 1], items // per_cluster)[clusters]
        + by_seed * rng.normal(size=(seeds, 1))
    )
    base = rng.random((1, items)) < odds
    trained = np.where(rng.random((seeds, items)) < redrawn, rng.random((seeds, items)) < odds + shift, base)
    return trained.astype(float), base.astype(float), clusters


SCENARIOS = [
    {"items": 100},
    {"items": 1000, "effect": 0.1},
    {"items": 250, "effect": 0.2, "redrawn": 0.15},
    {"items": 200, "per_cluster": 5, "effect": 0.05, "by_cluster": 0.3, "redrawn": 1},
    {"items": 400, "seeds": 3, "effect": 0.1, "by_seed": 0.1, "redrawn": 1},
    {"items": 400, "seeds": 3, "effect": 0.1, "by_seed": 0.03, "redrawn": 1},
    {"items": 400, "seeds": 3, "effect": 0.1, "by_seed": 0.0, "redrawn": 1},
    {"items": 200, "per_cluster": 5, "seeds": 5, "by_cluster": 0.2, "by_seed": 0.05, "redrawn": 1},
]


@pytest.mark.parametrize("scenario", SCENARIOS, ids=str)
def test_the_interval_covers_the_truth_93_to_97_times_in_100(scenario):
    rng, truth = np.random.default_rng(0), scenario.get("effect", 0) * scenario.get("redrawn", 0.5)
    changes = [paired_change(*simulate(rng, **scenario)) for _ in range(3000)]
    assert 0.93 <= np.mean([change.low <= truth <= change.high for change in changes]) <= 0.97


@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_the_interval_covers_where_each_seed_fails_on_items_of_its_own(seeds):
    rng = np.random.default_rng(0)
    trained = (rng.random((1500, seeds, 50)) < 0.3).astype(float)
    changes = [paired_change(each, np.ones((1, 50)), np.arange(50)) for each in trained]
    assert np.mean([change.low <= -0.7 <= change.high for change in changes]) >= 0.93


def test_seeds_with_equal_means_keep_the_noise_of_their_items():
    rng = np.random.default_rng(0)
    trained = np.array([rng.permutation([1.0] * 15 + [0.0] * 35) for _ in range(2)])
    change = paired_change(trained, np.ones((1, 50)), np.arange(50))
    student = stats.ttest_1samp(trained.mean(axis=0) - 1, 0).confidence_interval()
    assert change.high - change.low == pytest.approx(student.high - student.low, rel=0.15)


@pytest.mark.parametrize(
    "scenario", [SCENARIOS[0], {"items": 600}, SCENARIOS[3] | {"effect": 0}, SCENARIOS[5] | {"effect": 0}], ids=str
)
def test_a_matrix_of_noise_seldom_shows_a_significant_cell(scenario):
    rng = np.random.default_rng(1)
    assert (
        np.mean(
            [any(holm([paired_change(*simulate(rng, **scenario)).p_value for _ in range(12)])) for _ in range(1000)]
        )
        <= 0.05
    )


def test_a_real_change_is_found():
    rng = np.random.default_rng(2)
    changes = [paired_change(*simulate(rng, 500, effect=effect)) for effect in [0.3] + [0] * 19]
    assert holm([change.p_value for change in changes]) == [True] + [False] * 19


def test_single_items_get_mcnemars_exact_test_and_wilsons_interval():
    base, trained = np.array([[0.0] * 14 + [1.0] * 86]), np.array([[1.0] * 14 + [0.0] * 4 + [1.0] * 82])
    assert paired_change(trained, base, np.arange(100)).p_value == pytest.approx(stats.binomtest(4, 18).pvalue)
    found = proportion(base[0], np.arange(100))
    assert (found.low, found.high) == pytest.approx(stats.binomtest(86, 100).proportion_ci(method="wilson"))


def test_clusters_give_what_resampling_whole_clusters_gives():
    rng = np.random.default_rng(3)
    trained, base, clusters = simulate(rng, 2000, per_cluster=10, by_cluster=0.3, redrawn=1)
    expected = stats.bootstrap([(trained - base).reshape(200, 10).mean(axis=1)], np.mean, rng=rng).confidence_interval
    change, naive = paired_change(trained, base, clusters), paired_change(trained, base, np.arange(2000))
    assert (change.low, change.high) == pytest.approx(expected, abs=0.003) and naive.high - naive.low < 0.7 * (
        change.high - change.low
    )


def test_no_flips_is_not_certainty():
    same = expit(np.zeros((1, 50))).round()
    change = paired_change(same, same, np.arange(50))
    assert change.low < -0.03 and change.high > 0.03 and (change.delta, change.p_value) == (0, 1)


def test_pass_at_k_is_the_mean_over_every_choice_of_k_replies():
    replies = [1, 1, 0, 0, 0, 0, 0]
    assert pass_at_k(np.array([7]), np.array([2.0]), 3) == pytest.approx(
        np.mean([any(each) for each in itertools.combinations(replies, 3)])
    )
