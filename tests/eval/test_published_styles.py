"""Faults that real replies and real gold answers showed, each with further cases of its kind."""

import pytest

from tracegym.eval.graders.registry import grade


def read(grader, gold, reply):
    return grade(grader, gold, reply)["extracted"]


@pytest.mark.parametrize(
    ("grader", "reply", "answer"),
    [
        ("mmlu", "The answer is **B**. Here is why:\n\nA. Glass does not conduct.", "B"),
        ("mmlu", "The answer is **B** for these reasons:\n\nA. Glass does not conduct.", "B"),
        ("mmlu", "The answer is (B), because:\n\n(A) is too small.", "B"),
        ("mmlu", "The answer is B, and here's why:\n\n- A. fails", "B"),
        ("mmlu", "The answer is **B**:\n\nA. Glass does not conduct.", "B"),
        ("mmlu", "**Answer: B.** Explanation:\n\nA. Glass does not conduct.", "B"),
        ("mmlu", "## Answer\n\n**B. copper**. Here's why:\n\nA. Glass does not conduct.", "B"),
        ("mmlu", "The answer is B. Here's why this is the correct answer:\n\nA. Glass fails.", "B"),
        ("mmlu", "The answer is B or C. Here's why:\n\nB. Copper conducts.", None),
        ("mmlu", "The answer is not A. Here's why:\n\nA. Glass fails.", None),
        ("mmlu", "The answer is the following option:\n\nB. copper", "B"),
        ("gsm8k", "The answer is 42, because of the following:\n\n7 tables seat 6 each.", "42"),
        ("gsm8k", "The answer is 42:\n\n7 tables seat 6 each.", "42"),
        ("gsm8k", "The answer is **42 guests**. The steps are:\n\n7 tables seat 6 each.", "42"),
        ("gsm8k", "The answer is 42. Here is how I got the answer:\n\n7 tables seat 6 each.", "42"),
        ("gsm8k", "The answer is 1. Let me explain:\n\n7 less 6.", "1"),
        ("gsm8k", "The answer is unclear. Here's why:\n\n7 tables seat some guests.", None),
        ("gsm8k", "The answer is the sum of 3 and 4:\n\n7", "7"),
        ("gsm8k", "The answer is, to 2 decimal places:\n\n3.14", "3.14"),
        ("gsm8k", "Final answer: We have 3 boxes. The total is:\n\n42", "42"),
        ("math500", "The answer is $\\frac{1}{2}$, since:\n\n$3$ of $6$ faces are even.", "\\frac{1}{2}"),
        ("math500", "The answer is $x$ plus one, which is:\n\n$5$", "5"),
        ("bbh", "The answer is No, as shown below:\n\nYes, he turns, but too late.", "no"),
        ("exact", "The answer is Paris. Here's why:\n\nRome is in Italy.", "Paris"),
        ("exact", "The answer is Paris, for the following reasons:\n\nRome is in Italy.", "Paris"),
        ("exact", "The answer is the following city:\n\nParis", "Paris"),
    ],
)
def test_a_colon_at_the_end_of_a_line_hides_no_answer_before_it(grader, reply, answer):
    gold = {"mmlu": "A", "bbh": "Yes", "exact": "Rome"}.get(grader, "7")
    assert read(grader, gold, reply) == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("It fizzes.\n\nThe powder is **B. chalk**.", "B"),
        ("It fizzes.\n\nThe closest value is **D) 2 s**, although it is not exact.", "D"),
        ("It fizzes.\n\nThe most plausible cause would be option C. It explains the gas.", "C"),
        ("It fizzes.\n\nTherefore, the product is **C. E. coli**.\n\nI hope this helps.", "C"),
        ("It fizzes.\n\nThe best match is:\n\n* **B. chalk**\n\nIt reacts. It is white.", "B"),
        ("It fizzes.\n\nThe powder that fits is chalk (B). It reacts with acid.", "B"),
        ("Since sand does not fizz, the powder is **B. chalk**. It reacts.", "B"),
        ("The most likely powder is **B. chalk**.\n\nAs for the rest:\nIt is white.\n* **A. sand** stays put.", "B"),
        ("The least likely powder is **A. sand**. The most likely is **B. chalk**. It reacts.", "B"),
        ("The most likely powder is **A. sand**. Wait, it fizzes. The best fit is **B. chalk**. Done.", "B"),
        ("The most likely powder is **A. sand**. No, that is wrong.", None),
        ("The most likely powder is **A. sand** or **B. chalk**.", None),
        ("The most likely powder is not **A. sand**.", None),
        ("The least likely powder is **A. sand**.", None),
        ("The most tempting choice is **A. sand**, which does not fizz.", None),
        ("The first candidate is **A. sand**. The second is **B. chalk**.", None),
        ("The white one is **A. sand**. The grey one is **B. chalk**.", None),
        ("If it were dry, the best fit would be **A. sand**.", None),
        ("The powder is **A. sand**, but that does not fizz.", None),
        ("The missing vitamin is C. It is found in lemons.", None),
        ("The work is $\\boxed{5 \\, \\mathrm{J}}$.", None),
        ("The answer is $25^\\circ \\text{C}$.", None),
        ("The answer is $4 \\, \\mu \\text{F}$.", None),
        ("The answer is 3 $\\text{A}$.", None),
        ("The answer is $\\boxed{2 \\frac{\\text{J}}{\\text{s}}}$.", None),
        ("The answer is $\\text{H}_2\\text{O}$.", None),
        ("The answer is 0.25 **A**.", None),
        ("The one we can exclude is **A. sand**.", None),
        ("The answer is 2400 joules (J).", None),
        ("The answer is $0.25 \\, \\text{A}$ (C).", "C"),
        ("The answer is $\\boxed{\\text{(C) } 0.25 \\, \\text{A}}$.", "C"),
        ("So the shape is $\\textbf{C}$.", "C"),
    ],
)
def test_an_option_is_known_by_its_label_and_a_unit_is_none(reply, answer):
    assert read("mmlu_pro", "A", reply) == answer


