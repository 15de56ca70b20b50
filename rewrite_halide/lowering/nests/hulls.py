"""Hulls whose ends grow by one clamp for each stage of a chain, however many taps each stage has."""

from __future__ import annotations

from collections.abc import Iterable
from typing import cast

from ...engine.direct import Box, base_and_offset, current_rewriter, greatest, least
from ...ir.nodes import Expr, Node, Op
from ...ir.traversal import fold, with_children
from ...ir.types import I32


def merged_hull(*boxes: Box) -> Box:
    """The least box around some boxes. The lines of `clamps.rules` merge the ends that have one limit."""
    return tuple(
        (least(*_merged("min", (low for low, _ in spans))), greatest(*_merged("max", (high for _, high in spans))))
        for spans in zip(*boxes, strict=True)
    )


def normalised(end: Expr) -> Expr:
    """With its sums and hulls in their normal forms, so that equal limits are one term however they were written."""
    rewriter = current_rewriter()

    def combine(node: Node, parts: list[Node]) -> Node:
        node = with_children(node, parts)
        if not (isinstance(node, Op) and node.type == I32):
            return node
        if node.op in ("min", "max"):
            return (least if node.op == "min" else greatest)(*node.args)
        return rewriter.op(node.op, *node.args) if node.op in ("add", "sub", "mul") else node

    return cast(Expr, fold(end, combine, rewriter.remembered.setdefault("normalised ends", {})))


def _merged(name: str, ends: Iterable[Expr]) -> Iterable[Expr]:
    alike: dict[object, Expr] = {}
    for end in dict.fromkeys(ends):
        base, offset = base_and_offset(end)
        is_limited = isinstance(base, Op) and base.op in ("min", "max", "div") and not offset
        key = (base.op, normalised(base.args[1])) if isinstance(base, Op) and is_limited else end
        if key in alike:
            end = normalised(current_rewriter().op(name, normalised(alike[key]), normalised(end)))
        alike[key] = end
    return alike.values()
