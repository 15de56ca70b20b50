"""Unrolled loops become copies of their bodies."""

from __future__ import annotations

from ..engine.direct.ends import constant, plus
from ..ir import build
from ..ir.limits import require_size
from ..ir.nodes import For, ForKind, Node, Stmt
from ..ir.traversal import fold, substitute, transform
from .gpu.grid import place


def unroll_loops(stmt: Stmt) -> Stmt:
    def unroll(node: Node) -> Node:
        if not (isinstance(node, For) and node.kind is ForKind.UNROLLED):
            return node
        extent = constant(node.extent)
        assert extent is not None, "an unrolled loop is built with a constant extent"
        size = extent * _nodes_that_vary(node)
        require_size(size, f"unrolled, the loop over {place(node)}", "Unroll fewer iterations")
        return build.block(*(substitute(node.body, {node.name: plus(node.min, i)}) for i in range(extent)))

    return transform(stmt, unroll)


def _nodes_that_vary(loop: For) -> int:
    """The copies share the others."""
    counter, varies = build.variable(loop.name), dict[Node, bool]()
    fold(loop.body, lambda node, below: node is counter or any(below), varies)
    return sum(varies.values())
