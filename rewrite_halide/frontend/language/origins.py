"""Where unnamed Funcs were defined. Only error messages see it, so it has no bearing on what is compiled."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping
from types import FrameType

from ...ir.errors import HalideError

_PACKAGE = __name__.partition(".")[0]


def calling_line() -> str:
    """The innermost place in the user's code that is being run, as `file:line`."""
    frame: FrameType = sys._getframe()
    while frame.f_back and str(frame.f_globals.get("__name__")).partition(".")[0] == _PACKAGE:
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def origins_note(origins: Mapping[str, str]) -> str:
    """What follows a message that names these Funcs."""
    return "".join(f"\n  {name} is the Func defined at {origin}" for name, origin in origins.items())


def add_origins(error: HalideError, origins: Mapping[str, str]) -> None:
    """Lengthens a message by the origins of the Funcs that it names, which are given by those names."""
    text = str(error)
    words = set(re.findall(r"[\w$]+", text.partition("\n  ")[0]))
    notes = (origins_note({name: origin}) for name, origin in origins.items() if name in words)
    if added := "".join(note for note in notes if note not in text):
        error.args = (text + added, *error.args[1:])
