"""An `Engine` replies to `Request`s and scores `Continuation`s, as a model or as one of its adapters."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NotRequired, TypedDict

from tracegym.core.errors import UserError, located, require
from tracegym.core.options import check_fields, knob
from tracegym.core.thinking import began_in_thinking, reopened
from tracegym.eval.engines.prompts import Chat, Prompt, begins_a_turn
from tracegym.models.hardware import why_no_vllm
from tracegym.models.templates import read_template
from tracegym.models.weights import Quantization, TrainedWeights

# The finish reasons of requests that got nothing to grade.
TOO_LONG = "too_long"
FAILED = "failed"
REFUSED = "refused"
FILTERED = "content_filter"
ONLY_THOUGHT = "only_thought"

NOT_SCORED = {
    TOO_LONG: "leave no room for max_tokens in the model's context",
    FAILED: "failed",
    REFUSED: "were refused by the endpoint",
    FILTERED: "were stopped by a content filter",
    ONLY_THOUGHT: "came back as thinking with no text",
}
"""What is said of the requests that ended for each reason."""

PROBE = "Is the morning before the evening? Reply with YES or NO."
"""The prompt whose log-probabilities show whether an adapter has any effect."""


@dataclass(frozen=True)
class Request:
    prompt: Prompt
    max_tokens: int
    temperature: float | None = 0.0
    top_p: float = 1.0
    seed: int = 0
    family: str = ""
    """Requests of one family are expected to begin alike."""
    top_k: int | None = None
    min_p: float | None = None
    presence_penalty: float = 0.0
    thinking_budget: int | None = None
    """A thought that is still open after so many tokens is closed for the model."""
    extra_body: dict[str, Any] | None = None
    stop: tuple[str, ...] = ()
    """Nothing is needed after the first of these outside the thinking. The reply is not cut there."""
    draft: str = ""
    """A likely reply. It only saves time, and an engine may ignore it."""

    def further_settings(self) -> dict[str, Any]:
        """Those from `top_k` to `extra_body` that are set, and that can change this reply."""
        filters = ("top_k", "min_p") if self.temperature != 0 else ()
        names = (*filters, "presence_penalty", "thinking_budget", "extra_body")
        return {name: getattr(self, name) for name in names if getattr(self, name)}


@dataclass(frozen=True)
class Continuation:
    """A text whose likelihood is wanted."""

    prompt: Prompt | None
    """None for a document, which is scored from its first token on."""
    text: str
    family: str = ""
    ends_turn: bool = False
    """Whether the token that ends a reply is scored too."""
    context: int | None = None
    """For a document: the evaluation's own limit on the context, on which a long one's likelihood depends."""
    with_added_tokens: bool = False
    """For a document: whether what the tokenizer adds to a text, such as a start token, is scored as a part of it."""


@dataclass(frozen=True)
class Completion:
    """A reply. Of a `Continuation` it has no text, but the last two fields."""

    text: str
    finish_reason: str
    """`stop`, `length`, or one of `NOT_SCORED`."""
    tokens: int | None = None
    error: str = ""
    """What went wrong with a request that failed or was refused."""
    log_prob: float | None = None
    """The sum over its tokens, in nats."""
    is_greedy: bool | None = None
    """Whether each of its tokens is the likeliest in its place."""


def check_can_be_served(request: Request | Continuation) -> None:
    if isinstance(request, Continuation):
        raise UserError("a chat endpoint gives no likelihood of a given text; run the model here, without base_url")
    if isinstance(request.prompt, Chat) and not begins_a_turn(request.prompt):
        raise UserError("an endpoint cannot go on from the reply that this task begins; run the model here")
    if not begins_a_turn(request.prompt):
        raise UserError("an endpoint always applies its chat template; set apply_chat_template to true")


def with_opened_thinking(replies: Sequence[Completion]) -> list[Completion]:
    """A server does not say that its template opened the thinking. The replies that ended show it for those cut off."""
    if not began_in_thinking(reply.text for reply in replies if reply.finish_reason == "stop"):
        return list(replies)
    return [
        replace(reply, text=reopened(reply.text)) if reply.finish_reason == "length" else reply for reply in replies
    ]


class EngineIdentity(TypedDict):
    """Which model answers, and by which engine. Results are compared only where the latter is the same.

    Stored replies are keyed by its JSON, so any change to it makes users pay for their replies again.
    """

    model: str
    revision: str | None
    engine: str
    dtype: NotRequired[str]
    """Of a model that runs here."""
    endpoint: NotRequired[str]
    """Of a model that is served."""
    chat_template_kwargs: dict[str, Any] | None
    # Each of these is absent unless it is set.
    system_prompt: NotRequired[str]
    chat_template_sha256: NotRequired[str]
    quantization: NotRequired[str]


class EngineMetadata(TypedDict, total=False):
    """All else that a reply depends on, but for the request and the adapter. Version 0.1.0 did not record these."""

    base_sha256: str
    """Of a model in a folder."""
    server: str
    """An endpoint's whole address."""
    vllm_options: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class EngineOptions:
    model: str | None = knob(None, "a Hub id, a folder, or an endpoint's name for a model; unset, the runs' base model")
    revision: str | None = knob(None, "unset, the one that the runs were trained on")
    engine: Literal["auto", "vllm", "transformers", "api"] = knob(
        "auto", "auto takes api if there is a base_url, else vllm if it can run"
    )
    dtype: Literal["auto", "bfloat16", "float16", "float32"] = knob("auto", "auto takes bfloat16 where it is fast")
    chat_template_kwargs: dict[str, Any] | None = knob(
        None, "such as {enable_thinking: false}; unset, those of the runs"
    )
    system_prompt: str | None = knob(None, "unset, that of the runs; empty for none")
    chat_template: str | None = knob(None, "a Jinja file, or plain; unset, that of the runs; empty for the model's own")
    quantization: Literal["none", "nf4", "fp4", "nf4-nested", "fp4-nested"] | None = knob(
        None, "load the base model in 4 bits, as nf4, or not, as none; unset, as in the runs"
    )
    trust_remote_code: bool = knob(False, "let the model's repository run its own code")
    max_model_len: int | None = knob(None, "tokens of prompt and reply together; unset, the model's context", low=2)
    batch_size: int = knob(16, "transformers: prompts at a time", low=1)
    tensor_parallel_size: int = knob(1, "vllm: GPUs to spread the model over", low=1)
    vllm_options: dict[str, Any] | None = knob(None, "vllm: further arguments of its LLM class")
    base_url: str | None = knob(None, "api: an OpenAI-compatible endpoint, such as http://localhost:8000/v1")
    api_key_env: str = knob("OPENAI_API_KEY", "api: the environment variable that holds the key")
    concurrency: int = knob(8, "api: requests in flight", low=1, high=1024)
    retries: int = knob(6, "api: further tries of a request that fails", low=0, high=100)
    timeout: float = knob(600.0, "api: seconds to wait for a reply", low=0.01)

    def __post_init__(self) -> None:
        check_fields(self)
        with located("chat_template"):
            object.__setattr__(self, "chat_template", read_template(self.chat_template))
        if self.engine == "api" and not self.base_url:
            raise UserError("base_url: set it to the endpoint, as in http://localhost:8000/v1")
        if self.base_url and self.engine not in ("auto", "api"):
            raise UserError(f"base_url: the {self.engine} engine runs the model here; for a server, set engine to api")

    @property
    def context_limit(self) -> int | None:
        """The most tokens of prompt and reply together, if these options set a limit."""
        limits = [self.max_model_len, (self.vllm_options or {}).get("max_model_len")]
        return min((limit for limit in limits if isinstance(limit, int) and limit > 0), default=None)

    @property
    def in_four_bits(self) -> Quantization | None:
        return None if self.quantization == "none" else self.quantization


