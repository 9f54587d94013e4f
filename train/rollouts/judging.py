"""From what a sampler wrote to completions with verdicts and rewards."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tracegym.core.chat import Message, conversation
from tracegym.generators.rows import COLUMNS, flat_row
from tracegym.models.renderer import Renderer
from tracegym.rewards.custom import CustomReward
from tracegym.rewards.scores import SCORES, JudgedReply, random_bit
from tracegym.rewards.verdict import judge, judge_stopped
from tracegym.train.rollouts.group import Completion, Prompt
from tracegym.train.rollouts.sampling import Request, Sample
from tracegym.train.rollouts.step_credit import Marker


@dataclass
class RewardLog:
    """What users' rewards log about one process's completions."""

    metrics: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    columns: defaultdict[str, list[object]] = field(default_factory=lambda: defaultdict(list))

    def keywords(self) -> dict[str, object]:
        return {
            "log_metric": lambda name, value: self.metrics[name].append(float(value)),
            "log_extra": lambda column, values: self.columns[column].extend(values),
        }

    def row(self, number: int) -> dict[str, object]:
        return {name: column[number] for name, column in self.columns.items() if number < len(column)}


@dataclass(frozen=True)
class Judge:
    renderer: Renderer
    weights: dict[str, float] = field(default_factory=dict)
    """Of the rewards, by name."""
    custom_rewards: Sequence[CustomReward] = ()
    marks_steps: bool = False
    early_stop: bool = False
    steps_only: bool = False
    table_columns: Sequence[str] = ()
    """Those of all the run's tables. Users' rewards get each in every batch, with None where a row lacks it."""

    def request(self, prompt: Prompt) -> Request:
        """It tells a sampler where the rest of a reply would be thrown away."""
        example = prompt.example
        marker = Marker(example, self.renderer, self.steps_only)

        # A reply that is stopped at its first bad step is often the reference reply up to there.
        has_a_draft = self.early_stop and not self.renderer.thinks
        reference = self.renderer.render(example.prompt, example.reference_reply()).reply if has_a_draft else []

        def may_end(sampled: list[int]) -> bool:
            if self.renderer.ended(sampled):
                return True
            if not (self.early_stop and marker.is_worth_a_look(sampled)):
                return False
            tokens = prompt.prefill + sampled
            return tokens != reference[: len(tokens)] and marker.has_gone_wrong(tokens)

        stop = may_end if self.early_stop or self.renderer.stop_text else None
        return Request(prompt.tokens + prompt.prefill, stop, draft=reference[len(prompt.prefill) :])

    def judge(
        self, prompts: Sequence[Prompt], samples: Sequence[Sample], step: int, **for_rewards: object
    ) -> list[Completion]:
        """`for_rewards` are further keywords for users' rewards."""
        completions = [
            self._completion(prompt, sample, random_bit(prompt.example.id, step, row))
            for row, (prompt, sample) in enumerate(zip(prompts, samples, strict=True))
        ]
        if not self.custom_rewards:
            return completions
        offered = _columns(prompts, completions, self.table_columns) | for_rewards
        scores = {reward.name: reward.score(offered) for reward in self.custom_rewards}
        return [
            replace(completion, rewards=completion.rewards | {name: column[row] for name, column in scores.items()})
            for row, completion in enumerate(completions)
        ]

    def _completion(self, prompt: Prompt, sample: Sample, bit: bool) -> Completion:
        example = prompt.example
        marker = Marker(example, self.renderer, self.steps_only)
        tokens = self.renderer.up_to_end(prompt.prefill + sample.tokens)
        # A sampler that cannot stop has its reply cut here, so that every sampler trains alike.
        stop = marker.stopping_point(tokens) if self.early_stop else None
        tokens = tokens[:stop]
        text = self.renderer.text(tokens)
        truncated = stop is None and not self.renderer.ended(tokens)
        if stop is None:
            finish_reason = "length" if truncated else "stop"
            judgement = judge(example.problem, text, finish_reason=finish_reason, reply=example.reply)
        else:
            judgement = judge_stopped(example.problem, marker.steps_so_far(tokens))
        judged = JudgedReply(example.problem, judgement.verdict, len(tokens), bit)
        prefilled = len(prompt.prefill)
        kept = len(tokens) - prefilled
        return Completion(
            problem_id=example.id,
            place=prompt.place,
            prompt_text=example.prompt,
            prompt_tokens=prompt.tokens,
            tokens=tokens,
            prefilled=prefilled,
            text=text,
            truncated=truncated,
            stopped=stop is not None,
            verdict=judgement.verdict,
            rewards={name: SCORES[name](judged) for name in self.weights if name in SCORES},
            segments=marker.segments(tokens, judgement) if self.marks_steps else (),
            log_probs=sample.log_probs and [0.0] * prefilled + sample.log_probs[:kept],
            candidates=sample.candidates and [[token] for token in prompt.prefill] + sample.candidates[:kept],
            forced=range(prefilled + sample.forced.start, prefilled + min(sample.forced.stop, kept)),
        )


def _columns(prompts: Sequence[Prompt], completions: Sequence[Completion], of_tables: Sequence[str]) -> dict[str, Any]:
    """As TRL would give them for a table, or for a data set that `to_dataset` made, and the verdicts."""
    rows = [{**flat_row(prompt.example.record()), **prompt.example.table_row()} for prompt in prompts]
    return {name: [row.get(name) for row in rows] for name in (*COLUMNS, *of_tables) if name != "prompt"} | {
        "prompts": [conversation(prompt.example.prompt) for prompt in prompts],
        "completions": [[Message(role="assistant", content=completion.text)] for completion in completions],
        "completion_ids": [list(completion.tokens) for completion in completions],
        "verdicts": [completion.verdict for completion in completions],
    }
