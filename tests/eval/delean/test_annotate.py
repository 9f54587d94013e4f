"""Levels from an annotator, and from the ADeLe battery."""

import csv
import json
import signal
import subprocess
from functools import partial

import pytest

from support.commands import SMALL_MODEL, TRACEGYM, read_lines, reference_data, run, wait_for, write_lines
from support.endpoint import completion, prompt_of, serving
from support.training import write_yaml
from tracegym.core.logs import read_log
from tracegym.eval.delean.levels import DIMENSIONS, question_hash
from tracegym.eval.delean.rubrics import read_level
from tracegym.eval.engines.engine import Completion

WHICH = {"task": "interval", "name": "which", "question": "which", "prompt": "short", "reply": "answer"}


@pytest.fixture
def rubrics(tmp_path):
    (folder := tmp_path / "rubrics").mkdir()
    for name in DIMENSIONS:
        (folder / f"{name}.txt").write_text(f"# {name}\nHow much of {name} a task takes.")
    return folder


def annotator(request):
    """QLl is 3, VO gets no level in YES/NO questions, and all else is 1."""
    prompt = prompt_of(request)
    if prompt.startswith("# VO") and "YES" in prompt:
        return completion("It is hard to say.")
    return completion(f"Of levels 0 to 5, this is the nearest. Level: {3 if prompt.startswith('# QLl') else 1}")


@pytest.mark.parametrize(
    ("text", "level"),
    [
        ("Not 2. Level: **3**.", 3),
        ("Level: 0", 0),
        ("Level 5+", 5),
        ("I give it 4 out of 5", 4),
        ("2/5", 2),
        ("Level: 7", None),
        ("Level: 2.5", None),
        ("Level: -1", None),
        ("<think>Level: 3</think>", None),
        ("", None),
    ],
)
def test_the_level_is_the_last_number(text, level):
    assert read_level(Completion(text, "stop")) == level and read_level(Completion(text, "length")) is None


def test_levels_are_cached_by_item_rubric_and_annotator(cli, rubrics, tmp_path):
    calls, benchmarks = [], [json.dumps(WHICH), "{task: interval, name: yes_no, prompt: short}"]
    with serving(lambda request: calls.append(prompt_of(request)) or annotator(request)) as address:

        def annotate(*flags, model="big"):
            words = ["--model", model, "--base_url", address, "--rubrics", rubrics, "--out", tmp_path / "levels.csv"]
            return cli("delean", "annotate", *words, "--benchmarks", *benchmarks, *flags)

        assert "72 calls" in annotate("--limit", 2, "--dry_run").ok().err and not calls
        said = annotate("--limit", 2).ok().err
        assert "2 of 72 levels are missing" in said and "model-labelled, by big" in said
        table = list(csv.DictReader((tmp_path / "levels.csv").open(encoding="utf-8-sig")))
        assert [(row["QLl"], row["VO"], float(row["UG"])) for row in table[1:3]] == [("3", "1", 92.31), ("3", "", 50)]
        assert {(row["labels"], row["annotator"]) for row in table} == {("model-labelled", "big")}
        assert ": 36 calls" in annotate("--limit", 3).ok().err
        (rubrics / "CL.txt").write_text("# CL\nNew words.")
        assert ": 6 calls" in annotate("--limit", 3).ok().err
        assert len(calls) == len(set(calls)) == 114
        assert ": 108 calls" in annotate("--limit", 3, "--dry_run", model="other").ok().err
        assert ": 36 calls" in annotate("--limit", 1, "--reasoning", "false").ok().err
        assert "Reason briefly" in calls[0] and "just the number" in calls[-1]
        (rubrics / "CL.txt").unlink()
        annotate().refused("no CL.txt", "github.com")


def test_the_annotator_reads_the_wording_that_was_evaluated(cli, rubrics, tmp_path):
    with serving(annotator) as address:
        model = {"model": "big", "base_url": address}
        config = {"benchmarks": [{"task": "dfa", "states": 4}], "limit": 1, "wording": 1, "out": str(tmp_path / "out")}
        config |= model | {"delean": {"rubrics": str(rubrics), "annotator": model, "resamples": 20}}
        cli("eval", "--config", write_yaml(tmp_path / "eval.yaml", config)).ok()
    [result] = read_lines(tmp_path / "out" / "base.jsonl")
    [levels] = csv.DictReader((tmp_path / "out" / "reports" / "levels.csv").open(encoding="utf-8-sig"))
    assert levels["question_hash"] == question_hash(result["question"])


