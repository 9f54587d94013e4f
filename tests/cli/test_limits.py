"""Each limit in docs/files.md holds on both sides."""

import json

import pytest

from support.commands import write_lines
from tracegym.core.configs import parse_yaml
from tracegym.core.errors import UserError


def chain(events):
    facts = [[f"e{number}", "before", f"e{number + 1}"] for number in range(events - 1)]
    return {"task": "interval", "problem": {"facts": facts, "question": ["e0", "before", "e2"]}, "response": "YES"}


def loop(length):
    problem = {"start": "q0", "input": "a" * length, "transitions": {"q0": {"a": "q0"}}}
    return {"task": "dfa", "problem": problem, "response": "q0"}


def padded(characters):
    return loop(1) | {"response": "q0".rjust(characters)}


def nested(levels):
    return loop(1) | {"note": json.loads("[" * (levels - 1) + "]" * (levels - 1))}


@pytest.mark.parametrize(("line", "limit"), [(chain, 200), (loop, 10_000), (padded, 10_000_000), (nested, 100)])
def test_a_line_at_the_limit_is_judged_and_one_past_it_is_refused(cli, tmp_path, line, limit):
    assert cli("verify", write_lines(tmp_path / "at.jsonl", [line(limit)])).records[0]["correct"]
    cli("verify", write_lines(tmp_path / "past.jsonl", [line(limit + 1)])).refused("line 1", f"limit is {limit}")


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("dfa --length 10001", "at most 10000"),
        ("dfa --states 201", "at most 200"),
        ("interval --hops 33", "at most 32"),
        ("interval --difficulty 5001", "at most 5000"),
        ("interval --difficulty 5000 --alpha 1", "the nearest that works"),
        ("interval --sampler paper --difficulty 1000", "sampler planted"),
    ],
)
def test_a_knob_past_its_limit_is_refused(cli, words, phrase):
    cli("generate", *words.split()).refused(phrase)


def doubling(first, later):
    return f"a0: &a0 {first}\n" + "".join(f"a{n}: &a{n} {later.replace('@', f'*a{n - 1}')}\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("[" * 101 + "]" * 101, "limit is 100 levels"),
        ("- " * 100_000, "limit is 100 levels"),
        ("a: &a [*a]", "limit is 100 levels"),
        (doubling("[1]", "[@, @]"), "limit of 1000000 values"),
        (doubling("{b: 1}", "{<<: [@, @]}"), "limit of 1000000 values"),
        ("a: " + "9" * 5000, "not valid YAML"),
    ],
    ids=["deep", "deeper than Python's stack", "circle", "aliases", "merges", "digits"],
)
def test_yaml_past_its_limits_is_refused(text, phrase):
    with pytest.raises(UserError, match=phrase):
        parse_yaml(text)


def test_yaml_within_its_limits_is_read():
    assert parse_yaml("[" * 100 + "]" * 100) == json.loads("[" * 100 + "]" * 100)
    assert parse_yaml("a: &a {b: 1}\nc: {<<: *a, d: 2}")["c"] == {"b": 1, "d": 2}
