"""Extracted terms to IR."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

from ...extract import Choice, ENode
from ...extract.graph import chosen_classes
from ...ir import build
from ...ir.nodes import NO_OP, Call, CallKind, Node, Op
from ...ir.traversal import with_children
from .schema import TYPES, WITH_FIELDS, constant_of
from .terms import Terms
from .vectors import Slice, interleaving, picks_in


def decode(choice: Choice, roots: Sequence[int], terms: Terms) -> list[Node]:
    fields = list(terms.fields)
    built: dict[int, Any] = {}
    for eclass in chosen_classes(choice, roots):
        node = choice[eclass]
        built[eclass] = rebuilt(node, [built[child] for child in node.children], fields)
    return [built[root] for root in roots]


def rebuilt(node: ENode, operands: list[Any], fields: list[Any]) -> Node:
    """An e-node on these operands. `fields` are those of its `Terms`."""
    table, type_name, number = node.data
    match table:
        case "Skip":
            return NO_OP
        case "Const":
            return constant_of(TYPES[type_name], number)
        case "Load":
            return build.load(TYPES[type_name], fields[number].name, *operands)
        case "Broadcast" | "Ramp" if number == 1:
            return cast(Node, operands[0])
        case "Broadcast":
            return build.broadcast(operands[0], number)
        case "Ramp":
            return build.ramp(operands[0], operands[1], number)
        case "Slice":
            return build.shuffle(operands, Slice.from_number(number).picks)
        case "Interleave":
            return build.shuffle(operands, interleaving(len(operands), operands[0].type.lanes))
        case "Shuffle":
            return build.shuffle(operands, picks_in(number))
    if table in WITH_FIELDS:
        return cast(Node, with_children(fields[number], operands))
    type_ = TYPES[type_name].with_lanes(operands[0].type.lanes if operands else 1)
    if table == "Named":
        return Call(type_, node.op, tuple(operands), CallKind.INTRINSIC)
    return Op(type_, node.op, tuple(operands))
