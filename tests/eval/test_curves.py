"""The instruments' intervals and curves, on results that need no model."""

from unittest import mock

import numpy as np
import pytest
from scipy import stats

from support.commands import write_lines
from tracegym.eval.reports.figures import for_the_screen, keeping_figures
from tracegym.eval.reports.instruments import measure, write_instruments
from tracegym.eval.results import store
from tracegym.eval.statistics.divergence import divergences
from tracegym.eval.statistics.positions import by_position
from tracegym.eval.statistics.transfer import transfer


def results(path, rows, **fields):
    return write_lines(
        path, [{"benchmark": "b", "id": id, "correct": False} | fields | row for id, row in enumerate(rows)]
    )


@pytest.mark.parametrize("field", ["cluster", "fingerprint"])
def test_the_kl_counts_a_cluster_as_one_draw(tmp_path, field):
    values = [0.5, 0.7, 0.6, 0.9, 0.8]
    [row] = divergences([results(tmp_path / "a.jsonl", [{"kl": kl, field: str(kl)} for kl in values] * 4)])
    assert (row["low"], row["high"]) == pytest.approx(stats.t.interval(0.95, 4, np.mean(values), stats.sem(values)))
    [alone] = divergences([results(tmp_path / "a.jsonl", [{"kl": 0.5}])])
    assert (alone["kl"], alone["low"], alone["high"]) == (0.5, None, None)


@pytest.mark.parametrize("field", ["cluster", "id"])
def test_a_position_counts_a_cluster_as_one_draw(tmp_path, field):
    draws = [{field: place, "steps": 1, "bad_step": {"number": 1} if place % 2 else None} for place in range(40)]
    rows = [row | {"sample": copy} for row in draws for copy in range(5)]
    [row] = by_position([results(tmp_path / "a.jsonl", rows)])
    assert (row["low"], row["high"]) == pytest.approx(stats.binomtest(20, 40).proportion_ci(method="wilson"), abs=0.01)


@pytest.mark.parametrize("steps", ["3", ["a", "b"]])
def test_steps_that_are_not_our_count_give_no_position(tmp_path, steps):
    assert by_position([results(tmp_path / "a.jsonl", [{"steps": steps, "bad_step": '{"number": 1}'}])]) == []


def test_a_seed_that_failed_before_any_checkpoint_stays_in_sight_and_the_survivors_make_no_line(tmp_path):
    def write(path, right, **origin):
        return results(path, [{"correct": id < right} for id in range(40)], **origin)

    files = [write(tmp_path / "base.jsonl", 20)]
    for seed, (last, right) in enumerate([(20, 40), (20, 30), (5, 0)]):
        origin = {"run": f"a-seed{seed}", "run_id": str(seed), "condition": "a", "seed": seed}
        files.append(write(tmp_path / f"a-seed{seed}.jsonl", right, step=last, **origin))
        if last > 10:
            write(tmp_path / "checkpoints" / origin["run"] / "step-10.jsonl", right, step=10, **origin)
    with for_the_screen(), keeping_figures() as drawn:
        write_instruments(tmp_path, measure(files))
    _, *lines = drawn[tmp_path / "by-step.png"].axes[0].get_lines()
    shown = {(line.get_linestyle() != "None", *map(tuple, line.get_xydata().tolist())) for line in lines}
    assert shown == {
        (True, (0, 0), (10, 50), (20, 50)),
        (True, (0, 0), (10, 25), (20, 25)),
        (True, (0, 0), (5, -50)),
        (False, (5, -50)),
        (False, (10, 37.5), (20, 37.5)),
    }


def test_a_reply_that_another_tool_says_hit_max_tokens_is_cut_off(tmp_path):
    base = results(tmp_path / "base.jsonl", [{"finish_reason": "max_tokens"}] * 8)
    run = results(tmp_path / "run.jsonl", [{"finish_reason": "stop", "correct": True}] * 8)
    [cell] = transfer([base], [run]).measured
    assert (cell["base_truncation_rate"], cell["readable"], cell["format_explains"]) == (1, 0, True)


def test_transfer_and_its_page_read_each_file_once(cli, tmp_path):
    files = [results(tmp_path / f"{name}.jsonl", [{"response": name}] * 8) for name in ("base", "run")]
    with mock.patch.object(store, "read_results", wraps=store.read_results) as reading:
        cli("transfer", "--base", *files, "--out", tmp_path / "out").ok()
    assert [call.args[0] for call in reading.call_args_list] == files
