"""Turn completions into the metrics that are logged, overall and for each task and level."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev

from tracegym.replies.thinking import has_thinking
from tracegym.rewards.verdict import CATEGORIES
from tracegym.train.rollouts.group import Completion, Group

Metrics = defaultdict[str, list[float]]
"""For each metric, the values whose mean is logged."""

_GROUPS_TO_SHOW_A_COLLAPSE = 4  # In fewer, one answer can be the right one throughout.


def rates(completions: Iterable[Completion], *, early_stop: bool = False) -> Metrics:
    metrics: Metrics = defaultdict(list)
    for completion in completions:
        for name, mark in _marks(completion, early_stop).items():
            metrics[name].append(float(mark))
            metrics[f"{completion.place.label}/{name}"].append(float(mark))
    return metrics


def group_metrics(groups: Sequence[Group], *, early_stop: bool, hints: bool) -> Metrics:
    completions = [completion for group in groups for completion in group.completions]
    # A reply that was given a part of the proof says little of what the model can do alone.
    metrics = rates((each for each in completions if not each.prefilled), early_stop=early_stop)
    if hints:
        metrics["helped_rate"] = [float(group.is_helped) for group in groups]
        if helped := [float(each.verdict.proved) for each in completions if each.prefilled]:
            metrics["helped_proved_rate"] = helped
    answers = Counter(each.verdict.answer for each in completions if each.verdict.answer)
    if answers and len(groups) >= _GROUPS_TO_SHOW_A_COLLAPSE:
        metrics["commonest_answer"].append(max(answers.values()) / len(completions))
    for group in groups:
        for name in ("flat_groups", f"{group.place.label}/flat_groups", "frac_reward_zero_std"):
            metrics[name].append(float(not group.has_signal()))
    metrics.update({name: [value] for name, value in _under_trls_names(groups, completions).items()})
    return metrics


def _marks(completion: Completion, early_stop: bool) -> dict[str, bool]:
    verdict = completion.verdict
    marks = {"proved_rate": verdict.proved, "truncation_rate": completion.truncated}
    if has_thinking(completion.text):
        marks["over_budget_rate"] = bool(completion.forced)
    if early_stop:  # Nobody knows what a stopped reply would have answered, so no rate that depends on it is given.
        return marks | {"stopped_rate": completion.stopped}
    marks |= {"accuracy": verdict.correct, "parse_rate": verdict.answer is not None, "valid_rate": verdict.valid}
    if verdict.thought_correct is not None:
        marks |= {"thought_accuracy": verdict.thought_correct, "right_only_in_thought": verdict.right_only_in_thought}
    return marks | {category: verdict.category == category for category in CATEGORIES}


def _under_trls_names(groups: Sequence[Group], completions: Sequence[Completion]) -> dict[str, float]:
    totals = [total for group in groups for total in group.rewards(*group.weights)]
    metrics = {"reward": fmean(totals), "reward_std": stdev(totals)}
    for name in groups[0].weights:
        rewards = [completion.rewards[name] for completion in completions]
        metrics |= {f"rewards/{name}/mean": fmean(rewards), f"rewards/{name}/std": stdev(rewards)}
    metrics["completions/clipped_ratio"] = fmean(completion.truncated for completion in completions)
    ended = [completion.sampled for completion in completions if not completion.truncated]
    for kind, lengths in [("length", [each.sampled for each in completions]), ("terminated_length", ended or [0])]:
        summaries = {"mean": fmean(lengths), "min": min(lengths), "max": max(lengths)}
        metrics |= {f"completions/{name}_{kind}": value for name, value in summaries.items()}
    return metrics
