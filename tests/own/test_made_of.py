"""A run's code, data and first weights are recorded, and nothing that another run stands on is lost."""

import csv
import importlib
import json
import shutil
import sys
from pathlib import Path

import pytest

from support.commands import read_lines, write_lines
from support.docs import examples as examples_of
from support.tiny import WORDS, tiny_network
from support.training import EASY, STEPS, recipe, train, weights_of, write_yaml
from tracegym import api
from tracegym.core.errors import UserError
from tracegym.core.runs import RunFolder
from tracegym.eval import evaluate as evaluating

pytestmark = pytest.mark.slow
SUMS = {"task": "own_sums:Sums", "terms": 3, "prompt": "terse", "reply": "answer"}
QUICK = ["--engine", "transformers", "--max_tokens", 2, "--limit", 6]
PARTIAL = """import functools
def scaled(completions, scale, **_):
    return [scale * (number % 2) for number in range(len(completions))]
reward = functools.partial(scaled, scale=1)
"""


def forget_own_modules():
    """As if Python were started again."""
    for name in [name for name in sys.modules if name.startswith("own_")]:
        del sys.modules[name]
    for cached in Path().glob("__pycache__"):
        shutil.rmtree(cached)
    importlib.invalidate_caches()


@pytest.fixture(autouse=True)
def own_modules(examples):
    Path("own_sums.py").write_text(examples_of("own-task.md")["sums.py"])
    Path("own_reward.py").write_text(PARTIAL)
    forget_own_modules()
    yield
    forget_own_modules()


def edit(file, old, new, *, restart=True):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))
    if restart:
        forget_own_modules()


def to_products():
    edit("own_sums.py", "accumulate(digits)", "accumulate(digits, lambda total, digit: total * digit)")


@pytest.fixture
def run(cli, tiny_model):
    def command(out, **changes):
        return cli("train", "--config", write_yaml(Path("c.yaml"), recipe(tiny_model, out, max_steps=1) | changes))

    return command


def test_after_a_task_is_edited_a_run_does_not_resume_and_a_new_seed_has_a_row_of_its_own(cli, run):
    for seed in (0, 1):
        run(f"seed{seed}", tasks=[SUMS], seed=seed).ok()
    to_products()
    run("seed0", tasks=[SUMS], seed=0, max_steps=2).refused("the task code in own_sums has changed")
    run("seed2", tasks=[SUMS], seed=2).ok()
    cli("eval", "seed0", "seed1", "seed2", "--benchmarks", json.dumps(EASY), "--out", "results", *QUICK).ok()
    rows = csv.DictReader(Path("results/reports/transfer.csv").read_text().splitlines())
    assert sorted(row["seeds"] for row in rows) == ["1", "2"]


def test_a_run_that_has_no_record_still_resumes(run):
    run("run", tasks=[SUMS]).ok()
    info = RunFolder("run").info()
    del info["made_of"]
    Path("run/run.json").write_text(json.dumps(info))
    run("run", tasks=[SUMS], max_steps=2).ok()


def write_sweep(model, name="sweep.yaml", benchmark=EASY, **training):
    evaluation = {"benchmarks": [benchmark], "limit": 6, "max_tokens": 2, "engine": "transformers"}
    values = {"train": recipe(model, "unused", max_steps=1, **training), "grid": {"seed": [0, 1]}, "eval": evaluation}
    return write_yaml(Path(name), values)


def test_after_its_checker_is_edited_a_sweep_grades_again(cli, tiny_model):
    sweep = [
        "sweep",
        write_sweep(tiny_model, benchmark=SUMS, tasks=[SUMS]),
        "--local",
        "--part",
        "seed0",
        "--out",
        "out",
    ]
    cli(*sweep).ok()
    [results] = Path("out").glob("results/*/seed0.jsonl")
    shutil.copy(results, "before.jsonl")
    edit("own_sums.py", "self.totals[-1], len(digits)", "self.totals[0], len(digits)")
    assert "seed0 was trained before the task code in own_sums was changed" in cli(*sweep).ok().err
    assert all(row["target"] == str(row["problem"]["digits"][0]) for row in read_lines(results))
    assert any(row["target"] != str(row["problem"]["digits"][0]) for row in read_lines(Path("before.jsonl")))
    cli("transfer", "--base", results.with_name("base.jsonl"), "before.jsonl", "--out", "report").refused(
        "different code"
    )


