"""The deep sampler for configs that reward interval proofs, and runs that began before it and corrections."""

import json

import pytest

from support.commands import ROOT
from support.training import recipe
from tracegym.core.options import build
from tracegym.core.runs import as_config
from tracegym.core.settings import read_settings
from tracegym.sweep.grid import Sweep, cells, read_sweep
from tracegym.sweep.plan import make_plan
from tracegym.sweep.state import read_state
from tracegym.train.config import load_config
from tracegym.train.preflight.doubts import doubts

pytestmark = pytest.mark.slow


def for_proofs(out, **changes):
    options = {
        "tasks": "interval",
        "rewards": "trace_validity",
        "warm_start": {"tasks": [{"task": "interval", "hops": 2}]},
    }
    return recipe("model", out, **options | changes)


def samplers(config):
    return [level.task.sampler for ladder in (*config.ladders, *config.warm_start_ladders()) for level in ladder.levels]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, ["deep", "deep"]),
        ({"rewards": "accuracy"}, ["planted", "planted"]),
        ({"tasks": {"task": "interval", "sampler": "planted"}, "warm_start": True}, ["planted", "planted"]),
        ({"tasks": {"task": "interval", "relations": ["before"]}, "warm_start": True}, ["planted", "planted"]),
        ({"tasks": {"task": "interval", "levels": [{"hops": 3}, {"hops": 4}]}}, ["deep"] * 3),
    ],
)
def test_the_sampler_is_deep_where_none_is_named_and_the_runs_own_config_repeats_it(tmp_path, changes, expected):
    config = load_config(for_proofs(tmp_path, **changes))
    assert samplers(config) == expected
    assert load_config(as_config(config.settings) | {"output_dir": "elsewhere"}).settings == config.settings


def test_a_run_that_began_without_the_defaults_goes_on_without_them(tmp_path):
    planted = {"task": "interval", "sampler": "planted"}
    as_it_was = {"tasks": [planted], "warm_start": {"tasks": [planted | {"hops": 2}]}, "corrections": "none"}
    begun = load_config(for_proofs(tmp_path, **as_it_was))
    assert not {"sampler", "corrections"} & set(json.dumps(begun.settings).split('"'))  # As 0.2.0 stored them.
    with begun.folder.claim(begun.run_settings()):
        config = load_config(for_proofs(tmp_path))
    config.folder.check(config.run_settings())
    assert (samplers(config), config.corrections) == (["planted", "planted"], "none")


@pytest.mark.parametrize(("stored_format", "sampler", "corrections"), [(3, "deep", "taught"), (2, "planted", "none")])
def test_all_the_cells_of_a_sweep_get_one_sampler(tmp_path, stored_format, sampler, corrections):
    read_state(tmp_path, new=True).save()
    if stored_format == 2:
        record = json.loads((tmp_path / "sweep.json").read_text())
        del record["proof_defaults"]
        (tmp_path / "sweep.json").write_text(json.dumps(record | {"format_version": 2}))
    values = {"train": for_proofs("unused", warm_start=True), "eval": {"benchmarks": ["dfa"]}}
    sweep = build(Sweep, values | {"grid": {"rewards": ["accuracy", "trace_validity"]}})
    for _ in range(2):
        plan = make_plan(sweep, read_state(tmp_path), processes=1)
        plan.write()
        assert {each for cell in plan.cells for each in samplers(cell.config)} == {sampler}
        assert [cell.config.corrections for cell in plan.cells] == ["none", corrections]


def test_no_shipped_config_has_a_setting_that_we_advise_against(tmp_path):
    planted = {"tasks": {"task": "interval", "sampler": "planted"}}
    assert len(list(doubts(load_config(for_proofs(tmp_path, **planted))))) == 1
    shipped = {}
    for file in (ROOT / "configs").rglob("*.yaml"):
        values = read_settings(str(file))
        if "train" in values:
            shipped |= {f"{file.name} {cell.name}": cell.values for cell in cells(read_sweep(str(file), {}))}
        elif "max_steps" in values and "tasks" in values:
            shipped[str(file)] = values
    assert len(shipped) > 80
    for name, values in shipped.items():
        config = load_config(values | {"output_dir": str(tmp_path), "use_vllm": False, "start_from": None})
        assert list(doubts(config)) == [], name
