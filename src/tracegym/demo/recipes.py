"""What each demo trains, and what it is then tested on."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from tracegym.core.configs import read_config
from tracegym.core.errors import UserError
from tracegym.core.runs import RunFolder
from tracegym.generators import Task, make_task

WARM_START = "warm_start"


@dataclass(frozen=True)
class Exam:
    """Held-out problems of one task, which make one column of the results."""

    name: str
    family: str
    knobs: Mapping[str, object]
    max_tokens: int
    share: float = 1.0
    """Its size, as a share of `--problems`."""

    def task(self) -> Task:
        return make_task(self.family, **self.knobs)

    @property
    def level(self) -> float:
        """The value of its family's scale, such as an automaton's length."""
        task = self.task()
        return float(getattr(task, task.scale))

    def size(self, problems: int) -> int:
        return max(round(self.share * problems), 1)


@dataclass(frozen=True)
class Work:
    """Seconds of one core of the processor in `timing`."""

    warm_start: float
    step: float
    """One step of every run."""
    problem: float
    """Evaluating every model, for each of `--problems`."""


@dataclass(frozen=True)
class Recipe:
    name: str
    config_name: str
    runs: Mapping[str, tuple[str, ...]]
    """For each reward, the further flags of its run. The first is trained, and its scores shown, before the rest."""
    steps: int
    problems: int
    trained: Exam
    """It gives the scores at the top of the summary."""
    trained_label: str
    other: Exam
    """The other kind of task, which no run trains on."""
    work: Work
    further_lengths: tuple[Exam, ...] = ()
    """For the picture of the proved rate against the length, and for the DeLeAn profile."""
    followed: tuple[str, ...] = ()
    """The names of the exams that two checkpoints of each run take too."""
    later_share: float = 1.0
    """The steps of each run after the first, as a share of its steps."""
    first_look: Exam | None = None
    """Taken by an early checkpoint of the first run, while that goes on."""

    @property
    def config_file(self) -> str:
        return str(resources.files("tracegym.configs") / self.config_name)

    @property
    def exams(self) -> tuple[Exam, ...]:
        return (self.trained, *self.further_lengths, self.other)

    @property
    def has_proofs(self) -> bool:
        return "trace_validity" in self.runs

    def longest_taught(self) -> int:
        """The length of the longest proof in the warm start."""
        return int(read_config(self.config_file)["warm_start"]["tasks"][0]["levels"]["to"])


def _dfa_run(length: int, share: float = 1.0) -> Exam:
    knobs = {"states": 4, "length": length, "numbered": True, "prompt": "terse", "reply": "lines"}
    return Exam(f"dfa {length}", "dfa", knobs, max_tokens=6 * length + 6, share=share)


# Their replies are not stopped at a bad step, and share little, so each costs far more.
_FOR_ANSWERS = (
    "--credit", "reply", "--learning_rate", "7e-5", "--num_generations", "8", "--per_device_train_batch_size", "16",
)  # fmt: skip
_STEPS = Recipe(
    name="steps",
    config_name="cpu-climb.yaml",
    runs={"trace_validity": (), "accuracy": _FOR_ANSWERS, "one_minus_accuracy": _FOR_ANSWERS},
    steps=48,
    problems=100,
    trained=_dfa_run(32),
    trained_label="dfa, 32 symbols",
    further_lengths=tuple(_dfa_run(length, share=0.1) for length in (4, 8, 16, 24, 48)),
    other=Exam("interval", "interval", {"sampler": "deep", "hops": 3, "prompt": "terse", "reply": "lines"}, 48, 0.2),
    followed=("dfa 8",),
    later_share=0.5,
    first_look=_dfa_run(12, share=0.24),
    work=Work(warm_start=110, step=12, problem=6),
)

_ONE_WORD = {"prompt": "short", "reply": "answer"}
_ANSWERS = Recipe(
    name="answers",
    config_name="cpu.yaml",
    runs={"accuracy": (), "one_minus_accuracy": ()},
    steps=150,
    problems=400,
    trained=Exam("interval", "interval", {"difficulty": 10, "relations": ["before"], **_ONE_WORD}, max_tokens=8),
    trained_label="interval",
    other=Exam("dfa", "dfa", {"states": 3, "length": 6, "question": "accept", **_ONE_WORD}, max_tokens=8),
    work=Work(warm_start=40, step=8, problem=0.5),
)

RECIPES = {recipe.name: recipe for recipe in (_STEPS, _ANSWERS)}


def choose_recipe(name: str | None, out: Path) -> Recipe:
    """A folder that holds a demo goes on with the recipe that it began with."""
    begun = _begun_in(out)
    if begun and name and name != begun.name:
        raise UserError(f"{out} holds a demo of the recipe {begun.name}; choose another --out")
    return begun or RECIPES[name or _STEPS.name]


def _begun_in(out: Path) -> Recipe | None:
    for folder in (RunFolder(out / WARM_START), RunFolder(out / "accuracy")):
        if folder.exists():
            task = folder.info()["settings"]["tasks"][0]
            if task["task"] == "dfa" and not task.get("numbered"):
                raise UserError(f"{out} holds a demo of 0.2.0, which `tracegym view` opens; choose another --out")
            return next((recipe for recipe in RECIPES.values() if recipe.trained.family == task["task"]), None)
    return None
