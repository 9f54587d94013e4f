import csv
import gzip
import json
from collections import Counter

import datasets
import pytest
import yaml

from support.commands import need_module, read_lines, reference_data, write_lines
from tracegym.core.errors import UserError
from tracegym.eval.benchmarks.registry import load_columns, read_benchmarks
from tracegym.eval.engines.engine import Completion
from tracegym.generators.interval.task import Interval


def load(*entries):
    return load_columns(read_benchmarks(list(entries)))


def items_of(entry):
    return {name: items for name, (_, items) in load(entry).items()}


def local(name, **knobs):
    return {"benchmark": name, "path": str(reference_data(f"benchmarks/{name}")), **knobs}


def perfect_reply(name, item):
    if name == "test_of_time":
        return item.target
    if name == "math500":
        return f"\\boxed{{{item.target}}}"
    if name == "mmlu_pro":
        return f"So the answer is ({item.target})"
    return f"The answer is: {item.target[0] if isinstance(item.target, list) else item.target}"


@pytest.mark.parametrize(
    ("name", "knobs", "columns", "count"),
    [
        ("bbh", {}, 19, 4678),
        ("bbeh", {}, 7, 280),
        ("gsm8k", {}, 1, 250),
        ("math500", {}, 1, 200),
        ("mmlu", {}, 1, 240),
        ("mmlu_pro", {"shots": 0}, 1, 210),
        ("arc_challenge", {}, 1, 200),
        ("tram", {}, 5, 630),
        ("tram", {"form": "saq"}, 1, 180),
        ("timebench", {}, 9, 700),
        ("test_of_time", {}, 1, 150),
    ],
)
def test_upstream_files_load_whole_and_their_gold_answers_score(name, knobs, columns, count):
    loaded = load(local(name, **knobs))
    grades = [
        benchmark.grade(item, Completion(perfect_reply(name, item), "stop"))
        for benchmark, items in loaded.values()
        for item in items
    ]
    assert (len(loaded), len(grades), sum(each["correct"] for each in grades)) == (columns, count, count)


@pytest.mark.parametrize(
    ("style", "task"),
    [("cot", "date_understanding"), ("cot", "navigate"), ("direct", "navigate"), ("direct", "dyck_languages")],
)
def test_bbh_prompts_are_those_that_the_published_outputs_were_given(style, task):
    folder = reference_data(f"benchmarks/bbh/code-davinci-002-outputs/code-davinci-002-{style}")
    [file] = folder.glob(f"{task}_few*.json")
    [items] = items_of(local("bbh", groups=[task], style=style, ask_for_form=False)).values()
    given = [each["input"] for each in json.loads(file.read_text())["outputs"]]
    assert items[0].prompt == given[0]  # The reference files keep the examples in their first record only.
    assert all(text.endswith(item.question) for item, text in zip(items, given, strict=True))


@pytest.mark.parametrize(
    ("name", "knobs", "form"),
    [
        ("bbh", {"groups": ["web_of_lies"]}, 'end with "So the answer is"'),
        ("bbh", {"groups": ["web_of_lies"], "style": "direct"}, "Reply with the answer alone"),
        ("bbeh", {}, 'End with "The answer is:"'),
        ("gsm8k", {}, "end with #### and the number"),
        ("gsm8k", {"shots": 0}, "end with #### and the number"),
        ("math500", {}, "final answer in \\boxed{}"),
        ("mmlu", {}, "Reply with the letter"),
        ("mmlu", {"shots": 0}, "Reply with the letter"),
        ("mmlu_pro", {"shots": 0}, "where X is the letter"),
        ("arc_challenge", {}, "Reply with the letter"),
        ("tram", {}, "Reply with the letter"),
        ("timebench", {}, 'End your reply with "The answer is: "'),
        ("timebench", {"groups": ["tempreason_l1"]}, "the month and year"),
        ("test_of_time", {}, "json"),
    ],
)
def test_every_prompt_says_what_form_of_answer_it_wants(name, knobs, form):
    assert all(
        form.lower() in item.prompt.lower() for items in items_of(local(name, **knobs)).values() for item in items
    )


def test_a_table_with_options_asks_for_the_letter(tmp_path):
    file = write_lines(tmp_path / "quiz.jsonl", [{"question": "Red?", "choices": ["sky", "ruby"], "answer": "B"}])
    [item] = items_of({"benchmark": "file", "path": str(file), "options": ["choices"]})["quiz"]
    assert "the letter of the right option" in item.prompt


