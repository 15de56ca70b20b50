"""Unrolled loops become copies of their bodies."""

from __future__ import annotations

from ..ir import build
from ..ir.nodes import For, ForKind, Node, Stmt
from ..ir.traversal import substitute, transform
from .ends import constant, plus


def unroll_loops(stmt: Stmt) -> Stmt:
    def unroll(node: Node) -> Node:
        if not (isinstance(node, For) and node.kind is ForKind.UNROLLED):
            return node
        extent = constant(node.extent)
        assert extent is not None, "an unrolled loop is built with a constant extent"
        return build.block(*(substitute(node.body, {node.name: plus(node.min, i)}) for i in range(extent)))

    return transform(stmt, unroll)
