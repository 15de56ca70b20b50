"""Conversions between types."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...ir import build, types
from .expr import Expr, ExprLike, Type, apply, convert, ir_type, node_of, to_expr, type_of, wrap


def cast(type: Type, value: ExprLike) -> Expr:
    return convert(ir_type(type), value)


def reinterpret(type: Type, value: ExprLike) -> Expr:
    return wrap(build.reinterpret(ir_type(type), node_of(value)), to_expr(value)._uses)


def saturate(type_: types.Type, value: ExprLike) -> Expr:
    source = type_of(value)
    if type_.is_bool:
        return to_expr(value) >= 1
    if source.is_integer and type_.is_integer:  # a cast from a float saturates by itself
        if source.highest > type_.highest:
            value = apply("min", value, convert(source, type_.highest))
        if source.lowest < type_.lowest:
            value = apply("max", value, convert(source, type_.lowest))
    return convert(type_, value)


def saturating_cast(type: Type, value: ExprLike) -> Expr:
    return saturate(ir_type(type), value)


def _concise(type_: types.Type) -> Callable[[ExprLike], Expr]:
    def cast_to(value: ExprLike) -> Expr:
        # The one way to write a float64 constant: any other float literal is a float32.
        if type_.is_float and isinstance(value, float | np.floating):
            return wrap(build.const(type_, float(value)))
        return convert(type_, value)

    cast_to.__name__ = cast_to.__qualname__ = type_.short_name
    return cast_to


def _concise_saturating(type_: types.Type) -> Callable[[ExprLike], Expr]:
    def saturate_to(value: ExprLike) -> Expr:
        return saturate(type_, value)

    saturate_to.__name__ = saturate_to.__qualname__ = f"{type_.short_name}_sat"
    return saturate_to


i8, i16, i32, i64, u8, u16, u32, u64 = map(_concise, types.INTEGER_TYPES)
f32, f64 = map(_concise, types.FLOAT_TYPES)
i8_sat, i16_sat, i32_sat, i64_sat, u8_sat, u16_sat, u32_sat, u64_sat = map(_concise_saturating, types.INTEGER_TYPES)
