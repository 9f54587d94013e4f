"""The GPU recipes take two steps on a CPU, with colocated vLLM and a tiny model of their architecture."""

import json
from pathlib import Path

import pytest
import torch
import transformers

from support.checks import assert_passed, small_update_in_vllm, train_recipe
from support.commands import ROOT, read_lines, run, vllm_environment
from support.models import save_model
from support.tiny import save_tiny_model
from support.training import in_turn, launch, steps_of, weights_of
from tracegym.core.settings import overridden, read_settings
from tracegym.doctor.bench import Bench
from tracegym.doctor.findings import Check
from tracegym.train.monitoring.health import DRIFT

pytestmark = pytest.mark.slow
STAND_INS = {"HuggingFaceTB/SmolLM3-3B": ("smollm3", "thinking switch"), "Qwen/Qwen2.5-7B-Instruct": ("qwen2", "plain")}
RECIPES = [path.name for path in sorted((ROOT / "configs" / "gpu").glob("*.yaml")) if path.stem != "shared"]


@torch.no_grad()
def make_replies_short(folder):
    """A random model would write all 1,024 tokens. A feature that every token has now speaks for the end."""
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    model.get_input_embeddings().weight[:, 0] = 10
    model.get_decoder().norm.weight[0] = 0.01  # With tied embeddings it lifts every logit, which costs precision.
    feature = model.get_decoder()(torch.arange(100)[None]).last_hidden_state[..., 0].mean()
    head = model.get_output_embeddings().weight
    head[:, 0] = 10 if model.config.tie_word_embeddings else 0
    head[model.config.eos_token_id, 0] += 6.5 / feature
    model.save_pretrained(folder)


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")
    for kind, template in STAND_INS.values():
        make_replies_short(save_model(folder / kind, kind, template))
    return {name: str(folder / kind) for name, (kind, _) in STAND_INS.items()}


def two_steps_of(name, stand_ins, out, **more):
    """A random model proves nothing, so all its groups would be flat. A further reward tells its replies apart."""
    shipped = read_settings(f"configs/gpu/{name}")
    changes = {"model_name_or_path": stand_ins[shipped["model_name_or_path"]], "output_dir": str(out / name)}
    changes |= {"rewards.random": 1, "max_steps": 2, "eval_problems": 2}
    changes |= {"warm_start.max_steps": 2} if shipped["warm_start"] else {}
    return overridden(shipped, changes | more)


def assert_learned(values):
    run = Path(values["output_dir"])
    assert [row["completions/mean_length"] > 1 for row in steps_of(run)] == [True, True]
    assert [row["grad_norm"] > 0 and row[DRIFT] < 0.1 for row in steps_of(run)] == [True, True]
    assert any("eval_proved_rate" in row for row in read_lines(run / "metrics.jsonl"))
    trained = weights_of(run)
    assert all(tensor.any() for name, tensor in trained.items() if "lora_B" in name)
    if values["warm_start"]:
        assert [row["grad_norm"] > 0 for row in steps_of(run / "warm_start")] == [True, True]
        assert not all(torch.equal(start, trained[name]) for name, start in weights_of(run / "warm_start").items())


def test_a_gpu_recipe_takes_two_steps_of_its_whole_batch_on_one_process(tmp_path, with_vllm, stand_ins):
    values = two_steps_of("dfa.yaml", stand_ins, tmp_path)
    assert_passed(with_vllm(Bench(tmp_path, values), Check("dfa", train_recipe, "none")))
    assert_learned(values)


@pytest.mark.parametrize("stage", [2, 3])
def test_each_gpu_recipe_takes_two_steps_with_a_gradient_under_zero(tmp_path, stand_ins, stage):
    smaller = {"per_device_train_batch_size": 4, "gradient_accumulation_steps": 2, "eval_problems": 1}
    runs = [two_steps_of(name, stand_ins, tmp_path, **smaller) for name in RECIPES]
    run(launch(f"zero{stage}", tmp_path, *in_turn(tmp_path, *runs), precision="bf16"), vllm_environment()).ok()
    for values in runs:
        assert_learned(values)
        info = json.loads(Path(values["output_dir"], "run.json").read_text())
        assert (info["processes"], info["zero_stage"]) == (2, stage)


def test_vllm_follows_a_small_update_and_stops_a_reply_when_asked(tmp_path, with_vllm):
    """The model is wide, so that one update is larger than the rounding."""
    sizes = {"hidden_size": 1024, "intermediate_size": 1024, "num_attention_heads": 16, "initializer_range": 0.02}
    save_tiny_model(tmp_path / "model", "qwen2", **sizes)
    [finding] = with_vllm(Bench(tmp_path), Check("update", small_update_in_vllm, "none"))
    assert_passed([finding])
    found = json.loads(finding.detail)
    assert 0.75 < found["share"] < 1.25 and found["lengths"] == [[2, 2], [5, 5]], found
