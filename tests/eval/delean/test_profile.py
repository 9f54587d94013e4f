import csv
import json
from collections import defaultdict

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from support import wandb_log
from support.commands import reference_data, write_lines
from tracegym.eval.delean.ability import area, bin_weights, fit
from tracegym.eval.delean.estimates import Method
from tracegym.eval.delean.items import Items
from tracegym.eval.delean.levels import DIMENSIONS
from tracegym.eval.delean.profile import profile


def rows(dimension, level, items, right, **more):
    levels = dict.fromkeys(DIMENSIONS, 0) | {dimension: level, "UG": 100}
    return [levels | {"correct": number < right} | more for number in range(items)]


FALLING = [row for level in range(1, 6) for row in rows("AS", level, 120, 120 - 22 * level)]


@pytest.fixture
def abilities(cli, tmp_path):
    def measure(table, *flags):
        found = cli("delean", "profile", write_lines(tmp_path / "t.jsonl", table), "--json", "--resamples", 20, *flags)
        measure.err = found.err
        return {row["dimension"]: row for row in found.records}

    return measure


def test_the_published_abilities_are_reproduced(cli, tmp_path):
    tables, gaps = defaultdict(list), []
    for each in csv.DictReader(reference_data("delean/bins.csv").open()):
        right = round(int(each["items"]) * float(each["success_rate"]))
        tables[each["model"]] += rows(each["dimension"], int(each["level"]), int(each["items"]), right)
    published = csv.DictReader(reference_data("delean/abilities.csv").open())
    published = {(each["model"], each["dimension"]): float(each["ability"]) for each in published}
    for model, table in tables.items():
        file = write_lines(tmp_path / "t.jsonl", table)
        for row in cli("delean", "profile", file, "--json", "--resamples", 20).records:
            gaps.append(abs(row["ability"] - published[model, row["dimension"]]))
    assert len(gaps) == 180 and max(gaps) < 0.015


def test_the_fit_is_scikit_learns_and_the_area_is_the_integral():
    rng = np.random.default_rng(0)
    items = (rng.choice([0, 1, 3, 40, 3000], (150, 5)) * rng.uniform(1, 2, (150, 5))).round()
    successes = rng.binomial(items.astype(int), rng.choice([0, 0.02, 0.5, 1], (150, 5))).astype(float)
    solvable = successes.any(axis=1)
    for counts, wins, a, b in zip(
        items[solvable], successes[solvable], *fit(items[solvable], successes[solvable]), strict=True
    ):
        weights, share = bin_weights(counts), wins / np.maximum(counts, 1)
        model = LogisticRegression(tol=1e-10, max_iter=10_000, solver="newton-cholesky").fit(
            np.array([*range(1, 6), *range(1, 6), 20])[:, None],
            [1] * 5 + [0] * 6,
            [*weights * share, *weights * (1 - share), weights.sum()],
        )
        expected, _ = quad(lambda x, model=model: expit(model.intercept_[0] + model.coef_[0, 0] * x), 0, 10)
        assert area(a, b, 10) == pytest.approx(expected, abs=1e-3)


def test_guessable_items_are_left_out_and_counted(abilities, cli, tmp_path):
    plain = abilities(FALLING)["AS"]["ability"]
    assert abilities(FALLING + rows("AS", 5, 500, 500, UG=74.9))["AS"]["ability"] == plain
    assert "500 with UG below 75" in abilities.err
    assert abilities(FALLING + rows("AS", 5, 500, 500, UG=75))["AS"]["ability"] > plain + 1
    yes_or_no = write_lines(tmp_path / "yes.jsonl", rows("AS", 1, 9, 5, UG=50))
    cli("delean", "profile", yes_or_no).refused("no item is left", "question: which")


def test_an_item_counts_only_where_its_demand_is_highest(abilities):
    found = abilities(FALLING + rows("AS", 2, 50, 0, VO=3) + rows("AS", 4, 7, 0, CL=4) + rows("AS", 0, 30, 30))
    assert [found[name]["items"] for name in ("AS", "VO", "CL")] == [
        [120, 120, 120, 127, 120],
        [0, 0, 50, 0, 0],
        [0, 0, 0, 7, 0],
    ]


def test_a_missing_level_is_not_level_zero(abilities):
    assert abilities(FALLING + rows("AS", 1, 40, 0, VO=None))["AS"]["n"] == 600
    assert "40 with a missing level" in abilities.err


def test_an_item_with_several_replies_counts_once_by_its_share(abilities):
    marks = {"half": [True, False], "all": [True, True], "unscored": [True, None]}
    table = [
        rows("AS", 2, 1, 0, id=id, sample=sample, correct=mark)[0]
        for id, of_item in marks.items()
        for sample, mark in enumerate(of_item)
    ]
    found = abilities(table)["AS"]
    assert (found["items"], found["successes"]) == ([0, 2, 0, 0, 0], [0, 1.5, 0, 0, 0])
    assert "1 not scored" in abilities.err


def test_thin_data_is_flagged_and_no_data_is_not_zero(abilities):
    table = FALLING + rows("CL", 1, 20, 15) + rows("CL", 3, 10, 2)
    table += [row for level in (1, 2) for row in rows("VO", level, 100, 100) + rows("AT", level, 100, 0)]
    found = abilities(table)
    assert [found[name]["flags"] for name in ("AS", "CL", "VO", "AT", "MS")] == [
        [],
        ["no bin of 100 items"],
        ["all right"],
        ["all wrong"],
        ["no data"],
    ]
    plain = LogisticRegression(tol=1e-8).fit([[1], [1], [3], [3], [20]], [1, 0, 1, 0, 0], [15, 5, 2, 8, 30])
    assert found["CL"]["slope"] == pytest.approx(plain.coef_[0, 0], abs=1e-3)
    assert found["AT"]["ability"] == 0 and 9 < found["VO"]["ability"] <= 10
    assert [found["MS"][name] for name in ("ability", "low", "high")] == [None] * 3
    assert abilities(table, "--horizon", 100)["VO"]["ability"] > 10


