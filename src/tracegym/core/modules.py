"""Import a module that a user names."""

import importlib
import os
import sys
from types import ModuleType


def import_named(module: str) -> ModuleType:
    """It may lie in the working folder, where Python looks only when it is started in some ways."""
    if module in sys.modules:
        return sys.modules[module]
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    return importlib.import_module(module)
