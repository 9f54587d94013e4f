"""Likelihoods, against one plain forward pass for each text."""

import json
import math
from random import Random

import peft
import pytest
import transformers
from tokenizers.processors import TemplateProcessing

from support.commands import read_lines, reference_data, write_lines
from support.endpoint import completion, serving
from support.tiny import WORDS, direct, save_tiny_model, tiny_network, tiny_tokenizer
from support.training import EASY
from tracegym.eval.config import EvalConfig
from tracegym.eval.engines.engine import Continuation, EngineOptions, open_engine
from tracegym.eval.exams import load_exams
from tracegym.generators import load_problem
from tracegym.models.weights import TrainedWeights

pytestmark = pytest.mark.slow


def continuations():
    """Two families with a long start each, and strays. Options share starts, and one text is very long."""
    rng = Random(0)

    def words(count):
        return " ".join(rng.choices(WORDS[5:], k=count))

    starts = {"a": words(60), "b": words(30), "": ""}
    prompts = [
        (family, f"{start} {words(rng.randint(1, 20))}")
        for family, start in starts.items()
        for _ in range(6 if start else 2)
    ]
    found = [
        Continuation(prompt, text, family) for family, prompt in prompts for text in ("YES", "NO", "A or B", "A or C .")
    ]
    return [*found, Continuation(prompts[0][1], words(600), "a")]


def expected_of(model, asked):
    encode = tiny_tokenizer().encode
    return [direct(model, encode(f"<user> {each.prompt} <end> <assistant>"), encode(each.text)) for each in asked]


def assert_scores(engine, model, adapter=None):
    asked = continuations()
    found = [each for _, each in sorted(engine.score(asked, adapter))]
    log_probs, are_greedy = zip(*expected_of(model, asked), strict=True)
    assert [each.log_prob for each in found] == pytest.approx(log_probs, rel=1e-5, abs=1e-4)
    assert tuple(each.is_greedy for each in found) == are_greedy
    return are_greedy


def engine_for(model, **options):
    return open_engine(EngineOptions(model=str(model), engine="transformers", dtype="float32", **options))


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("mistral", {"sliding_window": 8}),
        ("granite", {"logits_scaling": 3}),
        ("gpt2", {}),
        ("gemma2", {"sliding_window": 8}),
    ],
)
def test_likelihoods_equal_a_direct_computation(tmp_path, kind, changes):
    assert_scores(engine_for(save_tiny_model(tmp_path, kind, **changes), batch_size=1), tiny_network(kind, **changes))


def test_adapters_take_turns_and_each_prefix_is_run_once(tiny_model, trained):
    engine = engine_for(tiny_model)
    adapter = TrainedWeights.at(trained / "warm" / "adapter")
    assert any(assert_scores(engine, peft.PeftModel.from_pretrained(tiny_network(), adapter.path), adapter))
    run = []
    engine._network.get_input_embeddings().register_forward_hook(lambda _, ids, __: run.append(ids[0].numel()))
    assert_scores(engine, tiny_network())
    texts = [span.prompt + span.reply[:-1] for [span] in engine.spans(continuations())]
    prefixes = {tuple(text[: end + 1]) for text in texts for end in range(len(text))}
    assert len(prefixes) <= sum(run) < len(prefixes) + 32 * len(run) < sum(map(len, texts)) / 2  # Passes are padded.


@pytest.fixture
def evaluate(cli, stepping_model, tmp_path):
    def run(*entries, words=(), model=stepping_model):
        options = ["--model", model, "--engine", "transformers", "--dtype", "float32", "--out", tmp_path / "out"]
        cli("eval", "--benchmarks", json.dumps(entries), *options, *words).ok()
        return read_lines(tmp_path / "out" / "base.jsonl")

    return run


def spelt(folder):
    """The log-probability of a text after another, and the text's length."""
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    encode = transformers.AutoTokenizer.from_pretrained(folder).encode
    return lambda given, text: (direct(model, encode(given), encode(text))[0], len(encode(text)))


def test_the_score_is_the_right_options_share_and_a_longer_name_is_not_held_against_a_state(evaluate, stepping_model):
    score = spelt(stepping_model)
    rows = evaluate(
        EASY,
        {"task": "dfa", "states": 12, "length": 3, "prompt": "short"},
        words=["--scoring", "likelihood", "--limit", 4],
    )
    assert len(rows) == 8 and all(row["benchmark"].endswith(" (likelihood)") for row in rows)
    for row in rows:
        options, end = (sorted(row["problem"]["transitions"]), "<end>") if row["task"] == "dfa" else (["YES", "NO"], "")
        odds = {each: math.exp(score(f"<user>{row['question']}<end><assistant>", each + end)[0]) for each in options}
        assert row["score"] == pytest.approx(odds[row["target"]] / sum(odds.values()), rel=1e-3)
        assert row["correct"] == (max(odds, key=odds.get) == row["target"])
        assert (row["reply"], row["unit"], row["settings"]["scoring"]) == ("answer", "share", "likelihood")


