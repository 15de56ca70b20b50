"""Integer arithmetic that rounds, saturates or widens, and `lerp`, in terms of the IR's operators."""

from __future__ import annotations

import functools
from collections.abc import Callable

from ...ir import types
from ...ir.errors import HalideError
from ...ir.types import BOOL, F32, F64, I32, I64, U8, U64, Kind
from .casts import saturate
from .expr import Expr, ExprLike, apply, convert, matched, to_expr, type_of
from .functions import literal_as, select


def _wide(type_: types.Type, kind: Kind | None = None) -> types.Type:
    wide = types.Type(kind or (Kind.UINT if type_.is_bool else type_.kind), max(2 * type_.bits, 8))
    if wide not in types.SCALAR_TYPES:
        raise HalideError(f"there is no type twice as wide as {type_.dtype}")
    return wide


def _integers(name: str, a: ExprLike, b: ExprLike) -> tuple[Expr, Expr]:
    a, b = matched(a, b)
    if not type_of(a).is_integer:
        raise HalideError(f"{name} takes integers, not {type_of(a).dtype}")
    return a, b


_Binary = Callable[[ExprLike, ExprLike], Expr]


def _on_bools_too(narrowed: Callable[[types.Type, ExprLike], Expr] = convert) -> Callable[[_Binary], _Binary]:
    """A bool is an unsigned integer of one bit. Two of them are computed in eight, and the result is `narrowed`."""

    def decorate(function: _Binary) -> _Binary:
        @functools.wraps(function)
        def wrapper(a: ExprLike, b: ExprLike) -> Expr:
            if type_of(a).is_bool and type_of(b).is_bool:
                return narrowed(BOOL, function(convert(U8, a), convert(U8, b)))
            return function(a, b)

        return wrapper

    return decorate


def widening_add(a: ExprLike, b: ExprLike) -> Expr:
    a, b = matched(a, b)
    return convert(_wide(type_of(a)), a) + b


def widening_sub(a: ExprLike, b: ExprLike) -> Expr:
    a, b = matched(a, b)
    return convert(_wide(type_of(a), None if type_of(a).is_float else Kind.INT), a) - b


def widening_mul(a: ExprLike, b: ExprLike) -> Expr:
    """Operands of mixed signedness keep their values."""
    wide = _wide(type_of(matched(a, b)[0]))
    return convert(wide, a) * convert(wide, b)


def widening_shift_left(a: ExprLike, b: ExprLike) -> Expr:
    return convert(_wide(type_of(a)), a) << b


def widening_shift_right(a: ExprLike, b: ExprLike) -> Expr:
    return convert(_wide(type_of(a)), a) >> b


def _widened_to(a: ExprLike, b: ExprLike) -> Expr:
    if type_of(a) != _wide(type_of(b)):
        raise HalideError(f"the right operand must be half as wide as the left, not {type_of(b)} and {type_of(a)}")
    return convert(type_of(a), b)


def widen_right_add(a: ExprLike, b: ExprLike) -> Expr:
    return a + _widened_to(a, b)


def widen_right_sub(a: ExprLike, b: ExprLike) -> Expr:
    return a - _widened_to(a, b)


def widen_right_mul(a: ExprLike, b: ExprLike) -> Expr:
    return a * _widened_to(a, b)


def _limits(like: Expr) -> tuple[Expr, Expr, Expr]:
    type_ = type_of(like)
    return convert(type_, type_.lowest), convert(type_, 0), convert(type_, type_.highest)


@_on_bools_too(saturate)
def saturating_add(a: ExprLike, b: ExprLike) -> Expr:
    a, b = _integers("saturating_add", a, b)
    lowest, zero, highest = _limits(a)
    if not type_of(a).is_signed:
        return apply("min", a, highest - b) + b
    return apply("max", apply("min", a, highest - apply("max", b, zero)), lowest - apply("min", b, zero)) + b


@_on_bools_too()
def saturating_sub(a: ExprLike, b: ExprLike) -> Expr:
    a, b = _integers("saturating_sub", a, b)
    lowest, zero, highest = _limits(a)
    if not type_of(a).is_signed:
        return apply("max", a, b) - b
    return apply("max", apply("min", a, highest + apply("min", b, zero)), lowest + apply("max", b, zero)) - b


@_on_bools_too()
def halving_add(a: ExprLike, b: ExprLike) -> Expr:
    a, b = _integers("halving_add", a, b)
    return (a & b) + ((a ^ b) >> 1)


@_on_bools_too()
def rounding_halving_add(a: ExprLike, b: ExprLike) -> Expr:
    a, b = _integers("rounding_halving_add", a, b)
    return (a | b) - ((a ^ b) >> 1)


@_on_bools_too()
def halving_sub(a: ExprLike, b: ExprLike) -> Expr:
    a, b = _integers("halving_sub", a, b)
    return (a >> 1) - (b >> 1) - (~a & b & 1)


@_on_bools_too()
def rounding_shift_right(a: ExprLike, b: ExprLike) -> Expr:
    """Halves round up."""
    shifted = to_expr(a) >> b
    amount = convert(type_of(shifted), b)
    return shifted + Expr(select(to_expr(b) > 0, (convert(type_of(shifted), a) >> (amount - 1)) & 1, 0))


