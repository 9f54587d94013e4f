"""Fit the map to the labels, and measure it on problems that the fit did not see.

`python -m tracegym.eval.delean.ours.fitting` writes map.json again, and prints the agreement.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mode
from typing import get_args

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from tracegym.core.configs import parse_yaml
from tracegym.core.errors import UserError
from tracegym.core.files import write_json
from tracegym.core.options import convert
from tracegym.core.tables import aligned, read_rows
from tracegym.eval.delean.levels import DIMENSIONS, question_hash
from tracegym.eval.delean.ours.features import Features, Group, features_of
from tracegym.eval.delean.ours.level_map import MAP_FILE, LevelMap, Scale, predict, terms
from tracegym.eval.statistics.intervals import Counts, Floats
from tracegym.generators.registry import make_task
from tracegym.generators.stream import Stream, example_at

LABELS_FILE = Path(__file__).with_name("labels.csv")
_FOLDS = 10
_PENALTY = 0.02
"""On the squared weights. Without it they grow without end wherever the features separate two levels."""
_DECIMALS = 3


@dataclass(frozen=True)
class Label:
    features: Features
    levels: dict[str, int]


def read_labels() -> list[Label]:
    """A row names its problem by task, knobs and number in the validation split, at seed 0."""
    labels = []
    for where, row in read_rows(LABELS_FILE, ["task", "knobs", "number", "problem_hash"]):
        task = make_task(row["task"], **convert(parse_yaml(row["knobs"]), dict))
        example = example_at(Stream(task, split="validation"), int(row["number"]))
        features = features_of(example.problem, example.prompt)
        if features is None or question_hash(example.problem.statement("short")) != row["problem_hash"]:
            raise UserError(f"{where}: these knobs no longer draw the problem that was labelled")
        labels.append(Label(features, {dimension: int(row[dimension.lower()]) for dimension in DIMENSIONS}))
    return labels


def fit_map(labels: Sequence[Label]) -> LevelMap:
    level_map: LevelMap = {}
    for group in get_args(Group):
        members = [label for label in labels if label.features.group == group]
        level_map[group] = {dimension: _fit_scale(members, dimension) for dimension in DIMENSIONS}
    return level_map


def _fit_scale(labels: Sequence[Label], dimension: str) -> Scale:
    """Ordinal logistic regression: one score, and for each cut a logistic loss on which side of it a label lies."""
    given = np.array([label.levels[dimension] for label in labels])
    levels = np.unique(given)
    if len(levels) == 1:
        return Scale(weights={}, cuts=[], levels=levels.tolist())

    rows = [terms(label.features) for label in labels]
    names = sorted({name for row in rows for name in row})
    values = np.array([[row.get(name, 0.0) for name in names] for row in rows])
    is_above = given[:, None] > levels[:-1]

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        weights, cuts = np.split(parameters, [len(names)])
        margins = (values @ weights)[:, None] - cuts
        loss = (np.logaddexp(0, margins) - is_above * margins).sum() + _PENALTY * weights @ weights
        errors = expit(margins) - is_above
        return float(loss), np.append(errors.sum(axis=1) @ values + 2 * _PENALTY * weights, -errors.sum(axis=0))

    bounds = [(0 if name in labels[0].features.amounts else None, None) for name in names]
    bounds += [(None, None)] * (len(levels) - 1)
    fitted = minimize(loss_and_gradient, np.zeros(len(bounds)), jac=True, bounds=bounds, tol=1e-12).x
    weights, cuts = np.split(fitted.round(_DECIMALS), [len(names)])
    return Scale(
        weights={name: weight for name, weight in zip(names, weights.tolist(), strict=True) if weight},
        cuts=cuts.tolist(),
        levels=levels.tolist(),
    )


@dataclass(frozen=True)
class HeldOut:
    """Each array has a row for each labelled problem, and a column for each dimension."""

    labelled: Counts
    mapped: Counts
    """By a map that was fitted without the problem's fold."""
    commonest: Counts
    """The commonest level in the problem's group, outside its fold: what a map has to beat."""


def hold_out(labels: Sequence[Label]) -> HeldOut:
    labelled = np.array([list(label.levels.values()) for label in labels])
    groups = np.array([label.features.group for label in labels])
    folds = np.random.default_rng(0).permutation(len(labels)) % _FOLDS
    mapped = np.zeros_like(labelled)
    commonest = np.zeros_like(labelled)
    for fold in range(_FOLDS):
        seen = folds != fold
        level_map = fit_map([labels[place] for place in np.flatnonzero(seen)])
        for place in np.flatnonzero(~seen):
            mapped[place] = list(predict(level_map, labels[place].features).values())
            commonest[place] = [mode(column) for column in labelled[seen & (groups == groups[place])].T.tolist()]
    return HeldOut(labelled, mapped, commonest)


def agreement_table(held_out: HeldOut) -> list[list[str]]:
    """A row for each dimension whose labels vary, and one for an item's highest level, which decides its bin."""
    arrays = (held_out.labelled, held_out.mapped, held_out.commonest)
    highest = held_out.labelled.max(axis=1)
    table = [["Dimension", "Levels", "Leads on", "Same level", "Within one", "Always the commonest"]]
    for place, dimension in enumerate(DIMENSIONS):
        labelled, mapped, commonest = (array[:, place] for array in arrays)
        if np.ptp(labelled):
            leads = str(np.count_nonzero(labelled == highest))
            table.append([dimension, _span(labelled), leads, *_shares(labelled, mapped, commonest)])
    table.append(["The highest", _span(highest), "", *_shares(*(array.max(axis=1) for array in arrays))])
    return table


def _span(levels: Counts) -> str:
    return f"{levels.min()} to {levels.max()}"


def _shares(labelled: Counts, mapped: Counts, commonest: Counts) -> list[str]:
    agreements = (mapped == labelled, np.abs(mapped - labelled) <= 1, commonest == labelled)
    return [f"{agrees.mean():.0%}" for agrees in agreements]


def main() -> None:
    labels = read_labels()
    write_json(MAP_FILE, fit_map(labels))
    print(aligned(agreement_table(hold_out(labels))))


if __name__ == "__main__":
    main()