@pytest.mark.parametrize("facts", ["E1 led E2 from 1990.", "E1 led E2 from 1990.\nWho led E2?"])
def test_test_of_time_asks_its_question_once(facts, tmp_path):
    row = {"prompt": facts, "question": "Who led E2?", "label": "E1", "question_type": "who"}
    write_lines(tmp_path / "tot_semantic.jsonl", [row])
    [[item]] = items_of({"benchmark": "test_of_time", "path": str(tmp_path)}).values()
    assert item.prompt.count("Who led E2?") == 1 and item.prompt.startswith("E1 led E2 from 1990.")


def hub_copy(folder, tables):
    """A data set in the Hub's layout: Parquet files, and a card that maps configs and splits to them."""
    configs = {}
    for (config, split), rows in tables.items():
        datasets.Dataset.from_list(rows).to_parquet(folder / config / f"{split}.parquet")
        configs.setdefault(config, []).append({"split": split, "path": f"{config}/{split}.parquet"})
    card = {"configs": [{"config_name": name, "data_files": files} for name, files in configs.items()]}
    (folder / "README.md").write_text(f"---\n{yaml.safe_dump(card)}---\n")
    return str(folder)


def hub_tables(name, root):
    def examples(file):
        return json.loads(file.read_text())["examples"]

    if name == "bbh":
        prompt = {
            "dataset_name": "navigate",
            "chain_of_thought_prompt": (root / "cot-prompts/navigate.txt").read_text(),
        }
        return {
            ("navigate", "test"): examples(root / "bbh/navigate.json"),
            ("few_shot_prompts", "few_shot_prompts"): [prompt],
        }
    if name == "bbeh":
        tasks = {file.parent.name[5:].replace("_", " "): examples(file) for file in root.rglob("task.json")}
        return {("default", "train"): [row | {"task": task, "mini": 0} for task, rows in tasks.items() for row in rows]}
    if name == "mmlu":
        return {
            ("all", split): [
                {
                    "question": row[0],
                    "subject": file.stem.rpartition("_")[0],
                    "choices": row[1:5],
                    "answer": "ABCD".index(row[5]),
                }
                for file in (root / split).iterdir()
                for row in csv.reader(file.open())
            ]
            for split in ("test", "dev")
        }
    if name == "arc_challenge":
        rows = read_lines(root / "ARC-Challenge-Test.jsonl")
        for row in rows:  # With numbered options, as some of the real items have.
            options = row["question"]["choices"]
            choices = {
                "text": [each["text"] for each in options],
                "label": [str(ord(each["label"]) - 64) for each in options],
            }
            row |= {
                "question": row["question"]["stem"],
                "choices": choices,
                "answerKey": str(ord(row["answerKey"]) - 64),
            }
        return {("ARC-Challenge", "test"): rows}
    config = {"gsm8k": "main", "test_of_time": "tot_arithmetic"}.get(name, "default")
    return {(config, "train" if file.stem == "train" else "test"): read_lines(file) for file in root.glob("t*.jsonl")}


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["bbh", "bbeh", "gsm8k", "math500", "mmlu", "mmlu_pro", "arc_challenge", "test_of_time"]
)
def test_the_hubs_layout_gives_the_same_items_as_the_upstream_files(name, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    hub = hub_copy(tmp_path / "copy", hub_tables(name, reference_data(f"benchmarks/{name}")))
    knobs = {
        "bbh": {"groups": ["navigate"], "prompts_hub": hub},
        "mmlu_pro": {"shots": 0},
        "test_of_time": {"groups": ["tot_arithmetic"]},
    }.get(name, {})
    assert items_of({"benchmark": name, "hub": hub, **knobs}) == items_of(local(name, **knobs))


def test_mmlu_pro_takes_its_examples_from_the_items_category(tmp_path):
    def row(id, category):
        return {
            "question_id": id,
            "question": f"q{id}",
            "options": ["x", "y", "N/A"],
            "answer": "B",
            "category": category,
            "cot_content": f"A: why{id}",
        }

    write_lines(tmp_path / "test.jsonl", [row(1, "law")])
    with pytest.raises(UserError, match="set shots to 0"):
        load({"benchmark": "mmlu_pro", "path": str(tmp_path)})
    write_lines(tmp_path / "validation.jsonl", [row(2, "math"), row(3, "law")])
    [item] = items_of({"benchmark": "mmlu_pro", "path": str(tmp_path), "shots": 1})["mmlu_pro"]
    assert "Answer: why3" in item.preamble and "why2" not in item.prompt
    assert "N/A" not in item.prompt and item.options == 2


def test_subsets_are_seeded_stratified_and_nested():
    def drawn(limit, seed=0):
        return items_of(local("tram", groups=["arithmetic"], limit=limit, seed=seed))["tram/arithmetic"]

    strata = Counter(item.stratum for item in drawn(None))
    assert Counter(item.stratum for item in drawn(3 * len(strata))) == dict.fromkeys(strata, 3)
    assert drawn(20) == drawn(20) != drawn(20, seed=1) and all(item in drawn(50) for item in drawn(20))


def test_our_tasks_come_from_the_test_split_at_any_knobs():
    found = items_of({"task": "dfa", "length": 300, "limit": 3}) | items_of(
        "{benchmark: tracebench, levels: [10, 45], by_group: true}"
    )
    assert {name: len(items) for name, items in found.items()} == {
        "dfa length=300": 3,
        "tracebench/10": 200,
        "tracebench/45": 200,
    }
    assert all("-test-" in item.id for item in found["dfa length=300"])
    assert len({item.fields["cluster"] for item in found["tracebench/45"]}) == 40


def test_a_generated_problem_is_graded_without_being_loaded_again(monkeypatch):
    monkeypatch.setattr(Interval, "load", lambda data: pytest.fail("a problem was loaded from its JSON"))
    [(benchmark, items)] = load({"task": "interval", "hops": 3, "limit": 4}).values()
    grades = [benchmark.grade(item, Completion(item.problem.reference_reply(), "stop")) for item in items]
    assert [each["proved"] for each in grades] == [True] * 4


def test_a_users_own_table(tmp_path):
    file = tmp_path / "quiz.csv"
    file.write_text("My quiz\nID;Text;One;Two;Key\n7;Größer?;1;2; b\n", encoding="cp1252")
    entry = {"benchmark": "file", "path": str(file), "question": "Text", "target": "key", "options": ["One", "Two"]}
    benchmark, [item] = load(entry)["quiz"]
    assert (item.id, item.question, item.options) == ("7", "Größer?\nA. 1\nB. 2", 2)
    assert benchmark.grade(item, Completion("The answer is: B", "stop"))["correct"]
    file.write_text("id,text,one,two,key\n7,x,1,2,A\n8,y,1,2,C\n")
    with pytest.raises(UserError, match=r"line 3: the gold answer must be the letter of one of its 2"):
        load(entry)


def test_a_compressed_table_can_be_named_by_its_path_alone(tmp_path):
    file = tmp_path / "quiz.jsonl.gz"
    file.write_bytes(gzip.compress(b'{"question": "2 + 2?", "answer": 4}'))
    [[item]] = items_of(str(file)).values()
    assert (item.question, item.target) == ("2 + 2?", 4)


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_a_generated_file_is_a_benchmark(cli, tmp_path, suffix):
    records = cli("generate", "interval,pushdown", "--count", 8).records
    cli("generate", "interval,pushdown", "--count", 8, "--out", tmp_path / f"p.{suffix}").ok()
    items = items_of({"benchmark": "problems", "path": str(tmp_path / f"p.{suffix}")})["problems"]
    assert [(item.id, item.prompt, item.target) for item in items] == [
        (each["id"], each["prompt"], each["answer"]) for each in records
    ]


@pytest.mark.slow
def test_reasoning_gym_tasks_are_graded_by_its_own_scorer_without_part_marks():
    need_module("reasoning_gym")
    entry = {"benchmark": "reasoning_gym", "dataset": "chain_sum", "limit": 20, "min_terms": 5}
    benchmark, items = load(entry)["reasoning_gym/chain_sum"]
    for item in items:
        replies = [
            f"<answer>{item.target}</answer>",
            f"<answer>{item.target} or 7</answer>",
            f"<answer>x</answer><answer>{item.target}</answer>",
        ]
        grades = [benchmark.grade(item, Completion(reply, "stop")) for reply in replies]
        assert [each["correct"] for each in grades] == [True, False, False]
    assert not {item.question for item in items} & {
        item.question for item in items_of(entry | {"seed": 1})["reasoning_gym/chain_sum"]
    }


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (["gsm8"], "did you mean 'gsm8k'"),
        ([{"benchmark": "bbh", "shot": 1}], "unknown knob 'shot'"),
        ([{"benchmark": "bbh", "groups": ["navigat"]}], "did you mean 'navigate'"),
        (["tram"], "set path"),
        (["dfa", "dfa"], "two benchmarks are called 'dfa'"),
    ],
)
def test_a_bad_entry_is_refused(entries, message):
    with pytest.raises(UserError, match=message):
        load(*entries)
