"""The answer that a reply commits to is found in any style, and nothing else is taken for it."""

import json
from random import Random

import pytest

from support import reader_cases
from support.commands import ROOT, read_lines, write_lines
from tracegym.eval.graders.registry import grade

CASES = [
    case
    for name in ("grading", "styles", "published")
    for case in read_lines(ROOT / "tests" / "cases" / f"{name}.jsonl")
]


@pytest.mark.parametrize("benchmark_name", sorted({case["benchmark"] for case in CASES}))
def test_each_case_gets_its_verdict(cli, tmp_path, benchmark_name):
    cases = [case for case in CASES if case["benchmark"] == benchmark_name]
    grades = cli("grade", benchmark_name, write_lines(tmp_path / "in.jsonl", cases)).records
    assert [case for case, found in zip(cases, grades, strict=True) if case["correct"] != found["correct"]] == []


@pytest.mark.parametrize(
    ("grader", "any_gold", "cases"),
    [
        ("mmlu", "B", reader_cases.LETTERS),
        ("bbh", "Yes", reader_cases.YES_OR_NO),
        ("bbh", "valid", reader_cases.VALID_OR_INVALID),
        ("gsm8k", "18", reader_cases.NUMBERS),
        ("math500", "5", reader_cases.EXPRESSIONS),
        ("exact", "Paris", reader_cases.TEXTS),
    ],
    ids=["letters", "yes or no", "valid or invalid", "numbers", "expressions", "texts"],
)
def test_a_reply_commits_to_its_answer_or_to_none(grader, any_gold, cases):
    missed = [reply for reply, answer in cases if answer and not grade(grader, answer, reply)["correct"]]
    invented = [reply for reply, answer in cases if not answer and grade(grader, any_gold, reply)["parsed"]]
    assert (missed, invented) == ([], [])


@pytest.mark.parametrize(
    ("gold", "reply", "correct"),
    [
        (18.0, "18", True),
        (2.5, "The answer is: 2.50", True),
        (0.00001, "0.00001", True),
        (1e21, "1000000000000000000000", True),
        ("2.50", "2.5", True),
        (18.0, "18.5", False),
        ("007", "7", False),
        ("5", "The answer is 5:30", False),
        ("} >", "So the answer is > } >.", False),
    ],
)
@pytest.mark.parametrize("grader", ["exact", "short_answer"])
def test_a_gold_number_is_compared_by_its_value(grader, gold, reply, correct):
    assert grade(grader, gold, reply)["correct"] is correct


def test_the_last_words_of_a_reply_that_was_cut_off_are_no_conclusion():
    assert grade("gsm8k", "18", "She has 9 * 2 = 18")["correct"]
    assert not grade("gsm8k", "18", "She has 9 * 2 = 18", cut_off=True)["parsed"]
    assert grade("gsm8k", "18", "The answer is 18. To see why, note th", cut_off=True)["correct"]


# Each benchmark with answers of its kind, any of which may be the gold one.
ANSWERS = [
    ("mmlu", ["A", "B", "C", "D"]),
    ("mmlu_pro", ["A", "E", "I", "J"]),
    ("bbh", ["(A)", "(B)", "(K)"]),
    ("bbh", ["Yes", "No"]),
    ("bbh", ["True", "False"]),
    ("bbh", ["valid", "invalid"]),
    ("bbh", ["-12", "0", "345"]),
    ("bbh", ["apple fig pear", "fig apple pear"]),
    ("bbeh", ["yes, no, yes", "no, no, yes"]),
    ("gsm8k", ["7", "-7", "1,250", "0.5"]),
    ("math500", ["17", "\\frac{3}{8}", "2\\sqrt{5}"]),
    ("timebench", ["Oct, 1096", "Nov, 1096"]),
    ("test_of_time", ["E4", "E19"]),
]
EMPHASES = ["{}", "**{}**", "*{}*", "`{}`"]
FORMULAS = ["${}$", "\\({}\\)"]
STATEMENTS = [
    "The answer is {}.",
    "So the answer is indeed {}",
    "Answer: {}",
    "**Final Answer:** {}",
    "### Final Answer\n{}",
    "The correct answer is:\n\n{}",
    "Therefore, the answer must be {}, because nothing else fits.",
    "<answer>{}</answer>",
]
BOXES = ["\\boxed{{{}}}", "The answer is:\n\\[\n\\boxed{{{}}}\n\\]", "Final answer:\n$$\n\\boxed{{{}}}\n$$"]
WORKING = ["", "Let me work through it.\n\n", "#### 1. Read the question\nIt has 3 parts.\n\n#### 2. Solve it\n"]
CORRECTIONS = [
    "\n\nWait, I misread the question. ",
    "\n\nNo, that is wrong.\n\n",
    "\nHold on, I swapped two of them.\n",
]
COURTESIES = ["", "\n\nI hope that this helps.", "\n\nI checked it in 2 ways.", "\n"]
THINKING = [
    "<think>{}</think>\n",
    "{}\n</think>\n\n",
    "[THINK]{}[/THINK]",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>",
    "analysisHmm. {}assistantfinal",
]
NEXT_QUESTIONS = ["\n\nQ: And the next one?\nA: {}", "\n\n**Question:** What else?\n{}", "<|im_end|>\nuser\n{}"]
HEDGES = ["The answer is either {} or {}.", "The answer is {} or {}.", "The answer is {}, but it could also be {}."]
DENIALS = ["The answer is not {}.", "The answer cannot be {}.", "I don't think the answer is {}."]


def statement(rng, answer):
    style = rng.random()
    if style < 0.15:
        return json.dumps({"reasoning": "It follows in 2 steps.", rng.choice(["answer", "final_answer"]): answer})
    if style < 0.4:
        return rng.choice(BOXES).format(answer)
    return rng.choice(STATEMENTS).format(rng.choice(FORMULAS + EMPHASES).format(answer))


def dressed(rng, commitment, distractor):
    """Around what the reply commits to, the distractor is thought of, corrected, or given to another question."""
    reply = rng.choice(WORKING)
    if rng.random() < 0.4:
        reply += statement(rng, distractor) + rng.choice(CORRECTIONS)
    reply += commitment + rng.choice(COURTESIES)
    if rng.random() < 0.4:
        reply = rng.choice(THINKING).format(statement(rng, distractor)) + reply
    if rng.random() < 0.4:
        reply += rng.choice(NEXT_QUESTIONS).format(statement(rng, distractor))
    return reply


@pytest.mark.parametrize(("grader", "answers"), ANSWERS, ids=[f"{name} {answers[0]}" for name, answers in ANSWERS])
def test_no_combination_of_styles_changes_a_verdict(grader, answers):
    rng = Random(0)
    for _ in range(200):
        given, other = rng.sample(answers, 2)
        reply = dressed(rng, statement(rng, given), other)
        assert [grade(grader, gold, reply)["correct"] for gold in (given, other)] == [True, False], reply

        reply = dressed(rng, rng.choice(HEDGES).format(given, other), other)
        assert [grade(grader, gold, reply)["correct"] for gold in (given, other)] == [False, False], reply

        reply = dressed(rng, rng.choice(DENIALS).format(given), given)
        assert not grade(grader, given, reply)["correct"], reply
