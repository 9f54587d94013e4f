"""What supervised training teaches: prompts from the training stream, each with a reference reply."""

from collections.abc import Sequence
from typing import Literal

from tracegym.core.progress import progress
from tracegym.models.renderer import Rendered, Renderer
from tracegym.train.rollouts.curriculum import Curriculum, CurriculumOptions
from tracegym.train.rollouts.ladders import Ladder

_FAR = 10**12  # A warm start begins far down the stream, so that GRPO does not begin on problems it was shown.


class SftDataset:
    """An endless sequence. An example is made only when it is asked for."""

    def __init__(
        self,
        ladders: Sequence[Ladder],
        renderer: Renderer,
        target: Literal["proofs", "format"],
        seed: int,
        *,
        first: int = _FAR,
        curriculum: CurriculumOptions | None = None,
        per_step: int = 1,
    ) -> None:
        """`first` is the number of the first problem. `per_step` tells a schedule how far training has come."""
        self.curriculum = Curriculum(ladders, curriculum or CurriculumOptions(), seed)
        self.renderer = renderer
        self._target = target
        self._first = first
        self._per_step = per_step

    def question_keys(self, count: int) -> set[str]:
        """Of its first examples."""
        indices = progress(range(count), desc="listing the questions", unit=" problems", delay=2, leave=False)
        drawn = (self.curriculum.draw(self._first + index, step=index // self._per_step) for index in indices)
        return {key for _, example in drawn for key in example.question_keys()}

    def __getitem__(self, index: int) -> Rendered:
        number = self._first + index
        place, asked = self.curriculum.draw(number, step=index // self._per_step)
        # To teach the format alone, the reply is that of an unrelated problem at the same level.
        answered = self.curriculum.problem_at(place, number + _FAR) if self._target == "format" else asked
        return self.renderer.demonstration(asked.prompt, answered.reference_reply())
