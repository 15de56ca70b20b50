"""Undoes what a driver does to the process that loads it.

LLVM, which most drivers hold, replaces the handlers of a dozen signals, and PoCL sets environment variables. Neither
shows in Python's `signal` or `os.environ`, so the C library is asked.
"""

from __future__ import annotations

import ctypes
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import count, takewhile

from ...ir.locks import fork_safe_lock

_Action = ctypes.c_size_t * 32  # more than any `struct sigaction`, whose first word is the handler
_lock = fork_safe_lock()  # or one thread could take a handler that another is about to remove for the host's


@contextmanager
def host_preserved() -> Iterator[None]:
    """Restore the signal handlers and the environment, but for what Python code changes in the meantime."""
    if os.name != "posix":
        yield
        return
    with _lock:
        actions = {number: _action_of(number) for number in signal.valid_signals()}
        variables, known = _environment(), dict(os.environb)
        try:
            yield
        finally:
            for number, action in actions.items():
                handler = _action_of(number)[0]
                if handler != action[0] and _library_of(handler) not in (None, _python_library()):
                    _c_library().sigaction(number, action, None)
            for name, _ in _environment().items() ^ variables.items():
                if os.environb.get(name) == known.get(name):
                    os.putenv(name, variables[name]) if name in variables else os.unsetenv(name)


@cache
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def _action_of(number: int) -> ctypes.Array[ctypes.c_size_t]:
    action = _Action()
    _c_library().sigaction(number, None, action)
    return action


def _environment() -> dict[bytes, bytes]:
    entries = ctypes.POINTER(ctypes.c_char_p).in_dll(_c_library(), "environ")
    return dict(entry.partition(b"=")[::2] for entry in takewhile(bool, map(entries.__getitem__, count())))


def _library_of(address: int | None) -> int | None:
    """The address of the library that holds a function. None for SIG_DFL and SIG_IGN."""
    found = (ctypes.c_size_t * 4)()
    return found[1] if _c_library().dladdr(ctypes.c_void_p(address), found) else None


def _python_library() -> int | None:
    return _library_of(ctypes.cast(ctypes.pythonapi.PyOS_setsig, ctypes.c_void_p).value)
