"""What a sweep does before anything runs, and before any download. tests/planning has the rest of a dry run."""

import json

import pytest

from support.commands import ROOT, fill_data, need_module, run
from support.training import EASY, STEPS, recipe, write_yaml
from tracegym.core.configs import read_config
from tracegym.sweep.grid import cells, read_sweep

pytestmark = pytest.mark.slow
EVALUATION = {"benchmarks": [EASY], "limit": 8}


@pytest.fixture
def sweep(tmp_path):
    def write(grid, train=None, **more):
        values = recipe("org/model", "unused") | (train or {})
        return write_yaml(tmp_path / "sweep.yaml", {"train": values, "grid": grid, "eval": EVALUATION} | more)

    return write


@pytest.fixture
def dry_run(cli, tmp_path):
    def plan(config, site=None):
        settings = write_yaml(tmp_path / "site.yaml", {"max_array_size": 1001} | (site or {}))
        return cli("sweep", config, "--dry-run", "--offline", "--site", settings, "--out", tmp_path / "out")

    return plan


def names(config):
    return [cell.name for cell in cells(read_sweep(str(config), {}))]


def test_names_are_readable_and_survive_a_change_of_grid(sweep):
    grid = {"seed": [0, 1], "learning_rate": [1e-5], "rewards": ["accuracy", {"format": 1, "random": 0.5}]}
    first = names(sweep(grid, exclude=[{"rewards": "accuracy", "seed": 1}]))
    assert first == [
        "accuracy-learning_rate1e-05-seed0",
        "format.random0.5-learning_rate1e-05-seed0",
        "format.random0.5-learning_rate1e-05-seed1",
    ]
    assert set(first) < set(names(sweep(dict(reversed(grid.items())) | {"seed": [2, 1, 0]})))


def test_an_arm_sets_several_keys_and_goes_through_the_grid(sweep):
    arms = {"plain": None, "sft": {"method": "sft", "learning_rate": 0.5, "warm_start.max_steps": 3}}
    config = sweep({"seed": [0, 1]}, {"warm_start": {"seed": 4}}, arms=arms, exclude=[{"arms": "plain", "seed": 1}])
    found = {cell.name: cell.values for cell in cells(read_sweep(str(config), {}))}
    assert list(found) == ["plain-seed0", "sft-seed0", "sft-seed1"]
    changed = {key: value for key, value in found["sft-seed1"].items() if found["plain-seed0"].get(key) != value}
    assert changed == {"method": "sft", "learning_rate": 0.5, "warm_start": {"seed": 4, "max_steps": 3}, "seed": 1}
    assert names(sweep(None, arms=arms)) == ["plain", "sft"]


def test_arms_can_extend_files_and_give_their_name_to_a_warm_start(sweep, dry_run, tmp_path):
    write_yaml(tmp_path / "long.yaml", {"warm_start": {"max_steps": 9}})
    arms = {"long-a": "long.yaml", "long-b": {"extends": "long.yaml", "beta": 0.1}, "short": {"warm_start": True}}
    dry_run(sweep(None, arms=arms)).ok()
    planned = {path.stem: read_config(path)["warm_start"] for path in (tmp_path / "out/configs/warm").iterdir()}
    assert {name: each.get("max_steps") for name, each in planned.items()} == {
        "warm_start-long": 9,
        "warm_start-short": None,
    }


@pytest.mark.parametrize(("words", "count"), [("[0, 1]", 2), (["0", "1"], 2), ("0", 1)])
def test_an_axis_can_be_given_as_a_flag(sweep, words, count):
    found = cells(read_sweep(str(sweep({"seed": [7]})), {"grid.seed": words}))
    assert [(cell.name, cell.values["seed"]) for cell in found] == [("seed0", 0), ("seed1", 1)][:count]


@pytest.mark.parametrize(
    ("grid", "more", "phrases"),
    [
        ({"rewards": ["accuracy", "acuracy"]}, {}, ["cell acuracy", "'accuracy'"]),
        ({"num_generations": [4, 5]}, {}, ["cell num_generations5", "cannot be divided"]),
        ({"learning_rat": [1]}, {}, ["learning_rate"]),
        ({"seed": [0, 0]}, {}, ["same label"]),
        ({"seed": 3}, {}, ["expected a list"]),
        ({"output_dir": ["a"]}, {}, ["the sweep sets it"]),
        ({"seed": [0]}, {"exclude": [{"seed": 1}]}, ["exclude", "value of seed"]),
        ({"seed": [0]}, {"exclude": [{"seed": 0}]}, ["leaves no cell"]),
        ({"seed": list(range(200)), "lora_r": list(range(1, 200))}, {}, ["39800 cells"]),
        ({"seed": [0]}, {"arms": {"a": {"seed": 1}}}, ["arms: a: seed", "the grid sets it too"]),
        ({"seed": [0]}, {"arms": {"a": {"output_dir": "b"}}}, ["arms: a: output_dir", "the sweep sets it"]),
        ({"seed": [0]}, {"arms": {"a": "accuracy"}}, ["arms: a"]),
        ({"seed": [0]}, {"eval": {"benchmarks": ["gsm8"]}}, ["gsm8k"]),
    ],
)
def test_one_bad_cell_stops_the_sweep_before_anything_is_written(sweep, dry_run, tmp_path, grid, more, phrases):
    dry_run(sweep(grid, **more)).refused(*phrases)
    assert not list((tmp_path / "out").glob("[!.]*"))


