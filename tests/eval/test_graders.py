"""The graders against published scores, on real model outputs."""

import csv
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.commands import read_lines, reference_data, write_lines
from tracegym.eval.graders.official import mmlu_pro_letter
from tracegym.eval.graders.registry import GRADERS, grade


@pytest.mark.parametrize("style", ["cot", "direct"])
def test_bbh_reproduces_every_published_accuracy(style):
    files = sorted(reference_data(f"benchmarks/bbh/code-davinci-002-outputs/code-davinci-002-{style}").glob("*.json"))
    gaps = {}
    for file in files:
        outputs = json.loads(file.read_text())["outputs"]
        published = json.loads(file.with_name(f"{file.stem}_eval_metrics.jsonl").read_text())["accuracy"]
        grades = [grade("bbh", each["target"], each["prediction"]) for each in outputs]
        assert all(each["official"] == each["correct"] for each in grades)
        gaps[file.stem] = sum(each["official"] for each in grades) - round(published * len(outputs) / 100)
    assert len(files) == 19 and {task: gap for task, gap in gaps.items() if gap} == {}


def test_gsm8k_reproduces_every_label(cli, tmp_path):
    solutions = read_lines(reference_data("benchmarks/gsm8k/example_model_solutions.jsonl"))
    golds = read_lines(reference_data("benchmarks/gsm8k/test.jsonl"))
    from_solutions, from_test_set, labels = [], [], []
    for row, gold in zip(solutions, golds, strict=True):
        for model in (value for value in row.values() if isinstance(value, dict)):
            from_solutions.append({"target": row["ground_truth"], "response": model["solution"]})
            from_test_set.append({"target": gold["answer"], "response": model["solution"]})
            labels.append(model["is_correct"])
    assert len(labels) == 1000
    for lines in (from_solutions, from_test_set):
        verdicts = cli("grade", "gsm8k", write_lines(tmp_path / "in.jsonl", lines)).records
        assert [each["official"] for each in verdicts] == [each["correct"] for each in verdicts] == labels


@pytest.mark.parametrize(
    ("model", "field", "published", "official", "ours"),
    [("gemini-1.5-flash-002", "model_outputs", 134, 134, 133), ("Qwen1.5-7B-Chat", "generated_text", 58, 68, 65)],
)
def test_mmlu_pro_extracts_what_the_official_scorer_did(model, field, published, official, ours):
    rows = json.loads(reference_data(f"benchmarks/mmlu_pro/eval_results/model_outputs_{model}_5shots.json").read_text())
    grades = [grade("mmlu_pro", row["answer"], row[field]) for row in rows]
    assert all(mmlu_pro_letter(row[field]) == row["pred"] for row in rows if row["pred"])
    assert sum(row["pred"] == row["answer"] for row in rows) == published
    assert sum(each["official"] for each in grades) == official
    assert sum(each["correct"] for each in grades) == ours


@pytest.mark.slow
def test_math_agrees_with_the_published_verdicts_but_for_their_one_mistake():
    rows = read_lines(reference_data("benchmarks/math_graded_outputs/math_cot_100.jsonl"))
    verdicts = [
        (row["idx"], score, grade("math500", row["answer"], text)["correct"])
        for row in rows
        for text, score in zip(row["response"], row["score"], strict=True)
    ]
    assert [idx for idx, theirs, ours in verdicts if theirs != ours] == [72]
    assert sum(ours for *_, ours in verdicts) == 352
    for row in read_lines(reference_data("benchmarks/math500/test.jsonl")):
        assert grade("math500", row["answer"], row["solution"])["correct"]


def test_test_of_time_compares_values_and_not_their_types():
    [file] = reference_data("benchmarks/test_of_time").glob("*.csv")
    rows = list(csv.DictReader(file.open()))
    verdicts = [grade("test_of_time", row["label"], 'JSON = {"explanation":' + row["response"]) for row in rows]
    # A strict reader finds 42. One more reply writes 352 BC without quotation marks, and one corrects itself.
    assert sum(verdict["correct"] for verdict in verdicts) == 44
    assert all(grade("test_of_time", row["label"], row["label"])["correct"] for row in rows)