def test_a_reply_that_was_withheld_is_a_missing_level(cli, rubrics, tmp_path):
    def withholding(request):
        return completion("", "content_filter") if prompt_of(request).startswith("# AS") else annotator(request)

    with serving(withholding) as address:
        words = ["--model", "big", "--base_url", address, "--rubrics", rubrics, "--out", tmp_path / "levels.csv"]
        said = cli("delean", "annotate", *words, "--benchmarks", json.dumps(WHICH), "--limit", 2).ok().err
    assert "2 of 36 levels are missing: 2 replies were stopped by a content filter" in said


@pytest.mark.slow
def test_a_real_model_with_the_real_rubrics_resumes_without_repeating_a_call(cli, tmp_path):
    items = write_lines(tmp_path / "quiz.jsonl", [{"question": "What is 12 times 12?", "target": "144"}])
    words = ["delean", "annotate", "--model", SMALL_MODEL, "--rubrics", reference_data("delean/rubrics")]
    words += ["--benchmarks", items, "--max_tokens", 4, "--batch_size", 1, "--out", tmp_path / "levels.jsonl"]
    stored = tmp_path / "levels.responses.jsonl"
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A background job's children would ignore it.
    with subprocess.Popen([*TRACEGYM, *map(str, words)], stderr=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        wait_for(lambda: process.poll() is not None or len(read_log(stored)) >= 3, "three replies")
        process.send_signal(signal.SIGINT)
        said = process.stderr.read()
    early = read_log(stored)
    assert process.returncode == 130 and ": 18 calls" in said and "Traceback" not in said and 3 <= len(early) < 18
    assert f": {18 - len(early)} calls" in cli(*words).ok().err
    replies = read_lines(stored)
    assert replies[: len(early)] == early and len(replies) == len({row["key"] for row in replies}) == 18
    [row] = read_lines(tmp_path / "levels.jsonl")
    assert (row["annotator"], row["UG"]) == (SMALL_MODEL, 100)


@pytest.mark.slow
def test_one_evaluation_config_asks_for_all_of_it(cli, trained, rubrics, tmp_path):
    with serving(annotator) as address:
        asked = {"rubrics": str(rubrics), "annotator": {"model": "big", "base_url": address}, "resamples": 50}
        config = {"benchmarks": [WHICH], "limit": 6, "max_tokens": 3, "delean": asked, "out": str(tmp_path / "out")}
        cli("eval", trained / "wrong", "--config", write_yaml(tmp_path / "eval.yaml", config)).ok()
    reports = tmp_path / "out" / "reports"
    table = [row for row in csv.DictReader((reports / "delean.csv").open(encoding="utf-8-sig")) if row["n"] != "0"]
    assert [(row["run"], row["baseline"], row["dimension"], row["labelled_by"]) for row in table] == [
        ("base", "", "QLl", "big"),
        ("warm", "base", "QLl", "big"),
        ("wrong", "warm", "QLl", "big"),
    ]
    page = (reports / "transfer.html").read_text()
    assert "The demand levels are model-labelled, by big." in page
    assert all((reports / f"delean-{kind}.png").exists() for kind in ("curves", "radar", "demands"))

    results = read_lines(tmp_path / "out" / "base.jsonl")
    changed = write_lines(tmp_path / "other.jsonl", [results[0] | {"question": "Another question."}])
    cli("delean", "profile", changed, "--levels", reports / "levels.csv").refused("for another question")


@pytest.fixture
def battery(tmp_path):
    golds = [("MC", "C"), ("MC", "C.three"), ("MC", "G. seven"), ("Open-ended", "Paris"), ("Open-ended", "Rome")]
    table = [
        {"instance_id": f"i{number}", "prompt": f"Question {number}", "groundtruth": gold, "answer_format": form}
        | {"source": "s", "benchmark": "Exam", "task": "t", "UG": 90, **dict.fromkeys(DIMENSIONS, 1), "KNs": 2}
        for number, (form, gold) in enumerate(golds)
    ]
    with (tmp_path / "battery.csv").open("w") as file:
        (writer := csv.DictWriter(file, list(table[0]))).writeheader()
        writer.writerows(table)
    return str(tmp_path / "battery.csv")


def test_the_battery_is_graded_by_rule_and_by_a_judge(cli, battery, tmp_path):
    def answer(request):
        body = json.loads(request.body)
        if body["model"] == "reasoner" and "temperature" in body:
            return 400, {"error": "Unsupported value: 'temperature'."}
        if body["model"] != "m":
            return completion("So: CORRECT" if "Paris" in prompt_of(request) else "It is not CORRECT.")
        return completion("A is tempting. Thus, the correct answer is: C")

    with serving(answer) as address:

        def evaluate(out, **more):
            entry = json.dumps({"benchmark": "adele", "path": battery} | more)
            said = cli("eval", "--model", "m", "--base_url", address, "--benchmarks", entry, "--out", out).ok().err
            return said, {row["id"]: row["correct"] for row in read_lines(out / "base.jsonl")}

        said, marks = evaluate(tmp_path / "rule")
        assert marks == {"i0": True, "i1": True, "i2": False} and "2 open-ended items are left out" in said
        _, judged = evaluate(tmp_path / "judged", judge={"model": "judge", "base_url": address})
        reasoner = {"model": "reasoner", "base_url": address, "temperature": None}
        assert evaluate(tmp_path / "reasoned", judge=reasoner)[1] == judged
    assert judged == marks | {"i3": True, "i4": False}
    found = {
        row["dimension"]: row for row in cli("delean", "profile", tmp_path / "judged" / "base.jsonl", "--json").records
    }
    assert (found["KNs"]["items"], found["KNs"]["successes"]) == ([0, 5, 0, 0, 0], [0, 3, 0, 0, 0])


def test_a_refusal_by_the_hub_says_how_to_get_access(tmp_path):
    with serving(lambda _: (401, {"error": "Access is restricted."}, {"X-Error-Code": "GatedRepo"})) as address:
        words = ["eval", "--model", "m", "--base_url", address, "--benchmarks", "adele", "--out", tmp_path / "out"]
        outcome = run([*TRACEGYM, *words], {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path / "cache")})
    outcome.refused("ADeLe_battery_v1dot0", "HF_TOKEN")


