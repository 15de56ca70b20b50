"""Terms for the ends of integer intervals.

The lines of `ends.rules` keep an end as a base plus a constant offset, so that the ends of a stencil's taps, and of a
whole chain of stencils, stay one term each. Every other relation between ends is left for the e-graph to find.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial, reduce
from typing import cast

from ...ir import build
from ...ir.nodes import Const, Expr, Node, Op, Variable
from ...ir.traversal import substitute, transform, walk
from .rewriting import current_rewriter

Span = tuple[Expr, Expr]  # the least and the greatest coordinate
Box = tuple[Span, ...]


def constant(end: Expr | None) -> int | None:
    return int(end.value) if isinstance(end, Const) else None


def _is_offset(end: Expr) -> bool:
    return type(end) is Op and end.op in ("add", "sub") and (type(end.args[1]) is Const or type(end.args[0]) is Const)


def _rewritten(end: Expr) -> Expr:
    """An end may be a part of a user's coordinate, which no line has seen."""
    if not _is_offset(end):
        return end
    rewriter, written, offsets = current_rewriter(), end, []
    if (known := rewriter.remembered.get(("end", end))) is not None:
        return cast(Expr, known)
    while _is_offset(end):
        offsets.append(end := cast(Op, end))
        end = end.args[type(end.args[0]) is Const]
    for offset in reversed(offsets):
        first, second = offset.args
        end = rewriter.op(offset.op, *((first, end) if type(first) is Const else (end, second)))
    rewriter.remembered["end", written] = rewriter.remembered["end", end] = end
    return end


def base_and_offset(end: Expr) -> tuple[Expr | None, int]:
    end = _rewritten(end)
    if type(end) is Op and end.op == "add" and type(step := end.args[1]) is Const:
        return end.args[0], int(step.value)
    return (None, int(end.value)) if type(end) is Const else (end, 0)


def applied(name: str, a: Expr, b: Expr | int) -> Expr:
    return current_rewriter().op(name, _rewritten(a), build.const(a.type, b) if isinstance(b, int) else _rewritten(b))


plus, minus, times, quotient, at_most = (partial(applied, name) for name in ("add", "sub", "mul", "div", "le"))


def extreme(name: str, *ends: Expr) -> Expr:
    """A min or a max. The ends form a set, with one for each base, so that a hull of hulls repeats nothing."""
    remembered, key = current_rewriter().remembered, ("extreme", name, ends)
    if (known := remembered.get(key)) is not None:
        return cast(Expr, known)

    def distinct(candidates: Iterable[Expr]) -> list[Expr]:
        best: dict[Expr | None, Expr] = {}
        for end in candidates:
            other = best.setdefault(base := base_and_offset(end)[0], end)
            best[base] = end if other is end else applied(name, other, end)
        return list(best.values())

    def parts(node: Node) -> Sequence[Expr]:
        return node.args if isinstance(node, Op) and node.op == name else ()

    found = distinct(ends)
    if found[1:]:
        found = distinct(cast(Expr, end) for end in walk(*found, below=parts) if not parts(end))
    known = remembered[key] = reduce(lambda a, b: Op(a.type, name, (a, b)), found)
    return known


least, greatest = partial(extreme, "min"), partial(extreme, "max")


def moved_to(end: Expr, variable: Variable, value: Expr) -> Expr:
    """With another value for a variable, and again a base plus an offset."""

    def rejoined(node: Node) -> Node:
        is_linear = isinstance(node, Op) and node.op in ("add", "sub", "mul") and node.type.is_index
        return applied(node.op, *node.args) if isinstance(node, Op) and is_linear else node

    return transform(substitute(end, {variable.name: value}), rejoined)


def extent_of(span: Span) -> Expr:
    return plus(minus(span[1], span[0]), 1)


def span_of(start: Expr, extent: Expr) -> Span:
    return _rewritten(start), minus(plus(start, extent), 1)


def hull(*boxes: Box) -> Box:
    """The least box around some boxes."""
    return tuple(
        (least(*[low for low, _ in spans]), greatest(*[high for _, high in spans]))
        for spans in zip(*boxes, strict=True)
    )
