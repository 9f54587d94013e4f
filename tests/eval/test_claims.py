"""What a cell claims: about a recipe or an adapter, with or without a collapsed seed, of ability or of format."""

import numpy as np
import pytest
from scipy import stats

from support.commands import ARCHIVE, write_lines
from tracegym import api
from tracegym.core.errors import UserError
from tracegym.eval.reports.cells import legend, marks
from tracegym.eval.reports.scales import Scales, shade
from tracegym.eval.reports.text import describe_transfer
from tracegym.eval.statistics.hypotheses import Hypotheses
from tracegym.eval.statistics.transfer import transfer, transfers

ADAPTER, FORMAT = "\N{LOZENGE}", "\N{DAGGER}"


def results(right, benchmark="b", count=100, **fields):
    return [{"benchmark": benchmark, "id": id, "correct": id < right, **fields} for id in range(count)]


def scored(values, benchmark="b", **fields):
    return [{"benchmark": benchmark, "id": id, "score": float(value), **fields} for id, value in enumerate(values)]


def seeds(arm, *runs):
    return {
        f"{arm}-seed{seed}": [row | {"condition": arm, "seed": seed} for row in rows] for seed, rows in enumerate(runs)
    }


@pytest.fixture
def matrix_of(tmp_path):
    def compare(base, runs, **options):
        first, *files = (
            write_lines(tmp_path / f"{name}.jsonl", rows) for name, rows in ({"base": base} | runs).items()
        )
        return transfer([first], files, **options)

    return compare


def test_a_cell_that_rests_on_one_seed_gets_no_star_in_a_row_of_three(matrix_of):
    runs = seeds("up", results(70) + results(70, "gsm8k"), results(71), results(69))
    matrix = matrix_of(results(40) + results(40, "gsm8k"), runs)
    assert [(marks(cell), cell["about"], cell["seeds"]) for cell in matrix.measured] == [
        ("*", "recipe", 3),
        (ADAPTER, "adapter", 1),
    ]
    assert matrix.cells["up", "b"]["seed_deltas"] == pytest.approx([0.3, 0.31, 0.29])
    assert all("about that adapter" in text for text in (legend(matrix), describe_transfer(matrix)))


def test_runs_that_are_named_only_by_their_seeds_get_a_name(matrix_of):
    runs = {name.removeprefix("a-"): rows for name, rows in seeds("a", results(1), results(2)).items()}
    assert matrix_of(results(1), runs).runs == ["all seeds"]


def test_a_collapsed_seed_is_named_and_makes_no_effect_of_a_null(matrix_of):
    runs = seeds("flat", *[results(50)] * 4, *[results(2)] * 8) | seeds("down", results(5), results(3), results(4))
    matrix = matrix_of(results(50), runs)
    flat, down = matrix.measured
    assert flat["high"] < 0 and marks(flat) == "!" and shade(flat) == flat["delta_without_collapsed"] == 0
    assert flat["collapsed"] == [f"flat-seed{seed}" for seed in range(4, 12)] == list(matrix.collapsed)
    assert "flat-seed4 collapsed" in describe_transfer(matrix)
    assert marks(down) == "*"  # When every seed falls, that is what the recipe does.


def test_a_seed_that_only_learned_less_has_not_collapsed_but_one_that_stops_answering_has(matrix_of):
    assert not matrix_of(results(5), seeds("a", results(90), results(4), results(85))).collapsed
    runs = seeds("a", results(90), results(0, finish_reason="length"), results(85))
    assert list(matrix_of(results(5), runs).collapsed) == ["a-seed1"]


def test_a_gain_from_replies_that_were_cut_off_is_marked_whatever_their_share(matrix_of):
    after = [
        row | {"correct": row["id"] % 9 < 7, "finish_reason": "stop", "tokens": 50} for row in results(0, count=1300)
    ]
    cut = {"correct": False, "finish_reason": "length", "tokens": 150}
    before = [row | cut if row["id"] < 117 else row for row in after]
    [cell] = matrix_of(before, {"brief": after}).measured
    assert (cell["delta"], cell["readable"]) == pytest.approx((0.07, 0.91)) and cell["delta_readable"] == 0
    assert marks(cell) == ADAPTER + FORMAT and (cell["base_tokens"], cell["tokens"]) == pytest.approx((59, 50))

    [cell] = matrix_of(before, {"better": [row | {"correct": True} for row in after]}).measured
    assert marks(cell) == ADAPTER and cell["delta_readable"] == pytest.approx(2 / 9, abs=0.002)


def test_of_several_replies_to_an_item_the_readable_ones_are_compared(matrix_of):
    after = results(60, sample=0) + results(60, sample=1)
    [cell] = matrix_of(results(60, sample=0) + results(0, sample=1, parsed=False), {"a": after}).measured
    assert (cell["delta"], cell["delta_readable"], cell["format_explains"]) == (pytest.approx(0.3), 0, True)


