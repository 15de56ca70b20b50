"""Locks that survive a fork."""

from __future__ import annotations

import os
import sys
import threading


def fork_safe_lock() -> threading.RLock:
    """A lock for a module to keep. A forked child finds it free, since the thread that held it is not there."""
    lock = threading.RLock()
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=lock._at_fork_reinit)  # type: ignore[attr-defined]
    return lock
