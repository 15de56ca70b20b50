"""Puts questions to z3. Effort is counted in z3's own steps, so an answer doesn't depend on the machine's load."""

from __future__ import annotations

import math
import time
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...ir.types import Type
from .bits import BitVectors
from .encoding import Encoding
from .numbers import Reals
from .rounding import float_of

Number = int | float
Wanted = Mapping[str, tuple[Type, str]]  # terms whose values are asked for, by any key
_LAST_RESORT_MS = 60_000  # for the few parts of z3 that don't count their steps


@dataclass(frozen=True)
class Answer:
    is_impossible: bool = False
    model: Mapping[str, Number] | None = None  # with neither, the solver gave up


class Solver:
    """One for each rule: z3's search depends on what it was asked before."""

    def __init__(self) -> None:
        self.impossible: set[str] = set()
        self.proved: set[Hashable] = set()  # whole claims that a caller will meet again
        self.unproved: set[Hashable] = set()
        self.ran_out_of_time = False

    @cached_property
    def context(self) -> Any:
        import z3

        return z3.Context()

    def ask(self, encoding: Encoding, condition: str, effort: int, wanted: Wanted) -> Answer:
        """Can the condition hold? If so, the model gives a value to each `wanted` term, by its key."""
        import z3

        question = encoding.script.asking(condition)
        if question in self.impossible:
            return Answer(is_impossible=True)
        blasts = isinstance(encoding.integers, BitVectors) or "FloatingPoint" in question
        is_algebra = isinstance(encoding.floats, Reals) and " Real" in question
        solver = (z3.Solver if blasts or is_algebra else z3.SimpleSolver)(ctx=self.context)
        solver.set(rlimit=effort, timeout=_LAST_RESORT_MS, ctrl_c=False)  # z3 would replace the SIGINT handler
        names = {key: f"w{index}" for index, key in enumerate(wanted)}
        solver.from_string(
            question
            + "".join(
                f"(declare-const {names[key]} {encoding.sort(type_)}) (assert (= {names[key]} {term}))"
                for key, (type_, term) in wanted.items()
            )
        )
        started = time.monotonic()
        result = solver.check()
        self.ran_out_of_time |= result == z3.unknown and (time.monotonic() - started) * 1000 >= _LAST_RESORT_MS
        if result == z3.unsat:
            self.impossible.add(question)
        if result != z3.sat:
            return Answer(is_impossible=result == z3.unsat)
        if not wanted:
            return Answer(model={})
        model = solver.model()
        found = {
            declaration.name(): model.eval(declaration(), True) for declaration in model if not declaration.arity()
        }
        return Answer(model={key: _number(found.get(names[key]), wanted[key][0]) for key in wanted})


def _number(value: Any, type_: Type) -> Number:
    import z3

    if value is None or type_.is_bool:
        return int(value is not None and z3.is_true(value))
    if z3.is_bv(value):
        return type_.wrap(value.as_long())
    if z3.is_int(value):
        return int(value.as_long())
    if z3.is_real(value):
        return float_of((value.approx(20) if z3.is_algebraic_value(value) else value).as_fraction())
    if value.isNaN():
        return math.nan
    bits = z3.simplify(z3.fpToIEEEBV(value, ctx=value.ctx)).as_long()
    return float(np.array(bits, f"uint{type_.bits}").view(type_.dtype))