def test_a_contrast_is_a_row_against_the_controls_seeds(matrix_of):
    runs = seeds("step", results(80), results(82), results(81)) | seeds("answer", results(50), results(52), results(51))
    runs |= seeds("lone", results(50))
    plain = matrix_of(results(20), runs)
    matrix = matrix_of(results(20), runs, hypotheses=Hypotheses(contrasts=[["step", "answer"], ["step", "lone"]]))
    of_arms, of_one_seed = matrix.cells["step vs answer", "b"], matrix.cells["step vs lone-seed0", "b"]
    assert (of_arms["base"], of_arms["delta"], marks(of_arms)) == (pytest.approx(0.51), pytest.approx(0.3), "*")
    assert marks(of_one_seed) == ADAPTER and matrix.measured[:3] == plain.measured
    for pair, cause in [(["step", "anser"], "did you mean 'answer'"), (["step", "step"], "same arm"), (["a"], "pairs")]:
        with pytest.raises(UserError, match=cause):
            matrix_of(results(20), runs, hypotheses=Hypotheses(contrasts=[pair]))


def test_primary_columns_are_corrected_apart_from_the_rest(matrix_of):
    others = [row for number in range(9) for row in results(40, f"other{number}")]
    base, runs = results(40) + results(40, "c") + others, {"a": results(47) + results(47, "c") + others}
    assert not any(cell["significant"] for cell in matrix_of(base, runs).measured)
    matrix = matrix_of(base, runs, hypotheses=Hypotheses(primary=["b"]))
    assert [cell["benchmark"] for cell in matrix.measured if cell["significant"]] == ["b"]
    with pytest.raises(UserError, match="primary: unknown benchmark 'd'"):
        matrix_of(base, runs, hypotheses=Hypotheses(primary=["d"]))


def test_a_score_with_a_unit_gets_students_paired_interval_and_a_scale_of_its_own(matrix_of, tmp_path):
    rng = np.random.default_rng(0)
    before = rng.normal(30, 5, 80)
    after = before + rng.normal(2, 1, 80)
    loss = {"benchmark": "text", "unit": "nats", "higher_is_better": False}
    matrix = matrix_of(scored(before, **loss) + results(40), {"a": scored(after, **loss) + results(60)})
    text, accuracy = matrix.measured
    assert (text["low"], text["high"]) == pytest.approx(stats.ttest_rel(after, before).confidence_interval())
    assert (text["metric"], text["unit"], text["lost"], accuracy["metric"]) == (
        "score",
        "nats",
        (after > before).sum(),
        "accuracy",
    )
    scales = Scales(matrix.measured)
    assert [scales[cell].strength(cell["delta"]) for cell in (text, accuracy)] == [-1, 1]

    found = api.transfer([tmp_path / "base.jsonl", tmp_path / "a.jsonl"])
    _, *bars = found.heatmap.matplotlib.axes
    assert sorted(bar.get_ylim()[1] for bar in bars) == pytest.approx([text["delta"], 20])
    summary = api.load_results(tmp_path / "a.jsonl").to_pandas().iloc[0]
    assert (summary["score_low"], summary["score_high"]) == pytest.approx(
        stats.ttest_1samp(after, 0).confidence_interval()
    )


def test_a_small_steady_change_in_a_share_of_probability_is_found_over_seeds(matrix_of):
    rng = np.random.default_rng(1)
    before = rng.uniform(0.2, 0.8, 100)
    both = {"unit": "share", "correct": True}
    runs = seeds("a", *(scored(before + rng.normal(0.005, 0.005, 100), **both) for _ in range(3)))
    [cell] = matrix_of(scored(before, **both), runs).measured
    assert marks(cell) == "*" and 0.003 < cell["low"] < 0.005 < cell["high"] < 0.007
    assert matrix_of(scored(before, **both), runs, metric="accuracy").measured[0]["delta"] == 0


def test_a_score_without_a_unit_beside_a_verdict_is_another_tools(matrix_of):
    assert matrix_of(results(40, score=7.5), {"a": results(70, score=1)}).measured[0]["delta"] == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        (scored([0.5, 3]), "line 2: score: 3.0 is no share"),
        (scored([0.5, 0.5], unit="bits"), "measured differently"),
        (scored([0.5, 0.5], higher_is_better=False), "measured differently"),
        (results(1, count=2), "measured differently"),
        (scored([1], unit="bits") + scored([1, 1], unit="nats")[1:], "line 2: it is a score in nats"),
        ([{"benchmark": "b", "id": 0, "score": "high"}], "expected a number"),
        (scored([1], unit="bits") + results(2, count=2)[1:], "item 1 of that benchmark has none"),
        ([{"benchmark": "b", "id": 0, "mark": 1}], "no 'correct' or 'score'"),
    ],
)
def test_scores_that_cannot_be_compared_are_refused(matrix_of, run, cause):
    with pytest.raises(UserError, match=cause):
        matrix_of(scored([0.5, 0.5]), {"a": run})


def test_real_verdicts_star_the_reward_for_steps_and_name_the_seed_that_collapsed():
    base, runs = ARCHIVE / "warm_start-dfa.jsonl.gz", sorted(ARCHIVE.glob("dfa-*"))
    for matrix in transfers([base], runs, ["accuracy", "proved"]):
        assert [marks(matrix.cells["dfa-reply", column]) for column in ("dfa 6", "dfa 7")] == ["*", "*"]
        assert list(matrix.collapsed) == ["dfa-step-seed2"]
        assert not any("*" in marks(cell) for cell in matrix.measured if cell["seeds"] == 1)
