"""Train and evaluate every cell of a grid, then report. Submitting again does only what is missing or failed.

  tracegym sweep CONFIG [--site FILE] [--out DIR] [--dry-run [--offline]] [--local] [--part K/N | --part NAME ...]
  tracegym sweep status DIR [--json]
  tracegym sweep cancel DIR
  tracegym sweep report DIR
  tracegym sweep merge DIR PART ...

Any key of the config can be given as a flag too, as in --train.max_steps 500.
"""

from collections.abc import Sequence
from pathlib import Path

from tracegym.cli.main import main as run_command
from tracegym.core.errors import require, say
from tracegym.core.field_help import describe_fields
from tracegym.core.files import write_records
from tracegym.core.flags import Parser
from tracegym.slurm.dispatch import dispatch
from tracegym.slurm.site import Site
from tracegym.slurm.watch import cancel, current_statuses, refuse_live_jobs
from tracegym.sweep.grid import Sweep
from tracegym.sweep.state import read_state
from tracegym.sweep.status import status_table


def main(argv: Sequence[str]) -> int | None:
    subcommands = {"status": _status, "cancel": _cancel, "report": _report, "merge": _merge}
    if argv and argv[0] in subcommands:
        return subcommands[argv[0]](argv[1:])
    return _start(argv)


def _start(argv: Sequence[str]) -> int:
    keys = f"keys of the config:\n{describe_fields(Sweep)}\n\nkeys of the site file:\n{describe_fields(Site)}"
    parser = Parser("sweep", __doc__, keys)
    parser.add_argument("config", metavar="CONFIG")
    parser.option("out", "the sweep's folder (default: runs/sweeps/NAME)", type=Path)
    parser.option(
        "dry-run", "check all, estimate the work and write the scripts, but submit nothing", action="store_true"
    )
    parser.option("offline", "with --dry-run: leave out all that needs a tokenizer or a download", action="store_true")
    parser.option("local", "run on this machine; the default where there is no sbatch", action="store_true")
    parser.option("part", "do only one share of the cells, such as 2/3, or those named, such as 'sft-*'", nargs="+")
    arguments, flags = parser.read_with_knobs(argv)
    succeeded = dispatch(
        arguments.config,
        flags,
        arguments.out,
        run_command,
        dry_run=arguments.dry_run,
        local=arguments.local,
        offline=arguments.offline,
        part=arguments.part or (),
    )
    return 0 if succeeded else 1


def _status(argv: Sequence[str]) -> None:
    parser = _folder_parser("status", "Show where each cell stands.")
    parser.option("json", "write JSON Lines", action="store_true")
    arguments = parser.read(argv)
    rows = current_statuses(read_state(arguments.folder))
    if arguments.json:
        write_records(None, rows)
    else:
        print(status_table(rows))


def _cancel(argv: Sequence[str]) -> None:
    arguments = _folder_parser("cancel", "Cancel this sweep's jobs.").read(argv)
    count = cancel(read_state(arguments.folder))
    say(f"Cancelled {count} jobs. Submitting again resumes them.")


def _report(argv: Sequence[str]) -> None:
    arguments = _folder_parser("report", "Report on what has finished.").read(argv)
    state = read_state(arguments.folder)
    require("eval", "scipy", "matplotlib")
    from tracegym.sweep.report import report

    report(state)


def _merge(argv: Sequence[str]) -> None:
    parser = _folder_parser("merge", "Copy in what other folders of the same sweep have done, and report on it all.")
    parser.add_argument("parts", metavar="PART", type=Path, nargs="+", help="such a folder, which is left as it is")
    arguments = parser.read(argv)
    state = read_state(arguments.folder)
    require("eval", "scipy", "matplotlib")
    from tracegym.sweep.merge import merge
    from tracegym.sweep.report import report

    refuse_live_jobs(state)
    merge(state, [read_state(part) for part in arguments.parts])
    report(state)


def _folder_parser(subcommand: str, purpose: str) -> Parser:
    parser = Parser(f"sweep {subcommand}", purpose)
    parser.add_argument("folder", metavar="DIR", type=Path, help="the sweep's folder")
    return parser
