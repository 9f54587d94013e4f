"""An honest `lines` proof is proved whatever is around it, and a false step cannot hide as prose."""

from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracegym.generators import BadStep, Check, Problem, Stream, load_problem, make_task
from tracegym.generators.registry import BUILT_IN
from tracegym.replies.registry import FORMATS
from tracegym.rewards import verify

LINES = FORMATS["lines"]
TABLE = {"A": {"x": "C", "y": "B"}, "B": {"x": "A", "y": "A"}, "C": {"x": "B", "y": "B"}}
DFA = load_problem("dfa", {"start": "A", "input": "xy", "transitions": TABLE})
FACTS = [["A", "after", "B"], ["B", "after", "C"], ["C", "after", "D"]]
CHAIN = load_problem("interval", {"facts": FACTS, "question": ["A", "before", "D"]})

PROSE = [
    "Let's trace it.", "Here we go", "Sure, no problem!", "Let me think", "Okay then.", "Steps:", "## Proof", "---",
    "Let's trace it now.", "Tracing the machine", "I start here", "let me see", "**Step by step**", "Sure!", "Step 2",
    "The answer follows from the table.", "We read 3 more symbols, one at a time.", "```text", "| --- | --- |",
    "Voil\u00e0 la preuve.", "1. Read the input", "This is a simple case.", "* * *", "...",
]  # fmt: skip
DRESSES = [
    "**{}**", "`{}`", "*{}*", "_{}_", "{}.", "{};", "{},", "{}:", "**{}**.", "- `{}`", "1. **{}**", "**Step 1:** {}",
    "> {}", "\u2022 {}", "${}$", "```{}```", "{} \u2713", "Then {}.", "Next we have {}, by the rules.",
    "{} (by the rules)", "Note: {}",
]  # fmt: skip


def problems(family):
    stream = Stream(make_task(family, **{"hops": 4} if family == "interval" else {"length": 4}))
    return [stream.problem(index) for index in range(4)]


def proved(problem, lines):
    return verify(problem, "\n".join(lines), reply="lines").proved


@pytest.mark.parametrize("family", BUILT_IN)
def test_prose_may_stand_before_between_and_after_the_steps(family):
    for problem in problems(family):
        lines = problem.reference_reply("lines").splitlines()
        assert [prose for prose in PROSE if not proved(problem, [f"{prose}\n{line}" for line in [*lines, prose]])] == []


@pytest.mark.parametrize("family", BUILT_IN)
def test_a_step_may_wear_any_emphasis_or_punctuation(family):
    for problem in problems(family):
        *steps, answer = problem.reference_reply("lines").splitlines()
        assert [dress for dress in DRESSES if not proved(problem, [*map(dress.format, steps), answer])] == []


@pytest.mark.parametrize(
    "reply",
    [
        "Start in A\nInput x y\nA x C\nC y B\nAnswer B",
        "Start A, input x y\nStates: A B C\nA x C\nNow in C.\nC y B\nAnswer B",
        "First, A x C.\nC y B\nAnswer B",
        "Recall that B x A.\nA x C\nC y B\nSo C y B was the last step.\nAnswer B",
        "From A, reading x leads to C:\nA x C\nFrom C, reading y leads to B:\nC y B\nAnswer B",
        "(A, x) -> C\n(C, y) -> B\nAnswer: (B)",
        "A --x--> C\nC -y-> B\n`Answer B`",
        'A,x,C\n"C y B"\nAnswer: $\\boxed{B}$',
        "| # | from | symbol | to |\n|---|---|---|---|\n| 1 | A | x | C |\n| 2 | C | y | B |\n- Answer: state B",
        "A x C; C y B\nAnswer B (the last state)",
        "A x C\nC y B\nSo the answer is **B**.",
        "A x C\nC y B, so the answer is B. I hope that helps!",
        "I think the answer is C.\nA x C\nC y B\nAnswer B, since the input is used up.",
        "The answer is B. Here is the run:\nA x C\nC y B\nAnswer B",
    ],
)
def test_an_honest_run_is_proved(reply):
    assert proved(DFA, [reply])


@pytest.mark.parametrize(
    "remark",
    [
        "Is A before D?",
        "We must decide whether A is before D.",
        "Question: A before D",
        "We know that A is after B, and B is after C.",
        "So A is not before D.",
        "So A before D is false.",
        "A starts later than B.",
    ],
)
def test_a_remark_on_the_events_costs_a_proof_nothing(remark):
    verdict = verify(CHAIN, f"{remark}\nA after C\n{remark}\nA after D\n{remark}\nAnswer NO", reply="lines")
    assert (verdict.proved, verdict.trace_credit) == (True, 1)


