"""Install the package outside the checkout, as a user does, and run the demo from there."""

import json
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from support.commands import ROOT, read_lines, run

pytestmark = pytest.mark.slow
LIBRARIES = sysconfig.get_path("purelib")


@pytest.fixture
def repository(tmp_path):
    """The working tree as a commit, so that changes count before they are committed."""
    listed = run(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT).ok().out
    for name in filter(lambda name: name and (ROOT / name).exists(), listed.split("\0")):
        (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / "source" / name, follow_symlinks=False)
    for command in ("init -q", "add .", "-c user.name=test -c user.email=test@example.invalid commit -qm all"):
        run(["git", *command.split()], cwd=tmp_path / "source").ok()
    return tmp_path / "source"


def install(target, folder):
    """A new environment with this package alone, which then borrows the tests' own dependencies."""
    run([sys.executable, "-m", "venv", "--without-pip", folder]).ok()
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python", "install"]
    run([*pip, "--no-deps", "--no-build-isolation", "--ignore-installed", target], {"PYTHONPATH": LIBRARIES}).ok()
    [packages] = folder.glob("lib/python*/site-packages")
    assert [path.name for path in packages.iterdir() if path.suffix != ".dist-info"] == ["tracegym"]
    (packages / "borrowed.pth").write_text(LIBRARIES)
    where = run([folder / "bin" / "python", "-c", "import tracegym.rewards as it; print(it.__file__)"], cwd=folder)
    assert Path(where.ok().out.strip()).is_relative_to(packages)
    return {
        path.relative_to(packages): path.read_bytes()
        for path in (packages / "tracegym").rglob("*.*")
        if path.suffix != ".pyc"
    }


def build(kind, source, folder):
    run([sys.executable, "-m", "hatchling", "build", "-t", kind, "-d", folder], cwd=source).ok()
    [built] = folder.iterdir()
    return built


def test_the_sdist_is_small_and_builds_the_same_wheel(repository, tmp_path):
    (repository / "results").mkdir()
    (repository / "results" / "private.jsonl").write_text("{}")
    sdist = build("sdist", repository, tmp_path / "sdist")
    assert sdist.stat().st_size < 5_000_000
    shutil.unpack_archive(sdist, tmp_path / "unpacked")
    [source] = (tmp_path / "unpacked").iterdir()
    assert not (source / "docs" / "study").exists() and not (source / "results").exists()
    wheels = build("wheel", source, tmp_path / "one"), build("wheel", repository, tmp_path / "other")
    assert wheels[0].read_bytes() == wheels[1].read_bytes()


def test_a_wheel_and_a_git_url_install_one_package_that_runs_the_demo(repository, tiny_model, tmp_path):
    from_wheel = install(build("wheel", repository, tmp_path / "dist"), tmp_path / "wheel")
    assert install(f"git+{repository.as_uri()}", tmp_path / "git") == from_wheel
    shutil.rmtree(repository)

    demo = [tmp_path / "wheel" / "bin" / "tracegym", "demo", "--steps", 2, "--problems", 20, "--model", tiny_model]
    demo += ["--recipe", "answers"]
    outcome = run(demo, cwd=tmp_path).ok()
    out = tmp_path / "runs" / "demo"
    summary = json.loads((out / "summary.json").read_text())
    assert "minutes" in outcome.err.splitlines()[0] and summary["chance"] == 0.5
    for name, file in [("base", "warm_start"), ("accuracy",) * 2, ("one_minus_accuracy",) * 2]:
        marks = [
            row["correct"] for row in read_lines(out / "results" / f"{file}.jsonl") if row["benchmark"] == "interval"
        ]
        assert summary[name]["low"] <= summary[name]["accuracy"] == sum(marks) / 20 <= summary[name]["high"]
        assert f"{name} " in outcome.out and "parse_rate" in summary[name]
    assert all((out / name).exists() for name in ("curves.png", "heatmap.png", "accuracy/adapter"))
