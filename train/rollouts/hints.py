"""Help where whole groups fail: some groups start from the first steps of the reference proof."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from tracegym.core.options import check_fields, knob
from tracegym.generators.mixture import choose
from tracegym.generators.stream import Example
from tracegym.models.renderer import Renderer
from tracegym.replies.registry import reply_format
from tracegym.rewards.step_credit import end_of_step
from tracegym.train.rollouts.group import Place

_FIRST_REVEALED = 0.5
_LEAST_NEED = 0.05  # Below this, help is withdrawn altogether.


@dataclass(frozen=True)
class HintOptions:
    """Starting some replies from a part of the reference proof."""

    share: float = knob(0.5, "the share of groups that are helped at a level where all others fail", low=0.01, high=0.9)
    rate: float = knob(0.1, "how far one group's outcome moves the help, from 0 to 1", low=0.001, high=1)

    def __post_init__(self) -> None:
        check_fields(self)


class Help(TypedDict):
    """One level's state."""

    need: float
    """A running mean of how often every reply of an unhelped group fails."""
    revealed: float
    """The share of a proof's steps that a helped group is given."""


class Hints:
    def __init__(self, options: HintOptions, renderer: Renderer, seed: int) -> None:
        self._options = options
        self._renderer = renderer
        self._seed = seed
        self.levels: dict[str, Help] = {}
        """Those that have been seen, by their labels."""

    def prefill(self, number: int, place: Place, example: Example) -> list[int]:
        """The tokens that the replies to the run's problem of this number are given. Mostly there are none."""
        level = self._level(place)
        if level["need"] < _LEAST_NEED:
            return []
        chance = self._options.share * level["need"]
        if choose([chance, 1 - chance], self._seed, "hint", number) == 1:
            return []
        return _first_steps(self._renderer, example, level["revealed"])

    def observe(self, place: Place, solved: Sequence[bool], *, helped: bool) -> None:
        """More is revealed while helped groups still fail, and less once most of their replies succeed."""
        level = self._level(place)
        rate = self._options.rate
        if not helped:
            level["need"] += rate * (float(not any(solved)) - level["need"])
        elif not any(solved):
            level["revealed"] = min(level["revealed"] + rate, 1.0)
        elif sum(solved) > len(solved) / 2:
            level["revealed"] = max(level["revealed"] - rate, 0.0)

    def _level(self, place: Place) -> Help:
        return self.levels.setdefault(place.label, Help(need=0.0, revealed=_FIRST_REVEALED))


def _first_steps(renderer: Renderer, example: Example, share: float) -> list[int]:
    """At least one step, and never the last. The cut is between the whole reply's tokens, where a model would be."""
    shown = renderer.demonstration(example.prompt, example.reference_reply())
    text = renderer.text(shown.reply)
    spans = reply_format(example.reply).parse(example.problem, text).spans.steps
    if len(spans) < 2:
        return []
    count = min(max(round(share * len(spans)), 1), len(spans) - 1)
    limit = end_of_step(text, spans[count - 1])
    ends = [end for _, end in renderer.offsets(shown.reply)]
    return [token for token, end in zip(shown.reply, ends, strict=True) if end <= limit]
