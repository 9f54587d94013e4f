"""Each page's commands run, in the page's order, in a folder that has what the page says a reader has.

The tiny model lies in folders that are named as the Hub's models are. Further flags cut the work short, since the last
of a flag counts.
"""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from support.commands import ROOT, SMALL_MODEL, need_module, reference_data, run, write_lines
from support.docs import PAGES, commands, examples, save_examples
from support.endpoint import completion, serving
from support.training import EASY
from tracegym.cli.main import main
from tracegym.generators import Stream, make_task

pytestmark = pytest.mark.slow

# What cannot run here, or takes long and is run by another test, with that test.
ELSEWHERE = {
    r"make demo|tracegym demo": "tests/demo/test_demo.py",
    r"make (test|quick|lint)|\.ci/run": ".ci/run",
    r"pip install": "tests/cli/test_install.py",
    r"tracegym doctor": "tests/doctor/test_command.py",
    r"accelerate launch --config_file": "tests/train/test_gpu_recipes.py",
    r"tracegym release .* --push": "tests/release/test_release.py",
    r"tracegym delean assess": "tests/eval/delean/test_profile.py",  # The tiny model gets no item with levels right.
    r"tracegym eval runs/sweeps/study/": "tests/view/test_instruments.py",  # Here that sweep is only planned.
    r"python docs/study/redraw\.py": "tests/docs/test_study.py",
}
NEED_A_NETWORK = r"git clone|find .* wandb sync"

TRAINING = {"max_steps": 2, "warm_start.max_steps": 12, "warm_start.learning_rate": 0.02, "warmup_steps": 0}
TRAINING |= {"per_device_train_batch_size": 16, "learning_rate": 0.01, "dtype": "float32"}
EVALUATION = {"limit": 4, "max_tokens": 3}
SMALL_SWEEP = {f"train.{key}": value for key, value in TRAINING.items()} | {"eval.engine": "transformers"}
SMALL_SWEEP |= {f"eval.{key}": value for key, value in EVALUATION.items()}
FURTHER_FLAGS = {
    r"train": TRAINING,
    r"eval": EVALUATION,
    r"eval (?!.*--base_url)": {"engine": "transformers"},
    r"eval .*configs/eval/transfer": {"benchmarks": "gsm8k", "max_model_len": 2048},  # The rest are on the Hub.
    r"eval .*ladder": {"limit": 31},
    r"try": {"max_tokens": 3},
    r"audit": {"count": 200},
    r"generate .*--count": {"count": 20},
    r"delean annotate": {"limit": 4},
    r"sweep (?!configs/(sweeps/)?(gpu|study))\S+\.yaml": SMALL_SWEEP,
    r"sweep rates\.yaml": {"grid.seed": 0, "grid.learning_rate": "{slow: 0.01}", "eval.benchmarks": json.dumps([EASY])},
    r"sweep configs/(sweeps/)?(gpu|study)": {"dry-run": None},
}


@pytest.fixture(scope="module")
def readers_folder(tiny_model, trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    for name in (SMALL_MODEL, SMALL_MODEL.removesuffix("-Instruct")):
        shutil.copytree(tiny_model, folder / name)
    for name, original in {"a": "right-seed0", "b": "wrong", "warm": "warm"}.items():
        shutil.copytree(trained / original, folder / "runs" / name)
    shutil.copy(ROOT / "configs" / "sites" / "example.yaml", folder / "site.yaml")
    shutil.copytree(reference_data("delean/rubrics"), folder / "rubrics")
    (folder / "docs").symlink_to(ROOT / "docs")
    (folder / "data").symlink_to(reference_data("benchmarks").resolve())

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
    elsewhere = "|".join([*ELSEWHERE, NEED_A_NETWORK])
    return [command for command in commands(page) if not re.match(elsewhere, command)]


def test_what_is_not_run_here_is_in_the_manual_and_is_run_elsewhere():
    shown = [command for page in PAGES for command in commands(page)]
    for pattern, test in ELSEWHERE.items():
        assert any(re.match(pattern, command) for command in shown) and (ROOT / test).is_file(), pattern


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
