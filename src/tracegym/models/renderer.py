"""The one place where text becomes a model's tokens, and its tokens become text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from tracegym.core.chat import conversation
from tracegym.core.errors import UserError
from tracegym.core.thinking import CLOSES, MARK, closing_of, is_closing, last_mark
from tracegym.models.templates import NEXT_TURN, is_plain
from tracegym.models.thinking import THOUGHT, THOUGHT_KEYS, Marks
from tracegym.models.weights import Base

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

# Some chat templates state today's date, so a model would get another prompt on each day.
_TEMPLATE_DATE = datetime(2026, 1, 1)
_STAND_IN_PROMPT = "tracegym-prompt"
_STAND_IN_REPLY = "tracegym-reply"
_NO_THINKING = {"enable_thinking": False, "thinking": False}
_MARKS_THINKING = re.compile(r"think|thought|channel|<\|(message|constrain)\|>", re.IGNORECASE)


@dataclass(frozen=True)
class Rendered:
    """A prompt, with any part of its reply that is written for the model."""

    prompt: list[int]
    reply: list[int]


class Renderer:
    """Knows a model's template and system prompt, the date it is told, any opened thinking, and how replies end."""

    def __init__(
        self,
        tokenizer: "PreTrainedTokenizerBase",
        template_options: Mapping[str, Any] | None = None,
        end_tokens: Iterable[int] = (),
        system_prompt: str | None = None,
    ) -> None:
        self.tokenizer = tokenizer
        self.stop_text = NEXT_TURN if is_plain(tokenizer) else None
        """Text that ends a reply, as an end token does."""
        self._system_prompt = system_prompt
        self._listed_end_tokens = [tokenizer.eos_token_id, *end_tokens]
        self._template_options = {"strftime_now": _TEMPLATE_DATE.strftime, **(template_options or {})}

    @classmethod
    def load(
        cls,
        base: Base,
        template_options: Mapping[str, Any] | None = None,
        *,
        chat_template: str | None = None,
        system_prompt: str | None = None,
    ) -> Self:
        from tracegym.models.loading import listed_end_tokens, load_tokenizer

        renderer = cls(load_tokenizer(base, chat_template), template_options, listed_end_tokens(base), system_prompt)
        renderer._check_template()
        return renderer

    def _check_template(self) -> None:
        """Some templates refuse a system prompt, and others drop it in silence."""
        from jinja2 import TemplateError

        advice = "; remove system_prompt, or give a chat_template" if self._system_prompt else ""
        try:
            text = self._up_to_reply(_STAND_IN_PROMPT)
        except TemplateError as error:
            raise UserError(f"the chat template fails ({error}){advice}") from None
        if _STAND_IN_PROMPT not in text:
            raise UserError("the chat template leaves the user's message out")
        if self._system_prompt and self._system_prompt.strip() not in text:
            raise UserError(f"the chat template leaves out the system prompt, or a part of it{advice}")

    @cached_property
    def end_tokens(self) -> frozenset[int]:
        """Those that the model lists, and the one with which its template closes a turn, which some do not list."""
        tokens = {token for token in self._listed_end_tokens if token is not None}
        [closing] = self._encode([(self._end_of_turn or "").rstrip()])
        if closing and closing[-1] in self.tokenizer.added_tokens_decoder:
            tokens.add(closing[-1])
        return frozenset(tokens)

    def prompts(self, texts: Sequence[str]) -> list[list[int]]:
        """The tokens after which the model replies to each text."""
        return self._encode([self._up_to_reply(text) for text in texts])

    def render(self, prompt: str, reply_start: str = "") -> Rendered:
        """A prompt, and the start of a reply for the model to go on from."""
        if not reply_start:
            return Rendered(self.prompts([prompt])[0], [])
        return self._continued(self._up_to_reply(prompt), self._start_of_turn + reply_start)

    def demonstration(self, prompt: str, reply: str) -> Rendered:
        """A prompt and a whole reply, with the tokens that end its turn: what the model should learn to write."""
        if self._end_of_turn is None:
            raise UserError("the model's chat template leaves replies out, so none can be taught")
        return self._continued(self._up_to_reply(prompt), self._start_of_turn + reply + self._end_of_turn)

    def as_sampled(self, prompt: str, text: str, *, ended: bool) -> Rendered:
        """The tokens of a stored reply. A reply that the model spelt in unusual tokens gets the usual ones."""
        rendered = self._continued(self._up_to_reply(prompt), self._shown_marks.removed(text))
        if not ended:
            return rendered
        [closing] = self._encode([self._end_of_turn or ""])
        end = next((token for token in closing if token in self.end_tokens), min(self.end_tokens))
        return Rendered(rendered.prompt, [*rendered.reply, end])

    @cached_property
    def thinks(self) -> bool:
        """Whether the template has the model think first, so that a reply that we write would leave that out."""
        if self._marks.opened or self._template_options.get("enable_thinking") is False:
            return self._marks.opened
        if MARK.search(self._start_of_turn) or (self._marks.opening and self._start_of_turn.strip()):
            return True
        switched_off = Renderer(self.tokenizer, self._template_options | _NO_THINKING, (), self._system_prompt)
        prompt = self._up_to_reply(_STAND_IN_PROMPT)
        mark = last_mark(prompt.rpartition(_STAND_IN_PROMPT)[2])
        return prompt != switched_off._up_to_reply(_STAND_IN_PROMPT) and not (mark and is_closing(mark))

    def closing_at_budget(self, reply: Sequence[int], budget: int | None) -> list[int]:
        """The tokens that close a reply's thought. Empty unless it has just reached its budget, and is thinking."""
        if len(reply) != budget:
            return []
        mark = last_mark(self.text(reply))
        if mark is None or is_closing(mark) or self.ended(reply):
            return []
        closing = self._marks.closing or closing_of(mark) or CLOSES
        is_a_tag = closing.startswith(("</", "[/"))
        return self._encode([f"\n{closing}\n\n" if is_a_tag else closing])[0]

    def ended(self, reply: Sequence[int]) -> bool:
        """Whether the model ended this reply itself. If not, it was cut off."""
        return self._length_of_ending(reply) > 0

    def up_to_end(self, reply: Sequence[int]) -> list[int]:
        """For a sampler that stops only at end tokens, and so may have gone on past the stop text."""
        if self.stop_text and self.stop_text in self._decode(list(reply)):
            lengths = range(1, len(reply))
            return list(reply[: next((length for length in lengths if self.ended(reply[:length])), None)])
        return list(reply)

    def _length_of_ending(self, reply: Sequence[int]) -> int:
        """How many of the last tokens only end the reply."""
        if reply and reply[-1] in self.end_tokens:
            return 1
        if not self.stop_text or self.stop_text not in self._decode(list(reply[-len(self.stop_text) :])):
            return 0
        words = self.stop_text.strip()
        return next(count for count in range(1, len(reply) + 1) if words in self._decode(list(reply[-count:])))

    def text(self, reply: Sequence[int]) -> str:
        """A reply as its reader should see it.

        Special tokens are left out. Thinking that the template opened, or that it marks in a way of its own, is put in
        `<think>`, so that no thought is taken for an answer.
        """
        return self._shown_marks.added(self._as_written(reply))

    def _as_written(self, reply: Sequence[int]) -> str:
        return self._decode([token for token, is_shown in zip(reply, self._shown(reply), strict=True) if is_shown])

    def offsets(self, reply: Sequence[int]) -> list[tuple[int, int]]:
        """Where each token starts and ends in `text(reply)`.

        A token that is not shown has no width. A character that takes several tokens belongs to the last of them.
        """
        text = self._as_written(reply)
        spans = []
        position = 0
        context: list[int] = []  # A token's spelling can depend on the one before it.
        pending: list[int] = []
        for token, is_shown in zip(reply, self._shown(reply), strict=True):
            start = position
            if is_shown:
                pending.append(token)
                piece = self._decode(context + pending)[len(self._decode(context)) :]
                if piece and text.startswith(piece, position):
                    position += len(piece)
                    context = pending
                    pending = []
            spans.append((start, position))
        prefix, closed_at = self._shown_marks.to_add(text)

        def moved(offset: int) -> int:
            return len(prefix) + offset + (len(CLOSES) if closed_at is not None and offset >= closed_at else 0)

        return [(moved(start), moved(end)) for start, end in spans] if prefix else spans

    def _shown(self, reply: Sequence[int]) -> list[bool]:
        end = len(reply) - self._length_of_ending(reply)
        return [place < end and token not in self._hidden_tokens for place, token in enumerate(reply)]

    @cached_property
    def _hidden_tokens(self) -> frozenset[int]:
        """The special tokens, except for those that tell thinking from the answer."""
        added = {token for token, details in self.tokenizer.added_tokens_decoder.items() if details.special}
        special = added | set(self.tokenizer.all_special_ids)
        marks = self._marks
        own = "" if marks.are_known else f"{marks.opening} {marks.closing}"

        def marks_thinking(name: str) -> bool:
            is_its_own = name in own and name not in (self._end_of_turn or "")
            return bool(is_its_own or _MARKS_THINKING.search(name) or MARK.search(name))

        return frozenset(token for token in special if not marks_thinking(self.tokenizer.convert_ids_to_tokens(token)))

    @cached_property
    def _marks(self) -> Marks:
        from jinja2 import TemplateError

        *asked, reply = conversation("?", _STAND_IN_REPLY, self._system_prompt)
        try:
            thoughtful = self._chat_text(
                [*asked, {**reply, **dict.fromkeys(THOUGHT_KEYS, THOUGHT)}], add_generation_prompt=False
            )
        except TemplateError:
            thoughtful = ""
        turns = [turn.rpartition(_STAND_IN_REPLY)[0] for turn in (self._whole_turn, thoughtful)]
        return Marks.of_turns(self._up_to_reply("?"), *turns)

    @cached_property
    def _shown_marks(self) -> Marks:
        if self._marks.are_known:
            return self._marks
        return self._marks.as_shown(lambda mark: self._as_written(self._encode([mark])[0]).strip())

    @cached_property
    def _start_of_turn(self) -> str:
        """What a model writes before its answer, such as the name of a channel, or empty thinking.

        What we write for a model is never its thinking, so thinking that the template opened is closed here.
        """
        opening = self._up_to_reply("?")
        before_reply, _, _ = self._whole_turn.rpartition(_STAND_IN_REPLY)
        start = before_reply.removeprefix(opening) if before_reply.startswith(opening) else ""
        closing = self._marks.closing or CLOSES
        if self._marks.opened and closing not in start:
            return f"{start}{closing}\n\n"
        return start

    @cached_property
    def _end_of_turn(self) -> str | None:
        """What the template writes after a reply, or None if it writes no replies."""
        _, found, ending = self._whole_turn.rpartition(_STAND_IN_REPLY)
        if not found:
            return None
        # Some templates open the next turn whether or not they are asked to.
        _, _, after_prompt = self._up_to_reply(_STAND_IN_PROMPT).rpartition(_STAND_IN_PROMPT)
        first_tag = re.match(r"\s*<[^<>]+>", ending)
        return first_tag[0] if first_tag and ending == after_prompt else ending

    @cached_property
    def _whole_turn(self) -> str:
        return self._chat_text(conversation("?", _STAND_IN_REPLY, self._system_prompt), add_generation_prompt=False)

    def _continued(self, opening: str, continuation: str) -> Rendered:
        """The prompt's tokens are the same whatever follows, since those are the ones that the model will be given."""
        prompt, whole, alone = self._encode([opening, opening + continuation, continuation])
        if whole[: len(prompt)] == prompt:
            return Rendered(prompt, whole[len(prompt) :])
        return Rendered(prompt, alone)

    def _up_to_reply(self, prompt: str) -> str:
        return self._chat_text(conversation(prompt, system_prompt=self._system_prompt), add_generation_prompt=True)

    def _chat_text(self, messages: Sequence[Mapping[str, object]], **ending: bool) -> str:
        """`ending` has `add_generation_prompt`, and perhaps `continue_final_message`."""
        if self._takes_parts:
            messages = [{**each, "content": [{"type": "text", "text": each["content"]}]} for each in messages]
        return self._applied(messages, **ending)

    @cached_property
    def _takes_parts(self) -> bool:
        """Some templates of models that also see images pass over a message that is plain text."""
        messages = conversation(_STAND_IN_PROMPT, system_prompt=self._system_prompt)
        return _STAND_IN_PROMPT not in self._applied(messages, add_generation_prompt=True)

    def _applied(self, messages: Sequence[Mapping[str, object]], **ending: bool) -> str:
        text: str = self.tokenizer.apply_chat_template(messages, tokenize=False, **ending, **self._template_options)
        return text

    def _encode(self, texts: list[str]) -> list[list[int]]:
        if not texts:
            return []
        return list(self.tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"])

    def _decode(self, tokens: list[int]) -> str:
        return str(self.tokenizer.decode(tokens, clean_up_tokenization_spaces=False))
