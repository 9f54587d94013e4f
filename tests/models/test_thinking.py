"""With any chat template, a taught reply is right, and a guess in the thinking is no answer."""

import json
import re
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.commands import read_lines, write_lines
from support.endpoint import completion, prompt_of, serving
from support.tiny import spelling_tokenizer
from tracegym.eval.graders.registry import grade
from tracegym.generators import load_problem
from tracegym.models.renderer import Renderer
from tracegym.rewards import verify

pytestmark = pytest.mark.slow
PROBLEM = load_problem("dfa", {"start": "q0", "input": "a", "transitions": {"q0": {"a": "q1"}, "q1": {"a": "q0"}}})
GUESS = "The answer is 30."


def own_template(opening, closing, no_thinking="", *, opened=False):
    return (
        "{% for m in messages %}<|{{ m.role }}|>{% if m.role == 'assistant' %}{% if m.reasoning_content %}"
        f"{opening}{{{{ m.reasoning_content }}}}{closing}{{% else %}}{no_thinking}{{% endif %}}{{% endif %}}"
        "{{ m.content }}<|stop|>{% endfor %}{% if add_generation_prompt %}<|assistant|>"
        f"{opening if opened else ''}{{% endif %}}"
    )


SHIPPED = sorted((Path(find_spec("trl").origin).parent / "chat_templates").glob("*.jinja"))
TEMPLATES = {path.stem: path.read_text() for path in SHIPPED if not path.stem.endswith("_training")} | {
    "new tokens": own_template("<|ponder|>", "<|pondered|>"),
    "new tokens, opened": own_template("<|ponder|>", "<|pondered|>", "<|ponder|><|pondered|>", opened=True),
    "new channels": own_template("<|mind|>", "<|turn|><|voice|>", "<|voice|>"),
    "words": own_template("Musing:\n", "\n\nVerdict: "),
}


def renderer_for(template):
    """Whatever looks like a special token in the template is one, so a decoder would drop it."""
    tokenizer = spelling_tokenizer()
    tokenizer.chat_template = template
    tags = re.findall(r"<[|\uff5c]?/?[\w\u2581]+[|\uff5c]?>|\[/?[A-Z_]+\]", template)
    special = sorted({*tags, "<|assistant|>", "<|user|>", "<|message|>"} - {"<end>"})
    tokenizer.add_special_tokens({"bos_token": "<s>", "extra_special_tokens": special})
    return Renderer(tokenizer)


def up_to_its_end(renderer, tokens):
    return tokens[: next((place + 1 for place, token in enumerate(tokens) if token in renderer.end_tokens), None)]


def thoughtful_reply(renderer):
    """What the template says that the model writes after the prompt, or None if it has no place for a thought."""
    asked = [{"role": "user", "content": "?"}]
    reply = {"role": "assistant", "content": "36"} | dict.fromkeys(
        ["reasoning_content", "reasoning", "thinking"], GUESS
    )
    try:
        whole = renderer.tokenizer.apply_chat_template([*asked, reply], tokenize=False)
    except Exception:
        return None
    prompt = renderer.tokenizer.apply_chat_template(asked, tokenize=False, add_generation_prompt=True)
    return whole.removeprefix(prompt) if GUESS in whole and whole.startswith(prompt) else None


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_taught_reply_is_right_and_a_guess_in_the_thinking_is_no_answer(name):
    renderer = renderer_for(TEMPLATES[name])
    assert "Which?" in renderer.tokenizer.decode(renderer.prompts(["Which?"])[0])
    for reply in ("answer", "lines"):
        taught = up_to_its_end(renderer, renderer.demonstration("?", PROBLEM.reference_reply(reply)).reply)
        verdict = verify(PROBLEM, renderer.text(taught), reply=reply, finish_reason="stop")
        assert verdict.correct and verdict.failure is None, renderer.text(taught)

    if written := thoughtful_reply(renderer):
        tokens = up_to_its_end(renderer, renderer.tokenizer.encode(written, add_special_tokens=False))
        text = renderer.text(tokens)
        assert grade("gsm8k", "36", text)["extracted"] == "36", text
        start, end = renderer.offsets(tokens)[-tokens[::-1].index(renderer.tokenizer.convert_tokens_to_ids("6")) - 1]
        assert text[start:end] == "6"
        assert renderer.text(renderer.as_sampled("?", text, ended=False).reply) == text

        cut_off = renderer.tokenizer.encode(written[: written.index(GUESS) + len(GUESS)], add_special_tokens=False)
        assert not grade("gsm8k", "30", renderer.text(cut_off), cut_off=True)["parsed"]


@pytest.mark.parametrize(
    "reply",
    [
        " to=selfThe answer is 30.assistant to=user36",
        "<longcat_think>The answer is 30.</longcat_think>36",
        "<|think_start|>The answer is 30.<|think_end|>36",
        "The answer is 30.</mm:think>36",
    ],
)
def test_marks_are_known_by_their_shape_where_there_is_no_template(reply):
    assert grade("gsm8k", "36", reply)["correct"]


ENDED = {"target": "36", "response": f"{GUESS} No.</think>36"}
UNFINISHED = {"target": "30", "response": f"{GUESS} But let me"}


@pytest.mark.parametrize(
    ("rows", "flags", "correct"),
    [
        ([ENDED, UNFINISHED | {"finish_reason": "length"}], [], [True, False]),
        ([ENDED, ENDED, UNFINISHED], [], [True, True, False]),
        ([UNFINISHED | {"prompt": "<|assistant|><think>\n"}], [], [False]),
        ([UNFINISHED], ["--opened-thinking"], [False]),
        ([UNFINISHED | {"finish_reason": "length"}], [], [True]),
        ([ENDED, UNFINISHED], [], [True, True]),
    ],
)
def test_grade_sees_that_a_template_opened_the_thinking(cli, tmp_path, rows, flags, correct):
    grades = cli("grade", "gsm8k", write_lines(tmp_path / "in.jsonl", rows), *flags).records
    assert [each["correct"] for each in grades] == correct


def test_so_do_eval_and_regrade_for_a_served_model(cli, tmp_path):
    table = write_lines(
        tmp_path / "quiz.jsonl", [{"question": "Short?", "target": 36}, {"question": "Long?", "target": 30}]
    )

    def answer(request):
        is_long = "Long?" in prompt_of(request)
        return completion(UNFINISHED["response"], "length") if is_long else completion(ENDED["response"])

    with serving(answer) as address:
        cli("eval", "--model", "m", "--base_url", address, "--benchmarks", table, "--out", tmp_path / "out").ok()
    file = tmp_path / "out" / "base.jsonl"
    assert [row["correct"] for row in read_lines(file)] == [True, False]

    file.write_text(file.read_text().replace("<think>", ""))
    cli("regrade", file).ok()
    assert [json.loads(line)["correct"] for line in file.read_text().splitlines()] == [True, False]
