"""The key under which a reply is stored: a hash of all that it depends on."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tracegym.core.files import read_json, write_json
from tracegym.eval.engines.engine import Completion, Continuation, Engine, Request
from tracegym.eval.engines.prompts import as_json
from tracegym.models.weights import TrainedWeights

_KEY_DIGITS = 32


@dataclass(frozen=True)
class Responder:
    """Whatever gives the replies, as two texts. Their form must not change, or users pay for their replies again."""

    identity: str
    """The part that version 0.1.0 knew."""
    metadata: str
    is_served: bool

    @classmethod
    def of(cls, engine: Engine, trained: TrainedWeights | None) -> Self:
        identity: dict[str, object] = dict(engine.identity())
        is_served = identity["engine"] == "api"
        if identity.get("revision") and not is_served:
            identity["model"] = None  # The weights are what counts, wherever they now lie.
        metadata = [engine.metadata(), trained.config_sha256 if trained else None]
        return cls(
            identity=json.dumps([identity, trained.sha256 if trained else None], sort_keys=True),
            metadata=json.dumps(metadata, sort_keys=True),
            is_served=is_served,
        )

    def key(self, request: Request | Continuation) -> str:
        return _key(self.identity + self.metadata, request)


def _key(responder: str, request: Request | Continuation) -> str:
    parts = [responder, as_json(request.prompt), *_asked(request)]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:_KEY_DIGITS]


def _asked(request: Request | Continuation) -> list[object]:
    if isinstance(request, Continuation):
        scored: list[object] = [request.text, request.ends_turn, request.context]
        return [*scored, "with added tokens"] if request.with_added_tokens else scored
    parts: list[object] = [request.max_tokens]
    if request.temperature != 0:
        parts += [request.temperature, request.top_p, request.seed]
    if further := request.further_settings():
        parts.append(further)
    return [*parts, request.stop] if request.stop else parts


class OlderKeys:
    """The replies that 0.1.0 left in a log, whose keys say nothing of the metadata.

    They go to the first responder that fits them, and never to another. A file beside the log says which that was.
    """

    def __init__(self, log: Path, responder: Responder) -> None:
        self._path = log.with_suffix(".claims.json")
        self._responder = responder

    def claim(self) -> None:
        claims = self._claims()
        if self._responder.identity not in claims:
            write_json(self._path, claims | {self._responder.identity: self._responder.metadata})

    def find(
        self, requests: Mapping[str, Request | Continuation], stored: Mapping[str, Completion]
    ) -> dict[str, Completion]:
        """Those of the requests that have such a reply, under the keys that they came with."""
        responder = self._responder
        if self._claims().get(responder.identity) not in (None, responder.metadata):
            return {}
        found = {}
        for key, request in requests.items():
            completion = stored.get(_key(responder.identity, request))
            if completion and not (responder.is_served and _may_have_been_withheld(completion)):
                found[key] = completion
        return found

    def _claims(self) -> dict[str, str]:
        claims: dict[str, str] = read_json(self._path) if self._path.exists() else {}
        return claims


def _may_have_been_withheld(completion: Completion) -> bool:
    """0.1.0 stored a reply that was filtered, or was all thinking, as one that had ended well."""
    text = completion.text
    only_thought = text.startswith("<think>") and "</think>" not in text
    return completion.finish_reason == "stop" and (only_thought or not text)
