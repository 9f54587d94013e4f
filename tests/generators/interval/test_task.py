import statistics
from collections import Counter, defaultdict
from random import Random

import networkx
import pytest

from support.path_consistency import PlainNetwork
from support.readers import solve
from tracegym.core.errors import UserError
from tracegym.generators import Stream, load_problem, make_task
from tracegym.generators.interval import paper
from tracegym.generators.interval.algebra import NAMES
from tracegym.generators.interval.difficulty import Target
from tracegym.generators.interval.isomorphism import SeenGraphs
from tracegym.generators.interval.tracebench import tracebench
from tracegym.generators.stream import split_of
from tracegym.rewards import verify

WEIGHTS = dict(zip(NAMES, [1, 1, 1.1, 1.1, 2, 2, 1.5, 1.5, 2, 2, 1.5, 1.5, 0.8], strict=True))
TABLE_3 = {
    10: (3, 2.00, 9.36),
    45: (7, 10.18, 44.97),
    80: (10, 22.03, 81.14),
    115: (12, 32.98, 114.33),
    150: (14, 45.98, 148.32),
    185: (16, 59.98, 185.40),
}


def draw(count, **knobs):
    stream = Stream(make_task("interval", **knobs))
    return [stream[index] for index in range(count)]


def by_asked_relation(records):
    """The accuracy of the best guess from the asked relation, fitted on these same records."""
    answers = defaultdict(Counter)
    for record in records:
        answers[record["problem"]["question"][1]][record["answer"]] += 1
    return sum(max(each.values()) for each in answers.values()) / len(records)


def commonest_truth(records):
    return max(Counter(record["trace"][-1]["rel"] for record in records).values()) / len(records)


@pytest.mark.parametrize("target", [14, 17, 20, 28, 45, 80, 115, 185, 400, 1000])
def test_planted_problems_lie_within_a_tenth_of_their_target(target):
    for record in draw(12 if target > 200 else 150, difficulty=target):
        events = record["problem"]["events"]
        facts = record["problem"]["facts"]
        score = len(events) ** 1.75 * statistics.fmean(WEIGHTS[relation] for _, relation, _ in facts)
        assert record["difficulty"] == pytest.approx(score, abs=0.006)
        assert abs(score - target) <= target / 10
        assert len(set(events)) == len(events) >= 4


def test_event_names_go_past_z():
    assert any(len(name) == 2 for name in draw(1, difficulty=1000)[0]["problem"]["events"])


@pytest.mark.parametrize("hops", range(2, 11))
def test_hops_is_the_shortest_chain_of_facts(hops):
    for record in draw(40, hops=hops):
        graph = networkx.Graph(fact[::2] for fact in record["problem"]["facts"])
        assert networkx.shortest_path_length(graph, *record["problem"]["question"][::2]) == hops == record["hops"]
        assert len(record["trace"]) == hops - 1


@pytest.mark.parametrize("sampler", ["planted", "paper"])
def test_only_the_chosen_relations_are_stated(sampler):
    records = draw(60, relations="before,meets,during", difficulty=30, sampler=sampler)
    assert {fact[1] for record in records for fact in record["problem"]["facts"]} == {"before", "meets", "during"}


@pytest.mark.parametrize(
    ("knobs", "advice"),
    [
        ({"difficulty": 10, "hops": 5}, r"nearest that works is difficulty (\d+), or hops 2"),
        ({"difficulty": 1000, "sampler": "paper"}, r"nearest that works is difficulty (\d+), or sampler planted"),
    ],
)
def test_an_impossible_combination_names_one_that_works(knobs, advice):
    with pytest.raises(UserError, match=advice) as refusal:
        make_task("interval", **knobs)
    make_task("interval", **knobs | {"difficulty": str(refusal.value).split("is difficulty ")[1].split(",")[0]})


def test_a_relation_that_settles_nothing_is_refused():
    with pytest.raises(UserError, match="nearest that works is relations"):
        make_task("interval", relations="equals", difficulty=45)


@pytest.mark.parametrize(
    "knobs",
    [
        {"difficulty": 10},
        {"difficulty": 20},
        {"difficulty": 45, "hops": 2},
        {"hops": 5},
        {"hops": 8},
        {"difficulty": 115},
        {"difficulty": 10, "sampler": "paper"},
    ],
    ids=str,
)
def test_the_asked_relation_says_nothing(knobs):
    records = draw(5000, prompt="short", **knobs)
    assert Counter(record["answer"] for record in records) == {"YES": 2500, "NO": 2500}
    assert by_asked_relation(records) <= 0.53
    assert knobs.get("difficulty", 45) < 45 or commonest_truth(records) <= 0.2


