"""Regrouped int32 and int64 arithmetic, on unsigned integers wherever bounds don't show that it fits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from ...engine.binders import is_coordinate, linear
from ...ir import build
from ...ir.nodes import Const, Expr, Node, Op, Variable
from ...ir.traversal import children, walk, with_children
from ...ir.types import I32, Kind, Type
from .knowledge import Knowledge


def low_bits(term: Expr) -> Expr:
    unsigned = Type(Kind.UINT, term.type.bits)
    if type(term) is Const:
        return Const(unsigned, unsigned.wrap(int(term.value)))
    return term.args[0] if is_wrapped(term) and isinstance(term, Op) else build.cast(unsigned, term)


def is_wrapped(term: Node) -> bool:
    is_cast = type(term) is Op and term.op == "cast" and term.type.is_index
    return is_cast and cast(Op, term).args[0].type == Type(Kind.UINT, cast(Op, term).type.bits)


def without_overflow(term: Expr, scope: Knowledge) -> Expr:
    def is_address(part: Expr) -> bool:
        is_sum = part.type is I32 and not scope.reads(part)
        return is_sum and all(type(atom) is Variable for atom in linear(part).multiples)

    def operands(node: Node) -> Sequence[Node]:
        """Coordinates and their comparisons stay as they are, since bounds are inferred from them."""
        return node.args if type(node) is Op and not (node.type.is_bool and all(map(is_address, node.args))) else ()

    done: dict[Node, Expr] = {}
    for node in cast("list[Expr]", list(walk(term, below=operands))):
        new = [done[part] for part in children(node)] if operands(node) else []
        done[node] = with_children(node, new) if new else node
        is_arithmetic = type(node) is Op and node.op in ("add", "sub", "mul") and node.type.is_index
        if (
            is_arithmetic
            and not is_coordinate(node, scope)
            and (any(map(is_wrapped, new)) or not scope.fits(done[node]))
        ):
            done[node] = build.cast(node.type, build.op(cast(Op, node).op, *map(low_bits, new)))
    return done[term]
