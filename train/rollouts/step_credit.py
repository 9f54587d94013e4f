"""Credit for each step, in tokens: carry the verifier's marks and their advantages from a reply's text to them."""

import statistics
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from tracegym.generators.stream import Example
from tracegym.models.renderer import Renderer
from tracegym.replies.registry import reply_format
from tracegym.replies.reply import Reply
from tracegym.rewards.step_credit import Part, has_bad_step, mark_reply, step_advantages
from tracegym.rewards.verdict import Judgement
from tracegym.train.rollouts.group import Group, Segment

STEP_REWARD = "trace_validity"
_SHORT_REPLY = 256
_LOOKS_IN_A_DOUBLING = 16
_ENDS_OF_STEPS = frozenset("\n}]")
_STEPS_OF_PROSE = 4
"""Under `steps_only`, how many of the reference's longest steps a reply may go without one."""


def credit_by_step(group: Group) -> list[list[float]]:
    """Each step's tokens get that step's advantage. Any other reward adds its advantage to all of a reply's tokens."""
    completions = group.completions
    marks = [[segment.mark for segment in completion.segments] for completion in completions]
    by_step = step_advantages(marks, _centred([completion.rewards[STEP_REWARD] for completion in completions]))
    by_reply = _centred(group.rewards(*(name for name in group.weights if name != STEP_REWARD)))
    credit = []
    for completion, of_steps, of_reply in zip(completions, by_step, by_reply, strict=True):
        of_tokens: list[float] = []
        for segment, of_step in zip(completion.segments, of_steps, strict=True):
            of_tokens += [group.weights[STEP_REWARD] * of_step + of_reply] * segment.length
        credit.append(of_tokens)
    return credit


def _centred(rewards: Sequence[float]) -> list[float]:
    mean = statistics.mean(rewards)  # This one is exact, so equal rewards give exactly 0.
    return [reward - mean for reward in rewards]


@dataclass(frozen=True)
class Marker:
    """Reads replies to one problem, and finds where they can be stopped."""

    example: Example
    renderer: Renderer
    steps_only: bool = False

    def segments(self, tokens: Sequence[int], judgement: Judgement) -> tuple[Segment, ...]:
        """A token goes with the part in which it ends, except that a bad step keeps every token that touches it."""
        text = self.renderer.text(tokens)
        parsed = judgement.reply if judgement.reply.steps else self._so_far(text, or_else=judgement.reply)
        cut_off = not self.renderer.ended(tokens)
        parts = mark_reply(self.example.problem, text, parsed, proved=judgement.verdict.proved, cut_off=cut_off)
        offsets = self.renderer.offsets(tokens)
        segments = []
        taken = 0
        for part in parts[:-1]:
            first = taken
            while taken < len(offsets) and _belongs(offsets[taken], part):
                taken += 1
            segments.append(Segment(taken - first, part.mark))
        return (*segments, Segment(len(tokens) - taken, parts[-1].mark))

    def is_worth_a_look(self, tokens: Sequence[int]) -> bool:
        """A look reads the whole reply. So a long one gets ever fewer, which keeps their sum linear in its length.

        A short one is looked at wherever a step may have ended. What is sampled past a bad step is cut off later.
        """
        if len(tokens) > _SHORT_REPLY:
            return len(tokens) % ((1 << len(tokens).bit_length() - 1) // _LOOKS_IN_A_DOUBLING) == 0
        return not _ENDS_OF_STEPS.isdisjoint(self.renderer.tokenizer.decode(list(tokens[-2:])))

    def has_gone_wrong(self, tokens: Sequence[int]) -> bool:
        """Whether the start of a reply holds a whole step that is bad, or more prose than it may."""
        text = self.renderer.text(tokens)
        so_far = self._parsed(text)
        rambles = self.steps_only and _longest_gap(text, so_far) > self._most_prose
        return rambles or has_bad_step(self.example.problem, so_far.steps)

    def stopping_point(self, tokens: Sequence[int]) -> int | None:
        """The number of tokens at which the reply has gone wrong, if that is before its end token."""
        length = len(tokens) - 1 if self.renderer.ended(tokens) else len(tokens)
        if not self.has_gone_wrong(tokens[:length]):
            return None
        return bisect_left(range(length), True, key=lambda count: self.has_gone_wrong(tokens[:count]))

    def steps_so_far(self, tokens: Sequence[int]) -> Reply:
        return self._parsed(self.renderer.text(tokens))

    def _parsed(self, text: str) -> Reply:
        return reply_format(self.example.reply).parse_unfinished(self.example.problem, text)

    @cached_property
    def _most_prose(self) -> int:
        reference = self.example.reference_reply()
        return _STEPS_OF_PROSE * _longest_gap(reference, self._parsed(reference))

    def _so_far(self, text: str, or_else: Reply) -> Reply:
        """A JSON reply that has no answer gives no steps to a verdict, though it may have some to mark."""
        parsed = self._parsed(text)
        return parsed if parsed.steps else or_else


def _longest_gap(text: str, parsed: Reply) -> int:
    """The most characters in which no step ends."""
    ends = [span.end for span in parsed.spans.steps]
    return max(after - before for before, after in pairwise([0, *ends, len(text)]))


def _belongs(offsets: tuple[int, int], part: Part) -> bool:
    """The end token has no width. It goes with the last part, unless it is what broke off a bad step."""
    start, end = offsets
    if part.mark == "bad":
        return start < part.end or (start == end == part.end)
    return start < part.end and end <= part.end
