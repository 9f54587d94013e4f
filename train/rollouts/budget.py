"""A limit on thinking, for any sampler: a thought that is still open there is closed, and the model answers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from accelerate.utils import gather_object

from tracegym.models.renderer import Renderer
from tracegym.train.rollouts.sampling import Request, Sample, Sampler


@dataclass(frozen=True)
class _WithinBudget:
    sampler: Sampler
    renderer: Renderer
    budget: int
    max_tokens: int
    """Of the whole reply."""

    def __call__(self, requests: Sequence[Request], repeats: int = 1) -> list[Sample]:
        samples = self.sampler([request.or_until(self._is_due) for request in requests], repeats)
        closed = {
            row: self._closed(sample)
            for row, sample in enumerate(samples)
            if self._is_due(sample.tokens[: self.budget])
        }
        if not any(gather_object([bool(closed)])):
            return samples
        answering = [self._after(requests[row], thought.tokens) for row, thought in closed.items()]
        answers = self.sampler(answering or [Request(requests[0].tokens, stop=bool)])  # Every process must sample.
        for (row, thought), answer in zip(closed.items(), answers, strict=False):
            samples[row] = _joined(thought, answer, self.max_tokens - len(thought.tokens))
        return samples

    def _is_due(self, reply: list[int]) -> bool:
        return bool(self.renderer.closing_at_budget(reply, self.budget))

    def _closed(self, sample: Sample) -> Sample:
        """A sampler that cannot stop has its reply cut here."""
        budget = self.budget
        closing = self.renderer.closing_at_budget(sample.tokens[:budget], budget)
        return Sample(
            tokens=sample.tokens[:budget] + closing,
            log_probs=sample.log_probs and sample.log_probs[:budget] + [math.nan] * len(closing),
            candidates=sample.candidates and sample.candidates[:budget] + [[token] for token in closing],
            forced=range(budget, budget + len(closing)),
        )

    def _after(self, request: Request, thought: list[int]) -> Request:
        def stop(answer: list[int]) -> bool:
            is_full = len(thought) + len(answer) >= self.max_tokens
            return is_full or bool(request.stop and request.stop(thought + answer))

        return Request([*request.tokens, *thought], stop)


def _joined(thought: Sample, answer: Sample, room: int) -> Sample:
    return Sample(
        tokens=thought.tokens + answer.tokens[:room],
        log_probs=thought.log_probs and thought.log_probs + (answer.log_probs or [])[:room],
        candidates=thought.candidates and thought.candidates + (answer.candidates or [])[:room],
        forced=thought.forced,
    )


def within_budget(sampler: Sampler, renderer: Renderer, budget: int | None, max_tokens: int) -> Sampler:
    return _WithinBudget(sampler, renderer, budget, max_tokens) if budget else sampler
