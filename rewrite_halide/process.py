"""What the package needs to know of the process that it runs in."""

from __future__ import annotations

import os
import sys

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


def checked_switch(keyword: str, value: object) -> bool:
    """A keyword that is on or off. Python would take the text "false" for on, and None for off."""
    if value not in (True, False):
        raise HalideError(f"{keyword} must be True or False, not {value!r}")
    return bool(value)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
