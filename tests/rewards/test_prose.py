"""Answers in prose and in any usual notation, and the answer that a thought ends on."""

import pytest

from tracegym.generators.registry import load_problem
from tracegym.rewards import verify

TABLE = {f"q{n}": {"a": f"q{(n + 1) % 4}", "b": f"q{n}"} for n in range(4)}
DFA = load_problem("dfa", {"transitions": TABLE, "start": "q0", "input": list("aaba")})
ACCEPTS = load_problem("dfa", {"transitions": TABLE, "start": "q0", "input": list("aaba"), "accepting": ["q3"]})
NFA = load_problem(
    "nfa", {"transitions": {"q0": {"a": ["q1", "q2"]}, "q1": {}, "q2": {}}, "start": ["q0"], "input": ["a"]}
)
BRACKETS = load_problem("pushdown", {"input": list("({["), "question": "close"})
WORKING = "Start in q0.\n1. On a, the state is q1.\n2. On a, it ends up in q2.\n3. On b, it stays in q2.\n\n"


@pytest.mark.parametrize("before", ["", WORKING])
@pytest.mark.parametrize(
    "text",
    [
        r"\boxed{q_3}",
        r"$$\boxed{q_{3}}$$",
        "\\[\n\\boxed{\\text{q3}}\n\\]",
        "q\u2083",
        "**q3**",
        "The final state is q3.",
        "The final state is $q_3$.",
        r"Thus, the final state of the machine is \( q_3 \).",
        "The machine ends in state **q3**.",
        "So it ends in **state q3**, since the last symbol leaves q2.",
        "After reading the last a from q2, we are in state `q3`.",
        "**Final state:** q3",
        "Therefore, the final state is:\n\n**q3**",
        "### Final Answer\n\nq3",
        "The final state is q3. It was reached from q2, or so the table says.",
        "The answer is q3, because a leads there from q2.",
        "The final state is determined by the table. After all four symbols, the machine ends in q3. Hope that helps!",
    ],
)
def test_a_conclusion_is_read(before, text):
    verdict = verify(DFA, before + text, reply="answer", finish_reason="stop")
    assert (verdict.answer, verdict.category, verdict.failure) == ("q3", "answer_only", None)
    assert verify(DFA, before + text.replace("3", "1").replace("\u2083", "\u2081"), reply="answer").answer == "q1"


@pytest.mark.parametrize(
    ("problem", "text", "answer"),
    [
        (ACCEPTS, "It ends in q3, so the input is accepted.", "YES"),
        (ACCEPTS, "No, since it ends in q2.", "NO"),
        (ACCEPTS, "**YES**\n\nThe run ends in q3, which accepts.", "YES"),
        (NFA, r"The final set of states is $\{q_1, q_2\}$.", "q1 q2"),
        (NFA, r"\boxed{\{q_1, q_2\}}", "q1 q2"),
        (BRACKETS, "Three are open.\nThe brackets that close them are: `] } )`", "] } )"),
    ],
)
def test_so_is_one_of_any_family(problem, text, answer):
    assert verify(problem, text, reply="answer").answer == answer


@pytest.mark.parametrize(
    ("problem", "text"),
    [
        *(
            (DFA, before + text)
            for before in ("", WORKING)
            for text in [
                "The final state is q3 or q1.",
                "The final state is either q1 or q3.",
                "The final state is q1, q2, q3.",
                "The final state is q3 (or q1).",
                "The final state is q3. Or maybe q1.",
                "The final state is q1. The final state is q3.",
                "It ends in q1. It ends in q3.",
                "It could be q1, but it might also be q3.",
                "The final state is not q3.",
                "I don't think that the final state is q3.",
                "If the final state is q3, we are done.",
                "Could the final state be q3?",
                "q1\nq2\nq3",
                "q1 or\nq3",
                r"\boxed{q_1} or \boxed{q_3}",
                "The final state is q1 or q3.\n\nq3",
                "The states are q0, q1, q2 and q3.",
            ]
        ),
        (ACCEPTS, "The input is not accepted."),
        (ACCEPTS, "Yes, or no."),
        (ACCEPTS, "YES\nOn second thought:\nNO"),
        (ACCEPTS, "No state is left out of the table."),
    ],
)
def test_a_hedge_earns_nothing(problem, text):
    assert not any(verify(problem, text, reply="answer").rewards.values())


def test_prose_that_was_cut_off_has_no_answer():
    assert verify(DFA, WORKING + "So it ends in q3", reply="answer", finish_reason="length").answer is None


def test_a_bare_answer_is_still_a_guess_where_steps_were_asked_for():
    assert [verify(DFA, "q3", reply=reply).category for reply in ("trace", None)] == ["spurious_guessing"] * 2


@pytest.mark.parametrize(
    ("thought", "answer"),
    [
        (WORKING + "So the final state is q3. I will write only that.", "q3"),
        (
            "The final state is q1. Wait, I misread the table.\n" + WORKING + "Then a gives q3. So the answer is q3.",
            "q3",
        ),
        ("The answer is q3. No, the last step is wrong: the final state is q2.", "q2"),
        ('I will write {"reasoning": [], "final_answer": "q3"}', "q3"),
        ("It is hard. The answer is q1 or q3.", None),
        ("The answer is q3.\n" + "But let me look at it all again.\n" * 60, None),
    ],
)
@pytest.mark.parametrize("opening", ["<think>", ""])
def test_the_answer_that_a_thought_ends_on_is_measured_and_not_rewarded(opening, thought, answer):
    verdict = verify(DFA, f"{opening}{thought}</think>q0", reply="answer")
    assert (verdict.thought_answer, verdict.right_only_in_thought) == (answer, answer == "q3")
    assert verdict.rewards == verify(DFA, "q0", reply="answer").rewards


def test_a_right_thought_that_is_cut_off_gave_no_wrong_answer():
    verdict = verify(DFA, "<think>So the answer is q3. Let me check", reply="answer", finish_reason="length")
    assert (verdict.thought_correct, verdict.right_only_in_thought) == (True, False)
    assert verify(DFA, "q3", reply="answer").thought_correct is None
