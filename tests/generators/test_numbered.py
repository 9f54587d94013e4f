"""Automata whose symbols and steps are numbered."""

import pytest

from tracegym.core.errors import UserError
from tracegym.generators import Stream, load_problem, make_task
from tracegym.generators.audit import audit
from tracegym.generators.stream import split_of
from tracegym.rewards import verify

every_automaton = pytest.mark.parametrize("name", ["dfa", "nfa", "pushdown", "semiautomaton", "transducer"])
FLIP = {"start": "A", "input": "xxy", "transitions": {"A": {"x": "B", "y": "A"}, "B": {"x": "A", "y": "B"}}}


def test_the_symbols_count_down_and_each_step_begins_with_its_number():
    problem = load_problem("dfa", FLIP | {"numbered": True})
    assert problem.prompt("terse", "lines").endswith("Start A, input\n3 x\n2 x\n1 y")
    assert problem.reference_reply("lines") == "3 A x B\n2 B x A\n1 A y A\nAnswer A"


@every_automaton
@pytest.mark.parametrize("style", ["full", "short", "terse"])
@pytest.mark.parametrize("reply", ["lines", "trace", "answer"])
def test_the_reference_is_right_in_every_wording(name, style, reply):
    record = Stream(make_task(name, numbered=True, length=12, prompt=style, reply=reply))[0]
    problem = load_problem(name, record["problem"])
    assert f"12 {record['problem']['input'][0]}" in record["prompt"]
    verdict = verify(problem, problem.reference_reply(reply), reply=reply)
    assert (verdict.correct, verdict.proved, verdict.well_formed) == (True, reply != "answer", True)


@pytest.mark.parametrize(
    ("reply", "bad_step"),
    [
        ("3. A x B\n2. B x A\n1. A y A", None),
        ("1. 3 A x B\n2. 2 B x A\n3. 1 A y A", None),
        ("3 A x B\n3 B x A\n1 A y A", (2, "unjustified")),  # Symbol 3 is an x, so the step is true and out of turn.
        ("1 A x B\n2 B x A\n3 A y A", (1, "false")),
        ("3 A x B\n2 B x A\n0 A y A", (3, "false")),
        ("3 A x B\n2 B x A\n1 A y A\n1 A y A", (4, "unjustified")),
    ],
)
def test_the_verifier_checks_each_number(reply, bad_step):
    verdict = verify(load_problem("dfa", FLIP | {"numbered": True}), f"{reply}\nAnswer A", reply="lines")
    assert verdict.correct and verdict.proved == verdict.consistent == (bad_step is None)
    assert (verdict.bad_step and (verdict.bad_step.number, verdict.bad_step.kind)) == bad_step


def test_steps_without_their_numbers_prove_nothing():
    plain, numbered = (load_problem("dfa", FLIP | {"numbered": flag}) for flag in (False, True))
    assert not any(verify(numbered, plain.reference_reply(reply), reply=reply).proved for reply in ("lines", "trace"))
    with pytest.raises(UserError, match="numbered: must be true or false"):
        load_problem("dfa", FLIP | {"numbered": "down"})


@every_automaton
def test_numbers_move_no_problem_to_another_split(name):
    stream = Stream(make_task(name, numbered=True), split="test")
    assert {split_of(load_problem(name, stream[index]["problem"] | {"numbered": False})) for index in range(20)} == {
        "test"
    }


@every_automaton
def test_the_numbers_open_no_shortcut(name):
    found = audit(make_task(name, prompt="terse", numbered=True), 1000)
    assert found["leaks"] == [] and max(found["proof_policies"].values()) < 0.01
