"""Every architecture in docs/models.md, with every kind of chat template, does what the table there says."""

import json
import re

import pytest

from support.checks import CHECK, assert_passed, examine_here, replies_of_vllm
from support.commands import ROOT
from support.models import TEMPLATES, architecture, save_model
from support.training import collector_for
from tracegym.doctor.bench import Bench
from tracegym.doctor.findings import Check
from tracegym.models.tree import why_no_tree

pytestmark = pytest.mark.slow
COLUMNS = ("training", "shared prompt", "vllm sampler", "vllm adapter")


def documented():
    """For each model type, whether it takes each path."""
    rows = re.findall(r"^\| [^|]+ \| `(\w+)` \| (.*) \|$", (ROOT / "docs" / "models.md").read_text(), re.MULTILINE)
    return {
        kind: {column: cell.startswith("yes") for column, cell in zip(COLUMNS, cells.split(" | "), strict=True)}
        for kind, cells in rows
    }


PATHS = documented()


def bench_for(folder, kind, template):
    options = {"router_aux_loss_coef": 0} if kind == "qwen3_moe" else {}
    if template == "thinking switch":
        options["chat_template_kwargs"] = {"enable_thinking": False}
    bench = Bench(folder, {"dtype": "float32"} | options)
    save_model(bench.model, kind, template)
    return bench


def rewards_of_a_taught_reply(bench):
    config = bench.config(rewards=["accuracy", "trace_validity", "format"])
    renderer = config.renderer()
    example = config.ladders[0].levels[0].examples()(0)
    shown = renderer.demonstration(example.prompt, example.reference_reply())
    end = next(place for place, token in enumerate(shown.reply) if token in renderer.end_tokens)
    collector = collector_for(config.settings["tasks"], renderer, config.rewards, lambda *_: shown.reply[: end + 1])
    [completion, *_] = collector.collect(step=0).groups[0].completions
    assert shown.prompt == completion.prompt_tokens
    return list(completion.rewards.values())


def test_the_shared_prompt_path_is_open_where_the_table_says_and_closed_to_an_untested_architecture():
    assert {"llama", "qwen2", "qwen3", "mistral", "smollm3", "olmo2", "olmo3", "gemma3", "phi3"} < PATHS.keys()
    assert all(paths["training"] for paths in PATHS.values())
    tested = {kind for kind, paths in PATHS.items() if paths["shared prompt"]}
    assert {kind for kind in [*PATHS, "gpt2"] if not why_no_tree(architecture(kind))} == tested


@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize("kind", PATHS)
def test_training_evaluation_and_release_agree(tmp_path, kind, template):
    bench = bench_for(tmp_path, kind, template)
    assert rewards_of_a_taught_reply(bench) == [1, 1, 1]
    assert_passed(examine_here(bench, "training", "resume", "evaluation", "release").values())
    if template == "plain":
        expected = "passed" if PATHS[kind]["shared prompt"] else "skipped"
        findings = examine_here(bench, "gradients", "sampler").values()
        assert [finding.outcome for finding in findings] == [expected, expected], findings


@pytest.mark.parametrize("kind", [kind for kind, paths in PATHS.items() if paths["vllm sampler"]])
def test_vllm_gives_the_trainers_log_probabilities(tmp_path, with_vllm, kind):
    """vLLM is given tokens and never sees a template, so the architectures take the templates in turn."""
    template = list(TEMPLATES)[list(PATHS).index(kind) % len(TEMPLATES)]
    names = [name for name in ("training", "vllm sampler", "vllm adapter") if PATHS[kind][name]]
    assert_passed(with_vllm(bench_for(tmp_path, kind, template), *map(CHECK.get, names)))


def test_colocated_vllm_follows_the_runs_seed(tmp_path, with_vllm):
    [finding] = with_vllm(bench_for(tmp_path, "llama", "plain"), Check("seeds", replies_of_vllm, "none"))
    assert_passed([finding])
    first, second = json.loads(finding.detail)
    assert first != second
