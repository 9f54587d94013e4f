"""The manual's links lead somewhere, and its examples are accepted."""

import re
from pathlib import Path

import pytest

from support.commands import ROOT
from support.docs import PAGES, examples, save_examples
from tracegym.core.configs import parse_yaml

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
EXAMPLES_OF = {
    "train": ["train.yaml", "control.yaml"],
    "eval": ["eval.yaml", "endpoint.yaml"],
    "delean annotate": ["annotate.yaml", "eval.yaml", "endpoint.yaml"],
    "sweep": ["sweep.yaml"],
    "site": ["site.yaml"],
}


@every_page
def test_links_and_shipped_files_exist(page):
    text = page.read_text()
    assert all((page.parent / file).exists() for file in re.findall(r"\]\(([\w./-]+)\)", text))
    for file, anchor in re.findall(r"\]\(([\w./-]+\.md)?#([\w-]+)\)", text):
        headings = re.findall(r"^#+ (.*)", (page.parent / (file or page.name)).read_text(), re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
    for name in re.findall(r"(?<![\w/])(?:configs|benchmarks|docs)/[\w/-]+\.(?:yaml|py)", text):
        assert (ROOT / name).is_file()


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


def test_every_source_path_that_the_developer_page_names_exists():
    page = (ROOT / "docs" / "development.md").read_text()
    paths = re.findall(r"`((?:src|configs|eval|generators|rewards|slurm|tests|train)/[\w./-]*)`", page)
    assert "train/grpo.py" in paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_every_config_key_has_an_example():
    configs = {name: parse_yaml(source) for name, source in examples("keys.md").items()}
    surface = (ROOT / "tests" / "compat" / "surface.txt").read_text()
    keys = {(config, key) for config, key in re.findall(r"^key ([\w. ]+): (\w+)", surface, re.MULTILINE)}
    assert ("train.warm_start", "target") in keys
    for config, key in sorted(keys):
        outer, _, inner = config.partition(".")
        if outer in EXAMPLES_OF:
            shown = [configs[name].get(inner, {}) if inner else configs[name] for name in EXAMPLES_OF[outer]]
            assert any(key in each for each in shown), (config, key)
        elif outer.startswith("benchmark "):
            assert any(key in entry for entry in configs["benchmarks.yaml"]["benchmarks"]), (config, key)


@pytest.mark.slow
def test_the_examples_of_keys_are_accepted(cli, trained, tmp_path, monkeypatch):
    from tracegym.core.options import build
    from tracegym.core.settings import read_settings
    from tracegym.eval.benchmarks.registry import read_benchmarks
    from tracegym.eval.config import EvalConfig
    from tracegym.eval.delean.annotate import AnnotateConfig
    from tracegym.eval.delean.request import DeleanRequest
    from tracegym.train.config import load_config

    monkeypatch.chdir(tmp_path)
    save_examples("keys.md", tmp_path)
    for folder in ("runs", "data/tram", "data/timebench"):
        Path(folder).mkdir(parents=True)
    Path("runs/a").symlink_to(trained / "wrong")
    Path("questions.csv").write_text("question,answer\n" + "".join(f"{n}?,{n}\n" for n in range(9)))
    for name in ("train.yaml", "control.yaml"):
        assert load_config(read_settings(name)).ladders
    for name in ("eval.yaml", "endpoint.yaml", "benchmarks.yaml"):
        config = build(EvalConfig, read_settings(name))
        assert len(read_benchmarks(config.benchmarks)) == len(config.benchmarks)
        build(DeleanRequest, config.delean or {})
    assert build(AnnotateConfig, read_settings("annotate.yaml")).least_ug == 75
    assert "All 9 cells" in cli("sweep", "sweep.yaml", "--dry-run", "--offline").ok().err


@pytest.mark.slow
def test_the_python_example_of_tasks_runs():
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs" / "tasks.md").read_text(), re.DOTALL)[1], names)
    assert len(names["data"]) == 100 and names["record"]["task"] == "dfa"
