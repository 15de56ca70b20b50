"""What a statement or a condition holds."""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

from .nodes import TRUE, Expr, Load, Node, Op, Stmt, Store
from .traversal import children, walk


def inner_statements(node: Node) -> list[Stmt]:
    return [child for child in children(node) if isinstance(child, Stmt)]


def statements(root: Stmt) -> Iterator[Stmt]:
    """Each distinct statement once, after those inside it."""
    return cast(Iterator[Stmt], walk(root, below=inner_statements))


def buffers_written(root: Stmt) -> set[str]:
    return {stmt.name for stmt in statements(root) if isinstance(stmt, Store)}


def buffers_read(root: Node) -> set[str]:
    return {node.name for node in walk(root) if isinstance(node, Load)}


def conjuncts(condition: Expr) -> list[Expr]:
    def below(node: Node) -> tuple[Expr, ...]:
        return node.args if isinstance(node, Op) and node.op == "and" else ()

    return [cast(Expr, part) for part in walk(condition, below=below) if not below(part) and part is not TRUE]
