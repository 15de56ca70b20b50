"""Ask for memory a little ahead of a loop of vectors that streams through a large buffer.

A CPU's own prefetcher stops at each page, and falls behind while the loop computes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import cast

from ...ir import build
from ...ir.contents import buffers_read, statements
from ...ir.nodes import Allocate, Block, Const, Expr, For, ForKind, Load, Node, Op, Prefetch, Stmt, Store
from ...ir.traversal import children, fold, transform, walk
from .accesses import is_ramp

_BYTES_AHEAD = 1024
_LEAST_BYTES = 32  # in one iteration
_MOST_STREAMS = 4  # of one buffer. More are the rows of a stencil, and all but the last were just read


def prefetch_streams(root: Stmt) -> Stmt:
    loops = [stmt for stmt in statements(root) if isinstance(stmt, For)]
    cached = {stmt.name for stmt in walk(*loops) if isinstance(stmt, Allocate)}

    def with_prefetches(loop: Node) -> Node:
        if not (isinstance(loop, For) and loop.kind is ForKind.SERIAL):
            return loop
        stores = loop.body.stmts if isinstance(loop.body, Block) else (loop.body,)
        if not all(isinstance(store, Store) for store in stores):
            return loop
        return replace(loop, body=build.block(*_prefetches(loop, cached), loop.body))

    return transform(root, with_prefetches)


def _prefetches(loop: For, cached: set[str]) -> Iterator[Stmt]:
    streams: dict[str, dict[Node, Stmt]] = defaultdict(dict)
    for access in walk(loop.body):
        if not isinstance(access, Load | Store) or access.name in cached or not is_ramp(access.index):
            continue
        first, stride = cast(Op, access.index).args
        element = (access.value if isinstance(access, Store) else access).type.element
        size, step = max(1, element.bits // 8), _step(first, loop)
        is_long = (build.constant_of(loop.extent) or _BYTES_AHEAD) * step * size >= 2 * _BYTES_AHEAD
        is_stream = step <= 4 * access.index.type.lanes * (build.constant_of(stride) or 0)
        if step * size >= _LEAST_BYTES and is_long and is_stream and not buffers_read(first):
            ahead = build.add(first, _BYTES_AHEAD // size)
            prefetch = Prefetch(access.name, (element,), (ahead,), (build.i32(step),))
            streams[access.name].setdefault(transform(first, _without_offset), prefetch)
    for found in streams.values():
        yield from list(found.values())[-1 if len(found) > _MOST_STREAMS else 0 :]


def _step(index: Expr, loop: For) -> int:
    """How far one iteration moves the index, if that is a constant, and else 0."""

    def slope(node: Node, below: list[int | None]) -> int | None:
        if node is build.variable(loop.name):
            return 1
        if all(part == 0 for part in below):
            return 0
        if not isinstance(node, Op) or None in below:
            return None
        left, right = cast(int, below[0]), cast(int, below[-1])
        if node.op == "mul" and isinstance(node.args[1], Const):
            return left * int(node.args[1].value)
        return {"add": left + right, "sub": left - right}.get(node.op)

    return fold(index, slope) or 0


def _without_offset(node: Node) -> Node:
    """The taps along one row are one stream."""
    is_offset = isinstance(node, Op) and node.op in ("add", "sub") and isinstance(node.args[1], Const)
    return children(node)[0] if is_offset else node
