"""Damage right answers at random, and keep the cases on which that once went wrong."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.fuzz import LONG_REPLIES, damaged, damaged_json
from tracegym.core.errors import UserError
from tracegym.eval.graders.registry import grade

GOLDS = {
    "exact": ("Paris", "Paris"),
    "short_answer": (["May 1990", "1990"], "may, 1990"),
    "choice": ("B", "(B)"),
    "mmlu_pro": ("C", "(C)"),
    "number": ("1,200", "1200"),
    "math": ("\\frac{1}{2}", "0.5"),
    "bbeh": ("(a)", "a"),
    "test_of_time": ({"unordered_list": ["a", 2]}, '{"unordered_list": [2.0, "A"]}'),
}


@pytest.mark.parametrize("grader", GOLDS)
@given(st.data())
def test_no_reply_raises_and_a_damaged_gold_answer_is_read_or_refused(grader, data):
    gold, answer = GOLDS[grader]
    reply = f"The answer is {answer}"
    assert grade(grader, gold, reply)["correct"]
    verdict = grade(grader, gold, data.draw(damaged(reply)))
    assert verdict["correct"] <= verdict["parsed"] and json.loads(json.dumps(verdict))["parsed"] in (True, False)
    try:
        assert not grade(grader, data.draw(damaged_json(gold)), "<think>")["correct"]
    except UserError as error:
        assert "gold answer" in str(error)


@pytest.mark.parametrize("grader", GOLDS)
def test_a_megabyte_of_anything_is_wrong(grader):
    """The scanner's own cases are in tests/rewards. One of them shows that this grader uses it."""
    names = ['{a:\\"'] if grader == "test_of_time" else LONG_REPLIES
    assert not any(grade(grader, GOLDS[grader][0], LONG_REPLIES[name])["correct"] for name in names)


@pytest.mark.parametrize(
    ("gold", "reply", "correct"),
    [
        ({"answer": {"h": 1, "m": 2}}, '{"answer": {"m": 2, "h": 1}}', True),
        ("Nan", '{"answer": "nan"}', True),
        ("inf", '{"answer": 1e999}', False),
        ({"answer": 10**18}, f'{{"answer": {10**18 + 1}}}', False),
        ({"unordered_list": [2, 10]}, '{"unordered_list": [1e1, 2.0]}', True),
    ],
)
def test_test_of_time_compares_nested_objects_and_exact_numbers(gold, reply, correct):
    assert grade("test_of_time", gold, reply)["correct"] == correct
