"""What became of a lesson, a generator or a test function."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Collection
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from rewrite_halide.frontend.offered import Omission, StaysOut


class Verdict(IntEnum):
    """Of several, the greatest counts."""

    PASSES = 0
    WORDING = 1  # every check holds but those that compare a message or a repr with Halide's text
    STAYS_OUT = 2
    FAILS = 3


class Outcome(NamedTuple):
    name: str
    verdict: Verdict
    cause: str = ""


Report = Callable[[Outcome], None]


class NotBuilt(BaseException):
    """A use of an extension module that Halide's build compiles from a generator. No test expects or catches it."""


def outcome_of(name: str, error: BaseException, script: Path, unbuilt: Collection[str] = ()) -> Outcome:
    """`unbuilt` are the extension modules that the script imports. Importing one registers its C++ generator."""
    if isinstance(error, StaysOut):
        return Outcome(name, Verdict.STAYS_OUT, f"{error.omission.value}: {str(error).partition(' is not ')[0]}")
    needed = [str(error)] if isinstance(error, NotBuilt) else []
    needed += [module for module in unbuilt if f"no generator named {module.removesuffix('_pystub')!r}" in str(error)]
    if needed:
        return Outcome(name, Verdict.STAYS_OUT, f"{Omission.AHEAD_OF_TIME.value}: the module {needed[0]}")
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(script)]
    place = f"line {frames[-1].lineno}: " if frames else ""
    message = str(error).strip().partition("\n")[0] or (frames[-1].line if frames else "")
    return Outcome(name, Verdict.FAILS, f"{place}{type(error).__name__}: {message}")
