"""The shape of a value's arithmetic: scalar terms with a variable for each load, shuffle or ramp.

So the copies that unrolling and partitioning have made are one question.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeGuard, cast

from ...ir import build
from ...ir.instructions import on_lanes
from ...ir.nodes import Const, Expr, Load, Node, Op
from ...ir.operators import TAGS
from ...ir.traversal import children, fold, free_variables, walk, with_children


def operands_of(node: Node, enters: Callable[[Load], bool]) -> tuple[Node, ...]:
    """An index keeps its form, by which the backend knows a dense access, unless `enters` says otherwise."""
    if isinstance(node, Load):
        return (node.index,) if enters(node) else ()
    return () if isinstance(node, Op) and node.op == "ramp" else children(node)


class Shape:
    """A value as islands of arithmetic. Without `has_floats`, the arithmetic of floats lies between them too."""

    def __init__(self, value: Expr, enters: Callable[[Load], bool], has_floats: bool) -> None:
        self._has_floats = has_floats
        self._operands: Callable[[Node], tuple[Node, ...]] = lambda node: operands_of(node, enters)
        self._nodes = cast(list[Expr], list(walk(value, below=self._operands)))
        others = (node for node in self._nodes if not self._is_arithmetic(node))
        tops = dict.fromkeys([*(operand for node in others for operand in self._operands(node)), value])
        self._islands = [top for top in tops if self._is_arithmetic(top)]
        self._leaves: dict[Node, Expr] = {}  # by the variables that stand for them
        scalars: dict[Node, Expr] = {}
        for node in walk(*self._islands, below=lambda node: node.args if self._is_arithmetic(node) else ()):
            if self._is_arithmetic(node):
                operands = [scalars[arg] for arg in node.args]
                scalars[node] = operands[0] if node.op in ("broadcast", *TAGS) else on_lanes(node, operands)
            elif isinstance(node, Const):
                scalars[node] = node
            else:
                scalars[node] = build.variable(f"leaf{len(self._leaves)}", cast(Expr, node).type.element)
                self._leaves[scalars[node]] = cast(Expr, node)
        self.exprs = tuple(scalars[island] for island in self._islands)

    def _is_arithmetic(self, node: Node) -> TypeGuard[Op]:
        if not isinstance(node, Op) or node.op == "ramp":
            return False
        return self._has_floats or not (node.args[-1].type.is_float or node.op in ("reinterpret", "strict_float"))

    def filled(self, exprs: Sequence[Expr]) -> Expr:
        """The value, with these in place of its islands."""
        if tuple(exprs) == self.exprs:
            return self._nodes[-1]
        # A leaf of another island may have other lanes, or depend on this one.
        islands: dict[Node, Expr] = {
            island: found if free_variables(found) <= free_variables(given) else given
            for island, given, found in zip(self._islands, self.exprs, exprs, strict=True)
        }
        new: dict[Node, Expr] = {}
        vectors: dict[Node, Expr] = {}

        def vector(node: Node, operands: list[Expr]) -> Expr:
            return new[self._leaves[node]] if node in self._leaves else on_lanes(node, operands)

        for node in self._nodes:
            if node in islands:
                new[node] = build.broadcast(fold(islands[node], vector, vectors), node.type.lanes)
            elif not self._is_arithmetic(node):
                parts = [new[part] for part in self._operands(node)]
                new[node] = with_children(node, [*parts, *children(node)[len(parts) :]])
        return new[self._nodes[-1]]
