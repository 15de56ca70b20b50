"""Integer arithmetic that rounds, saturates or widens, and `lerp`, in terms of the IR's operators."""

from __future__ import annotations

from ...ir import types
from ...ir.errors import HalideError
from ...ir.types import F32, F64, Kind
from .casts import saturate
from .expr import Expr, ExprLike, apply, convert, matched, to_expr, type_of
from .functions import literal_as, select


def _wide(type_: types.Type, kind: Kind | None = None) -> types.Type:
    wide = types.Type(kind or type_.kind, 2 * type_.bits)
    if wide not in types.SCALAR_TYPES:
        raise HalideError(f"there is no type twice as wide as {type_.dtype}")
    return wide


def _integers(name: str, a: ExprLike, b: ExprLike) -> tuple[Expr, Expr]:
    a, b = matched(a, b)
    if not type_of(a).is_integer:
        raise HalideError(f"{name} takes integers, not {type_of(a).dtype}")
    return a, b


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


def saturating_add(a: ExprLike, b: ExprLike) -> Expr:
    a, b = _integers("saturating_add", a, b)
    lowest, zero, highest = _limits(a)
    if not type_of(a).is_signed:
        return apply("min", a, highest - b) + b
    return apply("max", apply("min", a, highest - apply("max", b, zero)), lowest - apply("min", b, zero)) + b


def saturating_sub(a: ExprLike, b: ExprLike) -> Expr:
    a, b = _integers("saturating_sub", a, b)
    lowest, zero, highest = _limits(a)
    if not type_of(a).is_signed:
        return apply("max", a, b) - b
    return apply("max", apply("min", a, highest + apply("min", b, zero)), lowest + apply("max", b, zero)) - b


def halving_add(a: ExprLike, b: ExprLike) -> Expr:
    a, b = _integers("halving_add", a, b)
    return (a & b) + ((a ^ b) >> 1)


def rounding_halving_add(a: ExprLike, b: ExprLike) -> Expr:
    a, b = _integers("rounding_halving_add", a, b)
    return (a | b) - ((a ^ b) >> 1)


def halving_sub(a: ExprLike, b: ExprLike) -> Expr:
    a, b = _integers("halving_sub", a, b)
    return (a >> 1) - (b >> 1) - (~a & b & 1)


def rounding_shift_right(a: ExprLike, b: ExprLike) -> Expr:
    """Halves round up."""
    shifted = to_expr(a) >> b
    amount = convert(type_of(shifted), b)
    return shifted + Expr(select(to_expr(b) > 0, (convert(type_of(shifted), a) >> (amount - 1)) & 1, 0))


def rounding_shift_left(a: ExprLike, b: ExprLike) -> Expr:
    """A negative amount shifts right, and rounds. A Python integer stays one, so that it widens nothing."""
    return (
        rounding_shift_right(a, -(b if isinstance(b, int) else to_expr(b))) if type_of(b).is_signed else to_expr(a) << b
    )


def mul_shift_right(a: ExprLike, b: ExprLike, q: ExprLike) -> Expr:
    return saturate(type_of(matched(a, b)[0]), widening_mul(*matched(a, b)) >> q)


def rounding_mul_shift_right(a: ExprLike, b: ExprLike, q: ExprLike) -> Expr:
    return saturate(type_of(matched(a, b)[0]), rounding_shift_right(widening_mul(*matched(a, b)), q))


def div_round_to_zero(a: ExprLike, b: ExprLike) -> Expr:
    a, b = _integers("div_round_to_zero", a, b)
    if not type_of(a).is_signed:
        return a / b
    return a / b + Expr(select((a < 0) & (a % b != 0), select(b < 0, convert(type_of(a), -1), 1), 0))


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
