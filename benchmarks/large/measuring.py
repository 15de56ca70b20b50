"""One program's figures: each contender compiles once, is compared with Halide, and then takes turns with the rest."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import numpy as np

from ..harness import AUTOSCHEDULERS, CORES, OURS, REFERENCE, Child, Failure, Figures, Limits, Row, Run, ready, started
from ..timing import REST, take_turns
from .programs import PROGRAMS

PATIENCE = 2.0  # seconds of timed calls, after which a contender sits out the remaining rounds
BEHIND = 1.5  # an autoscheduler is not the best if each of its turns takes this many times each of another's


def sits_out(contender: str, row: Row) -> bool:
    """Whether more turns would tell little."""
    own = row[contender]
    if own.failure or sum(own.turns) > PATIENCE:
        return True
    if contender not in AUTOSCHEDULERS or len(own.turns) < 2:
        return False
    others = (row[name] for name in AUTOSCHEDULERS if name in row and not row[name].failure)
    return any(min(own.turns) > BEHIND * max(other.turns) for other in others if other.turns)


def ready_program(contender: str, program: str, small: bool) -> tuple[Run, np.ndarray, float]:
    module = PROGRAMS[program]
    size = module.SMALL if small else module.REAL
    return ready(contender, lambda hl, by_hand: module.build(hl, size, by_hand))


def take_turn(contender: str, child: Child, row: Row) -> float | None:
    if sits_out(contender, row):
        return None
    try:
        row[contender].turns.append(child.turn())
    except Failure as failure:
        row[contender].fail(failure)
        return None
    return row[contender].turns[-1]


def measure(program: str, contenders: Sequence[str], small: bool, rounds: int, limits: Limits) -> Row:
    """Halide always runs, and first. If it fails, there is nothing to compare with, and nobody else runs."""
    row, turns = {REFERENCE: Figures()}, {}

    def enter(name: str, expected: np.ndarray | None) -> np.ndarray | None:
        child = children.enter_context(started(partial(ready_program, name, program, small), limits))
        try:
            first_call, output = child.answer(), child.answer()
            row[name].compare(output, output if expected is None else expected)
        except Failure as failure:
            row[name].fail(failure)
            return None
        row[name].first_call = None if name in AUTOSCHEDULERS else first_call
        turns[name] = partial(take_turn, name, child, row)
        return output

    # The children are ended before the pool is waited for, so an interrupt need not wait for a compile.
    with ThreadPoolExecutor(CORES) as pool, ExitStack() as children:
        if (expected := enter(REFERENCE, None)) is None:
            return row
        row |= {name: Figures() for name in (*OURS, *AUTOSCHEDULERS) if name in contenders}
        for name in OURS:
            if name in row:
                enter(name, expected)
        # No figure depends on how long these take, so they compile side by side.
        list(pool.map(partial(enter, expected=expected), [name for name in AUTOSCHEDULERS if name in row]))
        for name, seconds in take_turns(turns, rounds, REST).items():
            row[name].run = None if row[name].failure else seconds
    return row
