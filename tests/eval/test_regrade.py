"""Results say which version graded them, and their replies are graded again without a model."""

import json
import shutil

import pytest

from support.commands import ROOT, need_module, read_lines, write_lines
from support.endpoint import completion, prompt_of, serving
from tracegym.eval.graders.grade import GRADER_VERSION

REPLIES = {"Seven?": "#### 7", "Eight?": "She has 8 in all.", "Nine?": "#### 9\nWait, the answer is 10."}


@pytest.fixture
def evaluate(cli, tmp_path):
    """The server is gone by the time that the results file is returned."""

    def run(entry, answer):
        with serving(lambda request: completion(answer(prompt_of(request)))) as address:
            options = ["--model", "m", "--base_url", address, "--out", tmp_path / "out"]
            outcome = cli("eval", *options, "--benchmarks", json.dumps(entry)).ok()
        return tmp_path / "out" / "base.jsonl", outcome

    return run


@pytest.fixture
def gsm8k(evaluate, tmp_path):
    rows = [{"question": question, "answer": f"#### {gold}"} for gold, question in enumerate(REPLIES, 7)]
    entry = {"benchmark": "gsm8k", "path": str(write_lines(tmp_path / "test.jsonl", rows)), "shots": 0}
    return evaluate(entry, lambda prompt: REPLIES[prompt.split()[-2]])


def as_version_1(file, verdicts):
    rows = [row | {"correct": correct} for row, correct in zip(read_lines(file), verdicts, strict=True)]
    write_lines(file, [{key: row[key] for key in row if key not in ("grader_version", "official")} for row in rows])


def summary_of(file):
    return json.loads(file.with_suffix(".summary.json").read_text())


def test_results_have_both_verdicts_and_the_version(gsm8k):
    file, outcome = gsm8k
    found = [(row["correct"], row["official"], row["grader_version"]) for row in read_lines(file)]
    assert found == [(True, True, GRADER_VERSION), (True, False, GRADER_VERSION), (False, True, GRADER_VERSION)]
    assert summary_of(file)["benchmarks"]["gsm8k"]["official"] == pytest.approx(2 / 3)
    assert "official 0.667" in outcome.err


def test_old_results_are_not_compared_with_new_ones_until_they_are_regraded(gsm8k, cli, tmp_path):
    file, _ = gsm8k
    new, summary = read_lines(file), summary_of(file)
    trained = write_lines(tmp_path / "trained.jsonl", [row | {"run": "trained"} for row in new])
    as_version_1(file, [True, False, True])
    (tmp_path / "test.jsonl").unlink()
    transfer = ["transfer", "--base", file, trained, "--out", tmp_path / "report"]
    cli(*transfer).refused("tracegym regrade")

    assert "of 3 replies, 1 are now right and 1 now wrong" in cli("regrade", file).ok().err
    assert (read_lines(file), summary_of(file)) == (new, summary)
    cli(*transfer).ok()


def test_what_was_not_scored_stays_so(gsm8k, cli):
    file, _ = gsm8k
    as_version_1(file, [None, False, True])
    cli("regrade", file).ok()
    assert [row["correct"] for row in read_lines(file)] == [None, True, False]


def test_a_file_without_its_summary_is_refused(gsm8k, cli):
    file, _ = gsm8k
    file.with_suffix(".summary.json").unlink()
    cli("regrade", file).refused("base.summary.json is missing")


def test_the_first_releases_results_are_regraded_whole(cli, tmp_path):
    folder = shutil.copytree(ROOT / "tests/compat/stored/0.1.0/sweep/results/model", tmp_path / "results")
    old = read_lines(folder / "random.jsonl")
    cli("regrade", folder / "random.jsonl").ok()
    added = {"grader_version": GRADER_VERSION, "steps": 0}  # None of these replies could be parsed.
    added |= {"thought_answer": None, "thought_correct": None}
    assert read_lines(folder / "random.jsonl") == [row | added for row in old]


def test_reasoning_gym_reads_no_answer_in_noise_and_is_regraded_by_its_own_scorer(evaluate, cli):
    need_module("reasoning_gym")
    file, _ = evaluate({"benchmark": "reasoning_gym", "dataset": "gcd", "limit": 3}, lambda prompt: "la la la")
    rows = read_lines(file)
    assert [row["parsed"] for row in rows] == [False] * 3
    write_lines(file, [row | {"response": f"<answer>{row['target']}</answer>"} for row in rows])
    assert "3 are now right" in cli("regrade", file).ok().err