@pytest.mark.parametrize("name", ["own_reward:reward", "own_reward.py:reward"])
def test_after_a_partial_is_edited_a_run_does_not_resume(run, name):
    run("run", rewards=[name]).ok()
    edit("own_reward.py", "scale=1", "scale=2")
    run("run", rewards=[name], max_steps=2).refused("has changed")


def test_a_module_that_a_reward_imports_is_part_of_the_run(run):
    Path("own_scale.py").write_text("SCALE = 1")
    edit("own_reward.py", "    return [scale", "    from own_scale import SCALE\n    return [SCALE * scale")
    run("run", rewards=["own_reward:reward"]).ok()
    edit("own_scale.py", "1", "2")
    run("run", rewards=["own_reward:reward"], max_steps=2).refused("the reward code in own_scale has changed")


@pytest.mark.parametrize("trained_before", [True, False])
def test_code_that_was_edited_since_python_loaded_it_is_refused_until_it_is_reloaded(tiny_model, trained_before):
    options = {"rewards": ["own_reward:reward"], "max_steps": 1}
    sys.path.append(str(Path.cwd()))
    module = importlib.import_module("own_reward")
    if trained_before:
        api.train(recipe(tiny_model, "first", **options))
    edit("own_reward.py", "number % 2", "number % 2 + 10", restart=False)
    with pytest.raises(UserError, match="has changed since Python loaded it"):
        api.train(recipe(tiny_model, "second", **options))
    importlib.reload(module)
    assert api.train(recipe(tiny_model, "second", **options)).to_pandas()["reward"].tolist() == [10.5]


def write_gsm8k(word):
    rows = [{"question": f"{word} {number} ?", "answer": f"#### {number}"} for number in range(8)]
    write_lines(Path("gsm8k/train.jsonl"), rows)


def test_after_the_questions_in_a_folder_are_replaced_a_run_does_not_resume(run):
    tasks = [{"task": "gsm8k", "path": "gsm8k"}]
    write_gsm8k("Is")
    run("run", tasks=tasks).ok()
    write_gsm8k("Was")
    run("run", tasks=tasks, max_steps=2).refused("the items of gsm8k")


def test_after_the_template_in_the_models_folder_is_edited_a_run_does_not_resume(run, tiny_model):
    model = str(shutil.copytree(tiny_model, "model"))
    run("run", model_name_or_path=model).ok()
    edit("model/chat_template.jinja", "{% for", "Q {% for")
    run("run", model_name_or_path=model, max_steps=2).refused("has changed")


def test_parts_that_were_trained_with_other_code_are_not_merged(cli, tiny_model):
    config = write_sweep(tiny_model, rewards=["own_reward.py:reward"])
    cli("sweep", config, "--local", "--part", "seed0", "--out", "one").ok()
    edit("own_reward.py", "scale=1", "scale=2")
    cli("sweep", config, "--local", "--part", "seed1", "--out", "two").ok()
    cli("sweep", "merge", "one", "two").refused("differ in the reward code")


def test_a_merge_keeps_a_users_folders_and_the_weights_that_it_replaces(cli, tiny_model):
    config = write_sweep(tiny_model)
    cli("sweep", config, "--local", "--part", "seed0", "--out", "one").ok()
    ours = Path("one/runs/seed0")
    shutil.copytree(ours / "checkpoint-1", ours / "checkpoint-best")
    before = (ours / "adapter" / "adapter_model.safetensors").read_bytes()
    further = ["--train.max_steps", 2]
    cli("sweep", config, "--local", "--part", "seed0", "--out", "two", *further).ok()
    cli("sweep", config, "--dry-run", "--out", "one", *further).ok()
    cli("sweep", "merge", "one", "two").ok()
    assert RunFolder(ours).info()["finished_steps"] == 2 and list(RunFolder(ours).saved_weights()) == [2]
    for kept in (ours / "checkpoint-best", *ours.glob("replaced-*/weights-1")):
        assert (kept / "adapter_model.safetensors").read_bytes() == before
    assert len(list(ours.glob("replaced-*/weights-1"))) == 1


