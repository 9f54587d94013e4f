"""`tracegym calibrate`, on scripted solvers whose edge is known, and on real runs of the tiny model."""

import json
from contextlib import contextmanager
from random import Random

import pytest
import yaml

from support.commands import write_lines
from support.endpoint import serving
from support.training import EASY, STEPS, step_recipe, write_yaml
from tracegym.generators import Stream, make_task
from tracegym.generators.stream import split_of
from tracegym.planning import calibrate as calibrating

DFA = {"states": 3, "prompt": "terse", "reply": "lines"}
SMALL = ["--problems", 12, "--num_generations", 3]
LOCAL = ["--engine", "transformers", "--dtype", "float32"]


@pytest.fixture
def solver(cli, tmp_path, monkeypatch):
    """Calibrate a served model whose reply is a function of the live problem and a random source."""
    problems = {}
    examples = calibrating._Trial._examples

    def noted(trial, level):
        drawn = examples(trial, level)
        problems.update({each.prompt: each.problem for each in drawn})
        return drawn

    monkeypatch.setattr(calibrating._Trial, "_examples", noted)

    @contextmanager
    def serve(reply):
        def answer(request):
            body = json.loads(request.body)
            problem = problems[body["messages"][0]["content"]]
            serve.asked.append(problem)
            text = reply(problem, Random(body["seed"]))
            tokens = len(text.split())
            choice = {"message": {"content": text}, "finish_reason": "stop"}
            if tokens > body["max_tokens"]:
                tokens = body["max_tokens"]
                choice = {"message": {"content": " ".join(text.split()[:tokens])}, "finish_reason": "length"}
            return 200, {"choices": [choice], "usage": {"completion_tokens": tokens}}

        with serving(answer) as url:
            flags = ["--base_url", url, "--retries", 0, "--concurrency", 2, "--out", tmp_path, *SMALL]
            yield lambda *words: cli("calibrate", "scripted", *words, *flags)

    serve.asked = []
    return serve


def length_of(problem):
    return len(problem.data()["input"])


def guess(problem, rng):
    return f"Answer {rng.choice(list(problem.choices or problem.data()['transitions']))}"


def up_to(longest):
    return lambda problem, rng: (
        problem.reference_reply("lines") if length_of(problem) <= longest else guess(problem, rng)
    )


def advised(outcome):
    return yaml.safe_load(outcome.ok().out.partition("# To train with")[2])


@pytest.mark.parametrize(("longest", "reward"), [(10, "accuracy"), (5, "trace_validity")])
def test_it_finds_where_a_solver_begins_to_guess_and_climbs_no_further(solver, longest, reward):
    with solver(up_to(longest)) as calibrate:
        words = [json.dumps({"task": "dfa"} | DFA), "--reward", reward]
        outcome = calibrate(*words)
        asked = len(solver.asked)
        records = calibrate(*words, "--json").records
    assert f"at length {longest + 1}." in outcome.err
    assert advised(outcome)["tasks"] == [{"task": "dfa", **DFA, "levels": [longest, longest + 1]}]
    lengths = [record["level"]["length"] for record in records]
    assert lengths == sorted(lengths) and max(map(length_of, solver.asked)) == lengths[-1] < 2 * longest
    assert [record["above_chance"] for record in records] == [length <= longest for length in lengths]
    assert {split_of(problem) for problem in solver.asked} == {"validation"}
    assert len(solver.asked) == asked, "the second call paid for its replies again"


def test_the_rates_are_those_of_the_replies_and_the_advice_spans_the_levels_with_signal(solver):
    def slips(problem, rng):
        """Each step goes wrong one time in eight, once the input is longer than 2."""
        is_right = length_of(problem) <= 2 or rng.random() < (7 / 8) ** length_of(problem)
        sent.setdefault(length_of(problem), {}).setdefault(id(problem), []).append(is_right)
        return problem.reference_reply("lines") if is_right else "I am lost."

    sent = {}
    with solver(slips) as calibrate:
        words = ["dfa", *(f"--{knob}={value}" for knob, value in DFA.items()), "--reward", "trace_validity"]
        records = calibrate(*words, "--levels", 1, 2, 4, 8, 100, 200, "--states", 6, "--json").records
    assert [(each["level"]["length"], each["train"]) for each in records] == [
        (1, False), (2, True), (4, True), (8, True), (100, False),
    ]  # fmt: skip
    groups, record = list(sent[8].values()), records[3]
    assert record["success"] == pytest.approx(sum(map(sum, groups)) / 36) == pytest.approx(1 - record["unread"])
    assert record["signal"] == pytest.approx(sum(0 < sum(group) < 3 for group in groups) / 12)
    assert record["longest_tokens"] == 8 * 3 + 2 <= record["max_completion_length"] <= 40


