"""A vectorized `atomic()` update of one element keeps a partial result in each lane until its loops end.

The schedule has allowed the update's points in any order, which is all that this needs.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import count
from typing import NamedTuple, cast

from ...ir import build, traversal
from ...ir import nodes as ir
from ...ir.contents import buffers_read, inner_statements, statements
from ...ir.nodes import TRUE, Const, Expr, For, ForKind, Node, Op, Stmt
from ...ir.traversal import children, fold, free_variables, transform, walk, with_children
from ...ir.types import Kind, Type
from ...schedule.associativity import identity_of

# For each operator that may lead to the old value: what joins the lanes, and the operands that it may lie in.
_STEPS = {
    **{name: (name, (0, 1)) for name in ("add", "mul", "min", "max", "bitwise_and", "bitwise_or", "bitwise_xor")},
    "sub": ("add", (0,)),
    "fma": ("add", (2,)),
}


class _Update(NamedTuple):
    """All that a statement does is to join values into one element."""

    element: ir.Load
    operator: str


def split_reductions(root: Stmt) -> Stmt:
    if not any(isinstance(stmt, ir.Atomic) for stmt in statements(root)):
        return root
    updates: dict[Node, _Update | None] = {}
    numbers = count()

    def split(stmt: Stmt) -> Stmt:
        update, lanes = updates[stmt], {cast(Const, loop.extent).value for loop in _vector_loops(stmt)}
        if update is None or len(lanes) != 1:
            return stmt
        return _in_lanes(stmt, update, int(lanes.pop()), f"{update.element.name}.$lanes.{next(numbers)}")

    def visit(node: Node, parts: list[Node]) -> Node:
        """Split the largest statements that are one update."""
        if not isinstance(node, Stmt):
            return node
        updates[node] = _update_of(node, [updates[part] for part in inner_statements(node)])
        pairs = zip(children(node), parts, strict=True)
        return (
            node
            if updates[node]
            else with_children(node, [split(cast(Stmt, a)) if updates.get(a) else b for a, b in pairs])
        )

    result = cast(Stmt, fold(root, visit))
    return split(root) if updates[root] else result


def _vector_loops(stmt: Stmt) -> list[For]:
    return [part for part in statements(stmt) if isinstance(part, For) and part.kind is ForKind.VECTORIZED]


def _update_of(stmt: Stmt, inner: list[_Update | None]) -> _Update | None:
    if isinstance(stmt, ir.Atomic):
        return _update_by(stmt.body) if isinstance(stmt.body, ir.Store) else None
    found = {update for part, update in zip(inner_statements(stmt), inner, strict=True) if part is not ir.NO_OP}
    if not isinstance(stmt, For | ir.LetStmt | ir.IfThenElse | ir.Block) or len(found) != 1:
        return None
    if (update := found.pop()) is None:
        return None
    if isinstance(stmt, For) and stmt.kind is not ForKind.SERIAL:
        is_vector = stmt.kind is ForKind.VECTORIZED and (build.constant_of(stmt.extent) or 0) > 1
        if not is_vector or _vector_loops(stmt.body) or buffers_read(stmt.min):
            return None
    moves = isinstance(stmt, For | ir.LetStmt) and stmt.name in {v.name for v in free_variables(update.element)}
    looks = any(update.element.name in buffers_read(part) for part in children(stmt) if isinstance(part, Expr))
    return None if moves or looks else update


def _update_by(store: ir.Store) -> _Update | None:
    value, operators = store.value, set()
    if store.predicate is not TRUE or buffers_read(store.index) or value.type.is_bool:
        return None
    while isinstance(value, Op) and value.op in _STEPS:
        operator, positions = _STEPS[value.op]
        reading = [position for position, arg in enumerate(value.args) if store.name in buffers_read(arg)]
        if len(reading) != 1 or reading[0] not in positions:
            return None
        operators.add(operator)
        value = value.args[reading[0]]
    if len(operators) == 1 and value is build.load(value.type, store.name, store.index):
        return _Update(cast(ir.Load, value), operators.pop())
    return None


def _in_lanes(stmt: Stmt, update: _Update, lanes: int, name: str) -> Stmt:
    (element, operator), type_ = update, update.element.type
    neutral, all_lanes = identity_of(operator, type_, exactly=True), build.ramp(build.i32(0), 1, lanes)

    def redirected(loop: Node) -> Node:
        if not (isinstance(loop, For) and loop.kind is ForKind.VECTORIZED):
            return loop
        lane = build.sub(build.variable(loop.name), loop.min)
        own = {element: build.load(type_, name, lane)}
        atomics = (node for node in walk(loop.body) if isinstance(node, ir.Atomic))
        stores = {a: build.store(name, traversal.replace(cast(ir.Store, a.body).value, own), lane) for a in atomics}
        return replace(loop, body=traversal.replace(loop.body, stores))

    total = build.variable(f"{name}.total", type_)
    bits = Type(Kind.UINT, type_.bits)
    # If no point passed its guards, the element may not even exist.
    changes = build.ne(build.reinterpret(bits, total), build.reinterpret(bits, neutral))
    join = ir.Atomic(element.name, build.store(element.name, build.op(operator, element, total), element.index))
    finish = ir.LetStmt(total.name, _folded(operator, build.load(type_, name, all_lanes)), ir.IfThenElse(changes, join))
    body = build.block(build.store(name, neutral, all_lanes), transform(stmt, redirected), finish)
    return ir.Allocate(name, type_, (build.i32(lanes),), body)


def _folded(operator: str, vector: Expr) -> Expr:
    """One half is joined to the other until a scalar is left."""
    odd_lanes = []
    while (lanes := vector.type.lanes) > 1:
        odd_lanes += [build.shuffle([vector], [lanes - 1])] * (lanes % 2)
        halves = (build.shuffle([vector], range(start, start + lanes // 2)) for start in (0, lanes // 2))
        vector = build.op(operator, *halves)
    for lane in odd_lanes:
        vector = build.op(operator, vector, lane)
    return vector
