"""Which items a column asked, as one hash. By it a sweep knows that a benchmark has changed since its results."""

import json
from collections.abc import Iterable, Mapping

from tracegym.core.hashing import digest

_FIELDS = ("id", "fingerprint", "group", "cluster")
_KEY_DIGITS = 16


def items_key(results: Iterable[Mapping[str, object]]) -> str:
    """It does not depend on the order of the items, or on how many replies each has."""
    items = {
        json.dumps([result.get(field) for field in _FIELDS], default=str) + str(result.get("checker", ""))
        for result in results
    }
    return f"{digest(*sorted(items)):032x}"[:_KEY_DIGITS]
