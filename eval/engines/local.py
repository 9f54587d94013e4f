"""What the two engines that run the model here have in common: its tokens, its limits and its version."""

import hashlib
import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from tracegym.eval.engines.engine import (
    TOO_LONG,
    Completion,
    Continuation,
    Engine,
    EngineIdentity,
    EngineMetadata,
    Request,
)
from tracegym.eval.engines.prompts import Prompt, begins_a_turn, outside_thinking
from tracegym.eval.engines.rendering import EvalRenderer
from tracegym.models.hardware import best_dtype
from tracegym.models.renderer import Rendered
from tracegym.models.weights import Adapter, Base, TrainedWeights

if TYPE_CHECKING:
    from transformers import PreTrainedConfig


class TokenScore(NamedTuple):
    log_prob: float
    is_greedy: bool


class Span(NamedTuple):
    """Tokens to score."""

    tokens: Rendered
    family: str


class LocalEngine(Engine):
    """A subclass deals in tokens alone, so the same weights get the same prompts whichever engine runs them."""

    label: ClassVar[str]
    places_to_score: ClassVar[int]
    """How many places of the context a span takes beyond its tokens. Its last token need not be run."""

    @abstractmethod
    def sample(
        self, requests: Sequence[Request], prompts: Mapping[int, list[int]], trained: TrainedWeights | None
    ) -> Iterator[tuple[int, list[int]]]:
        """The tokens of a reply, with its end token, for the request at each position in `prompts`."""

    @abstractmethod
    def score_spans(
        self, spans: Sequence[Span], trained: TrainedWeights | None
    ) -> Iterator[tuple[int, list[TokenScore]]]:
        """The position of each span, with a score for each token of its reply."""

    @cached_property
    def base(self) -> Base:
        return Base(self.model, self.options.revision, self.options.trust_remote_code, self.options.in_four_bits)

    @cached_property
    def dtype(self) -> str:
        return best_dtype() if self.options.dtype == "auto" else self.options.dtype

    @cached_property
    def architecture(self) -> "PreTrainedConfig":
        from tracegym.models.loading import load_architecture

        return load_architecture(self.base)

    @cached_property
    def renderer(self) -> EvalRenderer:
        return EvalRenderer.load(
            self.base,
            self.options.chat_template_kwargs,
            chat_template=self.options.chat_template,
            system_prompt=self.options.system_prompt,
        )

    @cached_property
    def adapters(self) -> list[Adapter]:
        """Those of the trained weights that go on top of the base."""
        return [each.on_top for each in self.trained if each.on_top]

    @cached_property
    def context(self) -> int | None:
        """The most tokens of prompt and reply together, if the model or the options set a limit."""
        from tracegym.models.loading import context_length

        limits = [context_length(self.architecture), self.context_option()]
        return min((limit for limit in limits if isinstance(limit, int) and limit > 0), default=None)

    def context_option(self) -> int | None:
        return self.options.max_model_len

    def fits(self, tokens: int) -> bool:
        return self.context is None or tokens <= self.context

    def prompt_tokens(self, prompts: Sequence[Prompt]) -> list[list[int]]:
        return self.renderer.prompt_tokens(prompts)

    def spans(self, continuations: Sequence[Continuation]) -> list[list[Rendered]]:
        """Each has one, except for a document that is longer than the context."""
        return self.renderer.spans(continuations, self.context and self.context - 1 - self.places_to_score)

    def places_for(self, span: Rendered) -> int:
        return len(span.prompt) + len(span.reply) + self.places_to_score

    def identity(self) -> EngineIdentity:
        identity = EngineIdentity(
            model=self.base.name,
            revision=self.base.version,
            engine=self.label,
            dtype=self.dtype,
            chat_template_kwargs=self.options.chat_template_kwargs or None,
        )
        if self.options.system_prompt:
            identity["system_prompt"] = self.options.system_prompt
        if self.options.chat_template:
            identity["chat_template_sha256"] = hashlib.sha256(self.options.chat_template.encode()).hexdigest()
        if self.base.quantization:
            identity["quantization"] = self.base.quantization
        return identity

    def metadata(self) -> EngineMetadata:
        sha256 = self.base.sha256
        return EngineMetadata(base_sha256=sha256) if sha256 else EngineMetadata()

    def generate(self, requests: Sequence[Request], trained: TrainedWeights | None) -> Iterator[tuple[int, Completion]]:
        prompts = self.prompt_tokens([request.prompt for request in requests])
        fitting = {}
        for position, prompt in enumerate(prompts):
            if self.fits(len(prompt) + requests[position].max_tokens):
                fitting[position] = prompt
            else:
                yield position, Completion("", TOO_LONG)
        self.expect(requests)
        # A reply that reaches its budget is stored only once it is whole, so few may wait for that.
        has_budgets = any(request.thinking_budget for request in requests)
        waiting = list(fitting.items())
        size = self.replies_at_once() if has_budgets else max(len(waiting), 1)
        for start in range(0, len(waiting), size):
            for position, reply in self._within_budgets(requests, dict(waiting[start : start + size]), trained):
                yield position, self._reply_to(requests[position], reply)

    def score(
        self, continuations: Sequence[Continuation], trained: TrainedWeights | None
    ) -> Iterator[tuple[int, Completion]]:
        spans: list[Span] = []
        owners: list[int] = []
        parts: dict[int, list[list[TokenScore]]] = {}
        tokens = self.spans(continuations)
        for position, own in enumerate(tokens):
            if not all(self.fits(self.places_for(span)) for span in own):
                yield position, Completion("", TOO_LONG)
            elif not any(span.reply for span in own):
                yield position, _likelihood([])
            else:
                spans += [Span(span, continuations[position].family) for span in own]
                owners += [position] * len(own)
        if not spans:
            return
        self.expect(continuations)
        for number, scores in self.score_spans(spans, trained):
            position = owners[number]
            parts.setdefault(position, []).append(scores)
            if len(parts[position]) == len(tokens[position]):
                yield position, _likelihood([score for part in parts.pop(position) for score in part])

    def replies_at_once(self) -> int:
        return self.options.batch_size

    def is_done(self, request: Request, reply: Sequence[int]) -> bool:
        """Whether sampling should stop here, at the reply's end or at its thinking budget."""
        is_at_the_budget = bool(self.renderer.closing_at_budget(reply, request.thinking_budget))
        return is_at_the_budget or len(reply) == request.max_tokens or self._ended(request, reply)

    def _ended(self, request: Request, reply: Sequence[int]) -> bool:
        renderer, prompt = self.renderer, request.prompt
        if not begins_a_turn(prompt):
            has_ended = bool(reply) and reply[-1] in renderer.end_tokens
            return has_ended or bool(request.stop and renderer.completes(reply, request.stop))
        if request.stop and renderer.completes(reply, request.stop):
            answer = outside_thinking(prompt, renderer.text(reply))
            if any(stop in answer for stop in request.stop):
                return True
        return renderer.ended(reply)

    def _reply_to(self, request: Request, reply: Sequence[int]) -> Completion:
        if begins_a_turn(request.prompt):
            completion = self.completion(self.renderer.up_to_end(reply))
        else:
            completion = Completion(self.renderer.plain_text(reply), "length", len(reply))
        return replace(completion, finish_reason="stop") if self._ended(request, reply) else completion

    def _within_budgets(
        self, requests: Sequence[Request], prompts: Mapping[int, list[int]], trained: TrainedWeights | None
    ) -> Iterator[tuple[int, list[int]]]:
        """A thought that is open at its budget is closed, and the model goes on from there."""
        closed = {}
        answers = list(requests)
        for position, reply in self.sample(requests, prompts, trained):
            request = requests[position]
            closing = self.renderer.closing_at_budget(reply, request.thinking_budget)
            room = request.max_tokens - len(reply) - len(closing)
            if closing and room > 0:
                closed[position] = reply + closing
                answers[position] = replace(request, max_tokens=room, thinking_budget=None, seed=request.seed ^ 1)
            else:
                yield position, reply
        if closed:
            thoughts = {position: prompts[position] + reply for position, reply in closed.items()}
            for position, answer in self.sample(answers, thoughts, trained):
                yield position, closed[position] + answer

    def completion(self, reply: Sequence[int]) -> Completion:
        finish_reason = "stop" if self.renderer.ended(reply) else "length"
        return Completion(self.renderer.text(reply), finish_reason, len(reply))


def _likelihood(scores: Sequence[TokenScore]) -> Completion:
    log_prob = math.fsum(score.log_prob for score in scores)
    return Completion("", "stop", len(scores), log_prob=log_prob, is_greedy=all(score.is_greedy for score in scores))