@pytest.mark.parametrize(
    ("target", "response", "official"),
    [
        ("(B)", "The answer is: **(B)**.", True),
        ("(B)", "The answer is: B", True),
        ("(B)", "The answer is: (B) foo", False),
        ("(B)", "the answer is (B)", False),
        ("[thursday]", "The answer is: thursday", True),
        ("4", r"The answer is: $\boxed{4}$.", True),
        ("25", "The answer is: 25.0", True),
        ("1000", "The answer is: 1,000", False),
    ],
)
def test_bbehs_own_rule_keeps_its_quirks_where_ours_finds_the_right_answer(target, response, official):
    found = grade("bbeh", target, response)
    assert (found["official"], found["correct"]) == (official, True)


@pytest.mark.parametrize(
    ("grader", "target", "response", "expected"),
    [
        ("bbeh", "No", "The answer is: 7", False),
        ("bbeh", "7", "The answer is: 7. Wait, that step is sound. The answer is: No", False),
        ("bbh", "(A)", "So the answer is (A). ", True),
        ("bbh", "(A)", "Working.\n\nMore working.\n\n**Answer:** (A) 12/25/2020\n", True),
        ("bbh", "(A)", "So the answer is (A) or (B).", None),
        ("bbh", "valid", "So the answer is invalid.", False),
        ("bbh", "Yes", "So the answer is YesNo.", None),
        ("bbh", "] )", "So the answer is ) ].", False),
        ("bbh", "Yes", "<think>So the answer is Yes.", None),
        ("mmlu", "B", " B", True),
        ("mmlu", "B", "B. None\nBecause the others fail.", True),
        ("mmlu", "A", "A careful look shows nothing.", None),
        ("mmlu", "A", "A, B or C", None),
        ("mmlu", "C", "<think>Answer: A</think>The correct answer is C.", True),
        ("choice", "G. some text", "Thus, the correct answer is: G", True),
        ("choice", "C.text", "Thus, the correct answer is: **B**", False),
        ("gsm8k", "#### 1,200", "It costs $1,200.00.", True),
        ("gsm8k", "2,5", "2.5", True),
        ("gsm8k", "0,125", "1/8", True),
        ("gsm8k", "1.8E+01", "18", True),
        ("gsm8k", 1e-07, "0.0000001", True),
        ("gsm8k", "-3", "From 5-8 we get\n#### -3", True),
        ("gsm8k", "18", "#### Step 1\nShe has 16.\nThe answer is 18 eggs for 2 days.", True),
        ("gsm8k", "18", "The answer is 18 or 19.", None),
        ("gsm8k", "2", "The answer is 1/2", False),
        ("math500", r"\frac{1}{2}", r"So \boxed{3}, or rather \boxed{0.5}.", True),
        ("math500", "2", "I think of 1 and 2", None),
        ("math500", "36", r"\boxed{\text{36 cm}}", True),
        ("math500", "36", r"The answer is $\text{36 cm}^2$.", True),
        ("math500", r"\text{36 cm}", r"\boxed{36\text{ cm}}", True),
        ("math500", "1200", r"\boxed{\textbf{1,200}}", True),
        ("math500", "3, 4", r"\boxed{\text{3 cm}, \text{4 cm}}", True),
        ("math500", "36", r"\boxed{\text{37 cm}}", False),
        ("math500", "36", r"\boxed{\text{36 or 37}}", False),
        ("math500", "36", r"\boxed{\text{36 or more}}", False),
        ("math500", "2", r"\boxed{\text{2x}}", False),
        ("math500", r"\text{3 May}", r"\boxed{\text{3 June}}", False),
        ("math500", "5", r"\boxed{5^{\text{th}}}", True),
        ("math500", "5", r"\boxed{5^\text{th}}", True),
        ("math500", "5", r"\boxed{5^{th}}", True),
        ("math500", "5", r"\boxed{6^{\text{th}}}", False),
        ("math500", "5", r"\boxed{5^{t}}", False),
        ("math500", r"12^{\mathrm{th}}\text{ grade}", r"\boxed{12}", True),
        ("math500", "12", r"\boxed{\text{12th grade}}", True),
        ("math500", "12", r"\boxed{12th grade}", True),
        ("gsm8k", "5", "The answer is 5th.", True),
        ("gsm8k", "12", r"\boxed{\text{12th grade}}", True),
        ("gsm8k", "7", "The answer is 7 on the 5th day.", True),
        ("gsm8k", "2", "The answer is the 2nd option.", None),
        ("timebench", ["Oct, 1096"], "The answer is: October 1096.", True),
        ("timebench", ["Ann", "the Senate"], "The answer is: Senate", True),
        ("timebench", "Neutral", "The answer is: Entailment or Neutral", None),
        ("test_of_time", "{'H': 2.0, 'M': 5}", '{"explanation": "x", "H": "2", "M": "05"}', True),
        ("test_of_time", "E12", '{"answer": "E13"}', False),
    ],
)
def test_edge_cases(grader, target, response, expected):
    """None stands for a reply that must count as unparsed."""
    found = grade(grader, target, response)
    assert (found["correct"], found["parsed"]) == (bool(expected), expected is not None)