@pytest.mark.parametrize(
    "knobs",
    [
        {"prompt": "plain"},
        {"question": "which"},
        {"open": 0.5},
        {"open": 0.5, "question": "which"},
        {"sampler": "paper"},
        {"hops": 6},
    ],
    ids=str,
)
def test_each_form_is_answered_by_a_reader_of_its_text(knobs):
    records = draw(60, **knobs)
    for record in records:
        assert solve("interval", record["prompt"]) == record["answer"]
        assert bool(record["trace"]) == (record["answer"] != "Unsure")
    assert (15 < sum(record["answer"] == "Unsure" for record in records) < 45) == ("open" in knobs)


def test_the_full_prompt_has_six_sections():
    assert draw(1)[0]["prompt"].count("# ") == 6


def test_a_held_out_prompt_is_never_trained_on_even_where_problems_are_few():
    task = make_task("interval", difficulty=10, relations="before", prompt="short")
    prompts = {
        split: {Stream(task, seed, split)[index]["prompt"] for seed in (0, 1) for index in range(1500)}
        for split in ("train", "validation", "test")
    }
    assert sum(map(len, prompts.values())) == len(set().union(*prompts.values()))


def test_algorithm_2_builds_the_same_graphs_on_either_solver():
    fast = paper.graphs(Random(0), Target(45))
    plain = paper.graphs(Random(0), Target(45), PlainNetwork)
    assert [next(fast) for _ in range(10)] == [next(plain) for _ in range(10)]


@pytest.fixture(scope="module")
def levels():
    found = defaultdict(list)
    for record in tracebench(0, {}):
        found[record["level"]].append(record)
    return found


def test_tracebench_reproduces_table_3(levels):
    assert list(levels) == list(TABLE_3)
    for level, (events, facts, difficulty) in TABLE_3.items():
        graphs = list({record["graph"]: record for record in levels[level]}.values())
        assert (len(graphs), len({record["prompt"] for record in levels[level]})) == (40, 200)
        assert {len(graph["problem"]["events"]) for graph in graphs} == {events}
        assert statistics.fmean(len(graph["problem"]["facts"]) for graph in graphs) == pytest.approx(facts, abs=1.5)
        assert statistics.fmean(graph["difficulty"] for graph in graphs) == pytest.approx(
            difficulty, rel=0.08 if level == 10 else 0.05
        )


def test_tracebench_is_balanced_proved_held_out_and_free_of_twins(levels):
    for level, records in levels.items():
        assert by_asked_relation(records) == 0.5
        assert level < 45 or commonest_truth(records) <= 0.2
        seen = SeenGraphs()
        new = 0
        for record in records:
            problem = load_problem("interval", record["problem"])
            verdict = verify(problem, problem.reference_reply())
            assert verdict.valid and verdict.proved
            assert (split_of(problem), problem.answer) == ("test", record["answer"])
            assert (problem.trace(), problem.difficulty) == (record["trace"], record["difficulty"])
            new += seen.add(len(problem.events), problem.facts)
        assert new == 40
        assert all(solve("interval", record["prompt"]) == record["answer"] for record in records[::20])


def test_tracebench_can_sample_as_the_paper_does():
    records = list(tracebench(0, {"levels": "45", "answers": "paper", "questions": 1300}))
    assert 70 < sum(record["answer"] == "YES" for record in records) < 130


def test_there_are_49_graphs_of_three_events(cli):
    assert len({record["graph"] for record in tracebench(0, {"levels": [10], "graphs": 49})}) == 49
    cli("generate", "tracebench", "--levels", 10, "--graphs", 50).refused("only 49 distinct graphs")
    cli("generate", "interval", "--sampler", "paper", "--difficulty", 10, "--distinct", "--count", 50).refused(
        "only 49"
    )


def test_ordered_facts_begin_with_the_chain_and_keep_to_the_allowed_relations():
    stream = Stream(make_task("interval", facts="ordered", hops=3))
    for problem in (stream[index]["problem"] for index in range(30)):
        lhs, _, rhs = problem["question"]
        chain = problem["facts"][:3]
        assert [fact[0] for fact in chain] + [rhs] == [lhs] + [fact[2] for fact in chain]
    stream = Stream(make_task("interval", facts="ordered", relations="before,meets,during"))
    stated = {fact[1] for index in range(30) for fact in stream[index]["problem"]["facts"]}
    assert stated == {"before", "meets", "during"}
    with pytest.raises(UserError, match="no order"):
        make_task("interval", facts="ordered", sampler="paper")
