"""Halide's functions on expressions. Some have the names of Python's built-ins, which this module then avoids."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from ...ir import nodes, types
from ...ir.errors import HalideError
from ...ir.types import BOOL, F32, F64, I32
from .expr import (
    Expr,
    ExprLike,
    apply,
    arithmetic,
    constant_of,
    convert,
    node_of,
    power,
    text_of,
    to_expr,
    to_float,
    type_of,
)
from .references import Tuple, Values, elements, is_tuple
from .values import holds, holds_all


def _named(name: str, function: Callable[..., Expr]) -> Callable[..., Expr]:
    function.__name__ = function.__qualname__ = name
    return function


def _of_float(name: str) -> Callable[[ExprLike], Expr]:
    """An integer operand becomes a float32."""
    return _named(name, lambda x: apply(name, to_float(x)))


def _as_it_is(name: str) -> Callable[[ExprLike], Expr]:
    return _named(name, lambda x: apply(name, x))


sqrt, exp, log = map(_of_float, ("sqrt", "exp", "log"))
floor, ceil, trunc, round = map(_of_float, ("floor", "ceil", "trunc", "round"))
sin, cos, tan, asin, acos, atan = map(_of_float, ("sin", "cos", "tan", "asin", "acos", "atan"))
sinh, cosh, tanh, asinh, acosh, atanh = map(_of_float, ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"))
is_nan, is_inf, is_finite = map(_as_it_is, ("is_nan", "is_inf", "is_finite"))
popcount, count_leading_zeros, count_trailing_zeros = map(
    _as_it_is, ("popcount", "count_leading_zeros", "count_trailing_zeros")
)
likely, likely_if_innermost = map(_as_it_is, ("likely", "likely_if_innermost"))
strict_float = _as_it_is("strict_float")
logical_not = _named("logical_not", lambda x: apply("not", x))
pow = power


def _approximate(function: str, x: ExprLike) -> Expr:
    """`ir/approximations.py` has the arithmetic. A float64 gets the accurate function."""
    return apply(function if type_of(x) == F64 else f"approximate_{function}", to_float(x))


def fast_exp(x: ExprLike) -> Expr:
    """Within the last 5 bits. It is 0 where the result would be subnormal."""
    return _approximate("exp", x)


def fast_log(x: ExprLike) -> Expr:
    """Within the last 3 bits, for a positive normal number."""
    return _approximate("log", x)


def fast_sin(x: ExprLike) -> Expr:
    """Within 2e-6, up to a size of 100,000."""
    return _approximate("sin", x)


def fast_cos(x: ExprLike) -> Expr:
    """Within 2e-6, up to a size of 100,000."""
    return _approximate("cos", x)


def fast_pow(x: ExprLike, y: ExprLike) -> Expr:
    """For a base that is not negative, or else a constant integer exponent."""
    if isinstance(constant_of(y), int) and type_of(y).is_signed:
        return power(x, y)
    base = convert(F32, x)
    return apply("select", base == 0, 0.0, fast_exp(fast_log(base) * convert(F32, y)))


def fast_inverse(x: ExprLike) -> Expr:
    return 1 / to_float(x)


def fast_inverse_sqrt(x: ExprLike) -> Expr:
    return 1 / sqrt(x)


def atan2(y: ExprLike, x: ExprLike) -> Expr:
    return apply("atan2", to_float(y), convert(type_of(to_float(y)), x))


def hypot(x: ExprLike, y: ExprLike) -> Expr:
    return sqrt(power(x, 2) + power(y, 2))


def erf(x: ExprLike) -> Expr:
    """Of a float32, to within 1e-6."""
    if type_of(x) != F32:
        raise HalideError(f"erf takes a float32, not {type_of(x)}")
    value, size = to_expr(x), abs(x)
    series = [2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(6)]
    t = 1 / (1 + 0.3275911 * size)  # formula 7.1.26 of Abramowitz and Stegun
    tail = t * _polynomial([0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429], t)
    far = 1 - tail * exp(-size * size)
    return _select(size < 0.5, value * _polynomial(series, value * value), _select(value < 0, -far, far))


def _polynomial(coefficients: Sequence[float], x: Expr) -> Expr:
    """The constant term comes first."""
    *lower, highest = map(to_expr, coefficients)
    return functools.reduce(lambda total, coefficient: total * x + coefficient, reversed(lower), highest)


def fract(x: ExprLike) -> Expr:
    return to_expr(x) - trunc(x)


def abs(x: ExprLike) -> Expr:
    """Unsigned for a signed integer."""
    return apply("abs", x) if type_of(x).is_signed or type_of(x).is_float else to_expr(x)


def absd(a: ExprLike, b: ExprLike) -> Expr:
    return arithmetic("absd", a, b)


def _from_the_right(operator: str, args: Sequence[ExprLike]) -> Expr:
    if len(args) < 2:
        raise HalideError(f"{operator} takes at least 2 arguments, not {len(args)}")
    return functools.reduce(lambda rest, arg: arithmetic(operator, arg, rest), args[-2::-1], to_expr(args[-1]))


def min(*args: ExprLike) -> Expr:
    return _from_the_right("min", args)


def max(*args: ExprLike) -> Expr:
    return _from_the_right("max", args)


def clamp(a: ExprLike, min_val: ExprLike, max_val: ExprLike) -> Expr:
    """In the type of `a`, which must hold the limits."""
    type_ = type_of(a)
    for limit in (min_val, max_val):
        constant = constant_of(limit)
        if not (holds_all(type_, type_of(limit)) if constant is None else holds(type_, constant)):
            raise HalideError(f"clamp: the limit {text_of(limit)} does not fit {type_}, the type of {text_of(a)}")
    return max(min(a, convert(type_, max_val)), convert(type_, min_val))


unsafe_promise_clamped = clamp


def literal_as(type_: types.Type, value: ExprLike) -> Expr:
    """An int32 constant takes the type. Anything else stays as it is."""
    node = node_of(value)
    return convert(type_, value) if isinstance(node, nodes.Const) and node.type == I32 else to_expr(value)


def _select(condition: ExprLike, a: ExprLike, b: ExprLike) -> Expr:
    condition, a, b = literal_as(BOOL, condition), literal_as(type_of(b), a), literal_as(type_of(a), b)
    if not type_of(condition).is_bool:
        raise HalideError(f"select: the condition {text_of(condition)} must be a bool, not {type_of(condition)}")
    if type_of(a) != type_of(b):
        raise HalideError(f"select: {text_of(a)} has type {type_of(a)}, but {text_of(b)} has type {type_of(b)}")
    return apply("select", condition, a, b)


def select(*args: Values) -> Any:
    """`select(c1, v1, c2, v2, ..., otherwise)`. With Tuples as values, it gives a tuple."""
    if len(args) < 3 or len(args) % 2 == 0:
        raise HalideError(
            f"select takes pairs of a condition and a value, then a last value, not {len(args)} arguments"
        )
    if len(set(map(is_tuple, args[:-1:2]))) > 1:
        raise HalideError("select: either every condition is a Tuple, or none is")
    results = elements(args[-1])
    for condition, value in zip(args[-3::-2], args[-2::-2], strict=True):
        conditions = elements(condition) * (1 if is_tuple(condition) else len(results))
        if not len(conditions) == len(elements(value)) == len(results):
            raise HalideError("select: the Tuples differ in size")
        results = list(map(_select, conditions, elements(value), results))
    return tuple(results) if is_tuple(args[-1]) else results[0]


def mux(id: ExprLike, values: Sequence[Values] | Tuple) -> Any:
    """`values[id]`, or the last value if there is no such one."""
    choices: list[Any] = elements(values)
    if not choices or len({tuple(map(type_of, elements(choice))) for choice in choices}) != 1:
        raise HalideError("mux needs one or more values, all of one type")
    cases = [part for number, choice in enumerate(choices[:-1]) for part in (to_expr(id) == number, choice)]
    result = select(*cases, choices[-1]) if cases else choices[0]
    return Tuple(result) if is_tuple(result) else to_expr(result)
