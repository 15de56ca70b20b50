"""One program's figures: each contender compiles once, is compared with Halide, and then takes turns with the rest."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial

from ..agreement import mismatch, relative_error
from ..timing import REST, take_turns
from .contenders import REFERENCE, Child, Failure, Limits, started

PATIENCE = 2.0  # seconds of timed calls, after which a contender sits out the remaining rounds
DIFFERS = "differs"


@dataclass
class Figures:
    """What one contender did with one program. Times are in seconds."""

    first_call: float | None = None
    error: float | None = None  # the largest difference from Halide's result, as a share of its largest magnitude
    turns: list[float] = field(default_factory=list)
    run: float | None = None  # the median of the turns
    failure: str | None = None
    reason: str | None = None


def _turn(child: Child, figures: Figures) -> float | None:
    if figures.failure or sum(figures.turns) > PATIENCE:
        return None
    try:
        figures.turns.append(child.turn())
    except Failure as failure:
        figures.failure, figures.reason = failure.args
        return None
    return figures.turns[-1]


def measure(program: str, contenders: Sequence[str], small: bool, rounds: int, limits: Limits) -> dict[str, Figures]:
    """Halide always runs, and first. If it fails, there is nothing to compare with, and nobody else runs."""
    figures, turns, expected = {}, {}, None
    with ExitStack() as children:
        for name in dict.fromkeys([REFERENCE, *contenders]):
            child = children.enter_context(started(name, program, small, limits))
            own = figures[name] = Figures()
            try:
                first_call, output = child.answer(), child.answer()
                expected = output if name == REFERENCE else expected
                own.error = relative_error(output, expected)
                if problem := mismatch(output, expected):
                    raise Failure(DIFFERS, problem)
                own.first_call, turns[name] = first_call, partial(_turn, child, own)
            except Failure as failure:
                own.failure, own.reason = failure.args
                if name == REFERENCE:
                    break
        for name, seconds in take_turns(turns, rounds, REST).items():
            figures[name].run = None if figures[name].failure else seconds
    return figures
