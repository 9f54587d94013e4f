import itertools
import re
from collections import Counter

import networkx
import pytest

from support.path_consistency import closure
from support.readers import BIT
from tracegym.core.errors import UserError
from tracegym.generators import Stream, load_problem, make_task
from tracegym.generators.audit import audit
from tracegym.generators.interval.algebra import RELATIONS, compose, converse, read_relations, spell
from tracegym.generators.interval.endpoints import agreed_orders
from tracegym.generators.table_free import best_policy
from tracegym.rewards import verify

TRUTHS = ["overlaps", "overlapped-by", "during", "contains"]


def deep(**knobs):
    return make_task("interval", sampler="deep", **knobs)


def draw(count, **knobs):
    stream = Stream(deep(**knobs))
    return [stream[index] for index in range(count)]


def implied(facts):
    """By plain path consistency: the relations that these facts leave to each pair of names."""
    events = list(dict.fromkeys(event for u, _, v in facts for event in (u, v)))
    table = closure(len(events), [(events.index(u), BIT[name], events.index(v)) for u, name, v in facts])
    return {(u, v): table[i][j] for (i, u), (j, v) in itertools.product(enumerate(events), repeat=2)}


def routes_of(problem):
    graph = networkx.Graph(fact[::2] for fact in problem["facts"])
    return sorted(networkx.all_simple_paths(graph, *problem["question"][::2]), key=len)


def facts_on(route, problem):
    return [fact for fact in problem["facts"] if {fact[0], fact[2]} <= set(route)]


@pytest.mark.parametrize("hops", [2, 3, 4])
def test_ordered_facts_follow_each_route_in_turn_and_the_steps_face_the_same_way(hops):
    for record in draw(25, hops=hops, facts="ordered"):
        routes = routes_of(record["problem"])
        links = [link for route in routes for link in itertools.pairwise(route)]
        assert [(u, v) for u, _, v in record["problem"]["facts"]] == links
        forward = [pair for route in routes for pair in itertools.combinations(route, 2)]
        assert all((step["lhs"], step["rhs"]) in forward for step in record["trace"])


@pytest.mark.parametrize(
    "knobs",
    [
        {"sampler": "deep", "hops": 4, "facts": "ordered"},
        {"sampler": "deep", "hops": 3, "difficulty": 130},
        {"hops": 4, "difficulty": 80, "question": "which"},
    ],
    ids=str,
)
def test_a_walk_says_what_each_route_gives_so_far_and_proves_the_same_problem(knobs):
    walked, usual = (Stream(make_task("interval", proof=proof, **knobs)) for proof in ("walk", "valid"))
    for index in range(25):
        record = walked[index]
        problem, steps = record["problem"], record["trace"]
        assert record | {"trace": None} == usual[index] | {"trace": None}
        lhs, _, rhs = problem["question"]
        assert {step["lhs"] for step in steps} == {lhs}
        assert read_relations(steps[-1]["rel"]) == implied(problem["facts"])[lhs, rhs]
        if knobs.get("sampler"):
            starts = [route[:end] for route in routes_of(problem) for end in range(3, len(route) + 1)]
            expected = [(start[-1], implied(facts_on(start, problem))[lhs, start[-1]]) for start in starts]
            assert [(step["rhs"], read_relations(step["rel"])) for step in steps[:-1]] == expected
        reply = walked.problem(index).reference_reply()
        assert verify(load_problem("interval", problem), reply).rewards["trace_validity"] == 1


def test_an_open_question_has_no_walk_and_nor_has_the_papers_sampler():
    assert Stream(make_task("interval", proof="walk", open=1))[0]["trace"] == []
    with pytest.raises(UserError, match="no chain for a proof"):
        make_task("interval", proof="walk", sampler="paper")


def test_patterns_of_relations_recur_at_two_hops_and_seldom_at_three():
    def patterns(hops, count):
        records = draw(count, hops=hops, facts="ordered")
        return {tuple(relation for _, relation, _ in record["problem"]["facts"]) for record in records}

    assert len(patterns(hops=2, count=4000)) == 520
    assert len(patterns(hops=3, count=200)) > 190


@pytest.mark.parametrize(
    "knobs",
    [{"hops": 2}, {"hops": 3}, {"hops": 5}, {"hops": 3, "difficulty": 130}, {"hops": 3, "facts": "ordered"}],
    ids=str,
)
def test_two_routes_settle_the_pair_and_neither_does_alone(knobs):
    for record in draw(25, **knobs):
        problem = record["problem"]
        lhs, asked, rhs = problem["question"]
        short, long = routes_of(problem)
        assert len(short) - 1 == len(long) - 2 == record["hops"] == knobs["hops"]
        assert all(implied(facts_on(route, problem))[lhs, rhs].bit_count() > 1 for route in (short, long))
        closed = implied(problem["facts"])
        assert spell(closed[lhs, rhs]) in TRUTHS
        assert record["answer"] == ("YES" if closed[lhs, rhs] == BIT[asked] else "NO")
        assert all(read_relations(step["rel"]) == closed[step["lhs"], step["rhs"]] for step in record["trace"])
        assert any("|" in step["rel"] for step in record["trace"])


