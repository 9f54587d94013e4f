"""The speed of making problems and of verifying replies, on one core."""

import itertools
import sys
from random import Random

from measure import ROOT, TRACEGYM, command, main, seconds

from tracegym import rewards
from tracegym.generators import Stream, load_problem, make_task
from tracegym.generators.interval import paper
from tracegym.generators.interval.difficulty import Target
from tracegym.generators.interval.network import Network
from tracegym.generators.rows import flat_row

FAMILIES = ("dfa", "nfa", "transducer", "pushdown", "semiautomaton")
GROUP_SIZE = 8
SYMBOLS_TIMED = 60_000


def seconds_each(items, count, repeats=3):
    """Seconds for one of the first `count` items, by index."""
    items[0]  # What is done only once is not timed.
    return seconds(lambda: [items[index] for index in range(count)], repeats) / count


def samplers():
    """Intervals at difficulty 115, against Algorithm 2 with a full path-consistency pass for each candidate edge."""
    sys.path.insert(0, str(ROOT / "tests"))
    from support.path_consistency import PlainNetwork

    def seconds_a_graph(solver, count=40):  # The same graphs on either solver.
        return seconds(lambda: list(itertools.islice(paper.graphs(Random(0), Target(115), solver), count))) / count

    as_in_paper = Stream(make_task("interval", difficulty=115, sampler="paper"))
    planted = Stream(make_task("interval", difficulty=115))
    baseline = seconds_a_graph(PlainNetwork)
    print(f"  baseline: {baseline * 1000:.0f} ms a graph")
    for name, time in [
        ("paper sampler, a graph", seconds_a_graph(Network)),
        ("paper sampler, a problem", seconds_each(as_in_paper, 200, repeats=1)),
        ("planted sampler, a problem", seconds_each(planted, 2000)),
    ]:
        print(f"  {name}: {time * 1000:.2f} ms, {baseline / time:.0f} times as fast")


def verifier():
    """trace_validity on ten-step replies, eight to a problem, each problem loaded from its JSON."""
    stream = Stream(make_task("interval", difficulty=115, hops=11))
    rows = []
    replies = []
    for record in itertools.islice((record for record in stream if len(record["trace"]) == 10), 500):
        rows += [flat_row(record)] * GROUP_SIZE
        replies += [load_problem(record["task"], record["problem"]).reference_reply()] * GROUP_SIZE
    columns = {name: [row[name] for row in rows] for name in ("task", "problem", "reply")}
    assert set(rewards.trace_validity(replies, **columns)) == {1}
    print(f"  {len(rows) / seconds(lambda: rewards.trace_validity(replies, **columns), 3):.0f} replies a second")


def families():
    """Whole problems a second at length 20, and the time for a symbol as the input grows."""
    import reasoning_gym

    for name in FAMILIES:
        times = {}
        for length in (20, 100, 1000):
            times[length] = seconds_each(Stream(make_task(name, length=length)), SYMBOLS_TIMED // length)
        by_symbol = ", ".join(f"{time / length * 1e6:.1f} us at {length}" for length, time in times.items())
        print(f"  {name}: {1 / times[20]:.0f} a second; a symbol takes {by_symbol}")
    for name in ("family_relationships", "shortest_path"):
        theirs = reasoning_gym.create_dataset(name, size=3000, seed=0)
        print(f"  reasoning-gym's {name}: {1 / seconds_each(theirs, 3000):.0f} a second")


def commands():
    """`tracegym generate`, from the start of the process to its end."""
    fastest = min(command(*TRACEGYM, "generate", "interval")[0] for _ in range(3))
    print(f"  one problem: {fastest:.2f} s")
    print(f"  TRACEBench: {command(*TRACEGYM, 'generate', 'tracebench')[0]:.1f} s")


def streaming():
    """Peak memory as the number of problems grows. This part takes about ten minutes."""
    for count in (10_000, 1_000_000):
        time, peak = command(*TRACEGYM, "generate", "interval", "--difficulty", 115, "--count", count)
        print(f"  {count} problems at difficulty 115: {time:.0f} s, {peak:.0f} MiB")


if __name__ == "__main__":
    main(samplers, verifier, families, commands, streaming)
