"""Judge one reply: right or wrong, valid, proved, the paper's category and its failure mode."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypedDict, get_args

from tracegym.generators.task import BadStep, Check, GradedAnswer, Problem
from tracegym.replies.prose import last_conclusion
from tracegym.replies.registry import DEFAULT_FORMAT, reply_format
from tracegym.replies.reply import Reply, Span
from tracegym.replies.thinking import end_of_thought
from tracegym.rewards.loops import is_looping

VERDICT_FORMAT = 1

Category = Literal[
    "true_reasoning", "spurious_guessing", "answer_misalignment", "complete_failure", "parse_fail", "answer_only"
]
"""The paper's five, and one for a right reply that was asked for no steps and gave none."""
CATEGORIES: tuple[Category, ...] = get_args(Category)
_CATEGORY_BY_CORRECT_AND_VALID: dict[tuple[bool, bool], Category] = {
    (True, True): "true_reasoning",
    (True, False): "spurious_guessing",
    (False, True): "answer_misalignment",
    (False, False): "complete_failure",
}

Failure = Literal[
    "direct_inference_error",
    "stagnation",
    "hallucination",
    "format_non_compliance",
    "reasoning_explosion",
    "degenerative_loop",
]
LOGICAL: tuple[Failure, ...] = ("direct_inference_error", "stagnation", "hallucination")
STRUCTURAL: tuple[Failure, ...] = ("format_non_compliance", "reasoning_explosion", "degenerative_loop")

_IDLE_STEP_COST = 0.05
CUT_OFF_REASONS = ("length", "max_tokens")
_NO_STEPS = Check(valid=False, complete=False)


class BadStepRecord(TypedDict):
    number: int
    kind: str
    reason: str


class VerdictRecord(TypedDict):
    """A verdict as `tracegym verify` writes it, and as results hold it."""

    correct: bool
    valid: bool
    proved: bool
    category: Category
    failure: Failure | None
    rewards: dict[str, float]
    parsed: bool
    extracted: str | None
    thought_answer: str | None
    thought_correct: bool | None
    bad_step: BadStepRecord | None
    format_version: int


@dataclass(frozen=True)
class Verdict:
    answer: str | None
    """The answer that was read, or None if the reply did not parse."""
    correct: bool
    valid: bool
    proved: bool
    category: Category
    failure: Failure | None
    bad_step: BadStep | None
    committed: bool
    """The answer is one that the question offers."""
    well_formed: bool
    """The reply has the format that was asked for."""
    consistent: bool
    """The answer is the one that the steps lead to."""
    trace_credit: float
    plausible: bool = True
    """A problem like this one could have the answer."""
    thought_answer: str | None = None
    """The answer that the thinking ends on. It is measured, and no reward may look at it."""
    thought_correct: bool | None = None
    """None if the reply has no thinking."""

    @property
    def right_only_in_thought(self) -> bool:
        """It thought of the right answer, and gave a wrong one."""
        return bool(self.thought_correct) and self.answer is not None and not self.correct

    @property
    def rewards(self) -> dict[str, float]:
        return {
            "accuracy": float(self.correct),
            "one_minus_accuracy": float(self.committed and self.plausible and not self.correct),
            "trace_validity": self.trace_credit,
        }

    def record(self) -> VerdictRecord:
        return {
            "correct": self.correct,
            "valid": self.valid,
            "proved": self.proved,
            "category": self.category,
            "failure": self.failure,
            "rewards": self.rewards,
            "parsed": self.answer is not None,
            "extracted": self.answer,
            "thought_answer": self.thought_answer,
            "thought_correct": self.thought_correct,
            "bad_step": _bad_step_record(self.bad_step) if self.bad_step else None,
            "format_version": VERDICT_FORMAT,
        }


def _bad_step_record(step: BadStep) -> BadStepRecord:
    return {"number": step.number, "kind": step.kind, "reason": step.reason}


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reply: Reply
    """What was read, with the spans of its steps and answer. The verdict drops an answer that was cut off."""


def verify(problem: Problem, response: str, *, finish_reason: str | None = None, reply: str | None = None) -> Verdict:
    """Judge any text. `reply` is the format that the prompt asked for, if that is known."""
    return judge(problem, response, finish_reason=finish_reason, reply=reply).verdict


def judge(problem: Problem, response: str, *, finish_reason: str | None = None, reply: str | None = None) -> Judgement:
    """As `verify`, and also gives the reply as it was parsed."""
    judgement = _judge_outside_thinking(problem, response, finish_reason, reply)
    if not (thought := end_of_thought(response)):
        return judgement
    answer, correct = problem._graded_answer(thought) or _conclusion(problem, thought)
    return replace(judgement, verdict=replace(judgement.verdict, thought_answer=answer, thought_correct=correct))


def _conclusion(problem: Problem, thought: str) -> GradedAnswer:
    answer = last_conclusion(problem, thought)
    return GradedAnswer(answer, answer == problem.answer)


