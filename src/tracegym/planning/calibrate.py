"""Sample a model up a task's scale, as training would, to find the levels at which it has something to learn."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median, stdev
from typing import Literal, TypedDict

from tracegym.core.errors import UserError, located, unknown
from tracegym.core.hashing import digest
from tracegym.core.options import build, check_fields, convert, field_types, knob
from tracegym.core.runs import RunFolder, Settings
from tracegym.eval.config import EvalConfig
from tracegym.eval.engines.engine import (
    NOT_SCORED,
    PROBE,
    TOO_LONG,
    Completion,
    Engine,
    Request,
    open_engine,
    with_opened_thinking,
)
from tracegym.eval.engines.local import LocalEngine
from tracegym.eval.results.paths import responses_file, results_file
from tracegym.eval.results.responses import Responses
from tracegym.eval.targets import Target, as_trained, lineage
from tracegym.generators.entries import Entry
from tracegym.generators.registry import task_class
from tracegym.generators.stream import Example
from tracegym.models.weights import ADAPTER_WEIGHTS
from tracegym.replies.registry import reply_format
from tracegym.rewards.scores import FOR_BEING_RIGHT, NEED_PROOFS, SCORES, JudgedReply, estimated_tokens
from tracegym.rewards.verdict import verify
from tracegym.train.proof_defaults import with_sampler
from tracegym.train.rollouts.dataset_tasks import DatasetExample, is_dataset
from tracegym.train.rollouts.group import main_reward
from tracegym.train.rollouts.ladders import Level, read_ladders
from tracegym.train.rollouts.options import check_proofs_are_possible
from tracegym.train.wordings import in_wording

_GROUP_SIZE = 8
_SAMPLING_IN_TRAINING = {"temperature": 1.0, "top_p": 1.0, "top_k": None, "min_p": None}
_DOUBLINGS = 15
_NEAR_ENOUGH = 0.1
"""The search for the edge ends when two levels differ by this share."""
_LUCK = 0.01
"""How often a model that guesses is taken to be above chance at a level."""
_ROOM_FOR_PROMPTS = 8192


@dataclass(frozen=True, kw_only=True)
class CalibrateOptions:
    scale: str | None = knob(None, "the knob to climb; unset, the task's scale, or hops for deep intervals")
    reward: Literal["accuracy", "trace_validity", "trace_validity_strict"] | None = knob(
        None, "what success is; unset, the run's reward if it is one of these, or accuracy"
    )
    problems: int = knob(32, "problems at each level", low=2)
    num_generations: int | None = knob(None, f"replies to each; unset, as in the run, or {_GROUP_SIZE}", low=2)
    out: str = knob("runs/calibrate", "where the replies are kept, so that the same command resumes")

    def __post_init__(self) -> None:
        check_fields(self)


class LevelRecord(TypedDict):
    """A line of `tracegym calibrate --json`. Each rate is a share of the replies, but for `signal`."""

    level: Entry
    replies: int
    success: float
    chance: float
    above_chance: bool
    signal: float
    """The share of groups whose replies differ in their reward."""
    unread: float
    """Of replies that ended without an answer that could be read."""
    truncated: float
    median_tokens: int
    longest_tokens: int
    needed_tokens: int
    """Enough for 99% of the successes, and for every reference reply."""


@dataclass(frozen=True)
class Calibration:
    entry: Entry
    """The task, without its levels."""
    reward: str
    sampling: EvalConfig
    levels: list[LevelRecord]
    """Easiest first."""
    out_of_room: bool
    """The climb ended because the prompts left no room for a reply."""


def calibrate(
    model: str, entry: Entry, options: CalibrateOptions, flags: Settings, show: Callable[[LevelRecord], None]
) -> Calibration:
    """`flags` are an evaluation's, for the engine and for sampling. Each level goes to `show` when it is known."""
    target = _trained_in(model)
    settings = target.run.info()["settings"] if target and target.run else {}
    reward = options.reward or _reward_of(settings, entry)
    with located("task"):
        if reward in NEED_PROOFS:
            [entry] = with_sampler({"tasks": [entry]}, "deep")["tasks"]
        entry = dict(entry)
        scale = _Scale.of(entry, entry.pop("levels", None), options.scale)
        check_proofs_are_possible({reward: 1}, read_ladders([entry | {"levels": scale.coarse[:1]}]))
    sampling = {name: settings.get(name, default) for name, default in _SAMPLING_IN_TRAINING.items()}
    config = build(EvalConfig, sampling | ({} if target else {"model": model}) | flags)
    if config.temperature == 0:
        raise UserError("temperature: greedy replies are all the same, so no group would have signal; set it above 0")
    config = as_trained(config, [target] if target else [])
    trained = target.weights.trained if target else None
    group_size = options.num_generations or settings.get("num_generations", _GROUP_SIZE)

    with closing(open_engine(config, [trained] if trained else [])) as engine:
        _make_room(engine, config)
        file = responses_file(results_file(Path(options.out).expanduser(), target.name if target else Path(model).name))
        stored = Responses(file, engine, trained, must_differ=False)
        trial = _Trial(entry, reward, options.problems, group_size, config, engine, stored, show)
        levels, out_of_room = _climb(scale, trial.at)
    if not levels:
        raise UserError("even the easiest prompts leave no room for max_tokens in the model's context; set it lower")
    return Calibration(entry, reward, config, levels, out_of_room)


