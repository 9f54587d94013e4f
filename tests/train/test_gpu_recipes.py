"""The GPU recipes take two steps on a CPU, with colocated vLLM. Only the model and the counts of steps are changed."""

import pytest
import torch
import transformers

from support.checks import assert_passed, train_recipe
from support.commands import ROOT, read_lines
from support.models import save_model
from support.training import steps_of
from tracegym.core.options import overridden, read_settings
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


def two_steps(name, folder, with_vllm, **changes):
    shipped = read_settings(f"configs/gpu/{name}")
    model = save_model(folder / "model", *STAND_INS[shipped["model_name_or_path"]])
    make_replies_short(model)
    changes |= {"model_name_or_path": str(model), "output_dir": str(folder / "run")}
    changes |= {"max_steps": 2, "warm_start.max_steps": 2, "eval_problems": 2}
    assert_passed(with_vllm(Bench(folder, overridden(shipped, changes)), Check(name, train_recipe, "none")))
    return folder / "run"


@pytest.mark.parametrize("name", RECIPES)
def test_a_gpu_recipe_takes_two_steps(tmp_path, with_vllm, name):
    run = two_steps(name, tmp_path, with_vllm)
    assert [row["grad_norm"] > 0 for row in steps_of(run / "warm_start")] == [True, True]
    assert [row["completions/mean_length"] > 1 for row in steps_of(run)] == [True, True]
    assert any("eval_proved_rate" in row for row in read_lines(run / "metrics.jsonl"))
    assert (run / "adapter").is_dir()


def test_with_something_to_learn_the_steps_have_a_gradient(tmp_path, with_vllm):
    """A random model proves nothing, so all its groups are flat. A coin tells its replies apart."""
    # The warm start does next to nothing: bfloat16 would round a quarter of its two small steps out of vLLM's copy.
    changes = {"rewards": ["trace_validity", "random"], "warm_start.learning_rate": 1e-7}
    steps = steps_of(two_steps("dfa.yaml", tmp_path, with_vllm, **changes))
    assert [row["grad_norm"] > 0 and row[DRIFT] < 0.1 for row in steps] == [True, True]
