"""The `tracegym` command. Each subcommand is imported only when it runs, so the light ones start fast."""

import importlib
import io
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from tracegym.core.errors import unknown
from tracegym.core.exits import exit_status
from tracegym.core.threads import keep_threads_from_spinning


@dataclass(frozen=True)
class Command:
    module: str
    function: str
    """It takes the words after the command's name, and may return an exit status."""
    purpose: str

    def run(self, argv: Sequence[str]) -> int | None:
        module = importlib.import_module(f"tracegym.{self.module}")
        status: int | None = getattr(module, self.function)(argv)
        return status


COMMANDS = {
    "demo": Command("cli.demo", "main", "train a small model on a CPU with three rewards, and evaluate it"),
    "doctor": Command("cli.doctor", "main", "take a tiny model through every installed path, before a long run"),
    "tasks": Command("cli.tasks", "tasks", "list the task families and their knobs"),
    "gallery": Command("cli.tasks", "gallery", "write a page with a problem and a proof from each family"),
    "generate": Command("cli.generate", "main", "write problems, or TRACEBench"),
    "audit": Command("cli.tasks", "audit", "measure whether a task can be passed by a shortcut"),
    "verify": Command("cli.verify", "main", "judge replies to our tasks"),
    "calibrate": Command("cli.calibrate", "main", "find the levels of a task at which a model has something to learn"),
    "train": Command("train.grpo", "main", "train a model by GRPO, or by SFT as a control"),
    "eval": Command("cli.evaluate", "evaluate", "evaluate a model and its adapters on benchmarks"),
    "grade": Command("cli.evaluate", "grade", "judge replies to a public benchmark"),
    "regrade": Command("cli.evaluate", "regrade", "grade the replies in results files again, without any model"),
    "archive": Command("cli.evaluate", "archive", "copy results without their replies, small enough to publish"),
    "report": Command("cli.reports", "report", "make the TRACE tables and figures from results"),
    "transfer": Command("cli.reports", "transfer", "compare runs with their baseline, benchmark by benchmark"),
    "view": Command("cli.look", "view", "write one page of curves, transfer, the profile and the replies"),
    "try": Command("cli.look", "try_run", "show a run's and its baseline's replies to one problem"),
    "import": Command("cli.evaluate", "import_logs", "add lm-evaluation-harness's logs to results"),
    "delean": Command("cli.delean", "main", "capability profiles: annotate, profile, assess"),
    "sweep": Command("cli.sweep", "main", "train and evaluate a grid, on SLURM or here: also status, cancel, merge"),
    "release": Command("cli.release", "main", "write a checked adapter folder with its model card"),
}


def _usage() -> str:
    listing = "\n".join(f"  {name:<10} {command.purpose}" for name, command in COMMANDS.items())
    return f"usage: tracegym COMMAND [--help]\n\n{listing}"


def _run(argv: Sequence[str]) -> int | None:
    name, *rest = argv or ["--help"]
    if name in ("-h", "--help"):
        print(_usage())
        return 0
    if name == "--version":
        from importlib.metadata import version

        print("tracegym", version("tracegym"))
        return 0
    if name not in COMMANDS:
        raise unknown("command", name, COMMANDS)
    return COMMANDS[name].run(rest)


def main(argv: Sequence[str] | None = None) -> int:
    keep_threads_from_spinning()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A table may hold names that the locale cannot show.
        sys.stdout.reconfigure(errors="backslashreplace")
    return exit_status(lambda: _run(sys.argv[1:] if argv is None else argv))
