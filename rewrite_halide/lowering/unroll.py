"""Unrolled loops become copies of their bodies. A copy that its guards rule out is never made."""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

from ..engine.direct import Bounds, Span, constant, hull, plus, span_of
from ..ir import build
from ..ir.contents import inner_statements, statements
from ..ir.limits import require_size
from ..ir.nodes import NO_OP, Call, Expr, For, ForKind, IfThenElse, Load, Node, Stmt
from ..ir.traversal import children, fold, replace, substitute, walk, with_children
from .gpu import place


def unroll_loops(stmt: Stmt) -> Stmt:
    ranges: dict[Expr, Span] = {}
    for loop in statements(stmt):
        if isinstance(loop, For):
            counter, span = build.variable(loop.name), span_of(loop.min, loop.extent)
            (ranges[counter],) = hull((span,), (ranges.get(counter, span),))  # loops may share a name
    return _unrolled(stmt, ranges)


def _unrolled(stmt: Stmt, ranges: dict[Expr, Span]) -> Stmt:
    """From the outside in, so that a guard on two counters knows the outer one when it rules on the inner."""
    outside = walk(stmt, below=lambda node: () if _is_unrolled(node) else inner_statements(node))
    loops = [loop for loop in outside if isinstance(loop, For) and _is_unrolled(loop)]
    return replace(stmt, {loop: build.block(*_copies(loop, ranges)) for loop in loops}) if loops else stmt


def _is_unrolled(node: Node) -> bool:
    return isinstance(node, For) and node.kind is ForKind.UNROLLED


def _copies(loop: For, ranges: dict[Expr, Span]) -> Iterator[Stmt]:
    extent, counter = constant(loop.extent), build.variable(loop.name)
    assert extent is not None, "an unrolled loop is built with a constant extent"
    varies = dict[Node, bool]()
    fold(loop.body, lambda node, below: node is counter or any(below), varies)
    guards = [s for s in statements(loop.body) if isinstance(s, IfThenElse) and varies[s.condition]]
    guards = [s for s in guards if not any(isinstance(node, Load | Call) for node in walk(s.condition))]
    pending, size = [range(extent)] if extent else [], 0
    while pending:
        steps = pending.pop()
        within = ranges | {counter: (plus(loop.min, steps[0]), plus(loop.min, steps[-1]))} if guards else ranges
        bounds = Bounds(within)
        body = _without(loop.body, {guard for guard in guards if constant(bounds.of(guard.condition).max) == 0})
        if body is not NO_OP and steps[1:]:
            pending += [steps[len(steps) // 2 :], steps[: len(steps) // 2]]
        elif body is not NO_OP:
            copy = _unrolled(substitute(body, {loop.name: plus(loop.min, steps[0])}), within)
            size += sum(node not in varies for node in walk(copy, below=lambda n: () if n in varies else children(n)))
            require_size(size, f"unrolled, the loop over {place(loop)}", "Unroll fewer iterations")
            yield copy


def _without(body: Stmt, failing: set[IfThenElse]) -> Stmt:
    """Less what some guards guard, and less what then holds nothing."""
    kept: dict[Node, Node] = {}
    for stmt in statements(body) if failing else ():
        inside = [kept[part] for part in inner_statements(stmt)]
        if stmt in failing:
            kept[stmt] = inside[-1]
        elif inside and all(part is NO_OP for part in inside):
            kept[stmt] = NO_OP
        else:
            kept[stmt] = with_children(stmt, [kept.get(part, part) for part in children(stmt)])
    return cast(Stmt, kept.get(body, body))