@pytest.mark.parametrize("hops", [2, 3, 7, 12])
def test_unset_the_difficulty_gives_a_bare_ring(hops):
    [record] = draw(1, hops=hops)
    assert len(record["problem"]["events"]) == len(record["problem"]["facts"]) == 2 * hops + 1
    assert len(record["trace"]) == 2 * hops - 2


def test_unset_the_hops_grow_with_the_difficulty():
    assert [draw(1, difficulty=level)[0]["hops"] for level in (24, 44, 68, 97)] == [2, 3, 4, 5]


@pytest.mark.parametrize("question", ["yes_no", "which"])
def test_no_shortcut_to_the_answer_or_to_a_proof(question):
    found = audit(deep(question=question, prompt="terse"), 600)
    assert found["chance"] == (0.5 if question == "yes_no" else 0.25)
    assert found["leaks"] == []
    assert max(found["proof_policies"].values()) <= 0.15


def test_longer_routes_have_no_shortcut_to_a_proof_either():
    stream = Stream(deep(hops=5))
    assert best_policy([stream.problem(index) for index in range(150)]).rate <= 0.15


def test_each_relation_is_asked_as_often_with_yes_as_with_no():
    counts = Counter((record["problem"]["question"][1], record["answer"]) for record in draw(1200, hops=2))
    assert counts.keys() == set(itertools.product(TRUTHS, ["YES", "NO"]))
    assert all(abs(count - 150) < 40 for count in counts.values())


def test_which_offers_four_answers_and_a_loaded_problem_keeps_them():
    [record] = draw(1, question="which", prompt="short")
    assert "overlaps, overlapped-by, during or contains" in record["prompt"]
    assert load_problem("interval", record["problem"]).chance() == 0.25
    others = [name for name in TRUTHS if name != record["answer"]]
    with pytest.raises(UserError, match=f"options: they leave out {record['answer']}"):
        load_problem("interval", record["problem"] | {"options": others})


def steps_along(route, problem):
    """From its first event, up to its last link."""
    closed = implied(facts_on(route, problem))
    return [{"lhs": route[0], "rel": spell(closed[route[0], event]), "rhs": event} for event in route[2:-1]]


@pytest.mark.parametrize("question", ["yes_no", "which"])
def test_each_step_along_either_route_from_either_end_is_progress(question):
    for record in draw(10, hops=4, question=question):
        problem = load_problem("interval", record["problem"])
        for routes in itertools.permutations(routes_of(record["problem"])):
            for ways in itertools.product((1, -1), repeat=2):
                walked = [route[::way] for route, way in zip(routes, ways, strict=True)]
                steps = [step for route in walked for step in steps_along(route, record["problem"])]
                steps.append(record["trace"][-1])
                progress = [problem.check(steps[:count]).progress for count in range(len(steps) + 1)]
                assert progress == sorted(set(progress))
                assert problem.check(steps).complete


def test_a_step_into_a_dead_end_is_no_progress():
    for record in draw(10, question="which"):
        data = record["problem"]
        lhs = data["question"][0]
        [short, long] = routes_of(data)
        dead_end = next(u if v == lhs else v for u, _, v in data["facts"] if lhs in (u, v) and {u, v} - {*short, *long})
        claim = implied(facts_on([dead_end, lhs, short[1]], data))[dead_end, short[1]]
        check = load_problem("interval", data).check([{"lhs": dead_end, "rel": spell(claim), "rhs": short[1]}])
        assert (check.bad_step, check.progress) == (None, 0)


@pytest.mark.parametrize("question", ["yes_no", "which"])
@pytest.mark.parametrize("reply", ["trace", "lines"])
def test_a_terse_prompt_holds_the_whole_problem(question, reply):
    for record in draw(5, prompt="terse", reply=reply, question=question):
        _, *facts, last = record["prompt"].splitlines()
        lhs, asked, rhs = re.fullmatch(r"(\w+) (\S+) (\w+)\?", last).groups()
        truth = spell(implied([fact.split() for fact in facts])[lhs, rhs])
        assert record["answer"] == (truth if asked == "what" else "YES" if asked == truth else "NO")
        problem = load_problem("interval", record["problem"])
        assert verify(problem, problem.reference_reply(reply), reply=reply).proved


def test_orders_that_agree_never_claim_too_much():
    for first, second in itertools.product(RELATIONS, repeat=2):
        assert not compose(first, second) & ~agreed_orders(first, second)
        assert agreed_orders(first, second) == converse(agreed_orders(converse(second), converse(first)))


@pytest.mark.parametrize(
    ("knobs", "message"),
    [
        ({"open": 0.2}, "cannot set open"),
        ({"relations": "before,meets"}, "cannot set relations"),
        ({"density": 0.3}, "cannot set density"),
        ({"hops": 13}, "at most 12"),
        ({"difficulty": 10}, "nearest that works is difficulty 21"),
        ({"difficulty": 44, "hops": 4}, "nearest that works is difficulty 62, or hops 3"),
    ],
)
def test_what_it_cannot_do_is_refused(knobs, message):
    with pytest.raises(UserError, match=message):
        deep(**knobs)