class Engine(ABC):
    """Weights are loaded only when a reply is first needed, so stored replies can be graded without them."""

    def __init__(self, options: EngineOptions, trained: Sequence[TrainedWeights]) -> None:
        self.options = options
        self.trained = trained
        self.model = str(options.model)

    @abstractmethod
    def identity(self) -> EngineIdentity: ...

    @abstractmethod
    def metadata(self) -> EngineMetadata: ...

    @abstractmethod
    def generate(self, requests: Sequence[Request], trained: TrainedWeights | None) -> Iterator[tuple[int, Completion]]:
        """The position of each request with its completion, as soon as it has one."""

    @abstractmethod
    def score(
        self, continuations: Sequence[Continuation], trained: TrainedWeights | None
    ) -> Iterator[tuple[int, Completion]]:
        """The position of each continuation with its likelihood, as soon as it has one."""

    @abstractmethod
    def log_probs(self, prompt: str, trained: TrainedWeights | None) -> list[float] | None:
        """Some log-probabilities under this prompt, or None if the engine cannot give any."""

    def expect(self, requests: Sequence[Request | Continuation]) -> None:  # noqa: B027
        """Learn of requests before any is put, so as to set aside no more memory than they need."""

    def close(self) -> None:  # noqa: B027
        """Free the memory that the model holds."""


def open_engine(options: EngineOptions, trained: Sequence[TrainedWeights] = ()) -> Engine:
    """The engine that the options ask for. Only that engine's libraries need be installed."""
    if not options.model:
        raise UserError("model: name one, as in --model HuggingFaceTB/SmolLM2-135M-Instruct")
    name = _best_engine(options) if options.engine == "auto" else options.engine
    if options.in_four_bits and name != "transformers":
        raise UserError("quantization: only the transformers engine loads 4-bit weights; use it, or set this to none")
    if name == "api":
        if options.chat_template:
            raise UserError("chat_template: an endpoint applies its own; give it to the server, and set this to ''")
        require("eval", "requests")
        from tracegym.eval.engines.api import ApiEngine

        return ApiEngine(options, trained)
    if name == "vllm":
        require("vllm", "vllm")
        from tracegym.eval.engines.vllm_engine import VllmEngine

        return VllmEngine(options, trained)
    require("train", "torch", "peft")
    from tracegym.eval.engines.transformers_engine import TransformersEngine

    return TransformersEngine(options, trained)


def _best_engine(options: EngineOptions) -> str:
    if options.base_url:
        return "api"
    return "transformers" if why_no_vllm() or options.in_four_bits else "vllm"
