"""An archive holds only what is known to be safe, and is compared as its original is."""

import gzip
import json

import pytest

from support.commands import read_lines, write_lines
from support.endpoint import completion, serving
from tracegym.eval.results.store import read_columns
from tracegym.eval.statistics.scores import ItemScores
from tracegym.generators import Stream, make_task

SECRET = "The zebra crossed the river at dawn, and then it slept"


@pytest.fixture
def archive(cli, tmp_path):
    def run(rows, name="results"):
        cli("archive", write_lines(tmp_path / f"{name}.jsonl", rows), "--out", tmp_path / "kept").ok()
        return tmp_path / "kept" / f"{name}.jsonl.gz"

    return run


def text_of(copy):
    return gzip.decompress(copy.read_bytes()).decode()


def results(**fields):
    return [{"benchmark": "quiz", "id": str(id), "correct": id % 2 == 0, **fields} for id in range(6)]


@pytest.mark.parametrize(
    "fields",
    [
        *({name: SECRET} for name in ("cluster", "graph", "group", "task", "passage", "problem", "level", "reply")),
        {"cluster": "zebra"},
        {"choices": ["zebra", "horse"]},
        {"benchmark": f"quiz/{SECRET}", "group": SECRET},
        {"id": SECRET},
        {"id": "zebra", "question": "zebra"},
        {"settings": {"system_prompt": SECRET}},
        {"problem": "2 + 2", "question": SECRET},
        {"task": "dfa", "problem": {"story": SECRET}, "question": SECRET},
        {"task": "mine:Stories", "proved": False, "problem": {"story": SECRET}, "question": SECRET},
        {"bad_step": {"number": 1, "kind": "false", "reason": "zebra"}},
    ],
    ids=json.dumps,
)
def test_no_field_passes_on_a_benchmarks_text(archive, fields):
    assert "zebra" not in text_of(archive(results(**fields)[:1]))


def test_clusters_stay_apart_and_names_stay_readable(archive):
    rows = [row | {"cluster": f"{SECRET} {place // 3}"} for place, row in enumerate(results(group="computer science"))]
    [column] = read_columns(archive(rows)).values()
    assert list(ItemScores(column).draws.clusters) == [0, 0, 0, 1, 1, 1]
    assert (list(column.replies), column.rows[0]["group"]) == (list("012345"), "computer science")


def test_generated_problems_stay_but_not_what_a_user_added_to_them(archive):
    record = Stream(make_task("dfa", length=3))[0]
    ours = {"task": "dfa", "problem": record["problem"] | {"story": SECRET}, "question": SECRET}
    theirs = {"task": "sums:Sums", "proved": True, "problem": {"digits": [1, 2]}, "id": "other"}
    text = text_of(archive([results(**ours)[0], results(**theirs)[0]]))
    assert [json.loads(line)["problem"] for line in text.splitlines()] == [record["problem"], {"digits": [1, 2]}]
    assert "zebra" not in text


def test_archives_of_different_grader_versions_are_not_compared(archive, cli, tmp_path):
    ours = {"fingerprint": "f", "response": "x"}
    old, new = archive(results(**ours), "old"), archive(results(**ours, grader_version=3), "new")
    cli("transfer", "--base", old, new, "--out", tmp_path / "report").refused("different versions")

    archived_by_an_earlier_release = write_lines(tmp_path / "early.jsonl", results(fingerprint="f", format_version=1))
    cli("transfer", "--base", archived_by_an_earlier_release, new, "--out", tmp_path / "report").refused("versions")


def test_an_archive_is_compared_with_whole_results_only_under_the_same_system_prompt(archive, cli, tmp_path):
    base = archive(results(settings={"system_prompt": SECRET}))
    same = write_lines(tmp_path / "same.jsonl", results(settings={"system_prompt": SECRET}))
    other = write_lines(tmp_path / "other.jsonl", results(settings={"system_prompt": f"{SECRET} well"}))
    cli("transfer", "--base", base, same, "--out", tmp_path / "report").ok()
    cli("transfer", "--base", base, other, "--out", tmp_path / "report").refused("different settings")


@pytest.mark.parametrize("name", ["my\u00a0quiz", "my\u202fquiz", "my \u200bquiz"])
def test_an_odd_space_in_a_benchmarks_name_makes_no_second_column(cli, tmp_path, name):
    table = write_lines(tmp_path / "quiz.jsonl", [{"question": "Seven?", "target": 7}])
    file = tmp_path / "out" / "base.jsonl"
    with serving(lambda _: completion("7")) as address:
        for spelling in ("my quiz", name):
            entry = json.dumps({"benchmark": "file", "path": str(table), "name": spelling})
            cli("eval", "--model", "m", "--base_url", address, "--benchmarks", entry, "--out", file.parent).ok()
    assert list(read_columns(file)) == ["my quiz"]

    write_lines(file, [row | {"correct": False} for row in read_lines(file)])
    cli("regrade", file).ok()
    assert [row["correct"] for row in read_lines(file)] == [True]
