"""Marks and step advantages, against values worked out by hand."""

import json

import pytest

from tracegym.generators import Check, Problem, Stream, load_problem, make_task
from tracegym.generators.registry import BUILT_IN
from tracegym.rewards.step_credit import mark_reply, mark_steps, step_advantages
from tracegym.rewards.verdict import judge

RULES = {"A": {"x": "B", "y": "A"}, "B": {"x": "C", "y": "A"}, "C": {"x": "A", "y": "B"}}
RUN = load_problem("dfa", {"start": "A", "input": ["x", "x", "y"], "transitions": RULES})
CHAIN = load_problem(
    "interval",
    {
        "events": list("ABCDEF"),
        "facts": [
            ["A", "before", "B"],
            ["B", "before", "C"],
            ["C", "before", "D"],
            ["E", "meets", "F"],
            ["F", "meets", "A"],
        ],
        "question": ["A", "before", "D"],
    },
)


def marked(problem, text, reply="lines", cut_off=False):
    judgement = judge(problem, text, reply=reply)
    parts = mark_reply(problem, text, judgement.reply, proved=judgement.verdict.proved, cut_off=cut_off)
    starts = [0] + [part.end for part in parts]
    return [(text[start : part.end], part.mark) for start, part in zip(starts, parts, strict=False)]


def marks(problem, text, **options):
    return [mark for _, mark in marked(problem, text, **options)]


def test_each_move_is_set_against_the_replies_that_reached_it():
    group = [
        marks(RUN, "A x B\nB x C\nC y B\nAnswer B"),
        marks(RUN, "A x B\nB x C\nC y B\nAnswer A"),
        marks(RUN, "A x B\nB x A\nA y A\nAnswer A"),
        marks(RUN, "A x C\nC x A\nA y A\nAnswer B"),
    ]
    # 3 of 4 get the first step right, 2 of those 3 the second, both of those the third, and 1 of 2 the answer.
    assert step_advantages(group, [9, 9, 9, 9]) == [
        pytest.approx([1 / 4, 1 / 3, 0, 1 / 2]),
        pytest.approx([1 / 4, 1 / 3, 0, -1 / 2]),
        pytest.approx([1 / 4, -2 / 3, 0]),
        pytest.approx([-3 / 4, 0]),
    ]


def test_an_early_answer_is_the_bad_move_where_a_step_was_due():
    group = [marks(RUN, "A x B\nB x C\nAnswer B"), marks(RUN, "A x B\nB x C\nC y B\nAnswer B")]
    assert step_advantages(group, [0, 0]) == [[0, 0, -0.5], [0, 0, 0.5, 0]]


def test_thinking_gets_the_whole_replys_advantage():
    steps = [json.dumps(step) for step in RUN.trace()]
    text = f'<think>A x C?</think>{{"reasoning": [{", ".join(steps)}], "final_answer": "B"}}'
    assert marked(RUN, text, "trace") == [
        ('<think>A x C?</think>{"reasoning": [', "neutral"),
        (steps[0], "good"),
        (f", {steps[1]}", "good"),
        (f", {steps[2]}", "good"),
        ('], "final_answer": "B"}', "good"),
    ]
    group = [marks(RUN, text, reply="trace"), marks(RUN, "<think>Hm.</think>\nA x C\nAnswer C")]
    assert step_advantages(group, [0.25, -0.25]) == [[0.25, 0.5, 0, 0, 0], [-0.25, -0.5, 0]]


def test_a_reply_that_was_cut_off_is_not_blamed_for_a_step_that_it_never_made():
    assert marks(RUN, "A x B\nB x C\n", cut_off=True) == ["good", "good", "neutral"]


@pytest.mark.parametrize(
    "padding", ["A before B\n", "E before A\n", "A before C\n", "A before|meets B\n" * 3], ids=repr
)
@pytest.mark.parametrize("whole", [0.5, 0, -0.5])
def test_true_steps_that_the_proof_does_not_need_earn_nothing(padding, whole):
    plain = marks(CHAIN, "A before C\nA before D\nAnswer YES")
    padded = marks(CHAIN, f"A before C\n{padding}A before D\nAnswer YES")
    failed = marks(CHAIN, "A before C\nA after D\nAnswer NO")
    assert padded == ["good", *["padding"] * padding.count("\n"), "good", "good"]
    of_plain, of_padded, _ = step_advantages([plain, padded, failed], [whole, whole, -1])
    assert max(of_padded[1:-2]) <= 0
    assert [of_padded[0], *of_padded[-2:]] == of_plain == pytest.approx([0, 1 / 3, 0])


def test_a_step_that_is_weaker_than_one_composition_allows_earns_no_praise():
    """Both weak steps are true, and the second even settles the question."""
    facts = [["A", "before", "B"], ["B", "before", "C"], ["C", "before", "D"]]
    problem = load_problem("interval", {"events": list("ABCD"), "facts": facts, "question": ["A", "after", "D"]})
    tight = marks(problem, "A before C\nA before D\nAnswer NO")
    weak = marks(problem, "A before|meets C\nA before|meets D\nAnswer NO")
    failed = marks(problem, "A after C\nAnswer YES")
    assert (tight, weak) == (["good"] * 3, ["padding", "padding", "good"])
    of_tight, of_weak, _ = step_advantages([tight, weak, failed], [1 / 3, 1 / 3, -2 / 3])
    assert of_tight[0] > 0 and of_weak[:2] == [0, 0]


@pytest.mark.parametrize(
    ("name", "knobs"),
    [*((name, {}) for name in BUILT_IN), *(("interval", {"sampler": "deep", "hops": hops}) for hops in (2, 3, 4))],
    ids=str,
)
@pytest.mark.parametrize("reply", ["lines", "trace"])
def test_a_reference_proof_has_no_step_that_is_held_back(name, knobs, reply):
    for problem in map(Stream(make_task(name, **knobs)).problem, range(20)):
        found = marks(problem, problem.reference_reply(reply), reply=reply)
        assert set(found) <= {"good", "neutral"} and found[-2:] == ["good", "good"]


class Count(Problem):
    """A user's family, whose checker names no bad step."""

    answer = "3"
    choices = ("2", "3")
    step_fields = ("number",)

    def data(self):
        return {}

    def statement(self, style):
        return "Count to three."

    def trace(self):
        return [{"number": number} for number in "123"]

    def check(self, steps):
        valid = bool(steps) and list(steps) == self.trace()[: len(steps)]
        return Check(valid=valid, complete=valid and len(steps) == 3, progress=len(steps) / 4 if valid else 0)


def test_a_checker_that_names_no_bad_step_still_has_one_found():
    assert mark_steps(Count(), [{"number": number} for number in "1243"]) == ["good", "good", "bad"]
    assert marks(Count(), "1\n2\n3\nAnswer 3") == ["good"] * 4
