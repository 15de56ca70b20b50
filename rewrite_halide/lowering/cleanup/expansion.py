"""The last two stages: `emit` rewrites whatever a loop computes, and `define` goes on to the emitter."""

from __future__ import annotations

from typing import cast

from ...engine import Engine
from ...engine.direct import current_rewriter
from ...ir import build
from ...ir.contents import inner_statements
from ...ir.errors import HalideError
from ...ir.nodes import Expr, For, Node, Op, Stmt
from ...ir.traversal import children, fold, walk, with_children
from ...rules.language import Stage, flaw_as_definition
from ...rules.library import builtin_rules
from .conversions import without_idle_saturation


def expand_arithmetic(root: Stmt) -> Stmt:
    """What is outside all loops is left to the host, whose integers are unbounded."""
    rewriter = current_rewriter().at(Stage.EMIT)
    expanded: dict[Node, Node] = {}

    def expand(node: Node, parts: list[Node]) -> Node:
        node = with_children(node, parts)
        if type(node) is not Op:
            return node
        found = build.broadcast(rewriter.rewritten(node), node.type.lanes)
        return without_idle_saturation(found) if type(found) is Op else found

    done: dict[Node, Node] = {}
    for stmt in walk(root, below=lambda stmt: () if isinstance(stmt, For) else inner_statements(stmt)):
        parts = [done.get(part, part) for part in children(stmt)]
        if isinstance(stmt, For):
            parts[-1] = fold(stmt.body, expand, expanded)
        done[stmt] = with_children(stmt, parts)
    return cast(Stmt, done[root])


def added_definitions(engine: Engine) -> tuple[tuple[Op, Expr], ...]:
    sides = []
    for line in engine.book.at(Stage.DEFINE).running:
        for each in () if line in builtin_rules() else line.instances:
            if flaw := flaw_as_definition(each):
                raise HalideError(f"{line.file}:{line.line}: {line.name}: {flaw}")
            sides.append((cast(Op, each.lhs), each.rhs))
    return tuple(sides)
