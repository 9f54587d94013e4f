"""A training's estimated memory, and what `train --dry-run` refuses. The models have real shapes, and no weights."""

import re

import pytest

from support.commands import need_module
from support.training import STEPS, recipe, write_yaml
from tracegym.core.errors import UserError
from tracegym.models.devices import GIB, gpu
from tracegym.train.config import load_config
from tracegym.train.preflight.lengths import Lengths, LevelLengths
from tracegym.train.preflight.memory import Memory
from tracegym.train.preflight.sharding import Sharding, sharding_of

pytestmark = pytest.mark.slow
LONG = {"tasks": [STEPS], "dtype": "bfloat16", "max_completion_length": 16384, "gradient_checkpointing": True}


def lengths(prompt):
    levels = [{0: LevelLengths(prompt, prompt, 9, 9, 9)}]
    return Lengths(levels, levels, thinks=False)


def test_activations_are_near_what_our_own_pass_holds_on_the_meta_device(large):
    import counts

    options = LONG | {"max_completion_length": 2048, "per_device_train_batch_size": 8, "num_generations": 8}
    memory = Memory(load_config(recipe(large["1B"], "unused", **options)), lengths(450), gpu(), Sharding())
    estimated = float(re.search(r"activations ([\d.]+)", str(memory))[1])
    counted = counts.count(counts.ours, counts.policy("1B"), [(450, 2048)]).peak_bytes / GIB
    assert counted <= estimated <= 1.1 * counted


@pytest.mark.parametrize(
    ("size", "changes", "expected"),
    [
        ("3B", {}, {"per_device_train_batch_size": "8", "gradient_accumulation_steps": "2"}),
        ("3B", {"gradient_checkpointing": False}, {"gradient_checkpointing": "true"}),
        ("7B", {"use_peft": False, "dtype": "auto", "max_completion_length": 64}, {"use_peft": "true"}),
        ("7B", {"gpu_memory": 12, "max_completion_length": 64}, {"load_in_4bit": "true"}),
        ("7B", {"use_vllm": True, "vllm_gpu_memory_utilization": 0.1}, {"vllm_gpu_memory_utilization": "0.25"}),
        (
            "3B",
            {"max_completion_length": 64, "warm_start": {"per_device_train_batch_size": 2048}},
            {"warm_start.per_device_train_batch_size": "1024", "warm_start.gradient_accumulation_steps": "2"},
        ),
    ],
)
def test_what_cannot_fit_is_refused_with_settings_that_pass(cli, large, tmp_path, size, changes, expected):
    if "use_vllm" in changes:
        need_module("vllm")
    if "load_in_4bit" in expected:
        need_module("bitsandbytes")
    config = write_yaml(tmp_path / "c.yaml", recipe(large[size], tmp_path / "run", **LONG | changes))
    refusal = cli("train", "--config", config, "--dry-run")
    refusal.refused("GiB")
    remedy = dict(re.findall(r"([\w.]+) to ([\w.]+)", refusal.err.rpartition("error:")[2].partition("; set ")[2]))
    assert remedy | expected == remedy
    flags = [f"--{name}={value}" for name, value in remedy.items()]
    assert "sound" in cli("train", "--config", config, "--dry-run", *flags).ok().err


def test_a_larger_gpu_can_be_named_and_a_hopeless_run_is_told_so(cli, large, tmp_path):
    words = ["train", "--config", write_yaml(tmp_path / "c.yaml", recipe(large["3B"], "unused", **LONG)), "--dry-run"]
    assert "of the 140 GiB GPU" in cli(*words, "--gpu_memory", 140).ok().err
    cli(*words, "--gpu_memory", 4).refused("no batch would fit", "ZeRO-3")


def test_proofs_that_never_fit_are_refused_unless_each_step_is_rewarded(cli, tiny_model, tmp_path):
    values = recipe(tiny_model, "unused", tasks=[STEPS], rewards="trace_validity")
    words = ["train", "--config", write_yaml(tmp_path / "c.yaml", values), "--dry-run"]
    cli(*words).refused("no reply would earn anything", "set it to 15 or more")
    assert "does not fit" not in cli(*words, "--max_completion_length", 15).ok().err
    assert "does not fit" in cli(*words, "--credit", "step", "--max_completion_length", 14).ok().err


@pytest.mark.parametrize(("stage", "bytes_a_weight"), [(0, 16), (1, 10), (2, 7), (3, 4)])
def test_zero_spreads_a_whole_model_over_four_gpus(large, monkeypatch, stage, bytes_a_weight):
    config = load_config(recipe(large["3B"], "unused", use_peft=False, gradient_checkpointing=True), processes=4)
    sharding = sharding_of(config, {"deepspeed_config": {"zero_stage": stage}})
    assert Memory(config, lengths(1), gpu(), sharding).peak == pytest.approx(bytes_a_weight * 3.075e9, rel=0.05)
    monkeypatch.setenv("ACCELERATE_DEEPSPEED_ZERO_STAGE", str(stage))
    assert sharding_of(config) == sharding


@pytest.mark.parametrize(("stage", "bytes_a_weight"), [(0, 8), (2, 16)])
def test_zero_keeps_float32_copies_of_a_half_precision_model_even_on_one_gpu(large, stage, bytes_a_weight):
    values = recipe(large["3B"], "unused", use_peft=False, dtype="bfloat16", gradient_checkpointing=True)
    memory = Memory(load_config(values, processes=1), lengths(1), gpu(), Sharding(stage))
    assert memory.peak == pytest.approx(bytes_a_weight * 3.075e9, rel=0.1)


@pytest.mark.parametrize("processes", [1, 2])
def test_zero_3_neither_takes_nor_is_advised_four_bits(cli, large, tmp_path, monkeypatch, processes):
    need_module("bitsandbytes")
    values = recipe(large["3B"], tmp_path / "run", gradient_checkpointing=True)
    config = load_config(values, processes=processes)
    for stage, advice in [("2", "load_in_4bit"), ("3", "no batch would fit")]:
        monkeypatch.setenv("ACCELERATE_DEEPSPEED_ZERO_STAGE", stage)
        with pytest.raises(UserError, match=advice):
            Memory(config, lengths(1), gpu(gib=4), sharding_of(config)).check()
    cli("train", "--config", write_yaml(tmp_path / "c.yaml", values), "--load_in_4bit", "true").refused("use ZeRO-2")


@pytest.mark.parametrize(
    ("kind", "shown"),
    [
        ("a100", "the 80 GiB A100"),
        ("a100_40gb", "the 40 GiB A100"),
        ("a100-40", "the 40 GiB A100"),
        ("nvidia_a100_3g.20gb", "the 20 GiB A100"),
        ("A10G", "the 22 GiB A10"),
        ("l40s", "the 45 GiB L40S"),
        ("gh200", "the 96 GiB GH200"),
        ("rtx_4090", "the 24 GiB 4090"),
        ("tesla", "an assumed 80 GiB GPU"),
    ],
)
def test_a_clusters_name_for_a_gpu_is_read(kind, shown):
    assert str(gpu(kind)) == shown