def _trained_in(model: str) -> Target | None:
    path = Path(model).expanduser()
    is_of_a_run = path.is_dir() and (RunFolder(path).exists() or RunFolder(path.resolve().parent).exists())
    return lineage(path)[-1] if is_of_a_run or (path / ADAPTER_WEIGHTS).is_file() else None


def _reward_of(settings: Settings, entry: Entry) -> str:
    """A run's reward for proofs is of no use on a task that asks for none."""
    reward = main_reward(settings["rewards"]) if settings.get("rewards") else "accuracy"
    asks_for_steps = not is_dataset(entry["task"]) and str(entry.get("reply")).lower() != "answer"
    return reward if reward in FOR_BEING_RIGHT and asks_for_steps else "accuracy"


def _make_room(engine: Engine, config: EvalConfig) -> None:
    """vLLM would start again at each level, for its longer prompts."""
    if isinstance(engine, LocalEngine):
        room = config.request(PROBE, 0).max_tokens + _ROOM_FOR_PROMPTS
        left = (engine.context or 2 * room) - len(engine.renderer.render(PROBE).prompt)
        engine.expect([Request(PROBE, min(room, left))])


@dataclass(frozen=True)
class _Scale:
    entry: Entry
    coarse: list[Entry]
    """The levels to climb, each as the knobs that it sets."""
    knob: str | None = None
    """That which has values between those levels, unless the user listed them."""

    @classmethod
    def of(cls, entry: Entry, listed: object, knob: str | None) -> "_Scale":
        name = str(entry["task"]).strip()
        if is_dataset(name):
            if knob:
                raise UserError(f"scale: {name} has none; give --levels as mappings of its knobs")
            return cls(entry, read_ladders([entry | {"levels": listed}])[0].knobs)
        family = task_class(name)
        if knob and knob not in field_types(family):
            raise unknown("knob", knob, field_types(family))
        is_deep = name.lower() == "interval" and str(entry.get("sampler")).lower() == "deep" and "hops" not in entry
        knob = knob or ("hops" if is_deep else family.scale)
        if listed is not None:
            [ladder] = read_ladders([entry | {"levels": _on(knob, listed)}])
            return cls(entry, [_plain(ladder.knobs[level]) for level in ladder.landmarks()])
        if knob in entry:
            raise UserError(f"{knob}: it changes from level to level; to try one value, give it as --levels")
        scale = cls(entry, [], knob)
        ranges = {field.name: field.metadata for field in dataclasses.fields(family)}[knob]
        lowest, highest = (int(ranges.get(end) or default) for end, default in [("low", 1), ("high", 2**_DOUBLINGS)])
        values = sorted({min(lowest << doublings, highest) for doublings in range(_DOUBLINGS + 1)})
        coarse = [{knob: value} for value in values if scale.allows({knob: value})]
        if not coarse:
            read_ladders([entry])  # Another knob may be what is wrong.
            raise UserError(f"no value of {knob} from {lowest} to {highest} works with these knobs; give --levels")
        return cls(entry, coarse, knob)

    def allows(self, level: Entry) -> bool:
        with suppress(UserError):
            return bool(read_ladders([self.entry | level]))
        return False

    def between(self, easier: Entry, harder: Entry) -> Entry | None:
        """The level nearest to halfway, unless the two are near enough."""
        if not self.knob:
            return None
        low, high = easier[self.knob], harder[self.knob]
        values = sorted(range(low + 1, high), key=lambda value: abs(2 * value - low - high))
        inner = ({self.knob: value} for value in values if high - low > _NEAR_ENOUGH * low)
        return next(filter(self.allows, inner), None)


def _on(knob: str, listed: object) -> object:
    """Levels that are bare values, or a range of them, are on this knob."""
    if isinstance(listed, dict):
        return {"knob": knob} | listed if "from" in listed else listed
    return [each if isinstance(each, dict) else {knob: each} for each in convert(listed, list)]


def _plain(level: Entry) -> Entry:
    return {name: int(each) if isinstance(each, float) and each.is_integer() else each for name, each in level.items()}


class _NoRoom(Exception):
    """No prompt of a level leaves room for its reply."""


class _NoProblems(UserError):
    """The task has too few at a level to give the validation split any."""


def _climb(scale: _Scale, trial: Callable[[Entry], LevelRecord]) -> tuple[list[LevelRecord], bool]:
    """Up to the first level that is no better than chance, and then by halves back towards the last that was."""
    passed: list[LevelRecord] = []
    failed: list[LevelRecord] = []
    try:
        for level in _upwards(scale, passed, failed):
            try:
                record = trial(level)
            except _NoProblems:
                if not scale.knob or (level == scale.coarse[-1] and not passed):
                    raise
                if failed:
                    break
            else:
                (passed if record["above_chance"] else failed).append(record)
    except _NoRoom:
        return passed + failed[::-1], True
    return passed + failed[::-1], False


