"""Checks of what large runs add: vLLM, and DeepSpeed's ZeRO."""

import importlib.util
import subprocess
import sys
from typing import Any

import torch

from tracegym.core import strict_yaml
from tracegym.core.configs import find_config, read_config
from tracegym.core.logs import read_log
from tracegym.core.pool import free_port
from tracegym.core.runs import RunFolder
from tracegym.doctor.bench import HALF_ROUNDING, Bench
from tracegym.doctor.findings import Failed, Skipped, require_below
from tracegym.doctor.training import compare_with_run
from tracegym.models.hardware import device_type, why_no_vllm
from tracegym.train.monitoring.health import DRIFT
from tracegym.train.preflight.sharding import takes_four_bits
from tracegym.train.run import run

_SHARE_OF_GPU = 0.1
_LONGEST_TEXT = 1024
_COLOCATED: dict[str, Any] = {
    "use_vllm": True,
    "vllm_mode": "colocate",
    "vllm_gpu_memory_utilization": _SHARE_OF_GPU,
    "vllm_max_model_length": _LONGEST_TEXT,
}
_MOST_PROCESSES = 2
_SPREADS_WEIGHTS = 3
_ZERO_ROUNDING = 0.01
_HALF_ZERO_ROUNDING = 0.1


def _skip_without_vllm() -> None:
    if reason := why_no_vllm():
        raise Skipped(reason)


def check_vllm_sampler(bench: Bench) -> str:
    """vLLM loads the base model, so it matches the trainer only if it is sent the adapter at every step."""
    _skip_without_vllm()
    config = bench.config("colocated", **_COLOCATED)
    run(config)
    return require_below(
        _drift(config.folder), HALF_ROUNDING, "colocated, its log-probabilities are {} from the trainer's"
    )


def _drift(folder: RunFolder) -> float:
    return float(max(row[DRIFT] for row in read_log(folder.metrics) if DRIFT in row))


def check_vllm_adapter(bench: Bench) -> str:
    _skip_without_vllm()
    if bench.config().base.quantization:
        raise Skipped("4-bit weights are evaluated without vLLM")
    options: dict[str, object] = {"gpu_memory_utilization": _SHARE_OF_GPU, "enforce_eager": True}
    if device_type() == "cpu":
        options["distributed_executor_backend"] = "uni"
    limit = bench.rounding() if device_type() == "cpu" else HALF_ROUNDING
    dtype = bench.probe()["dtype"] if device_type() == "cpu" else "auto"
    return compare_with_run(bench, "vllm", limit, dtype=dtype, vllm_options=options)


def check_zero(stage: int, bench: Bench) -> str:
    """A whole run, whose first batch is that of the plain run, shared out. So its gradient must be the same.

    Under ZeRO-3 it samples with vLLM, if that can run, since vLLM must then be sent weights that are spread out.
    """
    if importlib.util.find_spec("deepspeed") is None:
        raise Skipped("DeepSpeed is not installed; it comes with the [deepspeed] extra")
    if device_type() == "mps":
        raise Skipped("DeepSpeed does not run on a Mac's GPU")
    if bench.recipe.get("load_in_4bit") and not takes_four_bits(stage):
        raise Skipped("ZeRO-3 cannot spread 4-bit weights")
    processes = min(torch.cuda.device_count() or _MOST_PROCESSES, _MOST_PROCESSES)
    name = f"zero{stage}"
    batch = bench.values()["warm_start"]["per_device_train_batch_size"] // processes
    changes: dict[str, Any] = {"warm_start.output_dir": None, "warm_start.per_device_train_batch_size": batch}
    with_vllm = stage == _SPREADS_WEIGHTS and not why_no_vllm()
    _launch(bench, name, processes, bench.values(name, **changes | (_COLOCATED if with_vllm else {})))
    folder = RunFolder(bench.folder / name)
    if folder.info()["zero_stage"] != stage:
        raise Failed(f"accelerate did not start ZeRO-{stage}")
    gap = abs(_first_gradient_norm(folder) / _first_gradient_norm(bench.run) - 1)
    limit = _HALF_ZERO_ROUNDING if bench.is_half_precision() else _ZERO_ROUNDING
    counted = "1 process" if processes == 1 else f"{processes} processes"
    if with_vllm:
        require_below(_drift(folder), HALF_ROUNDING, "vLLM's log-probabilities are {} from the trainer's")
        counted += " with vLLM"
    return require_below(gap, limit, f"on {counted}, the gradient's norm is {{}} from a plain run's, as a share")


def _launch(bench: Bench, name: str, processes: int, values: object) -> None:
    """Train with the shipped accelerate config of this name. What it prints goes to our own log."""
    launcher = read_config(find_config(f"configs/accelerate/{name}.yaml"))
    launcher |= {"num_processes": processes, "mixed_precision": bench.mixed_precision() or "no"}
    launcher_file = bench.folder / f"{name}.accelerate.yaml"
    launcher_file.write_text(strict_yaml.dump(launcher), encoding="utf-8")
    recipe_file = bench.folder / f"{name}.yaml"
    recipe_file.write_text(strict_yaml.dump(values), encoding="utf-8")
    command = [sys.executable, "-m", "accelerate.commands.launch", "--config_file", str(launcher_file)]
    command += ["--main_process_ip", "127.0.0.1", "--main_process_port", str(free_port())]
    command += ["-m", "tracegym.train.grpo", "--config", str(recipe_file)]
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, errors="replace", check=False)
    print(done.stderr, file=sys.stderr)
    if done.returncode:
        errors = [line for line in done.stderr.splitlines() if "rror: " in line and "ChildFailedError" not in line]
        raise Failed(errors[0] if errors else f"accelerate launch ended with status {done.returncode}")


def _first_gradient_norm(run: RunFolder) -> float:
    warm_start = run.warm_start()
    assert warm_start
    return float(read_log(warm_start.metrics)[0]["grad_norm"])
