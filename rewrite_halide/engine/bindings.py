"""egglog's extension module. Its package also builds a Python DSL, which is not used here and takes 0.2 s."""

from __future__ import annotations

import importlib
import sys
import threading
from importlib.machinery import PathFinder
from importlib.util import LazyLoader, find_spec, module_from_spec
from typing import Any

_NAME = "egglog.bindings"
_lock = threading.Lock()


def egglog_bindings() -> Any:
    """The package is registered too, and runs when somebody first uses it."""
    with _lock:
        package = None if "egglog" in sys.modules else find_spec("egglog")
        extension = package and PathFinder.find_spec(_NAME, package.submodule_search_locations)
        if package and package.loader and extension and extension.loader:
            bindings = sys.modules[_NAME] = module_from_spec(extension)
            extension.loader.exec_module(bindings)
            package.loader = LazyLoader(package.loader)
            lazy = sys.modules["egglog"] = module_from_spec(package)
            package.loader.exec_module(lazy)
            lazy.bindings = bindings  # type: ignore[attr-defined]
        return sys.modules.get(_NAME) or importlib.import_module(_NAME)
