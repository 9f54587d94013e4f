"""The recipes for models in docs/your-own.md, from training to release."""

import csv
import json
import re
import shutil
from pathlib import Path

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file

from support.checks import CHECK, assert_passed, examine_here
from support.commands import need_module, read_lines
from support.models import chat_tokenizer, save_model
from support.tiny import TEMPLATE, WORDS, save_tiny_model, tiny_network
from support.training import EASY, steps_of, weights_of, write_yaml
from tracegym.doctor.bench import Bench
from tracegym.eval.engines.transformers_engine import TransformersEngine
from tracegym.models.probe import log_probs
from tracegym.models.renderer import Renderer
from tracegym.models.templates import set_template

pytestmark = pytest.mark.slow
EVALUATION = ["--benchmarks", json.dumps(EASY | {"name": "easy"}), "--limit", 8, "--max_tokens", 3]
EVALUATION += ["--engine", "transformers"]
FULL = {"learning_rate": 1e-3, "warm_start.learning_rate": 3e-3}


def baselines(folder):
    return {row["run"]: row["baseline"] for row in csv.DictReader(Path(folder, "transfer.csv").open())}


def model_on_the_card(release, monkeypatch, base):
    [snippet] = re.findall(r"```python\n(.*?)```", Path(release, "README.md").read_text(), re.DOTALL)
    names = {}
    with monkeypatch.context() as inside:
        inside.chdir(release)
        exec(snippet.replace(repr(Path(base).name), repr(str(base))), names)
    assert names["output"].size(1) > names["inputs"]["input_ids"].size(1)
    return names["model"].eval()


def assert_is_the_trained_model(model, weights, tolerance=1e-4):
    probe = json.loads(Path(weights, "probe.json").read_text())
    assert log_probs(model, probe["ids"]) == pytest.approx(probe["log_probs"], abs=tolerance)


@pytest.fixture
def evaluated_prompts(monkeypatch):
    seen = []
    sample = TransformersEngine.sample

    def watched(engine, requests, prompts, adapter):
        seen.extend([WORDS[token] for token in prompt] for prompt in prompts.values())
        return sample(engine, requests, prompts, adapter)

    monkeypatch.setattr(TransformersEngine, "sample", watched)
    return seen


def test_a_real_base_model_trains_and_its_replies_end(cli):
    small = {"max_steps": 1, "per_device_train_batch_size": 8, "warm_start.max_steps": 1, "max_completion_length": 3}
    small |= {"warm_start.per_device_train_batch_size": 2, "rewards": "random", "warmup_steps": 0}
    cli("train", "--config", "base.yaml", *(f"--{name}={value}" for name, value in small.items())).ok()
    assert steps_of(Path("runs/from-base"))[0]["grad_norm"] > 0

    shots = "".join(f"Say {word}.\n\nAssistant: {word}\n\nUser: " for word in ("cat", "dog", "hen"))
    Path("say.jsonl").write_text(json.dumps({"question": f"{shots}Say fox.", "answer": "fox"}))
    entry = json.dumps({"benchmark": "file", "path": "say.jsonl", "instruction": ""})
    cli("eval", "runs/from-base", "--only", "base", "--benchmarks", entry, "--max_tokens", 30, "--out", "out").ok()
    [row] = read_lines("out/base.jsonl")
    assert (row["response"].strip(), row["finish_reason"], row["correct"]) == ("fox", "stop", True)


def test_a_plain_reply_ends_where_the_next_turn_begins():
    tokenizer = chat_tokenizer(None)
    set_template(tokenizer, None)
    renderer = Renderer(tokenizer, system_prompt="Be brief.")
    shown = renderer.demonstration("2 + 2?", "4")
    assert tokenizer.decode(shown.prompt + shown.reply) == "Be brief.\n\nUser: 2 + 2?\n\nAssistant: 4<|eos|>"
    reply = renderer.up_to_end(tokenizer.encode(" User: is a word. 4\n\nUser: And 3 + 3?\n\nAssistant: 6"))
    assert renderer.ended(reply) and renderer.text(reply) == " User: is a word. 4\n\n"
    assert not renderer.ended(reply[:-1])


