"""Every format keeps one contract, and a new one needs nothing but its module and its registration."""

import sys

import pytest

from replies import toy_format
from support.commands import run, write_lines
from support.docs import save_examples
from tracegym.core.errors import UserError
from tracegym.generators import Problem, Stream, make_task
from tracegym.generators.registry import BUILT_IN
from tracegym.replies.registry import FORMATS
from tracegym.rewards import verify
from tracegym.rewards.verdict import judge

WITH_TOY_FORMAT = [sys.executable, toy_format.__file__]


@pytest.fixture
def users_family(tmp_path, monkeypatch):
    """The manual's own example, on the path of the commands that a test starts."""
    save_examples("own-task.md", tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    return "sums:Sums"


@pytest.mark.parametrize("family", BUILT_IN)
@pytest.mark.parametrize("name", [*FORMATS, "tildes"])
def test_a_format_reads_back_what_it_writes_after_any_thinking(monkeypatch, family, name):
    monkeypatch.setitem(FORMATS, "tildes", toy_format.Tildes())
    problem = Stream(make_task(family)).problem(0)
    written = problem.reference_reply(name)
    thinking = f"<think>{written}</think>\n"
    judgement = judge(problem, thinking + written, reply=name)
    has_steps = FORMATS[name].has_steps
    verdict = judgement.verdict
    assert (verdict.correct, verdict.well_formed, verdict.failure, verdict.proved) == (True, True, None, has_steps)
    assert list(judgement.reply.steps) == (problem.trace() if has_steps else [])
    spans = judgement.reply.spans
    assert len(spans.steps) == len(judgement.reply.steps)
    assert all(span.start >= len(thinking) for span in [*spans.steps, spans.answer])
    assert problem.answer in spans.answer.of(thinking + written)


@pytest.mark.parametrize("family", BUILT_IN)
def test_the_full_prompt_asks_for_a_new_format_and_shows_it(monkeypatch, family):
    tildes = toy_format.Tildes()
    monkeypatch.setitem(FORMATS, "tildes", tildes)
    problem = Stream(make_task(family)).problem(0)
    example = problem.example()
    prompt = problem.prompt("full", "tildes")
    assert f"{tildes.request(problem)}\n{problem.step_help}" in prompt
    assert prompt.endswith(tildes.write(example, example.trace(), example.answer))


def test_a_registered_format_works_in_the_commands_for_a_users_family(users_family, tmp_path):
    [record] = run([*WITH_TOY_FORMAT, "generate", users_family, "--reply", "tildes", "--count", 1]).records
    assert record["reply"] == "tildes"
    assert "Write each step as @total@" in record["prompt"]
    proof = "".join(f"@{step['total']}@ " for step in record["trace"]) + f"=> {record['answer']}"
    lines = [record | {"response": proof}, record | {"response": proof, "finish_reason": "length"}]
    finished, cut_off = run([*WITH_TOY_FORMAT, "verify", write_lines(tmp_path / "replies.jsonl", lines)]).records
    assert finished["proved"]
    assert cut_off["failure"] == "reasoning_explosion"
    run([*WITH_TOY_FORMAT, "generate", "dfa", "--reply", "tilde"]).refused("choose from trace, answer, lines, tildes")


def test_a_formats_name_is_read_in_any_case_and_an_unknown_one_is_refused():
    problem = Stream(make_task("dfa")).problem(0)
    assert verify(problem, f"The answer is {problem.answer}", reply=" Answer").correct
    with pytest.raises(UserError, match="unknown reply format 'answers'; did you mean 'answer'"):
        verify(problem, problem.answer, reply="answers")


class Chatty(Problem):
    """A user's problem that words its own request and reference reply."""

    answer = "YES"
    choices = ("YES", "NO")
    step_fields = ("claim",)

    def data(self):
        return {}

    def statement(self, style):
        return "Is it so?"

    def trace(self):
        return [{"claim": "it is"}]

    def check(self, steps):
        raise NotImplementedError

    def example(self):
        return self

    def request(self, reply):
        return f"Please! {super().request(reply)}"

    def reference_reply(self, reply="trace"):
        return f"Gladly: {super().reference_reply(reply)}"


def test_a_users_overrides_shape_the_prompt():
    problem = Chatty()
    assert problem.prompt("short", "answer") == "Please! Reply with YES or NO only.\nIs it so?"
    assert problem.prompt("full", "answer").endswith("Its reply:\nGladly: YES")
    assert problem.prompt("full", "trace") == (
        "Is it so?\n\n# Instructions\n"
        'Please! Reply in JSON: {"reasoning":[{"claim":...},...],"final_answer":...} with YES or NO.\n'
        "Give the steps that lead to the answer.\n\n"
        "# Example\nAnother problem:\nIs it so?\nIts reply:\n"
        'Gladly: {"reasoning":[{"claim":"it is"}],"final_answer":"YES"}'
    )
