"""The public interface: every command, flag, config key, knob and Python name, with its default.

surface.txt detects any change to it. Run this file as a script to write it again.
"""

import argparse
import dataclasses
import inspect
import json
from pathlib import Path
from unittest import mock

import pytest

from tracegym import api, generators, rewards
from tracegym.cli.main import COMMANDS, main
from tracegym.eval.benchmarks.registry import BENCHMARKS
from tracegym.eval.graders.registry import GRADERS
from tracegym.generators.registry import BUILT_IN, task_class
from tracegym.integrations import verl
from tracegym.rewards.functions import REWARDS

RECORD = Path(__file__).with_name("surface.txt")
ADVICE = (
    "The public interface has changed. If that is meant, run `python tests/compat/test_surface.py` to write "
    "surface.txt again. For each line that is gone, put the upgrade step in CHANGELOG.md."
)
SUBCOMMANDS = [f"sweep {name}" for name in ("status", "cancel", "report", "merge")] + [
    "delean profile",
    "delean assess",
]
BY_CONFIG = ("train", "eval", "delean")  # Their flags are the keys of their configs.


class Parsed(Exception):
    pass


def flags():
    def stop(parser, *_):
        raise Parsed(parser)

    yield from (f"command {name}" for name in [*COMMANDS, *SUBCOMMANDS])
    for command in [name for name in COMMANDS if name not in BY_CONFIG] + SUBCOMMANDS:
        with (
            mock.patch.multiple(argparse.ArgumentParser, parse_known_args=stop, parse_known_intermixed_args=stop),
            pytest.raises(Parsed) as stopped,
        ):
            main([*command.split(), "x"])
        actions = stopped.value.args[0]._actions[1:]
        yield f"usage {command} {' '.join(each.metavar for each in actions if not each.option_strings)}".strip()
        for action in actions:
            for flag in action.option_strings:
                yield f"flag {command} {flag} = {action.default}"
                yield from (f"flag {command} {flag} {choice}" for choice in action.choices or ())


def keys():
    from tracegym.eval.benchmarks.ours import TaskBenchmark
    from tracegym.eval.config import EvalConfig
    from tracegym.eval.delean.annotate import AnnotateConfig
    from tracegym.eval.delean.request import DeleanRequest
    from tracegym.generators.interval.tracebench import Layout
    from tracegym.slurm.site import Site
    from tracegym.sweep.grid import Sweep
    from tracegym.train.config import OwnOptions, WarmStart
    from tracegym.train.rollouts.curriculum import CurriculumOptions
    from tracegym.train.rollouts.hints import HintOptions

    configs = {
        "train": OwnOptions,
        "train.warm_start": WarmStart,
        "train.curriculum": CurriculumOptions,
        "train.hints": HintOptions,
        "sweep": Sweep,
    }
    configs |= {"site": Site, "eval": EvalConfig, "eval.delean": DeleanRequest, "delean annotate": AnnotateConfig}
    configs |= {f"task {name}": task_class(name) for name in BUILT_IN} | {"tracebench": Layout}
    configs |= {f"benchmark {name}": each for name, each in (BENCHMARKS | {"task": TaskBenchmark}).items()}
    for name, config in configs.items():
        for field in (field for field in dataclasses.fields(config) if field.name != "knobs"):
            default = "" if field.default is dataclasses.MISSING else f" = {json.dumps(field.default)}"
            yield f"key {name}: {field.name}{default}"
            choices = getattr(field.type, "__args__", ())
            yield from (f"key {name}: {field.name} {choice}" for choice in choices if isinstance(choice, str))
    yield from (f"reward {name}" for name in REWARDS)
    yield from (f"grader {name}" for name in GRADERS)


def parameters(name, function):
    """A line for each, so that adding an optional one changes no line."""
    yield f"python {name}"
    if inspect.isclass(function) and (issubclass(function, Exception) or function.__module__ == api.Run.__module__):
        return  # Users get these, and do not make them.
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        where = place if each.kind < each.VAR_POSITIONAL else each.kind.description
        default = each.default if isinstance(each.default, str | int | float | None) else "..."
        yield f"python {name}({where}: {each.name}{f' = {default!r}' * (each.default is not each.empty)})"


def python_names():
    for module in (api, generators, rewards, verl):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            yield from parameters(path, value)
            if not inspect.isclass(value):
                continue
            yield f"python {path} needs {sorted(getattr(value, '__abstractmethods__', ()))}"
            for member in dict.fromkeys([*vars(value), *inspect.get_annotations(value)]):
                if not member.startswith("_") or member in ("__getitem__", "__iter__"):
                    found = getattr(value, member, None)
                    yield from parameters(f"{path}.{member}", found) if callable(found) else [f"python {path}.{member}"]


def surface():
    return {*flags(), *keys(), *python_names()}


def test_the_public_interface_is_as_recorded():
    present, recorded = surface(), set(RECORD.read_text().splitlines())
    changes = [f"- {line}" for line in sorted(recorded - present)] + [
        f"+ {line}" for line in sorted(present - recorded)
    ]
    assert not changes, "\n".join([*changes, ADVICE])


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line}\n" for line in sorted(surface())))