@pytest.mark.parametrize("start", ["first", "first/checkpoint-1"])
def test_a_run_keeps_its_baseline_when_that_is_trained_further(cli, run, start):
    run("first", save_total_limit=1).ok()
    sha256 = RunFolder("first").info()["adapter_sha256"]
    run("second", start_from=start, seed=1).ok()
    run("first", save_total_limit=1, max_steps=3).ok()
    run("second", start_from=start, seed=1, max_steps=2).ok()
    cli("eval", "second", "--benchmarks", json.dumps(EASY), "--out", "results", *QUICK).ok()
    [baseline] = Path("results").glob("start-*.jsonl")
    assert read_lines(baseline)[0]["adapter_sha256"] == sha256 != RunFolder("first").info()["adapter_sha256"]


def test_an_evaluation_scores_the_weights_that_it_names_though_the_run_goes_on(cli, tiny_model, monkeypatch):
    values = recipe(tiny_model, "run", max_steps=1, learning_rate=0.1, save_total_limit=1)
    train(values)
    words = ["eval", "run", "--benchmarks", json.dumps(EASY), *QUICK, "--out"]
    cli(*words, "calm").ok()
    load_exams = evaluating.load_exams

    def train_meanwhile(config):
        train(values | {"max_steps": 8})
        return load_exams(config)

    with monkeypatch.context() as patch:
        patch.setattr(evaluating, "load_exams", train_meanwhile)
        cli(*words, "raced").ok()
    cli(*words, "later").ok()
    calm, raced, later = (
        [row["response"] for row in read_lines(Path(out, "run.jsonl"))] for out in ("calm", "raced", "later")
    )
    assert calm == raced != later


@pytest.mark.parametrize("start", ["here/first", "there/first"])
@pytest.mark.parametrize("warm_start", [None, {"max_steps": 1}])
def test_a_run_resumes_after_it_is_moved_with_the_one_that_it_began_from(run, start, warm_start):
    options = {"start_from": "here/first", "seed": 1, "warm_start": warm_start}
    run("here/first").ok()
    run("here/second", **options).ok()
    run("whole", **options, max_steps=2).ok()
    Path("here").rename("there")
    run("there/second", **options | {"start_from": start}, max_steps=2).ok()
    whole = weights_of(Path("whole"))
    assert all(tensor.equal(whole[name]) for name, tensor in weights_of(Path("there/second")).items())


def test_a_run_that_begins_from_a_supervised_one_says_that_it_used_proofs(run):
    run("taught", method="sft", tasks=[STEPS]).ok()
    run("second", start_from="taught").ok()
    assert RunFolder("second").info()["used_proofs"] == ["sft"]


def save_adapter(folder, base, added=0):
    import peft

    model = tiny_network()
    model.resize_token_embeddings(len(WORDS) + added, mean_resizing=False)
    whole = ["embed_tokens", "lm_head"] if added else None
    lora = peft.LoraConfig(r=4, target_modules="all-linear", init_lora_weights=False, modules_to_save=whole)
    model.name_or_path = base
    peft.get_peft_model(model, lora).save_pretrained(folder, save_embedding_layers=False)


def test_an_adapter_is_trained_and_evaluated_under_the_template_beside_it(cli, run, tiny_model):
    save_adapter("theirs", tiny_model)
    template = "{% for m in messages %}Q {{ m.content }} <end> {% endfor %}{% if add_generation_prompt %}R R{% endif %}"
    Path("theirs/chat_template.jinja").write_text(template)
    run("run", start_from="theirs").ok()
    assert RunFolder("run").info()["settings"]["chat_template"] == template
    words = ["eval", "theirs", "--benchmarks", json.dumps(EASY), *QUICK, "--out"]
    cli(*words, "unasked").ok()
    cli(*words, "asked", "--chat_template", "theirs/chat_template.jinja").ok()
    assert read_lines(Path("unasked/theirs.jsonl")) == read_lines(Path("asked/theirs.jsonl"))


def test_an_adapter_that_adds_tokens_is_refused_for_that(cli, run, tiny_model):
    save_adapter("theirs", tiny_model, added=2)
    run("run", start_from="theirs").refused("adds tokens")
    cli("eval", "theirs", "--benchmarks", json.dumps(EASY), *QUICK, "--out", "results").refused("adds tokens")