@_on_bools_too()
def rounding_shift_left(a: ExprLike, b: ExprLike) -> Expr:
    """A negative amount shifts right, and rounds. A Python integer stays one, so that it widens nothing."""
    return (
        rounding_shift_right(a, -(b if isinstance(b, int) else to_expr(b))) if type_of(b).is_signed else to_expr(a) << b
    )


def mul_shift_right(a: ExprLike, b: ExprLike, q: ExprLike) -> Expr:
    a, b = matched(a, b)
    if type_of(a) in (I64, U64):
        return _long_mul_shift_right(a, b, q, rounds=False)
    return saturate(type_of(a), widening_mul(a, b) >> q)


def rounding_mul_shift_right(a: ExprLike, b: ExprLike, q: ExprLike) -> Expr:
    a, b = matched(a, b)
    if type_of(a) in (I64, U64):
        return _long_mul_shift_right(a, b, q, rounds=True)
    return saturate(type_of(a), rounding_shift_right(widening_mul(a, b), q))


def _long_mul_shift_right(a: Expr, b: Expr, q: ExprLike, rounds: bool) -> Expr:
    """No type holds the product, so it is two words. The high one has the operands' type."""
    type_, places = type_of(a), saturate(U8, q)
    x, y, mask = convert(U64, a), convert(U64, b), convert(U64, 2**32 - 1)
    middle = (x >> 32) * (y & mask) + ((x & mask) * (y & mask) >> 32)
    top = (x >> 32) * (y >> 32) + (middle >> 32) + ((x & mask) * (y >> 32) + (middle & mask) >> 32)
    if type_.is_signed:
        top -= select(a < 0, y, 0) + select(b < 0, x, 0)

    def low_word(places: Expr) -> Expr:
        return (x * y >> places) | convert(U64, convert(type_, top) << (64 - convert(I32, places)))

    low, high = low_word(places), convert(U64, convert(type_, top) >> places)
    if rounds:
        half = Expr(select(places > 0, low_word(places - 1) & 1, 0))
        low, high = low + half, high + convert(U64, low + half < half)
    lowest, _, highest = _limits(a)
    fits = high == (convert(U64, convert(I64, low) >> 63) if type_.is_signed else 0)
    return Expr(select(fits, convert(type_, low), convert(type_, high) < 0, lowest, highest))


@_on_bools_too()
def div_round_to_zero(a: ExprLike, b: ExprLike) -> Expr:
    a, b = _integers("div_round_to_zero", a, b)
    if not type_of(a).is_signed:
        return a / b
    return a / b + Expr(select((a < 0) & (a % b != 0), select(b < 0, convert(type_of(a), -1), 1), 0))


@_on_bools_too()
def mod_round_to_zero(a: ExprLike, b: ExprLike) -> Expr:
    a, b = _integers("mod_round_to_zero", a, b)
    return Expr(select(b == 0, 0, a - div_round_to_zero(a, b) * b))


def lerp(zero_val: ExprLike, one_val: ExprLike, weight: ExprLike) -> Expr:
    """The weight is a float in [0, 1], or an unsigned integer whose highest value stands for 1."""
    zero, one = literal_as(type_of(one_val), zero_val), literal_as(type_of(zero_val), one_val)
    type_, weight_type = type_of(zero), type_of(weight)
    if type_ != type_of(one):
        raise HalideError(f"lerp needs two values of one type, not {type_.dtype} and {type_of(one).dtype}")
    if weight_type.is_signed:
        raise HalideError(f"the weight of lerp must be a float or an unsigned integer, not {weight_type}")
    if type_.is_float:
        share = convert(type_, weight)
        if not weight_type.is_float:
            share *= 1 / convert(type_, weight_type.highest)
        return zero * (1 - share) + one * share
    if type_.is_bool:
        half = 0.5 if weight_type.is_float else convert(weight_type, weight_type.highest // 2)
        return apply("select", to_expr(weight) > half, one, zero)
    if type_.bits == 64:
        raise HalideError("lerp is not defined on 64-bit integers")
    # Flipping the sign bit maps a signed type onto the unsigned one, in order.
    unsigned = types.Type(Kind.UINT, type_.bits)
    wide, bias = _wide(unsigned), convert(unsigned, -type_.lowest)
    zero, one = (convert(wide, convert(unsigned, value) ^ bias) for value in (zero, one))
    share, whole = convert(wide, _rescaled(weight, unsigned)), convert(wide, unsigned.highest)
    return convert(type_, convert(unsigned, (zero * (whole - share) + one * share + whole / 2) / whole) ^ bias)


def _rescaled(weight: ExprLike, unsigned: types.Type) -> Expr:
    source = type_of(weight)
    if source.is_float:
        return convert(unsigned, convert(F64 if unsigned.bits == 32 else F32, unsigned.highest) * weight)
    if source.bits > unsigned.bits:
        return convert(unsigned, to_expr(weight) / convert(source, source.highest // unsigned.highest))
    return convert(unsigned, weight) * convert(unsigned, unsigned.highest // source.highest)
