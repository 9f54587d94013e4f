"""lm-evaluation-harness's tasks on our engines, against its own back end. test_engines.py runs its command."""

import json
import math
import re
from collections import defaultdict

import pytest

from support.commands import ROOT, need_module, read_lines
from support.endpoint import completion, serving
from support.harness import ITEMS, entry, write_tasks
from support.tiny import save_tiny_model, tiny_tokenizer
from tracegym.core.configs import parse_yaml
from tracegym.core.options import build
from tracegym.core.settings import read_settings
from tracegym.eval.config import EvalConfig
from tracegym.eval.exams import checked_benchmarks, load_exams

pytestmark = pytest.mark.slow
KINDS = ["choice", "reply", "fraction", "mass", "last_word", "document"]
CONTEXT = 64


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    return write_tasks(tmp_path_factory.mktemp("harness") / "tasks")


@pytest.fixture
def evaluate(cli, tiny_model, tmp_path):
    def run(entries, *words, model=tiny_model):
        options = ["--model", model, "--out", tmp_path, *words]
        local = [] if "--base_url" in words else ["--engine", "transformers", "--dtype", "float32"]
        return cli("eval", "--benchmarks", json.dumps(entries), *options, *local)

    return run


def columns_in(file):
    columns = defaultdict(list)
    for row in read_lines(file):
        columns[row["benchmark"].removeprefix("lm-eval/")].append(row)
    return columns


def by_the_harness(tasks, names, model, chat=False, **arguments):
    from lm_eval import simple_evaluate
    from lm_eval.tasks import TaskManager

    arguments |= {"pretrained": str(model), "dtype": "float32", "max_length": CONTEXT}
    manager = TaskManager(include_path=tasks, include_defaults=False)
    return simple_evaluate(
        "hf", arguments, names, device="cpu", task_manager=manager, apply_chat_template=chat, bootstrap_iters=0
    )["samples"]


def assert_same_scores(ours, theirs):
    for name, field, metric in [
        ("choice", "correct", "acc"),
        ("reply", "correct", "exact_match"),
        ("fraction", "score", "overlap"),
        ("mass", "score", "acc"),
        ("last_word", "score", "perplexity"),
    ]:
        samples = theirs[name][: len(ITEMS)]
        assert [row[field] for row in ours[name]] == pytest.approx([each[metric] for each in samples], abs=1e-4)
        for row, sample in zip(ours[name], samples, strict=True):
            if "log_probs" in row:
                assert row["log_probs"] == pytest.approx([own[0][0] for own in sample["resps"]], abs=1e-4)
            else:
                assert row["response"] == sample["resps"][0][0]
    pairs = [each["bits_per_byte"] for each in theirs["document"]]
    assert [row["score"] for row in ours["document"]] == pytest.approx([-a / b / math.log(2) for a, b in pairs], 1e-5)


@pytest.mark.parametrize("chat", [False, True])
def test_each_items_score_is_the_harnesss_own_with_and_without_an_adapter(
    evaluate, tasks, tiny_model, trained, tmp_path, monkeypatch, chat
):
    import transformers

    loads, load = [], transformers.AutoModelForCausalLM.from_pretrained
    monkeypatch.setattr(
        "transformers.AutoModelForCausalLM.from_pretrained", lambda *a, **k: loads.append(a) or load(*a, **k)
    )
    entries = [entry(tasks, name, apply_chat_template=chat) for name in KINDS]
    words = ["--runs", trained / "warm", "--max_model_len", CONTEXT]
    evaluate(entries, *words).ok()
    first = (tmp_path / "warm.jsonl").read_text()
    evaluate(entries, *words).ok()
    assert len(loads) == 1 and (tmp_path / "warm.jsonl").read_text() == first

    base, warm = columns_in(tmp_path / "base.jsonl"), columns_in(tmp_path / "warm.jsonl")
    assert_same_scores(base, by_the_harness(tasks, KINDS, tiny_model, chat))
    assert_same_scores(warm, by_the_harness(tasks, KINDS, tiny_model, chat, peft=str(trained / "warm" / "adapter")))
    assert 0 < sum(row["correct"] for row in warm["reply"]) < len(ITEMS)
    assert [row["score"] for row in base["fraction"]] != [row["score"] for row in warm["fraction"]]
    units = {name: rows[0].get("unit") for name, rows in base.items()}
    assert list(units.values()) == [None, None, "overlap", "share", "log-likelihood", "bits per byte"]


