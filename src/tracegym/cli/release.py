"""Write a run's adapter as a standard PEFT folder with a model card, and check that it reloads as the run left it."""

from collections.abc import Sequence
from pathlib import Path

from tracegym.core.errors import require
from tracegym.core.flags import Parser, whole
from tracegym.release.source import ReleaseOptions
from tracegym.release.upload import Destinations
from tracegym.sweep.release import release_folder


def main(argv: Sequence[str]) -> int:
    parser = Parser("release", __doc__)
    parser.add_argument("run", metavar="RUN", type=Path, help="a run folder, or a sweep's folder for all of its runs")
    parser.option("out", "the folder to write (default: release/ in RUN)", type=Path)
    parser.option("checkpoint", "the step to release, instead of the last", type=whole)
    parser.option("results", "the folder of its evaluation, if that is not in or beside RUN", type=Path)
    parser.option("base-model", "the Hub id to name, for a base model that was read from a folder")
    parser.option("merged", "also write the base model with the adapter merged in", action="store_true")
    parser.option("failed", "release a run that has failed, too", action="store_true")
    parser.option("wandb", "log the folder as a W&B artifact", action="store_true")
    parser.option("push", "upload the folder to this Hub repository, which is made private", metavar="REPO")
    parser.option("public", "make that repository public", action="store_true")
    arguments = parser.read(argv)
    if arguments.public and not arguments.push:
        parser.error("--public needs --push")
    require("train", "torch", "peft")

    options = ReleaseOptions(
        checkpoint=arguments.checkpoint,
        results=arguments.results,
        base_model=arguments.base_model,
        merged=arguments.merged,
        failed=arguments.failed,
    )
    destinations = Destinations(wandb=arguments.wandb, hub_repository=arguments.push, public=arguments.public)
    left_out = release_folder(arguments.run, arguments.out, options, destinations)
    return 1 if left_out else 0