def test_items_that_no_profile_counts_are_named_before_any_call_and_can_be_skipped(cli, rubrics, tmp_path):
    with serving(annotator) as address:
        words = ["delean", "annotate", "--model", "big", "--base_url", address, "--rubrics", rubrics, "--dry_run"]
        words += ["--out", tmp_path / "levels.csv", "--limit", 3, "--benchmarks", json.dumps(WHICH), "interval"]
        said = cli(*words).ok().err
        assert "no profile will count 3 of these 6 items, in interval" in said and "--least_ug 75" in said
        said = cli(*words, "--least_ug", 75).ok().err
        assert "3 items are skipped" in said and ": 54 calls" in said and "no profile" not in said


def test_the_temperature_can_be_left_to_an_endpoint_that_refuses_one(cli, rubrics, tmp_path):
    def reasoning_model(request):
        if json.loads(request.body).keys() & {"temperature", "seed"}:
            return 400, {"error": {"message": "Unsupported value: 'temperature' does not support 0 with this model."}}
        return annotator(request)

    words = ["delean", "annotate", "--model", "big", "--rubrics", rubrics, "--out", tmp_path / "levels.jsonl"]
    words += ["--benchmarks", json.dumps(WHICH), "--limit", 1]
    with serving(reasoning_model) as address:
        cli(*words, "--base_url", address).refused("temperature")
        cli(*words, "--base_url", address, "--temperature", "null").ok()
    assert [row["QLl"] for row in read_lines(tmp_path / "levels.jsonl")] == [3]
    cli(*words, "--temperature", "null").refused("only an endpoint")
