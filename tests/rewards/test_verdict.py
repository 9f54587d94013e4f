import json
from typing import get_args

import pytest

from tracegym.generators import Stream, load_problem, make_task
from tracegym.rewards.verdict import LOGICAL, STRUCTURAL, Failure, VerdictRecord, judge, verify

PROBLEM = load_problem(
    "dfa",
    {"start": "q0", "input": ["a", "a"], "transitions": {"q0": {"a": "q1"}, "q1": {"a": "q0"}}},
)
PROOF = ["q0 a q1", "q1 a q0"]
SENTENCES = ["Let me look again.", "That cannot be right.", "So I start over now."]


def traced(steps, answer="q0"):
    return json.dumps({"reasoning": steps, "final_answer": answer})


def test_a_judgement_shows_where_the_bad_step_stands():
    response = "<think>q1 a q1</think>" + traced(["q0 a q1", "q1 a q1"])
    judgement = judge(PROBLEM, response)
    span = judgement.reply.spans.steps[judgement.verdict.bad_step.number - 1]
    assert (span.start, span.of(response)) == (response.rindex('"q1 a q1"'), '"q1 a q1"')


@pytest.mark.parametrize(
    ("response", "reply", "failure", "well_formed"),
    [
        (traced(PROOF), "trace", None, True),
        (traced(PROOF), "answer", None, False),
        (traced(PROOF), None, None, True),
        ("q0", "trace", "format_non_compliance", False),
        ("q0", "answer", None, True),
        ("q0", None, None, True),
        ("q1", "answer", "direct_inference_error", True),
        (traced([]), None, "stagnation", False),
        (traced([]), "answer", None, False),
        (traced(["q0 a q0"]), "answer", "direct_inference_error", False),
        (traced(["q0 a q7"]), "trace", "hallucination", True),
        (traced(["q0 a"]), "trace", "format_non_compliance", False),
        ("The answer is q0", None, "format_non_compliance", False),
    ],
)
def test_a_reply_is_held_to_the_format_asked_for_or_else_to_its_own(response, reply, failure, well_formed):
    verdict = verify(PROBLEM, response, reply=reply)
    assert (verdict.failure, verdict.well_formed) == (failure, well_formed)


@pytest.mark.parametrize(
    ("response", "failure"),
    [
        ("and so on " * 4, "degenerative_loop"),
        ("and so on " * 3, "reasoning_explosion"),
        ("".join(f"Step {number}: go on. " for number in range(9)), "degenerative_loop"),
        (" ".join(SENTENCES[number.bit_count() % 3] for number in range(20)), "degenerative_loop"),
        (" ".join(SENTENCES[number.bit_count() % 3] for number in range(19)), "reasoning_explosion"),
    ],
)
def test_a_loop_is_told_from_a_long_reply(response, failure):
    assert verify(PROBLEM, response, finish_reason="length").failure == failure


@pytest.mark.parametrize("prompt", ["terse", "story"])
def test_a_right_run_that_is_cut_off_is_no_loop(prompt):
    problem = Stream(make_task("transducer", length=128, prompt=prompt)).problem(0)
    steps = problem.reference_reply("lines").rpartition("Answer")[0]
    musing = "\n".join(SENTENCES[number.bit_count() % 3] for number in range(20))
    failures = {
        steps: "reasoning_explosion",
        steps + musing: "degenerative_loop",
        steps.splitlines(keepends=True)[0] * 128: "degenerative_loop",
    }
    for response, failure in failures.items():
        assert verify(problem, response, reply="lines", finish_reason="length").failure == failure


def test_every_failure_is_logical_or_structural():
    assert get_args(Failure) == LOGICAL + STRUCTURAL


def test_a_record_has_the_keys_of_its_type():
    record = verify(PROBLEM, traced(["q0 a q0"])).record()
    assert list(record) == list(VerdictRecord.__annotations__)
    assert record["bad_step"] == {
        "number": 1,
        "kind": "false",
        "reason": "the run's step here is from q0, symbol a, to q1",
    }
