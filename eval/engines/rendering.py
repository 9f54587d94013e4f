"""Tokens for every kind of prompt, and for the continuations that are scored after them.

A `Chat` or a `PlainText` gets the very tokens that lm-evaluation-harness gives it, so that the scores are the same.
"""

from collections.abc import Sequence
from functools import cached_property

from tracegym.core.errors import UserError
from tracegym.core.thinking import CLOSES, MARK, OPENS
from tracegym.eval.engines.engine import Continuation
from tracegym.eval.engines.prompts import Chat, PlainText, Prompt, begins_a_turn
from tracegym.models.renderer import Rendered, Renderer


class EvalRenderer(Renderer):
    """It remembers the tokens of each prompt, since every sample and every adapter has the same ones."""

    def prompt_tokens(self, prompts: Sequence[Prompt]) -> list[list[int]]:
        texts = {prompt: self._as_text(prompt) for prompt in dict.fromkeys(prompts) if prompt not in self._known}
        self._known.update(zip(texts, self._tokens_of(list(texts.items())), strict=True))
        return [self._known[prompt] or [self._start_token] for prompt in prompts]

    def spans(self, continuations: Sequence[Continuation], window: int | None) -> list[list[Rendered]]:
        """For each, the tokens that are given and those that are scored.

        Only a document has several such spans, when it is longer than `window`.
        """
        new = [each for each in dict.fromkeys(continuations) if each not in self._known_spans]
        self._known_spans.update({each: self._document(each, window) for each in new if each.prompt is None})
        replies = [each for each in new if each.prompt is not None]
        self._known_spans.update({each: [span] for each, span in zip(replies, self._joined(replies), strict=True)})
        return [self._known_spans[each] for each in continuations]

    def plain_text(self, reply: Sequence[int]) -> str:
        """A reply that goes on from a text, and so has no thinking to mark."""
        return str(self.tokenizer.decode(list(reply), skip_special_tokens=True, clean_up_tokenization_spaces=False))

    def completes(self, reply: Sequence[int], stops: Sequence[str]) -> bool:
        """Whether the last token ends one of these texts."""
        tail = list(reply[-max(len(stop.encode()) for stop in stops) - 1 :])
        text = self._decode(tail)
        return any(stop in text and text.count(stop) > self._decode(tail[:-1]).count(stop) for stop in stops)

    @cached_property
    def _known(self) -> dict[Prompt, list[int]]:
        return {}

    @cached_property
    def _known_spans(self) -> dict[Continuation, list[Rendered]]:
        return {}

    @cached_property
    def _start_token(self) -> int:
        """What stands before a text that has no prompt."""
        token: int = self.tokenizer.bos_token_id
        return self.tokenizer.eos_token_id if token is None else token

    def _document(self, document: Continuation, window: int | None) -> list[Rendered]:
        text = document.text
        [tokens] = self._tokens_of([(PlainText(text), text)]) if document.with_added_tokens else self._encode([text])
        return _in_windows([self._start_token, *tokens], window or len(tokens))

    def _as_text(self, prompt: Prompt) -> str:
        if isinstance(prompt, PlainText):
            return prompt.text
        return self._conversation(prompt) if isinstance(prompt, Chat) else self._up_to_reply(prompt)

    def _conversation(self, chat: Chat) -> str:
        from jinja2 import TemplateError

        messages, is_new = chat.messages(self._system_prompt), begins_a_turn(chat)
        try:
            return self._chat_text(messages, add_generation_prompt=is_new, continue_final_message=not is_new)
        except (TemplateError, ValueError) as error:
            raise UserError(
                f"the chat template fails on a task's conversation ({str(error)[:200]}); "
                "give a chat_template, or set apply_chat_template to false"
            ) from None

    def _tokens_of(self, texts: Sequence[tuple[Prompt, str]]) -> list[list[int]]:
        """Each text comes with its prompt. The harness lets the tokenizer add its first token, unless that is there."""
        start = self._decode([self._start_token])
        keys = [(text, not isinstance(prompt, str) and not text.startswith(start)) for prompt, text in texts]
        tokens: dict[tuple[str, bool], list[int]] = {}
        for adds in (False, True):
            if distinct := [text for text, each in dict.fromkeys(keys) if each == adds]:
                found = self.tokenizer(distinct, add_special_tokens=adds, verbose=False)["input_ids"]
                tokens |= {(text, adds): list(each) for text, each in zip(distinct, found, strict=True)}
        return [tokens[key] for key in keys]

    def _joined(self, continuations: Sequence[Continuation]) -> list[Rendered]:
        prompts = [each.prompt for each in continuations if each.prompt is not None]
        openings = {prompt: self._as_text(prompt) + self._before_answer(prompt) for prompt in dict.fromkeys(prompts)}
        contexts, texts = [], []
        for prompt, each in zip(prompts, continuations, strict=True):
            # Tokenizers join a space to the word after it.
            context = openings[prompt].rstrip(" " if isinstance(prompt, str) else None)
            ending = (self._end_of_turn or "").rstrip() if each.ends_turn else ""
            contexts.append(context)
            texts.append(openings[prompt][len(context) :] + each.text + ending)
        given = self._tokens_of(list(zip(prompts, contexts, strict=True)))
        wholes = self._tokens_of(list(zip(prompts, map(str.__add__, contexts, texts), strict=True)))
        spans = []
        for prompt, context, text, start, whole in zip(prompts, contexts, texts, given, wholes, strict=True):
            scored = whole[len(start) :]
            if not context:
                [alone] = self._encode([text])
                start, scored = [self._start_token], alone[1:] if alone[:1] == [self._start_token] else alone
            elif not scored or (isinstance(prompt, str) and whole[: len(start)] != start):
                [scored] = self._encode([text])
            spans.append(Rendered(start, scored))
        return spans

    def _before_answer(self, prompt: Prompt) -> str:
        """A model that would think first is given an empty thought, since it would never begin with the answer."""
        if not begins_a_turn(prompt) or (isinstance(prompt, Chat) and not self.thinks):
            return ""
        start, marks = self._start_of_turn, self._marks
        if self.thinks and not (marks.opened or MARK.search(start) or (marks.opening and start.strip())):
            return f"{start}{marks.opening or OPENS}\n\n{marks.closing or CLOSES}\n\n"
        return start


def _in_windows(tokens: list[int], window: int) -> list[Rendered]:
    """Each token but the first is scored once, in a window that is filled up with the tokens before it."""
    spans = []
    for first in range(1, len(tokens), max(window, 1)):
        end = min(first + window, len(tokens))
        spans.append(Rendered(tokens[max(end - window - 1, 0) : first], tokens[first:end]))
    return spans
