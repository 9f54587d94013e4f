import sys

import pytest

from support.commands import ROOT, TRACEGYM, run, write_lines
from tracegym.cli.main import COMMANDS

PROBLEM = {
    "events": ["A", "B", "C"],
    "facts": [["A", "after", "C"], ["B", "during", "C"]],
    "question": ["A", "after", "B"],
}
LINE = {
    "task": "interval",
    "problem": PROBLEM,
    "response": '{"reasoning": [{"lhs": "A", "rel": "after", "rhs": "C"}], "final_answer": "YES"}',
}


def test_verify_gives_the_documented_verdict(cli, tmp_path):
    [verdict] = cli("verify", write_lines(tmp_path / "in.jsonl", [LINE])).records
    expected = {"correct": True, "valid": True, "proved": False, "category": "true_reasoning", "failure": None}
    assert verdict | expected == verdict
    assert verdict["rewards"] == {"accuracy": 1.0, "one_minus_accuracy": 0.0, "trace_validity": 0.0}


def test_explain_shows_the_first_bad_step_and_what_was_true(cli, tmp_path):
    wrong = LINE["response"].replace(
        '"after", "rhs": "C"}', '"meets", "rhs": "B"}, {"lhs": "\\u001b[2J", "rel": "b", "rhs": "B"}'
    )
    shown = cli("verify", write_lines(tmp_path / "in.jsonl", [LINE | {"response": wrong}]), "--explain").ok().out
    assert "BAD step 1: A meets B" in shown and "the facts give A after B" in shown and "\x1b" not in shown


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"problem": PROBLEM | {"facts": [*PROBLEM["facts"], ["A", "before", "B"]]}}, "contradict"),
        ({"problem": PROBLEM | {"facts": [["A", "befor", "C"]]}}, "did you mean 'before'"),
        ({"problem": PROBLEM | {"question": ["A", "after", "Z"]}}, "unknown event 'Z'"),
        ({"problem": "A after C"}, "must be a JSON object"),
        ({"problem": None}, "no 'problem'"),
        ({"answer": "NO"}, "its problem gives 'YES'"),
        ({"task": "intervals"}, "did you mean 'interval'"),
        (
            {"task": "dfa", "problem": {"start": "q0", "input": "ab", "transitions": {"q0": {"a": "q0"}}}},
            "unknown symbol 'b'",
        ),
    ],
)
def test_a_bad_problem_names_its_line_and_leaves_no_half_file(cli, tmp_path, change, cause):
    file = write_lines(tmp_path / "in.jsonl", [LINE, LINE | change])
    cli("verify", file, "--out", tmp_path / "out.jsonl").refused(file, "line 2", cause)
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("generate intervall", "did you mean 'interval'"),
        ("generate dfa --state 3", "did you mean 'states'"),
        ("generate dfa --states 1", "states: must be at least 2"),
        ("generate dfa --length many", "must be a whole number"),
        ("generate dfa --count -1", "at least 0"),
        ("generate interval --difficulty nan", "must be a number"),
        ("generate tracebench --hops 3", "unknown knob 'hops'"),
        ("genrate dfa", "did you mean 'generate'"),
        ("verify absent.jsonl", "absent.jsonl: No such file"),
        ("tasks --jsn", "did you mean '--json'"),
    ],
)
def test_a_mistake_gets_one_line(cli, words, phrase):
    cli(*words.split()).refused(phrase)


def test_a_mistake_in_a_mixture_names_its_file(cli, tmp_path):
    (file := tmp_path / "mix.yaml").write_text("tasks: [{task: dfa, states: 1}]")
    cli("generate", file).refused(f"{file}: tasks: dfa: states")


def test_tasks_lists_every_family_with_its_knobs(cli):
    listed = {record["task"]: record for record in cli("tasks", "--json").records}
    assert list(listed) == ["interval", "dfa", "nfa", "transducer", "pushdown", "semiautomaton"]
    assert listed["dfa"]["knobs"]["states"]["default"] == "5"
    assert "--hops" in cli("tasks", "interval").out


def test_the_gallery_in_the_docs_is_current(cli):
    assert cli("gallery").ok().out == (ROOT / "docs" / "gallery.md").read_text()


@pytest.mark.parametrize(
    "command", [*COMMANDS, "delean annotate", "delean profile", "delean assess", "sweep status", "generate dfa"]
)
def test_every_command_has_help(command):
    assert "--" in run([*TRACEGYM, *command.split(), "--help"]).ok().out


def test_release_can_name_its_extra_where_pyyaml_is_not_installed():
    script = "import sys; sys.modules['yaml'] = None; from tracegym.cli.main import main; main(['release', '--help'])"
    assert "--merged" in run([sys.executable, "-c", script]).ok().out


def test_generating_and_verifying_import_nothing_heavy():
    script = "import sys, tracegym.rewards; from tracegym.cli.main import main; "
    script += "main(['generate', 'interval']); print(*sys.modules)"
    assert not {"torch", "numpy", "yaml", "ruamel.yaml", "pydantic_core", "datasets"} & set(
        run([sys.executable, "-c", script]).ok().out.splitlines()[-1].split()
    )
