"""What goes wrong around a command ends in one line, and loses nothing."""

import json
import os
import resource
import subprocess
import sys
from functools import partial

import pytest

from support.commands import TRACEGYM, free_port, read_lines, run
from support.endpoint import completion, serving
from support.training import EASY, recipe, steps_of, train, weights_of, write_yaml
from tracegym.core.logs import read_log
from tracegym.core.runs import RunFolder
from tracegym.models.weights import keep_final_weights

# The Hub's client would wait for half a minute between its tries.
WITHOUT_PAUSES = """
import runpy, time
time.sleep = lambda seconds: None
runpy.run_module("tracegym", run_name="__main__")
"""


def on_a_small_disk(size, *words):
    """No file can grow past `size` bytes, which a program meets as it does a full disk."""
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size, size))
    return run([*TRACEGYM, *words], {"PYTHONDONTWRITEBYTECODE": "1"}, preexec_fn=limit)


def test_an_endless_stream_ends_quietly_when_its_reader_does():
    command = [*TRACEGYM, "generate", "dfa", "--count", "inf"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b'{"id"')
        process.stdout.close()
        assert (process.wait(60), b"Traceback" in process.stderr.read()) == (0, False)


def test_work_that_a_closed_pipe_cuts_short_is_no_success(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with serving(lambda _: completion("YES")) as address:
        words = ["eval", "--model", "m", "--base_url", address, "--benchmarks", "dfa", "--out", str(tmp_path)]
        assert subprocess.run([*TRACEGYM, *words], stdout=writer, stderr=writer).returncode == 141
    os.close(writer)
    assert not (tmp_path / "base.jsonl").exists()


def test_a_full_disk_names_the_file_and_keeps_the_old_one(cli, tmp_path):
    cli("generate", "dfa", "--out", "/dev/full").refused("/dev/full", "No space left")
    (file := tmp_path / "problems.jsonl").write_text("old")
    on_a_small_disk(1000, "generate", "dfa", "--out", file).refused("cannot write", file)
    assert file.read_text() == "old" and list(tmp_path.iterdir()) == [file]


def test_a_full_disk_keeps_the_replies_that_were_paid_for(cli, tmp_path):
    calls = []
    with serving(lambda request: calls.append(request) or completion("YES")) as address:
        words = ["eval", "--model", "m", "--base_url", address, "--benchmarks", json.dumps(EASY), "--limit", 20]
        words += ["--only", "base", "--out", tmp_path, "--concurrency", 1]
        on_a_small_disk(1000, *words).refused("cannot write", "base.jsonl")
        kept = read_log(tmp_path / "responses" / "base.jsonl")
        calls.clear()
        cli(*words).ok()
    assert kept and len(kept) + len(calls) == len(read_lines(tmp_path / "base.jsonl")) == 20


@pytest.mark.slow
def test_a_full_disk_keeps_the_last_checkpoint_and_the_run_resumes(tiny_model, tmp_path):
    train(recipe(tiny_model, tmp_path / "whole"))
    train(recipe(tiny_model, out := tmp_path / "broken", max_steps=2))
    config, checkpoint = write_yaml(tmp_path / "config.yaml", recipe(tiny_model, out)), out / "checkpoint-2"
    on_a_small_disk(10_000, "train", "--config", config).refused("cannot write", "weights-2")
    keep_final_weights(RunFolder(out))
    # First the weights do not fit, and then the optimiser's state. Two libraries write them.
    for name in ("adapter_model.safetensors", "optimizer.pt"):
        size = (checkpoint / name).stat().st_size - 1000
        on_a_small_disk(size, "train", "--config", config).refused("cannot save a checkpoint", "resumes")
        assert list(out.glob("checkpoint-*")) == [checkpoint] and not (out / ".saving").exists()
    train(recipe(tiny_model, out))
    assert [row["step"] for row in steps_of(out)] == [1, 2, 3, 4]
    assert all(weights_of(out)[name].equal(tensor) for name, tensor in weights_of(tmp_path / "whole").items())


@pytest.mark.slow
@pytest.mark.parametrize("command", ["generate", "train", "eval", "sweep", "demo"])
def test_an_unwritable_folder_is_named(cli, tiny_model, tmp_path, command):
    out = "/proc/self/tracegym/out"  # Not even root can make a folder there.
    values, evaluation = recipe(tiny_model, out), {"benchmarks": [EASY], "limit": 2}
    sweep = write_yaml(tmp_path / "sweep.yaml", {"train": values, "grid": {"seed": [0]}, "eval": evaluation})
    words = {
        "generate": ["dfa", "--out", out],
        "train": ["--config", write_yaml(tmp_path / "train.yaml", values)],
        "eval": ["--model", tiny_model, "--benchmarks", "dfa", "--out", out],
        "sweep": [sweep, "--local", "--out", out],
        "demo": ["--model", tiny_model, "--out", out],
    }
    cli(command, *words[command]).refused("cannot write", "tracegym/out")


@pytest.mark.slow
def test_without_a_network_a_model_that_is_not_cached_is_named(tmp_path):
    nowhere = {"HF_ENDPOINT": f"http://127.0.0.1:{free_port()}", "HF_HOME": str(tmp_path / "cache")}
    words = ["eval", "--model", "org/model", "--benchmarks", "dfa", "--out", tmp_path / "out"]
    outcome = run([sys.executable, "-c", WITHOUT_PAUSES, *words], nowhere)
    outcome.refused("cannot load the model 'org/model'", "connect")
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_a_model_folder_that_is_absent_or_has_lost_its_weights_is_named(cli, tiny_model, tmp_path):
    from support.tiny import save_tiny_model

    weights = save_tiny_model(tmp_path / "model") / "model.safetensors"
    config = write_yaml(tmp_path / "train.yaml", recipe(str(weights.parent), tmp_path / "run"))

    def refused(model, *phrases):
        words = ["--model", model, "--benchmarks", "dfa", "--max_tokens", 1, "--out", tmp_path / "out"]
        cli("eval", *words).refused("cannot load the model", model, *phrases)
        cli("train", "--config", config, "--model_name_or_path", model).refused("cannot load the model", *phrases)

    refused(tmp_path / "absent", "no such folder")
    weights.write_bytes(weights.read_bytes()[:5000])
    refused(weights.parent)
    weights.unlink()
    refused(weights.parent, "model.safetensors")
