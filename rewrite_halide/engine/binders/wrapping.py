"""Which int32 and int64 terms may be computed on wrapping integers, and which must have their exact values.

A law regroups a sum, so a part of the new sum may overflow although the whole does not. That is harmless while the part
reaches the whole through `+`, `-` and `*` alone, since those are then computed on unsigned integers.
"""

from __future__ import annotations

from collections.abc import Collection

from ...ir import build
from ...ir.nodes import Expr, Node, Op, Reduce, Variable
from ...ir.operators import TAGS
from ...ir.types import I32
from .coordinates import linear
from .graph import Graph
from .scope import Scope


def is_ring(node: Node) -> bool:
    """Whether the low bits of its value depend only on those of its operands."""
    if type(node) is Op and node.op == "cast":
        return node.type.is_integer and node.args[0].type.is_integer and node.type.bits <= node.args[0].type.bits
    return isinstance(node, Op | Reduce) and node.op in ("add", "sub", "mul", "select", *TAGS)


def is_coordinate(term: Expr, scope: Scope) -> bool:
    """Whether it is a counter with an offset, or a sum of a few, such as the host checks when it infers bounds."""
    if term.type is not I32 or scope.reads(term) or not scope.counters(term):
        return False
    multiples = linear(term).multiples
    return all(type(atom) is Variable and abs(count) == 1 for atom, count in multiples.items())


class Exactness:
    def __init__(self, graph: Graph, computed: Collection[Expr], is_portable: bool) -> None:
        """A term that `is_portable` may be moved to other points, so its free variables have no ranges."""
        self._graph, self._computed, self._is_portable = graph, computed, is_portable
        self._known: dict[Expr, bool] = {}

    def allows(self, node: Op | Reduce) -> bool:
        """Whether a node has its value, or the low bits of it, however its operands are computed."""
        if is_ring(node) or node in self._computed:
            return True
        if isinstance(node, Op):
            return all(map(self.of, node.args))
        return self.of(node.body) or self._fits(node.body, build.variable(node.name))

    def of(self, term: Expr) -> bool:
        """Whether the value of a class fits its type."""
        term = self._graph.find(term)
        if not term.type.is_index or not isinstance(term, Op | Reduce):
            return True
        if term not in self._known:
            self._known[term] = False
            members = self._graph.members(term)
            self._known[term] = any(map(self._is_exact, members)) or self._fits(term, None)
        return self._known[term]

    def _is_exact(self, member: Expr) -> bool:
        if member in self._computed or not isinstance(member, Op | Reduce) or is_coordinate(member, self._graph.scope):
            return True
        return (member.op == "cast" or not is_ring(member)) and self.allows(member)

    def _fits(self, term: Expr, variable: Variable | None) -> bool:
        scope, term = self._graph.scope, self._graph.find(term)
        return scope.fits(term, scope.counters(term) & {variable} if self._is_portable else scope.counters(term))
