"""Checks of the machine and of what is installed on it."""

import os
import platform
import shutil
import subprocess
from importlib import metadata

from tracegym.doctor.bench import Bench
from tracegym.doctor.findings import Failed, Skipped, require_below
from tracegym.models.hardware import best_dtype, device_type, is_gpu_without_bfloat16

_LEAST_DRIVER = {"11": 450, "12": 525, "13": 580}
"""For each major version of CUDA."""
_LEAST_MACOS = 14
_SHOWN = ("torch", "transformers", "trl", "peft", "vllm", "deepspeed")


def check_driver(bench: Bench) -> str:
    import torch

    if platform.system() == "Darwin":
        return _check_mac()
    driver = _nvidia_driver()
    cuda = torch.version.cuda
    if device_type() == "cuda":
        names = [torch.cuda.get_device_name(number) for number in range(torch.cuda.device_count())]
        return f"{', '.join(names)}; driver {driver or 'unknown'}, and torch built for CUDA {cuda}"
    if driver is None:
        raise Skipped("there is no NVIDIA GPU, so all runs on the processor")
    if cuda is None:
        raise Failed("there is a GPU, but this torch is built without CUDA", "install a CUDA build of the same torch")
    least = _LEAST_DRIVER.get(cuda.partition(".")[0], 0)
    if int(driver.partition(".")[0]) < least:
        raise Failed(f"driver {driver} is too old for CUDA {cuda}", f"use a node with driver {least} or later")
    raise Failed(f"driver {driver} has a GPU that torch cannot see")


def _nvidia_driver() -> str | None:
    """-1 is the usual way to turn the GPUs off on purpose. A scheduler that gave the job none leaves the list empty."""
    if not shutil.which("nvidia-smi") or os.environ.get("CUDA_VISIBLE_DEVICES") == "-1":
        return None
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    if answer.returncode:
        raise Failed(f"nvidia-smi fails: {answer.stdout or answer.stderr}", "run on a node that has a GPU")
    return answer.stdout.split()[0]


def _check_mac() -> str:
    version = platform.mac_ver()[0]
    if int(version.partition(".")[0]) < _LEAST_MACOS:
        raise Failed(f"macOS {version} is too old for this torch", f"upgrade to macOS {_LEAST_MACOS} or later")
    return f"macOS {version}, on the {device_type()} device"


def check_versions(bench: Bench) -> str:
    from packaging.requirements import Requirement

    installed = {}
    for requirement in map(Requirement, metadata.requires("tracegym") or ()):
        if requirement.marker and "dev" in str(requirement.marker):
            continue
        try:
            version = installed[requirement.name] = metadata.version(requirement.name)
        except metadata.PackageNotFoundError:
            continue
        if not requirement.specifier.contains(version, prereleases=True):
            raise Failed(f"{requirement.name} is {version}, and tracegym needs {requirement.specifier}")
    return ", ".join(f"{name} {installed[name]}" for name in _SHOWN if name in installed)


def check_precision(bench: Bench) -> str:
    """A product of matrices on the device, against the processor's in float64."""
    import torch

    asked = bench.recipe.get("dtype") or "auto"
    dtype = best_dtype() if asked == "auto" else asked
    if is_gpu_without_bfloat16() and (dtype == "bfloat16" or bench.recipe.get("bf16")):
        raise Failed("this GPU has no bfloat16", "set dtype to float16 and fp16 to true, or dtype to float32")
    matrix = torch.randn(256, 256, generator=torch.Generator().manual_seed(0)).to(getattr(torch, dtype))
    expected = matrix.double() @ matrix.double()
    on_device = matrix.to(device_type())
    error = ((on_device @ on_device).cpu().double() - expected).norm() / expected.norm()
    return require_below(float(error), 0.01, f"a {dtype} product on the {device_type()} device is off by {{}}")
