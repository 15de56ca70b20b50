"""The mean that `instructions.rules` offers PoCL, whose `rhadd` is slow. LLVM finds x86's only for a lone mean."""

from __future__ import annotations

from ...ir.types import U8, U16, Kind, Type
from .dialect import C
from .terms import Term, Writer, c_type

TEXT, TYPES = "rounded_mean(x, y)", (U8, U16)
_MACROS = {128: "__SSE2__", 256: "__AVX2__"}


def rounded_mean(c: C, a: Term, b: Term) -> Term:
    type_, bits = a.type, a.type.bits * a.type.lanes
    if not c.dialect.native:
        return c.call(type_, "rhadd", a, b)
    if bits > max(_MACROS):
        half = type_.lanes // 2

        def halves(c: C, a: Term, b: Term) -> Term:
            return c.joined([rounded_mean(c, c.slice(a, at, half), c.slice(b, at, half)) for at in (0, half)])

        return c.helper("rounded_mean", type_, halves, a, b)
    if bits < min(_MACROS):
        return c.helper("rounded_mean", type_, _widened, a, b)
    if (name := f"rounded_mean_{c_type(type_)}") not in c.definitions:
        element, letter = ("char", "b") if type_.bits == 8 else ("short", "w")
        operands = "__builtin_astype(a, whole), __builtin_astype(b, whole)"
        plain = Writer()
        plain.line(f"return {plain.spell(_widened(c, Term(type_, 'a'), Term(type_, 'b')))[0]};")
        lines = [
            f"#ifdef {_MACROS[bits]}",
            f"    typedef {element} whole __attribute__((vector_size({bits // 8})));",
            f"    return __builtin_astype(__builtin_ia32_pavg{letter}{bits}({operands}), {c.name(type_)});",
            "#else",
            *plain.lines,
            "#endif",
        ]
        c.define(name, type_, [type_, type_], lines)
    return c.call(type_, name, a, b)


def _widened(c: C, a: Term, b: Term) -> Term:
    wide = Type(Kind.UINT, 2 * a.type.bits)
    total = c.infix(c.infix(c.convert(a, wide), "+", c.convert(b, wide)), "+", 1)
    return c.convert(c.infix(total, ">>", 1), a.type)