def test_a_known_change_is_recovered_and_covered():
    """Each dimension is a trial of its own. The two subjects share their luck on an item, as a run and its base do."""
    rng, size = np.random.default_rng(0), 120
    demands = np.repeat(np.kron(np.eye(18), np.arange(1, 6)[:, None]), size, axis=0)
    level, count = demands.max(axis=1), len(demands)
    demands = np.column_stack([demands, np.full(count, 100)])
    before, after = (quad(lambda x, middle=middle: expit(middle - x), 0, 10)[0] for middle in (2.5, 3))
    found = []
    for seed in range(25):
        luck = rng.random(count)
        base, run = (
            Items(
                [("", str(i)) for i in range(count)],
                demands,
                (draw < expit(middle - level)) * 1.0,
                [],
                np.arange(count),
                proved=np.full(count, np.nan),
                annotators=[None] * count,
                problems=[],
            )
            for middle, draw in [(2.5, luck), (3, np.where(rng.random(count) < 0.2, rng.random(count), luck))]
        )
        found += profile("run", run, Method(resamples=400, seed=seed), base)
    assert np.mean([row["delta"] for row in found]) == pytest.approx(after - before, abs=0.02)
    assert 0.925 <= np.mean([row["delta_low"] <= after - before <= row["delta_high"] for row in found]) <= 0.975
    assert 0.925 <= np.mean([row["low"] <= after <= row["high"] for row in found]) <= 0.975


def test_a_run_is_paired_with_its_base_in_files_and_wandb(cli, tmp_path):
    table = [row | {"benchmark": "b", "id": number} for number, row in enumerate(FALLING)]
    base = write_lines(tmp_path / "base.jsonl", table)
    better = write_lines(
        tmp_path / "better.jsonl", [row | {"correct": row["correct"] or row["AS"] < 3} for row in table[::-1]]
    )
    cli("delean", "profile", better, "--base", base, "--out", out := tmp_path / "out", "--wandb").ok()
    changes = {row["dimension"]: row for row in csv.DictReader((out / "delean.csv").open()) if row["run"] == "better"}
    assert 0 < float(changes["AS"]["delta_low"]) < float(changes["AS"]["delta"]) and changes["VO"]["delta"] == ""
    logged = json.dumps(wandb_log.history(next(out.glob("wandb/offline-run-*"))))
    for kind in ("curves", "radar", "heatmap", "demands"):
        assert (out / f"delean-{kind}.png").exists() and f"delean-{kind}" in logged
    cli("delean", "profile", write_lines(better, table[1:]), "--base", base).refused("differ in 1 items", "b/0")


def test_a_bad_level_is_refused_with_its_place(cli, tmp_path):
    table = write_lines(tmp_path / "t.jsonl", FALLING[:2] + rows("MS", 6, 1, 1))
    cli("delean", "profile", table).refused("t.jsonl", "line 3", "MS", "0 to 5")


def test_the_assessor_finds_what_the_levels_predict_and_no_more(cli, tmp_path):
    from sklearn.metrics import roc_auc_score

    rng = np.random.default_rng(0)
    levels = rng.integers(6, size=2400)
    odds = expit(3.75 - 1.5 * levels)
    right = rng.random(2400) < odds

    def assess(marks, benchmarks):
        table = [
            rows("QLl", int(level), 1, mark, task=f"t{i % 3}", benchmark=f"b{i % benchmarks}")[0]
            for i, (level, mark) in enumerate(zip(levels, marks.tolist(), strict=True))
        ]
        return cli("delean", "assess", write_lines(tmp_path / "t.jsonl", table), "--json").records

    found = assess(right, 2)
    assert [(row["folds_by"], row["folds"]) for row in found] == [("item", 10), ("task", 6), ("benchmark", 2)]
    for row in found:
        assert row["auroc"] == pytest.approx(roc_auc_score(right, odds), abs=0.02) and row["calibration_error"] < 0.05
    by_item, _, by_benchmark = assess(rng.permutation(right), 1)
    assert by_item["auroc"] == pytest.approx(0.5, abs=0.06) and by_benchmark["auroc"] is None


def test_calibration_error_by_hand():
    from tracegym.eval.delean.assess import calibration_error

    assert calibration_error(np.array([0, 1, 1, 1.0]), np.array([0.21, 0.29, 0.9, 1])) == pytest.approx((0.5 + 0.1) / 4)


@pytest.mark.parametrize("field", ["cluster", "graph", "prompt"])
def test_copies_of_an_item_do_not_narrow_the_interval(abilities, field):
    def width(table):
        found = abilities(table, "--resamples", 200)["AS"]
        return found["high"] - found["low"]

    items = [row | {field: f"draw {number}"} for number, row in enumerate(FALLING)]
    assert width(items * 4) == pytest.approx(width(items), rel=0.05)


def test_a_few_clusters_are_thin_data(abilities):
    table = [row | {"cluster": number % 3} for number, row in enumerate(FALLING)]
    assert abilities(table)["AS"]["flags"] == ["under 10 clusters"]
