"""What flows through training: a `Prompt` is drawn and rendered, and its judged `Completion`s make a `Group`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tracegym.generators.stream import Example
from tracegym.rewards.scores import NEED_PROOFS, PROOF_REWARDS
from tracegym.rewards.step_credit import Mark
from tracegym.rewards.verdict import Verdict

_SAME_REWARD = 1e-7
_NEARLY_FULL_REWARD = 0.9


def main_reward(weights: Mapping[str, float]) -> str:
    return max(weights, key=lambda name: weights[name])


@dataclass(frozen=True)
class Place:
    """Where in the curriculum a problem comes from."""

    task: int
    level: int | None
    """None for one of the warm start's levels, which stay in the mix."""
    label: str
    """Names the task and the level in the metrics."""
    taught: bool = False
    """The model was shown proofs of such problems, at least as large."""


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
    logged: dict[str, object] = field(default_factory=dict)
    """By column, what users' rewards logged about it."""
    corrected: bool = False
    """It is from the reference reply, and no model wrote it."""
    forced: range = range(0)
    """The places of the tokens that closed its thought at the budget. They too are context."""

    @property
    def sampled(self) -> int:
        return len(self.tokens) - self.prefilled - len(self.forced)

    def loss_mask(self) -> list[int]:
        return [int(place >= self.prefilled and place not in self.forced) for place in range(len(self.tokens))]


@dataclass(frozen=True)
class Group:
    """The completions of one prompt."""

    completions: Sequence[Completion]
    weights: dict[str, float]
    """Of the rewards."""
    number: int = 0
    """Of its problem, in the run."""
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

    @property
    def is_corrected(self) -> bool:
        return any(completion.corrected for completion in self.completions)

    @property
    def main_reward(self) -> str:
        return main_reward(self.weights)

    def solved(self) -> list[bool]:
        """Whether each completion is right, with a proof where the main reward asks for one."""
        needs_proof = self.main_reward in NEED_PROOFS
        return [each.verdict.proved if needs_proof else each.verdict.correct for each in self.completions]

    def succeeded(self) -> list[bool]:
        """Whether each completion did what the main reward is for."""
        if self.main_reward in PROOF_REWARDS:
            return self.solved()
        return [each.rewards[self.main_reward] > _NEARLY_FULL_REWARD for each in self.completions]

    def rewards(self, *names: str) -> list[float]:
        """Each completion's weighted sum of the named rewards."""
        return [sum(self.weights[name] * each.rewards[name] for name in names) for each in self.completions]

    def has_signal(self, reward: str | None = None) -> bool:
        """Whether its completions differ in their total reward, or in the one named. If not, the group is *flat*."""
        rewards = self.rewards(reward) if reward else self.rewards(*self.weights)
        return max(rewards) - min(rewards) >= _SAME_REWARD
