"""float32 `exp`, `log` and `pow` for the CPU, as series that are inlined and need no branch.

PoCL's own are calls on 256 bits at most, and its `pow` is many times slower than this one.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ...ir.types import F64, I32
from .dialect import C, signed
from .library import builtin
from .terms import Term

FUNCTIONS = ("exp", "log", "pow")

# So few bits that its product with any exponent is exact.
_LN2_HIGH = math.floor(math.log(2) * 2**15) / 2**15
_LN2_LOW = math.log(2) - _LN2_HIGH
_UNDERFLOW, _OVERFLOW = -104, 89  # beyond these, exp is 0 or infinite in float32
_FRACTION_BITS, _BIAS = {32: 23, 64: 52}, {32: 127, 64: 1023}
# float64 serves only `pow`, which needs about 35 bits of it.
_LOG_TERMS = {32: 4, 64: 6}
_EXP_SERIES = {
    32: (
        1,
        1,
        0.49999994,
        0.16666521,
        0.04166839,
        0.008368736,
        0.001381456,
    ),  # a minimax fit, as close as Taylor's with one more term
    64: tuple(1 / math.factorial(n) for n in range(10)),
}


def elementary(c: C, function: str, *args: Term) -> Term:
    definitions: dict[str, Callable[..., Term]] = {"exp": _exp, "log": _log, "pow": _pow}
    return c.helper(f"series_{function}", args[0].type, definitions[function], *args)


def _polynomial(c: C, x: Term, coefficients: Sequence[float]) -> Term:
    total = c.constant(x.type, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = c.infix(c.infix(total, "*", x), "+", coefficient)
    return total


def _bits(c: C, x: Term) -> Term:
    return c.reinterpret(x, signed(x.type))


def _exp(c: C, x: Term) -> Term:
    """x = k*ln(2) + r, for a whole k and a small r."""
    type_, zero, fraction = x.type, c.constant(x.type, 0), _FRACTION_BITS[x.type.bits]
    vanishes = c.compare(x, "<", _UNDERFLOW)  # kept out of the arithmetic, which is slow when it underflows
    x = c.select(vanishes, zero, x)
    x = c.select(c.compare(x, ">", _OVERFLOW), c.constant(type_, _OVERFLOW), x)
    # Adding it leaves k in the low bits, with the biases of two exponents: 2^k alone may be no float32.
    rounder = c.constant(type_, 1.5 * 2**fraction + 2 * _BIAS[type_.bits])
    shifted = c.infix(c.infix(x, "*", 1 / math.log(2)), "+", rounder)
    k, exponents = c.infix(shifted, "-", rounder), _bits(c, shifted)
    r = c.infix(c.infix(x, "-", c.infix(k, "*", _LN2_HIGH)), "-", c.infix(k, "*", _LN2_LOW))
    result, half = _polynomial(c, r, _EXP_SERIES[type_.bits]), c.infix(exponents, ">>", 1)
    for exponent in (half, c.wrapping(exponents, "-", half)):
        result = c.infix(result, "*", c.reinterpret(c.wrapping(exponent, "<<", fraction), type_))
    return c.select(vanishes, zero, result)


def _log(c: C, x: Term) -> Term:
    """x = 2^k*(1 + f), for a small f. With s = f/(2 + f), log(1 + f) is 2s + 2s^3/3 + ..., and 2s is f - s*f."""
    type_, fraction, zero = x.type, _FRACTION_BITS[x.type.bits], c.constant(x.type, 0)
    normal, scale = x, zero
    if type_.bits == 32:
        is_subnormal = c.compare(x, "<", 2.0**-126)
        normal = c.select(is_subnormal, c.infix(x, "*", 2.0**fraction), x)
        scale = c.select(is_subnormal, c.constant(type_, fraction), zero)
    whole = c.infix(c.wrapping(_bits(c, normal), "-", _bits(c, c.constant(type_, math.sqrt(0.5)))), ">>", fraction)
    f = c.infix(c.reinterpret(c.wrapping(_bits(c, normal), "-", c.wrapping(whole, "<<", fraction)), type_), "-", 1)
    k = c.infix(c.convert(c.convert(whole, I32), type_), "-", scale)
    s = c.infix(f, "/", c.infix(f, "+", 2))
    square = c.infix(s, "*", s)
    rest = c.infix(square, "*", _polynomial(c, square, [2 / (2 * n + 3) for n in range(_LOG_TERMS[type_.bits])]))
    small = c.infix(c.infix(k, "*", _LN2_LOW), "-", c.infix(s, "*", c.infix(f, "-", rest)))
    result = c.infix(c.infix(k, "*", _LN2_HIGH), "+", c.infix(f, "+", small))
    undefined = c.select(c.compare(x, "==", 0), c.constant(type_, -math.inf), c.constant(type_, math.nan))
    return c.select(c.compare(x, ">", 0), c.select(c.compare(x, "<", math.inf), result, x), undefined)


def _pow(c: C, x: Term, y: Term) -> Term:
    """In float32 the error would grow with the result's exponent, which only fast math allows."""
    type_, size, one = x.type, builtin(c, "fabs", x), c.constant(x.type, 1)
    inner = F64 if c.dialect.exact_floats else type_
    logarithm = elementary(c, "log", c.convert(size, inner))
    result = c.convert(elementary(c, "exp", c.infix(c.convert(y, inner), "*", logarithm)), type_)
    result = c.select(c.compare(size, "==", 1), one, result)  # even for an infinite y

    def is_fractional(value: Term) -> Term:
        return c.compare(builtin(c, "floor", value), "!=", value)

    even_or_odd = c.select(is_fractional(c.infix(y, "*", 0.5)), c.infix(result, "*", -1), result)
    has_no_root = c.infix(c.compare(x, "<", 0), "&", c.compare(size, "<", math.inf))
    negative = c.select(is_fractional(y), c.select(has_no_root, c.constant(type_, math.nan), result), even_or_odd)
    return c.select(c.compare(y, "==", 0), one, c.select(c.compare(_bits(c, x), "<", 0), negative, result))
