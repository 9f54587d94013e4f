"""A user's own reward: any function that TRL's GRPOTrainer could call, named as `module:function`."""

import asyncio
import importlib.util
import inspect
import math
import numbers
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from tracegym.core.errors import UserError, brief
from tracegym.core.made_of import MadeOf, as_loaded, code_of, hash_of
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
    """Of the whole source of the module that defines it, since the function may call others there."""
    code: MadeOf

    def check_arguments(self, columns: Callable[[], Iterable[str]]) -> None:
        """`columns` gives those of the run's tables."""
        for parameter in inspect.signature(self.function).parameters.values():
            is_needed = parameter.default is parameter.empty and parameter.kind not in _GATHERING
            if is_needed and parameter.name not in ARGUMENTS and parameter.name not in columns():
                offered = ", ".join(dict.fromkeys([*ARGUMENTS, *columns()]))
                raise UserError(f"it needs an argument {parameter.name!r}, but is offered only {offered}")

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
        inspect.signature(function)
    except (ImportError, AttributeError, OSError, SyntaxError, TypeError, ValueError) as error:
        raise UserError(f"cannot load it: {error}") from None
    defined_in = inspect.getmodule(function) or module
    loaded = as_loaded(defined_in)
    sha256 = loaded.sha256 if loaded else hash_of(_source(function))
    return CustomReward(name, function, sha256, code_of(module, "reward") or {f"the reward {attribute}": sha256})


def _source(function: Callable[..., Any]) -> bytes:
    """Of a function that is in no file, as in a notebook."""
    try:
        return inspect.getsource(function).encode()
    except (OSError, TypeError):
        raise UserError("its source cannot be read, and that is part of the run; put it in a file") from None


def _load_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"tracegym_reward_{path.stem}", path)
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # The loader would take cached bytecode, which an edit within one second leaves looking current.
    exec(compile(path.read_bytes(), str(module.__file__), "exec", dont_inherit=True), vars(module))
    return module
