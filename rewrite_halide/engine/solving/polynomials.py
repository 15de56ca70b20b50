"""Where a polynomial with integer coefficients is not negative. sympy isolates its roots exactly."""

from __future__ import annotations

import operator
from functools import reduce
from itertools import groupby
from math import ceil, floor
from typing import Any

from ...ir import build
from ...ir.nodes import Const, Expr, Op
from ...ir.traversal import walk
from ...ir.types import I32, I64
from .counter_sets import EVERYWHERE, NOWHERE, CounterSet, Gap

_HIGHEST_DEGREE = 16
_RING: dict[str, Any] = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "cast": lambda same: same}


def not_negative(expr: Expr, counter: Expr) -> CounterSet:
    """NOWHERE unless `expr` is a polynomial in the counter alone."""
    nodes = list(walk(expr))
    if not all(_is_polynomial(node, counter) for node in nodes):
        return NOWHERE
    import sympy  # a third of a second, which few programs need

    symbol = sympy.Symbol("x")
    values: dict[Any, Any] = {}
    for node in nodes:
        if isinstance(node, Op):
            values[node] = _RING[node.op](*(values[operand] for operand in node.args))
        else:
            values[node] = sympy.Poly(node.value if isinstance(node, Const) else symbol, symbol, domain="ZZ")
        if values[node].degree() > _HIGHEST_DEGREE:
            return NOWHERE
    polynomial = values[expr]
    roots = [] if polynomial.is_zero else polynomial.intervals(eps=1)
    # The sign stays the same from each of these integers up to the next.
    near_roots = {point for (low, high), _ in roots for point in range(floor(low), ceil(high) + 2)}
    points = [I32.lowest, *sorted(point for point in near_roots if I32.lowest < point <= I32.highest)]
    runs = [(holds, next(run)) for holds, run in groupby(points, lambda point: bool(polynomial.eval(point) >= 0))]
    edges = [None, *(build.const(I64, start) for _, start in runs[1:]), None]
    gaps = [Gap(edges[index], edges[index + 1]) for index, (holds, _) in enumerate(runs) if not holds]
    return reduce(operator.and_, map(CounterSet.without, gaps), EVERYWHERE)


def _is_polynomial(node: object, counter: Expr) -> bool:
    if isinstance(node, Op) and node.op == "cast":
        return node.type == I64 and node.args[0].type == I32
    return node is counter or isinstance(node, Const) or (isinstance(node, Op) and node.op in _RING)
