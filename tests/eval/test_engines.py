import csv
import json
import os
import re
import shutil
import subprocess
import sys
import urllib.request
from collections import Counter
from dataclasses import replace

import peft
import pytest
import torch
from safetensors.torch import load_file, save_file

from support.commands import free_port, need_module, read_lines, run, vllm_environment, wait_for
from support.harness import entry, write_tasks
from support.tiny import TEMPLATE, direct, save_tiny_model, tiny_network
from support.training import EASY
from tracegym.eval.engines.engine import PROBE, EngineOptions, Request, open_engine
from tracegym.eval.engines.vllm_engine import VllmEngine
from tracegym.generators import Stream, make_task
from tracegym.models.weights import Base, TrainedWeights

pytestmark = pytest.mark.slow
PROMPTS = [Stream(make_task("dfa", length=length, prompt="short"))[0]["prompt"] for length in range(3, 40, 3)]
BENCHMARKS = [
    "--benchmarks",
    json.dumps(EASY | {"name": "easy"}),
    "{task: dfa, length: 4, prompt: short}",
    "--limit",
    20,
]
QUICK = [*BENCHMARKS, "--max_tokens", 4, "--dtype", "float32"]


def engine_for(model, *adapters, **options):
    return open_engine(EngineOptions(model=str(model), engine="transformers", dtype="float32", **options), adapters)


def replies(engine, requests, adapter=None):
    return [completion for _, completion in sorted(engine.generate(requests, adapter))]


def adapter_in(folder):
    return TrainedWeights.at(folder / "adapter", folder.name)


@pytest.mark.parametrize(
    ("kind", "changes", "shares"), [("llama", {}, True), ("mistral", {"sliding_window": 8}, False), ("gpt2", {}, True)]
)
def test_batching_and_the_shared_prefix_change_no_reply(tmp_path, kind, changes, shares):
    engine = engine_for(save_tiny_model(tmp_path, kind, **changes), batch_size=5)
    model = tiny_network(kind, **changes).eval()
    requests = [Request(prompt, 5 + 2 * number) for number, prompt in enumerate(PROMPTS)]
    alone = [
        model.generate(torch.tensor([ids]), do_sample=False, max_new_tokens=request.max_tokens)[0, len(ids) :].tolist()
        for ids, request in zip(engine.renderer.prompts(PROMPTS), requests, strict=True)
    ]
    assert replies(engine, requests) == list(map(engine.completion, alone))
    assert engine._shares_prefixes == shares


@pytest.mark.parametrize("temperature", [0, 0.1])
def test_a_draft_saves_passes_and_changes_no_reply(tiny_model, trained, temperature):
    engine, adapter = engine_for(tiny_model, batch_size=4), adapter_in(trained / "warm")
    knobs = {name: value for name, value in EASY.items() if name != "task"}
    prompts = [Stream(make_task("interval", **knobs))[number]["prompt"] for number in range(8)]
    requests = [Request(prompt, 6, temperature, seed=number) for number, prompt in enumerate(prompts)]
    replies(engine, requests[:1], adapter)  # It loads the adapter.
    passes = []
    engine._network.get_output_embeddings().register_forward_hook(lambda *_: passes.append(1))

    def with_drafts(drafts):
        passes.clear()
        return replies(
            engine, [replace(each, draft=draft) for each, draft in zip(requests, drafts, strict=True)], adapter
        )

    plain, plain_passes = with_drafts([""] * 8), len(passes)
    texts = [each.text for each in plain]
    assert with_drafts(texts) == plain and len(passes) < plain_passes
    others = [{"YES": "NO"}.get(text, "YES") for text in texts]
    for drafts in (others, [*texts[:3], *others[3:6], "", texts[7] + " and so on"]):
        assert with_drafts(drafts) == plain


def test_adapters_take_turns_without_a_trace(tiny_model, trained):
    adapters = [adapter_in(trained / "wrong"), None, adapter_in(trained / "warm"), adapter_in(trained / "wrong"), None]
    engine = engine_for(tiny_model)
    ids = torch.tensor(engine.renderer.prompts([PROBE]))
    for adapter in adapters:
        model = peft.PeftModel.from_pretrained(tiny_network(), adapter.path) if adapter else tiny_network()
        expected = model(input_ids=ids).logits[0, :-1].log_softmax(-1).gather(1, ids[0, 1:, None])[:, 0]
        assert engine.log_probs(PROBE, adapter) == pytest.approx(expected.tolist(), abs=1e-5)


