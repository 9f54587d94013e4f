import gc
import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

STARTUP = Path(__file__).parent / "support" / "startup"

os.environ.update(
    DO_NOT_TRACK="1",
    GLOO_SOCKET_IFNAME="lo",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_UPDATE_DOWNLOAD_COUNTS="0",
    OMP_NUM_THREADS="1",
    OPENBLAS_NUM_THREADS="1",
    SLURM_CONF=os.devnull,  # With no config at all, SLURM's commands would ask DNS for a controller.
    TOKENIZERS_PARALLELISM="false",
    VLLM_HOST_IP="127.0.0.1",
    VLLM_NO_USAGE_STATS="1",
    WANDB_ERROR_REPORTING="false",
    WANDB_MODE="offline",
    PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    PYTHONPATH=os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(STARTUP)])),
)
os.environ.setdefault("CUDA_VISIBLE_DEVICES", "-1")  # Many tests ask for the same bits, which only a CPU gives.
for name in ("PYTHONDONTWRITEBYTECODE", "OPENAI_API_KEY", "WANDB_API_KEY"):
    os.environ.pop(name, None)

gc.set_threshold(50_000)  # With the libraries' objects in memory, frequent collections slow every test.

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every component, so there a skip means that something went untested."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="module", autouse=True)
def _quick_collections():
    """Each trainer asks for full collections of garbage. They then pass over all that was there before this module."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    from support.tiny import save_tiny_model

    return str(save_tiny_model(tmp_path_factory.mktemp("tiny") / "tiny-llama"))


@pytest.fixture(scope="session")
def stepping_model(tmp_path_factory):
    """A tiny model that has learned to write a DFA's run in lines, and gets some of its steps right."""
    from support.tiny import save_taught_model, spelling_tokenizer
    from support.training import STEPS
    from tracegym.models.renderer import Renderer
    from tracegym.train.rollouts.ladders import read_ladders
    from tracegym.train.rollouts.sft_dataset import Problems, SftDataset

    tokenizer = spelling_tokenizer()
    dataset = SftDataset(Problems(read_ladders([STEPS]), seed=0), Renderer(tokenizer))
    lessons = [dataset[number] for number in range(400)]
    return str(save_taught_model(tmp_path_factory.mktemp("stepping"), tokenizer, lessons, learning_rate=1e-3))


@pytest.fixture(scope="session")
def thinking_model(tmp_path_factory):
    """A tiny model whose template opens its thinking. It hums for a while, closes that, and guesses YES or NO."""
    from random import Random

    from support.tiny import SPELT_TEMPLATE, save_taught_model, spelling_tokenizer
    from support.training import EASY
    from tracegym.models.renderer import Rendered, Renderer
    from tracegym.train.rollouts.ladders import read_ladders

    tokenizer = spelling_tokenizer()
    tokenizer.chat_template = SPELT_TEMPLATE.replace("<assistant>{%", "<assistant><think>{%")
    lessons = []
    rng = Random(0)
    for example in map(read_ladders([EASY])[0].levels[0].examples(), range(300)):
        prompt = Renderer(tokenizer).render(example.prompt).prompt
        thought = "".join(rng.choices("mz", k=rng.randint(2, 20)))
        reply = tokenizer.encode(f"{thought}\n</think>\n\n{rng.choice(['YES', 'NO'])}<end>")
        lessons.append(Rendered(prompt, reply))
    return str(save_taught_model(tmp_path_factory.mktemp("thinking"), tokenizer, lessons, learning_rate=2e-3))


@pytest.fixture(scope="session")
def trained(tiny_model, tmp_path_factory):
    """A folder of real runs that share a warm start: two seeds of accuracy, and one of its opposite."""
    from support.training import recipe, train

    folder = tmp_path_factory.mktemp("trained")
    start = {"target": "format", "max_steps": 12, "learning_rate": 0.02, "seed": 0, "output_dir": str(folder / "warm")}
    for name, reward, seed in [
        ("right-seed0", "accuracy", 0),
        ("right-seed1", "accuracy", 1),
        ("wrong", "one_minus_accuracy", 0),
    ]:
        train(recipe(tiny_model, folder / name, rewards=reward, seed=seed, warm_start=start, save_steps=2))
    return folder


@pytest.fixture
def cli(capsys):
    """Run a command in this process."""
    from support.commands import Outcome
    from tracegym.cli.main import main

    def run(*words):
        capsys.readouterr()
        status = main([str(word) for word in words])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def _examiner(tmp_path_factory):
    from tracegym.doctor.examine import Examiner

    with Examiner(tmp_path_factory.mktemp("examiner") / "log") as examiner:
        yield examiner


@pytest.fixture
def with_vllm(_examiner, monkeypatch):
    """Run checks in a process that has vLLM. Tests share it, since its imports take longer than their work."""
    from support.commands import vllm_environment

    for name, value in vllm_environment().items():
        monkeypatch.setenv(name, value)
    return lambda bench, *checks: list(_examiner.examine(checks, bench))
