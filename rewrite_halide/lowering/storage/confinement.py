"""Keeps each access inside its buffer, even in a program that overflows.

Bounds and rules both assume that no index overflows. Where that rests on the arguments alone, the host checks it,
as its own integers don't overflow. That the worst data would overflow is no reason to refuse all data, and a hash
overflows on purpose, so those coordinates are clamped to their buffers instead.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import cast

from ...engine.direct import Box, constant, extent_of, hull, minus, plus
from ...ir import build
from ...ir.nodes import Call, Const, Expr, Node, Op, Variable
from ...ir.traversal import children, walk
from ...ir.types import Type
from ...schedule.accesses import untagged
from ..nests import Drift, LoopTree, Production, Stage, compared_integers
from .allocation import Footprints
from .checks import box_text, within

_SUMS = ("add", "sub")
_SMALL = 1 << 24  # data up to this size may be an offset, and refuses only coordinates that near the end of int32


class Confinement:
    def __init__(self, tree: LoopTree, footprints: Footprints, drift: Drift) -> None:
        self._tree, self._bounds, self._drift = tree, footprints.overall.under(), drift
        self._reads_data: dict[Node, bool] = {}
        self._checked: set[Node] = set()
        self._may_overflow: dict[Node, bool] = {}
        self._untagged: dict[Node, Node] = {}
        self._misled = cache(self._misled_terms)
        for production in tree.productions:
            self._require_no_overflow(production)

    def confined(self, coordinate: Expr, low: Expr, extent: Expr, stage: Stage, target: Production | None) -> Expr:
        """The coordinate of an access to a Func's storage, or else to an image, with a clamp if it needs one."""
        plain = untagged(coordinate, self._untagged)
        is_loose = self._overflows(plain) or self._drift.affects(plain) or self._overflows(low)
        # A pure Func's tiles are clamped as a whole, but an update can store anywhere.
        is_loose |= bool(target and target.stages[1:] and self._drift.affects(low))
        if not (is_loose or (self._misled(stage) and not self._misled(stage).isdisjoint(_leaves(plain)))):
            return coordinate
        zero = self._tree.host.secret_zero()  # or the rules would show the clamp to be idle
        return build.add(build.clamp(minus(coordinate, low), zero, plus(minus(extent, 1), zero)), low)

    def _misled_terms(self, stage: Stage) -> set[Node]:
        """Those of which a predicate may say something untrue."""
        sides = compared_integers(untagged(stage.definition.predicate))
        unsure = (side for side in sides if self._overflows(side) or self._drift.affects(side))
        return set(_leaves(*sides)) if any(unsure) else set()

    def _require_no_overflow(self, production: Production) -> None:
        boxes: dict[Type, list[Box]] = defaultdict(list)
        for term in self._checkable(_coordinates(production)):
            interval = self._bounds.of(term)
            if interval.min and interval.max:
                boxes[term.type].append(((interval.min, interval.max),))
                self._checked.add(term)
            elif all(each.min and each.max for each in map(self._bounds.of, cast(Op, term).args)):
                self._tree.host.misses_overflow = True
        host = self._tree.host
        for type_, parts in boxes.items():
            box = host.named_box(hull(*parts), production.name, ["arithmetic"])
            problem = f"the coordinates of {production.function.name} overflow {type_}: their arithmetic spans "
            representable = ((Const(type_, type_.lowest), Const(type_, type_.highest)),)
            host.require(within(box, representable), problem, *box_text(box))

    def _checkable(self, terms: Iterable[Expr]) -> Iterator[Expr]:
        """The arithmetic that the terms' bounds rest on, as far as the host can check it. Each is given once."""

        def operands(node: Node) -> Sequence[Node]:
            if isinstance(node, Op) and node.op in ("mod", "bitwise_and"):
                return node.args[1:] if node.op == "mod" else ()
            return self._bounds.operands(node)

        reads_data = self._reads_data
        for node in walk(*terms, below=lambda node: () if node in reads_data else operands(node)):
            if node not in reads_data:
                parts = operands(node)
                reads_data[node] = isinstance(node, Call) or any(reads_data[part] for part in parts)
                is_offset = _is_sum(node) and all(self._is_small(part) for part in parts if reads_data[part])
                if _can_overflow(node) and (is_offset or not reads_data[node]):
                    yield cast(Expr, node)

    def _is_small(self, node: Node) -> bool:
        ends = self._bounds.of(cast(Expr, node)).constants
        return node in self._checked or (ends is not None and max(map(abs, ends)) <= _SMALL)

    def _overflows(self, term: Expr) -> bool:
        """Whether some part of it may, even once the checks have passed."""

        def operands(node: Node) -> Sequence[Node]:
            if isinstance(node, Op) and node.op == "mod":  # whose range is the same if a sum wraps
                summands = walk(node.args[0], below=lambda p: self._bounds.operands(p) if _is_sum(p) else ())
                return [*(part for part in summands if not _is_sum(part)), node.args[1]]
            return self._bounds.operands(node)

        found = self._may_overflow
        for node in walk(term, below=lambda node: () if node in found else operands(node)):
            if node not in found:
                is_unchecked = _can_overflow(node) and node not in self._checked
                found[node] = any(found[part] for part in operands(node)) or (
                    is_unchecked and not self._bounds.of(cast(Expr, node)).constants
                )
        return found[term]


def _is_sum(node: Node) -> bool:
    return isinstance(node, Op) and node.op in _SUMS and node.type.is_index


def _can_overflow(node: Node) -> bool:
    if not (isinstance(node, Op) and node.type.is_index):
        return False
    return node.op in (*_SUMS, "mul") or (node.op == "div" and constant(node.args[1]) in (None, -1))


def _leaves(*terms: Expr) -> Iterator[Node]:
    parts = walk(*terms, below=lambda node: () if isinstance(node, Call) else children(node))
    return (part for part in parts if isinstance(part, Call | Variable))


def _coordinates(production: Production) -> Iterator[Expr]:
    yield from production.mins
    for stage in production.stages:
        yield from (arg for access in stage.accesses for arg in access.args)
        yield from compared_integers(untagged(stage.definition.predicate))
        yield from map(untagged, stage.nest.coordinates.values())
        yield from stage.nest.reaches
        for loop in stage.nest.loops:
            yield from (extent_of(loop.span), plus(loop.span[1], 1))