def test_knobs_that_were_flags_are_advised_as_a_config_would_have_them(solver):
    with solver(up_to(4)) as calibrate:
        flags = [f"--{knob}={value}" for knob, value in DFA.items()]
        [entry] = advised(calibrate("dfa", *flags, "--numbered", "false", "--levels", 4))["tasks"]
    assert entry == {"task": "dfa", **DFA, "numbered": False, "levels": [4]}


def test_the_advice_samples_as_the_calibration_did(solver):
    sampling = {"temperature": 0.6, "top_p": 0.95, "top_k": 20, "min_p": 0.05}
    with solver(up_to(4)) as calibrate:
        words = [json.dumps({"task": "dfa"} | DFA), "--levels", 4]
        assert sampling.keys().isdisjoint(advised(calibrate(*words)))
        keys = advised(calibrate(*words, *(f"--{name}={value}" for name, value in sampling.items())))
    assert sampling.items() <= keys.items()


def test_an_edge_that_is_only_the_limit_on_length_is_named(solver):
    with solver(up_to(1000)) as calibrate:
        outcome = calibrate(json.dumps({"task": "dfa"} | DFA), "--max_tokens", 20).ok()
    assert "at length 7." in outcome.err and "100% of replies were cut off at 20 tokens" in outcome.err


@pytest.mark.parametrize("reply", [guess, lambda *_: "YES"], ids=["at random", "always yes"])
def test_a_guesser_is_given_no_levels(solver, reply):
    with solver(reply) as calibrate:
        outcome = calibrate("interval", "--reply", "answer").ok()
    assert "no better than chance even at difficulty" in outcome.err and "To train" not in outcome.out
    assert len(solver.asked) == 36


def test_one_letter_for_every_question_of_a_table_is_only_chance(solver, tmp_path):
    rows = [{"question": f"{n}?", "choices": ["x", "y"], "answer": "AB"[n % 2]} for n in range(12)]
    task = {"task": str(write_lines(tmp_path / "quiz.jsonl", rows)), "options": ["choices"]}
    with solver(lambda *_: "The answer is A.") as calibrate:
        [record] = calibrate(json.dumps(task), "--json").records
    assert (record["success"], record["chance"], record["train"]) == (0.5, 0.5, False)


def test_proofs_of_intervals_are_tried_on_the_sampler_that_training_would_use(solver):
    def shallow(problem, rng):
        return problem.reference_reply("trace") if problem.details()["hops"] <= 2 else guess(problem, rng)

    with solver(shallow) as calibrate:
        [entry] = advised(calibrate("interval", "--reward", "trace_validity"))["tasks"]
    assert entry == {"task": "interval", "sampler": "deep", "levels": [{"hops": 2}, {"hops": 3}]}
    assert Stream(make_task("interval", sampler="deep", hops=2), split="validation").problem(0).data() in [
        problem.data() for problem in solver.asked
    ]


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("dfa --length 5", "--levels"),
        ("dfa --state 3", "did you mean 'states'"),
        ("dfa --scale lenght", "did you mean 'length'"),
        ("dfa --temperature 0", "no group would have signal"),
        ("dfa --reply answer --reward trace_validity", "no steps"),
        ("dfa --samples 3", "option of eval"),
        ("dfa --levels 0", "at least 1"),
        ("dfa,nfa", "one at a time"),
    ],
)
def test_a_mistake_is_refused_before_any_request(solver, words, phrase):
    with solver(guess) as calibrate:
        calibrate(*words.split()).refused(phrase)
    assert not solver.asked


@pytest.mark.slow
def test_the_advice_for_a_local_model_passes_a_dry_run(cli, stepping_model, tmp_path):
    words = [json.dumps(STEPS), "--reward", "trace_validity", "--out", tmp_path, *LOCAL, "--problems", 8]
    outcome = cli("calibrate", stepping_model, *words, "--max_tokens", 48, "--num_generations", 16)
    keys = advised(outcome)
    config = write_yaml(tmp_path / "c.yaml", step_recipe(stepping_model, tmp_path / "run") | keys)
    assert "does not fit" not in cli("train", "--config", config, "--dry-run").ok().err
    cli("calibrate", stepping_model, *words).refused("no room for max_tokens")


@pytest.mark.slow
def test_a_run_is_sampled_with_its_adapter_and_its_group_size(cli, tiny_model, trained, tmp_path):
    task = json.dumps({knob: value for knob, value in EASY.items() if knob != "difficulty"})
    words = [task, "--levels", 10, "--problems", 8, "--max_tokens", 3, "--out", tmp_path, *LOCAL, "--json"]
    [base], [run] = (cli("calibrate", model, *words).records for model in (tiny_model, trained / "right-seed0"))
    assert (base["replies"], run["replies"]) == (64, 32)
    assert base["truncated"] > 0.8 and run["truncated"] < 0.4
