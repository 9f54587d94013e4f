"""The map from our problems to their levels, and the labels that it is fitted to."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.commands import ROOT
from tracegym.eval.delean.levels import DIMENSIONS
from tracegym.eval.delean.ours.features import Features, features_of
from tracegym.eval.delean.ours.fitting import Label, agreement_table, fit_map, hold_out, read_labels
from tracegym.eval.delean.ours.level_map import demand_fields, predict, shipped_map
from tracegym.generators import Stream, load_problem, make_task
from tracegym.generators.automata.dfa import DfaProblem
from tracegym.generators.registry import BUILT_IN
from tracegym.generators.stream import example_at


@pytest.fixture(scope="module")
def labels():
    return read_labels()


def test_the_shipped_map_is_the_fit_to_the_shipped_labels(labels):
    fitted = fit_map(labels)
    assert len(labels) == 360
    assert all(predict(fitted, label.features) == predict(shipped_map(), label.features) for label in labels)


def test_the_manual_gives_the_agreement_on_held_out_problems(labels):
    held_out = hold_out(labels)
    page = (ROOT / "docs" / "levels.md").read_text()
    for row in agreement_table(held_out):
        assert f"| {' | '.join(row)} |" in page
    assert (held_out.mapped == held_out.labelled).mean(axis=0).min() > 0.8


def test_the_fit_cannot_learn_labels_that_are_noise(labels):
    """So the agreement does not come from a problem's own label leaking into its fold."""
    rng = np.random.default_rng(0)
    noise = [Label(label.features, dict.fromkeys(DIMENSIONS, 0) | {"AS": int(rng.integers(4))}) for label in labels]
    held_out = hold_out(noise)
    assert (held_out.mapped == held_out.labelled)[:, 0].mean() == pytest.approx(0.25, abs=0.08)


@given(st.data())
def test_more_of_any_amount_never_lowers_a_level(labels, data):
    features = data.draw(st.sampled_from([label.features for label in labels]))
    name = data.draw(st.sampled_from(sorted(features.amounts)))
    more = replace(
        features, amounts=features.amounts | {name: features.amounts[name] + data.draw(st.integers(1, 9999))}
    )
    before, after = predict(shipped_map(), features), predict(shipped_map(), more)
    assert all(after[dimension] >= before[dimension] for dimension in DIMENSIONS)


def test_features_by_hand():
    data = {"events": ["A", "B", "C", "D"], "question": ["A", "before", "C"]}
    data["facts"] = [["A", "before", "B"], ["B", "before", "C"], ["D", "during", "C"]]
    problem = load_problem("interval", data)
    assert features_of(problem, problem.prompt("plain", "answer")) == Features(
        "intervals",
        {"facts": 3, "relations named": 2, "steps": 1, "steps with several relations": 0, "steps to write": 0},
        ["question yes_no", "prompt plain", "reply answer"],
    )
    table = {"p": {"a": ["p", "q"]}, "q": {"a": ["q"], "b": []}}
    problem = load_problem("nfa", {"transitions": table, "start": ["p"], "input": ["a", "a", "a"]})
    assert features_of(problem, problem.prompt("terse", "lines")) == Features(
        "machines with a table",
        {"steps": 3, "rules": 3, "states at once": 7 / 4, "steps to write": 3},
        ["nfa", "prompt terse", "reply lines"],
    )


@pytest.mark.parametrize("family", BUILT_IN)
@pytest.mark.parametrize("prompt", ["full", "short", "terse"])
@pytest.mark.parametrize("reply", ["trace", "answer", "lines"])
def test_a_problem_has_the_same_levels_drawn_as_loaded(family, prompt, reply):
    example = example_at(Stream(make_task(family, prompt=prompt, reply=reply)), 0)
    fields = demand_fields(example.problem, example.prompt)
    assert set(fields) > set(DIMENSIONS)
    assert demand_fields(load_problem(family, example.record()["problem"]), example.prompt) == fields


def test_another_wording_or_a_users_family_has_no_levels():
    class Riddle(DfaProblem):
        pass

    problem = Stream(make_task("dfa")).problem(0)
    assert demand_fields(problem, problem.prompt("short", "trace") + " Answer in Latin verse.") == {}
    riddle = Riddle(problem.transitions, problem.start, problem.input)
    assert demand_fields(riddle, riddle.prompt("short", "trace")) == {}
