"""usage: tracegym delean COMMAND [--help]

annotate   have a model give the items of any benchmark their 18 demand levels
profile    abilities and characteristic curves, and the change that training made
assess     how well the levels predict which items a model gets right
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from tracegym import api
from tracegym.cli.reports import add_matrix_options, matrix_options
from tracegym.core.errors import require, say, unknown
from tracegym.core.field_help import describe_fields
from tracegym.core.files import write_records
from tracegym.core.flags import Parser, read_values, whole
from tracegym.core.options import build, field_types

_ANNOTATE_USAGE = "usage: tracegym delean annotate --model NAME --rubrics FOLDER --benchmarks ... [--config FILE]"
_FILE_HELP = "results, or a table with the 18 levels, UG and correct"
_LEVELS_HELP = "a table that annotate wrote, whose levels come before any in FILE; may be repeated"
_METRICS = ("accuracy", "proved")


def main(argv: Sequence[str]) -> None:
    commands = {"annotate": _annotate, "profile": _profile, "assess": _assess}
    if not argv or argv[0] in ("-h", "--help"):
        print(__doc__)
        return
    name, *rest = argv
    if name not in commands:
        raise unknown("command", name, commands)
    require("eval", "scipy", "sklearn", "matplotlib")
    commands[name](rest)


def _annotate(argv: Sequence[str]) -> None:
    from tracegym.eval.delean import annotate

    if not argv or "-h" in argv or "--help" in argv:
        options = describe_fields(annotate.AnnotateConfig)
        print(f"{_ANNOTATE_USAGE}\n\n{annotate.__doc__} Run it again to resume.\n\n{options}")
    else:
        annotate.annotate(build(annotate.AnnotateConfig, read_values(argv)))


def _profile(argv: Sequence[str]) -> None:
    from tracegym.eval.delean import estimates, profile

    parser = Parser("delean profile", profile.__doc__, f"the method:\n{describe_fields(estimates.Method)}")
    parser.add_argument("files", metavar="FILE", type=Path, nargs="+", help=_FILE_HELP)
    parser.option("levels", _LEVELS_HELP, type=Path, action="append")
    parser.option("base", "the baseline, to get each FILE's paired change from it", type=Path)
    parser.option("against-base", "compare with --base even where a run began from a warm start", action="store_true")
    parser.option("benchmark", "count only this benchmark's items; may be repeated", action="append")
    parser.option("metric", "print only this profile; unset, both, or accuracy with --json", choices=_METRICS)
    add_matrix_options(parser)
    parser.option("json", "write a line for each dimension", action="store_true")
    parser.option("out", "a folder for the table and the figures", type=Path)
    parser.option("wandb", "log those to W&B too", action="store_true")
    knobs = field_types(estimates.Method)
    for name in knobs:
        parser.option(name.replace("_", "-"), argparse.SUPPRESS)
    arguments = parser.read(argv)
    if arguments.wandb and not arguments.out:
        parser.error("--wandb needs --out")
    found = api.profile(
        arguments.files,
        arguments.base,
        levels=arguments.levels,
        benchmarks=arguments.benchmark,
        metric=arguments.metric,
        against_base=arguments.against_base,
        figures=False,
        out=arguments.out,
        wandb=arguments.wandb,
        **matrix_options(arguments),
        **{name: value for name, value in vars(arguments).items() if name in knobs and value},
    )
    if arguments.json:
        write_records(None, found.rows)
    else:
        print(found.text)
    if arguments.out:
        say(f"The table and the figures are in {arguments.out}.")


def _assess(argv: Sequence[str]) -> None:
    from tracegym.eval.delean import assess

    parser = Parser("delean assess", assess.__doc__)
    parser.add_argument("file", metavar="FILE", type=Path, help=_FILE_HELP)
    parser.option("levels", _LEVELS_HELP, type=Path, action="append")
    parser.option("seed", "the seed of the folds and the forest", type=whole, default=0)
    parser.option("json", "write JSON Lines", action="store_true")
    arguments = parser.read(argv)

    assessments = assess.assess(arguments.file, arguments.levels, arguments.seed)
    if arguments.json:
        write_records(None, assessments)
    else:
        print(assess.describe_assessments(assessments))
