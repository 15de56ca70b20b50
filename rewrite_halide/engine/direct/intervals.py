"""Intervals whose ends are terms, and what each integer operator does to them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...ir import build
from ...ir.nodes import TRUE, Const, Expr, Op
from ...ir.types import I32, I64, U64, Type
from .ends import constant, fits, greatest, least, minus, plus, quotient, times


@dataclass(frozen=True, slots=True)
class Interval:
    """None is no bound. The ends have the type that `end_type` gives."""

    min: Expr | None = None
    max: Expr | None = None
    # For floats only.
    holds: Expr = TRUE  # where this is false, the ends say nothing
    may_be_nan: bool = False

    @property
    def constants(self) -> tuple[int, int] | None:
        low, high = constant(self.min), constant(self.max)
        return None if low is None or high is None else (low, high)

    @property
    def value(self) -> int | None:
        """Its only value, if that is a constant."""
        return constant(self.min) if self.min is self.max else None


def end_type(type_: Type) -> Type:
    """Types that wrap get wide ends, in which their arithmetic doesn't."""
    return type_ if type_ == I32 or type_.is_float or type_.is_bool else I64


def whole(type_: Type) -> Interval:
    """Any value of the type."""
    if type_.is_float or type_.is_index:
        return Interval(may_be_nan=type_.is_float)
    wide = end_type(type_)
    return Interval(Const(wide, type_.lowest), None if type_ == U64 else Const(wide, type_.highest))


def point(value: Expr) -> Interval:
    """Of an integer or a bool."""
    if (number := constant(value)) is not None:
        return _between(value.type, number, number)
    end = build.cast(end_type(value.type), value)
    return whole(U64) if value.type == U64 else Interval(end, end)


def both(combine: Callable[[Expr, Expr], Expr], a: Expr | None, b: Expr | None) -> Expr | None:
    return combine(a, b) if a and b else None


def either(combine: Callable[[Expr, Expr], Expr], a: Expr | None, b: Expr | None) -> Expr | None:
    return combine(a, b) if a and b else a or b


def intersection(a: Interval, b: Interval) -> Interval:
    return Interval(either(greatest, a.min, b.min), either(least, a.max, b.max))


def _between(type_: Type, low: int, high: int) -> Interval:
    wide = end_type(type_)
    if not all(fits(type_, end) and fits(wide, end) for end in (low, high)):
        return whole(type_)
    return Interval(Const(wide, low), Const(wide, high))


def _retyped(a: Interval, wide: Type) -> Interval:
    """For ends that are known to fit."""
    low, high = (
        Const(wide, end.value) if isinstance(end, Const) else end and build.cast(wide, end) for end in (a.min, a.max)
    )
    return Interval(low, high)


def _converted(exact: Interval, type_: Type) -> Interval:
    """The values of `exact` after wrapping to a type: as they were if all of them fit, and otherwise any."""
    if exact.constants:
        return _between(type_, *exact.constants)
    exact = _retyped(exact, I64)
    if not (exact.min and exact.max):
        return whole(type_)
    lowest, highest = Const(I64, type_.lowest), Const(I64, min(type_.highest, I64.highest))
    inside = build.and_(build.le(lowest, exact.min), build.le(exact.max, highest))
    high = None if type_ == U64 else build.select(inside, exact.max, highest)
    return _retyped(Interval(build.select(inside, exact.min, lowest), high), end_type(type_))


def _cast(a: Interval, source: Type, type_: Type) -> Interval:
    is_lossless = fits(type_, source.lowest) and fits(type_, source.highest)
    return _retyped(a, end_type(type_)) if is_lossless else _converted(a, type_)


def _add(a: Interval, b: Interval) -> Interval:
    return Interval(both(plus, a.min, b.min), both(plus, a.max, b.max))


def _sub(a: Interval, b: Interval) -> Interval:
    return Interval(both(minus, a.min, b.max), both(minus, a.max, b.min))


def _monotonic(apply: Callable[[Expr, Expr], Expr], a: Interval, by: Expr, rising: bool) -> Interval:
    low, high = both(apply, a.min, by), both(apply, a.max, by)
    return Interval(low, high) if rising else Interval(high, low)


def _corners(apply: Callable[[Expr, Expr], Expr], a: Interval, b: Interval) -> Interval:
    if not (a.min and a.max and b.min and b.max):
        return Interval()
    values = [apply(p, q) for p in (a.min, a.max) for q in (b.min, b.max)]
    return Interval(least(*values), greatest(*values))


def _mul(a: Interval, b: Interval) -> Interval:
    for varying, factor in ((a, b), (b, a)):
        if factor.min and factor.value is not None:
            return _monotonic(times, varying, factor.min, factor.value >= 0)
    return _corners(times, a, b)


def _negated(end: Expr) -> Expr:
    return minus(Const(end.type, 0), end)


def _div(a: Interval, b: Interval) -> Interval:
    if b.min and b.value is not None:
        return _monotonic(quotient, a, b.min, b.value >= 0)
    if not (a.min and a.max):
        return Interval()
    tight, smallest, zero = _corners(quotient, a, b), constant(b.min), Const(a.min.type, 0)
    if b.min and b.max and (b.min is b.max or (smallest or 0) > 0):
        return tight
    # No quotient is larger than its numerator.
    if smallest is not None and smallest >= 0:
        return Interval(least(a.min, zero), greatest(a.max, zero))
    size = greatest(_negated(a.min), a.max)
    if not (tight.min and tight.max) or (b.constants and b.constants[1] >= 0):
        return Interval(_negated(size), size)
    assert b.min and b.max
    one_sign = build.or_(build.gt(b.min, 0), build.lt(b.max, 0))
    return Interval(build.select(one_sign, tight.min, _negated(size)), build.select(one_sign, tight.max, size))