@pytest.mark.parametrize(
    ("grader", "target"),
    [
        ("gsm8k", "many"),
        ("gsm8k", "#DIV/0!"),
        ("mmlu_pro", "3"),
        ("bbh", ""),
        ("math500", None),
        ("test_of_time", "{'a':"),
    ],
)
def test_a_gold_answer_that_cannot_be_read_is_an_error_and_not_a_score(cli, tmp_path, grader, target):
    cli("grade", grader, write_lines(tmp_path / "in.jsonl", [{"target": target, "response": "x"}])).refused("line 1")


GOLD = {
    "choice": "A",
    "mmlu_pro": "A",
    "test_of_time": "{'answer': 1}",
    "number": "1",
    "exact": "(A)",
    "short_answer": ["x"],
    "bbeh": "1",
}
PIECES = [
    "answer is ", "Answer:", "\\boxed{", "}", "{", "####", "1", "/", "0", ".", ",", "-", "(A)", "\n", "$",
    "<answer>", "</answer>", '"answer":', "e", "\u0663",
]  # fmt: skip


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join))
def test_no_reply_makes_a_grader_raise(response):
    for name, target in GOLD.items():
        found = grade(name, target, response)
        assert found["parsed"] or not found["correct"]


GOLD_AND_RIGHT_ANSWER = {
    "choice": ("A", "(A)"),
    "mmlu_pro": ("A", "(A)"),
    "test_of_time": ("{'answer': 1}", '{"answer": 1}'),
    "number": ("7", "7"),
    "math": ("7", "7"),
    "exact": ("(A)", "(A)"),
    "short_answer": (["x"], "x"),
    "bbeh": ("1", "1"),
    "bbh": ("Yes", "Yes"),
    "timebench": (["x"], "x"),
}


def test_every_grader_meets_the_long_replies():
    assert {GRADERS[name] for name in GOLD_AND_RIGHT_ANSWER} == set(GRADERS.values())


@pytest.mark.parametrize("piece", ["answer is ", "\\boxed{", "1,", "<answer>", "Answer: ", "9", " "])
def test_a_megabyte_of_anything_is_wrong_and_hides_no_answer_after_it(piece):
    megabyte = piece * (1_000_000 // len(piece))
    for name, (gold, answer) in GOLD_AND_RIGHT_ANSWER.items():
        assert grade(name, gold, megabyte)["correct"] is False, name
        assert grade(name, gold, f"{megabyte}\nThe answer is {answer}")["correct"], name
