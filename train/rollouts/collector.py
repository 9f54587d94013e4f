"""The rollout loop: draw, render, sample, judge, gather whole groups from all processes, and give them advantages."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import NamedTuple, TypedDict

from accelerate import PartialState
from accelerate.utils import gather_object

from tracegym.rewards.scores import NEED_PROOFS
from tracegym.train.monitoring.health import Health, HealthState
from tracegym.train.monitoring.metrics import Metrics, group_metrics
from tracegym.train.rollouts.advantages import AdvantageOptions, with_advantages
from tracegym.train.rollouts.curriculum import Curriculum, Standing, outcome
from tracegym.train.rollouts.group import Group, Prompt
from tracegym.train.rollouts.hints import Help, Hints
from tracegym.train.rollouts.judging import Judge, RewardLog
from tracegym.train.rollouts.options import main_reward
from tracegym.train.rollouts.sampling import Sampler


class CollectorState(TypedDict):
    next_problem: int
    curriculum: list[Standing]
    hints: dict[str, Help]
    health: HealthState


class Rollouts(NamedTuple):
    """One batch, from all processes."""

    groups: list[Group]
    metrics: Metrics
    columns: dict[str, list[object]]
    """Those that users' rewards logged, with a value for each completion."""


@dataclass
class Collector:
    """Every process holds one, and samples an equal share of each batch. All see every group, so they stay alike."""

    curriculum: Curriculum
    sampler: Sampler
    judge: Judge
    groups_per_batch: int
    group_size: int
    advantages: AdvantageOptions = field(default_factory=AdvantageOptions)
    hints: Hints | None = None
    health: Health = field(default_factory=Health)
    next_problem: int = 0

    def collect(self, step: int, **for_rewards: object) -> Rollouts:
        """`for_rewards` are further keywords for users' rewards."""
        groups, logs = self._sample_groups(self.groups_per_batch, step, for_rewards)
        groups = with_advantages(groups, self.advantages)
        metrics = group_metrics(groups, early_stop=self.judge.early_stop, hints=self.hints is not None)
        for task, ladder in enumerate(self.curriculum.ladders):
            if (level := self.curriculum.level(task, step)) is not None:
                metrics[f"{ladder.label}/level"].append(level)
        for log in logs:
            for name, values in log.metrics.items():
                metrics[name] += values
        for group in groups:
            self._observe(group)
        return Rollouts(groups, metrics, _joined_columns(logs, len(groups) * self.group_size))

    def prompt(self, number: int, step: int) -> Prompt:
        """The run's problem of this number."""
        place, example = self.curriculum.draw(number, step)
        prefill = self.hints.prefill(number, place, example) if self.hints else []
        return Prompt(place, example, self.judge.renderer.render(example.prompt).prompt, prefill)

    def state_dict(self) -> CollectorState:
        state = CollectorState(
            next_problem=self.next_problem,
            curriculum=self.curriculum.standings,
            hints=self.hints.levels if self.hints else {},
            health=self.health.state,
        )
        return deepcopy(state)

    def load_state_dict(self, state: CollectorState) -> None:
        state = deepcopy(state)
        self.next_problem = state["next_problem"]
        self.curriculum.standings = state["curriculum"]
        if self.hints:
            self.hints.levels = state["hints"]
        self.health.state = state["health"]

    def _sample_groups(
        self, count: int, step: int, for_rewards: dict[str, object]
    ) -> tuple[list[Group], list[RewardLog]]:
        """Of the next problems. A group can straddle processes."""
        size = self.group_size
        numbers = [self.next_problem + row // size for row in own_rows(count * size)]
        self.next_problem += count
        prompts = {number: self.prompt(number, step) for number in dict.fromkeys(numbers)}
        requests = {number: self.judge.request(prompt) for number, prompt in prompts.items()}
        samples = self.sampler([requests[number] for number in numbers], size)
        log = RewardLog()
        own = self.judge.judge([prompts[number] for number in numbers], samples, step, **for_rewards, **log.keywords())
        completions = gather_object(own)
        groups = [Group(completions[row : row + size], self.judge.weights) for row in range(0, count * size, size)]
        return groups, gather_object([log])

    def _observe(self, group: Group) -> None:
        """Tell the curriculum and the hints how a group fared under the main reward."""
        reward = main_reward(group.weights)
        verdicts = [completion.verdict for completion in group.completions]
        solved = [verdict.proved if reward in NEED_PROOFS else verdict.correct for verdict in verdicts]
        if self.hints:
            self.hints.observe(group.place, solved, helped=group.is_helped)
        if not group.is_helped:
            self.curriculum.observe(group.place.task, group.place.level, outcome(group, reward, solved))


def own_rows(count: int) -> range:
    """This process's share of a batch's completions."""
    state = PartialState()
    share = count // state.num_processes
    return range(state.process_index * share, (state.process_index + 1) * share)


def _joined_columns(logs: Sequence[RewardLog], rows: int) -> dict[str, list[object]]:
    absent = [None] * (rows // len(logs))
    names = sorted({name for log in logs for name in log.columns})
    return {name: [value for log in logs for value in log.columns.get(name, absent)] for name in names}
