"""Gives a run the bounds that egglog cannot compute, which are those that involve floats. `seeds.egg` reads them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import cast

from ...ir.nodes import TRUE, Call, Const, Expr, Node, Op
from ...ir.traversal import fold
from ...ir.types import I64
from ..direct import Bounds, Interval, Rewriter, limits_of, rewriting_with
from ..encoding import Terms, pattern_of


def seed(terms: Terms, rewriter: Rewriter) -> None:
    """Mark the terms with what the direct matcher's `bounds` lines say of them."""
    twins: dict[Node, Expr] = {}
    readers: dict[tuple[Expr, ...], Bounds] = {}

    def twin(node: Node, parts: list[Expr]) -> Expr:
        """One lane of a term, in which each leaf may have any value of its type."""
        element = cast(Expr, node).type.element
        if isinstance(node, Op) and node.op != "ramp":
            return parts[0] if node.op == "broadcast" else Op(element, node.op, tuple(parts))
        return node if isinstance(node, Const) else Call(element, str(len(twins)), ())

    with rewriting_with(rewriter):
        for scope, numbers in terms.members:
            for node, number in numbers.items():
                if isinstance(node, Op) and (node.type.is_float or node.args[-1].type.is_float):
                    if scope.assumptions not in readers:
                        limits = [limit for each in scope.assumptions for limit in limits_of(fold(each, twin, twins))]
                        readers[scope.assumptions] = Bounds({}, limits)
                    for label, value in _marks(node, readers[scope.assumptions].of(fold(node, twin, twins))):
                        terms.mark(label, number, value)


def _marks(node: Expr, interval: Interval) -> Iterator[tuple[str, int]]:
    ends: Mapping[int, Const] = {s: end for s, end in enumerate((interval.min, interval.max)) if isinstance(end, Const)}
    for side, end in ends.items():
        if node.type.is_bool and end.value != side:
            yield "truth", int(end.value)
        elif node.type.is_integer:
            yield ("at least", "at most")[side], int(end.value)
        elif node.type.is_float and not math.isnan(end.value):
            size = pattern_of(end) & I64.highest
            yield ("low key", "high key")[side], -size if end.value < 0 else size
    if node.type.is_float and interval.is_number is TRUE:
        yield "number", 0
