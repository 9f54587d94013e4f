"""What a release stored opens whole. Each folder in stored/ was written by that version, and is never edited.

Beside the tiny model, it holds what these commands left, without their logs and figures:

    tracegym generate interval,dfa,nfa,transducer,pushdown,semiautomaton --prompt short --count 24 --out problems.jsonl
    tracegym sweep sweep.yaml --local --out sweep
    tracegym release sweep/runs/random --out release
    tracegym archive sweep/results/model/*.jsonl --out archive  # From 0.2.0 on.

levels.csv is from `delean annotate`, with a scripted annotator that gave QLl level 3 and all else 1.
"""

import csv
import json
import shutil
from pathlib import Path

import pytest

from support.commands import read_lines, write_lines
from support.training import steps_of
from tracegym.core.configs import read_config
from tracegym.eval.graders.grade import GRADER_VERSION
from tracegym.eval.results.store import results_by_step

FAMILIES = "interval,dfa,nfa,transducer,pushdown,semiautomaton"
RESULTS, RUN = Path("sweep/results/model"), Path("sweep/runs/random")
VERSIONS = sorted(Path(__file__).with_name("stored").iterdir())


def name(path):
    return path.name


@pytest.fixture(autouse=True, params=VERSIONS, ids=name)
def stored(request, tmp_path, monkeypatch):
    """A copy in another place, as a user's would be."""
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "moved"))


def within(old, new):
    """Whether the new rows say all that the old ones did. They may have more fields."""
    return len(old) == len(new) > 0 and all(one.items() <= two.items() for one, two in zip(old, new, strict=True))


def graded_today(results):
    """The verdicts must be the same, but they bear the version that gave them."""
    return [row | {"grader_version": GRADER_VERSION} for row in results]


def table(path):
    with open(path, encoding="utf-8") as file:
        return list(csv.DictReader(file))


def primary():
    """The flag for the sweep's primary columns, if it names any."""
    columns = read_config("sweep.yaml").get("primary")
    return ["--primary", *columns] if columns else []


def test_a_seed_gives_the_same_problems_and_their_proofs_hold(cli):
    problems = read_lines("problems.jsonl")
    assert within(problems, cli("generate", FAMILIES, "--prompt", "short", "--count", 24).records)
    replies = [row | {"response": {"reasoning": row["trace"], "final_answer": row["answer"]}} for row in problems]
    assert [row["proved"] for row in cli("verify", write_lines(Path("replies.jsonl"), replies)).records] == [True] * 24


def test_results_give_the_same_matrix_and_join_their_levels(cli):
    files = [RESULTS / "warm_start.jsonl", RESULTS / "random.jsonl"]
    cli("transfer", "--base", RESULTS / "base.jsonl", *files, *primary(), "--out", "again").ok()
    assert within(table("sweep/reports/model/transfer.csv"), table("again/transfer.csv"))
    profile = cli("delean", "profile", files[1], "--levels", "levels.csv", "--json").records
    assert {row["dimension"]: row["items"] for row in profile if row["n"]} == {"QLl": [0, 0, 4, 0, 0]}


@pytest.mark.parametrize("stored", [path for path in VERSIONS if (path / "archive").is_dir()], indirect=True, ids=name)
def test_an_archive_gives_the_matrix_and_keeps_the_checkpoints(cli):
    base, *runs = sorted(Path("archive").glob("*.jsonl.gz"))
    cli("transfer", "--base", base, *reversed(runs), *primary(), "--out", "again").ok()
    assert within(table("sweep/reports/model/transfer.csv"), table("again/transfer.csv"))
    assert list(results_by_step(Path("archive/random.jsonl.gz"))) == [1, 2]


def test_a_sweep_knows_what_it_has_done(cli):
    rows = cli("sweep", "status", "sweep", "--json").records
    assert [(row["name"], row["state"], row["step"]) for row in rows] == [
        ("model", "done", None),
        ("warm_start", "done", 12),
        ("random", "done", 2),
    ]


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (RUN / "run.json", "sweep status sweep"),
        ("sweep/sweep.json", "sweep status sweep"),
        (RESULTS / "random.jsonl", f"report {RESULTS}/random.jsonl"),
    ],
)
def test_a_newer_format_is_refused(cli, file, words):
    Path(file).write_text(Path(file).read_text().replace('"format_version": ', '"format_version": 99'))
    cli(*words.split()).refused("newer tracegym")


@pytest.mark.slow
def test_a_finished_sweep_repeats_nothing_and_its_replies_are_regraded_alike(cli):
    assert "Running 0 jobs" in cli("sweep", "sweep.yaml", "--local", "--out", "sweep").ok().err
    results, replies = read_lines(RESULTS / "random.jsonl"), (RESULTS / "responses" / "random.jsonl").read_bytes()
    (RESULTS / "random.jsonl").unlink()
    cli("eval", "--config", "sweep/configs/eval/random.yaml").ok()
    assert within(graded_today(results), read_lines(RESULTS / "random.jsonl"))
    assert (RESULTS / "responses" / "random.jsonl").read_bytes() == replies


@pytest.mark.slow
def test_a_run_is_released_again_and_goes_on_from_its_checkpoint(cli):
    weights, earlier = Path("release/adapter_model.safetensors").read_bytes(), steps_of(RUN)
    cli("release", RUN, "--out", "release").ok()
    assert Path("release/adapter_model.safetensors").read_bytes() == weights
    places = ["--output_dir", RUN, "--warm_start.output_dir", "sweep/warm_starts/warm_start"]
    cli("train", "--config", RUN / "config.yaml", *places, "--max_steps", 3).ok()
    assert steps_of(RUN)[:2] == earlier and [row["step"] for row in steps_of(RUN)] == [1, 2, 3]
    assert json.loads((RUN / "run.json").read_text())["finished_steps"] == 3


@pytest.mark.slow
def test_an_unfinished_sweep_is_finished_from_its_folder_once_its_config_is_gone(cli):
    Path("sweep.yaml").unlink()
    for file in Path("sweep/configs").glob("*/*.yaml"):  # They name the place where the sweep was begun.
        file.write_text(file.read_text().replace("/tmp/example", str(Path.cwd())))
    for path in [RUN / "adapter", Path("sweep/reports")]:
        shutil.rmtree(path)
    earlier = read_lines(RESULTS / "random.jsonl")
    for file in RESULTS.glob("random.*"):
        file.unlink()
    assert cli("sweep", "status", "sweep", "--json").records[-1]["state"] != "done"

    for command, stages in [("train", ["warm", "train"]), ("eval", ["base", "warm_eval", "eval"])]:
        for file in (file for stage in stages for file in Path("sweep/configs", stage).iterdir()):
            cli(command, "--config", file).ok()
    cli("sweep", "report", "sweep").ok()
    assert {row["state"] for row in cli("sweep", "status", "sweep", "--json").records} == {"done"}
    assert within(graded_today(earlier), read_lines(RESULTS / "random.jsonl"))
    columns = [row["benchmark"] for row in table("sweep/reports/model/transfer.csv") if row["run"] == "random"]
    assert columns == list(dict.fromkeys(row["benchmark"] for row in earlier))