def _judge_outside_thinking(problem: Problem, response: str, finish_reason: str | None, reply: str | None) -> Judgement:
    if graded := problem._graded_answer(response):
        return Judgement(_graded(response, graded, finish_reason), Reply(graded.answer))
    asked = reply_format(reply or DEFAULT_FORMAT)
    parsed = asked.parse(problem, response)
    if reply is None and parsed.answer is None:
        parsed = _as_lines(problem, response) or parsed
    cut_off = _was_cut_off(parsed, finish_reason)
    if parsed.answer is None or (cut_off and not _had_finished_answering(parsed, response)):
        return Judgement(_unparsed(_structural_failure(response, cut_off, parsed.spans.steps)), parsed)
    # Where the format is not known, a reply is held to the one that it chose.
    wants_steps = asked.has_steps if reply else parsed.structured
    verdict = _answered(problem, parsed, parsed.answer, wants_steps)
    if verdict.correct and not (asked.has_steps or parsed.steps):
        verdict = replace(verdict, category="answer_only")
    return Judgement(verdict, parsed)


def judge_stopped(problem: Problem, so_far: Reply) -> Judgement:
    """A reply that was stopped at a bad step. It has no answer, and keeps the part credit for the steps before."""
    check = problem.check(so_far.steps)
    verdict = replace(
        _unparsed(_failure(so_far, check, wants_steps=True)),
        category="complete_failure",
        bad_step=check.bad_step,
        trace_credit=_trace_credit(check, proved=False),
    )
    return Judgement(verdict, so_far)


def _graded(response: str, graded: GradedAnswer, finish_reason: str | None) -> Verdict:
    """For a question that has no steps, and whose answer another grader has read."""
    answer, correct = graded
    cut_off = _was_cut_off(Reply(answer), finish_reason)
    if answer is None or (cut_off and not _had_finished_answering(Reply(answer), response)):
        return _unparsed(_structural_failure(response, cut_off))
    return Verdict(
        answer=answer,
        correct=correct,
        valid=False,
        proved=False,
        category="answer_only" if correct else "complete_failure",
        failure=None if correct else "direct_inference_error",
        bad_step=None,
        committed=True,
        well_formed=True,
        consistent=False,
        trace_credit=0.0,
    )


def _as_lines(problem: Problem, response: str) -> Reply | None:
    """Where the format is not known, prose can look like lines. It does not begin with a step on real names."""
    parsed = reply_format("lines").parse(problem, response)
    if parsed.answer is None or not parsed.steps:
        return None
    return None if problem.check(parsed.steps[:1]).invented else parsed


def _was_cut_off(parsed: Reply, finish_reason: str | None) -> bool:
    if finish_reason:
        return finish_reason.strip().lower() in CUT_OFF_REASONS
    return parsed.still_thinking


def _had_finished_answering(parsed: Reply, response: str) -> bool:
    """A reply that is cut off might have gone on to another answer, and paying for it teaches never to stop.

    So it counts only if it is closed, or if it is the answer and not a character more.
    """
    if parsed.closed or not parsed.answer:
        return True
    return response.removeprefix(" ").casefold() == parsed.answer.casefold()


def _structural_failure(response: str, cut_off: bool, steps: Sequence[Span] = ()) -> Failure:
    if is_looping(response, steps):
        return "degenerative_loop"
    return "reasoning_explosion" if cut_off else "format_non_compliance"


def _unparsed(failure: Failure) -> Verdict:
    return Verdict(
        answer=None,
        correct=False,
        valid=False,
        proved=False,
        category="parse_fail",
        failure=failure,
        bad_step=None,
        committed=False,
        well_formed=False,
        consistent=False,
        trace_credit=0.0,
        plausible=False,
    )


def _answered(problem: Problem, parsed: Reply, answer: str, wants_steps: bool) -> Verdict:
    check = problem.check(parsed.steps) if parsed.steps else _NO_STEPS
    correct = answer == problem.answer
    proved = correct and check.complete
    plausible = correct or problem.is_plausible(answer)
    answer_suffices = not (wants_steps or parsed.steps) or not problem.has_proof()
    succeeded = correct and (check.valid or proved or answer_suffices)
    return Verdict(
        answer=answer,
        correct=correct,
        valid=check.valid,
        proved=proved,
        category=_CATEGORY_BY_CORRECT_AND_VALID[correct, bool(check.valid)],
        failure=None if succeeded else _failure(parsed, check, wants_steps),
        bad_step=check.bad_step,
        committed=problem.commits(answer),
        well_formed=_is_well_formed(parsed, wants_steps),
        consistent=plausible and not check.invented and answer == check.conclusion,
        trace_credit=_trace_credit(check, proved),
        plausible=plausible,
    )


def _failure(parsed: Reply, check: Check, wants_steps: bool) -> Failure:
    if check.invented:
        return "hallucination"
    if _has_unreadable_step(parsed) or (wants_steps and not parsed.structured):
        return "format_non_compliance"
    if check.stagnant or (wants_steps and not parsed.steps):
        return "stagnation"
    return "direct_inference_error"


def _is_well_formed(parsed: Reply, wants_steps: bool) -> bool:
    if wants_steps:
        return parsed.as_asked and bool(parsed.steps) and not _has_unreadable_step(parsed)
    return not parsed.structured


def _has_unreadable_step(parsed: Reply) -> bool:
    return any(None in step.values() for step in parsed.steps)


def _trace_credit(check: Check, proved: bool) -> float:
    earned = 1.0 if proved else check.progress
    return max(0.0, earned - _IDLE_STEP_COST * check.idle_steps)
