"""The commands that make results: `eval`, `grade`, `regrade`, `import` and `archive`."""

import sys
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from tracegym import api
from tracegym.core.errors import UserError, located, require, say
from tracegym.core.field_help import describe_fields
from tracegym.core.flags import Parser, read_values
from tracegym.core.options import build, convert
from tracegym.core.runs import Settings

_EVAL_HELP = """usage: tracegym eval [RUN ...] [--config FILE] [--dry-run [--site FILE]] [--OPTION VALUE ...]

Evaluate a model, and the adapters of any runs, then compare them. Run it again to resume or to regrade.

  tracegym eval runs/a runs/b --benchmarks tracebench gsm8k '{task: dfa, length: 40}' --limit 200
  tracegym eval --model NAME --base_url https://HOST/v1 --benchmarks tracebench --max_tokens 8192

--dry-run makes every check and estimates the work, for this machine or for the GPU in a sweep's --site file.

The options are also the keys of the config:
"""


def evaluate(argv: Sequence[str]) -> None:
    from tracegym.eval.config import EvalConfig

    if not argv or {"-h", "--help"} & set(argv):
        print(_EVAL_HELP + describe_fields(EvalConfig))
        return
    runs = list(takewhile(lambda word: not word.startswith("--"), argv))
    values = read_values(argv[len(runs) :])
    site = values.pop("site", None)
    with located("dry_run"):
        is_dry = convert(values.pop("dry_run", False), bool)
    if is_dry:
        _dry_run(values | ({"runs": runs} if runs else {}), site and str(site))
        return
    if site:
        raise UserError("--site is for --dry-run; to evaluate on a cluster, use a sweep")
    results = api.evaluate(runs, values)
    say(f"The results are in {results.files[0].parent}.")


def _dry_run(values: Settings, site_file: str | None) -> None:
    from tracegym.eval.config import EvalConfig
    from tracegym.slurm.site import read_site

    config = build(EvalConfig, values)
    site = read_site(site_file).for_evaluation(config.tensor_parallel_size)
    require("eval", "scipy", "matplotlib")
    from tracegym.models.devices import gpu
    from tracegym.planning.dry_evaluation import describe_evaluation
    from tracegym.planning.work import Machine

    device = gpu() if config.base_url else site.device(here=True)  # Nothing is assumed of an endpoint's.
    print("\n".join(describe_evaluation(config, Machine(device, site.eval_rate))), flush=True)
    say("The evaluation is sound. No model was loaded or asked, and nothing was written.")


def grade(argv: Sequence[str]) -> None:
    from tracegym.eval.grade import grade_file
    from tracegym.eval.graders.registry import GRADERS

    parser = Parser("grade", "Judge replies to a public benchmark, and write one verdict for each.")
    parser.add_argument("benchmark", metavar="BENCHMARK", help=", ".join(GRADERS))
    parser.add_argument(
        "file", metavar="FILE", help="JSON Lines or CSV with `target` and `response`, or - for standard input"
    )
    parser.option("out", "a file to write, instead of standard output")
    parser.option(
        "opened-thinking", "the chat template opened the thinking, so each reply must close it", action="store_true"
    )
    arguments = parser.read(argv)
    totals = grade_file(arguments.benchmark, arguments.file, arguments.out, opened_thinking=arguments.opened_thinking)
    print(totals, file=sys.stderr)


def regrade(argv: Sequence[str]) -> None:
    parser = Parser("regrade", "Grade the replies in results files again, in place. No model is loaded or asked.")
    parser.add_argument("files", metavar="FILE", type=Path, nargs="+", help="results files that `eval` wrote")
    files = parser.read(argv).files
    require("eval", "scipy")
    from tracegym.eval.regrade import regrade_file

    for file in files:
        say(f"{file}: {regrade_file(file)}")
    say("Reports that were made from these files are not changed; make them again.")


def import_logs(argv: Sequence[str]) -> None:
    parser = Parser("import", "Add lm-evaluation-harness's per-sample logs to a model's results, as further columns.")
    parser.add_argument(
        "results", metavar="RESULTS", type=Path, help="the model's results file, which need not exist yet"
    )
    parser.add_argument("logs", metavar="LOG", type=Path, nargs="+", help="the logs, or the harness's output folder")
    parser.option("metric", "any that has a number for each sample (default: exact_match, acc, or else the first)")
    arguments = parser.read(argv)
    require("eval", "scipy")
    from tracegym.eval import harness_logs

    columns = harness_logs.import_logs(arguments.results, arguments.logs, arguments.metric)
    say(f"Added {', '.join(columns)} to {arguments.results}.")


def archive(argv: Sequence[str]) -> None:
    from tracegym.eval.archive import archive_results

    parser = Parser("archive", "Copy results and their checkpoints', gzipped and without questions or replies.")
    parser.add_argument("files", metavar="FILE", type=Path, nargs="+", help="the results of one model each")
    parser.option("out", "the folder for the copies", type=Path, required=True)
    arguments = parser.read(argv)
    archive_results(arguments.files, arguments.out)
    say(f"The copies are in {arguments.out}.")
