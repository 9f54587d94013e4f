"""A user's own reward: any function that TRL's GRPOTrainer could call, named as `module:function`."""

import asyncio
import hashlib
import importlib.util
import inspect
import math
import numbers
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from tracegym.core.errors import UserError, brief
from tracegym.core.modules import import_named

ARGUMENTS = (
    "prompts", "completions", "completion_ids", "verdicts",
    "id", "task", "answer", "difficulty", "problem", "trace", "reply",
    "trainer_state", "log_metric", "log_extra",
)  # fmt: skip
"""The keywords that such a function is offered."""
_GATHERING = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


@dataclass(frozen=True)
class CustomReward:
    name: str
    function: Callable[..., Any]
    sha256: str
    """Of its module's whole source, since the function may call others there."""

    def score(self, offered: Mapping[str, Any]) -> list[float]:
        """As in TRL, None means that the reward does not apply to a reply, which then gets 0."""
        parameters = inspect.signature(self.function).parameters
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        returned = self.function(**{name: value for name, value in offered.items() if takes_any or name in parameters})
        if inspect.iscoroutine(returned):
            returned = asyncio.run(returned)
        count = len(offered["completions"])
        amounts = returned.tolist() if hasattr(returned, "tolist") else returned
        if not isinstance(amounts, list | tuple) or len(amounts) != count:
            raise UserError(f"{self.name} must return a list of {count} numbers, one a reply, not {brief(returned)}")
        return [self._as_number(amount) for amount in amounts]

    def _as_number(self, amount: Any) -> float:
        if amount is None:
            return 0.0
        if not (isinstance(amount, numbers.Real) and math.isfinite(amount)):
            raise UserError(f"{self.name} must give each reply a finite number or None, not {brief(amount)}")
        return float(amount)


def is_custom(name: str) -> bool:
    return ":" in name


def load_reward(name: str) -> CustomReward:
    """The module may also be given as the path of a `.py` file."""
    place, _, attribute = name.rpartition(":")
    try:
        module = _load_file(Path(place).expanduser()) if place.endswith(".py") else import_named(place)
        function = getattr(module, attribute)
        signature = inspect.signature(function)
    except (ImportError, AttributeError, OSError, SyntaxError, TypeError, ValueError) as error:
        raise UserError(f"cannot load it: {error}") from None
    for parameter in signature.parameters.values():
        is_needed = parameter.default is parameter.empty and parameter.kind not in _GATHERING
        if is_needed and parameter.name not in ARGUMENTS:
            raise UserError(f"it needs an argument {parameter.name!r}, but is offered only {', '.join(ARGUMENTS)}")
    defined_in = inspect.getmodule(function) or module
    file = getattr(defined_in, "__file__", None)
    source = Path(file).read_bytes() if file else _source(function)
    return CustomReward(name, function, hashlib.sha256(source).hexdigest())


def _source(function: Callable[..., Any]) -> bytes:
    """Of a function that is in no file, as in a notebook."""
    try:
        return inspect.getsource(function).encode()
    except (OSError, TypeError):
        raise UserError("its source cannot be read, and that is part of the run; put it in a file") from None


def _load_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"tracegym_reward_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
