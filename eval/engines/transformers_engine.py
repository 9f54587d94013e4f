"""Replies and likelihoods from transformers: batched by length, with each family's common prefix computed once."""

import os
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from random import Random
from typing import NamedTuple

import peft
import torch
from torch import Tensor
from transformers import DynamicCache, DynamicLayer, PreTrainedModel

from tracegym.core.errors import UserError
from tracegym.eval.engines.engine import Request
from tracegym.eval.engines.local import LocalEngine, Span, TokenScore
from tracegym.eval.engines.teacher_forcing import Scorer, row_scorer, tree_scorer
from tracegym.models import attention, fast_layers, probe
from tracegym.models.cached_decoder import CachedDecoder, Prefix
from tracegym.models.decoder import Decoder, PrefixCache, most_drafted
from tracegym.models.hardware import device_type, keep_freed_memory
from tracegym.models.loading import check_vocabulary, load_base
from tracegym.models.renderer import Rendered
from tracegym.models.sampling import Decoding, decode
from tracegym.models.tree import why_no_tree
from tracegym.models.weights import Adapter, Base, TrainedWeights, Weights

_SMALL_FAMILY = 4  # Families smaller than this are pooled, so that batches stay full.
_TOKENS_PER_ROW = 1024  # A batch of prompts longer than this has fewer rows.
_NEW_TOKENS_PER_ROW = 256  # The same for scoring, where it counts the tokens after the family's common start.
_SPANS_PER_ROW = 4
_DRAFTS_AT_ONCE = 8
_WORTH_DRAFTING = 1 / 3  # The share of replies that must keep to their drafts.


class _Row(NamedTuple):
    position: int
    request: Request
    prompt: list[int]

    @property
    def decoding(self) -> Decoding:
        request = self.request
        return Decoding(request.temperature or 0, request.top_p, request.top_k, request.min_p, request.presence_penalty)


