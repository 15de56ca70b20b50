"""egglog's extension module. Its package also builds a Python DSL, which is not used here and takes 0.2 s."""

from __future__ import annotations

import importlib
import os
import sys
from functools import cache
from importlib.machinery import ExtensionFileLoader, PathFinder
from importlib.util import find_spec, module_from_spec, spec_from_loader
from typing import Any

from ...ir.locks import fork_safe_lock
from ...process import is_fork, own_file

_NAME = "egglog.bindings"
_lock = fork_safe_lock()


def egglog_bindings() -> Any:
    """`sys.modules` gets all of egglog or none of it, so a later `import egglog` runs as usual."""
    with _lock:
        return _loaded_in(os.getpid())


@cache
def _loaded_in(process: int) -> Any:
    package = find_spec("egglog")
    extension = package and PathFinder.find_spec(_NAME, package.submodule_search_locations)
    if not (extension and extension.origin):
        return importlib.import_module(_NAME)
    if is_fork() and (size := _mapped_bytes(extension.origin)):
        return _loaded_afresh(extension.origin, size)
    bindings = None if "egglog" in sys.modules else _created_from(extension.origin)
    # Version 13.2 is whole once created. Version 14 must be executed, which it allows once, so its package does that.
    return bindings if hasattr(bindings, "EGraph") else importlib.import_module(_NAME)


def _created_from(path: str) -> Any:
    spec, imported = spec_from_loader(_NAME, ExtensionFileLoader(_NAME, path)), sys.modules.get(_NAME)
    assert spec
    bindings = module_from_spec(spec)
    if imported:
        sys.modules[_NAME] = imported
    elif "egglog" not in sys.modules:
        sys.modules.pop(_NAME, None)
    return bindings


def _loaded_afresh(path: str, size: int) -> Any:
    """egglog starts a thread when it is loaded, and waits for it to free a database. A fork has lost that thread."""
    with open(path, "rb") as original, open(os.memfd_create("egglog"), "wb") as copy:
        copy.write(original.read(size))
        copy.flush()
        # A library is loaded once for each name, so the name holds the number of the process.
        bindings = _created_from(f"/proc/{os.readlink('/proc/self')}/fd/{copy.fileno()}")
    bindings.__loader__.exec_module(bindings)
    return bindings


def _mapped_bytes(path: str) -> int:
    """How much of a library's file this process uses. The rest, which is most of it, is for debuggers."""
    ends = [0]
    for line in own_file("maps").splitlines():
        if line.endswith(os.fsencode(os.path.realpath(path))):
            addresses, _, offset = line.split()[:3]
            start, _, end = addresses.partition(b"-")
            ends.append(int(offset, 16) + int(end, 16) - int(start, 16))
    return max(ends)
