"""The variables of the terms in one e-graph, and what is known of them."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from math import prod

from ...ir import build
from ...ir.nodes import Expr, Node, Reduce, Variable
from ...ir.traversal import fold, substitute, transform
from .coordinates import linear, reads

Variables = frozenset[Variable]
_NONE = Variables()


class Scope:
    """A *counter* is a variable of a loop or of a reduction. Any other has one value in a run.

    Each reduction's variable has one range, wherever it is bound. A subclass says what else is known.
    """

    has_loops = True  # False for a lone expression, which has no neighbours and no bounds on its reads

    def __init__(self) -> None:
        self.sizes: dict[Variable, float] = {}  # the values that each counter usually takes
        self.ranges: dict[Variable, tuple[Expr, Expr]] = {}  # the min and the extent, of those of reductions
        self._counters: dict[Node, Variables] = {}
        self._binders: dict[Node, Variables] = {}
        self._reads: dict[Node, bool] = {}

    def holds(self, condition: Expr) -> bool:
        """Whether a guard is true for all values of the counters."""
        raise NotImplementedError

    def holds_in_range(self, condition: Expr) -> bool:
        """Whether it is true while the reductions' variables keep to their ranges."""
        return False

    def reach(self, coordinate: Expr) -> tuple[float, float]:
        """Its usual ends, over the ranges of the reductions' variables and any values of the other counters."""
        raise NotImplementedError

    def fits(self, term: Expr, variables: Collection[Variable] = ()) -> bool:
        """Whether an int32 or int64 term can't overflow, over some variables' ranges and any values of the rest."""
        raise NotImplementedError

    def usual(self, extent: Expr) -> float:
        raise NotImplementedError

    def spread(self, atom: Expr) -> float:
        """How many integers lie from the least to the greatest usual value of a coordinate that is not a sum."""
        raise NotImplementedError

    def binder(self, start: Expr, extent: Expr) -> Variable:
        """A variable for a reduction, which no other has. No user's name holds a dot."""
        variable = build.variable(f"r.{len(self.ranges)}")
        self.declare(variable, start, extent)
        return variable

    def counter(self, name: str) -> Variable:
        """A variable for a new Func's loop."""
        self.sizes.setdefault(variable := build.variable(name), 1)
        return variable

    def declare(self, variable: Variable, start: Expr, extent: Expr) -> None:
        self.ranges[variable], self.sizes[variable] = (start, extent), max(self.usual(extent), 0)

    def reduction(self, like: Reduce, body: Expr) -> Reduce:
        """One of another body, with a variable that no other has."""
        variable = self.binder(like.min, like.extent)
        renamed = substitute(body, {like.name: variable})
        return build.reduction(like.op, variable.name, like.min, like.extent, renamed)

    def renamed(self, term: Expr) -> Expr:
        """With variables for its reductions that no other term has."""
        return transform(term, lambda node: self.reduction(node, node.body) if type(node) is Reduce else node)

    def counters(self, term: Node) -> Variables:
        """Those that are free in a term."""
        if term in self._counters:
            return self._counters[term]

        def combine(node: Node, below: list[Variables]) -> Variables:
            if type(node) is Variable:
                return frozenset([node]) if node in self.sizes else _NONE
            if type(node) is Reduce:
                below[-1] -= {build.variable(node.name)}
            return _NONE.union(*below)

        return fold(term, combine, self._counters)

    def binders(self, term: Node) -> Variables:
        """The variables of the reductions in a term."""

        def combine(node: Node, below: list[Variables]) -> Variables:
            return _NONE.union(*below, [build.variable(node.name)] if type(node) is Reduce else ())

        return self._binders[term] if term in self._binders else fold(term, combine, self._binders)

    def reads(self, term: Node) -> bool:
        return reads(term, self._reads)

    def points(self, coordinates: Iterable[Expr]) -> float:
        """How many the box around some coordinates usually has."""

        def size(atom: Expr) -> float:
            if type(atom) is Variable:
                return self.sizes.get(atom, 1)
            return self.spread(atom) if self.counters(atom) else 1

        forms = (linear(each).multiples.items() for each in coordinates)
        return prod(1 + sum(abs(count) * max(size(atom) - 1, 0) for atom, count in form) for form in forms)
