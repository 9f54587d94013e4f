"""What a sampler is, our own, and the random numbers that sampling draws on."""

import os
import random
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
import torch
import transformers

from tracegym.models import fast_layers
from tracegym.models.cached_decoder import CachedDecoder, Prefix
from tracegym.models.decoder import Decoder, PrefixCache, most_drafted
from tracegym.models.sampling import Decoding, decode


@dataclass(frozen=True)
class Request:
    """A sampler may ignore `stop` and `draft`, which only save time."""

    tokens: Sequence[int]
    stop: Callable[[list[int]], bool] | None = None
    """Whether the reply may end with the tokens that have been sampled so far."""
    draft: Sequence[int] = ()
    """A likely reply."""

    def or_until(self, stop: Callable[[list[int]], bool]) -> Self:
        own = self.stop
        return replace(self, stop=(lambda reply: stop(reply) or own(reply)) if own else stop)


@dataclass(frozen=True)
class Sample:
    """What a sampler wrote, with its end token. Only vLLM gives more than the tokens."""

    tokens: list[int]
    log_probs: list[float] | None = None
    candidates: list[list[int]] | None = None
    """For each token, those that top-p and top-k left to choose from."""
    forced: range = range(0)
    """The places of the tokens that closed its thought at the budget."""


class Sampler(Protocol):
    def __call__(self, requests: Sequence[Request], repeats: int = 1) -> list[Sample]:
        """Every process calls it. `repeats` tells a server that each run of so many requests is one."""


@dataclass(frozen=True)
class LocalSampler:
    """It samples from the very model that is trained."""

    model: Callable[[], AbstractContextManager[transformers.PreTrainedModel]]
    """Makes the model ready to sample from."""
    decoding: Decoding
    max_tokens: int
    end_tokens: Collection[int]
    uses_tree: bool = True

    @torch.no_grad()
    def __call__(self, requests: Sequence[Request], repeats: int = 1) -> list[Sample]:
        def is_done(row: int, reply: list[int]) -> bool:
            stop = requests[row].stop
            return reply[-1] in self.end_tokens or len(reply) == self.max_tokens or bool(stop and stop(reply))

        def uniforms(rows: list[int]) -> list[float]:
            return torch.rand(len(rows), dtype=torch.float64).tolist()

        with self.model() as model, fast_layers.decoding(model):
            replies = dict(decode(self._decoder(model, requests), self.decoding, uniforms, is_done))
        return [Sample(replies[row]) for row in range(len(requests))]

    def _decoder(self, model: transformers.PreTrainedModel, requests: Sequence[Request]) -> Decoder | CachedDecoder:
        prompts = [tuple(request.tokens) for request in requests]
        if not self.uses_tree:
            return CachedDecoder(model, prompts, Prefix(), pad_token=min(self.end_tokens))
        prefix = PrefixCache.compute(model, os.path.commonprefix([prompt[:-1] for prompt in prompts]))
        longest_draft = min(self.max_tokens - 1, most_drafted(model) // len(set(prompts)))
        return Decoder(model, prompts, prefix, [request.draft[:longest_draft] for request in requests])


def seed_sampling(args: transformers.TrainingArguments) -> None:
    """Each process gets its own numbers, except those that hold parts of one vLLM model, which must draw alike."""
    shares_a_model = args.use_vllm and args.vllm_mode == "colocate"
    sampler = args.process_index // (args.vllm_tensor_parallel_size if shares_a_model else 1)
    transformers.set_seed((args.seed + sampler) % 2**32)


def random_state(device: torch.device) -> Callable[[], None]:
    """Gives a function that puts every generator back as it is now."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()  # vLLM seeds each request from NumPy's.
    cpu_state = torch.get_rng_state()
    module = None if device.type == "cpu" else torch.get_device_module(device)
    device_state = module.get_rng_state(device) if module else None

    def restore() -> None:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        torch.set_rng_state(cpu_state)
        if module:
            module.set_rng_state(device_state, device)

    return restore


@contextmanager
def sampling_aside(args: transformers.TrainingArguments) -> Iterator[None]:
    """Sample with numbers that are the same each time, and leave those of training as they were."""
    restore = random_state(args.device)
    seed_sampling(args)
    try:
        yield
    finally:
        restore()
