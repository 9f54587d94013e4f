"""Run commands as a user does, and find what a test needs."""

import importlib.util
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
ARCHIVE = ROOT / "tests" / "support" / "archive"
"""Verdicts of real models, as 0.2.0 archived them. They have three baselines, and a seed that collapsed."""
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TRACEGYM = [sys.executable, "-m", "tracegym"]


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def ok(self):
        assert self.status == 0, self.err[-4000:]
        return self

    @property
    def records(self):
        return [json.loads(line) for line in self.ok().out.splitlines()]

    def refused(self, *phrases):
        """Exit status 2, and one line that holds each phrase."""
        errors = [line for line in self.err.splitlines() if "tracegym: error:" in line]
        assert (self.status, len(errors)) == (2, 1), self.err[-4000:]
        assert "Traceback" not in self.err
        for phrase in phrases:
            assert str(phrase) in errors[0]


def run(command, env=None, timeout=900, **options):
    words = [str(word) for word in command]
    done = subprocess.run(
        words, env=os.environ | (env or {}), capture_output=True, text=True, timeout=timeout, **options
    )
    return Outcome(done.returncode, done.stdout, done.stderr)


def reference_data(name):
    """Other people's files are read in place, from $TRACEGYM_TEST_DATA or from beside the checkout."""
    path = Path(os.environ.get("TRACEGYM_TEST_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        pytest.skip(f"the reference data {name} is absent; see docs/development.md")
    return path


def fill_data(folder):
    """The `data/` that the manual has a reader make: the public benchmarks, and a stand-in for the study's text."""
    data = folder / "data"
    data.mkdir()
    for benchmark in reference_data("benchmarks").resolve().iterdir():
        (data / benchmark.name).symlink_to(benchmark)
    (data / "news.txt").write_text("It rained in the morning, and the match began late.\n" * 1000)


def need_module(name):
    if importlib.util.find_spec(name) is None:
        pytest.skip(f"{name} is not installed; .ci/run shows how to add it")


def need_program(name):
    if not (path := shutil.which(name)):
        pytest.skip(f"{name} is not on PATH; .ci/run shows how to add it")
    return path


def python_with_other_trainers():
    if not (python := Path(sys.prefix, "peers", "bin", "python")).exists():
        pytest.skip("verifiers and verl are not installed; .ci/run shows how to add them")
    return python


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, what, seconds=300, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return found


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def vllm_environment():
    """vLLM's official wheel on a CPU, with tests/support/vllm_kernels in place of its compiled kernels."""
    need_module("vllm")
    need_module("vllm_torch_kernels")
    return {
        "VLLM_TARGET_DEVICE": "cpu",
        "VLLM_CPU_KVCACHE_SPACE": "1",
        "VLLM_CPU_OMP_THREADS_BIND": "nobind",
        "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
        "TORCH_COMPILE_DISABLE": "1",
        "HF_HUB_OFFLINE": "1",
    }
