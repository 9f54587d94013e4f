"""Find and read YAML configs."""

from pathlib import Path
from typing import Any

from tracegym.core.errors import UserError, located
from tracegym.core.files import Record
from tracegym.core.inputs import read_lines, tidy_keys


def parse_yaml(text: str) -> Any:
    from tracegym.core.strict_yaml import load  # Most light commands read no YAML, and need not import it.

    return load(text)


def find_config(name: str, named_in: Path | None = None) -> Path:
    """A file beside the one that names it, or a path from here, or a shipped config such as configs/cpu.yaml."""
    if named_in and (named_in.parent / name).is_file():
        return named_in.parent / name
    if not name.startswith("configs/") or Path(name).exists():
        return Path(name).expanduser()
    return _shipped_config(name)


def _shipped_config(name: str) -> Path:
    from importlib import resources

    shipped = Path(str(resources.files("tracegym.configs"))) / name.removeprefix("configs/")
    return shipped.resolve() if shipped.is_file() else Path(name)


def read_config(path: str | Path) -> Record:
    text = "".join(read_lines(path))
    with located(path):
        config = parse_yaml(text)
        if not isinstance(config, dict):
            raise UserError("expected lines of the form `key: value`")
    return tidy_keys(config)
