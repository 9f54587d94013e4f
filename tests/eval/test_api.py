"""The API engine's conduct towards an endpoint that misbehaves. test_engines.py runs it against vLLM's real server."""

import json
import threading
import time
from collections import Counter

import pytest
from scipy import stats

from support.commands import read_lines, write_lines
from support.endpoint import completion, prompt_of, serving
from tracegym.eval.engines.engine import EngineOptions, Request, open_engine

KEY = "sk-very-secret"


@pytest.fixture
def evaluate(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    file = write_lines(
        tmp_path / "quiz.jsonl", [{"question": f"Say {number}", "target": number} for number in range(12)]
    )

    script = {}

    def run(answer, *options):
        script["answer"] = answer
        outcome = cli(
            "eval", "--model", "m", "--base_url", address, "--benchmarks", file, "--out", tmp_path / "out", *options
        )
        assert KEY not in outcome.out + outcome.err
        assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
        return outcome

    with serving(lambda request: script["answer"](request)) as address:
        yield run


def number_in(request):
    return prompt_of(request).split()[-1]


def test_further_settings_are_sent_and_recorded_and_no_reply_to_others_is_reused(evaluate, tmp_path):
    sent = []

    def answer(request):
        sent.append(json.loads(request.body))
        return completion(number_in(request))

    evaluate(answer, "--temperature", 0.6).ok()
    evaluate(answer, "--temperature", 0.6, "--top_k", 20, "--presence_penalty", 1.5, "--extra_body.effort", "low").ok()
    assert [(body.get("top_k"), body.get("presence_penalty"), body.get("effort")) for body in sent] == [
        *[(None, None, None)] * 12,
        *[(20, 1.5, "low")] * 12,
    ]
    assert read_lines(tmp_path / "out" / "base.jsonl")[0]["settings"]["top_k"] == 20
    evaluate(answer, "--thinking_budget", 100).refused("extra_body")


def test_the_summary_counts_replies_that_are_right_in_thought_and_wrong_in_answer(evaluate, tmp_path):
    def answer(request):
        number = int(number_in(request))
        thought, said = (number if number < 9 else 99), (number if number < 3 else 99)
        return completion(f"The answer is {said}.", reasoning_content=f"Let me see. So the answer is {thought}.")

    assert "right in thought, wrong in answer 0.500" in evaluate(answer).ok().err
    [scores] = json.loads((tmp_path / "out" / "base.summary.json").read_text())["benchmarks"].values()
    assert (scores["accuracy"], scores["thought_accuracy"], scores["right_only_in_thought"]) == (0.25, 0.75, 0.5)


def test_concurrency_is_bounded_and_the_key_is_sent(evaluate, tmp_path):
    gate = threading.Barrier(3, timeout=30)
    lock = threading.Lock()
    state = Counter()

    def answer(request):
        with lock:
            state["now"] += 1
            state["most"] = max(state["most"], state["now"])
        gate.wait()
        with lock:
            state["now"] -= 1
        assert request.headers["Authorization"] == f"Bearer {KEY}" and "stop" not in json.loads(request.body)
        return completion(f"Thinking.\n\nThe answer is: {number_in(request)} ")

    evaluate(answer, "--concurrency", 3).ok()
    assert state["most"] == 3
    assert [row["correct"] for row in read_lines(tmp_path / "out" / "base.jsonl")] == [True] * 12


def test_retry_after_is_honoured(evaluate):
    times = []

    def answer(request):
        times.append(time.monotonic())
        return (429, {}, {"Retry-After": "1.2"}) if len(times) == 1 else completion("0")

    evaluate(answer, "--concurrency", 1, "--limit", 1).ok()
    assert len(times) == 2 and times[1] - times[0] >= 1.2


def test_a_failed_request_is_retried_next_time_and_is_never_a_wrong_answer(evaluate, tmp_path):
    calls = Counter()

    def answer(request):
        number = number_in(request)
        calls[number] += 1
        if number in ("3", "4") and calls[number] <= 2:
            return (500, {"error": f"bad key {KEY}"}, {"Retry-After": "0"}) if number == "3" else (200, {"choices": []})
        return completion(number)

    said = evaluate(answer, "--retries", 1).ok().err
    assert "2 of 12 requests failed" in said and "retries only those" in said
    assert Counter(row["correct"] for row in read_lines(tmp_path / "out" / "base.jsonl")) == {True: 10, None: 2}
    for _ in range(2):
        evaluate(answer).ok()
    assert calls == Counter(dict.fromkeys(map(str, range(12)), 1) | {"3": 3, "4": 3})
    assert all(row["correct"] for row in read_lines(tmp_path / "out" / "base.jsonl"))


def test_grading_is_redone_without_asking_again(evaluate, tmp_path):
    evaluate(lambda request: completion(rf"It is $\sqrt{{{int(number_in(request)) ** 2}}}$")).ok()
    assert not any(row["correct"] for row in read_lines(tmp_path / "out" / "base.jsonl"))
    entry = json.dumps({"benchmark": "file", "path": str(tmp_path / "quiz.jsonl"), "grader": "math"})
    evaluate(lambda request: (401, {}), "--benchmarks", entry).ok()
    assert all(row["correct"] for row in read_lines(tmp_path / "out" / "base.jsonl"))
    evaluate(lambda request: (401, {"error": KEY}), "--max_tokens", 9).refused("refused the key in $OPENAI_API_KEY")


@pytest.mark.parametrize("cut_off", ["length", "MAX_TOKENS"])
def test_too_long_cut_off_and_unfinished_thought_are_each_counted(evaluate, tmp_path, cut_off):
    def answer(request):
        if "max_tokens" in json.loads(request.body):
            return 400, {"error": "Use 'max_completion_tokens' instead."}
        number = number_in(request)
        if number in ("0", "1"):
            return 400, {"error": "This model's maximum context length is 8 tokens."}
        return completion(None, cut_off, reasoning_content="The answer is: 2") if number == "2" else completion(number)

    assert "2 of 12 requests leave no room" in evaluate(answer).ok().err
    summary = json.loads((tmp_path / "out" / "base.summary.json").read_text())["benchmarks"]["quiz"]
    expected = {"n": 10, "unscored": 2, "accuracy": 0.9, "parse_rate": 0.9, "truncation_rate": 0.1}
    assert {name: summary[name] for name in expected} == expected


def test_samples_give_mean_accuracy_and_pass_at_k(evaluate, tmp_path):
    seeds = {}

    def answer(request):
        own = seeds.setdefault(number_in(request), set())
        own.add(json.loads(request.body)["seed"])
        return completion(number_in(request) if len(own) == 1 else "no")

    evaluate(answer, "--samples", 4).refused("set temperature")
    evaluate(answer, "--samples", 4, "--temperature", 1, "--concurrency", 1).ok()
    summary = json.loads((tmp_path / "out" / "base.summary.json").read_text())["benchmarks"]["quiz"]
    assert [summary[name] for name in ("n", "accuracy", "pass@2", "pass@4")] == [12, 0.25, 0.5, 1]


def test_an_endpoint_that_is_down_is_given_up_on(evaluate):
    calls = []

    def answer(request):
        calls.append(request)
        return 503, {}

    evaluate(answer, "--retries", 0, "--concurrency", 1).refused("keeps failing")
    assert len(calls) < 12


def test_another_models_results_are_not_overwritten(evaluate):
    evaluate(lambda request: completion("1")).ok()
    evaluate(lambda request: completion("1"), "--model", "other").refused("holds the results of another model")


def test_an_endpoints_identity_is_the_json_that_stored_replies_are_keyed_by():
    with serving(lambda request: (404, {})) as address:
        identity = open_engine(EngineOptions(model="m", base_url=f"{address}/v1/")).identity()
    assert json.dumps(identity) == (
        '{"model": "m", "revision": null, "engine": "api", "endpoint": "localhost", "chat_template_kwargs": null}'
    )


@pytest.mark.parametrize(
    ("sampling", "sent"),
    [
        ({"temperature": 0.0, "seed": 5}, {"temperature": 0.0}),
        ({"temperature": None, "seed": 5}, {}),
        ({"temperature": 0.7, "top_p": 0.9, "seed": 0}, {"temperature": 0.7, "top_p": 0.9, "seed": 0}),
    ],
)
def test_a_request_holds_only_the_options_that_change_the_reply(sampling, sent):
    bodies = []

    def answer(request):
        bodies.append(json.loads(request.body))
        return completion("4", reasoning_content="Add.")

    with serving(answer) as address:
        engine = open_engine(EngineOptions(model="m", base_url=address))
        [(_, reply)] = engine.generate([Request("2 + 2?", 9, **sampling)], None)
    assert bodies == [{"model": "m", "messages": [{"role": "user", "content": "2 + 2?"}], "max_tokens": 9, **sent}]
    assert reply.text == "<think>Add.</think>4"


@pytest.mark.parametrize(
    ("reply", "phrase"),
    [
        (completion("The answer", "content_filter"), "stopped by a content filter"),
        ((200, {"choices": [{"finish_reason": "content_filter"}]}), "stopped by a content filter"),
        (completion(None, refusal="I cannot help."), "stopped by a content filter"),
        (completion("", reasoning_content="The answer is: 3"), "thinking with no text"),
        ((400, {"error": "Invalid prompt."}), "Invalid prompt."),
    ],
)
def test_what_is_withheld_or_refused_is_not_scored_and_stops_nothing(evaluate, tmp_path, reply, phrase):
    def answer(request):
        return reply if number_in(request) in ("3", "4", "5", "6") else completion(number_in(request))

    said = evaluate(answer, "--concurrency", 1).ok().err
    assert "4 of 12 requests" in said and phrase in said
    assert [row["correct"] for row in read_lines(tmp_path / "out" / "base.jsonl")] == [True] * 3 + [None] * 4 + [
        True
    ] * 5
    summary = json.loads((tmp_path / "out" / "base.summary.json").read_text())["benchmarks"]["quiz"]
    assert (summary["n"], summary["unscored"], summary["accuracy"]) == (8, 4, 1)


def test_an_endpoint_that_refuses_everything_gives_no_results(evaluate, tmp_path):
    evaluate(lambda request: (400, {"error": "No such option."}), "--concurrency", 1).refused("No such option.")
    assert not (tmp_path / "out" / "base.jsonl").exists()


def test_repeated_prompts_are_one_draw(evaluate, tmp_path):
    entry = "{task: semiautomaton, machine: parity, length: 6, reply: answer, name: parity}"
    evaluate(lambda request: completion("even"), "--benchmarks", entry, "--limit", 200).ok()
    prompts = {row["question"] for row in read_lines(tmp_path / "out" / "base.jsonl")}
    summary = json.loads((tmp_path / "out" / "base.summary.json").read_text())["benchmarks"]["parity"]
    assert (summary["n"], summary["distinct"]) == (200, len(prompts)) and len(prompts) < 20
    interval = stats.binomtest(round(summary["accuracy"] * len(prompts)), len(prompts)).proportion_ci(method="wilson")
    assert summary["high"] - summary["low"] > 0.95 * (interval.high - interval.low)


def test_an_endpoint_that_refuses_a_seed_is_asked_without_one(evaluate, tmp_path):
    def answer(request):
        if "seed" in json.loads(request.body):
            return 400, {"error": 'Unknown name "seed": Cannot find field.'}
        return completion(number_in(request))

    evaluate(answer, "--temperature", 1).ok()
    assert [row["correct"] for row in read_lines(tmp_path / "out" / "base.jsonl")] == [True] * 12


def test_an_endpoint_that_refuses_a_temperature_gets_advice_that_works(evaluate, tmp_path):
    def answer(request):
        if "temperature" in json.loads(request.body):
            return 400, {"error": "Unsupported value: 'temperature' does not support 0 with this model."}
        return completion(number_in(request))

    evaluate(answer).refused("temperature", "set it to null")
    evaluate(answer, "--temperature", "null").ok()
    assert [row["correct"] for row in read_lines(tmp_path / "out" / "base.jsonl")] == [True] * 12
