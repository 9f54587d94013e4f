"""Each check fails, with a line that says what to do, when the thing that it checks is broken."""

import os
import platform
import shutil
from importlib import metadata

import pytest
import torch
import transformers

from support.checks import CHECK, assert_passed, doing_nothing, examine_here
from support.models import save_model
from tracegym.doctor import system
from tracegym.doctor.bench import Bench
from tracegym.doctor.examine import run_check
from tracegym.models import decoder, tree

pytestmark = pytest.mark.slow
FLOAT32 = {"dtype": "float32"}


@pytest.fixture(scope="module")
def trained_bench(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("bench"), FLOAT32)
    save_model(bench.model, "llama", "plain")
    assert_passed(examine_here(bench, "training").values())
    return bench


@pytest.fixture
def bench(trained_bench):
    """What a check leaves behind is removed, so that the next one starts afresh."""
    before = set(trained_bench.folder.iterdir())
    yield trained_bench
    for path in set(trained_bench.folder.iterdir()) - before:
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def assert_failed(finding, cause, remedy):
    seen, _, advice = finding.detail.partition("Remedy: ")
    assert finding.outcome == "failed" and cause in seen and remedy in advice, finding
    assert "\n" not in str(finding)


def with_another_scale(attention):
    return lambda *args: attention(*args[:-1], 0.5)


@pytest.mark.parametrize(
    ("script", "cuda", "cause", "remedy"),
    [
        ("echo 535.104.05", "13.0", "driver 535.104.05 is too old for CUDA 13.0", "driver 580 or later"),
        ("echo 580.65.06", None, "built without CUDA", "a CUDA build"),
        ("echo 580.65.06", "13.0", "a GPU that torch cannot see", "CUDA_VISIBLE_DEVICES"),
        ("echo No devices were found; exit 6", "13.0", "No devices were found", "a node that has a GPU"),
    ],
)
def test_the_driver(tmp_path, monkeypatch, script, cuda, cause, remedy):
    (program := tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setattr(system, "device_type", lambda: "cpu")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert_failed(run_check(CHECK["driver"], Bench(tmp_path)), cause, remedy)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert run_check(CHECK["driver"], Bench(tmp_path)).outcome == "skipped"


def test_an_old_macos(tmp_path, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(platform, "mac_ver", lambda: ("13.6", (), "arm64"))
    assert_failed(run_check(CHECK["driver"], Bench(tmp_path)), "macOS 13.6 is too old", "macOS 14")


def test_the_versions(tmp_path, monkeypatch):
    version = metadata.version
    monkeypatch.setattr(metadata, "version", lambda name: "0.9.0" if name == "trl" else version(name))
    assert_failed(run_check(CHECK["versions"], Bench(tmp_path)), "trl is 0.9.0", "constraints.txt")


def test_the_precision(tmp_path, monkeypatch):
    monkeypatch.setattr(system, "is_gpu_without_bfloat16", lambda: True)
    finding = run_check(CHECK["precision"], Bench(tmp_path, {"dtype": "bfloat16"}))
    assert_failed(finding, "has no bfloat16", "float16")
    monkeypatch.setattr(system, "device_type", lambda: torch.float8_e5m2)  # Moving a tensor there rounds it.
    monkeypatch.setattr(torch.Tensor, "__matmul__", lambda one, other: torch.mm(one.double(), other.double()))
    assert_failed(run_check(CHECK["precision"], Bench(tmp_path, FLOAT32)), "is off by", "another node")


def test_a_template_that_never_ends_a_reply(tmp_path):
    model = save_model(tmp_path / "given", "llama", "plain")
    (model / "chat_template.jinja").write_text("{% for m in messages %}{{ m.content }} {% endfor %}")
    bench = Bench(tmp_path, {"model_name_or_path": str(model), "max_steps": 1})
    assert_failed(run_check(CHECK["model"], bench), "makes the reply YES into", "template")


def test_training(tmp_path):
    bench = Bench(tmp_path, {"lora_target_modules": ["absent"]})
    save_model(bench.model, "llama", "plain")
    assert_failed(run_check(CHECK["training"], bench), "cannot add the LoRA adapter", "float32")


def test_the_gradients(bench, monkeypatch):
    monkeypatch.setattr(tree, "masked_attention", with_another_scale(tree.masked_attention))
    assert_failed(run_check(CHECK["gradients"], bench), "from TRL's own", "shared_prompt to false")


def test_the_sampler(bench, monkeypatch):
    advance = decoder.Decoder.advance
    monkeypatch.setattr(decoder.Decoder, "advance", lambda self, parents, tokens: advance(self, parents, tokens[::-1]))
    assert_failed(run_check(CHECK["sampler"], bench), "from the trainer's", "shared_prompt to false")


def test_resuming(bench, monkeypatch):
    monkeypatch.setattr(transformers.Trainer, "_load_optimizer_and_scheduler", lambda *_: None)
    assert_failed(run_check(CHECK["resume"], bench), "from the unbroken one", "without a break")


def test_evaluation(bench, monkeypatch):
    target = "tracegym.eval.engines.transformers_engine.TransformersEngine._switched_to"
    monkeypatch.setattr(target, lambda engine, adapter: engine._network)
    assert_failed(run_check(CHECK["evaluation"], bench), "not applied as trained", "tested versions")


def test_release(bench, monkeypatch):
    monkeypatch.setattr("tracegym.release.weights.apply_adapter", lambda model, adapter: model)
    assert_failed(run_check(CHECK["release"], bench), "is empty", "tested versions")


def test_a_vllm_that_is_not_sent_the_weights(bench, with_vllm):
    stale = doing_nothing("vllm sampler", "tracegym.train.trl_adapter.colocation.ColocatedVllm.sync_weights")
    [finding] = with_vllm(bench, stale)
    assert_failed(finding, "from the trainer's", "use_vllm to false")


def test_a_vllm_that_ignores_the_adapter(bench, with_vllm):
    [finding] = with_vllm(bench, doing_nothing("vllm adapter", "tracegym.eval.engines.vllm_engine.VllmEngine._lora"))
    assert_failed(finding, "not applied as trained", "--engine transformers")


def test_a_deepspeed_that_cannot_start(bench, tmp_path, monkeypatch):
    (tmp_path / "deepspeed.py").write_text("raise RuntimeError('CUDA_HOME does not exist')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.syspath_prepend(tmp_path)
    assert_failed(run_check(CHECK["zero-2"], bench), "CUDA_HOME does not exist", "ddp.yaml")
