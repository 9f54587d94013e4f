import itertools
import re

import pytest

from support.commands import ROOT
from support.training import EASY, STEPS, recipe, write_yaml
from tracegym.core.errors import UserError
from tracegym.core.flags import read_values
from tracegym.core.settings import read_settings
from tracegym.generators.registry import BUILT_IN
from tracegym.sweep.grid import cells, read_sweep
from tracegym.train.config import load_config
from tracegym.train.trl_adapter.older_keys import INSTEAD

pytestmark = pytest.mark.slow
BY_STEP = {"tasks": [STEPS], "rewards": "trace_validity", "credit": "step"}
SERVED = {"use_vllm": True, "vllm_mode": "server"}
RECIPES = [path for path in sorted((ROOT / "configs" / "gpu").glob("*.yaml")) if path.stem != "shared"]


@pytest.mark.parametrize(
    ("changes", "phrases"),
    [
        ({"learning_rat": 1}, ["unknown key 'learning_rat'", "did you mean 'learning_rate'"]),
        ({"tasks": "intervall"}, ["did you mean 'interval'"]),
        ({"rewards": "acuracy"}, ["did you mean 'accuracy'"]),
        ({"tasks": [{"task": "dfa", "states": 1}]}, ["states: must be at least 2"]),
        (
            {"per_device_train_batch_size": 10},
            ["groups of num_generations 4", "set per_device_train_batch_size to 8", "num_generations to 5"],
        ),
        ({"rewards": "trace_validity", "tasks": [{"task": "interval", "open": 0.2}]}, ["has no proof"]),
        ({"rewards": "trace_validity"}, ["set the task's reply to trace"]),
        ({"credit": "step"}, ["credit: step needs the trace_validity reward"]),
        (BY_STEP | {"scale_rewards": "group"}, ["set scale_rewards to none"]),
        (BY_STEP | {"importance_sampling_level": "sequence"}, ["set importance_sampling_level to token"]),
        (BY_STEP | {"early_stop": True, "rewards": ["trace_validity", "accuracy"]}, ["accuracy reward needs whole"]),
        (BY_STEP | {"steps_only": True, "early_stop": False}, ["steps_only", "set early_stop to true"]),
        ({"hints": True}, ["hints: a part of the proof is no help in earning random"]),
        ({"hints": True, "rewards": "accuracy"}, ["hints: an answer-only reply has no steps"]),
        ({"curriculum": "adaptive"}, ["needs a task with levels"]),
        ({"warm_start": {"step": 3}}, ["warm_start: unknown key 'step'"]),
        ({"max_steps": "many"}, ["max_steps: must be a whole number"]),
        (SERVED | {"loss_type": "vespo"}, ["vllm_importance_sampling_mode: vespo", "token_truncate"]),
        (SERVED | {"vllm_structured_outputs_regex": "YES|NO"}, ["structured outputs would bias it"]),
        ({"hub_token": "secret"}, ["HF_TOKEN"]),
        ({"report_to": "clearml"}, ["clearml is not installed"]),
    ],
    ids=str,
)
def test_a_mistake_is_refused_in_one_line_before_any_model_loads(cli, tmp_path, changes, phrases):
    config = write_yaml(tmp_path / "c.yaml", recipe("no/such-model", tmp_path / "run", **changes))
    outcome = cli("train", "--config", config)
    outcome.refused(*phrases)
    assert len(outcome.err.splitlines()) == 1 and not (tmp_path / "run").exists()


def test_the_batch_is_checked_for_the_number_of_processes():
    values = recipe("m", "out", per_device_train_batch_size=6)
    assert load_config(values, processes=2).run_settings()["processes"] == 2
    with pytest.raises(UserError, match="a batch of 6 replies"):
        load_config(values, processes=1)
    with pytest.raises(UserError, match=r"a batch of 18 replies.*per_device_train_batch_size to 4"):
        load_config(values, processes=3)


def test_a_prompt_that_is_too_long_at_the_top_level_is_refused_and_never_cut(cli, tmp_path, tiny_model):
    tasks = [{"task": "dfa", "prompt": "short", "levels": [5, 3000]}]
    config = write_yaml(tmp_path / "c.yaml", recipe(tiny_model, tmp_path / "run", tasks=tasks, curriculum="adaptive"))
    cli("train", "--config", config).refused("dfa/length=3000", "context of 2048")
    assert not (tmp_path / "run").exists()


