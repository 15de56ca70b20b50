"""Puts the sums in indices and loop bounds in the form of `ends.rules`: a base, plus a constant offset.

Known shapes and unrolling leave constants all through them. In this form the taps of a stencil, and the stages of a
chain, are plainly alike, and the e-graph is asked about few of them.
"""

from __future__ import annotations

from dataclasses import replace
from typing import cast

from ...engine.direct import current_rewriter
from ...ir.nodes import Call, Expr, For, Load, Node, Op, Stmt, Store
from ...ir.traversal import fold, transform, with_children
from ...ir.types import I32


def with_offsets_outside(root: Stmt) -> Stmt:
    rewriter = current_rewriter()
    forms: dict[Node, tuple[Node, bool]] = {}

    def form(node: Node, parts: list[tuple[Node, bool]]) -> tuple[Node, bool]:
        """Also says whether it reads data, whose sums may overflow in another order."""
        if isinstance(node, Load | Call):
            return node, True
        new, has_data = with_children(node, [part for part, _ in parts]), any(flag for _, flag in parts)
        if isinstance(new, Op) and new.type == I32 and new.op in ("add", "sub", "mul") and not has_data:
            return rewriter.op(new.op, *new.args), False
        return new, has_data

    def formed(place: Expr) -> Expr:
        return cast(Expr, fold(place, form, forms)[0])

    def change(node: Node) -> Node:
        if isinstance(node, Load | Store):
            return replace(node, index=formed(node.index))
        return replace(node, min=formed(node.min), extent=formed(node.extent)) if isinstance(node, For) else node

    return transform(root, change)
