"""What the package needs to know of the process that it runs in."""

from __future__ import annotations

import os
import sys
import threading

from .ir.errors import HalideError

_SPELLINGS = dict.fromkeys(("1", "true", "on", "yes"), True) | dict.fromkeys(("0", "false", "off", "no"), False)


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


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def fork_safe_lock() -> threading.RLock:
    """A lock for a module to keep. A forked child finds it free, since the thread that held it is not there."""
    lock = threading.RLock()
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=lock._at_fork_reinit)  # type: ignore[attr-defined]
    return lock