def test_a_tokenizer_that_adds_a_first_token_gets_it_as_in_the_harness(evaluate, tasks, tmp_path):
    from tokenizers.processors import TemplateProcessing

    model = save_tiny_model(tmp_path / "model")
    tokenizer = tiny_tokenizer()
    tokenizer.bos_token = "Z"
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(
        "Z $A", special_tokens=[("Z", tokenizer.bos_token_id)]
    )
    tokenizer.save_pretrained(model)
    evaluate([entry(tasks, name) for name in KINDS], "--max_model_len", CONTEXT, model=model).ok()
    assert_same_scores(columns_in(tmp_path / "base.jsonl"), by_the_harness(tasks, KINDS, model))


def test_groups_tags_metrics_filters_and_limits(evaluate, tasks, tiny_model, tmp_path):
    entries = [
        entry(tasks, "pair"),
        entry(tasks, "both", name="tag", limit=3),
        entry(tasks, "choice", metric="acc_norm", shots=1),
        entry(tasks, "reply", filter="whole", samples=2, temperature=1),
        entry(tasks, "choice", scoring="likelihood"),
        entry(tasks, "mass"),
        entry(tasks, "mass", scoring="likelihood"),
    ]
    evaluate(entries).ok()
    ours = columns_in(tmp_path / "base.jsonl")
    assert {name: len(rows) for name, rows in ours.items()} == {
        "reply": 10, "choice": 10, "tag/choice": 3, "tag/reply": 3, "choice/acc_norm": 10, "reply/whole": 20,
        "choice (likelihood)": 10, "mass": 10, "mass (likelihood)": 10,
    }  # fmt: skip
    theirs = by_the_harness(tasks, ["pair"], tiny_model)["choice"]
    assert [row["question"] for row in ours["choice"]] == [each["arguments"][0][0] for each in theirs]
    assert [row["correct"] for row in ours["choice/acc_norm"]] == [each["acc_norm"] for each in theirs]
    assert all(row["question"] == ours["choice (likelihood)"][int(row["id"])]["question"] for row in ours["tag/choice"])
    assert len({row["response"] for row in ours["reply/whole"]}) > 10
    shares = [row["score"] for row in ours["mass"]]
    assert [row["score"] for row in ours["mass (likelihood)"]] == pytest.approx(shares)
    assert [row["correct"] for row in ours["mass (likelihood)"]] == [share > 0.5 for share in shares]


def test_a_group_can_be_one_column(tasks, tmp_path):
    folder = write_tasks(
        tmp_path / "tasks", reply={"tag": "other"}, last_word={"tag": "both", "metric_list": [{"metric": "acc"}]}
    )
    [exam] = load_exams(EvalConfig(benchmarks=[entry(folder, "both", by_group=False, limit=6)]))
    assert exam.name == "lm-eval/both" and [item.group for item in exam.items] == 3 * ["choice"] + 3 * ["last_word"]


def test_a_task_that_runs_code_is_not_even_imported_unless_that_is_allowed(evaluate, tasks):
    for name in ("code", "risky"):
        evaluate([entry(tasks, name)]).refused("runs the model's code", "confirm_run_unsafe_code")
    assert not (tasks / "imported").exists()
    evaluate([entry(tasks, "code", confirm_run_unsafe_code=True, max_tokens=1)]).ok()
    assert (tasks / "imported").read_text() == "1"


@pytest.mark.parametrize(
    ("task", "knobs", "phrase"),
    [
        ("choice", {"metric": "f1"}, "no number for a single item, so it cannot be paired; these have: acc, acc_norm"),
        ("choice", {"metric": "acc_nrom"}, "did you mean 'acc_norm'"),
        ("reply", {"filter": "words"}, "did you mean 'word'"),
        ("pair", {"by_group": False}, "different metrics"),
        ("choice", {"max_tokens": 5}, "the task generates nothing"),
        ("reply", {"scoring": "likelihood"}, "its items have no options"),
        ("reply", {"include_path": "absent"}, "absent is not a folder"),
    ],
)
def test_mistakes_are_refused_in_one_line(evaluate, tasks, task, knobs, phrase):
    evaluate([entry(tasks, task, **knobs)]).refused(phrase)


