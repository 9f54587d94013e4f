"""What a run or a result is made of, beyond its settings: a hash of each piece of code or data that they only name.

Two records conflict only on a piece that both have. So a run that was made before there were records goes with any.
"""

import ast
import hashlib
import importlib.util
import inspect
import json
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import NamedTuple

from tracegym.core.errors import UserError

MadeOf = dict[str, str]
"""By the piece's name, which holds no local path."""

_DIGITS = 16
_INSTALLED = ("stdlib", "platstdlib", "purelib", "platlib")


def conflicts(one: Mapping[str, str], other: Mapping[str, str]) -> list[str]:
    return [name for name in one if other.get(name, one[name]) != one[name]]


def one_hash(value: object) -> str:
    return hash_of(json.dumps(value, sort_keys=True, default=str).encode())


def hash_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_DIGITS]


def code_of(module: ModuleType, role: str) -> MadeOf:
    """A module as it was loaded, and each module of the user's own that it imports, however indirectly."""
    found = {}
    waiting = [module]
    while waiting:
        each = waiting.pop()
        name = f"the {role} code in {each.__name__}"
        if name not in found and (loaded := as_loaded(each)):
            found[name] = loaded.sha256
            waiting += [] if _is_installed(each) else [one for one in loaded.imports if not _is_installed(one)]
    return found


class Loaded(NamedTuple):
    spec: ModuleSpec | None
    """Reloading a module gives it another."""
    changed_at: int
    sha256: str
    imports: list[ModuleType]


_loaded: dict[str, Loaded] = {}


def as_loaded(module: ModuleType) -> Loaded | None:
    """None if it is in no file. Python keeps a module as it first read it, so a file edited since is refused."""
    file = Path(getattr(module, "__file__", None) or "")
    if not file.is_file():
        return None
    earlier = _loaded.get(module.__name__)
    is_known = earlier is not None and earlier.spec is module.__spec__
    changed_at = file.stat().st_ctime_ns
    if earlier and is_known and earlier.changed_at == changed_at:
        return earlier
    source = file.read_bytes()
    is_the_same = hash_of(source) == earlier.sha256 if earlier and is_known else _has_the_functions(module, source)
    if not is_the_same:
        raise UserError(f"{file} has changed since Python loaded it; start Python again, or reload {module.__name__}")
    imports = list(_imports(module, source)) if file.suffix == ".py" and not _is_installed(module) else []
    _loaded[module.__name__] = Loaded(module.__spec__, changed_at, hash_of(source), imports)
    return _loaded[module.__name__]


def _has_the_functions(module: ModuleType, source: bytes) -> bool:
    """Whether a module that we first meet has the functions that this source would give it."""
    if type(module.__loader__) is not SourceFileLoader or _is_installed(module):
        return True
    try:
        compiled = set(_nested(compile(source, str(module.__file__), "exec", dont_inherit=True)))
    except SyntaxError:
        return False
    members = list(vars(module).values())
    members += [each for owner in members if inspect.isclass(owner) for each in vars(owner).values()]
    codes = [each.__code__ for each in members if inspect.isfunction(each)]
    return all(code in compiled for code in codes if code.co_filename == module.__file__)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _imports(module: ModuleType, source: bytes) -> Iterator[ModuleType]:
    """Those inside its functions too, which are loaded now if they are the user's own."""
    for node in ast.walk(ast.parse(source)):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), module.__package__)
                names = [base, *(f"{base}.{alias.name}" for alias in node.names)]
        for name in names:
            with suppress(ImportError, ValueError):
                if name in sys.modules or _is_own(name.partition(".")[0]):
                    yield importlib.import_module(name)


def _is_own(package: str) -> bool:
    spec = importlib.util.find_spec(package)
    return bool(
        spec and (spec.submodule_search_locations or spec.has_location) and not _lies_installed(package, spec.origin)
    )


def _is_installed(module: ModuleType) -> bool:
    return _lies_installed(module.__name__, getattr(module, "__file__", None))


@cache
def _lies_installed(name: str, file: str | None) -> bool:
    if file is None or name.partition(".")[0] == "tracegym":
        return True
    path = Path(file).resolve()
    return "site-packages" in path.parts or any(
        path.is_relative_to(Path(sysconfig.get_path(kind)).resolve()) for kind in _INSTALLED
    )
