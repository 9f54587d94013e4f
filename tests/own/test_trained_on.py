"""An item that a run was trained on is known as such, and earns no star."""

import csv
import json
from pathlib import Path

import pytest

from support.commands import read_lines, write_lines
from support.training import recipe, train
from tracegym.train.rollouts.ladders import read_ladders

pytestmark = pytest.mark.slow
DFA = {"task": "dfa", "length": 6, "prompt": "terse", "reply": "answer"}
FLAGS = ["--length", 6, "--prompt", "terse"]


def marks(cli, *benchmarks):
    words = ["--engine", "transformers", "--max_tokens", 1, "--out", "results", "--only", "run"]
    cli("eval", "run", "--benchmarks", *benchmarks, *words).ok()
    return [bool(row.get("trained_on")) for row in read_lines(Path("results/run.jsonl"))]


@pytest.mark.parametrize("benchmark", ["mine.jsonl", "{benchmark: problems, path: mine.jsonl}"])
@pytest.mark.parametrize("method", ["grpo", "sft"])
def test_generated_problems_are_known_in_a_file_in_any_wording(cli, tiny_model, benchmark, method):
    cli("generate", "dfa", *FLAGS, "--reply", "lines", "--count", 12, "--out", "mine.jsonl").ok()
    train(recipe(tiny_model, "run", tasks=[DFA], max_steps=2, seed=0, method=method))
    assert marks(cli, benchmark) == [True] * 8 + [False] * 4


def test_test_problems_that_were_trained_on_as_a_table_are_known(cli, tiny_model):
    cli("generate", "dfa", *FLAGS, "--split", "test", "--count", 4, "--out", "mine.jsonl").ok()
    train(recipe(tiny_model, "run", tasks=["mine.jsonl"], max_steps=1))
    assert marks(cli, json.dumps(DFA | {"limit": 6})) == [True] * 4 + [False] * 2


@pytest.mark.parametrize(("seen", "gained", "starred"), [(60, 60, "false"), (30, 30, "false"), (5, 60, "true")])
def test_a_star_must_be_earned_on_the_other_items(cli, seen, gained, starred):
    rows = [{"benchmark": "table", "id": number, "correct": False} for number in range(60)]
    write_lines(Path("base.jsonl"), rows)
    trained = [
        row | {"correct": row["id"] < gained} | ({"trained_on": True} if row["id"] < seen else {}) for row in rows
    ]
    write_lines(Path("run.jsonl"), trained)
    outcome = cli("transfer", "--base", "base.jsonl", "run.jsonl", "--out", "report").ok()
    [cell] = csv.DictReader(Path("report/transfer.csv").read_text().splitlines())
    assert (cell["significant"], cell["trained_on"]) == (starred, str(seen))
    assert f"{seen} met in training" in outcome.out + outcome.err


@pytest.mark.parametrize("again", [str, str.upper, lambda question: question.replace(" ", "  ")])
def test_held_out_questions_stay_out_with_their_repeats(again):
    questions = [f"What is {number} and one?" for number in range(20)]
    write_lines(
        Path("t.jsonl"), [{"question": each, "answer": "1"} for each in (*questions, *map(again, questions * 7))]
    )
    [level] = read_ladders([{"task": "t.jsonl", "held_out": 8}])[0].levels

    def asked(split):
        return {
            " ".join(level.examples(0, split)(number).problem.item.question.lower().split()) for number in range(160)
        }

    assert (len(asked("validation")), len(asked("train"))) == (8, 12) and asked("validation").isdisjoint(asked("train"))
