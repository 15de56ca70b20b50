"""One program's figures. Each contender has a process, is compared with Halide, and takes turns with the rest."""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from ..agreement import relative_error
from ..cold_start import REALIZE_KEYWORDS
from ..harness import CORES, DIFFERS, REFERENCE, Failure, Figures, Limits, Row, Run, ready, started
from ..large.measuring import take_turn
from ..timing import REST, take_turns
from .catalogue import PROGRAMS

OURS, AS_WRITTEN, FACTORED, LIBRARY = "auto", "no-algebra", "factored", "library"
CONTENDERS = (REFERENCE, OURS, AS_WRITTEN, FACTORED, LIBRARY)
_ROUNDING = 0.01  # a library may round otherwise: by a level of uint8, as a share of the brightest


def rewriting_of(func: Any) -> Any:
    """What the algebra did for the last run, if it did anything."""
    automatic = func.lower(**REALIZE_KEYWORDS["rewrite_halide"]).lowered.automatic
    return automatic and automatic.rewriting


def prepare(contender: str, program: str, small: bool) -> tuple[Run, np.ndarray, Figures]:
    module, funcs = PROGRAMS[program], []
    size = module.SMALL if small else module.REAL
    if contender == LIBRARY:
        call = module.library(importlib.import_module(module.LIBRARY), size)
        return call, call(), Figures()

    def define(hl: Any, by_hand: bool) -> tuple[Any, np.ndarray]:
        func, output = module.factored(hl, size) if contender == FACTORED else module.plain(hl, size, by_hand)
        funcs.append(func)
        return func, output

    keywords = {"without": "algebra"} if contender == AS_WRITTEN else {}
    run, output, seconds = ready(OURS if contender in (OURS, AS_WRITTEN) else REFERENCE, define, **keywords)
    figures = Figures(first_call=seconds if contender in (REFERENCE, OURS) else None)
    if contender == OURS and (rewriting := rewriting_of(funcs[0])):
        figures.operations, figures.laws = (rewriting.operations_before, rewriting.operations_after), rewriting.laws
    return run, output, figures


def has_library(program: str) -> bool:
    name = getattr(PROGRAMS[program], "LIBRARY", "")
    return bool(name and importlib.util.find_spec(name.partition(".")[0]))


def compare(contender: str, figures: Figures, output: np.ndarray, expected: np.ndarray) -> None:
    if contender != LIBRARY:
        figures.compare(output, expected)
    elif (error := relative_error(output, expected)) > _ROUNDING:
        raise Failure(DIFFERS, f"an element is off by {error:.1e} of the largest")


def measure(program: str, contenders: Sequence[str], small: bool, rounds: int, limits: Limits) -> Row:
    """Halide always runs, and first. If it fails, there is nothing to compare with, and nobody else runs."""
    row, turns = {REFERENCE: Figures()}, {}

    def enter(name: str, expected: np.ndarray | None) -> np.ndarray | None:
        child = children.enter_context(started(partial(prepare, name, program, small), limits))
        try:
            row[name], output = child.answer(), child.answer()
            compare(name, row[name], output, output if expected is None else expected)
        except Failure as failure:
            row[name].fail(failure)
            return None
        turns[name] = partial(take_turn, name, child, row)
        return output

    with ThreadPoolExecutor(CORES) as pool, ExitStack() as children:
        if (expected := enter(REFERENCE, None)) is None:
            return row
        others = [name for name in CONTENDERS[1:] if name in contenders and (name != LIBRARY or has_library(program))]
        row |= {name: Figures() for name in others}
        if OURS in others:
            enter(OURS, expected)
        # No figure depends on how long these take, so they compile side by side.
        list(pool.map(partial(enter, expected=expected), [name for name in others if name != OURS]))
        for name, seconds in take_turns(turns, rounds, REST).items():
            row[name].run = None if row[name].failure else seconds
    return row