def test_sampling_is_seeded_for_each_request_and_follows_the_model(tiny_model):
    requests = [Request("A", 1, temperature=0.5, top_p=0.8, seed=seed) for seed in range(1500)]
    engine = engine_for(tiny_model, batch_size=500)
    [prompt] = engine.renderer.prompts(["A"])
    drawn = [ids[0] for _, ids in engine.sample(requests, dict.fromkeys(range(1500), prompt), None)]
    logits = tiny_network()(torch.tensor([prompt])).logits[0, -1]
    odds, order = (logits / 0.5).softmax(0).sort(descending=True)
    kept = odds[odds.cumsum(0) - odds < 0.8]
    assert set(drawn) <= set(order[: len(kept)].tolist())
    assert Counter(drawn)[order[0].item()] / 1500 == pytest.approx((kept[0] / kept.sum()).item(), abs=0.04)
    assert replies(engine_for(tiny_model, batch_size=3), requests[10:20]) == replies(engine, requests[:20])[10:]


def test_a_presence_penalty_and_top_k_choose_as_a_plain_loop_does(tiny_model):
    engine, model = engine_for(tiny_model), tiny_network().eval()
    plain = replies(engine, [Request(prompt, 12) for prompt in PROMPTS])
    expected = []
    for prompt in engine.renderer.prompts(PROMPTS):
        reply = []
        while len(reply) < 12 and not engine.renderer.ended(reply):
            logits = model(torch.tensor([prompt + reply])).logits[0, -1].tolist()
            reply.append(max(range(len(logits)), key=lambda token: logits[token] - 2 * (token in reply)))
        expected.append(engine.completion(reply))
    assert replies(engine, [Request(prompt, 12, presence_penalty=2) for prompt in PROMPTS]) == expected != plain
    for only_the_best in ({"top_k": 1}, {"min_p": 1.0}):
        assert replies(engine, [Request(prompt, 12, temperature=1, **only_the_best) for prompt in PROMPTS]) == plain


def test_an_item_that_is_too_long_is_reported_and_not_cut(tiny_model):
    engine = engine_for(tiny_model, max_model_len=40)
    requests = [Request("A " * 30, 7), Request("A " * 30, 8)]
    assert [each.finish_reason for each in replies(engine, requests)] == ["length", "too_long"]


def test_a_prompt_is_tokenized_once_however_often_vllm_is_told_of_it(tiny_model, monkeypatch):
    need_module("vllm")
    engine = open_engine(EngineOptions(model=tiny_model, engine="vllm"))
    monkeypatch.setattr(engine, "sample", lambda _, prompts, __: ((position, [2]) for position in prompts))
    kind = type(engine.renderer.tokenizer)
    texts, tokenize = [], kind.__call__
    monkeypatch.setattr(kind, "__call__", lambda self, some, **more: texts.extend(some) or tokenize(self, some, **more))
    requests = [Request(prompt, 1, temperature=1, seed=seed) for prompt in PROMPTS for seed in range(2)]
    engine.expect(requests)
    assert len(replies(engine, requests)) == len(requests)
    assert [sum(prompt in text for text in texts) for prompt in PROMPTS] == [1] * len(PROMPTS)


def test_vllm_knows_an_adapter_whose_files_have_moved(tiny_model, trained, tmp_path):
    adapter = TrainedWeights.at(trained / "warm" / "adapter")
    adapter.copy_to(tmp_path / "kept")
    engine = VllmEngine(EngineOptions(model=str(tiny_model)), [adapter])
    assert engine._number_of(TrainedWeights.at(tmp_path / "kept")) == engine._number_of(adapter) == 1


def test_a_local_engines_identity_is_the_json_that_stored_replies_are_keyed_by(tiny_model):
    identity = engine_for(tiny_model, chat_template_kwargs={}).identity()
    assert list(identity.items()) == [
        ("model", tiny_model),
        ("revision", Base(tiny_model).version),
        ("engine", "transformers"),
        ("dtype", "float32"),
        ("chat_template_kwargs", None),
    ]