@pytest.mark.parametrize("shared_prompt", [True, False])
def test_a_base_model_is_not_trained_on_what_follows_its_reply(follow, tmp_path, monkeypatch, shared_prompt):
    """The tiny model cannot spell a turn, so a word that it does write stands in for the stop text."""
    monkeypatch.setattr("tracegym.models.renderer.NEXT_TURN", "NO")
    model = save_tiny_model(tmp_path / "bare", template=None)
    follow("base.yaml", model, shared_prompt=shared_prompt, max_completion_length=20, learning_rate=0).ok()
    steps = steps_of(Path("runs/from-base"))
    assert max(row["completions/clipped_ratio"] for row in steps) == max(row["truncation_rate"] for row in steps)
    assert 0.2 < sum(row["parse_rate"] for row in steps) / 4 < 0.8  # Each NO ended its reply, and is not in it.


def test_the_system_prompt_and_the_template_reach_evaluation_and_the_card(follow, cli, evaluated_prompts):
    template = "q2 " + TEMPLATE
    Path("mine.jinja").write_text(template)
    follow("prompted.yaml").ok()
    Path("mine.jinja").unlink()
    cli("eval", "runs/prompted", *EVALUATION).ok()
    opening = ["q2", "<unk>", "<unk>", "<unk>", "Reply", "with", "YES", "or", "NO", ".", "<end>", "<user>"]
    assert len(evaluated_prompts) == 3 * 8 and all(prompt[: len(opening)] == opening for prompt in evaluated_prompts)
    probe = json.loads(Path("runs/prompted/adapter/probe.json").read_text())
    assert [WORDS[token] for token in probe["ids"][: len(opening)]] == opening

    cli("release", "runs/prompted").ok()
    assert (
        "{'role': 'system', 'content': 'Reply with YES or NO.'}" in Path("runs/prompted/release/README.md").read_text()
    )
    assert Path("runs/prompted/release/chat_template.jinja").read_text() == template

    evaluated_prompts.clear()
    cli("eval", "runs/prompted", *EVALUATION, "--system_prompt", "", "--out", "bare").ok()
    assert {tuple(prompt[:2]) for prompt in evaluated_prompts} == {("q2", "<user>")}
    outcome = cli("transfer", "--base", "bare/base.jsonl", "runs/prompted/results/prompted.jsonl", "--against-base")
    outcome.refused("different settings", "system_prompt")


def test_runs_with_and_without_a_system_prompt_are_not_evaluated_together(follow, cli):
    follow("prompted.yaml", chat_template="").ok()
    follow("prompted.yaml", chat_template="", system_prompt="", output_dir="runs/silent").ok()
    cli("eval", "runs/prompted", "runs/silent", *EVALUATION).refused("differ in system_prompt")


@pytest.mark.parametrize(
    ("template", "phrase"),
    [("{{ raise_exception('No system role.') }}", "No system role."), ("{{ messages[-1].content }}", "leaves out")],
)
def test_a_template_that_cannot_take_the_system_prompt_is_refused(follow, template, phrase):
    Path("mine.jinja").write_text(template)
    follow("prompted.yaml").refused(phrase, "remove system_prompt")
    assert not Path("runs").exists()


def test_full_fine_tuning_changes_every_weight_and_reloads(follow, cli, tiny_model, monkeypatch):
    for steps in (2, 4):
        follow("full.yaml", max_steps=steps, beta=0.1, **FULL).ok()
    follow("full.yaml", output_dir="whole", beta=0.1, **FULL).ok()
    trained = load_file("runs/full/model/model.safetensors")
    torch.testing.assert_close(trained, load_file("whole/model/model.safetensors"), atol=0, rtol=0)
    start = load_file("runs/full/warm_start/model/model.safetensors")
    assert trained.keys() == tiny_network().state_dict().keys()
    assert not any(torch.equal(trained[name], start[name]) for name in trained)
    first, *later = steps_of(Path("runs/full"))
    assert first["kl"] == pytest.approx(0, abs=1e-6) and later[-1]["kl"] > 1e-4  # From the warm start, not the base.

    cli("eval", "runs/full", *EVALUATION).ok()
    assert baselines("runs/full/results/reports") == {"full-warm_start": "base", "full": "full-warm_start"}
    cli("eval", "--model", "runs/full/model", *EVALUATION, "--out", "direct").ok()
    replies = [
        [row["response"] for row in read_lines(f"{name}.jsonl")]
        for name in ("runs/full/results/full", "direct/base", "runs/full/results/base")
    ]
    assert replies[0] == replies[1] != replies[2]

    cli("release", "runs/full", "--merged").refused("nothing to merge")
    cli("release", "runs/full").ok()
    assert_is_the_trained_model(model_on_the_card("runs/full/release", monkeypatch, tiny_model), "runs/full/model")


