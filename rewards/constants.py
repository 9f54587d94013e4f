"""What each reward pays a model that gives one and the same reply to every problem."""

import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TypedDict

from tracegym.core.errors import brief
from tracegym.core.progress import progress
from tracegym.generators.stream import Stream
from tracegym.generators.task import Problem, Task
from tracegym.replies.registry import reply_format
from tracegym.rewards.scores import NEED_PROOFS, SCORES, JudgedReply, estimated_tokens, random_bit
from tracegym.rewards.verdict import verify

_MOST_PROBLEMS = 500
_ANSWERS_TRIED = 3
_NOISE = "?"


class Constant(TypedDict):
    """The constant reply that one reward pays most."""

    reply: str
    reward: float
    """Its mean over the test problems."""


def constant_rewards(task: Task, count: int = _MOST_PROBLEMS, seed: int = 0) -> dict[str, Constant]:
    """By reward. The replies are taken from training problems, and are paid on test problems."""
    count = min(count, _MOST_PROBLEMS)
    train, held_out = (list(map(Stream(task, seed, split).problem, range(count))) for split in ("train", "test"))
    pays_for_steps = reply_format(task.reply).has_steps and task.provable()
    rewards = [name for name in SCORES if pays_for_steps or name not in NEED_PROOFS]
    best: dict[str, Constant] = {}
    for reply in progress(list(_constant_replies(train, task.reply)), desc="constants", delay=2, leave=False):
        judged = list(_judged(reply, held_out, task.reply))
        for name in rewards:
            mean = statistics.fmean(map(SCORES[name], judged))
            if name not in best or mean > best[name]["reward"]:
                best[name] = Constant(reply=reply, reward=mean)
    return best


def _constant_replies(train: Sequence[Problem], format_name: str) -> Iterator[str]:
    """Noise, and each of the commonest answers: bare, and as the whole reply to a problem that has it."""
    yield _NOISE
    by_answer = {problem.answer: problem for problem in train}
    for answer, _ in Counter(problem.answer for problem in train).most_common(_ANSWERS_TRIED):
        yield answer
        yield by_answer[answer].reference_reply(format_name)


def _judged(reply: str, problems: Sequence[Problem], format_name: str) -> Iterator[JudgedReply]:
    for row, problem in enumerate(problems):
        verdict = verify(problem, reply, reply=format_name)
        yield JudgedReply(problem, verdict, estimated_tokens(reply), random_bit("", 0, row))


def describe_constants(constants: Mapping[str, Constant]) -> str:
    width = max(map(len, constants))
    rows = [
        f"{name:<{width}}  {best['reward']:4.2f}  {brief(best['reply']) if best['reward'] else ''}".rstrip()
        for name, best in constants.items()
    ]
    return "\n".join(["What the best constant reply earns under each reward:", *rows])