def test_a_dry_run_needs_no_weights_and_writes_nothing(cli, tmp_path):
    from support.tiny import save_tiny_model

    (save_tiny_model(tmp_path / "model") / "model.safetensors").unlink()
    config = write_yaml(tmp_path / "c.yaml", recipe(str(tmp_path / "model"), tmp_path / "run", tasks=[EASY]))
    assert "Estimated memory" in cli("train", "--config", config, "--dry-run").ok().err
    assert not (tmp_path / "run").exists()


def test_held_out_evaluation_needs_held_out_items_at_every_level(tmp_path):
    table = tmp_path / "sums.csv"
    table.write_text("question,answer\n" + "".join(f"{n}?,{n}\n" for n in range(9)))
    tasks = [{"task": "file", "path": str(table), "levels": [{"held_out": 2}, {"instruction": "Be brief."}]}]
    with pytest.raises(UserError, match=r"eval_steps: no item of .* is held out"):
        load_config(recipe("m", "out", tasks=tasks, eval_steps=2))


def test_a_missing_model_is_a_message(cli, tmp_path):
    cli(
        "train",
        "--config",
        "configs/cpu.yaml",
        "--model_name_or_path",
        tmp_path / "absent",
        "--output_dir",
        tmp_path / "run",
    ).refused("cannot load the model")


def test_each_gpu_recipe_is_sound_and_has_a_folder_of_its_own():
    configs = [load_config(read_settings(str(path)), processes=4) for path in RECIPES]
    assert len({config.grpo["output_dir"] for config in configs}) == len(configs) >= 3
    assert all(path.read_text().startswith("# Estimated memory: ") for path in RECIPES)


def test_a_sweep_has_a_sound_gpu_run_for_each_family_and_main_reward():
    sweep = read_sweep("configs/sweeps/gpu-families.yaml", {})
    configs = [load_config(cell.values | {"output_dir": "unused"}, processes=4) for cell in cells(sweep)]
    pairs = {(config.settings["tasks"][0]["task"], *config.rewards) for config in configs}
    assert pairs == set(itertools.product(BUILT_IN, ["accuracy", "one_minus_accuracy", "trace_validity"]))
    assert all((config.own.credit == "step") == ("trace_validity" in config.rewards) for config in configs)


def test_a_recipe_for_another_tool_gets_every_change_in_one_message(cli, tmp_path):
    older = {
        "torch_dtype": "bfloat16",
        "dataset_name": "org/problems",
        "max_prompt_length": 512,
        "reward_funcs": ["accuracy", "format"],
        "warmup_ratio": 0.1,
        "push_to_hub": True,
        "num_train_epochs": 1,
        "max_steps": -1,
    }
    config = write_yaml(tmp_path / "c.yaml", recipe("no/such-model", tmp_path / "run") | older)
    outcome = cli("train", "--config", config)
    outcome.refused("8 keys need a change", "torch_dtype: write dtype", *(f") {key}: " for key in older))
    assert "did you mean" not in outcome.err


def test_the_keys_that_a_hint_names_exist_and_the_older_ones_do_not():
    config = load_config(recipe("m", "out"))
    known = {*config.grpo, *config.model, *vars(config.own)}
    assert not known & set(INSTEAD)
    assert {key for advice in INSTEAD.values() for key in re.findall(r"write (\w+)", advice)} <= known


@pytest.mark.parametrize(
    ("written", "flags", "expected"),
    [
        ({"rewards": "accuracy"}, "--rewards.format 0.1", {"rewards": {"accuracy": 1, "format": 0.1}}),
        ({"rewards": ["accuracy", "format"]}, "--rewards.format 0.1", {"rewards": {"accuracy": 1, "format": 0.1}}),
        ({}, "--warm_start true --warm_start.max_steps 2", {"warm_start": {"target": "proofs", "max_steps": 2}}),
        ({}, "--warm_start.max_steps 2 --warm_start true", {"warm_start": {"target": "proofs", "max_steps": 2}}),
        ({"tasks": "dfa"}, "--tasks.states 3", {"tasks": [{"task": "dfa", "states": 3}]}),
    ],
)
def test_a_dotted_flag_reaches_into_a_short_form(tmp_path, written, flags, expected):
    file = write_yaml(tmp_path / "c.yaml", recipe("m", "out", **written))
    settings = load_config(read_values(["--config", str(file), *flags.split()])).settings
    assert {key: settings[key] for key in expected} == expected
