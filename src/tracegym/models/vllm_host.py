"""Share a process with vLLM, and leave it as it was found, so that other models can be loaded after."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, get_args

import torch
import transformers

from tracegym.core.errors import UserError
from tracegym.core.exits import leaves_others_waiting
from tracegym.models.loading import is_multimodal

if TYPE_CHECKING:
    from vllm import LLM, RequestOutput, SamplingParams
    from vllm.lora.request import LoRARequest


@contextmanager
def hosting_vllm(architecture: transformers.PreTrainedConfig) -> Iterator[Callable[..., "LLM"]]:
    """Gives a function that takes the arguments of vLLM's `LLM`, and starts one that lasts as long as the block.

    vLLM serves some architectures, such as SmolLM3 and OLMo, with transformers' own decoder class. It then rewrites
    that class, after which transformers can neither build nor call it. So the class is put back at the end.
    """
    # Its own process would be spawned wherever CUDA has started, and would then run the user's script again.
    os.environ.setdefault("VLLM_ENABLE_V1_MULTIPROCESSING", "0")
    from vllm import LLM
    from vllm.distributed.parallel_state import cleanup_dist_env_and_memory

    def start(**options: Any) -> LLM:
        if is_multimodal(architecture):  # This spares it the model's processor, and the memory for images.
            options.setdefault("language_model_only", True)
        try:
            with _outside_zero3():
                llm = LLM(**options)
        except (ValueError, TypeError, RuntimeError) as error:
            raise UserError(f"vLLM cannot start: {error}") from None
        stack.callback(llm.llm_engine.engine_core.shutdown)  # Left to the interpreter's exit, it can abort it.
        return llm

    with ExitStack() as stack:
        stack.callback(cleanup_dist_env_and_memory)
        if decoder_class := transformers.MODEL_MAPPING.get(type(architecture.get_text_config()), None):
            stack.enter_context(_restored(decoder_class))
        try:
            yield start
        except Exception as error:
            if leaves_others_waiting(error):
                stack.pop_all()
            raise


@contextmanager
def _outside_zero3() -> Iterator[None]:
    """vLLM builds some models through transformers, which would spread them over the trainer's processes."""
    from transformers.integrations import deepspeed

    config = deepspeed._hf_deepspeed_config_weak_ref
    deepspeed.unset_hf_deepspeed_config()
    try:
        yield
    finally:
        deepspeed._hf_deepspeed_config_weak_ref = config


def generate(
    llm: "LLM",
    requests: Sequence[tuple[list[int], "SamplingParams"]],
    lora: "LoRARequest | None",
    may_stop: Callable[[int, list[int]], bool],
) -> Iterator[tuple[int, "RequestOutput"]]:
    """Each request's number and output, as soon as it ends or `may_stop` says so of its number and its tokens.

    The engine is stepped here, since its own `generate` stops no reply, and gives none back until all are done.
    """
    engine = llm.llm_engine
    seen = {}
    for number, (prompt, sampling) in enumerate(requests):
        engine.add_request(str(number), {"prompt_token_ids": prompt}, sampling, lora_request=lora)
        seen[number] = 0
    while engine.has_unfinished_requests():
        for output in engine.step():
            number = int(output.request_id)
            reply = output.outputs[0]
            if number not in seen or reply.finish_reason not in (None, "stop", "length"):
                continue
            tokens = reply.token_ids
            counts = range(seen[number] + 1, len(tokens) + 1)  # A step can bring several tokens.
            stop = next((n for n in counts if may_stop(number, tokens if n == len(tokens) else tokens[:n])), None)
            seen[number] = len(tokens)
            if stop and not output.finished:
                engine.abort_request([output.request_id])
            if stop or output.finished:
                del seen[number]
                reply.token_ids = list(tokens[:stop])
                reply.logprobs = reply.logprobs and reply.logprobs[:stop]
                yield number, output


def rank_that_holds(rank: int) -> int:
    """vLLM takes only certain ranks as its limit. If none is high enough, it is left to say so."""
    from vllm.config.lora import MaxLoRARanks

    return next((each for each in get_args(MaxLoRARanks) if each >= rank), rank)


def shield_from_vllm(model: transformers.PreTrainedModel) -> None:
    """Keep this model callable while vLLM has rewritten its decoder's class."""
    decoder = model.get_decoder()
    shared = type(decoder)
    members = {"__call__": torch.nn.Module.__call__, "__module__": shared.__module__}
    decoder.__class__ = type(shared.__name__, (shared,), members)


@contextmanager
def _restored(cls: type) -> Iterator[None]:
    bases = cls.__bases__
    members = dict(vars(cls))
    try:
        yield
    finally:
        cls.__bases__ = bases
        for name, member in list(vars(cls).items()):
            if name not in members:
                delattr(cls, name)
            elif member is not members[name]:
                setattr(cls, name, members[name])
