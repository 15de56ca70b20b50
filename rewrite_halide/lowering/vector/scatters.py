"""A loop that stores where its data say, as a histogram does, works out those places and its values in vectors.

The stores then follow lane by lane, in their order.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from ...ir import build
from ...ir.contents import buffers_read, buffers_written
from ...ir.nodes import Call, Expr, For, LetStmt, Load, Node, Op, Selected, Stmt
from ...ir.traversal import children, fold, inline_lets, replace, substitute, transform, walk
from .accesses import is_ramp
from .rounds import in_rounds, plain_stores_of
from .widening import widened

if TYPE_CHECKING:
    from ...engine import Engine

_LANES = 8
_EXTRACTION = 2  # the operators that it takes to get a lane out of a vector
_DENSE_ENOUGH = (1, 2, 3, 4)
_MOST_STORES = 32


def vectorize_scatters(root: Stmt, engine: Engine) -> Stmt:
    """Only on PoCL's CPU device."""
    return transform(root, _staged) if engine.book.device == "cpu" else root


def _staged(loop: Node) -> Node:
    if not isinstance(loop, For):
        return loop
    stores = plain_stores_of(loop)
    if len(stores) > _MOST_STORES or (build.constant_of(loop.extent) or _LANES) < _LANES:
        return loop
    if not any(buffers_read(store.index) for store in stores if not store.index.type.is_vector):
        return loop
    if any(isinstance(node, Call) or (isinstance(node, Expr) and node.type.is_vector) for node in walk(loop.body)):
        return loop
    body = inline_lets(build.block(*stores))
    saved = {value: _operators_saved(value, loop) for value in _independent_values(body, loop)}
    values = [value for value, count in saved.items() if count >= _EXTRACTION]

    def one_round(first: Expr) -> Stmt:
        vectors = {
            value: build.variable(f"{loop.name}.lanes{n}", value.type.with_lanes(_LANES))
            for n, value in enumerate(values)
        }
        copies = (
            substitute(
                replace(body, {value: build.shuffle([vector], [lane]) for value, vector in vectors.items()}),
                {loop.name: build.add(first, lane)},
            )
            for lane in range(_LANES)
        )
        result = build.block(*copies)
        for value, vector in vectors.items():
            result = LetStmt(vector.name, widened(value, loop.name, first, _LANES), result)
        return result

    return in_rounds(loop, _LANES, one_round) if max(saved.values(), default=0) >= 2 * _EXTRACTION else loop


def _independent_values(body: Stmt, loop: For) -> list[Expr]:
    """The largest terms that come from this iteration's data, and from nothing that the loop stores."""
    counter, written = build.variable(loop.name), buffers_written(body)
    varies, has_data, waits = dict[Node, bool](), dict[Node, bool](), dict[Node, bool]()
    fold(body, lambda node, below: node is counter or any(below), varies)
    fold(body, lambda node, below: any(below) or (isinstance(node, Load) and varies[node]), has_data)
    fold(body, lambda node, below: any(below) or (isinstance(node, Load) and node.name in written), waits)

    def is_whole(node: Node) -> bool:
        is_offset = isinstance(node, Op) and node.op in ("add", "sub") and not all(varies[arg] for arg in node.args)
        return isinstance(node, Expr) and not waits[node] and not (is_offset and node.type.is_index)

    tops = walk(body, below=lambda node: () if is_whole(node) else children(node))
    return [cast(Expr, top) for top in tops if is_whole(top) and has_data[top] and not isinstance(top, Load)]


def _operators_saved(value: Expr, loop: For) -> int:
    """None are, if its vector would gather."""
    vector = widened(value, loop.name, build.variable(loop.name), _LANES)
    terms = walk(vector, below=lambda node: () if isinstance(node, Load) else children(node))
    nodes = [node for node in cast(Iterator[Expr], terms) if node.type.is_vector]
    indices = (node.index for node in nodes if isinstance(node, Load))
    strides = (is_ramp(index) and build.constant_of(cast(Op, index).args[1]) for index in indices)
    if vector.type.is_bool or not all(stride in _DENSE_ENOUGH for stride in strides):
        return 0
    return sum(isinstance(node, Selected) or (isinstance(node, Op) and node.op != "broadcast") for node in nodes)
