"""The log-probabilities that a transformers model gives to tokens that are already written."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedModel

from tracegym.eval.engines.local import TokenScore
from tracegym.models.attention import Layer
from tracegym.models.cached_decoder import Prefix
from tracegym.models.decoder import PrefixCache
from tracegym.models.renderer import Rendered
from tracegym.models.sampling import NotFinite
from tracegym.models.tree import TokenTree, padded

_LOGITS_AT_ONCE = 512  # Each has a float for every word of the vocabulary.

Scorer = Callable[[Sequence[Rendered]], list[list[TokenScore]]]
"""The scores of each span's reply. Every prompt begins with the start that the scorer was made for, and is longer."""


def tree_scorer(model: PreTrainedModel, start: Sequence[int]) -> Scorer:
    """`start` is run once, now. In a batch, each distinct prefix after it is run once too."""
    return partial(_score_tree, model, PrefixCache.compute(model, start, even_on_a_gpu=True))


def _score_tree(model: PreTrainedModel, prefix: PrefixCache, spans: Sequence[Rendered]) -> list[list[TokenScore]]:
    known = prefix.length
    tree = TokenTree([span.prompt for span in spans], [span.reply for span in spans], model.device, known=known)

    def attend(layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return tree.attend(layer, query, *prefix.prepend(layer, key, value))

    places = [(0, node - known) for nodes in tree.predictors for node in nodes]
    return _scores(model, tree.inputs(attend), places, spans, rows=1)


def row_scorer(model: PreTrainedModel, start: Sequence[int]) -> Scorer:
    """For every model, on transformers' own cache. `start` is run once, now, and equal rows once in a batch."""
    return partial(_score_rows, model, Prefix.compute(model, start))


def _score_rows(model: PreTrainedModel, prefix: Prefix, spans: Sequence[Rendered]) -> list[list[TokenScore]]:
    """Rows are padded on the right, where no token sees it. Places count from there, as some adapters add tokens."""
    texts = [(*span.prompt[prefix.length :], *span.reply[:-1]) for span in spans]
    rows = {text: number for number, text in enumerate(dict.fromkeys(texts))}
    tokens, _ = padded(list(rows), model.device)
    width = tokens.size(1)
    places = [
        (rows[text], place - width)
        for text, span in zip(texts, spans, strict=True)
        for place in range(len(text) - len(span.reply), len(text))
    ]
    inputs = {
        "input_ids": tokens,
        "attention_mask": tokens.new_ones((len(rows), prefix.length + width)),
        "past_key_values": prefix.cache_for(len(rows)),
        "use_cache": bool(prefix.length),
    }
    return _scores(model, inputs, places, spans, rows=len(rows))


def _scores(
    model: PreTrainedModel,
    inputs: dict[str, Any],
    places: Sequence[tuple[int, int]],
    spans: Sequence[Rendered],
    rows: int,
) -> list[list[TokenScore]]:
    """`places` has the row and the column whose logits predict each token of the replies, end to end."""
    in_row, in_column = torch.tensor(places).unbind(dim=1)
    tokens = torch.tensor([token for span in spans for token in span.reply])
    log_probs, are_greedy = torch.empty(len(tokens)), torch.empty(len(tokens), dtype=torch.bool)
    with _running_once(model.get_decoder()):
        for columns in torch.split(torch.unique(in_column), max(_LOGITS_AT_ONCE // rows, 1)):
            logits = model(**inputs, logits_to_keep=columns).logits.float()
            here = torch.isin(in_column, columns)
            at = (in_row[here], torch.searchsorted(columns, in_column[here]))
            log_probs[here] = (logits[(*at, tokens[here])] - logits.logsumexp(dim=-1)[at]).cpu()
            are_greedy[here] = logits.argmax(dim=-1)[at].cpu() == tokens[here]
    if not log_probs.isfinite().all():
        raise NotFinite
    scores = map(TokenScore, log_probs.tolist(), are_greedy.tolist())
    return [list(islice(scores, len(span.reply))) for span in spans]


@contextmanager
def _running_once(backbone: torch.nn.Module) -> Iterator[None]:
    """Later calls get the first one's hidden states. So a model makes its logits in parts, scaled in its own way."""
    own, forward = vars(backbone).get("forward"), backbone.forward
    outputs: list[Any] = []

    def remembered(*args: Any, **options: Any) -> Any:
        if not outputs:
            outputs.append(forward(*args, **options))
        return outputs[0]

    if not hasattr(backbone, "lm_head"):  # A model that names no backbone gives itself.
        backbone.forward = remembered
    try:
        yield
    finally:
        vars(backbone).pop("forward", None)
        if own:
            backbone.forward = own