@pytest.mark.parametrize("kind", ["gemma3", "qwen3_moe"])
def test_full_fine_tuning_resumes_weights_that_are_saved_under_other_names(tmp_path, kind):
    bench = Bench(tmp_path, {"use_peft": False, "dtype": "float32"})
    save_model(bench.model, kind, "plain")
    assert_passed(examine_here(bench, "training", "resume", "evaluation", "release").values())


def test_full_fine_tuning_of_a_base_model_passes_doctor_with_vllm(tmp_path, with_vllm):
    bench = Bench(tmp_path, {"use_peft": False})
    save_model(bench.model, "llama", None)
    names = ("training", "gradients", "sampler", "resume", "evaluation", "release", "vllm sampler", "vllm adapter")
    assert_passed(with_vllm(bench, *map(CHECK.get, names)))


def test_full_fine_tuning_under_zero_3(tmp_path):
    need_module("deepspeed")
    bench = Bench(tmp_path, {"use_peft": False, "dtype": "float32"})
    save_model(bench.model, "llama", "plain")
    assert_passed(examine_here(bench, "training", "zero-3").values())
    saved = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "zero3" / "model")
    assert_is_the_trained_model(saved, tmp_path / "zero3" / "model")


def test_qlora_is_trained_evaluated_and_released_on_the_same_four_bits(follow, cli, tiny_model, monkeypatch):
    need_module("bitsandbytes")
    for steps in (2, 4):
        follow("qlora.yaml", max_steps=steps, eval_steps=2, eval_problems=2).ok()
    follow("qlora.yaml", output_dir="whole").ok()
    torch.testing.assert_close(weights_of(Path("runs/qlora")), weights_of(Path("whole")), atol=0, rtol=0)
    on_the_original = peft.PeftModel.from_pretrained(tiny_network(), "runs/qlora/adapter")
    with pytest.raises(AssertionError):
        assert_is_the_trained_model(on_the_original, "runs/qlora/adapter", tolerance=0.05)

    cli("eval", "runs/qlora", *EVALUATION).ok()
    assert read_lines("runs/qlora/results/base.jsonl")[0]["settings"]["quantization"] == "nf4"
    cli("eval", "runs/qlora", *EVALUATION, "--engine", "vllm").refused("only the transformers engine")
    cli("release", "runs/qlora", "--merged").refused("4-bit")
    cli("release", "runs/qlora").ok()
    on_the_card = model_on_the_card("runs/qlora/release", monkeypatch, tiny_model)
    assert_is_the_trained_model(on_the_card, "runs/qlora/adapter", tolerance=0.05)


def test_qlora_passes_doctor(tmp_path):
    need_module("bitsandbytes")
    bench = Bench(tmp_path, {"load_in_4bit": True, "use_bnb_nested_quant": True})
    save_model(bench.model, "llama", "plain")
    assert_passed(examine_here(bench, "training", "gradients", "sampler", "resume", "evaluation", "release").values())
    assert examine_here(bench, "zero-3")["zero-3"].outcome == "skipped"


