"""What flows through training: a `Prompt` is drawn and rendered, and its judged `Completion`s make a `Group`."""

from collections.abc import Sequence
from dataclasses import dataclass

from tracegym.generators.stream import Example
from tracegym.rewards.step_credit import Mark
from tracegym.rewards.verdict import Verdict

_SAME_REWARD = 1e-7


@dataclass(frozen=True)
class Place:
    """Where in the curriculum a problem comes from."""

    task: int
    level: int
    label: str
    """Names the task and the level in the metrics."""


@dataclass(frozen=True)
class Prompt:
    """A live problem, and the tokens from which the model goes on."""

    place: Place
    example: Example
    tokens: list[int]
    prefill: list[int]
    """The start of the reply, where that is written for the model."""


@dataclass(frozen=True)
class Segment:
    """The tokens of one part of a reply, such as a step."""

    length: int
    mark: Mark


@dataclass(frozen=True)
class Completion:
    """One judged reply. It holds no live problem, so that processes can send it to each other."""

    problem_id: str
    place: Place
    prompt_text: str
    prompt_tokens: list[int]
    tokens: list[int]
    prefilled: int
    """How many of the first tokens were not sampled. They are context, and are not learned."""
    text: str
    truncated: bool
    """It reached the limit on its length."""
    stopped: bool
    """We ended it at its first bad step."""
    verdict: Verdict
    rewards: dict[str, float]
    """Before their weights."""
    segments: tuple[Segment, ...] = ()
    """They cover the tokens, in order, unless credit goes to whole replies."""
    log_probs: list[float] | None = None
    """vLLM's, for each token."""
    candidates: list[list[int]] | None = None
    """vLLM's, for each token."""

    @property
    def sampled(self) -> int:
        return len(self.tokens) - self.prefilled


@dataclass(frozen=True)
class Group:
    """The completions of one prompt."""

    completions: Sequence[Completion]
    weights: dict[str, float]
    """Of the rewards."""
    advantages: Sequence[float] = ()
    """One for each completion: its reward against the others', scaled as the run's options say."""
    token_advantages: Sequence[list[float]] = ()
    """What the loss gets."""

    def __post_init__(self) -> None:
        if len({completion.problem_id for completion in self.completions}) > 1:
            raise RuntimeError("a group holds replies to different problems, so its advantages would be wrong")

    @property
    def place(self) -> Place:
        return self.completions[0].place

    @property
    def is_helped(self) -> bool:
        return self.completions[0].prefilled > 0

    def rewards(self, *names: str) -> list[float]:
        """Each completion's weighted sum of the named rewards."""
        return [sum(self.weights[name] * each.rewards[name] for name in names) for each in self.completions]

    def has_signal(self, reward: str | None = None) -> bool:
        """Whether its completions differ in their total reward, or in the one named. If not, the group is *flat*."""
        rewards = self.rewards(reward) if reward else self.rewards(*self.weights)
        return max(rewards) - min(rewards) >= _SAME_REWARD