class TransformersEngine(LocalEngine):
    label = "transformers"
    places_to_score = -1

    _adapted: peft.PeftModel | None = None
    """The network with every adapter that has been used so far."""
    _loaded: Base | None = None
    """The weights in the network. There is room for one model at a time."""

    @torch.no_grad()
    def sample(
        self, requests: Sequence[Request], prompts: Mapping[int, list[int]], trained: TrainedWeights | None
    ) -> Iterator[tuple[int, list[int]]]:
        rows = [_Row(position, requests[position], prompt) for position, prompt in prompts.items()]
        with self._using(trained) as model, fast_layers.decoding(model):
            # A token takes a GPU as long for a few rows as for a full batch.
            smallest = _SMALL_FAMILY if model.device.type == "cpu" else self.options.batch_size
            for family in _families(rows, smallest):
                new_decoder = self._decoder_after(model, _common_start(row.prompt for row in family))
                left = yield from self._as_drafted(model, family)
                for batch in _batches(left, self.options.batch_size):
                    yield from self._decode(new_decoder([row.prompt for row in batch]), batch)

    def _as_drafted(
        self, model: PreTrainedModel, rows: Sequence[_Row]
    ) -> Generator[tuple[int, list[int]], None, list[_Row]]:
        """The replies that keep to their drafts, which take one pass and not one a token. It returns the other rows.

        A reply that strays has wasted that pass. So once most do, the rest are not tried.
        """
        drafts = self._drafts(model, rows)
        if not drafts:
            return list(rows)
        left = {row.position: row for row in rows}
        prefix = PrefixCache.compute(model, _common_start(row.prompt for row in rows))
        size = min(_DRAFTS_AT_ONCE, self.options.batch_size, most_drafted(model) // max(map(len, drafts.values())))
        tried = 0
        for batch in _batches([left[position] for position in drafts], size):
            decoder = Decoder(model, [row.prompt for row in batch], prefix, [drafts[row.position] for row in batch])
            for position, reply in self._decode(decoder, batch, drafts):
                if self.is_done(left[position].request, reply):
                    del left[position]
                    yield position, reply
            tried += len(batch)
            if len(rows) - len(left) < _WORTH_DRAFTING * tried:
                break
        return list(left.values())

    def _drafts(self, model: PreTrainedModel, rows: Sequence[_Row]) -> dict[int, list[int]]:
        """Their tokens, by position. A penalty would copy the logits of all of them at every token."""
        if not self._suits_a_tree(model) or self.renderer.thinks or rows[0].decoding.presence_penalty:
            return {}
        drafts = {
            position: self.renderer.render(request.prompt, request.draft).reply[: request.max_tokens - 1]
            for position, request, _ in rows
            if request.draft and isinstance(request.prompt, str)
        }
        return {position: draft for position, draft in drafts.items() if 0 < len(draft) <= most_drafted(model)}

    def _decode(
        self, decoder: Decoder | CachedDecoder, rows: Sequence[_Row], drafts: Mapping[int, list[int]] | None = None
    ) -> Iterator[tuple[int, list[int]]]:
        """Each row has random numbers of its own, so its reply does not depend on its batch.

        With `drafts`, by position, a reply stops at its first token that is not its draft's.
        """
        rngs = [Random(row.request.seed) for row in rows]

        def uniforms(numbers: list[int]) -> list[float]:
            return [rngs[number].random() for number in numbers]

        def is_done(number: int, reply: list[int]) -> bool:
            has_strayed = drafts is not None and reply != drafts[rows[number].position][: len(reply)]
            return has_strayed or self.is_done(rows[number].request, reply)

        for number, reply in decode(decoder, rows[0].decoding, uniforms, is_done):
            yield rows[number].position, reply

    @torch.no_grad()
    def score_spans(
        self, spans: Sequence[Span], trained: TrainedWeights | None
    ) -> Iterator[tuple[int, list[TokenScore]]]:
        with self._using(trained) as model, fast_layers.decoding(model):
            for family in _families_to_score(spans):
                start = _common_start(span.prompt for span in family.values())
                scorer = self._scorer_after(model, start)
                for batch in _batches_to_score(family, len(start), self.options.batch_size):
                    yield from zip(batch, scorer([family[position] for position in batch]), strict=True)

    def _scorer_after(self, model: PreTrainedModel, start: Sequence[int]) -> Scorer:
        if self._suits_a_tree(model):
            return tree_scorer(model, start)
        return row_scorer(model, start if self._shares_prefixes and _treats_tokens_alike(model) else ())

    def _suits_a_tree(self, model: PreTrainedModel) -> bool:
        return attention.is_installed(model) and not why_no_tree(self.architecture) and _treats_tokens_alike(model)

    def log_probs(self, prompt: str, trained: TrainedWeights | None) -> list[float]:
        with self._using(trained) as model:
            return probe.log_probs(model, self.renderer.render(prompt).prompt)

    @torch.no_grad()
    def reply_logits(self, tokens: Rendered, trained: TrainedWeights | None) -> Tensor:
        """Those from which each token of the reply was drawn."""
        with self._using(trained) as model:
            ids = torch.tensor([tokens.prompt + tokens.reply[:-1]], device=model.device)
            logits: Tensor = model(input_ids=ids, logits_to_keep=len(tokens.reply), use_cache=False).logits[0]
        return logits

    def close(self) -> None:
        vars(self).pop("_network", None)
        self._adapted = None
        if device_type() == "cuda":
            torch.cuda.empty_cache()

    def _decoder_after(
        self, model: PreTrainedModel, start: Sequence[int]
    ) -> Callable[[list[list[int]]], Decoder | CachedDecoder]:
        """A way to make a decoder for prompts that all begin with these tokens, which are run once."""
        if self._suits_a_tree(model):
            return partial(Decoder, model, prefix=PrefixCache.compute(model, start))
        prefix = Prefix.compute(model, start) if self._shares_prefixes else Prefix()
        return partial(CachedDecoder, model, prefix=prefix, pad_token=self.renderer.tokenizer.pad_token_id)

    @cached_property
    def _network(self) -> PreTrainedModel:
        device_map = "auto" if device_type() == "cuda" else device_type()  # Only there can it be spread over several.
        model = load_base(self._loaded or self.base, self.dtype, self.adapters, device_map=device_map)
        keep_freed_memory()
        if attention.can_install(model) and fast_layers.is_on_one_device(model):
            attention.install(model)
        model.get_output_embeddings().register_forward_pre_hook(_make_contiguous)
        return model.eval().requires_grad_(False)

    @cached_property
    def _shares_prefixes(self) -> bool:
        """Padding sits between the prefix and the rest, which only full attention is blind to."""
        layers = DynamicCache(config=self.architecture.get_text_config()).layers
        return not self._network._is_stateful and all(type(layer) is DynamicLayer for layer in layers)

    @contextmanager
    def _using(self, trained: TrainedWeights | None) -> Iterator[PreTrainedModel]:
        """The model with these weights and no others. PEFT puts adapters into the network itself."""
        weights = Weights(self.base, trained)
        if self._loaded != weights.underneath:
            self.close()
            self._loaded = weights.underneath
        if weights.on_top:
            yield self._switched_to(weights.on_top)
        elif self._adapted is None:
            yield self._network
        else:
            with self._adapted.disable_adapter():
                yield self._network

    def _switched_to(self, adapter: Adapter) -> peft.PeftModel:
        name = f"a{adapter.key[:16]}"
        if self._adapted is None or name not in self._adapted.peft_config:
            self._adapted = self._with_added(adapter, name)
        self._adapted.set_adapter(name)
        return self._adapted.eval()

    def _with_added(self, adapter: Adapter, name: str) -> peft.PeftModel:
        """PEFT only warns of tensors that find no place in the model, so they are looked for here."""
        misfit = f"the adapter in {adapter.path} does not fit {self.model}"
        check_vocabulary(self._network, adapter)
        adapted = self._adapted
        try:
            if adapted is None:
                config = peft.PeftConfig.from_pretrained(str(adapter.path))
                adapted = peft.get_peft_model(self._network, config, name)
            outcome = adapted.load_adapter(str(adapter.path), name)
        except (RuntimeError, ValueError) as error:
            raise UserError(f"{misfit}: {str(error)[:300]}") from None
        strays = [*outcome.missing_keys, *outcome.unexpected_keys]
        if strays:
            raise UserError(f"{misfit}: {strays[0]} is in only one of them")
        return adapted


def _treats_tokens_alike(model: PreTrainedModel) -> bool:
    """Some kinds of adapter add tokens to a prompt, or look for some in it."""
    if not isinstance(model, peft.PeftModel):
        return True
    config = model.active_peft_config
    return isinstance(config, peft.LoraConfig) and not config.alora_invocation_tokens


def _make_contiguous(_layer: torch.nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    """On a CPU, a bfloat16 product with a slice of the hidden states is hundreds of times slower."""
    return inputs[0].clone(memory_format=torch.contiguous_format)


def _families(rows: Sequence[_Row], smallest: int) -> Iterator[list[_Row]]:
    """The rows of each are decoded alike. Those of smaller families are pooled."""
    by_family = defaultdict(list)
    for row in rows:
        by_family[row.decoding, row.request.family].append(row)
    pooled: dict[Decoding, list[_Row]] = defaultdict(list)
    for (decoding, _), family in by_family.items():
        if len(family) < smallest:
            pooled[decoding] += family
        else:
            yield family
    yield from pooled.values()


def _common_start(prompts: Iterable[list[int]]) -> Sequence[int]:
    """A prompt's last token is never part of it, since running that token gives the first of the reply."""
    return os.path.commonprefix([prompt[:-1] for prompt in prompts])


def _batches(rows: Sequence[_Row], batch_size: int) -> Iterator[list[_Row]]:
    """Prompts of like length, so that little is padding, and with like starts, which run once. Longest come first."""
    waiting = sorted(rows, key=lambda row: (len(row.prompt), row.prompt), reverse=True)
    while waiting:
        rows_that_fit = batch_size * _TOKENS_PER_ROW // len(waiting[0].prompt)
        size = min(batch_size, max(1, rows_that_fit))
        yield waiting[:size]
        waiting = waiting[size:]


def _families_to_score(spans: Sequence[Span]) -> list[dict[int, Rendered]]:
    """Each has its spans by their position. Those with few prompts are pooled."""
    by_family: dict[str, dict[int, Rendered]] = defaultdict(dict)
    for position, span in enumerate(spans):
        by_family[span.family][position] = span.tokens
    families = []
    pooled: dict[int, Rendered] = {}
    for family in by_family.values():
        if len({tuple(span.prompt) for span in family.values()}) < _SMALL_FAMILY:
            pooled |= family
        else:
            families.append(family)
    return [*families, pooled] if pooled else families


def _batches_to_score(spans: Mapping[int, Rendered], known: int, batch_size: int) -> Iterator[list[int]]:
    """Their positions. The options of one prompt stay together as far as they fit. Longest come first."""
    batch: list[int] = []
    new_tokens = all_tokens = 0
    for position in sorted(spans, key=lambda at: (len(spans[at].prompt), spans[at].prompt), reverse=True):
        span = spans[position]
        is_another_prompt = not batch or span.prompt != spans[batch[-1]].prompt
        if is_another_prompt or len(span.reply) > 1:  # Or else its logits are there already.
            new = len(span.reply) - 1 + (len(span.prompt) - known if is_another_prompt else 0)
            whole = len(span.prompt) + len(span.reply)
            is_full = new_tokens + new > batch_size * _NEW_TOKENS_PER_ROW
            if batch and (is_full or all_tokens + whole > batch_size * _SPANS_PER_ROW * _TOKENS_PER_ROW):
                yield batch
                batch, new_tokens, all_tokens, new = [], 0, 0, whole - known
            new_tokens += new
            all_tokens += whole
        batch.append(position)
    yield batch
