"""Each page's commands run, in the page's order, in a folder that has what the page says a reader has.

The tiny model lies in folders that are named as the Hub's models are. Further flags cut the work short, since the last
of a flag counts.
"""

import json
import re
import shlex
import shutil
import sys
import tomllib
from pathlib import Path
from unittest import mock

import pytest

from support.commands import ROOT, SMALL_MODEL, fill_data, need_module, reference_data, run, write_lines
from support.docs import PAGES, commands, examples, save_examples
from support.endpoint import completion, serving
from support.training import EASY, recipe, train
from tracegym.cli.main import main
from tracegym.core.errors import UserError
from tracegym.generators import Stream, make_task

pytestmark = pytest.mark.slow

# Our commands that cannot run here or take long, each with the call at which its work begins. They run up to that.
UP_TO = {
    r"tracegym doctor": "tracegym.cli.doctor.Bench",
    r"tracegym release .* --push": "tracegym.cli.release.release_folder",
    r"tracegym delean assess": "tracegym.eval.delean.assess.assess",  # The tiny model gets no item with levels right.
}
MAKE, PIP, LAUNCH = r"make ", r"pip install ", r"accelerate launch --config_file"
RUN_BY_CI = r"\.ci/run|tracegym demo|python docs/study/redraw\.py"  # The last two by test_demo.py and test_study.py.
NEED_A_NETWORK = r"git clone|find .* wandb sync"

TRAINING = {"max_steps": 2, "warm_start.max_steps": 12, "warm_start.learning_rate": 0.02, "warmup_steps": 0}
TRAINING |= {"per_device_train_batch_size": 16, "learning_rate": 0.01, "dtype": "float32"}
EVALUATION = {"limit": 4, "max_tokens": 3}
SMALL_SWEEP = {f"train.{key}": value for key, value in TRAINING.items()} | {"eval.engine": "transformers"}
SMALL_SWEEP |= {f"eval.{key}": value for key, value in EVALUATION.items()}
NO_WARM_START = {key: value for key, value in SMALL_SWEEP.items() if "warm_start" not in key} | {"grid.seed": "[0]"}
NO_WARM_START["train.entropy_coef"] = 0.01  # The tiny model earns nothing, and an adapter that never moved is refused.
SHORT_THOUGHTS = NO_WARM_START | {"local": None, "parallel": 1, "wandb": "off", "train.use_vllm": False}
SHORT_THOUGHTS |= {"grid.rewards": "[one_minus_accuracy, random_formatted]"}
SHORT_THOUGHTS |= {"train.thinking_budget": 8, "train.max_completion_length": 40, "eval.max_tokens": 40}
SHORT_THOUGHTS |= {"train.gradient_accumulation_steps": 1, "train.per_device_train_batch_size": 8, "eval.samples": 1}
SHORT_THOUGHTS["eval.benchmarks"] = "[{task: dfa, name: dfa 40, length: 40, reply: answer}, gsm8k]"
SHORT_SEQUEL = {"start_from": "runs/start", "max_steps": 2, "max_completion_length": 8, "entropy_coef": 0.01}
FURTHER_FLAGS = {
    r"train(?! .*study/)": TRAINING,
    r"train .*study/": SHORT_SEQUEL,
    r"train .*study/interval": {"gradient_accumulation_steps": 1},
    r"eval .*study/climb": {"runs": "climb=runs/climb", "only": "climb"},
    r"eval": EVALUATION,
    r"eval (?!.*--base_url)": {"engine": "transformers"},
    r"eval .*configs/eval/transfer": {"benchmarks": "gsm8k", "max_model_len": 2048},  # The rest are on the Hub.
    r"eval .*ladder": {"limit": 31},
    r"calibrate": {"problems": 2, "num_generations": 2, "max_tokens": 3, "engine": "transformers"},
    r"calibrate .*--thinking_budget": {"thinking_budget": 8, "max_tokens": 32},
    r"try": {"max_tokens": 3},
    r"audit": {"count": 200},
    r"generate .*--count": {"count": 20},
    r"delean annotate": {"limit": 4},
    r"sweep (?!configs/(sweeps/)?(gpu|study)|wrong|climb)\S+\.yaml": SMALL_SWEEP,
    r"sweep rates\.yaml": {"grid.seed": 0, "grid.learning_rate": "{slow: 0.01}", "eval.benchmarks": json.dumps([EASY])},
    r"sweep climb\.yaml": NO_WARM_START,
    r"sweep wrong\.yaml": SHORT_THOUGHTS,
    r"sweep configs/(sweeps/)?(gpu|study)": {"dry-run": None, "offline": None},  # They need more than is here.
}