def test_cells_that_a_key_does_nothing_for_are_refused_as_one_run(sweep, dry_run):
    """Only a reward for proofs gets corrections. The report would refuse the twins, after both had been trained."""
    grid = {"rewards": ["accuracy", "trace_validity"], "corrections": ["none", "all"]}
    train = {"tasks": [STEPS]}
    dry_run(sweep(grid, train)).refused("accuracy-none and accuracy-all are the same run", "differ in corrections;")
    assert (
        "All 3 cells" in dry_run(sweep(grid, train, exclude=[{"rewards": "accuracy", "corrections": "all"}])).ok().err
    )


def test_a_thousand_cells_are_split_into_arrays_that_fit(sweep, dry_run, tmp_path):
    config = sweep({"seed": list(range(250)), "lora_r": [1, 2, 4, 8]}, parallel=7)
    assert "All 1000 cells" in dry_run(config, {"max_array_size": 400}).ok().err
    scripts = sorted((tmp_path / "out" / "scripts").glob("train*.sbatch"))
    arrays = [line for script in scripts for line in script.read_text().splitlines() if "--array" in line]
    assert sorted(arrays) == ["#SBATCH --array=0-199%7", "#SBATCH --array=0-399%7", "#SBATCH --array=0-399%7"]
    listed = [
        line.partition("=")[2]
        for each in scripts
        for line in each.read_text().splitlines()
        if "  [" in line[:3] and "]=" in line
    ]
    assert sorted(listed) == sorted(names(config))
    for script in (tmp_path / "out" / "scripts").iterdir():
        run(["bash", "-n", script]).ok()


def test_cells_share_a_warm_start_only_if_it_would_be_the_same(sweep, dry_run, tmp_path):
    grid = {"rewards": ["accuracy", "random"], "lora_r": [4, 8], "seed": [0, 1]}
    dry_run(sweep(grid, {"warm_start": {"target": "format", "seed": 0}})).ok()
    configs = tmp_path / "out" / "configs"
    assert sorted(path.stem for path in (configs / "warm").iterdir()) == ["warm_start-lora_r4", "warm_start-lora_r8"]
    assert len(list((configs / "base").iterdir())) == 1
    for cell in map(read_config, (configs / "train").iterdir()):
        assert cell["warm_start"]["output_dir"].endswith(f"lora_r{cell['lora_r']}")


@pytest.mark.parametrize(("name", "count", "starts"), [("cpu", 2, 1), ("gpu-transfer", 30, 2), ("gpu-families", 18, 6)])
def test_the_shipped_sweeps_are_sound(dry_run, tmp_path, name, count, starts):
    if name.startswith("gpu"):
        need_module("vllm")
    site = read_config(ROOT / "configs" / "sites" / "example.yaml")
    dry_run(ROOT / "configs" / "sweeps" / f"{name}.yaml", site).ok()
    stages = [unit["stage"] for unit in json.loads((tmp_path / "out" / "sweep.json").read_text())["units"]]
    assert (stages.count("train"), stages.count("warm")) == (count, starts)
    for script, gpus in [("train", True), ("eval", True), ("report", False)]:
        assert ("--gres=gpu:1" in (tmp_path / "out" / "scripts" / f"{script}.sbatch").read_text()) == gpus


@pytest.mark.parametrize(
    ("config", "count", "starts"),
    [
        (
            "sweeps/study",
            32,
            {f"warm_start-dfa-seed{seed}" for seed in range(5)}
            | {f"warm_start-unnumbered-step-seed{seed}" for seed in range(3)},
        ),
        ("study/pilot-dfa", 12, {"warm_start"}),
        ("study/pilot-interval", 7, {"warm_start"}),
        ("sweeps/study-interval", 3, {"warm_start"}),
    ],
)
def test_the_studies_are_sound(dry_run, tmp_path, monkeypatch, config, count, starts):
    fill_data(tmp_path)
    monkeypatch.chdir(tmp_path)
    assert f"All {count} cells" in dry_run(f"configs/{config}.yaml").ok().err
    assert {path.stem for path in (tmp_path / "out" / "configs" / "warm").iterdir()} == starts


@pytest.mark.parametrize(
    ("site", "phrase"),
    [
        ({"time": "soon"}, "HH:MM:SS"),
        ({"time": "5", "warning": 600}, "shorter than time"),
        ({"account": "a\nb"}, "one line"),
        ({"eval": {"gpu": 1}}, "gpus"),
    ],
)
def test_a_bad_site_is_refused(sweep, dry_run, site, phrase):
    dry_run(sweep({"seed": [0]}), site).refused("site.yaml", phrase)


def test_a_folder_of_other_files_is_left_alone(sweep, dry_run, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "thesis.tex").touch()
    dry_run(sweep({"seed": [0]})).refused("not a sweep's folder")
