"""OpenCL's built-in functions.

PoCL's library may be compiled for other CPU features than a kernel is. Then not even `min` is inlined, and a wide
vector is passed in a way that the callee does not expect. So on the CPU, whatever is an instruction comes from
clang's own built-ins, and the rest is called on vectors that both sides pass in a register.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...ir.types import F32, U32, U64, Type
from ..emitted import STANDARD_LANES
from .dialect import Body, C, unsigned
from .terms import Precedence, Term

_INSTRUCTIONS = ("sqrt", "floor", "ceil", "trunc", "rint", "fabs", "fma", "popcount", "clz")
_NEAR_ZERO = {"sin": -1 / 6, "cos": -1 / 2, "tan": 1 / 3}  # the second coefficient of each series


def builtin(c: C, function: str, *args: Term) -> Term:
    """A function whose result has its arguments' type."""
    type_ = args[0].type
    if not c.dialect.native:
        return c.call(type_, function, *args)
    if function in _INSTRUCTIONS:
        return _each_lane(c, function, args) if type_.is_vector else _instruction(c, function, args)
    if function in _NEAR_ZERO and type_.element == F32 and type_.is_vector:
        return c.helper(f"mended_{function}", type_, lambda c, a: _mended(c, function, a), *args)
    return _library_call(c, function, args)


def _mended(c: C, function: str, a: Term) -> Term:
    """PoCL 3.0 gets a small lane wrong when another is huge: sin(1e-7) is then 0.0078. A series serves there."""
    series = c.infix(c.infix(c.infix(a, "*", a), "*", _NEAR_ZERO[function]), "+", 1)
    is_small = c.compare(builtin(c, "fabs", a), "<", 2**-6)
    return c.select(
        is_small, series if function == "cos" else c.infix(a, "*", series), _library_call(c, function, (a,))
    )


def _library_call(c: C, function: str, args: Sequence[Term]) -> Term:
    type_ = args[0].type
    if type_.bits * type_.lanes <= 128:
        return c.call(type_, function, *args)
    name = f"library_{function}"
    return within_registers(c, name, type_, type_.bits, lambda c, *a: c.call(a[0].type, function, *a), args)


def within_registers(c: C, name: str, result: Type, bits: int, call: Body, args: Sequence[Term]) -> Term:
    """`call`, which uses the library on lanes of up to `bits`, on as many lanes at a time as that can take."""
    lanes = args[0].type.lanes
    result = result.with_lanes(lanes)

    def halves(c: C, *vectors: Term) -> Term:
        sides = ([_half(c, vector, side) for vector in vectors] for side in ("lo", "hi"))
        return c.vector([within_registers(c, name, result, bits, call, side) for side in sides])

    if bits * lanes > 256 or lanes > STANDARD_LANES:
        return c.helper(name, result, halves, *args)
    return c.helper(name, result, call, *args, without_avx=halves if bits * lanes > 128 else None)


def _half(c: C, vector: Term, side: str) -> Term:
    c.name(half := vector.type.with_lanes(vector.type.lanes // 2))
    return Term(half, f"{{}}.{side}", (vector,), needs=(Precedence.PRIMARY,))


def _instruction(c: C, function: str, args: tuple[Term, ...]) -> Term:
    a = args[0]
    if a.type.is_float:
        return c.call(a.type, f"__builtin_{function}{'f' * (a.type.bits == 32)}", *args)
    word = U64 if a.type.bits == 64 else U32
    bits = c.convert(c.convert(a, unsigned(a.type)), word)
    count = c.call(U32, f"__builtin_{function}{'l' * (word == U64)}", bits)
    if function == "clz":  # which is undefined for zero
        count = c.infix(count, "-", word.bits - a.type.bits)
        count = c.select(c.compare(a, "==", 0), c.constant(U32, a.type.bits), count)
    return c.convert(count, a.type)


def _each_lane(c: C, function: str, args: tuple[Term, ...]) -> Term:
    """LLVM puts the lanes together again."""

    def define(c: C, *vectors: Term) -> Term:
        lanes = range(vectors[0].type.lanes)
        return c.vector([_instruction(c, function, tuple(c.lane(v, lane) for v in vectors)) for lane in lanes])

    return c.helper(function, args[0].type, define, *args)
