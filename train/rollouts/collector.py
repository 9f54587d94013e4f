"""The rollout loop: draw, render, sample, judge, gather whole groups from all processes, and give them advantages."""

import math
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypedDict

from accelerate import PartialState
from accelerate.utils import gather_object

from tracegym.train.monitoring.failure import FailureState, FailureWatch
from tracegym.train.monitoring.health import Health, HealthState
from tracegym.train.monitoring.metrics import Metrics, group_metrics
from tracegym.train.rollouts.advantages import AdvantageOptions, with_advantages
from tracegym.train.rollouts.corrections import Corrections
from tracegym.train.rollouts.curriculum import Curriculum, Standing
from tracegym.train.rollouts.group import Group, Prompt
from tracegym.train.rollouts.hints import Help, Hints
from tracegym.train.rollouts.judging import Judge, RewardLog
from tracegym.train.rollouts.sampling import Sampler


class CollectorState(TypedDict):
    next_problem: int
    curriculum: list[Standing]
    hints: dict[str, Help]
    health: HealthState
    failure: FailureState


class Rollouts(NamedTuple):
    """One batch, from all processes."""

    groups: list[Group]
    """Those to learn from, with any corrections."""
    metrics: Metrics
    """Of all that the model wrote, and nothing else."""
    tokens: int
    """In those prompts and replies."""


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
    corrections: Corrections | None = None
    refill: int = 0
    """How often, for one batch, new problems may be drawn in place of flat groups."""
    health: Health = field(default_factory=Health)
    failure: FailureWatch = field(default_factory=FailureWatch)
    next_problem: int = 0
    questions: set[str] = field(default_factory=set)
    """The keys of those that have been drawn since the run was last started."""

    def collect(self, step: int, **for_rewards: object) -> Rollouts:
        """`for_rewards` are further keywords for users' rewards."""
        logged: list[Metrics] = []
        sampled = self._sample_groups(self.groups_per_batch, step, logged, for_rewards)
        groups = [self._corrected(group, step) for group in sampled]
        for _ in range(self.refill):
            flat = [place for place, group in enumerate(groups) if not group.has_signal()]
            if not flat:
                break
            more = self._sample_groups(self._shareable(len(flat)), step, logged, for_rewards)
            sampled += more
            useful = filter(Group.has_signal, (self._corrected(group, step) for group in more))
            for place, group in zip(flat, useful, strict=False):
                groups[place] = group
        metrics = self._metrics(step, sampled, groups, logged)
        self._observe(step, sampled, groups)
        tokens = sum(len(each.prompt_tokens) + each.sampled for group in sampled for each in group.completions)
        return Rollouts(with_advantages(groups, self.advantages), metrics, tokens)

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
            failure=self.failure.state,
        )
        return deepcopy(state)

    def load_state_dict(self, state: CollectorState) -> None:
        state = deepcopy(state)
        self.next_problem = state["next_problem"]
        self.curriculum.standings = state["curriculum"]
        if self.hints:
            self.hints.levels = state["hints"]
        self.health.state = state["health"]
        self.failure.state = state["failure"]

    def _sample_groups(
        self, count: int, step: int, logged: list[Metrics], for_rewards: dict[str, object]
    ) -> list[Group]:
        """Of the next problems. A group can straddle processes. `logged` gets the metrics of users' rewards."""
        size = self.group_size
        first = self.next_problem
        self.next_problem += count
        numbers = [first + row // size for row in own_rows(count * size)]
        prompts = {number: self.prompt(number, step) for number in dict.fromkeys(numbers)}
        requests = {number: self.judge.request(prompt) for number, prompt in prompts.items()}
        samples = self.sampler([requests[number] for number in numbers], size)
        log = RewardLog()
        own = self.judge.judge([prompts[number] for number in numbers], samples, step, **for_rewards, **log.keywords())
        completions = gather_object([replace(each, logged=log.row(row)) for row, each in enumerate(own)])
        self.questions.update(gather_object([key for each in prompts.values() for key in each.example.question_keys()]))
        logged += gather_object([log.metrics])
        return [
            Group(completions[place * size : (place + 1) * size], self.judge.weights, first + place)
            for place in range(count)
        ]

    def _shareable(self, count: int) -> int:
        """The fewest groups, from this many up, whose replies the processes can share equally."""
        processes = PartialState().num_processes
        multiple = processes // math.gcd(processes, self.group_size)
        return int(math.ceil(count / multiple) * multiple)

    def _corrected(self, group: Group, step: int) -> Group:
        if self.corrections and self.corrections.are_due(group):
            return self.corrections.corrected(group, self.prompt(group.number, step))
        return group

    def _metrics(self, step: int, sampled: list[Group], trained: list[Group], logged: list[Metrics]) -> Metrics:
        metrics = group_metrics(sampled, early_stop=self.judge.early_stop, hints=self.hints is not None)
        if self.corrections:
            metrics["corrected_groups"] = [float(group.is_corrected) for group in trained]
        if self.refill:
            metrics["refill/drawn_groups"] = [len(sampled)]
            metrics["refill/flat_groups_left"] = [float(not group.has_signal()) for group in trained]
        for task, ladder in enumerate(self.curriculum.ladders):
            if (level := self.curriculum.level(task, step)) is not None:
                metrics[f"{ladder.label}/level"].append(level)
        for of_one_process in logged:
            for name, values in of_one_process.items():
                metrics[name] += values
        return metrics

    def _observe(self, step: int, sampled: list[Group], trained: list[Group]) -> None:
        if self.hints:
            for group in sampled:
                self.hints.observe(group.place, group.solved(), helped=group.is_helped)
        self.curriculum.observe([group for group in sampled if not group.is_helped])
        self.failure.observe(step, sampled, trained)


def own_rows(count: int) -> range:
    """This process's share of a batch's completions."""
    state = PartialState()
    share = count // state.num_processes
    return range(state.process_index * share, (state.process_index + 1) * share)