@pytest.mark.parametrize(
    ("gold", "answer", "correct"),
    [
        ("6.02e23", r"602 \times 10^{21}", True),
        ("1e-5", "10^{-5}", True),
        ("3e-2", "0.03", True),
        ("1.6E-19", r"1.6 \cdot 10^{-19} \, \text{C}", True),
        ("1.6e-19", r"1.7 \times 10^{-19}", False),
        ("4.5e+3", "4500", True),
        ("2e-1", "-1 + 2e", True),
        ("2e^{3}", r"2 \mathrm{e}^3", True),
        ("2", r"2 \mathrm{e}", False),
        ("(1e3, 2)", "(1000, 2)", True),
        (r"\frac{1}{2024!}", r"\frac{1}{2023!}", False),
        (r"(1, 2^{-80})", r"(1, 2^{-79})", False),
        (r"1 - 2^{-80}", r"1 - 2^{-79}", False),
        (r"e^{-100}", r"e^{-101}", False),
        ("0.5^{100}", "0.5^{99}", False),
        ("0", "0.0000001", False),
        ("0.000001", "2^{-20}", False),
        ("1.0000001", "1.0000002", False),
        ("0.5", "0.5000001", False),
        (r"0.00001\%", r"0.00002\%", False),
        (r"\frac{1}{3}", "0.333333", True),
        (r"\frac{1}{3000}", "0.000333333", True),
        ("0.3333333333333333", "0.333333", True),
        ("0.30000000000000004", "0.3", True),
        (r"\frac{1}{8}", r"12.5\%", True),
        ("1234.5", "1,234.50", True),
        (r"\frac{5\pi}{2}", r"2.5\pi", True),
        (r"30.5^\circ", "30.5", True),
        (r"\sqrt{2} + \sqrt{3}", r"\sqrt{5 + 2\sqrt{6}}", True),
        ("[0.5, 1.5)", r"[\frac12, \frac32)", True),
        ("40 - 5t", "35", False),
        ("40-5 t", "-5t + 40", True),
        ("35", "40 - 5h", False),
        ("2 m g", "2", False),
        ("3 m", "3", False),
        ("3m", "3 m", True),
        ("7", "7t", False),
        (r"\pi r^2 h", r"\pi r^2", False),
        (r"\frac{1}{2}bc", r"\frac{1}{2}", False),
        (r"\frac{1}{2}", r"\frac{1}{2} abc", False),
        ("3", r"3\mathbf{v}", False),
        ("12", "12 m", True),
        ("12", "12cm", True),
        ("12", "12 square feet", True),
        (r"4\pi", r"4\pi cm^2", True),
        ("9.8", r"9.8 \mathrm{~m} / \mathrm{s}^{2}", True),
        ("9.8", "9.8 m/s^2", True),
        (r"864 \mbox{ inches}^2", "864", True),
        ("7t", r"7t \text{ metres}", True),
        ("5, 7", r"5 \text{ cm}, 7 \text{ cm}", True),
        ("5", r"5 \text{ cm}, 7 \text{ cm}", False),
        ("5", r"5 \text{ or } 7 \text{ cm}", False),
        ("2", r"2 \text{ hours } 30 \text{ minutes}", False),
        (r"6:20 \text{ p.m.}", r"\text{6:20 PM}", True),
        (r"6:20 \text{ p.m.}", "18:20", True),
        (r"6:20 \text{ a.m.}", "18:20", False),
        (r"\text{4:30 p.m.}", r"4\!:\!30\text{ p.m.}", True),
        (r"6 \text{ p.m.}", r"6:00 \text{ pm}", True),
        (r"6 \text{ p.m.}", r"6 \text{ a.m.}", False),
        ("12:00 a.m.", "12:00 p.m.", False),
        ("6:20", "9:30", False),
        ("2:00", "3:00", False),
        ("3:15:20", "6:30:20", False),
        (r"6\text{p.m.}", r"6\text{a.m.}", False),
        ("4am", "4", False),
        (r"\frac{1}{2}mg", r"\frac{1}{2}", False),
        ("6.2e14", "6.2 x 10^14", True),
        (r"10\%", r"10 \text{ percent}", True),
        ("5", "5th", True),
        ("(1,100.5)", "(1, 100.5)", True),
        ("3:4", r"\frac{3}{4}", True),
    ],
)
def test_formulas_are_equal_only_if_their_values_are(gold, answer, correct):
    assert grade("math500", gold, f"So the answer is $\\boxed{{{answer}}}$.")["correct"] is correct


