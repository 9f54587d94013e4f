"""Tables as people publish them, for evaluation and for training."""

from pathlib import Path

import pandas
import pytest

from support.commands import need_module, write_lines
from support.training import recipe, steps_of, train
from tracegym.core.errors import UserError
from tracegym.eval.benchmarks.registry import read_benchmarks
from tracegym.train.rollouts.ladders import read_ladders

QUESTION = "Simplify 6/16."
GOLD = r"\frac{3}{8}"
WORKED = f"Divide both by 2.\nThat gives $\\boxed{{{GOLD}}}$."


def user(text):
    return {"role": "user", "content": text}


LAYOUTS = {
    "verl": {
        "prompt": [user(QUESTION)],
        "reward_model": {"style": "rule", "ground_truth": GOLD},
        "extra_info": {"n": 1},
    },
    "open-r1": {"problem": QUESTION, "solution": WORKED, "answer": GOLD, "messages": [user(QUESTION)]},
    "a solution alone": {"problem": QUESTION, "solution": WORKED},
    "gsm8k": {"question": QUESTION, "answer": f"Halve 6 and 16.\n#### {GOLD}"},
    "a gold in a list": {"question": QUESTION, "final_answer": [GOLD]},
    "a reply among the messages": {
        "messages": [user(QUESTION), {"role": "assistant", "content": "Hm."}],
        "answer": GOLD,
    },
    "parts": {"prompt": [user([{"type": "text", "text": QUESTION}])], "answer": GOLD},
    "two that agree": {"question": QUESTION, "prompt": f"{QUESTION} Be brief.", "answer": GOLD, "target": [GOLD]},
}


def items_of(path, **keys):
    [benchmark] = read_benchmarks([{"benchmark": "file", "path": str(path), **keys}])
    [items] = benchmark.columns().values()
    return benchmark, items


@pytest.mark.parametrize("kind", ["jsonl", "parquet", "csv"])
@pytest.mark.parametrize("row", LAYOUTS.values(), ids=LAYOUTS)
def test_a_published_layout_is_asked_as_text_and_graded(row, kind):
    frame = pandas.DataFrame([row])
    path = Path(f"table.{kind}")
    {
        "jsonl": lambda: write_lines(path, [row]),
        "parquet": lambda: frame.to_parquet(path),
        "csv": lambda: frame.to_csv(path),
    }[kind]()
    benchmark, [item] = items_of(path)
    assert (item.question, item.target) == (QUESTION, GOLD)
    assert [benchmark.grade_text(item, f"The answer is: {each}")["correct"] for each in ("3/8", "3/4")] == [True, False]
    assert read_ladders([{"task": str(path)}])[0].levels[0].examples()(0).prompt == item.prompt


def test_a_nested_key_can_be_named_and_a_system_message_comes_first():
    row = {"prompt": [{"role": "system", "content": "Be exact."}, user(QUESTION)], "Info": {"Gold": "3/8"}}
    _, [item] = items_of(write_lines(Path("t.jsonl"), [row]), target="info.gold", instruction="")
    assert (item.prompt, item.target) == (f"Be exact.\n\n{QUESTION}", "3/8")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"question": "Which?", "input": "1 or 2", "answer": "1"}, "both 'question' and 'input' could be the question"),
        ({"question": "?", "answer": "1", "target": "2"}, "both 'target' and 'answer' could be the target"),
        ({"question": "?", "answer": ["1", "2"]}, "several gold answers"),
        ({"prompt": [user("a"), {"role": "assistant", "content": "b"}, user("c")], "answer": "1"}, "one message from"),
        ({"prompt": [user([{"type": "image", "url": "a.png"}])], "answer": "1"}, "may hold only text"),
        ({"problem": "?", "solution": "First add.\nThen see what comes of it."}, "ends on no one answer"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(row, cause):
    with pytest.raises(UserError, match=cause):
        items_of(write_lines(Path("t.jsonl"), [row]))


def test_a_decimal_comma_is_read_where_semicolons_part_the_cells():
    Path("t.csv").write_text("question;answer\nHalf of 5?;2,5\nA fifth of 6?;1,200\n")
    benchmark, items = items_of("t.csv")
    replies = ["The answer is: 2.5", "The answer is: 1.2"]
    assert all(benchmark.grade_text(*pair)["correct"] for pair in zip(items, replies, strict=True))


def test_a_row_without_a_gold_answer_is_left_out_and_named(capsys):
    Path("t.csv").write_text("question,answer\nOne?,1\nTwo?,\nThree?,3\n")
    assert [item.id for item in items_of("t.csv")[1]] == ["0", "2"]
    assert "t.csv, line 3: the gold answer is empty" in capsys.readouterr().err


def test_a_hub_id_stands_for_a_path():
    """The library takes a folder of that name for the Hub's."""
    for split in ("train", "test"):
        write_lines(Path(f"some/sums-1.5/{split}.jsonl"), [{"problem": f"A {split} sum?", "answer": "1"}])
    [benchmark] = read_benchmarks(["some/sums-1.5"])
    assert {name: items[0].question for name, items in benchmark.columns().items()} == {"sums-1.5": "A test sum?"}
    assert read_ladders([{"task": "some/sums-1.5"}])[0].levels[0].examples()(0).prompt.endswith("A train sum?")
    with pytest.raises(UserError, match="has no split 'dev'; set split to one of train, test"):
        items_of("some/sums-1.5", split="dev")


@pytest.mark.slow
def test_trls_own_reward_gets_the_tables_column(tiny_model):
    write_lines(Path("t.jsonl"), [LAYOUTS["open-r1"]])
    Path("column.py").write_text(
        "def seen(solution, task, **_):\n"
        f"    assert solution == [{WORKED!r} if name == 't' else None for name in task]\n"
        "    return [float(each is not None) for each in solution]\n"
    )
    train(recipe(tiny_model, "trls", tasks=["t.jsonl"], rewards=["trl.rewards:accuracy_reward"], max_steps=1))
    train(
        recipe(
            tiny_model,
            "mixed",
            tasks=["t.jsonl", {"task": "dfa", "length": 3, "prompt": "terse"}],
            rewards=["column.py:seen"],
        )
    )
    assert 0 < sum(row["reward"] for row in steps_of(Path("mixed"))) < 4


@pytest.mark.slow
@pytest.mark.parametrize(
    "dataset", ["game_of_life_halting", "gsm_symbolic", "word_ladder", "acre", "list_functions", "complex_arithmetic"]
)
def test_these_sets_of_reasoning_gym_train_and_pay_nothing_for_noise(dataset):
    need_module("reasoning_gym")
    from tracegym.rewards import verify

    [level] = read_ladders([{"task": "reasoning_gym", "dataset": dataset}])[0].levels
    examples = list(map(level.examples(), range(4)))
    assert len({example.prompt for example in examples}) == 4
    for example in examples:
        assert verify(example.problem, example.reference_reply()).correct
        assert not any(
            verify(example.problem, noise).correct for noise in ("zzz", "<answer>zzz</answer>", "<answer>nan</answer>")
        )