def test_thought_that_the_template_opened_is_not_taken_for_an_answer(tmp_path):
    engine = engine_for(
        save_tiny_model(tmp_path, template=TEMPLATE.replace("<assistant> {% endif", "<assistant> <think>{% endif"))
    )
    engine.renderer.tokenizer.add_tokens(["<think>"])
    assert engine.completion([5]).text == "<think>YES"


def test_a_prompt_does_not_depend_on_the_day(tmp_path):
    engine = engine_for(save_tiny_model(tmp_path, template="{{ strftime_now('%Y %m %d') | join(' ') }} " + TEMPLATE))
    assert engine.renderer.tokenizer.decode(engine.renderer.prompts(["A"])[0]).startswith("2 0 2 6 0 1 0 1 <user>")


def test_eval_takes_runs_to_a_heatmap_and_repeats_nothing(cli, trained, tmp_path, monkeypatch):
    words = [
        "eval",
        *(trained / name for name in ("right-seed0", "right-seed1", "wrong")),
        *QUICK,
        "--engine",
        "transformers",
        "--out",
        tmp_path,
    ]
    cli(*words).ok()
    rows = list(csv.DictReader((tmp_path / "reports" / "transfer.csv").open()))
    assert [(row["run"], row["baseline"], row["seeds"]) for row in rows[::2]] == [
        ("warm", "base", "1"),
        ("right", "warm", "2"),
        ("wrong", "warm", "1"),
    ]
    results = read_lines(tmp_path / "wrong.jsonl")
    assert len(results) == 40
    assert {row["adapter_sha256"] for row in results} == {adapter_in(trained / "wrong").sha256}
    assert results[0]["settings"] == {"engine": "transformers", "dtype": "float32", "max_tokens": 4, "temperature": 0}
    assert "transformers" in json.loads((tmp_path / "wrong.summary.json").read_text())["versions"]
    assert [each["correct"] for each in cli("verify", tmp_path / "wrong.jsonl").records] == [
        row["correct"] for row in results
    ]

    stored = tmp_path / "responses" / "wrong.jsonl"
    lines = stored.read_text().splitlines(keepends=True)
    stored.write_text("".join(lines[:25]) + lines[25][:20])  # As a kill leaves it.
    cli(*words).ok()
    assert sorted(stored.read_text().splitlines(keepends=True)) == sorted(lines)
    assert read_lines(tmp_path / "wrong.jsonl") == results
    monkeypatch.setattr("transformers.AutoModelForCausalLM.from_pretrained", None)
    cli(*words).ok()


def test_stored_replies_are_not_reused_for_other_weights(cli, trained, tmp_path):
    for folder in (trained / "wrong" / "checkpoint-2", trained / "wrong"):
        cli("eval", f"run={folder}", *QUICK, "--engine", "transformers", "--out", tmp_path, "--only", "run").ok()
    assert len(read_lines(tmp_path / "responses" / "run.jsonl")) == 80 and len(read_lines(tmp_path / "run.jsonl")) == 40


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        (
            lambda weights: {name: 0 * each for name, each in weights.items()},
            "leaves the log-probabilities as they were",
        ),
        (
            lambda weights: {name.replace("layers.1", "blocks.1"): each for name, each in weights.items()},
            "does not fit",
        ),
    ],
)
def test_an_adapter_without_its_effect_is_not_scored(cli, trained, tmp_path, change, phrase):
    file = shutil.copytree(trained / "wrong" / "adapter", tmp_path / "a") / "adapter_model.safetensors"
    save_file(change(load_file(file)), file)
    cli("eval", tmp_path / "a", *QUICK, "--engine", "transformers", "--out", tmp_path / "out").refused(phrase)


OFFLINE = """
import json, sys
from pathlib import Path
import vllm
from tracegym.cli.main import main
from tracegym.eval.engines.vllm_engine import VllmEngine

loads, scores, start, score = [], {}, vllm.LLM.__init__, VllmEngine.log_probs
cached, generate = [], vllm.LLM.generate
vllm.LLM.__init__ = lambda *args, **options: loads.append(options) or start(*args, **options)
VllmEngine.log_probs = lambda self, text, lora: scores.setdefault(lora and lora.name, score(self, text, lora))

def counting(*args, **options):
    outputs = generate(*args, **options)
    cached.extend(each.num_cached_tokens for each in outputs if each.prompt_token_ids.count(17) > 128)
    return outputs

vllm.LLM.generate = counting
for command in json.loads(sys.argv[2]):
    assert main(command) == 0
Path(sys.argv[1]).write_text(json.dumps({"loads": loads, "scores": scores, "cached": cached}))
"""


