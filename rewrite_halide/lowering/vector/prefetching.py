"""Ask for memory a little ahead of a loop of vectors that streams through a large buffer.

A CPU's own prefetcher stops at each page, and falls behind while the loop computes. A long row asks for its own later
part, and the short row of a tile for a later row. These are only hints, so no guess here can change a result.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from ...engine.direct import base_and_offset, current_rewriter
from ...ir import build
from ...ir.contents import buffers_read, inner_statements, statements
from ...ir.nodes import Allocate, Expr, For, ForKind, LetStmt, Load, Node, Op, Prefetch, Stmt, Store
from ...ir.traversal import children, fold, free_variables, substitute, transform, unwind, walk, with_children
from ...ir.types import I32
from .accesses import is_ramp, steps_from_ramp
from .rounds import stores_in

_BYTES_AHEAD = 1024
_LONGEST_SHORT_ROW = 4096  # in bytes
_MOST_ROWS_AHEAD, _USUAL_ROWS_AHEAD = 8, 4
_LEAST_BYTES = 32  # in one iteration
_MOST_STREAMS = 4  # of one buffer. More are the rows of a stencil, and all but the last were just read
_LEAST_IN_TILE = 3


def prefetch_streams(root: Stmt) -> Stmt:
    return unwind(_Prefetcher(root).visit(root, None, {}))


class _Prefetcher:
    def __init__(self, root: Stmt) -> None:
        loops = [stmt for stmt in statements(root) if isinstance(stmt, For)]
        self._cached = {stmt.name for stmt in walk(*loops, below=inner_statements) if isinstance(stmt, Allocate)}

    def visit(self, stmt: Stmt, rows: For | None, lets: Mapping[str, Expr]) -> Generator[Any, Stmt, Stmt]:
        """`rows` is the loop that goes from row to row, and `lets` has the names inside it, spelled out."""
        if isinstance(stmt, For) and _may_stream(stmt, stores := stores_in(stmt)):
            return replace(stmt, body=build.block(*self._prefetches(stmt, stores, rows, lets), stmt.body))
        if isinstance(stmt, For) and (build.constant_of(stmt.extent) or _MOST_ROWS_AHEAD) >= _MOST_ROWS_AHEAD:
            rows, lets = stmt if stmt.kind is ForKind.SERIAL else None, {}
        elif isinstance(stmt, LetStmt) and rows and stmt.value.type == I32:
            lets = {**lets, stmt.name: substitute(stmt.value, lets)}
        parts = []
        for part in children(stmt):
            parts.append((yield self.visit(part, rows, lets)) if isinstance(part, Stmt) else part)
        return with_children(stmt, parts)

    def _prefetches(self, loop: For, stores: Sequence[Store], rows: For | None, lets: Mapping[str, Expr]) -> list[Stmt]:
        streams: dict[str, dict[Node, Prefetch]] = defaultdict(dict)
        touched: Counter[tuple[str, Node]] = Counter()
        for access in walk(*stores):
            if not isinstance(access, Load | Store) or access.name in self._cached or not (ramp := _ramp(access.index)):
                continue
            first, stride = ramp
            element = (access.value if isinstance(access, Store) else access).type.element
            size, step, span = max(1, element.bits // 8), _step(first, loop), access.index.type.lanes * stride
            if step * size < _LEAST_BYTES or step > 4 * span or buffers_read(first):
                continue
            found, stream = streams[access.name], transform(first, _without_offset)
            if stream not in found and (distance := _distance(first, size, step, loop, rows, lets)):
                found[stream] = Prefetch(access.name, (element,), (build.add(first, distance),), (build.i32(step),))
            if stream in found:
                touched[access.name, stream] += span
                found[stream] = replace(found[stream], extents=(build.i32(min(step, touched[access.name, stream])),))
        kept = (list(found.values())[-1 if len(found) > _MOST_STREAMS else 0 :] for found in streams.values())
        return [prefetch for each in kept for prefetch in each]


def _may_stream(loop: For, stores: Sequence[Store]) -> bool:
    """Not a loop that keeps a tile of sums in registers, which has no slot to spare and reads its inputs again."""
    counter = build.variable(loop.name)
    return 0 < len(stores) < _LEAST_IN_TILE or any(counter in free_variables(store.index) for store in stores)


def _ramp(index: Expr) -> tuple[Expr, int] | None:
    """The first element and the stride, with no regard to clamps."""
    if is_ramp(index):
        first, stride = cast(Op, index).args
        return first, int(build.constant_of(stride) or 0)
    if not (found := steps_from_ramp(index)):
        return None
    first = found[0].args[0]
    for name, scalar in found[1]:
        first = build.op(name, first, scalar) if name in ("add", "sub") else first
    return first, 1


def _distance(first: Expr, size: int, step: int, loop: For, rows: For | None, lets: Mapping[str, Expr]) -> Expr | None:
    """In elements. It is the same in all iterations of the loop."""
    extent, along = int(build.constant_of(loop.extent) or 0), build.i32(_BYTES_AHEAD // size)
    row_bytes = extent * step * size
    if rows and row_bytes <= _LONGEST_SHORT_ROW and not buffers_read(loop.extent):
        is_tiny = build.le(loop.extent, _BYTES_AHEAD // (_USUAL_ROWS_AHEAD * step * size))
        count = build.select(is_tiny, 4 * _USUAL_ROWS_AHEAD, _USUAL_ROWS_AHEAD)
        if extent > 0:
            count = build.i32(max(1, min(_MOST_ROWS_AHEAD, 2 * _BYTES_AHEAD // row_bytes)))
        here = substitute(substitute(first, {loop.name: build.i32(0)}), lets)
        later = substitute(here, {rows.name: build.add(build.variable(rows.name), count)})
        if later is not here and not buffers_read(here):
            is_short = build.le(loop.extent, _LONGEST_SHORT_ROW // (step * size))
            return build.sub(later, here) if extent else build.select(is_short, build.sub(later, here), along)
    return along if not extent or row_bytes >= 2 * _BYTES_AHEAD else None


def _step(index: Expr, loop: For) -> int:
    """How far most iterations move the index, if that is a constant, and else 0."""
    counter, rewriter = build.variable(loop.name), current_rewriter()

    def in_lanes(node: Node, below: list[Expr]) -> Expr:
        moving = [part for part in below if part.type.is_vector]
        if not moving:
            return cast(Expr, node)
        if not (isinstance(node, Op) and node.type == I32 and len(below) == 2):
            return build.variable("", I32.with_lanes(2))
        return moving[0] if node.op in ("min", "max") else rewriter.op(node.op, *below)

    two_steps = fold(index, in_lanes, {counter: build.ramp(counter, 1, 2)})
    return int(build.constant_of(cast(Op, two_steps).args[1]) or 0) if is_ramp(two_steps) else 0


def _without_offset(node: Node) -> Node:
    """The taps along one row are one stream."""
    return (isinstance(node, Op) and node.type == I32 and base_and_offset(node)[0]) or node
