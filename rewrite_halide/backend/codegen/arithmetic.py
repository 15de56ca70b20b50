"""The IR's lane-by-lane operators in terms of C's, which leave many of their cases undefined."""

from __future__ import annotations

import math
from collections.abc import Callable

from ...ir.types import F32, F64, I32, Type
from . import elementary
from .dialect import C, signed, unsigned
from .library import builtin
from .rounding import rounded
from .terms import Term, c_type

_RING = {"add": "+", "sub": "-", "mul": "*"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_BITWISE = {"and": "&", "or": "|", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"}
_BUILTIN_NAMES = {"round": "rint", "count_leading_zeros": "clz", "abs": "fabs"}


def apply(c: C, name: str, source: Type, result: Type, args: list[Term]) -> Term:
    """`source` and `result` are the element types of the last operand and of the result."""
    if source.is_bool:  # masks may differ in width
        args = [c.convert(arg, args[-1].type) for arg in args]
    a, b = args[0], args[-1]
    if name in _RING:
        return c.wrapping(a, _RING[name], b)
    if name in _COMPARISONS:
        return c.compare(a, _COMPARISONS[name], b)
    if name in _BITWISE:
        symbol = _BITWISE[name]
        return c.infix(a, symbol * 2 if a.type.is_bool and symbol != "^" else symbol, b)
    match name:
        case "likely" | "likely_if_innermost" | "strict_float":
            return a
        case "not" | "bitwise_not":
            return c.complement(a)
        case "select":
            return c.select(*args)
        case "min" | "max":
            return _extreme(c, name, a, b)
        case "cast":
            return _cast(c, a, source, result.with_lanes(a.type.lanes))
        case "reinterpret":
            return c.reinterpret(a, result.with_lanes(a.type.lanes))
    return _on_floats(c, name, args) if source.is_float else _on_integers(c, name, a, b)


def _extreme(c: C, name: str, a: Term, b: Term) -> Term:
    if a.type.is_integer and not c.dialect.native:
        return c.call(a.type, name, a, b)
    symbol = "<" if name == "min" else ">"
    return c.helper(name, a.type, lambda c, a, b: c.select(c.compare(a, symbol, b), a, b), a, b)


def _on_floats(c: C, name: str, args: list[Term]) -> Term:
    a, b = args[0], args[-1]
    rounds_badly = a.type.element == F32 and c.dialect.exact_floats and not c.dialect.rounds_division
    match name:
        case "div" | "sqrt" if rounds_badly and not c.dialect.has_float64:
            return rounded(c, name, args)
        case "div" | "sqrt" if rounds_badly:  # float64 is wide enough for the second rounding to be harmless
            return c.convert(_on_floats(c, name, [c.convert(arg, F64) for arg in args]), F32)
        case "div":
            return c.infix(a, "/", b)
        case "mod":
            return c.infix(a, "-", c.infix(b, "*", builtin(c, "floor", _on_floats(c, "div", args))))
        case "fma" if c.dialect.native and not c.dialect.exact_floats:  # contracted if the CPU can
            return c.infix(c.infix(a, "*", args[1]), "+", b)
        case "absd":
            return builtin(c, "fabs", c.infix(a, "-", b))
        case "is_nan":
            return c.compare(a, "!=", a)
        case "is_inf" | "is_finite":
            return c.compare(builtin(c, "fabs", a), "==" if name == "is_inf" else "<", math.inf)
    if name in elementary.FUNCTIONS and c.dialect.native and c.dialect.has_float64 and a.type.element == F32:
        return elementary.elementary(c, name, *args)
    return builtin(c, _BUILTIN_NAMES.get(name, name), *args)


def _on_integers(c: C, name: str, a: Term, b: Term) -> Term:
    match name:
        case "div" | "mod":
            return _divide(c, name, a, b)
        case "shift_left" | "shift_right":
            leftwards = name == "shift_left"
            if b.integer is not None and 0 <= b.integer < a.type.bits:
                return c.wrapping(a, "<<", b) if leftwards else c.infix(a, ">>", b)
            return c.helper(name, a.type, lambda c, a, b: _shift(c, a, b, leftwards), a, b)
        case "abs":
            return c.helper(name, unsigned(a.type), _magnitude, a) if a.type.is_signed else a
        case "absd":
            return c.helper(name, unsigned(a.type), _distance, a, b)
        case "count_trailing_zeros":
            return builtin(c, "popcount", c.infix(c.complement(a), "&", c.wrapping(a, "-", 1)))
    return builtin(c, _BUILTIN_NAMES.get(name, name), a)


def _magnitude(c: C, a: Term) -> Term:
    negated = c.wrapping(c.constant(a.type, 0), "-", a)
    return c.convert(c.select(c.compare(a, "<", 0), negated, a), unsigned(a.type))


def _distance(c: C, a: Term, b: Term) -> Term:
    return c.convert(c.wrapping(_extreme(c, "max", a, b), "-", _extreme(c, "min", a, b)), unsigned(a.type))


def _divide(c: C, name: str, a: Term, b: Term) -> Term:
    divisor = b.integer
    if divisor is None or divisor < 1:
        return c.helper(f"euclidean_{name}", a.type, _quotient if name == "div" else _remainder, a, b)
    if not a.type.is_signed:
        return c.infix(a, "/" if name == "div" else "%", b)
    if divisor.bit_count() == 1:
        return c.infix(a, ">>", divisor.bit_length() - 1) if name == "div" else c.infix(a, "&", divisor - 1)
    quotient = c.helper("floor_div", a.type, _floor_quotient, a, b)
    return quotient if name == "div" else c.wrapping(a, "-", c.wrapping(quotient, "*", b))


def _by_constant(c: C, a: Term, b: Term) -> Term:
    return c.infix(a, "/", b)  # which compilers turn into a product


def _by_variable(c: C, a: Term, b: Term) -> Term:
    """A CPU divides vectors only of floats. They have digits to spare, so no quotient rounds up to a whole."""
    if not (c.dialect.native and a.type.is_vector and a.type.bits <= (32 if c.dialect.has_float64 else 16)):
        return c.infix(a, "/", b)
    real, whole = (F64, a.type) if a.type.bits == 32 else (F32, I32)
    return c.convert(c.convert(c.infix(c.convert(a, real), "/", c.convert(b, real)), whole), a.type)


def _floor_quotient(c: C, a: Term, b: Term, divide: Callable[[C, Term, Term], Term] = _by_constant) -> Term:
    """For a positive divisor. A negative numerator is complemented before and after an unsigned division."""
    sign = c.infix(a, ">>", a.type.bits - 1)
    quotient = divide(c, c.convert(c.infix(a, "^", sign), unsigned(a.type)), c.convert(b, unsigned(a.type)))
    return c.infix(c.convert(quotient, a.type), "^", sign)


def _quotient(c: C, a: Term, b: Term) -> Term:
    zero = c.constant(a.type, 0)
    if a.type.is_signed:
        size = _extreme(c, "max", _magnitude(c, b), c.constant(unsigned(a.type), 1))
        quotient = _floor_quotient(c, a, size, _by_variable)
        quotient = c.select(c.compare(b, "<", 0), c.wrapping(zero, "-", quotient), quotient)
    else:
        quotient = _by_variable(c, a, _extreme(c, "max", b, c.constant(a.type, 1)))
    return c.select(c.compare(b, "==", 0), zero, quotient)


def _remainder(c: C, a: Term, b: Term) -> Term:
    remainder = c.wrapping(a, "-", c.wrapping(_quotient(c, a, b), "*", b))
    return c.select(c.compare(b, "==", 0), b, remainder)


def _shift(c: C, a: Term, amount: Term, leftwards: bool) -> Term:
    distance = _magnitude(c, amount) if a.type.is_signed else amount
    fits = c.compare(distance, "<", a.type.bits)
    limited = c.convert(_extreme(c, "min", distance, c.constant(distance.type, a.type.bits - 1)), a.type)
    zero = c.constant(a.type, 0)
    left, right = c.select(fits, c.wrapping(a, "<<", limited), zero), c.infix(a, ">>", limited)
    if not a.type.is_signed:
        return left if leftwards else c.select(fits, right, zero)
    return c.select(c.compare(amount, ">=" if leftwards else "<", 0), left, right)


def _cast(c: C, a: Term, source: Type, target: Type) -> Term:
    if target.is_bool:
        return a if source.is_bool else c.compare(a, "!=", 0)
    if source.is_bool and a.type.is_vector:
        return c.convert(c.infix(c.convert(a, signed(target)), "&", 1), target)
    if source.is_float and target.is_integer:
        return c.helper(f"to_{c_type(target.element)}_from", target, lambda c, a: _saturate(c, a, target), a)
    return c.convert(a, target)


def _saturate(c: C, a: Term, target: Type) -> Term:
    # Not convert_T_sat, which CPU drivers do a lane at a time and which stops at 16 lanes.
    zero = c.constant(a.type, 0)
    number = c.select(c.compare(a, "==", a), a, zero) if target.is_signed else a
    above = _extreme(c, "max", number, c.constant(a.type, target.lowest))
    if target.bits < 32:
        clamped = _extreme(c, "min", above, c.constant(a.type, target.highest))
        return c.convert(c.convert(clamped, I32), target)
    fits = c.compare(above, "<", float(target.highest + 1))  # a power of two, so exact
    return c.select(fits, c.convert(c.select(fits, above, zero), target), c.constant(target, target.highest))
