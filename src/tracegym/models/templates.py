"""Chat templates that are not the model's own: a user's, and plain text for a base model."""

from pathlib import Path
from typing import TYPE_CHECKING

from tracegym.core.errors import UserError
from tracegym.core.inputs import read_lines, read_object

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

PLAIN = "plain"
NEXT_TURN = "\nUser:"
"""A base model seldom ends its text. Its reply is over once it begins to write the user's part."""

_PLAIN_TEMPLATE = (
    "{% for message in messages %}"
    "{% if message.role == 'system' %}{{ message.content }}\n\n"
    "{% elif message.role == 'user' %}User: {{ message.content }}\n\n"
    "{% else %}Assistant: {{ message.content }}{{ eos_token }}{% endif %}"
    "{% endfor %}"
    "{% if add_generation_prompt %}Assistant:{% endif %}"
)


def read_template(given: str | None) -> str | None:
    """From `plain`, a file or Jinja text to `plain` or the text, so that a run does not depend on the file."""
    if not given or given == PLAIN or _is_jinja(given):
        return given
    text = "".join(read_lines(Path(given).expanduser()))
    if not _is_jinja(text):
        raise UserError(f"{given} holds no Jinja template")
    return text


def template_in(folder: Path) -> str | None:
    """The one that transformers saved there with a tokenizer."""
    if (file := folder / "chat_template.jinja").is_file():
        return "".join(read_lines(file))
    template = read_object(file).get("chat_template") if (file := folder / "tokenizer_config.json").is_file() else None
    if isinstance(template, list):
        template = next((each["template"] for each in template if each["name"] == "default"), None)
    return template if isinstance(template, str) else None


def _is_jinja(text: str) -> bool:
    return "{{" in text


def set_template(tokenizer: "PreTrainedTokenizerBase", template: str | None) -> None:
    """With no `template`, the tokenizer keeps its own. If it has none, it gets plain text."""
    if template and template != PLAIN:
        tokenizer.chat_template = template
    elif template or not tokenizer.chat_template:
        begins_texts = tokenizer("a")["input_ids"][0] == tokenizer.bos_token_id
        tokenizer.chat_template = ("{{ bos_token }}" if begins_texts else "") + _PLAIN_TEMPLATE


def is_plain(tokenizer: "PreTrainedTokenizerBase") -> bool:
    return str(tokenizer.chat_template).endswith(_PLAIN_TEMPLATE)
