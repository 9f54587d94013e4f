"""What we decide on hardware that the tests do not have. Each device is pretended at the point of decision."""

import sys
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
import transformers

from support.commands import run
from support.training import recipe, steps_of, train
from tracegym.core.errors import UserError
from tracegym.eval.engines import transformers_engine
from tracegym.eval.engines.engine import EngineOptions, Request
from tracegym.eval.engines.vllm_engine import VllmEngine
from tracegym.models.sampling import Decoding
from tracegym.models.weights import TrainedWeights

pytestmark = pytest.mark.slow


def pretend(monkeypatch, device, *, bfloat16=True):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device(device))
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: bfloat16)


def test_one_process_that_sees_two_gpus_uses_one(tiny_model, tmp_path, monkeypatch, capsys):
    """With two, the Trainer would double the batch and wrap the model in DataParallel."""
    after_init = transformers.TrainingArguments.__post_init__

    def see_two_gpus(args):
        after_init(args)
        args._n_gpu = 2

    options = {"max_steps": 1, "warm_start": {"max_steps": 1}}
    train(recipe(tiny_model, tmp_path / "one", **options))
    monkeypatch.setattr(transformers.TrainingArguments, "__post_init__", see_two_gpus)
    train(recipe(tiny_model, tmp_path / "two", **options))
    assert "Using 1 of 2 GPUs" in capsys.readouterr().err
    for stage in ("warm_start", ""):
        one, two = (steps_of(tmp_path / name / stage)[0] for name in ("one", "two"))
        assert one["grad_norm"] == two["grad_norm"]


@pytest.mark.parametrize(("bfloat16", "dtype"), [(True, "bfloat16"), (False, "float16")])
def test_vllm_gets_half_precision_on_any_gpu(monkeypatch, trained, bfloat16, dtype):
    pretend(monkeypatch, "cuda", bfloat16=bfloat16)
    adapters = [TrainedWeights.at(trained / "wrong" / "adapter")]
    assert VllmEngine(EngineOptions(model="m"), adapters).dtype == dtype
    with pytest.raises(UserError, match="set engine to transformers"):
        assert VllmEngine(EngineOptions(model="m", dtype="float32"), adapters).dtype


def test_vllm_is_asked_for_the_longest_text_and_not_the_whole_context(tiny_model, monkeypatch):
    llm = mock.Mock(side_effect=RuntimeError("the cache does not fit"))
    monkeypatch.setitem(sys.modules, "vllm", SimpleNamespace(LLM=llm, SamplingParams=dict))
    monkeypatch.setitem(sys.modules, "vllm.distributed.parallel_state", mock.Mock())
    engine = VllmEngine(EngineOptions(model=tiny_model), [])
    with pytest.raises(UserError, match="vLLM cannot start: the cache does not fit"):
        list(engine.generate([Request("A " * 50, max_tokens=7), Request("A", max_tokens=20)], None))
    assert llm.call_args.kwargs["max_model_len"] == 50 + 3 + 7


@pytest.mark.parametrize(("device", "device_map"), [("mps", "mps"), ("cuda", "auto")])
def test_a_model_is_spread_over_devices_only_on_cuda(tiny_model, monkeypatch, device, device_map):
    pretend(monkeypatch, device)
    load = mock.Mock(side_effect=InterruptedError)
    monkeypatch.setattr(transformers_engine, "load_base", load)
    with pytest.raises(InterruptedError):
        transformers_engine.TransformersEngine(EngineOptions(model=tiny_model), []).log_probs("A", None)
    assert load.call_args.kwargs["device_map"] == device_map


def test_sampling_on_a_mac_leaves_the_device_before_it_needs_float64():
    on_mps = SimpleNamespace(device=torch.device("mps"), cpu=lambda: torch.tensor([[0.0, 99, 0], [99, 0, 0]]))
    assert Decoding(1).choose(on_mps, [0, 1, 0], [0.2, 0.5, 0.8]) == [1, 0, 1]


@pytest.mark.parametrize(("given", "expected"), [({}, "3000"), ({"OMP_WAIT_POLICY": "PASSIVE"}, "0")])
def test_a_commands_threads_do_not_spin_for_long(monkeypatch, given, expected):
    """OpenMP prints the settings that it really took."""
    monkeypatch.delenv("GOMP_SPINCOUNT", raising=False)
    script = "from tracegym.cli.main import main; main(['generate', 'dfa', '--count', '1']); import torch"
    said = run([sys.executable, "-c", script], {"OMP_DISPLAY_ENV": "VERBOSE"} | given).ok().err
    assert f"GOMP_SPINCOUNT = '{expected}'" in said
