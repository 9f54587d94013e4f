"""The demo's scores against replies of known worth, and the whole of it on a tiny model."""

import json
import shutil
from itertools import count

import pytest

from support.commands import ROOT, read_lines
from tracegym.core.configs import read_config
from tracegym.core.errors import UserError
from tracegym.core.files import write_records
from tracegym.core.runs import RunFolder
from tracegym.demo import report, scores
from tracegym.demo.recipes import RECIPES, choose_recipe
from tracegym.generators import Stream
from tracegym.rewards import verify
from tracegym.train.config import load_config

STEPS = RECIPES["steps"]


def scripted_results(path, reply_to):
    rows = []
    for exam in STEPS.exams:
        stream = Stream(exam.task(), split="test")
        for index in range(exam.size(40)):
            record, problem = stream[index], stream.problem(index)
            response = reply_to(problem, exam)
            verdict = verify(problem, response, reply="lines").record()
            rows.append(record | verdict | {"benchmark": exam.name, "question": record["prompt"], "response": response})
    write_records(path, rows)
    return path


@pytest.mark.slow
def test_the_top_of_the_summary_is_the_longest_trained_length_alone(tmp_path):
    longest = count()

    def proves_half_of_the_longest(problem, exam):
        return "\x1b[2Jnoise" if exam.level == 32 and next(longest) % 2 else problem.reference_reply("lines")

    files = {
        "base": scripted_results(tmp_path / "base.jsonl", lambda problem, exam: f"Answer {problem.answer}"),
        "trace_validity": scripted_results(tmp_path / "trained.jsonl", proves_half_of_the_longest),
    }
    trained = scores.board(files, STEPS.trained, 40, proofs=True)
    other = scores.board(files, STEPS.other, 40, proofs=True)
    report.write_summary(tmp_path / "summary.json", STEPS, trained, other, seed=3, steps=5)

    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["base"]["accuracy"], summary["base"]["proved"], summary["base"]["n"]) == (1, 0, 40)
    assert (summary["trace_validity"]["proved"], summary["trace_validity"]["parse_rate"]) == (0.5, 0.5)
    assert summary["trace_validity"]["proved_low"] == pytest.approx(0.352, abs=1e-3)  # Wilson's, for 20 of 40.
    assert (summary["chance"], summary["interval"]["chance"], summary["interval"]["base"]["n"]) == (0.25, 0.5, 8)
    assert summary["dfa"]["base"] == summary["base"] and summary["length"] == 32
    assert "0.500 [0.352, 0.648]" in report.describe_board("dfa", trained)
    assert report.describe_example(STEPS, files).splitlines()[-1].split("  ")[-1] == "(right, proved)"


def test_no_run_of_the_demo_is_shown_a_proof_longer_than_its_warm_starts():
    config = load_config(read_config(STEPS.config_file))
    assert config.uses_of_proofs() == ["warm_start", "corrections"] and config.corrections == "taught"
    assert max(level.task.length for level in config.taught) == STEPS.longest_taught() == 4
    assert config.ladders[0].levels[-1].task == STEPS.trained.task()


@pytest.mark.parametrize("recipe", RECIPES.values(), ids=list(RECIPES))
def test_a_recipe_is_tested_on_the_task_that_it_trains(recipe):
    [task] = read_config(recipe.config_file)["tasks"]
    exam = recipe.trained
    knobs = {name: value for name, value in exam.knobs.items() if name != "length"}
    assert {name: value for name, value in task.items() if name != "levels"} == {"task": exam.family, **knobs}


def test_a_folder_from_the_first_release_keeps_its_recipe(tmp_path):
    assert choose_recipe(None, tmp_path).name == "steps"
    shutil.copytree(ROOT / "tests/compat/stored/0.1.0/sweep/warm_starts/warm_start", tmp_path / "warm_start")
    assert choose_recipe(None, tmp_path).name == "answers"
    with pytest.raises(UserError, match="holds a demo of the recipe answers"):
        choose_recipe("steps", tmp_path)


def test_a_folder_of_the_unnumbered_demo_is_left_alone(tmp_path):
    settings = {"stage": "warm_start", "tasks": [{"task": "dfa", "states": 4}]}
    with RunFolder(tmp_path / "warm_start").claim(settings), pytest.raises(UserError, match=r"a demo of 0\.2\.0"):
        choose_recipe(None, tmp_path)


@pytest.mark.slow
def test_the_demo_trains_three_rewards_from_one_warm_start(cli, tiny_model, tmp_path):
    outcome = cli("demo", "--steps", 2, "--problems", 20, "--model", tiny_model, "--out", tmp_path).ok()
    summary = json.loads((tmp_path / "summary.json").read_text())
    infos = {reward: RunFolder(tmp_path / reward).info() for reward in STEPS.runs}
    assert len({info["warm_start"]["sha256"] for info in infos.values()}) == 1
    assert [info["settings"].get("credit", "reply") for info in infos.values()] == ["step", "reply", "reply"]
    for reward, info in infos.items():
        results = read_lines(tmp_path / "results" / f"{reward}.jsonl")
        marks = [row["correct"] for row in results if row["benchmark"] == "dfa 32"]
        assert info["settings"]["rewards"] == {reward: 1} and summary[reward]["accuracy"] == sum(marks) / 20
    assert "minutes" in outcome.err.splitlines()[0] and "The first held-out problem" in outcome.out
    assert all(
        (tmp_path / name).exists()
        for name in ("proved.png", "curves.png", "heatmap.png", "delean-proved.csv", "view.html")
    )
    assert "DeLeAn abilities" in outcome.out
    assert outcome.err.index("best shortcut") < outcome.err.index("The other rewards come next")


@pytest.mark.slow
def test_a_first_before_and_after_is_shown_once_while_the_first_run_goes_on(tiny_model, tmp_path, capsys):
    from support.training import recipe, train
    from tracegym.core.runs import RunFolder
    from tracegym.demo.run import Demo, _FirstLook

    run = RunFolder(tmp_path / "trace_validity")
    start = {"max_steps": 1, "output_dir": str(tmp_path / "warm_start")}
    train(recipe(tiny_model, run.path, warm_start=start, max_steps=5, save_steps=2))
    shutil.rmtree(run.adapter)
    shutil.rmtree(run.checkpoint(5))
    look = _FirstLook(Demo(STEPS, tiny_model, steps=5, seed=0, problems=20, out=tmp_path), run)
    look.show_when_due()
    look.show_when_due()
    shown = capsys.readouterr().err
    assert shown.count("dfa 12, after 4 of 5 steps: 5 held-out problems") == 1 and "\ntrace_validity " in shown
    assert not (tmp_path / "results").exists()
