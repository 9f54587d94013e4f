"""docs/python.md: the example, and the adapters for other trainers, against the real packages."""

import json
import runpy
from pathlib import Path

import pytest

from support.commands import ROOT, python_with_other_trainers, run
from support.docs import save_examples
from support.models import save_model
from support.training import write_yaml
from tracegym import api
from tracegym.core.settings import read_settings

pytestmark = pytest.mark.slow
PNG = b"\x89PNG"


@pytest.fixture(autouse=True)
def saved(examples):
    save_examples("python.md", Path())


def test_the_example_gives_what_the_commands_give(cli, tiny_model, capsys):
    """A file of the shipped config's name comes first, which swaps the model for a tiny one."""
    small = {"model_name_or_path": tiny_model, "per_device_train_batch_size": 16}
    small |= {"warm_start": {"target": "format", "max_steps": 12, "learning_rate": 0.02}, "dtype": "float32"}
    Path("configs").mkdir()
    write_yaml(Path("configs/cpu.yaml"), read_settings(str(ROOT / "configs" / "cpu.yaml")) | small)
    names = runpy.run_path("example.py")
    assert "example-warm_start" in capsys.readouterr().out
    run, results, change, abilities = (names[name] for name in ("run", "results", "change", "abilities"))
    assert run.finished and list(run.to_pandas().dropna(subset="loss")["step"]) == list(range(1, 21))

    scores = results.to_pandas().set_index(["run", "benchmark"])["accuracy"]
    assert scores.to_dict() == pytest.approx(
        results.to_pandas(replies=True).groupby(["run", "benchmark"])["correct"].mean().to_dict()
    )
    for cell in change.to_pandas().itertuples():
        assert cell.delta == pytest.approx(scores[cell.run, cell.benchmark] - scores[cell.baseline, cell.benchmark])
    assert scores["example"].max() > 0.2

    loaded = api.load_results("runs/example/results")
    assert loaded.files[0].name == "base.jsonl" and set(loaded.files) == set(results.files)
    assert json.loads(json.dumps(abilities.rows)) == cli("delean", "profile", *results.files, "--json").records
    figures = [run.curves(), change, change.heatmap, abilities.figures["delean-radar"]]
    assert [figure._repr_png_()[:4] for figure in figures] == [PNG] * 4
    assert {path.name for path in Path("runs").iterdir()} == {"example"}


def test_a_mistake_is_a_user_error():
    with pytest.raises(api.UserError, match="did you mean 'learning_rate'"):
        api.train({"extends": "configs/cpu.yaml", "output_dir": Path("run")}, learning_rat=1)
    with pytest.raises(api.UserError, match="did you mean 'proved'"):
        api.transfer([], metric="prooved")


def in_their_environment(script, *arguments):
    source = ROOT / "tests" / "support" / "peers" / script
    outcome = run([python_with_other_trainers(), source, *arguments], {"PYTHONPATH": f"{ROOT / 'src'}:{Path.cwd()}"})
    return json.loads(outcome.ok().out.splitlines()[-1])


def test_verl_loads_our_parquet_and_pays_our_rewards(cli, tmp_path):
    cli("generate", "dfa", "--length", 4, "--count", 3, "--layout", "verl").refused(".parquet")
    cli("generate", "dfa", "--length", 4, "--count", 3, "--layout", "verl", "--out", "train.parquet").ok()
    found = in_their_environment("with_verl.py", save_model(tmp_path / "model", "llama", "plain"))
    assert found["prompts"] == [
        record["prompt"] for record in cli("generate", "dfa", "--length", 4, "--count", 3).records
    ]
    assert found["rewards"] == pytest.approx([1.2, 2 / 5 + 0.2, 0])  # A proof, one whose third step is bad, and noise.
    assert (found["proved"], found["bad_step"], found["acc"]) == ([1, 0, 0], [0, 3, 0], [1, 1, 0])


def test_verifiers_loads_our_taskset_and_records_each_step(cli):
    found = in_their_environment("with_verifiers.py")
    assert found["prompts"] == [
        record["prompt"] for record in cli("generate", "dfa", "--length", 6, "--count", 3).records
    ]
    assert found["rewards"] == pytest.approx([1, 2 / 7, 0])
    assert found["bad_step"] == [0, 3, 0]
    assert [mark for mark in found["marks"][1] if mark in ("good", "bad")] == ["good", "good", "bad"]