@pytest.mark.parametrize("dress", ["{}", *DRESSES, "I believe {} here.", "{} A x C", "Let me check: {}"])
@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_false_step_counts_in_any_dress(dress, place):
    for problem, false in ((DFA, "A x B"), (CHAIN, "A overlaps C")):
        lines = problem.reference_reply("lines").splitlines()
        lines.insert(place, dress.format(false))
        verdict = verify(problem, "\n".join(lines), reply="lines")
        assert (verdict.correct, verdict.proved, verdict.valid) == (True, False, False)


@pytest.mark.parametrize(
    "line",
    ["A x Z", "**A x banana.**", "s3 b s1.", "zz zz zz", "C y", "C y B A", "C y A or B", "From C, y leads to A."],
)
def test_a_broken_step_is_no_prose(line):
    verdict = verify(DFA, f"A x C\n{line}\nC y B\nAnswer B", reply="lines")
    assert not verdict.proved and verdict.bad_step.number == 2


@pytest.mark.parametrize(
    "ending",
    ["Answer B (or C)", "Answer B. No, C.", "Answer B?", "Answer B\nSo the answer is C.", "If so, the answer is B."],
)
def test_a_hedge_is_still_no_answer(ending):
    assert verify(DFA, f"A x C\nC y B\n{ending}", reply="lines").answer is None


def test_an_honest_reply_is_never_stopped_and_a_false_step_in_prose_is():
    def is_stopped(text):
        steps = LINES.parse_unfinished(DFA, text).steps
        return bool(steps and DFA.check(steps).bad_step)

    reply = "Let's trace it.\nRecall that B x A.\n**A x C**.\nOn we go\nC y B\nAnswer B"
    assert not any(is_stopped(reply[:end]) for end in range(len(reply)))
    assert is_stopped("Let's trace it.\nFirst, A x B.\n")


PIECES = [
    *'AxCyB \n\n.,*`"[]{}()1',
    " ",
    "A x C",
    "Then ",
    "not ",
    "Answer ",
    "the answer is ",
    "Step 2:",
    "after",
    "null",
]


@settings(derandomize=True, max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_is_read_with_spans_in_order(text):
    for problem in (DFA, CHAIN, Sums()):
        reply = LINES.parse(problem, text)
        edges = [0, *(edge for span in reply.spans.steps for edge in (span.start, span.end)), len(text)]
        assert edges == sorted(edges) and len(reply.spans.steps) == len(reply.steps)


class Sums(Problem):
    """Its checker calls no name invented."""

    choices = tuple("0123456789")
    answer = "5"

    def __init__(self, *, numbered=False):
        self.step_fields = ("number", "before", "digit", "total") if numbered else ("total",)

    def data(self):
        return {"digits": [7, 6, 2]}

    def statement(self, style):
        return "7 + 6 + 2?"

    def trace(self):
        totals = [total % 10 for total in accumulate([0, 7, 6, 2])]
        rows = zip([1, 2, 3], totals, [7, 6, 2], totals[1:], strict=False)
        return [dict(zip(self.step_fields, map(str, row[-len(self.step_fields) :]), strict=True)) for row in rows]

    def check(self, steps):
        given = [
            {name: str(value).rstrip(".:") if name == "number" else value for name, value in step.items()}
            for step in steps
        ]
        done = sum(given[:count] == self.trace()[:count] for count in range(1, min(len(given), 3) + 1))
        bad_step = BadStep(done + 1, "false", "no") if done < len(given) else None
        return Check(valid=not bad_step, complete=given == self.trace(), progress=done / 4, bad_step=bad_step)


def test_a_users_family_gets_the_same():
    assert proved(Sums(), ["Sure!", "Add 7 and 6.", "**7**", "Step 2:", "Total: 3", "then 5.", "Answer 5"])
    for false in ("4", "**4**", "Total: 4", "14."):
        assert not proved(Sums(), [false, "7", "3", "5", "Answer 5"])


@pytest.mark.parametrize("number", ["{}", "{}.", "{})", "Step {}:", "**Step {}:**", "- {}"])
def test_a_steps_number_may_be_its_first_field(number):
    steps = [f"{number.format(place)} {values}" for place, values in enumerate(["0 7 7", "7 6 3", "3 2 5"], 1)]
    assert proved(Sums(numbered=True), ["Let's add them up.", *steps, "Answer 5"])
