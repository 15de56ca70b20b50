"""Values as strings of bits."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from ...ir import types
from ...ir.errors import HalideError
from ...ir.types import Kind
from .casts import reinterpret
from .expr import Expr, ExprLike, Type, convert, ir_type, to_expr, type_of, user_type


def _unsigned(bits: int) -> types.Type:
    return types.Type(Kind.UINT, max(bits, 8))


def _bits_of(value: ExprLike, width: int) -> Expr:
    """As an unsigned integer of at least that width, with zeros in front."""
    own = _unsigned(type_of(value).bits)
    bits = reinterpret(user_type(own), value) if type_of(value).is_float else convert(own, value)
    return convert(_unsigned(max(own.bits, width)), bits)


def _from_bits(type_: types.Type, bits: Expr) -> Expr:
    low = convert(_unsigned(type_.bits), bits)
    return reinterpret(user_type(type_), low) if type_.is_float else convert(type_, low)


def extract_bits(type: Type, e: ExprLike, lsb: ExprLike) -> Expr:
    """The bits of `e` from number `lsb` upwards, as a value of the type. Those that `e` lacks are zeros."""
    return _from_bits(ir_type(type), _bits_of(e, ir_type(type).bits) >> to_expr(lsb))


def concat_bits(values: Sequence[ExprLike]) -> Expr:
    """One value of a wider type of the same kind. The first is the least significant."""
    found = set(map(type_of, values))
    if len(found) != 1:
        raise HalideError("concat_bits needs one or more values, all of one type")
    (narrow,) = found
    wide = types.Type(Kind.UINT if narrow.is_bool and values[1:] else narrow.kind, narrow.bits * len(values))
    if wide not in types.SCALAR_TYPES:
        raise HalideError(f"concat_bits: there is no type as wide as {len(values)} values of {narrow.dtype}")
    parts = (_bits_of(value, wide.bits) << (narrow.bits * place) for place, value in enumerate(values))
    return _from_bits(wide, reduce(lambda low, high: low | high, parts))
