"""Extracted terms to IR."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...extract import Choice, ENode
from ...extract.graph import chosen_classes
from ...ir import build
from ...ir.nodes import NO_OP, Call, CallKind, Expr, Node, Op
from ...ir.traversal import children, with_children
from .schema import TYPES, WITH_FIELDS, constant_of
from .terms import Terms


def decode(choice: Choice, roots: Sequence[int], terms: Terms) -> list[Node]:
    """A vector whose lanes all turned out equal comes back as a scalar."""
    fields = list(terms.fields)
    built: dict[int, Any] = {}
    for eclass in chosen_classes(choice, roots):
        node = choice[eclass]
        built[eclass] = _rebuild(node, [built[child] for child in node.children], fields)
    return [built[root] for root in roots]


def _rebuild(node: ENode, operands: list[Any], fields: list[Node]) -> Node:
    table, type_name, number = node.data
    match table:
        case "Skip":
            return NO_OP
        case "Const":
            return constant_of(TYPES[type_name], number)
        case "Named":
            return Call(TYPES[type_name], node.op, tuple(operands), CallKind.INTRINSIC)
    if table in WITH_FIELDS:
        return _refill(fields[number], operands)
    if node.op in ("cast", "reinterpret"):
        return Op(TYPES[type_name].with_lanes(operands[0].type.lanes), node.op, tuple(operands))
    return build.op(node.op, *operands)


def _refill(shell: Node, operands: list[Any]) -> Node:
    parts = [
        build.broadcast(operand, placeholder.type.lanes) if isinstance(placeholder, Expr) else operand
        for placeholder, operand in zip(children(shell), operands, strict=True)
    ]
    return with_children(shell, parts)
