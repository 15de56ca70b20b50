"""A loop that joins a term to the element before, as a running sum does, takes a vector of its terms at a time.

Each lane is joined to the lanes before it, in steps that double, and then to the last result of the vector before.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, cast

from ...engine.direct import minus
from ...ir import build
from ...ir.contents import buffers_read
from ...ir.nodes import Allocate, Call, Expr, For, IfThenElse, Load, Node, Op, Stmt, Store
from ...ir.traversal import children, substitute, transform, walk
from ...ir.types import Kind, Type
from ...schedule.associativity import identity_of
from ...schedule.recurrences import SCANNED, scan_lanes
from .accesses import is_ramp
from .rounds import in_rounds, plain_stores_of
from .widening import widened

if TYPE_CHECKING:
    from ...engine import Engine

_LEAST_ROUNDS = 4
_BLOCK_BITS = 128  # lanes move cheaply within so many
_DENSE_ENOUGH = (1, 2, 3, 4)


def vectorize_scans(root: Stmt, engine: Engine, vector_bits: int) -> Stmt:
    """Only on PoCL's CPU device. Floats keep their order unless fast math is on."""
    return transform(root, partial(_scanned, engine, vector_bits)) if engine.book.device == "cpu" else root


def _scanned(engine: Engine, vector_bits: int, loop: Node) -> Node:
    if not (isinstance(loop, For) and len(plain_stores_of(loop)) == 1):
        return loop
    (store,) = plain_stores_of(loop)
    type_, counter = store.value.type, build.variable(loop.name)
    if type_.is_vector or type_.is_bool or (type_.is_float and not engine.book.fast_math) or buffers_read(store.index):
        return loop
    lanes = scan_lanes(type_, vector_bits)
    is_short = isinstance(extent := build.constant_of(loop.extent), int) and extent < _LEAST_ROUNDS * lanes
    if is_short or lanes < 4 or not (found := _taken_apart(store)):
        return loop
    operator, before, term = found
    if any(isinstance(node, Call) or (isinstance(node, Expr) and node.type.is_vector) for node in walk(term)):
        return loop
    place, terms = (widened(each, loop.name, counter, lanes) for each in (store.index, term))
    if _stride(place) not in (1, -1) or not _is_dense(terms):
        return loop
    if not engine.prove_all([build.eq(before.index, substitute(store.index, {loop.name: minus(counter, 1)}))])[0]:
        return loop
    name, all_lanes = f"{loop.name}.carry", build.ramp(build.i32(0), 1, lanes)
    result = build.op(operator, _prefixes(operator, terms), build.load(term.type, name, all_lanes))

    def one_round(first: Expr) -> Stmt:
        last = build.shuffle([result], [lanes - 1] * lanes)
        stores = build.store(store.name, build.cast(type_, result), place), build.store(name, last, all_lanes)
        return substitute(build.block(*stores), {loop.name: first})

    start = build.store(name, build.cast(term.type, substitute(before, {loop.name: loop.min})), all_lanes)
    body = build.block(start, in_rounds(loop, lanes, one_round))
    return IfThenElse(build.gt(loop.extent, 0), Allocate(name, term.type, (build.i32(lanes),), body))


def _taken_apart(store: Store) -> tuple[str, Load, Expr] | None:
    """The operator, the one load of its own buffer, and all that is joined to that, in a type that may wrap."""
    value, path = store.value, list[tuple[str, Expr]]()
    while isinstance(value, Op) and value.op in (*SCANNED, "sub"):
        reading = [store.name in buffers_read(arg) for arg in value.args]
        if reading != [True, False] and (reading != [False, True] or value.op == "sub"):
            return None
        path.append((value.op, value.args[reading[0]]))
        value = value.args[reading[1]]
    operators = {"add" if name == "sub" else name for name, _ in path}
    if len(operators) != 1 or not isinstance(value, Load) or build.constant_of(value.predicate) != 1:
        return None
    if value.index is store.index or buffers_read(value.index):
        return None
    operator, type_ = operators.pop(), value.type
    type_ = Type(Kind.UINT, type_.bits) if type_.is_index and operator in ("add", "mul") else type_
    term = identity_of(operator, type_)
    for name, operand in path:
        term = build.op(name, term, build.cast(type_, operand))
    return operator, value, term


def _stride(index: Expr) -> int | float | None:
    return build.constant_of(cast(Op, index).args[1]) if is_ramp(index) else None


def _is_dense(terms: Expr) -> bool:
    nodes = walk(terms, below=lambda node: () if isinstance(node, Load) else children(node))
    loads = (node for node in nodes if isinstance(node, Load) and node.type.is_vector)
    return terms.type.is_vector and all(abs(_stride(load.index) or 0) in _DENSE_ENOUGH for load in loads)


def _prefixes(operator: str, vector: Expr) -> Expr:
    lanes, block = vector.type.lanes, _BLOCK_BITS // vector.type.bits
    neutral = build.broadcast(identity_of(operator, vector.type.element), lanes)
    for size in (1 << power for power in range(lanes.bit_length() - 1)):
        if size < block:
            sources = (lane - size if lane % block >= size else lanes + lane for lane in range(lanes))
        else:
            sources = (lane - lane % size - 1 if lane & size else lanes + lane for lane in range(lanes))
        vector = build.op(operator, vector, build.shuffle([vector, neutral], sources))
    return vector
