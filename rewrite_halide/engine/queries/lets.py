"""Put a program in the shape that the encoder needs: shared values for lets, and no shadowed names."""

from __future__ import annotations

from collections.abc import Collection, Generator, Mapping
from dataclasses import replace
from itertools import count
from typing import Any, cast

from ...ir import build
from ...ir.nodes import Expr, For, LetStmt, Node, Stmt
from ...ir.traversal import N, children, free_variables, inline_lets, unwind, with_children
from ..encoding import reads_memory


def expose_lets(root: N, opaque: Collection[str] = ()) -> N:
    """Inline every let but those in `opaque` and the let statements that read memory, which a store may change."""
    Call = Generator[Any, Any, Node]

    def visit(node: Node, values: Mapping[str, Expr], taken: frozenset[str]) -> Call:
        if isinstance(node, Expr):
            return inline_lets(node, values)
        parts: list[Node] = []
        for child in children(node):
            if isinstance(child, Stmt) and isinstance(node, LetStmt | For):
                return cast(Node, (yield bind(with_children(node, [*parts, child]), values, taken)))
            parts.append((yield visit(child, values, taken)))
        return with_children(node, parts)

    def bind(node: LetStmt | For, values: Mapping[str, Expr], taken: frozenset[str]) -> Call:
        if isinstance(node, LetStmt) and node.name not in opaque and not reads_memory(node.value):
            return cast(Node, (yield visit(node.body, {**values, node.name: node.value}, taken)))
        names = (f"{node.name}.{copy}" if copy else node.name for copy in count())
        name = next(name for name in names if name not in taken)
        renamed = build.variable(name, node.value.type) if isinstance(node, LetStmt) else build.variable(name)
        body = yield visit(node.body, {**values, node.name: renamed}, taken | {name})
        return replace(node, name=name, body=body)

    exposed: N = unwind(visit(root, {}, frozenset(variable.name for variable in free_variables(root))))  # type: ignore[assignment]
    return exposed
