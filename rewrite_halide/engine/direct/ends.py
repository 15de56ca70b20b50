"""Terms for the ends of integer intervals.

An end is kept as a base plus a constant offset, so that the ends of a stencil's taps, and of a whole chain of
stencils, stay one term each. Every other relation between ends is left for the e-graph to find.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import cast

from ...ir import build
from ...ir.nodes import FALSE, TRUE, Const, Expr, Node, Op, Variable
from ...ir.traversal import substitute, transform, walk
from ...ir.types import Type

Span = tuple[Expr, Expr]  # the least and the greatest coordinate
Box = tuple[Span, ...]


def constant(end: Expr | None) -> int | None:
    return int(end.value) if isinstance(end, Const) else None


def fits(type_: Type, value: int) -> bool:
    return type_.lowest <= value <= type_.highest


def base_and_offset(end: Expr) -> tuple[Expr | None, int]:
    offset = 0
    while isinstance(end, Op) and end.op in ("add", "sub"):
        (left, right), is_sum = end.args, end.op == "add"
        if (step := constant(right)) is not None:
            end, offset = left, offset + (step if is_sum else -step)
        elif is_sum and (step := constant(left)) is not None:
            end, offset = right, offset + step
        else:
            break
    return (None, offset + int(end.value)) if isinstance(end, Const) else (end, offset)


def _joined(type_: Type, base: Expr | None, offset: int) -> Expr | None:
    """None if the offset is not a value of the type. The caller then spells out its sum, for the host to refuse."""
    if not fits(type_, offset):
        return None
    if base is None:
        return Const(type_, offset)
    if offset < 0 and fits(type_, -offset):
        return build.sub(base, -offset)
    return build.add(base, offset) if offset else base


def _term(value: Expr | int, beside: Expr) -> Expr:
    return value if isinstance(value, Expr) else build.const(beside.type, value)


def plus(a: Expr, b: Expr | int) -> Expr:
    (p, i), (q, j) = base_and_offset(a), base_and_offset(_term(b, a))
    return _joined(a.type, build.add(p, q) if p and q else p or q, i + j) or build.add(a, b)


def minus(a: Expr, b: Expr | int) -> Expr:
    (p, i), (q, j) = base_and_offset(a), base_and_offset(_term(b, a))
    base = None if p is q else p if q is None else build.sub(p or 0, q)
    return _joined(a.type, base, i - j) or build.sub(a, b)


def times(a: Expr, b: Expr) -> Expr:
    scaled, factor = (b, constant(a)) if isinstance(a, Const) else (a, constant(b))
    if factor is None:
        return build.mul(a, b)
    base, offset = base_and_offset(scaled)
    product = None if base is None or factor == 0 else base if factor == 1 else build.mul(base, factor)
    return _joined(a.type, product, offset * factor) or build.mul(a, b)


def quotient(a: Expr, b: Expr) -> Expr:
    numerator, divisor = constant(a), constant(b)
    if numerator is not None and divisor is not None and divisor > 0:
        return Const(a.type, numerator // divisor)
    return a if divisor == 1 else build.div(a, b)


def at_most(a: Expr, b: Expr) -> Expr:
    (p, i), (q, j) = base_and_offset(a), base_and_offset(b)
    return build.le(a, b) if p is not q else TRUE if i <= j else FALSE


def _extreme(ends: Iterable[Expr], name: str, pick: Callable[[int, int], int]) -> Expr:
    """The ends form a set, with one for each base, so that a hull of hulls repeats nothing."""

    def distinct(candidates: Iterable[Expr]) -> list[Expr]:
        best: dict[Expr | None, tuple[int, Expr]] = {}
        for end in candidates:
            base, offset = base_and_offset(end)
            if base not in best or pick(offset, best[base][0]) != best[base][0]:
                best[base] = offset, end
        return [end for _, end in best.values()]

    def parts(node: Node) -> Sequence[Expr]:
        return node.args if isinstance(node, Op) and node.op == name else ()

    found = distinct(ends)
    if found[1:]:
        found = distinct(cast(Expr, end) for end in walk(*found, below=parts) if not parts(end))
    return reduce(lambda a, b: build.op(name, a, b), found)


def least(*ends: Expr) -> Expr:
    return _extreme(ends, "min", min)


def greatest(*ends: Expr) -> Expr:
    return _extreme(ends, "max", max)


def moved_to(end: Expr, variable: Variable, value: Expr) -> Expr:
    """With another value for a variable, and again a base plus an offset."""
    rebuild = {"add": plus, "sub": minus, "mul": times}

    def rejoined(node: Node) -> Node:
        is_linear = isinstance(node, Op) and node.op in rebuild and node.type.is_index
        return rebuild[node.op](*node.args) if isinstance(node, Op) and is_linear else node

    return transform(substitute(end, {variable.name: value}), rejoined)


def extent_of(span: Span) -> Expr:
    return plus(minus(span[1], span[0]), 1)


def span_of(start: Expr, extent: Expr) -> Span:
    return plus(start, 0), minus(plus(start, extent), 1)


def hull(*boxes: Box) -> Box:
    """The least box around some boxes."""
    return tuple(
        (least(*[low for low, _ in spans]), greatest(*[high for _, high in spans]))
        for spans in zip(*boxes, strict=True)
    )