def _mod(b: Interval, wide: Type) -> Interval:
    zero = Const(wide, 0)
    if not (b.min and b.max):
        return Interval(zero, None)
    return Interval(zero, greatest(minus(b.max, 1), minus(Const(wide, -1), b.min), zero))


def _magnitude(a: Interval, type_: Type) -> Interval:
    wide = _retyped(a, I64)
    low, high = wide.min, wide.max
    if not (low and high):
        return whole(type_)
    return Interval(greatest(low, _negated(high), Const(I64, 0)), greatest(high, _negated(low)))


def _is_natural(a: Interval, type_: Type) -> bool:
    low = constant(a.min)
    return not type_.is_signed or (low is not None and low >= 0)


def _bitwise(name: str, a: Interval, b: Interval, type_: Type) -> Interval:
    zero = Const(end_type(type_), 0)
    if name == "bitwise_and":
        # Only a mask that isn't negative bounds the result.
        limits = [side.max for side in (a, b) if _is_natural(side, type_) and side.max]
        if limits:
            return Interval(zero, least(*limits))
        mask = next((side for side in (b, a) if side.min and side.max), None)
        return whole(type_) if mask is None else _if_natural([mask], mask.max, type_)
    if a.constants and b.constants and min(a.constants + b.constants) >= 0:
        return _between(type_, 0, (1 << max(a.constants + b.constants).bit_length()) - 1)
    if type_ == I32 and a.min and a.max and b.min and b.max:
        total = build.minimum(plus(build.cast(I64, a.max), build.cast(I64, b.max)), I32.highest)
        return _if_natural([a, b], build.cast(I32, total), type_)
    return whole(type_)


def _if_natural(operands: Sequence[Interval], high: Expr | None, type_: Type) -> Interval:
    """[0, high] where no operand is negative."""
    assert high and all(operand.min for operand in operands)
    natural = build.all_of(build.ge(operand.min, 0) for operand in operands if operand.min)
    lowest = build.select(natural, Const(high.type, 0), type_.lowest)
    return Interval(lowest, build.select(natural, high, type_.highest))


def _shift(name: str, a: Interval, amount: Interval, type_: Type) -> Interval:
    wide = end_type(type_)
    if amount.value is not None:
        places = amount.value if name == "shift_left" else -amount.value
        if abs(places) < wide.bits - 1:
            power = point(Const(wide, 1 << abs(places)))
            if places <= 0:
                return _div(a, power)
            if type_.bits + places < I64.bits:
                exact = _mul(_retyped(a, I64), point(Const(I64, 1 << places)))
                return _converted(exact, type_)
    if not (a.min and a.max and amount.min and amount.max) or type_.bits == I64.bits:
        return whole(type_)

    # A shift of at most 31 places either way is exact in 64 bits, and monotonic in each operand.
    def shifted(value: Expr, places: Expr) -> Expr:
        return build.op(name, build.cast(I64, value), build.clamp(build.cast(I64, places), -31, 31))

    result = _converted(_corners(shifted, a, amount), type_)
    assert result.min and result.max
    exact_shift = build.and_(build.ge(amount.min, -31), build.le(amount.max, 31))
    low, high = (Const(wide, end) for end in (type_.lowest, type_.highest))
    return Interval(build.select(exact_shift, result.min, low), build.select(exact_shift, result.max, high))


_ARITHMETIC = {"add": _add, "sub": _sub, "mul": _mul, "div": _div}


def _arithmetic(name: str, a: Interval, b: Interval, type_: Type) -> Interval:
    if a.constants and b.constants and name != "div":
        operate = {"add": int.__add__, "sub": int.__sub__, "mul": int.__mul__}[name]
        values = [operate(p, q) for p in a.constants for q in b.constants]
        return _between(type_, min(values), max(values))
    if type_.is_index or (name == "div" and not type_.is_signed and b.value is not None):
        return _ARITHMETIC[name](a, b)
    if name != "div" and type_.bits * (2 if name == "mul" else 1) >= I64.bits:
        return whole(type_)
    exact = _ARITHMETIC[name](a, b)
    if name == "div" and not type_.is_signed:
        return intersection(exact, Interval(Const(I64, 0), a.max))
    return _converted(exact, type_)


def integer_interval(node: Op, operands: Sequence[Interval]) -> Interval:
    """Of an operator that gives an integer, other than select."""
    name, type_, a, b = node.op, node.type, operands[0], operands[-1]
    match name:
        case "add" | "sub" | "mul" | "div":
            return _arithmetic(name, a, b, type_)
        case "mod":
            return _mod(b, end_type(type_))
        case "min":
            return Interval(both(least, a.min, b.min), either(least, a.max, b.max))
        case "max":
            return Interval(either(greatest, a.min, b.min), both(greatest, a.max, b.max))
        case "cast":
            return _cast(a, node.args[0].type, type_)
        case "reinterpret":
            return _converted(a, type_)
        case "abs" if type_ != U64:
            return _magnitude(a, type_)
        case "absd" if type_ != U64:
            return _magnitude(_sub(_retyped(a, I64), _retyped(b, I64)), type_)
        case "bitwise_and" | "bitwise_or" | "bitwise_xor":
            return _bitwise(name, a, b, type_)
        case "bitwise_not" if type_ != U64:
            ones = Const(end_type(type_), -1 if type_.is_signed else type_.highest)
            return _sub(Interval(ones, ones), a)
        case "shift_left" | "shift_right":
            return _shift(name, a, b, type_)
        case "popcount" | "count_leading_zeros" | "count_trailing_zeros":
            return _between(type_, 0, type_.bits)
    return whole(type_)
