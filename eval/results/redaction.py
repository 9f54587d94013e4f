"""Put a hash in place of any text that is more than a name. Equal values stay equal, so results still pair up."""

import re
from typing import Any

from tracegym.core.hashing import digest
from tracegym.core.tables import read_label

_WORD = r"[\w.,:=@/+#()<>\[\]{}-]"
_NAME = re.compile(rf"{_WORD}{{0,100}}|(?=.{{0,40}}$){_WORD}+(?: {_WORD}+){{1,2}}", re.ASCII)


def hashed(value: object) -> str:
    return f"{digest(read_label(value)):032x}"


def redacted(value: Any) -> Any:
    """Numbers stay, and so do names of up to three words. A value that is redacted twice is as it was after once."""
    if isinstance(value, dict):
        return {redacted(key): redacted(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(redacted, value))
    if value is None or isinstance(value, int | float):
        return value
    return value if isinstance(value, str) and _NAME.fullmatch(read_label(value)) else hashed(value)
