"""Ask for memory a little ahead of a loop of vectors that streams through a large buffer.

A CPU's own prefetcher stops at each page, and falls behind while the loop computes.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import cast

from ...engine.direct import base_and_offset, current_rewriter
from ...ir import build
from ...ir.contents import buffers_read, inner_statements, statements
from ...ir.nodes import (
    Allocate,
    Block,
    Expr,
    For,
    ForKind,
    LetStmt,
    Load,
    Node,
    Op,
    Prefetch,
    ProducerConsumer,
    Stmt,
    Store,
)
from ...ir.traversal import fold, free_variables, substitute, transform, walk, with_children
from ...ir.types import I32
from .accesses import is_ramp

_BYTES_AHEAD = 1024
_MOST_ROWS_AHEAD = 8
_LEAST_IN_TILE = 3
_MOST_LETS = 64  # between two loops
_LEAST_BYTES = 32  # in one iteration
_MOST_STREAMS = 4  # of one buffer. More are the rows of a stencil, and all but the last were just read


def prefetch_streams(root: Stmt) -> Stmt:
    loops = [stmt for stmt in statements(root) if isinstance(stmt, For)]
    cached = {stmt.name for stmt in walk(*loops) if isinstance(stmt, Allocate)}

    def with_prefetches(loop: Node) -> Node:
        if not (isinstance(loop, For) and loop.kind is ForKind.SERIAL):
            return loop
        if _may_stream(loop):
            return replace(loop, body=build.block(*_prefetches(loop, cached, _further_along), loop.body))
        return replace(loop, body=_with_later_rows(loop.body, loop, {}, cached))

    return transform(root, with_prefetches)


def _may_stream(loop: For) -> bool:
    """Not one that keeps a tile of sums in registers, which has no slot to spare and reads its inputs again."""
    parts = loop.body.stmts if isinstance(loop.body, Block) else (loop.body,)
    stores = [part for part in parts if isinstance(part, Store)]
    if loop.kind is not ForKind.SERIAL or len(stores) < len(parts):
        return False
    counter = build.variable(loop.name)
    return len(stores) < _LEAST_IN_TILE or any(counter in free_variables(store.index) for store in stores)


def _further_along(first: Expr, size: int, row_bytes: int | None) -> Expr | None:
    return build.add(first, _BYTES_AHEAD // size) if row_bytes is None or row_bytes >= 2 * _BYTES_AHEAD else None


def _with_later_rows(stmt: Stmt, rows: For, lets: Mapping[str, Expr], cached: set[str]) -> Stmt:
    """The short rows of a tile ask for those of a later iteration of the loop around them."""

    def in_later_row(first: Expr, size: int, row_bytes: int | None) -> Expr | None:
        if row_bytes is None or row_bytes >= 2 * _BYTES_AHEAD:
            return None
        first, ahead = substitute(first, lets), min(_MOST_ROWS_AHEAD, 2 * _BYTES_AHEAD // row_bytes)
        later = substitute(first, {rows.name: build.add(build.variable(rows.name), ahead)})
        return None if later is first or buffers_read(first) else later

    match stmt:
        case LetStmt() if len(lets) < _MOST_LETS:
            inner = {**lets, stmt.name: substitute(stmt.value, lets)}
            return replace(stmt, body=_with_later_rows(stmt.body, rows, inner, cached))
        case Block() | ProducerConsumer():
            return with_children(stmt, [_with_later_rows(part, rows, lets, cached) for part in inner_statements(stmt)])
        case For() if _may_stream(stmt):
            return replace(stmt, body=build.block(*_prefetches(stmt, cached, in_later_row), stmt.body))
    return stmt


def _prefetches(loop: For, cached: set[str], place: Callable[[Expr, int, int | None], Expr | None]) -> Iterator[Stmt]:
    """`place` gets a stream's index, and the bytes of one element and of the whole loop."""
    streams: dict[str, dict[Node, Prefetch]] = defaultdict(dict)
    touched: Counter[tuple[str, Node]] = Counter()
    extent = build.constant_of(loop.extent)
    for access in walk(loop.body):
        if not isinstance(access, Load | Store) or access.name in cached or not is_ramp(access.index):
            continue
        first, stride = cast(Op, access.index).args
        element = (access.value if isinstance(access, Store) else access).type.element
        size, step = max(1, element.bits // 8), _step(first, loop)
        span = access.index.type.lanes * int(build.constant_of(stride) or 0)
        if step * size < _LEAST_BYTES or step > 4 * span or buffers_read(first):
            continue
        if ahead := place(first, size, int(extent) * step * size if extent else None):
            found, stream = streams[access.name], transform(first, _without_offset)
            touched[access.name, stream] += span
            mins = found[stream].mins if stream in found else (ahead,)
            found[stream] = Prefetch(
                access.name, (element,), mins, (build.i32(min(step, touched[access.name, stream])),)
            )
    for found in streams.values():
        yield from list(found.values())[-1 if len(found) > _MOST_STREAMS else 0 :]


def _step(index: Expr, loop: For) -> int:
    """How far one iteration moves the index, if that is a constant, and else 0."""
    counter, rewriter = build.variable(loop.name), current_rewriter()

    def in_lanes(node: Node, below: list[Expr]) -> Expr:
        if not any(part.type.is_vector for part in below):
            return cast(Expr, node)
        is_binary = isinstance(node, Op) and node.type == I32 and len(below) == 2
        return rewriter.op(cast(Op, node).op, *below) if is_binary else build.variable("", I32.with_lanes(2))

    two_steps = fold(index, in_lanes, {counter: build.ramp(counter, 1, 2)})
    return int(build.constant_of(cast(Op, two_steps).args[1]) or 0) if is_ramp(two_steps) else 0


def _without_offset(node: Node) -> Node:
    """The taps along one row are one stream."""
    return (isinstance(node, Op) and node.type == I32 and base_and_offset(node)[0]) or node