def test_a_second_run_goes_on_from_the_first_which_is_its_baseline(follow, cli):
    follow("prompted.yaml", chat_template="", lora_r=4, output_dir="runs/first").ok()
    follow("second.yaml", None, learning_rate=0, output_dir="runs/still").ok()
    torch.testing.assert_close(weights_of(Path("runs/still")), weights_of(Path("runs/first")), atol=0, rtol=0)
    follow("second.yaml", None, lora_r=8).refused("4 as its lora_r")
    follow("second.yaml", None).ok()
    assert json.loads(Path("runs/second/run.json").read_text())["settings"]["system_prompt"] == "Reply with YES or NO."
    assert "finished already" in cli("train", "--config", "runs/second/config.yaml").ok().err

    cli("eval", "runs/second", *EVALUATION).ok()
    expected = {"first-warm_start": "base", "start-first": "first-warm_start", "second": "start-first"}
    assert baselines("runs/second/results/reports") == expected
    cli("release", "runs/second").ok()
    assert "going on from first" in Path("runs/second/release/README.md").read_text()

    follow("prompted.yaml", chat_template="", lora_r=4, output_dir="runs/first", max_steps=5).ok()
    follow("second.yaml", None, max_steps=5).ok()
    shutil.rmtree("runs/first/weights-4")
    shutil.rmtree("runs/first/checkpoint-4", ignore_errors=True)
    follow("second.yaml", None, max_steps=6).refused("sources.start_from was")
    cli("eval", "runs/second", *EVALUATION).refused("gone or has changed")


@pytest.mark.parametrize("use_peft", [True, False])
@pytest.mark.parametrize(
    "kind",
    [
        peft.LoraConfig(r=2, target_modules=["q_proj"], init_lora_weights=False),
        peft.IA3Config(
            target_modules=["k_proj", "down_proj"], feedforward_modules=["down_proj"], init_ia3_weights=False
        ),
    ],
    ids=["lora", "ia3"],
)
def test_any_peft_adapter_can_be_the_start(follow, cli, kind, use_peft):
    theirs = peft.get_peft_model(tiny_network(), kind).eval()
    theirs.save_pretrained("runs/first")
    follow("second.yaml", use_peft=use_peft, learning_rate=0, output_dir="runs/still").ok()
    assert_is_the_trained_model(theirs, "runs/still/adapter" if use_peft else "runs/still/model")
    follow("second.yaml", use_peft=use_peft, rewards="random").ok()
    cli("eval", "runs/second", *EVALUATION).ok()
    assert baselines("runs/second/results/reports") == {"start-first": "base", "second": "start-first"}


def test_a_sweep_compares_its_cells_with_their_start(cli, trained):
    shutil.copytree(trained, "earlier")
    training = {"extends": "second.yaml", "start_from": "earlier/wrong", "max_steps": 1, "rewards": "random"}
    training |= {"dtype": "float32", "learning_rate": 0.01}
    evaluation = {"benchmarks": [EASY], "limit": 4, "max_tokens": 3, "engine": "transformers"}
    write_yaml(Path("sweep.yaml"), {"train": training, "grid": {"seed": [0]}, "eval": evaluation})
    cli("sweep", "sweep.yaml", "--local", "--out", "out").ok()
    expected = {"start-warm": "base", "start-wrong": "start-warm", "seed0": "start-wrong"}
    assert baselines("out/reports/tiny-llama") == expected
    assert "Running 0 jobs" in cli("sweep", "sweep.yaml", "--local", "--out", "out").ok().err
    cli("sweep", "sweep.yaml", "--dry-run", "--out", "planned").ok()
    assert "start-wrong" in Path("planned/scripts/warm_eval.sbatch").read_text()


def test_a_run_named_in_the_wrong_key_gets_the_right_one(follow, trained):
    for model in (trained / "wrong", trained / "wrong" / "adapter"):
        follow("base.yaml", model).refused("name it as start_from")
    follow("base.yaml", **{"warm_start.output_dir": trained / "wrong"}).refused("name it as start_from")


def test_a_run_that_stopped_after_its_warm_start_is_evaluated_released_and_finished(follow, cli):
    follow("base.yaml", warm_start_only=True).ok()
    cli("eval", "runs/from-base", *EVALUATION, "--out", "out").ok()
    assert baselines("out/reports") == {"warm_start": "base"}
    cli("release", "runs/from-base").ok()
    assert "Continuing the warm start" in follow("base.yaml").ok().err