@pytest.fixture(scope="module")
def released(tiny_model, trained, tmp_path_factory):
    from tracegym.cli.main import main

    folder = tmp_path_factory.mktemp("out") / "released"
    assert main(["release", str(trained / "wrong"), "--base-model", tiny_model, "--out", str(folder)]) == 0
    return TrainedWeights.at(folder, "released")


def test_real_vllm_offline_matches_transformers(cli, tiny_model, thinking_model, trained, released, tmp_path):
    """Replies, likelihoods and the harness's tasks in one load, and then a thinking budget in another."""
    tasks = write_tasks(tmp_path / "tasks", choice={"description": "a " * 140, "num_fewshot": 0})
    scored = [EASY | {"scoring": "likelihood"}, {"task": "dfa", "length": 4, "prompt": "terse", "scoring": "reference"}]
    of_harness = [entry(tasks, name) for name in ("choice", "reply", "fraction", "last_word", "document")]
    benchmarks = [*BENCHMARKS[:3], *map(json.dumps, [*scored, *of_harness]), *QUICK[3:]]
    words = ["eval", released.path, trained / "warm", *benchmarks, "--model", tiny_model, "--max_model_len", 256]
    thinking = ["eval", "--model", thinking_model, *BENCHMARKS[:2], "--limit", 6, "--dtype", "float32"]
    thinking += ["--name", "thinking", "--thinking_budget", 2, "--max_tokens", 32]
    options = ["--vllm_options", "{enforce_eager: true, distributed_executor_backend: uni}", "--out", tmp_path / "vllm"]
    commands = json.dumps([list(map(str, [*each, *options])) for each in (words, thinking)])
    run([sys.executable, "-c", OFFLINE, tmp_path / "seen.json", commands], vllm_environment()).ok()
    seen = json.loads((tmp_path / "seen.json").read_text())
    engine = engine_for(tiny_model)
    assert [(load["enable_prefix_caching"], load.get("enable_lora")) for load in seen["loads"]] == [
        (True, True),
        (True, None),
    ]
    assert len(seen["cached"]) == 90 and sum(count < 128 for count in seen["cached"]) == 3  # Once for each model.
    for command in (words, thinking):
        cli(*command, "--engine", "transformers", "--out", tmp_path / "plain").ok()
    for name, adapter in [("base", None), ("released", released), ("warm", adapter_in(trained / "warm"))]:
        assert seen["scores"][name if adapter else "null"] == pytest.approx(engine.log_probs(PROBE, adapter), abs=1e-4)
        model = peft.PeftModel.from_pretrained(tiny_network(), adapter.path) if adapter else tiny_network()
        encode = engine.renderer.tokenizer.encode
        for row in read_lines(tmp_path / "vllm" / f"{name}.jsonl"):
            if row["benchmark"] == "lm-eval/choice":
                expected = [direct(model, encode(row["question"]), encode(each))[0] for each in ("YES", "NO", "A or B")]
                assert row["log_probs"] == pytest.approx(expected, abs=1e-4)
    for name in ("base", "released", "warm", "thinking"):
        ours, theirs = (read_lines(tmp_path / out / f"{name}.jsonl") for out in ("vllm", "plain"))
        for our, their in zip(ours, theirs, strict=True):
            assert [our.get(key) for key in ("response", "finish_reason", "correct")] == [
                their.get(key) for key in ("response", "finish_reason", "correct")
            ]
            assert our.get("log_probs", []) == pytest.approx(their.get("log_probs", []), rel=1e-5, abs=1e-4)
        assert ours[0]["settings"]["engine"] == "vllm"
    assert all(re.fullmatch(r"<think>[mz]{2}\n</think>\n\n(YES|NO)", row["response"]) for row in ours)


