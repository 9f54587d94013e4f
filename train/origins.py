"""Record in a run's folder what it comes from: its base model, the weights that it begins with, and its questions."""

from collections.abc import Set
from contextlib import suppress

from tracegym.core.errors import UserError
from tracegym.core.runs import RunFolder
from tracegym.models.weights import TrainedWeights
from tracegym.train.config import Config


def note_base(config: Config, folder: RunFolder) -> None:
    base = config.base
    folder.note(base_model=base.name, base_revision=base.revision, base_sha256=base.sha256)


def note_origins(
    config: Config, folder: RunFolder, warm_start: RunFolder | None, questions: Set[str] = frozenset()
) -> None:
    """`questions` are the keys of those that the run will be shown, if they are known already."""
    earlier = None
    if warm_start:
        _link_warm_start(folder, warm_start)
        earlier = warm_start
    elif config.start:
        trained, earlier = config.start.trained, config.start.run
        folder.note(start_from=folder.link_to(trained.path, trained.sha256))
        if earlier:
            _keep_if_a_checkpoint(trained, earlier)
    folder.add_questions({*questions, *(earlier.questions() if earlier else ())})


def _keep_if_a_checkpoint(trained: TrainedWeights, run: RunFolder) -> None:
    """That run would drop it, if it were trained further."""
    for step, checkpoint in run.checkpoints().items():
        if checkpoint == trained.path:
            with suppress(UserError):  # Then nobody can train it further from here either.
                trained.keep_in(run.kept_weights(step))


def _link_warm_start(folder: RunFolder, warm_start: RunFolder) -> None:
    sha256 = TrainedWeights.at(warm_start.adapter).sha256
    if folder.last_checkpoint() and folder.info()["warm_start"]["sha256"] != sha256:
        raise UserError(f"{folder.path} began from another warm start than the one now in {warm_start.path}")
    folder.note(warm_start=folder.link_to(warm_start.path, sha256))
