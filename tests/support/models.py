"""The architectures and the kinds of chat template that users' models have, each as a tiny random model."""

from functools import cache

import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from support.tiny import WORDS
from tracegym.doctor.miniature import miniature, save_miniature
from tracegym.generators import Stream, make_task
from tracegym.generators.registry import BUILT_IN
from tracegym.generators.stream import example_at

WRAPPERS = ("gemma3", "qwen3_5")
# Where a released model differs from its class's defaults in more than size.
PARTICULARS = {
    "granite": {"logits_scaling": 2.0},
    "phi3": {"sliding_window": 2047, "num_attention_heads": 24, "partial_rotary_factor": 0.75},
}

_TURN = "<|open|>{{ m.role }}\n{{ m.content }}<|close|>\n"
_TURNS = "{% for m in messages %}" + _TURN + "{% endfor %}"
_ASKS = "{% if add_generation_prompt %}<|open|>assistant\n"
_NO_THOUGHT = "<think>\n\n</think>\n\n"
TEMPLATES = {
    "plain": _TURNS + _ASKS + "{% endif %}",
    "opens thinking": _TURNS + _ASKS + "<think>\n{% endif %}",
    "thinking switch": (
        "{% set off = enable_thinking is false %}{% for m in messages %}<|open|>{{ m.role }}\n"
        "{% if m.role == 'assistant' %}" + _NO_THOUGHT + "{% endif %}{{ m.content }}<|close|>\n{% endfor %}"
        + _ASKS + "{% if off %}" + _NO_THOUGHT + "{% endif %}{% endif %}"
    ),
    "strips thinking": (
        "{% for m in messages %}<|open|>{{ m.role }}\n{{ m.content.split('</think>')[-1] }}<|close|>\n{% endfor %}"
        + _ASKS + "<think>\n{% endif %}"
    ),
    "date": "<|open|>system\nToday is {{ strftime_now('%d %B %Y') }}.<|close|>\n" + _TURNS + _ASKS + "{% endif %}",
    "no system role": (
        "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('There is no system role.') }}{% endif %}"
        "<|open|>{{ 'model' if m.role == 'assistant' else m.role }}\n{{ m.content | trim }}<|close|>\n{% endfor %}"
        "{% if add_generation_prompt %}<|open|>model\n{% endif %}"
    ),
    "channels": (
        "{% for m in messages %}<|start|>{{ m.role }}{% if m.role == 'assistant' %}<|channel|>final{% endif %}"
        "<|message|>{{ m.content }}{{ '<|return|>' if m.role == 'assistant' else '<|end|>' }}{% endfor %}"
        "{% if add_generation_prompt %}<|start|>assistant{% endif %}"
    ),
}  # fmt: skip
_SPECIAL = [
    "<|pad|>",
    "<|eos|>",
    "<|open|>",
    "<|close|>",
    "<|start|>",
    "<|channel|>",
    "<|message|>",
    "<|end|>",
    "<|return|>",
]


def architecture(kind, **changes):
    """At full size. Its class's defaults give the pattern of its layers, its windows and its positions."""
    text = PARTICULARS.get(kind, {}) | changes
    return transformers.AutoConfig.for_model(kind, **{"text_config": text} if kind in WRAPPERS else text)


def network_of_kind(kind):
    """For the tokenizer in support.tiny, and with a window that its short texts exceed."""
    options = {"vocab_size": len(WORDS), "pad_token_id": 0, "eos_token_id": 2, "bos_token_id": None}
    if kind == "qwen2":  # Its released models have no window, and vLLM serves none that has.
        options["use_sliding_window"] = True
    network = miniature(architecture(kind, **options))
    text = network.config.get_text_config()
    if not getattr(text, "sliding_window", None):
        return network
    text.sliding_window = 5
    return type(network)(network.config)


@cache
def _pieces():
    problems = [example_at(Stream(make_task(family)), index) for family in BUILT_IN for index in range(10)]
    pieces = Tokenizer(models.BPE())
    pieces.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    pieces.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=760, special_tokens=_SPECIAL, initial_alphabet=alphabet, show_progress=False
    )
    pieces.train_from_iterator([example.prompt + example.reference_reply() for example in problems], trainer)
    return pieces.to_str()


def chat_tokenizer(template):
    """Byte-level, as real ones are. Like many of them, it does not list the token that ends a turn."""
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(_pieces()),
        chat_template=TEMPLATES.get(template),
        pad_token="<|pad|>",
        eos_token="<|eos|>",
    )
    tokenizer.add_tokens(["<think>", "</think>"])
    return tokenizer


def save_model(folder, kind, template):
    tokenizer = chat_tokenizer(template)
    tokens = {"pad_token_id": tokenizer.pad_token_id, "eos_token_id": tokenizer.eos_token_id, "bos_token_id": None}
    save_miniature(architecture(kind, vocab_size=len(tokenizer), **tokens), tokenizer, folder)
    return folder