def test_gold_answers_references_and_plain_text(cli, evaluate, stepping_model, tmp_path):
    score = spelt(stepping_model)
    text = "The quick brown fox jumps over the lazy dog. " * 5
    (tmp_path / "held-out.txt").write_text(text)
    task = {"task": "dfa", "length": 3, "prompt": "terse", "limit": 1}
    entries = [task | {"scoring": "gold"}, task | {"scoring": "reference", "reply": "lines"}]
    gold, proof, *passages = evaluate(
        *entries, {"benchmark": "text", "path": str(tmp_path / "held-out.txt"), "passage": 100}
    )
    for row, reply in [(gold, gold["target"]), (proof, load_problem("dfa", proof["problem"]).reference_reply("lines"))]:
        log_prob, tokens = score(f"<user>{row['question']}<end><assistant>", f"{reply}<end>")
        assert (row["score"], row["unit"]) == (pytest.approx(-log_prob / tokens, 1e-4), "nats per token")
    assert len(passages) == 3 and " ".join(row["question"] for row in passages) == text.strip()
    for row in passages:
        log_prob, size = score("<end>", row["question"])
        assert (row["score"], row["unit"]) == (pytest.approx(-log_prob / size / math.log(2), 1e-4), "bits per byte")
    assert not any(row["higher_is_better"] for row in [gold, proof, *passages])
    cli("regrade", tmp_path / "out" / "base.jsonl").ok()
    after = read_lines(tmp_path / "out" / "base.jsonl")
    assert [row["score"] for row in after] == [row["score"] for row in [gold, proof, *passages]]


def test_plain_text_follows_one_start_token_which_is_not_scored(evaluate, tmp_path):
    model = save_tiny_model(tmp_path / "model")
    tokenizer = tiny_tokenizer()
    tokenizer.bos_token = "Z"
    start = tokenizer.bos_token_id
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing("Z $A", special_tokens=[("Z", start)])
    tokenizer.save_pretrained(model)
    (tmp_path / "held-out.txt").write_text("A before B")
    [row] = evaluate({"benchmark": "text", "path": str(tmp_path / "held-out.txt")}, model=model)
    log_prob, _ = direct(tiny_network(), [start], [WORDS.index(word) for word in ("A", "before", "B")])
    assert row["score"] == pytest.approx(-log_prob / 10 / math.log(2), 1e-4)


def test_a_model_that_thinks_is_scored_after_an_empty_thought(evaluate, thinking_model):
    [row] = evaluate(EASY | {"scoring": "gold", "limit": 1}, model=thinking_model)
    given = f"<user>{row['question']}<end><assistant><think></think>\n\n"
    log_prob, tokens = spelt(thinking_model)(given, row["target"] + "<end>")
    assert row["score"] == pytest.approx(-log_prob / tokens, 1e-4)


def test_an_item_that_is_too_long_is_not_scored(evaluate, tmp_path):
    items = [{"question": "Why? " * count, "answer": "B", "a": "x", "b": "y"} for count in (1, 50)]
    table = {"benchmark": "file", "path": str(write_lines(tmp_path / "t.jsonl", items)), "options": ["a", "b"]}
    short, long = evaluate(table | {"scoring": "likelihood"}, words=["--max_model_len", 200])
    assert short["response"] in ("The answer is: A", "The answer is: B") and 0 < short["score"] < 1
    assert (long["correct"], long["score"], long["finish_reason"]) == (None, None, "too_long")


@pytest.mark.parametrize("name", ["bbh", "bbeh", "mmlu", "mmlu_pro", "arc_challenge", "tram", "timebench"])
def test_a_public_benchmarks_own_grader_accepts_the_right_option_and_no_other(name):
    shots = {"shots": 0} if name == "mmlu_pro" else {}
    benchmark = {"benchmark": name, "path": str(reference_data("benchmarks") / name), "scoring": "likelihood", **shots}
    for exam in load_exams(EvalConfig(benchmarks=[benchmark], limit=4)):
        for item, _, requests in exam.questions:
            right = [
                place for place, each in enumerate(requests) if exam.benchmark.grade_text(item, each.text)["correct"]
            ]
            assert right == list(exam.benchmark.options_of(item).right) and len(requests) == item.options
            assert "step by step" not in item.prompt


@pytest.mark.parametrize(
    ("entry", "phrase"),
    [
        ({"task": "transducer", "scoring": "likelihood"}, "its items have no options"),
        ({"task": "dfa", "reply": "answer", "scoring": "reference"}, "no reference proof"),
        ({"task": "dfa", "scoring": "gold", "samples": 4}, "samples: nothing is generated"),
        ({"task": "dfa", "samples": 4}, "dfa: samples: greedy replies are all the same"),
        ({"benchmark": "text"}, "set path"),
    ],
)
def test_mistakes_are_refused_in_one_line(cli, tiny_model, tmp_path, entry, phrase):
    cli(
        "eval", "--model", tiny_model, "--benchmarks", json.dumps(entry), "--engine", "transformers", "--out", tmp_path
    ).refused(phrase)


def test_an_endpoint_is_refused_before_any_reply_is_paid_for(cli, tmp_path):
    asked = []
    with serving(lambda request: asked.append(request) or completion("YES")) as address:
        entries = json.dumps([EASY, EASY | {"scoring": "likelihood"}])
        cli("eval", "--model", "m", "--base_url", address, "--benchmarks", entries, "--out", tmp_path).refused(
            "no likelihood"
        )
    assert not asked
