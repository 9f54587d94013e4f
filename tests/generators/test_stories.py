"""`prompt: story` tells the terse problems in everyday words."""

import json
from collections import defaultdict
from dataclasses import dataclass

import pytest

from support.story_readers import solve_story
from tracegym.core.errors import UserError
from tracegym.generators import Stream, load_problem, make_task
from tracegym.generators.audit import MARGIN, audit, shortcut_scores
from tracegym.generators.automata.dfa import Dfa, DfaProblem, ToldDfa
from tracegym.generators.interval.tracebench import tracebench
from tracegym.generators.keys import problem_key
from tracegym.rewards import verify

VARIANTS = [
    ("interval", {"open": 0.3}),
    ("interval", {"sampler": "deep", "question": "which"}),
    ("interval", {"sampler": "paper", "difficulty": 20, "question": "which"}),
    ("dfa", {"length": 6}),
    ("dfa", {"length": 6, "question": "accept", "numbered": True}),
    ("nfa", {"length": 5}),
    ("nfa", {"length": 1, "question": "accept", "branching": 3, "epsilon": 2}),
    ("transducer", {"length": 6, "outputs": 3, "numbered": True}),
    ("pushdown", {"length": 12}),
    ("pushdown", {"length": 9, "question": "stack", "kinds": 2, "numbered": True}),
]
every_variant = pytest.mark.parametrize(("name", "knobs"), VARIANTS, ids=str)


def records(name, knobs, split, count):
    stream = Stream(make_task(name, **{"prompt": "story"} | knobs), split=split)
    return [json.loads(json.dumps(stream[index])) for index in range(count)]


def in_every_setting(name, knobs):
    return records(name, knobs, "train", 24) + records(name, knobs, "test", 16)


@every_variant
def test_a_reader_of_the_story_alone_gets_its_answer_and_the_reference_is_proved(name, knobs):
    settings = set()
    for record in in_every_setting(name, knobs):
        answer = solve_story(name, record["prompt"])
        assert answer.lower() == record["answer"].lower()
        problem = load_problem(name, record["problem"])
        assert verify(problem, answer, reply="answer").correct
        for reply in ("trace", "lines"):
            verdict = verify(problem, problem.reference_reply(reply), reply=reply)
            assert (verdict.correct, verdict.proved) == (True, problem.has_proof())
        settings.add(record["setting"])
    assert settings == set(problem.settings)


@pytest.mark.parametrize(
    ("name", "knobs"), [("interval", {"difficulty": 400}), ("dfa", {"states": 30, "alphabet": 8})], ids=str
)
def test_names_do_not_run_out(name, knobs):
    for record in records(name, knobs, "train", 2):
        assert "-2" in record["prompt"]
        assert solve_story(name, record["prompt"]).lower() == record["answer"].lower()
        problem = load_problem(name, record["problem"])
        assert verify(problem, problem.reference_reply("lines"), reply="lines").proved


@every_variant
@pytest.mark.parametrize("split", ["train", "test"])
def test_a_story_is_the_terse_problem_of_its_index(name, knobs, split):
    for told, terse in zip(
        records(name, knobs, split, 6), records(name, knobs | {"prompt": "terse"}, split, 6), strict=True
    ):
        assert told["problem"] == terse["problem"] | {"story": told["problem"]["story"]}
        assert told["id"] == terse["id"].partition("@")[0] + "@story"
        assert told["difficulty"] == terse["difficulty"]
        one, other = (load_problem(name, record["problem"]) for record in (told, terse))
        assert (problem_key(one), one.chance()) == (problem_key(other), other.chance())
        if name != "pushdown":
            words = told["problem"]["story"]["names"]
            assert told["answer"].split() == [words.get(each, each) for each in terse["answer"].split()]


def test_tracebench_tells_the_same_problems():
    knobs = {"levels": [45], "graphs": 3, "questions": 6}
    for told, usual in zip(tracebench(0, knobs | {"prompt": "story"}), tracebench(0, knobs), strict=True):
        assert told["problem"] == usual["problem"] | {"story": told["problem"]["story"]}
        assert solve_story("interval", told["prompt"]) == usual["answer"]


@pytest.mark.parametrize("name", ["interval", "dfa", "pushdown"])
def test_the_test_split_has_settings_and_names_of_its_own(name):
    settings, names = defaultdict(set), defaultdict(set)
    for split in ("train", "validation", "test"):
        for record in records(name, {}, split, 30):
            settings[split].add(record["setting"])
            names[split] |= set(record["problem"]["story"]["names"].values())
    assert settings["train"] == settings["validation"]
    assert len(settings["test"]) >= 2
    assert settings["test"].isdisjoint(settings["train"])
    assert names["test"].isdisjoint(names["train"] | names["validation"])


@pytest.mark.parametrize(("name", "knobs"), [("interval", {"sampler": "deep"}), ("dfa", {})], ids=str)
def test_no_shortcut_beats_chance_in_stories(name, knobs):
    task = make_task(name, prompt="story", **knobs)
    stream = Stream(task)
    problems = [stream.problem(index).in_any_setting() for index in range(1600)]
    scores = shortcut_scores(task, problems[:800], problems[800:])
    assert "the story's setting" in scores
    assert max(scores.values()) <= problems[0].chance() + MARGIN


def test_the_audit_would_find_a_story_whose_words_give_it_away(monkeypatch):
    def tell(problem, rng):
        return f"All roads lead to {problem.answer}."

    monkeypatch.setattr(ToldDfa, "tell", tell)
    found = audit(make_task("dfa", prompt="story", length=8), 200)
    assert {"bag of n-grams", "the name that comes most"} <= set(found["leaks"])


