"""What each lane-by-lane operator computes, on arrays of its operand type."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from ..ir.approximations import OPERAND, meaning_of
from ..ir.buffers import Array
from ..ir.nodes import Const, Node, Op
from ..ir.operators import APPROXIMATIONS
from ..ir.traversal import fold
from ..ir.types import Type


def _unsigned(a: Array) -> Array:
    return a.view(f"u{a.itemsize}")


def _any_negative(a: Array) -> bool:
    return a.dtype.kind == "i" and bool(a.min(initial=0) < 0)


def _divide(a: Array, b: Array) -> Any:
    if a.dtype.kind == "f":
        return a / b
    # NumPy rounds down, and gives 0 for a zero divisor.
    return a // b + (a % b < 0) if _any_negative(b) else a // b


def _modulo(a: Array, b: Array) -> Any:
    if a.dtype.kind == "f":
        return a - b * np.floor(a / b)
    remainder = a % b
    return np.where(remainder < 0, remainder - b, remainder) if _any_negative(b) else remainder


def _minimum(a: Array, b: Array) -> Any:
    return np.where(a < b, a, b) if a.dtype.kind == "f" else np.minimum(a, b)


def _maximum(a: Array, b: Array) -> Any:
    return np.where(a > b, a, b) if a.dtype.kind == "f" else np.maximum(a, b)


def _absolute(a: Array) -> Any:
    return _unsigned(np.abs(a)) if a.dtype.kind == "i" else np.abs(a)


def _absolute_difference(a: Array, b: Array) -> Any:
    return np.abs(a - b) if a.dtype.kind == "f" else _unsigned(np.maximum(a, b) - np.minimum(a, b))


def _shift(forwards: np.ufunc, backwards: np.ufunc) -> Callable[[Array, Array], Any]:
    def shift(a: Array, amount: Array) -> Any:
        distance = np.minimum(_absolute(amount), 8 * a.itemsize).astype(a.dtype)
        shifted = forwards(a, distance)
        return np.where(amount < 0, backwards(a, distance), shifted) if _any_negative(amount) else shifted

    return shift


def _popcount(a: Array) -> Any:
    return np.bitwise_count(_unsigned(a)).astype(a.dtype)


def _leading_zeros(a: Array) -> Any:
    smeared = _unsigned(a)
    for distance in (1, 2, 4, 8, 16, 32):
        smeared = smeared | smeared >> distance
    return _popcount(~smeared).astype(a.dtype)


def _fused(a: float, b: float, c: float) -> float:
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    if not exact:
        return a * b + c  # which has the right sign of zero
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def _fused_multiply_add(a: Array, b: Array, c: Array) -> Any:
    if a.itemsize == 8:
        return np.asarray(np.frompyfunc(_fused, 3, 1)(a, b, c), np.float64)
    # The product is exact in float64. Rounding the sum to an odd one keeps the second rounding, to float32, correct.
    product, addend = a.astype(np.float64) * b, c.astype(np.float64)
    total = np.asarray(product + addend)
    share = total - product
    error = (product - (total - share)) + (addend - share)
    is_moved = (np.abs(error) > 0) & (total.view(np.uint64) & 1 == 0)
    return np.where(is_moved, np.nextafter(total, error * np.inf), total).astype(np.float32)


def _approximate(name: str, a: Array) -> Any:
    def value(node: Node, args: list[Array]) -> Array:
        if isinstance(node, Const):
            return np.asarray(node.value, node.type.dtype)
        assert isinstance(node, Op)
        if node.op == "reinterpret":
            return args[0].view(node.type.dtype)
        return np.asarray(args[0] if node.op == "cast" else FUNCTIONS[node.op](*args), node.type.dtype)

    return fold(meaning_of(name), value, {OPERAND: np.asarray(a)})


def _itself(a: Array) -> Array:
    return a


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "or": np.logical_or,
    "and": np.logical_and,
    "not": np.logical_not,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": _divide,
    "mod": _modulo,
    "min": _minimum,
    "max": _maximum,
    "select": np.where,
    "abs": _absolute,
    "absd": _absolute_difference,
    "bitwise_and": np.bitwise_and,
    "bitwise_or": np.bitwise_or,
    "bitwise_xor": np.bitwise_xor,
    "bitwise_not": np.invert,
    "shift_left": _shift(np.left_shift, np.right_shift),
    "shift_right": _shift(np.right_shift, np.left_shift),
    "popcount": _popcount,
    "count_leading_zeros": _leading_zeros,
    "count_trailing_zeros": lambda a: _popcount(~a & (a - 1)),
    **{name: getattr(np, name) for name in ("sqrt", "exp", "log", "floor", "ceil", "trunc")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan", "atan2")},
    **{name: getattr(np, name) for name in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh")},
    "round": np.rint,
    "pow": np.float_power,  # np.power takes x ** 0.5 for sqrt(x), which differs at -0.0 and -inf
    "is_nan": np.isnan,
    "is_inf": np.isinf,
    "is_finite": np.isfinite,
    "fma": _fused_multiply_add,
    **{name: partial(_approximate, name) for name in APPROXIMATIONS},
    "likely": _itself,
    "likely_if_innermost": _itself,
    "strict_float": _itself,
}


def _quotient_overflows(a: Array, b: Array, result: Array) -> Any:
    return (b == -1) & (a < 0) & (result < 0)


# Given signed operands and their wrapped result: is it not the true one?
OVERFLOWS: dict[str, Callable[[Array, Array, Array], Any]] = {
    "add": lambda a, b, result: (a ^ result) & (b ^ result) < 0,
    "sub": lambda a, b, result: (a ^ b) & (a ^ result) < 0,
    "mul": lambda a, b, result: (b != 0) & (result // b != a) | _quotient_overflows(a, b, result),
    "div": _quotient_overflows,
}


def magnitude(a: Array) -> int:
    """The greatest absolute value of some integers."""
    return abs(a.item()) if a.size == 1 else max(-int(a.min(initial=0)), int(a.max(initial=0)))


def might_overflow(name: str, a: Array, b: Array, type_: Type) -> bool:
    """A quick test, which spares most arrays the exact one."""
    return (magnitude(a) * magnitude(b) if name == "mul" else magnitude(a) + magnitude(b)) > type_.highest


def convert(a: Array, target: Type) -> Array:
    if a.dtype.kind != "f" or not target.is_integer:
        return a.astype(target.dtype)
    # Both limits are zero or powers of two, so they are exact in any float type.
    too_low, too_high = a <= float(target.lowest), a >= float(target.highest + 1)
    result = np.where(too_low | too_high | np.isnan(a), 0, a).astype(target.dtype)
    result[too_low], result[too_high] = target.lowest, target.highest
    return result