@pytest.mark.parametrize(
    "time", ["6:20 {}", "$6:20$ {}", "$\\boxed{{6:20}}$ {}", "**6:20 {}**", "$6:20 \\text{{ {}}}$"]
)
@pytest.mark.parametrize("half", ["a.m.", "AM"])
def test_the_half_of_the_day_counts_wherever_it_stands(time, half):
    reply = f"The answer is {time.format(half)} That is when it leaves."
    assert [grade("math500", f"6:20 \\text{{ {each}}}", reply)["correct"] for each in ("a.m.", "p.m.")] == [True, False]


@pytest.mark.parametrize(
    ("grader", "gold", "reply"),
    [
        ("math500", "\\frac{1}{2}", '{"reasoning": "It is 3 of 6, "answer": "\\\\frac{1}{2}"}'),
        ("gsm8k", "84", '{"reasoning": "A 5" nail, so 9 and 3", "answer": 84, "confidence": 0.9}'),
        ("mmlu", "B", '{"reasoning": "Not A, "final_answer": "B"}'),
        ("exact", "Paris", '{"reasoning": "The capital,\n"answer": "Paris"}'),
        ("exact", '""', "The answer is: ''"),
        ("exact", "''", 'The answer is `""`.'),
    ],
)
def test_quotation_marks_lose_no_answer(grader, gold, reply):
    assert grade(grader, gold, reply)["correct"]


@pytest.mark.parametrize("grader", ["exact", "short_answer"])
def test_noise_is_not_parsed_as_a_text_answer(grader):
    replies = ["zzz", "of the the 7 ,", "Paris", "The answer is: Rome"]
    assert [grade(grader, "Paris", reply)["parsed"] for reply in replies] == [False, False, True, True]