def test_real_vllm_as_a_server_matches_transformers(cli, tiny_model, released, tmp_path):
    port = free_port()
    address = f"http://127.0.0.1:{port}"
    command = f"-m vllm.entrypoints.cli.main serve {tiny_model} --host 127.0.0.1 --port {port}"
    command += " --dtype float32 --enforce-eager --max-model-len 256"
    adapters = ["--enable-lora", "--lora-modules", f"released={released.path}", "--distributed-executor-backend", "uni"]
    environment = os.environ | vllm_environment() | {"VLLM_ENABLE_V1_MULTIPROCESSING": "1"}

    def is_up():
        assert server.poll() is None, (tmp_path / "server.log").read_text()[-3000:]
        try:
            return urllib.request.urlopen(f"{address}/health").status == 200
        except OSError:
            return False

    with (
        (tmp_path / "server.log").open("w") as log,
        subprocess.Popen(
            [sys.executable, *command.split(), *adapters], env=environment, stdout=log, stderr=log
        ) as server,
    ):
        try:
            wait_for(is_up, "vLLM's server", pause=0.5)
            served = open_engine(EngineOptions(model=tiny_model, base_url=f"{address}/v1"))
            scores = served.log_probs(PROBE, released)
            assert replies(served, [Request("A " * 300, 4)])[0].finish_reason == "too_long"
            cli(
                "eval",
                released.path,
                *QUICK,
                "--model",
                tiny_model,
                "--base_url",
                f"{address}/v1",
                "--out",
                tmp_path / "served",
            ).ok()
        finally:
            server.terminate()
    model = peft.PeftModel.from_pretrained(tiny_network(), released.path)
    ids = engine_for(tiny_model).renderer.prompts([PROBE])
    steps = model.generate(
        torch.tensor(ids), max_new_tokens=4, do_sample=False, output_logits=True, return_dict_in_generate=True
    ).logits
    assert scores == pytest.approx([step.log_softmax(-1).max().item() for step in steps], abs=1e-4)
    cli(
        "eval", released.path, *QUICK, "--model", tiny_model, "--engine", "transformers", "--out", tmp_path / "plain"
    ).ok()
    ours, theirs = (
        [row["extracted"] for row in read_lines(tmp_path / out / "released.jsonl")] for out in ("served", "plain")
    )
    assert ours == theirs and any(ours)


def test_the_harnesss_own_command_gives_our_scores_and_its_logs_become_further_columns(
    cli, tiny_model, trained, tmp_path
):
    tasks = write_tasks(tmp_path / "tasks", choice={"metric_list": [{"metric": "acc"}]})
    names = ["choice", "reply", "fraction"]
    model = f"pretrained={tiny_model},peft={trained / 'warm' / 'adapter'},dtype=float32"
    options = ["--tasks", ",".join(str(tasks / f"{name}.yaml") for name in names), "--apply_chat_template"]
    options += ["--device", "cpu", "--log_samples", "--output_path", tmp_path / "logs"]
    run(
        [sys.executable, "-m", "lm_eval", "--model", "hf", "--model_args", model, *options], {"HF_HUB_OFFLINE": "1"}
    ).ok()
    entries = [json.dumps(entry(tasks, name, name=name, apply_chat_template=True)) for name in names]
    words = ["--benchmarks", *entries, "--dtype", "float32", "--engine", "transformers", "--only", "warm"]
    cli("eval", trained / "warm", *words, "--out", tmp_path / "out").ok()
    logs = {name: next((tmp_path / "logs").rglob(f"samples_{name}_*")) for name in names}
    rows = read_lines(tmp_path / "out" / "warm.jsonl")
    for name, metric in zip(names, ["acc", "exact_match", "overlap"], strict=True):
        ours = [row.get("score", row.get("correct")) for row in rows if row["benchmark"] == name]
        assert ours == [sample[metric] for sample in read_lines(logs[name])[:10]] and any(ours)

    cli("import", tmp_path / "out" / "warm.jsonl", logs["choice"], logs["reply"]).ok()
    theirs = json.loads(next((tmp_path / "logs").rglob("results_*.json")).read_text())["results"]
    ours = json.loads((tmp_path / "out" / "warm.summary.json").read_text())["benchmarks"]
    assert ours["lm-eval/choice"]["accuracy"] == theirs["choice"]["acc,none"] > 0
    assert ours["lm-eval/reply/word"]["accuracy"] == theirs["reply"]["exact_match,word"] > 0
    assert len(ours) == 6
    cli("import", tmp_path / "x.jsonl", tmp_path / "logs", "--metric", "f1").refused("f1")
