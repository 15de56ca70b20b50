"""egglog's extension module. Its package also builds a Python DSL, which is not used here and takes 0.2 s."""

from __future__ import annotations

import importlib
import sys
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

from ..ir.locks import fork_safe_lock

_NAME = "egglog.bindings"
_lock = fork_safe_lock()


def egglog_bindings() -> Any:
    """It leaves no trace in `sys.modules`. A later `import egglog` runs as usual, and shares the same classes."""
    with _lock:
        return _loaded()


@cache
def _loaded() -> Any:
    package = None if "egglog" in sys.modules else find_spec("egglog")
    extension = package and PathFinder.find_spec(_NAME, package.submodule_search_locations)
    if not (extension and extension.loader):
        return importlib.import_module(_NAME)
    bindings = module_from_spec(extension)
    extension.loader.exec_module(bindings)
    if "egglog" not in sys.modules:
        sys.modules.pop(_NAME, None)
    return bindings
