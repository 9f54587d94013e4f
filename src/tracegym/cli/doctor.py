"""Check this machine before a long run: take a tiny random model through every path that is installed.

It prints a line for each check, and ends with status 1 if any failed. Without --config it needs no network.
"""

import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from tracegym.core.errors import located, require, say
from tracegym.core.flags import Parser
from tracegym.core.settings import read_settings
from tracegym.doctor.bench import Bench
from tracegym.doctor.examine import Examiner


def main(argv: Sequence[str]) -> int:
    parser = Parser("doctor", __doc__)
    parser.option("config", "a training config, whose architecture, chat template and precision are used")
    arguments = parser.read(argv)
    require("train", "torch", "trl", "peft")
    recipe = read_settings(arguments.config) if arguments.config else {}
    with redirect_stdout(sys.stderr):  # Some libraries print as they are imported.
        from tracegym.doctor.checks import CHECKS
        from tracegym.train.config import load_config

    if recipe:
        with located(arguments.config):
            load_config({"output_dir": "unused"} | recipe)
    bench = Bench(Path(tempfile.mkdtemp(prefix="tracegym-doctor-")), recipe)
    log = bench.folder / "doctor.log"
    outcomes: Counter[str] = Counter()
    with Examiner(log) as examiner:
        for finding in examiner.examine(CHECKS, bench):
            print(finding, flush=True)
            outcomes[finding.outcome] += 1
    summary = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
    if outcomes["failed"]:
        say(f"{summary}. The details are in {log}.")
        return 1
    shutil.rmtree(bench.folder)
    say(f"{summary}.")
    return 0
