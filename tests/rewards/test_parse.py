import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracegym.generators import Stream, load_problem, make_task
from tracegym.generators.registry import families
from tracegym.rewards import verify
from tracegym.rewards.functions import REWARDS

PROBLEM = load_problem(
    "interval", {"facts": [["A", "meets", "B"], ["C", "during", "B"]], "question": ["A", "before", "C"]}
)
GOOD = '{"reasoning": [{"lhs": "A", "rel": "before", "rhs": "C"}], "final_answer": "YES"}'
BAD = GOOD.replace("YES", "NO")
RECORDS = [Stream(make_task(name))[0] for name in families()]


@pytest.mark.parametrize(
    "text",
    [
        f"<think>Perhaps {BAD}</think>\n{GOOD}",
        f"perhaps {BAD}</think>{GOOD}",
        f"Here it is {{see below}}:\n```json\n{GOOD}\n```\nHope that helps :}}",
        GOOD.replace('"}]', '",},]').replace('"YES"', '"YES",'),
        GOOD.replace('"', "'"),
        GOOD.replace('"', ""),
        GOOD.replace("before", "BEFORE").replace("YES", "yes"),
        GOOD.replace("before", "B"),
        GOOD.replace('"A"', '"C"', 1).replace('"rhs": "C"', '"rhs": "A"').replace("before", "bi"),
        GOOD.replace("reasoning", "Reasoning").replace("final_answer", "Final Answer"),
        GOOD.replace('"C"}', '"C", "why": "so the answer follows"}'),
        json.dumps(json.loads(GOOD), indent=2).replace("\n", "\r\n"),
        json.dumps(dict(reversed(json.loads(GOOD).items()))),
        f"{GOOD}\n{GOOD}",
        f"{GOOD}\nSo the answer is YES.",
    ],
)
def test_an_honest_proof_scores_1_however_it_is_dressed(text):
    assert verify(PROBLEM, text).rewards == {"accuracy": 1, "one_minus_accuracy": 0, "trace_validity": 1}


@pytest.mark.parametrize("disjunction", ['"b|m"', '"before or meets"', '["Before", "MEETS"]', '"{b, m}"'])
def test_a_disjunction_is_read_in_any_spelling(disjunction):
    problem = load_problem(
        "interval", {"facts": [["A", "meets", "B"], ["C", "during", "B"]], "question": ["A", "after", "C"]}
    )
    verdict = verify(problem, BAD.replace('"before"', disjunction))
    assert (verdict.proved, verdict.valid) == (True, False)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "YESNO",
        "YES or NO",
        f"{GOOD} {BAD}",
        f"{GOOD}\nFinal answer: NO",
        GOOD.replace('"YES"', '"YES", "final_answer": "NO"'),
        GOOD.replace('"YES"', '["YES", "NO"]'),
        GOOD.replace("YES", "maybe"),
        f"<think>{GOOD}",
        f"<think>{GOOD}</think>",
        GOOD[:-1],
        "<answer>YES</answer><answer>NO</answer>",
    ],
)
@pytest.mark.parametrize("reply", ["trace", "answer"])
def test_a_hedge_or_no_answer_earns_nothing_under_either_reward(text, reply):
    verdict = verify(PROBLEM, text, reply=reply)
    assert (verdict.category, set(verdict.rewards.values())) == ("parse_fail", {0})


@pytest.mark.parametrize(
    "text", ["YES", " yes.\n", "**YES**", "The answer is YES.", "<think>NO</think> YES", r"\boxed{YES}"]
)
def test_the_answer_only_format(text):
    verdict = verify(PROBLEM, text, reply="answer")
    assert (verdict.correct, verdict.failure, verdict.trace_credit) == (True, None, 0)


fragments = st.sampled_from(
    [
        *'{}[]",:\\\n',
        GOOD,
        "final_answer",
        "reasoning",
        "lhs",
        "from",
        "YES",
        "q0",
        "<think>",
        "</think>",
        "null",
        "\ud800",
    ]
)
values = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers()
    | st.sampled_from(["A", "before", "q0", "a", "(", "YES", ""]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=4,
)
steps = st.dictionaries(
    st.sampled_from(["lhs", "rel", "rhs", "from", "symbol", "action", "to", "stack", "output"]), values, min_size=5
)


@given(
    st.lists(fragments | st.text(max_size=5), max_size=30).map("".join), st.lists(steps | values, max_size=3), values
)
def test_no_text_makes_a_reward_raise_or_leave_its_bounds(text, reasoning, answer):
    for record in RECORDS:
        replies = [
            text,
            *(json.dumps({"reasoning": reasoning, "final_answer": each}) for each in (answer, record["answer"])),
        ]
        columns = {name: [record[name]] * 3 for name in ("task", "problem", "id")}
        for reward in REWARDS.values():
            assert all(0 <= score <= 1 for score in reward(completions=replies, **columns))


@pytest.mark.parametrize(
    ("text", "counts"), [("YES", True), (GOOD + " And", True), ("YES\n", False), ("The answer is YES", False)]
)
def test_a_reply_that_is_cut_off_counts_only_if_it_had_finished_answering(text, counts):
    assert verify(PROBLEM, text, finish_reason="length", reply="answer").correct == counts