def test_a_tasks_own_decoding_holds_unless_another_is_asked_for(evaluate, tmp_path):
    sampling = {"until": "x", "do_sample": True, "temperature": 0.7, "top_p": 0.9, "max_gen_toks": 9}
    folder = write_tasks(
        tmp_path / "tasks",
        reply={"generation_kwargs": sampling, "repeats": 3},
        fraction={"generation_kwargs": {"num_beams": 4}},
    )

    def asked(config=None, **knobs):
        benchmarks = [entry(folder, "reply", limit=1, apply_chat_template=True, **knobs)]
        requests = list(load_exams(EvalConfig(benchmarks=benchmarks, **config or {}))[0].requests())
        assert len({each.seed for each in requests}) == 3
        return requests[0].max_tokens, requests[0].temperature, requests[0].top_p

    assert asked() == (9, 0.7, 0.9)
    assert asked({"max_tokens": 9000, "temperature": 0.6}) == (9000, 0.6, 1)
    assert asked({"max_tokens": 9000}, max_tokens=20, temperature=0) == (20, 0, 1)
    evaluate([entry(folder, "fraction")]).refused("num_beams: 4")


def test_an_endpoint_answers_conversations_and_its_thinking_is_passed_over(evaluate, tasks, tmp_path):
    bodies = []

    def answer(request):
        bodies.append(json.loads(request.body))
        return completion("NO? YES", reasoning_content="YES? Hm.")

    with serving(answer) as address:
        served = ["--base_url", address]
        evaluate([entry(tasks, "choice", apply_chat_template=True)], *served).refused("choice", "no likelihood")
        evaluate([entry(tasks, "reply")], *served).refused("set apply_chat_template to true")
        evaluate([entry(tasks, "fraction", apply_chat_template=True)], *served).refused("cannot go on")
        assert not bodies
        evaluate(
            [entry(tasks, "reply", apply_chat_template=True, shots=1, filter="whole")], *served, "--system_prompt", "Hi"
        ).ok()
    assert [message["role"] for message in bodies[0]["messages"]] == ["system", "user", "assistant", "user"]
    assert [row["correct"] for row in read_lines(tmp_path / "base.jsonl")] == [bool(item["gold"]) for item in ITEMS]


def test_a_stop_sequence_in_a_thought_does_not_end_the_reply(evaluate, thinking_model, tmp_path):
    stops = {"generation_kwargs": {"until": ["m", "\n\n", "O"], "max_gen_toks": 3}}
    chat = entry(write_tasks(tmp_path / "tasks", reply=stops), "reply", apply_chat_template=True, temperature=0.5)
    assert "cut off while thinking" in evaluate([chat], model=thinking_model).ok().err
    evaluate([chat | {"max_tokens": 40, "thinking_budget": 8}], model=thinking_model).ok()
    replies = [row["response"].partition("</think>") for row in read_lines(tmp_path / "base.jsonl")]
    assert sum("m" in thought and answer.strip() in ("YES", "NO") for thought, _, answer in replies) >= 5


@pytest.mark.parametrize("file", sorted((ROOT / "configs" / "eval").glob("*.yaml")), ids=lambda file: file.stem)
def test_each_task_that_a_shipped_config_names_exists_with_its_filter_and_metric(file):
    need_module("lm_eval")
    from tracegym.eval.benchmarks.harness_tasks import manager_for

    values = read_settings(str(file))
    values["benchmarks"] += map(parse_yaml, re.findall(r"# - (\{.*\})", file.read_text()))
    for benchmark in checked_benchmarks(build(EvalConfig, values)):
        if benchmark.label == "lm_eval":
            config = manager_for(benchmark.task).task_index[benchmark.task].cfg
            assert benchmark.filter in [None, *(each["name"] for each in config.get("filter_list", []))]
            assert benchmark.metric in [None, *(each["metric"] for each in config["metric_list"])]
