"""Accesses of stride n that fill each other's gaps, as a pixel's channels do, become a dense one and shuffles.

The dense access touches just the elements that the strided ones did.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple, cast

from ...engine.direct import current_rewriter, interleaving
from ...engine.queries import Place, find_places
from ...ir import build
from ...ir.contents import buffers_read
from ...ir.nodes import NO_OP, Block, Expr, IfThenElse, Load, Node, Op, Stmt, Store
from ...ir.traversal import children, replace, transform, walk
from ...rules.language import Stage
from .accesses import is_plain_store, is_ramp, map_plain_stores, place_of

if TYPE_CHECKING:
    from ...engine import Engine

_WIDEST_STRIDE = 8
_Places = Mapping[Expr, Place]


class _Strided(NamedTuple):
    """Accesses that differ only in `offset` can join."""

    buffer: str
    stride: int
    lanes: int
    origin: int
    offset: int

    def window(self) -> list[_Strided]:
        return [self._replace(offset=self.offset + phase) for phase in range(self.stride)]


def interleave_accesses(root: Stmt, engine: Engine) -> Stmt:
    firsts = dict.fromkeys(_first(node) for node in walk(root) if isinstance(node, Load | Store) and _stride(node))
    if len(firsts) < 2:
        return root
    places = find_places(engine, list(firsts))
    return map_plain_stores(_with_guards_merged(root), lambda stores: _joined(stores, places))


def _with_guards_merged(root: Stmt) -> Stmt:
    """Unrolled copies of a store may each have the same guard, as in a sliding window's first rows."""

    def guard_of(stmt: Stmt) -> Expr | None:
        if isinstance(stmt, IfThenElse) and stmt.else_case is NO_OP and is_plain_store(stmt.then_case):
            return None if buffers_read(stmt.condition) else stmt.condition
        return None

    def merged(node: Node) -> Node:
        if not isinstance(node, Block):
            return node
        stmts: list[Stmt] = []
        for guard, alike in ((guard, [*group]) for guard, group in groupby(node.stmts, guard_of)):
            stores = (cast(IfThenElse, stmt).then_case for stmt in alike)
            stmts += alike if guard is None else [IfThenElse(guard, build.block(*stores))]
        return build.block(*stmts)

    return transform(root, merged)


def _first(access: Load | Store) -> Expr:
    return cast(Op, access.index).args[0]


def _stride(access: Load | Store) -> int:
    """0 unless every lane takes part, at a small constant stride, from a place that no store can move."""
    if not is_ramp(access.index) or build.constant_of(access.predicate) != 1:
        return 0
    stride = int(build.constant_of(cast(Expr, children(access.index)[1])) or 0)
    return stride if 1 < stride <= _WIDEST_STRIDE and not buffers_read(access.index) else 0


def _described(access: Load | Store, places: _Places) -> _Strided | None:
    if not _stride(access) or _first(access) not in places:
        return None
    return _Strided(access.name, _stride(access), access.index.type.lanes, *places[_first(access)])


def _dense(lowest: Load) -> Load | None:
    """The load that `memory.rules` gives for a whole window of accesses, taken in turn."""
    (first, stride), lanes = cast(Op, lowest.index).args, lowest.type.lanes
    starts = [first, *(build.add(first, phase) for phase in range(1, _stride(lowest)))]
    window = [build.load(lowest.type, lowest.name, build.ramp(start, stride, lanes)) for start in starts]
    found = current_rewriter().at(Stage.MEMORY).rewritten(_interleaved(window))
    return found if isinstance(found, Load) else None


def _interleaved(vectors: Sequence[Expr]) -> Expr:
    return build.shuffle(vectors, interleaving(len(vectors), vectors[0].type.lanes))


def _joined(stores: Sequence[Store], places: _Places) -> list[Store]:
    shuffles = dict(_joined_loads([node for node in walk(*stores) if isinstance(node, Load)], places))
    joined: list[Store] = []
    for store in stores:
        joined.append(replace(store, shuffles))
        stride = _stride(store)
        if stride and (dense := _as_one(joined[-stride:], places)):
            joined[-stride:] = [dense]
    return joined


def _joined_loads(loads: Sequence[Load], places: _Places) -> Iterator[tuple[Load, Expr]]:
    described = {load: key for load in loads if (key := _described(load, places))}
    by_key = {key: load for load, key in described.items()}
    shuffles: dict[_Strided, Expr] = {}
    for key in sorted(by_key):
        if key not in shuffles and all(member in by_key for member in key.window()) and (dense := _dense(by_key[key])):
            for phase, member in enumerate(key.window()):
                shuffles[member] = build.shuffle([dense], range(phase, dense.type.lanes, key.stride))
    return ((load, shuffles[key]) for load, key in described.items() if key in shuffles)


def _as_one(stores: Sequence[Store], places: _Places) -> Store | None:
    by_key = {key: store for store in stores if (key := _described(store, places))}
    if len(by_key) < len(stores) or sorted(by_key) != min(by_key).window():
        return None
    ordered = [by_key[key] for key in sorted(by_key)]
    if any(store.name in buffers_read(store) for store in stores) or not (dense := _dense(place_of(ordered[0]))):
        return None
    return cast(Store, build.store(dense.name, _interleaved([store.value for store in ordered]), dense.index))