HOUSE = {"setting": "house", "names": {"A": "attic", "B": "porch", "x": "lift"}}
TWO_ROOMS = {"start": "A", "input": "x", "transitions": {"A": {"x": "B"}, "B": {"x": "A"}}, "story": HOUSE}
EITHER_ROOM = TWO_ROOMS | {"transitions": {"A": {"x": "A B"}, "B": {"x": "A"}}}
DISHES = {"input": "([]<", "story": {"setting": "dishes", "names": {"(": "pan", "[": "lid", "{": "tray", "<": "bowl"}}}


@pytest.mark.parametrize(
    ("name", "data", "reply", "answer"),
    [
        ("dfa", TWO_ROOMS, "The porch.", "porch"),
        ("dfa", TWO_ROOMS, "She takes the lift, so she ends up in the porch.", "porch"),
        ("dfa", TWO_ROOMS, "the porch or the attic", None),
        ("dfa", TWO_ROOMS, "B", None),
        ("nfa", EITHER_ROOM, "The porch and the attic", "attic porch"),
        ("nfa", EITHER_ROOM, "The porch or the attic", "attic porch"),
        ("nfa", EITHER_ROOM, "Perhaps she could end up in the porch or the attic.", None),
        ("nfa", EITHER_ROOM, "It is the porch, or maybe the attic.", None),
        ("dfa", TWO_ROOMS, "She could end up in the porch or the attic.", None),
        ("pushdown", DISHES, "a bowl, and then a pan", "bowl pan"),
        ("pushdown", DISHES, "> )", None),
        ("pushdown", DISHES, "the", None),
    ],
)
def test_an_answer_is_read_in_the_words_of_the_story(name, data, reply, answer):
    assert verify(load_problem(name, data), reply, reply="answer").answer == answer


# How a reply answers each setting's question in its own words: for one place, and for several.
ENDINGS = {
    "house": ("she ends up in the", "she could end up in the"),
    "ball": ("the ball ends up with", "the ball could end up with"),
    "travel": ("he ends up in", "he could end up in"),
    "radio": ("it ends up on", "it could end up on"),
    "farm": ("she finishes the day at the", "she could finish the day at the"),
    "office": ("the file finishes with the", "the file could finish with the"),
    "voyage": ("it comes to rest on", "it could come to rest on"),
}


@pytest.mark.parametrize("setting", ToldDfa.settings)
@pytest.mark.parametrize("lead", ["", "Let me see.\nSo ", "After the last one, "])
def test_an_answer_in_the_words_of_the_question_is_read_in_every_setting(setting, lead):
    """Otherwise the settings of the test split would seem harder than the others."""
    story = {"story": HOUSE | {"setting": setting}}
    one, several = ENDINGS[setting]
    for name, data, words, answer in [
        ("dfa", TWO_ROOMS, f"{one} porch", "porch"),
        ("dfa", TWO_ROOMS, f"{one} attic", "attic"),
        ("nfa", EITHER_ROOM, f"{several} porch or attic", "attic porch"),
    ]:
        assert verify(load_problem(name, data | story), f"{lead}{words}.", reply="answer").answer == answer


@pytest.mark.parametrize(
    ("name", "data", "step", "flaw"),
    [
        ("dfa", TWO_ROOMS, {"from": "the attic", "symbol": "the lift", "to": "Porch"}, None),
        ("dfa", TWO_ROOMS, {"from": "attic", "symbol": "lift", "to": "attic"}, "false"),
        ("dfa", TWO_ROOMS, {"from": "A", "symbol": "x", "to": "B"}, "invented"),
        ("nfa", EITHER_ROOM, {"from": "attic", "symbol": "lift", "to": "the attic or the porch"}, None),
        ("nfa", EITHER_ROOM, {"from": ["attic"], "symbol": "lift", "to": "porch"}, "false"),
        ("pushdown", DISHES, {"symbol": "add pan", "stack": ["pan"]}, None),
        ("pushdown", DISHES, {"symbol": "add-pan", "stack": "lid"}, "false"),
        ("pushdown", DISHES, {"symbol": "remove-pan", "stack": "pan"}, "false"),
        ("pushdown", DISHES, {"symbol": "(", "stack": "("}, "invented"),
    ],
)
def test_a_step_is_checked_in_the_words_of_the_story(name, data, step, flaw):
    bad_step = load_problem(name, data).check([step]).bad_step
    assert (bad_step and bad_step.kind) == flaw


@pytest.mark.parametrize(
    ("story", "complaint"),
    [
        (HOUSE | {"setting": "moon"}, "story: unknown setting 'moon'"),
        (HOUSE | {"names": {"A": "attic"}}, "story: names: 'B' needs one word"),
        (HOUSE | {"names": {"A": "attic", "B": "Attic", "x": "lift"}}, "two of them have the same word"),
    ],
)
def test_a_damaged_story_is_refused(story, complaint):
    with pytest.raises(UserError, match=complaint):
        load_problem("dfa", TWO_ROOMS | {"story": story})


def test_a_family_without_stories_says_so():
    with pytest.raises(UserError, match="semiautomaton: prompt: this family has no story"):
        make_task("semiautomaton", prompt="story")

    class Backwards(DfaProblem):
        def answer_of(self, states, input):
            return states[0]

    @dataclass(frozen=True, kw_only=True)
    class Own(Dfa):
        def draw(self, rng, yes):
            machine = super().draw(rng, yes)
            return Backwards(machine.transitions, machine.start, machine.input)

    with pytest.raises(UserError, match="there is no story for a Backwards"):
        Stream(Own(prompt="story"))[0]
