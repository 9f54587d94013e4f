"""Replies and likelihoods from vLLM. One load serves the base and every adapter. A whole model has one of its own."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING

from tracegym.core.errors import UserError
from tracegym.eval.engines.engine import PROBE, Continuation, EngineMetadata, EngineOptions, Request
from tracegym.eval.engines.local import LocalEngine, Span, TokenScore
from tracegym.eval.engines.prompts import begins_a_turn
from tracegym.models.hardware import best_dtype, device_type, is_gpu_without_bfloat16
from tracegym.models.weights import Adapter, TrainedWeights, Weights

if TYPE_CHECKING:
    from vllm import LLM, SamplingParams
    from vllm.lora.request import LoRARequest

# These decide how fast replies come and in how much memory. Any other option may change them.
_ONLY_RESOURCES = (
    "gpu_memory_utilization", "kv_cache_memory_bytes", "swap_space", "cpu_offload_gb", "enforce_eager",
    "max_num_seqs", "max_num_batched_tokens", "enable_prefix_caching", "enable_chunked_prefill", "max_model_len",
    "distributed_executor_backend", "pipeline_parallel_size", "max_loras", "max_lora_rank", "download_dir",
    "disable_log_stats", "hf_token",
)  # fmt: skip
_REPLIES_AT_ONCE = 1024


class VllmEngine(LocalEngine):
    label = "vllm"
    places_to_score = 1  # It scores a prompt only on its way to a reply.

    def __init__(self, options: EngineOptions, trained: Sequence[TrainedWeights]) -> None:
        super().__init__(options, trained)
        self._longest = 0
        self._loaded = self.base
        self._running = ExitStack()

    @cached_property
    def dtype(self) -> str:
        """On a GPU, vLLM's kernels for adapters take only half precision."""
        if self.options.dtype == "auto":
            return "float16" if is_gpu_without_bfloat16() else best_dtype()
        if self.options.dtype == "float32" and self.adapters and device_type() == "cuda":
            raise UserError("dtype: vLLM cannot apply an adapter in float32 on a GPU; set engine to transformers")
        return self.options.dtype

    def context_option(self) -> int | None:
        """`vllm_options` can set it too."""
        return self.options.context_limit

    def metadata(self) -> EngineMetadata:
        given = self.options.vllm_options or {}
        metadata = super().metadata()
        metadata["vllm_options"] = {name: value for name, value in given.items() if name not in _ONLY_RESOURCES}
        return metadata

    def expect(self, requests: Sequence[Request | Continuation]) -> None:
        """vLLM will not start unless it has room for its longest text, and a model's whole context may not fit."""
        asked = [Request(PROBE, max_tokens=1), *(each for each in requests if isinstance(each, Request))]
        prompts = self.prompt_tokens([request.prompt for request in asked])
        lengths = [len(prompt) + request.max_tokens for prompt, request in zip(prompts, asked, strict=True)]
        spans = self.spans([each for each in requests if isinstance(each, Continuation)])
        lengths += [self.places_for(span) for own in spans for span in own]
        self._make_room(filter(self.fits, lengths))

    def _make_room(self, lengths: Iterable[int]) -> None:
        longest = max(lengths, default=0)
        if longest > self._longest:
            self.close()
            self._longest = longest

    def sample(
        self, requests: Sequence[Request], prompts: Mapping[int, list[int]], trained: TrainedWeights | None
    ) -> Iterator[tuple[int, list[int]]]:
        from tracegym.models.vllm_host import generate

        self._make_room(len(prompt) + requests[position].max_tokens for position, prompt in prompts.items())
        self._make_ready_for(trained)
        positions = list(prompts)
        asked = [(prompts[position], self._sampling(requests[position])) for position in positions]

        def may_stop(number: int, reply: list[int]) -> bool:
            return self.is_done(requests[positions[number]], reply)

        for number, output in generate(self._llm, asked, self._lora(trained), may_stop):
            yield positions[number], list(output.outputs[0].token_ids)

    def score_spans(
        self, spans: Sequence[Span], trained: TrainedWeights | None
    ) -> Iterator[tuple[int, list[TokenScore]]]:
        from tracegym.eval.engines.vllm_scoring import score_spans

        self._make_ready_for(trained)
        adapter = Weights(self.base, trained).on_top
        adapts_the_head = adapter is not None and any("lm_head" in name for name in adapter.shapes)
        tokens = [span.tokens for span in spans]
        return score_spans(self._llm, tokens, self._lora(trained), adapts_the_head=adapts_the_head)

    def replies_at_once(self) -> int:
        return _REPLIES_AT_ONCE

    def log_probs(self, prompt: str, trained: TrainedWeights | None) -> list[float]:
        from vllm import SamplingParams

        self.expect([Request(prompt, max_tokens=1)])
        self._make_ready_for(trained)
        tokens = self.renderer.render(prompt).prompt
        sampling = SamplingParams(max_tokens=1, temperature=0, prompt_logprobs=0)
        [output] = self._llm.generate(
            [{"prompt_token_ids": tokens}], sampling, lora_request=self._lora(trained), use_tqdm=False
        )
        return [scores[token].logprob for token, scores in zip(tokens[1:], output.prompt_logprobs[1:], strict=True)]

    def close(self) -> None:
        vars(self).pop("_llm", None)
        self._running.close()

    def _make_ready_for(self, trained: TrainedWeights | None) -> None:
        wanted = Weights(self.base, trained).underneath
        if self._loaded != wanted:
            self.close()
            self._loaded = wanted

    @cached_property
    def _llm(self) -> "LLM":
        from tracegym.models.vllm_host import hosting_vllm, rank_that_holds

        arguments = {
            **self._loaded.source,
            "dtype": self.dtype,
            "max_model_len": self._longest,
            "tensor_parallel_size": self.options.tensor_parallel_size,
            "enable_prefix_caching": True,
            "generation_config": "vllm",  # Not the model's own sampling defaults, which the other engine ignores too.
        }
        if self.adapters and self._loaded == self.base:
            arguments.update(enable_lora=True, max_lora_rank=rank_that_holds(max(each.rank for each in self.adapters)))
        arguments.update(self.options.vllm_options or {})
        start = self._running.enter_context(hosting_vllm(self.architecture))
        return start(model=self._loaded.name, **arguments)

    def _sampling(self, request: Request) -> "SamplingParams":
        from vllm import SamplingParams

        stop_text = self.renderer.stop_text if begins_a_turn(request.prompt) else None
        return SamplingParams(
            max_tokens=request.max_tokens,
            temperature=request.temperature or 0,
            top_p=request.top_p,
            top_k=request.top_k or 0,
            min_p=request.min_p or 0.0,
            presence_penalty=request.presence_penalty,
            seed=request.seed,
            stop_token_ids=sorted(self.renderer.end_tokens),
            stop=stop_text,
            detokenize=stop_text is not None,
        )

    def _lora(self, trained: TrainedWeights | None) -> "LoRARequest | None":
        from vllm.lora.request import LoRARequest

        adapter = Weights(self.base, trained).on_top
        if adapter is None:
            return None
        # The name is part of the prefix cache's key, so it must differ wherever the weights do.
        return LoRARequest(adapter.key, self._number_of(adapter), str(adapter.path.resolve()))

    def _number_of(self, adapter: Adapter) -> int:
        """By its key, since its files move if its run is trained further."""
        return [each.key for each in self.adapters].index(adapter.key) + 1
