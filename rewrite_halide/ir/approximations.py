"""What the `approximate_` operators mean: float32 arithmetic, which every device and the interpreter do alike.

Each polynomial is a minimax fit that is exact at the ends of its interval, so that the pieces join. The bounds lines
rest on this: `exp` and `log` never fall, and `sin` and `cos` stay between -1 and 1.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, reduce

import numpy as np

from .build import add, cast, const, ge, maximum, minimum, mul, op, reinterpret, select, sub, variable
from .nodes import Expr
from .types import F32, I32, U32

OPERAND = variable("x", F32)

_FRACTION_BITS, _BIAS = 23, 127
_ROUNDER = 1.5 * 2**_FRACTION_BITS  # adding it leaves the nearest whole number in the low bits

_POWER_OF_TWO = (1.0, 0.6931517, 0.24015927, 0.055818677, 0.008990995, 0.0018793186)  # 2^f, for f in [0, 1]
# log(1 + f)/f, for 1 + f between the roots of 1/2 and 2
_LOGARITHM = (1.0, -0.5000037, 0.33334982, -0.24968578, 0.19895266, -0.17267692, 0.16295186, -0.10149265)
_SINE = (1.0, -0.1666555, 0.008310554, -0.00018435714)  # sin(r)/r in powers of r^2, for |r| up to pi/2


def _polynomial(coefficients: Sequence[float], x: Expr) -> Expr:
    return reduce(lambda total, c: op("fma", total, x, c), coefficients[-2::-1], const(F32, coefficients[-1]))


def _clamped(x: Expr, low: float, high: float) -> Expr:
    """With the value on the right, a NaN stays one."""
    return maximum(low, minimum(high, x))


def _exp(x: Expr) -> Expr:
    """The power of two comes out as zero at the low end, and as infinity at the high one."""
    x, scale = _clamped(x, -88, 89), 1 / math.log(2)
    whole = op("floor", mul(x, scale))
    power = op("shift_left", reinterpret(U32, add(whole, _ROUNDER + _BIAS)), _FRACTION_BITS)
    return mul(_polynomial(_POWER_OF_TWO, op("fma", x, scale, sub(0, whole))), reinterpret(F32, power))


def _log(x: Expr) -> Expr:
    least = int(np.float32(math.sqrt(0.5)).view(np.uint32))
    offset = sub(reinterpret(U32, op("abs", x)), least)
    exponent = cast(F32, op("shift_right", reinterpret(I32, offset), _FRACTION_BITS))
    f = sub(reinterpret(F32, add(op("bitwise_and", offset, (1 << _FRACTION_BITS) - 1), least)), 1)
    return select(ge(x, 0), op("fma", exponent, math.log(2), mul(f, _polynomial(_LOGARITHM, f))), math.nan)


def _wave(x: Expr, is_cosine: bool) -> Expr:
    """x is r plus a number of half turns, each of which flips the sign. For a cosine, that number ends in a half."""
    if is_cosine:
        shifted = add(op("fma", x, 1 / math.pi, 0.5), _ROUNDER)
        turns = sub(sub(shifted, _ROUNDER), 0.5)
    else:
        shifted = op("fma", x, 1 / math.pi, _ROUNDER)
        turns = sub(shifted, _ROUNDER)
    most_of_pi = float(np.float32(math.pi))
    r = op("fma", turns, most_of_pi - math.pi, op("fma", turns, -most_of_pi, x))
    size = _clamped(mul(r, _polynomial(_SINE, mul(r, r))), -1, 1)
    return reinterpret(F32, op("bitwise_xor", reinterpret(U32, size), op("shift_left", reinterpret(U32, shifted), 31)))


_MEANINGS: dict[str, Callable[[Expr], Expr]] = {
    "approximate_exp": _exp,
    "approximate_log": _log,
    "approximate_sin": lambda x: _wave(x, False),
    "approximate_cos": lambda x: _wave(x, True),
}


@cache
def meaning_of(operator: str) -> Expr:
    """In terms of `OPERAND`."""
    return _MEANINGS[operator](OPERAND)
