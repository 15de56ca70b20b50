"""What float operators do to intervals.

Rounding is monotonic, so an operator on the ends, in the same type, bounds its results exactly. Where an end is
not finite the interval stops holding, and a cast to an integer then gives any value of that type.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from ...ir import build
from ...ir.nodes import TRUE, Const, Expr, Op
from ...ir.types import U64, Type
from .ends import greatest, least
from .intervals import Interval, both, either, end_type, whole

_ROUNDINGS = ("floor", "ceil", "trunc", "round")
_RISING = ("sqrt", "exp", "log", "atan", "tanh")


def _finite(*ends: Expr) -> list[Expr]:
    return [build.op("is_finite", end) for end in ends if not (isinstance(end, Const) and end.is_finite)]


def _all(*conditions: Expr) -> Expr:
    return build.all_of(dict.fromkeys(conditions))


def float_point(value: Expr) -> Interval:
    if isinstance(value, Const):
        return whole(value.type) if math.isnan(value.value) else Interval(value, value)
    return Interval(value, value, _all(*_finite(value)))


def _around(values: Sequence[Expr], operands: Sequence[Interval], *conditions: Expr) -> Interval:
    distinct = list(dict.fromkeys(values))
    holds = _all(*(operand.holds for operand in operands), *conditions, *_finite(*distinct))
    may_be_nan = any(operand.may_be_nan for operand in operands)
    return Interval(reduce(build.minimum, distinct), reduce(build.maximum, distinct), holds, may_be_nan)


def _arithmetic(name: str, a: Interval, b: Interval, type_: Type) -> Interval:
    if not (a.min and a.max and b.min and b.max):
        return whole(type_)
    if name in ("add", "sub") or (isinstance(b.min, Const) and b.min is b.max and b.min.value > 0):
        first, last = (b.max, b.min) if name == "sub" else (b.min, b.max)
        low, high = build.op(name, a.min, first), build.op(name, a.max, last)
        return replace(_around([low, high], [a, b]), min=low, max=high)
    corners = [build.op(name, p, q) for p in (a.min, a.max) for q in (b.min, b.max)]
    one_sign = [build.or_(build.gt(b.min, 0), build.lt(b.max, 0))] if name == "div" else []
    return _around(corners, [a, b], *one_sign)


def _where_it_holds(a: Interval, end: Expr | None, otherwise: float) -> Expr | None:
    return end if a.holds is TRUE or end is None else build.select(a.holds, end, otherwise)


def settled(a: Interval) -> tuple[Expr | None, Expr | None]:
    """Ends that are never NaN, and that bound every value but NaN whether or not the interval holds."""
    return _where_it_holds(a, a.min, -math.inf), _where_it_holds(a, a.max, math.inf)


def _extreme(name: str, a: Interval, b: Interval) -> Interval:
    """A NaN on the left gives the right operand, which is how a clamp bounds any value."""
    low, high = settled(a)
    if name == "min":
        low, high = both(build.minimum, low, b.min), b.max if a.may_be_nan else _capped(name, high, b.max, a)
    else:
        low, high = b.min if a.may_be_nan else _capped(name, low, b.min, a), both(build.maximum, high, b.max)
    return Interval(low, high, b.holds, b.may_be_nan)


def _capped(name: str, left: Expr | None, right: Expr | None, a: Interval) -> Expr | None:
    if right is None and a.holds is not TRUE:
        return None
    return either(lambda p, q: build.op(name, p, q), left, right)


def _to_integer(a: Interval, type_: Type) -> Interval:
    """The cast saturates, so it is monotonic; NaN becomes 0."""
    if type_ == U64:
        return whole(type_)
    wide, anything = end_type(type_), whole(type_)

    def converted(end: Expr | None, extreme: int) -> Expr | None:
        if end is None:
            return None
        value = build.cast(wide, build.cast(type_, end))
        return value if a.holds is TRUE else build.select(a.holds, value, extreme)

    low, high = converted(a.min, type_.lowest), converted(a.max, type_.highest)
    if a.may_be_nan:
        low, high = both(least, low, Const(wide, 0)), both(greatest, high, Const(wide, 0))
    return Interval(low or anything.min, high or anything.max)


def _cast(a: Interval, source: Type, type_: Type) -> Interval:
    if not type_.is_float:
        return _to_integer(a, type_)
    # An integer is converted from its own type, so that it is rounded just as the value is.
    low, high = (end and build.cast(type_, build.cast(source, end)) for end in (a.min, a.max))
    return replace(a, min=low, max=high)


def float_interval(node: Op, operands: Sequence[Interval]) -> Interval:
    """Of an operator that gives a float, or a cast from one to an integer."""
    name, type_, a, b = node.op, node.type, operands[0], operands[-1]
    match name:
        case "add" | "sub" | "mul" | "div":
            return _arithmetic(name, a, b, type_)
        case "min" | "max":
            return _extreme(name, a, b)
        case "select":
            a = operands[1]
            low, high = both(build.minimum, a.min, b.min), both(build.maximum, a.max, b.max)
            return Interval(low, high, _all(a.holds, b.holds), a.may_be_nan or b.may_be_nan)
        case "cast":
            return _cast(a, node.args[0].type, type_)
        case "abs":
            size = both(lambda low, high: build.maximum(build.sub(0, low), high), a.min, a.max)
            return replace(a, min=build.const(type_, 0), max=size)
        case "sin" | "cos":
            if not (a.min and a.max):
                return Interval(build.const(type_, -1), build.const(type_, 1), may_be_nan=True)
            return replace(_around([a.min, a.max], [a]), min=build.const(type_, -1), max=build.const(type_, 1))
    if name in _ROUNDINGS:
        return replace(a, min=a.min and build.op(name, a.min), max=a.max and build.op(name, a.max))
    if name in _RISING and a.min and a.max:
        # Below zero, sqrt gives NaN, which a cast turns into 0 = sqrt(0).
        start = build.maximum(a.min, 0) if name == "sqrt" else a.min
        ends = _around([build.op(name, start), build.op(name, build.maximum(a.max, start))], [a])
        return replace(ends, may_be_nan=a.may_be_nan or name == "sqrt")
    return whole(type_)
