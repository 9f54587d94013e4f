"""Record in a run's folder what it comes from: its base model, the weights that it begins with, and its questions."""

from tracegym.core.errors import UserError
from tracegym.core.progress import progress
from tracegym.core.runs import RunFolder
from tracegym.models.weights import TrainedWeights
from tracegym.train.config import Config
from tracegym.train.rollouts.curriculum import Curriculum


def note_origins(
    config: Config, folder: RunFolder, warm_start: RunFolder | None, curriculum: Curriculum, numbers: range
) -> None:
    """`numbers` are those of the problems that the run will draw."""
    base = config.base
    folder.note(base_model=base.name, base_revision=base.revision, base_sha256=base.sha256)
    earlier = None
    if warm_start:
        _link_warm_start(folder, warm_start)
        earlier = warm_start
    elif config.start:
        folder.note(start_from=folder.link_to(config.start.trained.path, config.start.trained.sha256))
        earlier = config.start.run
    questions = _question_keys(curriculum, numbers) | (earlier.questions() if earlier else set())
    if questions:
        folder.write_questions(questions)


def _link_warm_start(folder: RunFolder, warm_start: RunFolder) -> None:
    sha256 = TrainedWeights.at(warm_start.adapter).sha256
    if folder.last_checkpoint() and folder.info()["warm_start"]["sha256"] != sha256:
        raise UserError(f"{folder.path} began from another warm start than the one now in {warm_start.path}")
    folder.note(warm_start=folder.link_to(warm_start.path, sha256))


def _question_keys(curriculum: Curriculum, numbers: range) -> set[str]:
    if not any(ladder.levels[0].question_key(0, 0) for ladder in curriculum.ladders):
        return set()
    shown = progress(numbers, desc="listing the questions", unit=" problems", delay=2, leave=False)
    return {key for number in shown for key in curriculum.question_keys(number)}
