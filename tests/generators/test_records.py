"""An interval problem that is loaded from its givens."""

import pytest

from tracegym.core.errors import UserError
from tracegym.generators import Stream, load_problem, make_task


@pytest.mark.parametrize("alpha", [0, 1e9, "steep", True])
def test_an_alpha_outside_the_knobs_range_is_refused(alpha):
    with pytest.raises(UserError, match="alpha: must be"):
        load_problem("interval", Stream(make_task("interval"))[0]["problem"] | {"alpha": alpha})


def test_an_open_question_comes_back_without_a_proof():
    record = Stream(make_task("interval", open=1))[0]
    problem = load_problem("interval", record["problem"])
    assert (problem.answer, problem.trace(), problem.data()) == ("Unsure", [], record["problem"])