def _upwards(scale: _Scale, passed: Sequence[LevelRecord], failed: Sequence[LevelRecord]) -> Iterator[Entry]:
    """The levels to try. The caller adds each to one of the two lists before it asks for the next."""
    for level in scale.coarse:
        if failed:
            break
        yield level
    while passed and failed and (middle := scale.between(passed[-1]["level"], failed[-1]["level"])):
        yield middle


@dataclass(frozen=True)
class _Outcome:
    """Of one reply."""

    success: bool
    reward: float
    unread: bool
    truncated: bool
    tokens: int


@dataclass(frozen=True)
class _Trial:
    entry: Entry
    reward: str
    problems: int
    group_size: int
    config: EvalConfig
    engine: Engine
    stored: Responses
    show: Callable[[LevelRecord], None]

    def at(self, level: Entry) -> LevelRecord:
        [ladder] = in_wording(read_ladders([self.entry | {"levels": [level]}]), self.config.wording)
        examples = self._examples(ladder.levels[0])
        groups = self._groups(examples, ladder.level_label(0))
        outcomes = [outcome for _, group in groups for outcome in group]
        chance = 0.0 if self.reward in NEED_PROOFS else fmean(_chance(example) for example, _ in groups)
        successes = sorted(outcome.tokens for outcome in outcomes if outcome.success) or [0]
        record = LevelRecord(
            level=level,
            replies=len(outcomes),
            success=fmean(outcome.success for outcome in outcomes),
            chance=chance,
            above_chance=_beats([fmean(outcome.success for outcome in group) for _, group in groups], chance),
            signal=fmean(len({outcome.reward for outcome in group}) > 1 for _, group in groups),
            unread=fmean(outcome.unread for outcome in outcomes),
            truncated=fmean(outcome.truncated for outcome in outcomes),
            median_tokens=round(median(outcome.tokens for outcome in outcomes)),
            longest_tokens=max(outcome.tokens for outcome in outcomes),
            needed_tokens=max(successes[math.ceil(0.99 * len(successes)) - 1], *map(self._room_for, examples)),
        )
        self.show(record)
        return record

    def _examples(self, level: Level) -> list[Example]:
        """A data set that holds nothing out has only its training items."""
        stream = level.examples(self.config.seed, "validation" if level.can_be_held_out else "train")
        try:
            return list(map(stream, range(self.problems)))
        except UserError as error:
            raise _NoProblems(str(error)) from None

    def _groups(self, examples: Sequence[Example], label: str) -> list[tuple[Example, list[_Outcome]]]:
        """Requests that got nothing to grade are left out."""
        size = self.group_size
        requests = [
            self.config.request(each.prompt, digest(each.id, sample) % 2**31, family=label)
            for each in examples
            for sample in range(size)
        ]
        replies = with_opened_thinking(self.stored.get(requests, label))
        groups = []
        for place, example in enumerate(examples):
            own = replies[place * size : (place + 1) * size]
            if group := [self._outcome(example, reply) for reply in own if reply.finish_reason not in NOT_SCORED]:
                groups.append((example, group))
        if groups:
            return groups
        if replies[0].finish_reason == TOO_LONG:
            raise _NoRoom
        raise UserError(f"{label}: all requests {NOT_SCORED[replies[0].finish_reason]}")

    def _outcome(self, example: Example, reply: Completion) -> _Outcome:
        verdict = verify(example.problem, reply.text, finish_reason=reply.finish_reason, reply=example.reply)
        tokens = reply.tokens or math.ceil(estimated_tokens(reply.text))
        truncated = reply.finish_reason == "length"
        needs_proof = self.reward in NEED_PROOFS and reply_format(example.reply).has_steps
        return _Outcome(
            success=verdict.proved if needs_proof else verdict.correct,
            reward=round(SCORES[self.reward](JudgedReply(example.problem, verdict, tokens, random_bit=False)), 7),
            unread=verdict.answer is None and not truncated,
            truncated=truncated,
            tokens=tokens,
        )

    def _room_for(self, example: Example) -> int:
        """For its reference reply, after a thought that uses its whole budget."""
        reference = example.reference_reply()
        if isinstance(self.engine, LocalEngine):
            tokens = len(self.engine.renderer.render(example.prompt, reference).reply) + 1
        else:
            tokens = math.ceil(estimated_tokens(reference))
        return tokens + (self.config.thinking_budget or 0)


def _chance(example: Example) -> float:
    options = example.item.options if isinstance(example, DatasetExample) else None
    return 1 / options if options else example.problem.chance()


def _beats(solved: Sequence[float], chance: float) -> bool:
    """`solved` has a share for each problem, since replies to one problem go together."""
    from scipy.stats import t

    is_beyond_luck = _LUCK * fmean(solved) > chance  # By Markov's inequality. Where no guess succeeds, one will do.
    if is_beyond_luck or len(solved) < 2:
        return is_beyond_luck
    error = stdev(solved) / math.sqrt(len(solved))
    return bool(fmean(solved) > chance + t.isf(_LUCK, len(solved) - 1) * error + 1e-9)
