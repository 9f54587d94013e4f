import subprocess
import sys

import psutil
import pytest
import torch

from support.checks import CHECK
from support.commands import ROOT, TRACEGYM, need_module, run, vllm_environment, wait_for
from support.mishaps import crash, hang, succeed
from support.training import recipe, write_yaml
from tracegym.doctor.bench import Bench
from tracegym.doctor.examine import Examiner
from tracegym.doctor.findings import Check

pytestmark = pytest.mark.slow


def outcomes(printed):
    return {line[9:25].strip(): line.split()[0] for line in printed.splitlines()}


def test_every_check_passes_with_no_network_or_compiler_and_nothing_is_left(tmp_path):
    need_module("deepspeed")
    need_module("vllm")
    (scratch := tmp_path / "scratch").mkdir()
    no_models = {"HF_HOME": str(tmp_path / "empty"), "TMPDIR": str(scratch)}
    no_compiler = {"CXX": "false", "TORCH_EXTENSIONS_DIR": str(tmp_path / "kernels")}
    on_gpu = torch.cuda.is_available()  # There vLLM is the real one, and its kernels need a compiler.
    device = {"HF_HUB_OFFLINE": "1"} if on_gpu else vllm_environment() | no_compiler
    outcome = run([*TRACEGYM, "doctor"], no_models | device)
    driver = "passed" if on_gpu else "skipped"
    assert outcomes(outcome.out) == dict.fromkeys(CHECK, "passed") | {"driver": driver}, outcome.out
    assert outcome.status == 0 and not list(scratch.glob("tracegym-doctor-*"))


def test_a_failure_skips_what_needs_it_and_keeps_the_log(tmp_path):
    config = write_yaml(tmp_path / "c.yaml", recipe(str(tmp_path / "absent"), "unused"))
    outcome = run([*TRACEGYM, "doctor", "--config", config], {"TMPDIR": str(tmp_path)})
    found = outcomes(outcome.out)
    assert (outcome.status, found["versions"], found["model"], found["zero-3"]) == (1, "passed", "failed", "skipped")
    [log] = tmp_path.glob("tracegym-doctor-*/doctor.log")
    assert str(log) in outcome.err and "there is no such folder" in log.read_text()


def test_a_crash_or_a_hang_is_one_more_line(tmp_path):
    checks = [Check(each.__name__, each, "try again") for each in (crash, succeed, hang)]
    with Examiner(tmp_path / "log", patience=3) as examiner:
        details = [finding.detail for finding in examiner.examine(checks, Bench(tmp_path))]
    assert details == [
        "its process crashed, or was killed for want of memory. Remedy: try again.",
        "fine",
        "it was still running after 3 seconds. Remedy: try again.",
    ]


def test_a_killed_doctor_leaves_no_process_behind(tmp_path):
    script = f"""
from pathlib import Path
from support.mishaps import hang
from tracegym.doctor.examine import Bench, Check, Examiner
list(Examiner(Path("{tmp_path}/log")).examine([Check("hang", hang, "")], Bench(Path())))
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT / "tests", stderr=subprocess.DEVNULL) as doctor:
        wait_for((tmp_path / "log").exists, "the check")
        started = psutil.Process(doctor.pid).children()
        doctor.kill()
    assert started
    wait_for(lambda: not any(each.is_running() and each.status() != "zombie" for each in started), "their end", 30)
