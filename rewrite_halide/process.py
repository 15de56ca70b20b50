"""What the package needs to know of the process that it runs in."""

from __future__ import annotations

import ctypes
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from .ir.errors import HalideError

_SPELLINGS = dict.fromkeys(("1", "true", "on", "yes"), True) | dict.fromkeys(("0", "false", "off", "no"), False)
_FORKED_WITHOUT_EXEC = 0x40  # a flag in /proc/self/stat
_OBJECTS_PER_COLLECTION = 1_000_000  # more than a small compilation keeps with 2,000 added rules


def truth_of(setting: str) -> bool | None:
    """What a setting such as `off` or `True` means. None if it is neither on nor off."""
    return _SPELLINGS.get(setting.strip().lower())


def is_switched_on(variable: str) -> bool:
    """Whether an environment variable is on. One that is unset or empty is off."""
    setting = os.environ.get(variable)
    if not setting or setting.isspace():
        return False
    if (truth := truth_of(setting)) is None:
        raise HalideError(f"{variable} is {setting!r}, and must be one of {', '.join(_SPELLINGS)}")
    return truth


def checked_switch(keyword: str, value: object) -> bool:
    """A keyword that is on or off. Python would take the text "false" for on, and None for off."""
    if value not in (True, False):
        raise HalideError(f"{keyword} must be True or False, not {value!r}")
    return bool(value)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def own_file(name: str) -> bytes:
    """One of the files in which Linux describes this process. Elsewhere it is empty."""
    try:
        return Path("/proc/self", name).read_bytes()
    except OSError:
        return b""


def is_fork() -> bool:
    """Whether this process is a copy of another. Such a copy has none of the threads that libraries had started."""
    fields = own_file("stat").rpartition(b")")[2].split()
    return bool(fields and int(fields[6]) & _FORKED_WITHOUT_EXEC)


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """A compilation makes many lasting objects and few cycles, and would spend a tenth of its time in the collector."""
    thresholds = gc.get_threshold()
    if 0 < thresholds[0] < _OBJECTS_PER_COLLECTION:
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        yield
    finally:
        if gc.get_count()[0] > _OBJECTS_PER_COLLECTION // 50:
            _age_young_objects()
        gc.set_threshold(*thresholds)


@cache
def _age_young_objects() -> None:
    """Without a look at each. It is done once, since most of what a first compilation leaves is modules and rules."""
    if not gc.get_freeze_count():  # or the host has frozen some of its own
        gc.freeze()
        gc.unfreeze()


def keep_for_good(value: object) -> None:
    """Not even the end of the interpreter frees it."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
