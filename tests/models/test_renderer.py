from random import Random

import pytest
import transformers

from support.commands import SMALL_MODEL
from support.tiny import TEMPLATE, WORDS, tiny_tokenizer
from tracegym.models.renderer import Renderer
from tracegym.models.weights import Base

pytestmark = pytest.mark.slow
PROMPT = "Is A before B?"


@pytest.fixture(scope="module")
def renderer():
    return Renderer.load(Base(SMALL_MODEL))


def words(tokens):
    return [WORDS[token] for token in tokens]


def test_a_lesson_is_the_templates_own_conversation_split_at_the_reply(renderer):
    asked = [{"role": "user", "content": PROMPT}]
    apply = renderer.tokenizer.apply_chat_template
    shown = renderer.demonstration(PROMPT, "YES, it is.")
    assert shown.prompt == apply(asked, add_generation_prompt=True)["input_ids"] == renderer.prompts([PROMPT])[0]
    assert shown.prompt + shown.reply == apply([*asked, {"role": "assistant", "content": "YES, it is."}])["input_ids"]


@pytest.mark.parametrize("start", ["A x C\n", "\n\nA", " so"])
def test_the_start_of_a_reply_never_changes_the_prompts_tokens(renderer, start):
    rendered = renderer.render(PROMPT, start)
    assert rendered.prompt == renderer.prompts([PROMPT])[0]
    assert renderer.text(rendered.reply) == start and not renderer.ended(rendered.reply)


def test_offsets_are_the_tokenizers_own(renderer):
    text = '{"reasoning":[{"lhs":"A","rel":"met-by"}]}\n  So , it is   YES .'
    encoded = renderer.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
    reply = [*encoded["input_ids"], renderer.tokenizer.eos_token_id]
    assert renderer.text(reply) == text and renderer.ended(reply)
    assert renderer.offsets(reply) == [*encoded["offset_mapping"], (len(text), len(text))]


def test_offsets_tile_the_text_of_any_tokens(renderer):
    rng = Random(0)
    broken_characters = renderer.tokenizer.encode("é→🙂漢", add_special_tokens=False)
    for _ in range(200):
        reply = [rng.choice([rng.randrange(2000), *broken_characters]) for _ in range(12)]
        starts, ends = zip(*renderer.offsets(reply), strict=True)
        assert (0, *ends) == (*starts, len(renderer.text(reply)))


def test_thinking_that_the_template_opens_is_shown_and_is_closed_before_a_taught_reply():
    tokenizer = tiny_tokenizer(TEMPLATE.replace("<assistant> {% endif %}", "<assistant> <think>{% endif %}"))
    tokenizer.add_special_tokens({"extra_special_tokens": ["<think>", "</think>"]}, replace_extra_special_tokens=False)
    renderer = Renderer(tokenizer)
    assert renderer.text([WORDS.index("YES")]) == "<think>YES"
    assert renderer.text(renderer.demonstration(PROMPT, "YES").reply) == "<think></think> YES"


def test_the_token_that_closes_a_turn_ends_a_reply_even_if_the_model_does_not_list_it():
    tokenizer = tiny_tokenizer(TEMPLATE.replace("<end>", "<turn>"))
    tokenizer.add_tokens([transformers.AddedToken("<turn>")])
    reply = [WORDS.index("NO"), tokenizer.convert_tokens_to_ids("<turn>")]
    assert Renderer(tokenizer).ended(reply) and Renderer(tokenizer).text(reply) == "NO"


def test_a_template_is_told_one_date_whatever_the_day():
    renderer = Renderer(tiny_tokenizer("{{ strftime_now('%j') | join(' ') }} " + TEMPLATE))
    assert (
        words(renderer.prompts([PROMPT])[0][:3])
        == words(renderer.demonstration(PROMPT, "NO").prompt[:3])
        == list("001")
    )
