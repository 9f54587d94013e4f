"""Write problems as JSON Lines, or as Parquet if --out ends in .parquet.

  tracegym generate interval --difficulty 80 --hops 4 --count 1000
  tracegym generate tracebench --seed 1 --out tracebench.jsonl
  tracegym generate interval,dfa --count 1000 --out mix.parquet
  tracegym generate mix.yaml --count inf

TASK is a family, several of them, or a YAML file whose `tasks` lists them with weights and knobs.
"""

import math
from collections.abc import Sequence

from tracegym.core.field_help import describe_fields
from tracegym.core.flags import Parser, whole
from tracegym.generators.generate import DEFAULT_COUNT, LAYOUTS, TRACEBENCH, Selection, generate
from tracegym.generators.registry import task_class
from tracegym.generators.stream import SPLITS


def count(text: str) -> float:
    return math.inf if text == "inf" else whole(text)


def main(argv: Sequence[str]) -> None:
    parser = Parser("generate", __doc__, _knob_help(argv))
    parser.add_argument("task", metavar="TASK")
    parser.option("count", f"problems to write, or inf (default: {DEFAULT_COUNT})", type=count)
    parser.option("seed", "the stream's seed", type=int, default=0)
    parser.option("start", "the number of the first problem", type=whole, default=0)
    parser.option("split", "no problem is in two splits (default: train)", choices=SPLITS)
    parser.option("distinct", "interval: skip each graph that is isomorphic to an earlier one", action="store_true")
    parser.option("out", "a file to write, instead of standard output")
    parser.option(
        "layout", "of the rows of a Parquet file: ours, or the verl trainer's", choices=LAYOUTS, default="flat"
    )
    arguments, knobs = parser.read_with_knobs(argv)
    selection = Selection(
        source=arguments.task,
        knobs=knobs,
        seed=arguments.seed,
        split=arguments.split,
        start=arguments.start,
        count=arguments.count,
        distinct=arguments.distinct,
    )
    generate(selection, arguments.out, arguments.layout)


def _knob_help(argv: Sequence[str]) -> str:
    """The end of the help text, which lists the knobs of the task that comes first on the command line."""
    wants_help = "-h" in argv or "--help" in argv
    if not wants_help or argv[0].startswith("-"):
        return "`tracegym tasks` lists the knobs."
    if argv[0] == TRACEBENCH:
        from tracegym.generators.interval.tracebench import Layout

        return f"knobs, beside those of the paper's sampler:\n{describe_fields(Layout)}"
    return f"knobs:\n{describe_fields(task_class(argv[0]))}"
