"""The hashes behind seeds, splits, stored keys and checksums. Changing one would change those."""

import hashlib
from pathlib import Path

_UNIT_SEPARATOR = "\x1f"


def digest(*parts: object) -> int:
    """A 128-bit hash that is the same in every process."""
    text = _UNIT_SEPARATOR.join(map(str, parts)).encode("utf-8", "surrogatepass")
    return int.from_bytes(hashlib.blake2b(text, digest_size=16).digest())


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
