"""Points that satisfy the loops and conditions around a statement, and the values of expressions there."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import cast

import numpy as np

from ...interpreter import FUNCTIONS, OVERFLOWS, convert
from ...ir.buffers import Array
from ...ir.nodes import Const, Expr, Node, Op, Variable
from ...ir.operators import TAGS
from ...ir.traversal import children, walk
from ...ir.types import I64
from .sampling import column

_POINTS, _COLUMNS = 384, 32
_ON_INTEGERS = (*OVERFLOWS, "mod", "min", "max", "select", "eq", "ne", "lt", "le", "gt", "ge")


def is_open(node: Node) -> bool:
    """Whether the e-graph's analyses see through the node to its operands."""
    return type(node) is Op and node.op not in TAGS


class Samples:
    """A load, a call and a tag are as free as a variable. int32 is computed in int64, where it does not overflow.

    Callers turn NumPy's warnings off.
    """

    def __init__(self) -> None:
        self.is_empty = False  # no point was found, so all values are made up
        self._leaves: dict[Node, Array] = {}
        self._assumed: Collection[Node] = ()  # the leaves that the assumptions mention
        self._values: dict[Node, Array] = {}
        self._firsts: dict[Node, Expr] = {}  # of the loops whose counters have no last value yet
        self._narrower: dict[Expr, Samples] = {}

    def assuming(self, conditions: Sequence[Expr]) -> Samples:
        samples = self
        for condition in conditions:
            if condition not in samples._narrower:
                samples._narrower[condition] = samples._narrowed(condition)
            samples = samples._narrower[condition]
        return samples

    def of(self, expr: Expr) -> Array:
        values = self._values
        if expr not in values:
            for node in walk(expr, below=lambda node: children(node) if node not in values and is_open(node) else ()):
                if node not in values:
                    values[node] = self._computed(cast(Expr, node))
        return values[expr]

    def is_constant(self, expr: Expr) -> bool:
        values = self.of(expr)
        return not values.ndim or (values[0] == values[-1] and bool((values == values[0]).all()))

    def has_constant(self, variable: Variable) -> bool:
        """Whether the assumptions may leave a variable one value only."""
        return variable in self._assumed and self.is_constant(variable)

    def _computed(self, node: Expr) -> Array:
        type_ = I64 if node.type.is_index else node.type
        if isinstance(node, Const):
            return np.asarray(node.value, type_.dtype)
        if not (isinstance(node, Op) and is_open(node)):
            if node not in self._leaves:
                turn, position = divmod(len(self._leaves), _COLUMNS)
                values = column(position, type_, _POINTS)
                self._leaves[node] = np.roll(values, 7 * turn) if turn else values
            return self._leaves[node]
        operands = [self._values[operand] for operand in node.args]
        if node.op in _ON_INTEGERS:
            return np.asarray(FUNCTIONS[node.op](*operands))
        operands = [np.asarray(values, each.type.dtype) for values, each in zip(operands, node.args, strict=True)]
        if node.op == "cast":
            return np.asarray(convert(operands[0], node.type), type_.dtype)
        result = operands[0].view(node.type.dtype) if node.op == "reinterpret" else FUNCTIONS[node.op](*operands)
        return np.asarray(result, type_.dtype)

    def _narrowed(self, condition: Expr) -> Samples:
        new = Samples()
        new.is_empty, new._firsts = self.is_empty, dict(self._firsts)
        new._leaves = {leaf: self._leaves[leaf] for leaf in self._assumed}
        for part, truth in _conjuncts(condition):
            if truth and isinstance(part, Op) and part.args[0].type.is_index:
                new._aim_at(part)
            holds = new.of(part) == truth
            if not holds.any():
                new.is_empty = True
            elif not holds.all():
                kept = np.resize(np.flatnonzero(holds), _POINTS)
                new._leaves, new._values = {leaf: values[kept] for leaf, values in new._leaves.items()}, {}
        new._assumed = list(new._leaves)
        return new

    def _aim_at(self, test: Op) -> None:
        """Draw a loop's counter from its range, which few points would hit by chance."""
        if test.op == "le" and isinstance(counter := test.args[1], Variable):
            first = self.of(test.args[0])
            if counter not in self._leaves:
                self._firsts[counter] = test.args[0]
                self._leaves[counter] = first + np.abs(column(len(self._leaves), I64, _POINTS))
        elif test.op == "lt" and test.args[0] in self._firsts:
            first = self.of(self._firsts.pop(test.args[0]))
            extent = np.maximum(self.of(test.args[1]) - first, 1)
            steps = column(len(self._leaves) + _COLUMNS, I64, _POINTS)  # a small negative one is near the end
            self._leaves[test.args[0]], self._values = first + steps % extent, {}


def _conjuncts(condition: Expr) -> Iterator[tuple[Expr, bool]]:
    """Parts, with the truth value that each must have. Points are sifted by one at a time, so that enough stay."""
    pending, seen = [(condition, True)], set()
    while pending:
        if (item := pending.pop()) in seen:
            continue
        seen.add(item)
        part, truth = item
        if isinstance(part, Op) and part.op in ("not", "and" if truth else "or"):
            pending += [(operand, truth != (part.op == "not")) for operand in reversed(part.args)]
        else:
            yield item
