"""Cut very long expressions into layers, so that the time to simplify them is linear in their size.

An analysis takes some iterations for each level of an expression, and a linear form one for each of its terms.
A layer sees a node of a lower layer as a stand-in, of which it knows only the type.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import count, islice
from typing import NamedTuple, cast

from ...ir.nodes import Call, Const, Expr, Node, Op, Stmt, Variable
from ...ir.traversal import N, children, fold, walk, with_children
from ...ir.types import I32


class Extent(NamedTuple):
    height: int
    terms: int  # of an int32 or int64 sum

    def exceeds(self, other: Extent) -> bool:
        return self.height > other.height or self.terms > other.terms


FOR_REWRITING, FOR_PROOFS = Extent(96, 48), Extent(256, 256)
_LEAF = Extent(0, 1)
_TERMS_OF_A_REMAINDER = 4


class Layers:
    """Of some expressions or statements, which hold no let expression.

    A stand-in is a variable if `as_variables`, and otherwise a call, which is taken to read memory.
    """

    def __init__(self, roots: Sequence[Node], most: Extent, *, as_variables: bool) -> None:
        self._most, self._half = most, Extent(most.height // 2, most.terms // 2)
        self._as_variables = as_variables
        self._extents: dict[Node, Extent] = {}
        self._levels: dict[Node, int] = {}
        self._tops: dict[Node, Node] = {}
        self._stand_ins: dict[Node, Expr] = {}
        self._layers: dict[int, list[Node]] = {}
        nodes = list(walk(*roots))
        taken = {node.name for node in nodes if isinstance(node, Variable | Call)}
        self._names = (name for number in count() if (name := f"#{number}") not in taken)
        for node in nodes:
            self._place(node)

    def top(self, root: N) -> N:
        return cast(N, self._tops[root])

    @property
    def lower(self) -> list[Expr]:
        """Each layer is the operands of one call, so that what they share stays shared."""
        return [Call(I32, "", tuple(self.top(cast(Expr, node)) for node in nodes)) for nodes in self._in_order()]

    def joined(self, top: N, lower: Sequence[Expr]) -> N:
        """Put together terms that equal the top and the `lower` layers."""
        done: dict[Node, Node] = {}
        for nodes, layer in zip(self._in_order(), lower, strict=True):
            for node, found in zip(nodes, children(layer), strict=True):
                done[self._stand_ins[node]] = fold(found, with_children, done)
        return cast(N, fold(top, with_children, done))

    def _in_order(self) -> list[list[Node]]:
        return [self._layers[level] for level in sorted(self._layers)]

    def _place(self, node: Node) -> None:
        parts = children(node)
        if isinstance(node, Stmt):
            self._tops[node] = with_children(node, [self._tops[part] for part in parts])
            return
        for level in count(max((self._levels[part] for part in parts), default=0)):
            extent = _extent(node, (_LEAF if self._hides(part, level) else self._extents[part] for part in parts))
            if not extent.exceeds(self._most):
                break
        self._levels[node], self._extents[node], self._tops[node] = level, extent, node
        if level:
            seen = [self._stand_in(part) if self._hides(part, level) else self._tops[part] for part in parts]
            self._tops[node] = with_children(node, seen)

    def _hides(self, part: Node, level: int) -> bool:
        # Every layer gets its own copy of a small expression, such as a load with its index.
        return self._levels[part] < level and (self._levels[part] > 0 or self._extents[part].exceeds(self._half))

    def _stand_in(self, part: Node) -> Expr:
        if part not in self._stand_ins:
            type_, name = cast(Expr, part).type, next(self._names)
            self._stand_ins[part] = Variable(type_, name) if self._as_variables else Call(type_, name, ())
            self._layers.setdefault(self._levels[part], []).append(part)
        return self._stand_ins[part]


def _extent(node: Node, parts: Iterable[Extent]) -> Extent:
    heights, terms = zip(Extent(0, 0), *parts, strict=True)
    operator = node.op if isinstance(node, Op) and node.type.is_index else None
    if operator in ("add", "sub"):
        return Extent(max(heights) + 1, sum(terms))
    if operator == "mod":  # its form is its dividend's, less a quotient, which is slow to add to another
        return Extent(max(heights) + 1, _TERMS_OF_A_REMAINDER)
    return Extent(max(heights) + 1, max(terms) if operator == "mul" or isinstance(node, Const) else 1)


def may_be_long(expr: Expr, most: Extent) -> bool:
    return next(islice(walk(expr), min(most), None), None) is not None