@pytest.fixture(scope="module")
def readers_folder(tiny_model, thinking_model, trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    for name in (SMALL_MODEL, SMALL_MODEL.removesuffix("-Instruct")):
        shutil.copytree(tiny_model, folder / name)
    shutil.copytree(thinking_model, folder / "HuggingFaceTB" / "SmolLM3-3B")
    for name, original in {"a": "right-seed0", "b": "wrong", "warm": "warm"}.items():
        shutil.copytree(trained / original, folder / "runs" / name)
    shutil.copy(ROOT / "configs" / "sites" / "example.yaml", folder / "site.yaml")
    shutil.copytree(reference_data("delean/rubrics"), folder / "rubrics")
    (folder / "docs").symlink_to(ROOT / "docs")
    fill_data(folder)

    sums = [{"question": f"{number} and 1 ?", "answer": f"#### {number + 1}"} for number in range(8)]
    for split in ("train", "test"):
        write_lines(folder / "openai" / "gsm8k" / f"{split}.jsonl", sums)
    files = [{"split": split, "path": f"{split}.jsonl"} for split in ("train", "test")]
    card = json.dumps({"configs": [{"config_name": "main", "data_files": files}]})
    (folder / "openai" / "gsm8k" / "README.md").write_text(f"---\n{card}\n---\n")
    write_lines(folder / "answers.jsonl", [{"target": "18", "response": "The answer is 18."}])
    write_lines(folder / "replies.jsonl", [Stream(make_task("dfa"))[0] | {"response": "q0"}])

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        train(recipe(SMALL_MODEL, "runs/start", max_steps=2))
        benchmarks = ["gsm8k", "{benchmark: ladder, family: dfa, rungs: [2, 9]}", json.dumps(EASY | {"limit": 30})]
        words = ["runs/a", "runs/b", "--benchmarks", *benchmarks, "--out", "results", "--only", "base", "warm", "a"]
        assert main(["eval", *words, *flags(EVALUATION | {"engine": "transformers"})]) == 0
    return folder


def flags(values):
    return [f"--{name}" if value is None else f"--{name}={value}" for name, value in values.items()]


def words_of(command, endpoint):
    """What follows `tracegym`, after the shell has done its part."""
    command = re.sub(r"^(tracegym|accelerate launch train/grpo\.py) ", as_our_command, command)
    words = run(["bash", "-c", f"printf '%s\\0' {command.replace('https://HOST', endpoint)}"]).ok().out.split("\0")[:-1]
    for pattern, values in FURTHER_FLAGS.items():
        if re.match(pattern, command):
            words += flags(values)
    return words


def as_our_command(start):
    """tests/train/test_processes.py starts the script through accelerate."""
    return "" if start[1] == "tracegym" else "train "


def to_run(page):
    elsewhere = "|".join([*UP_TO, MAKE, PIP, LAUNCH, RUN_BY_CI, NEED_A_NETWORK])
    return [command for command in commands(page) if not re.match(elsewhere, command)]


def shown(pattern):
    found = list(dict.fromkeys(command for page in PAGES for command in commands(page) if re.match(pattern, command)))
    assert found, f"no page has {pattern}"
    return found


@pytest.mark.parametrize(("pattern", "work"), UP_TO.items(), ids=UP_TO)
def test_a_long_command_is_accepted_and_reaches_its_work(cli, tmp_path, monkeypatch, pattern, work):
    monkeypatch.chdir(tmp_path)
    for command in shown(pattern):
        if "configs/gpu" in command:
            need_module("vllm")
        with mock.patch(work, side_effect=UserError("the work began")):
            cli(*shlex.split(command)[1:]).refused("the work began")


def test_a_launch_on_several_gpus_has_sound_configs(monkeypatch):
    from accelerate.commands.config.config_args import load_config_from_file
    from accelerate.commands.launch import launch_command_parser

    from tracegym.core.flags import read_values
    from tracegym.train import grpo
    from tracegym.train.config import load_config

    need_module("vllm")
    monkeypatch.chdir(ROOT)
    for command in shown(LAUNCH):
        launch = launch_command_parser().parse_args(shlex.split(command)[2:])
        assert load_config_from_file(launch.config_file).distributed_type != "NO"
        assert Path(launch.training_script).samefile(grpo.__file__)
        assert load_config(read_values(launch.training_script_args), launch.num_processes).ladders


def test_the_makefile_has_a_recipe_for_each_target():
    for command in shown(MAKE):
        assert ".venv/bin/" in run([*shlex.split(command), "--dry-run"], cwd=ROOT).ok().out, command


def test_each_install_names_extras_that_exist():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for command in shown(PIP):
        extras = re.search(r"\[(.*)\]", command)[1].split(",")
        assert set(extras) <= project["optional-dependencies"].keys(), command


@pytest.mark.parametrize("page", list(filter(to_run, PAGES)), ids=lambda page: page.name)
def test_the_commands_run(cli, readers_folder, tmp_path, monkeypatch, page):
    monkeypatch.chdir(shutil.copytree(readers_folder, tmp_path / "reader", symlinks=True))
    monkeypatch.setattr(sys, "path", list(sys.path))
    save_examples(page, Path())
    with serving(lambda _: completion("The level of demand is 2.")) as endpoint:
        for command in to_run(page):
            if "configs/sweeps/gpu" in command:
                need_module("vllm")
            if command.startswith(("tracegym", "accelerate")):
                outcome = cli(*words_of(command, endpoint))
            else:
                outcome = run(shlex.split(command))
            assert outcome.status == 0, f"{command}\n{outcome.err[-3000:]}"
    for name in examples(page):  # A module that the page defines is gone with its folder.
        sys.modules.pop(Path(name).stem, None)
