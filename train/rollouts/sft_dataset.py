"""What supervised training teaches: prompts from the training stream, each with a reply."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Self

from tracegym.core.options import build, non_defaults
from tracegym.core.progress import progress
from tracegym.core.runs import Settings
from tracegym.generators.stream import Example
from tracegym.models.renderer import Rendered, Renderer
from tracegym.train.rollouts.curriculum import Curriculum, CurriculumOptions
from tracegym.train.rollouts.ladders import Ladder, read_ladders

Target = Literal["proofs", "format", "own"]

_FAR = 10**12  # A warm start begins far down the stream, so that GRPO does not begin on problems it was shown.


@dataclass(frozen=True)
class Problems:
    """An endless sequence. An example is made only when it is asked for."""

    ladders: Sequence[Ladder]
    seed: int
    first: int = _FAR
    """The number of the first problem."""
    options: CurriculumOptions = field(default_factory=CurriculumOptions)
    per_step: int = 1
    """It tells a schedule how far training has come."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        options = build(CurriculumOptions, settings["options"])
        ladders = read_ladders(settings["ladders"])
        return cls(ladders, settings["seed"], settings["first"], options, settings["per_step"])

    def settings(self) -> Settings:
        """From which another process makes the same problems."""
        spelt = {"ladders": [ladder.settings() for ladder in self.ladders], "options": non_defaults(self.options)}
        return spelt | {"seed": self.seed, "first": self.first, "per_step": self.per_step}

    @cached_property
    def _curriculum(self) -> Curriculum:
        return Curriculum(self.ladders, self.options, self.seed)

    def example(self, index: int) -> Example:
        return self._curriculum.draw(self.first + index, step=index // self.per_step)[1]

    def unrelated(self, index: int) -> Example:
        """Another at the same level."""
        place, _ = self._curriculum.draw(self.first + index, step=index // self.per_step)
        return self._curriculum.problem_at(place, self.first + index + _FAR)

    def question_keys(self, count: int) -> set[str]:
        """Of the first examples."""
        indices = progress(range(count), desc="listing the questions", unit=" problems", delay=2, leave=False)
        return {key for index in indices for key in self.example(index).question_keys()}


@dataclass(frozen=True)
class SftDataset:
    problems: Problems
    renderer: Renderer
    target: Target = "proofs"
    own: Sequence[Rendered] = ()
    """What `target: own` teaches at each place."""

    def __getitem__(self, index: int) -> Rendered:
        if self.target == "own":
            return self.own[index]
        asked = self.problems.example(index)
        answered = self.problems.unrelated(index) if self.target == "format" else asked
        return self.renderer.demonstration(asked.prompt, answered.reference_reply())
