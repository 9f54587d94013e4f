"""Replies from an OpenAI-compatible endpoint, several at a time."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from queue import SimpleQueue
from typing import cast

from tracegym.core.errors import UserError
from tracegym.eval.engines.endpoint import ChatReply, ChatRequest, Endpoint, RequestFailed, RequestRefused
from tracegym.eval.engines.engine import (
    FAILED,
    FILTERED,
    ONLY_THOUGHT,
    PROBE,
    REFUSED,
    TOO_LONG,
    Completion,
    Continuation,
    Engine,
    EngineIdentity,
    EngineMetadata,
    EngineOptions,
    Request,
    check_can_be_served,
)
from tracegym.eval.engines.prompts import Chat
from tracegym.models.weights import TrainedWeights
from tracegym.rewards.verdict import CUT_OFF_REASONS

_FAILED_ROUNDS = 3  # When this many rounds of requests all fail, the endpoint may be down.
_WITHHELD = ("content_filter", "refusal", "safety", "recitation", "prohibited_content", "sensitive")
_PROBED_TOKENS = 4


class ApiEngine(Engine):
    def __init__(self, options: EngineOptions, trained: Sequence[TrainedWeights]) -> None:
        super().__init__(options, trained)
        self._endpoint = Endpoint(options)

    def identity(self) -> EngineIdentity:
        identity = EngineIdentity(
            model=self.model,
            revision=self.options.revision,
            engine="api",
            endpoint=self._endpoint.name,
            chat_template_kwargs=self.options.chat_template_kwargs or None,
        )
        if self.options.system_prompt:
            identity["system_prompt"] = self.options.system_prompt
        return identity

    def metadata(self) -> EngineMetadata:
        return EngineMetadata(server=self._endpoint.url)

    def generate(self, requests: Sequence[Request], trained: TrainedWeights | None) -> Iterator[tuple[int, Completion]]:
        """An error stops further requests. Replies that are on their way are paid for, so they are given first."""
        stop = threading.Event()
        errors: list[Exception] = []
        failures_in_a_row = 0

        def complete(request: Request) -> Completion:
            return self._complete(request, trained, stop)

        try:
            for position, outcome in _in_threads(complete, requests, self.options.concurrency, stop):
                if isinstance(outcome, Exception):
                    errors.append(outcome)
                else:
                    yield position, outcome
                    failures_in_a_row = failures_in_a_row + 1 if outcome.error else 0
                    if failures_in_a_row == _FAILED_ROUNDS * self.options.concurrency and not errors:
                        failures_in_a_row = 0
                        errors += self._trouble_with_all_like(requests[position], complete)
                if errors:
                    stop.set()
        finally:
            stop.set()
        if errors:
            raise errors[0]

    def score(
        self, continuations: Sequence[Continuation], trained: TrainedWeights | None
    ) -> Iterator[tuple[int, Completion]]:
        for continuation in continuations:
            check_can_be_served(continuation)
        return iter(())

    def log_probs(self, prompt: str, trained: TrainedWeights | None) -> list[float] | None:
        """Those of the reply's first tokens, since few endpoints score a prompt."""
        request = self._chat_request(Request(prompt, _PROBED_TOKENS), trained)
        request["logprobs"] = True
        try:
            reply = self._endpoint.ask(request, stop=threading.Event())
        except RequestRefused:  # Not every endpoint takes `logprobs`.
            return None
        except RequestFailed as failure:
            raise UserError(f"{self._endpoint.url} does not answer ({failure})") from None
        if reply is None or not reply.log_probs:
            return None
        return reply.log_probs

    def _trouble_with_all_like(self, request: Request, complete: Callable[[Request], Completion]) -> list[UserError]:
        """A harmless prompt with the same options tells a run of bad items from an endpoint that takes none."""
        outcome = complete(replace(request, prompt=PROBE))
        if not outcome.error:
            return []
        if outcome.finish_reason == REFUSED:
            return [UserError(f"{self._endpoint.url} refused a request for the model {self.model!r} ({outcome.error})")]
        return [UserError(f"{self._endpoint.url} keeps failing ({outcome.error}); the same command resumes")]

    def _complete(self, request: Request, trained: TrainedWeights | None, stop: threading.Event) -> Completion:
        try:
            reply = self._endpoint.ask(self._chat_request(request, trained), stop)
        except RequestFailed as failure:
            return Completion("", FAILED, error=str(failure))
        except RequestRefused as refusal:
            return Completion("", REFUSED, error=str(refusal))
        if reply is None:
            return Completion("", TOO_LONG)
        return Completion(_with_thinking(reply) or reply.refusal, _finish_reason(reply), reply.tokens)

    def _chat_request(self, request: Request, trained: TrainedWeights | None) -> ChatRequest:
        """Options that change nothing are left out, since some endpoints refuse them.

        So is `stop`, at which a server would end a thought too.
        """
        check_can_be_served(request)
        prompt = request.prompt if isinstance(request.prompt, Chat) else Chat((("user", str(request.prompt)),))
        chat = ChatRequest(
            model=trained.name if trained else self.model,
            messages=prompt.messages(self.options.system_prompt),
            max_tokens=request.max_tokens,
        )
        if request.temperature is not None:
            chat["temperature"] = request.temperature
        if request.top_p < 1:
            chat["top_p"] = request.top_p
        if request.temperature:
            chat["seed"] = request.seed
        if self.options.chat_template_kwargs:
            chat["chat_template_kwargs"] = self.options.chat_template_kwargs
        further = request.further_settings()
        extra_body = further.pop("extra_body", {})
        return cast(ChatRequest, {**chat, **further, **extra_body})


def _finish_reason(reply: ChatReply) -> str:
    """A model that runs out of tokens while it thinks is cut off, as it would be in any other engine."""
    has_text = bool(reply.text.strip())
    reason = str(reply.finish_reason).lower()
    if reason in _WITHHELD or (reply.refusal and not has_text):
        return FILTERED
    if reason in CUT_OFF_REASONS:
        return "length"
    return ONLY_THOUGHT if reply.thought and not has_text else "stop"


def _with_thinking(reply: ChatReply) -> str:
    """The reply as the model wrote it. Thinking that no text follows stays open, since it never finished."""
    if not reply.thought:
        return reply.text
    if not reply.text:
        return f"<think>{reply.thought}"
    return f"<think>{reply.thought}</think>{reply.text}"


def _in_threads(
    complete: Callable[[Request], Completion], requests: Sequence[Request], threads: int, stop: threading.Event
) -> Iterator[tuple[int, Completion | Exception]]:
    """Each request's position with its completion or its error, as they arrive. Once `stop` is set, none begins."""
    waiting = deque(enumerate(requests))
    arrivals: SimpleQueue[tuple[int, Completion | Exception] | None] = SimpleQueue()

    def work() -> None:
        while not stop.is_set():
            try:
                position, request = waiting.popleft()
            except IndexError:
                break
            try:
                arrivals.put((position, complete(request)))
            except Exception as error:
                arrivals.put((position, error))
                break
        arrivals.put(None)

    # Daemon threads, unlike an executor's, do not make Ctrl-C wait for replies that may take minutes.
    for _ in range(threads):
        threading.Thread(target=work, daemon=True).start()
    working = threads
    while working:
        arrival = arrivals.get()
        if arrival is None:
            working -= 1
        else:
            yield arrival
