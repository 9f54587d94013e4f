"""Where a whole group fails, the reference reply takes the place of one of its replies.

Equal replies have no advantage, so a step that every reply gets wrong would otherwise never be unlearned.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from tracegym.replies.registry import reply_format
from tracegym.rewards.scores import NEED_PROOFS
from tracegym.train.rollouts.group import Completion, Group, Prompt
from tracegym.train.rollouts.judging import Judge
from tracegym.train.rollouts.options import Scope
from tracegym.train.rollouts.sampling import Sample


@dataclass(frozen=True)
class Corrections:
    scope: Scope
    judge: Judge
    max_tokens: int

    def are_due(self, group: Group) -> bool:
        """Replies that were only cut off have not failed at a step."""
        in_scope = self.scope == "all" or (self.scope == "taught" and group.place.taught)
        return in_scope and not any(group.solved()) and not all(each.truncated for each in group.completions)

    def corrected(self, group: Group, prompt: Prompt) -> Group:
        """The reply that got least far makes room. Every process comes to the same group."""
        if not reply_format(prompt.example.reply).has_steps:
            return group
        completions = list(group.completions)
        whole = self._reference(group, prompt)
        reference = _up_to_the_failure(whole, completions) if self.judge.marks_steps else whole
        if not reference or not len(prompt.prefill) < len(reference.tokens) <= self.max_tokens:
            return group
        worst = min(completions, key=lambda each: (_good_moves(each), each.verdict.trace_credit, not each.truncated))
        completions[completions.index(worst)] = _as_if_sampled(reference, group.completions)
        return replace(group, completions=completions)

    def _reference(self, group: Group, prompt: Prompt) -> Completion:
        """It earns a proof's rewards. Of any other it gets the group's mean, so that those push it neither way."""
        renderer = self.judge.renderer
        shown = renderer.demonstration(prompt.example.prompt, prompt.example.reference_reply()).reply
        end = next((count for count in range(len(shown)) if renderer.ended(shown[:count])), len(shown))
        of_proofs = {name: weight for name, weight in group.weights.items() if name in NEED_PROOFS}
        judge = Judge(renderer, of_proofs, marks_steps=self.judge.marks_steps)
        [reference] = judge.judge([prompt], [Sample(shown[len(prompt.prefill) : end])], step=0)
        means = {name: fmean(each.rewards[name] for each in group.completions) for name in group.weights}
        return replace(reference, rewards=means | reference.rewards, corrected=True)


def _good_moves(completion: Completion) -> int:
    return sum(segment.mark == "good" for segment in completion.segments)


def _up_to_the_failure(reference: Completion, completions: Sequence[Completion]) -> Completion | None:
    """As far as the step that no reply got past, and with it. None if no reply went wrong there."""
    furthest = max(map(_good_moves, completions))
    marks_there = {segment.mark for each in completions if _good_moves(each) == furthest for segment in each.segments}
    if "bad" not in marks_there:
        return None
    good = [count for count, segment in enumerate(reference.segments, 1) if segment.mark == "good"]
    segments = reference.segments[: good[furthest]] if furthest < len(good) else reference.segments
    return replace(reference, segments=segments, tokens=reference.tokens[: sum(each.length for each in segments)])


def _as_if_sampled(reference: Completion, sampled: Sequence[Completion]) -> Completion:
    """With what vLLM gives. A token that has no log-probability gets an importance ratio of 1.

    Under top-p or top-k, each token competes with those that vLLM chose from after the same start.
    """
    if not sampled[0].log_probs:
        return reference
    reference = replace(reference, log_probs=[math.nan] * len(reference.tokens))
    if not sampled[0].candidates:
        return reference
    candidates = [{token} for token in reference.tokens]
    for each in sampled:
        for rivals, token, own, offered in zip(
            candidates, reference.tokens, each.tokens, each.candidates or (), strict=False
        ):
            rivals.update(offered)
            if own != token:
                break
    return replace(reference, candidates=list(map(sorted, candidates)))
