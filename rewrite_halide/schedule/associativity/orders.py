"""Decides equations that only compare and choose, where NaN matters and so the rules of real numbers cannot.

Such a term sees nothing of its variables but how they are ordered, among themselves and its constants, and which are
NaN. So a few values stand for all.
"""

from __future__ import annotations

import math
from itertools import pairwise
from math import prod

import numpy as np

from ...interpreter import evaluate
from ...ir import build
from ...ir.buffers import Array
from ...ir.nodes import Const, Expr, Node, Op, Variable
from ...ir.operators import TAGS
from ...ir.traversal import transform, walk
from ...ir.types import Type

_CHOICES = frozenset(["select", "min", "max", "eq", "ne", "lt", "le", "gt", "ge", "and", "or", "not", "is_nan"])
_CHOICES |= {"strict_float", *TAGS}
_MOST_POINTS = 1 << 21


def with_nan_tests(expr: Expr) -> Expr:
    """`x != x` as `is_nan(x)`, which no rule of real numbers takes away."""

    def spelled(node: Node) -> Node:
        if isinstance(node, Op) and node.op in ("eq", "ne") and node.args[0].type.is_float and len({*node.args}) == 1:
            test = build.op("is_nan", node.args[0])
            return test if node.op == "ne" else build.not_(test)
        return node

    return transform(expr, spelled)


def tests_for_nan(*exprs: Expr) -> bool:
    return any(isinstance(node, Op) and node.op == "is_nan" for node in walk(*exprs))


def only_chooses(*exprs: Expr) -> bool:
    return all(isinstance(n, Const | Variable) or (isinstance(n, Op) and n.op in _CHOICES) for n in walk(*exprs))


def are_equal(left: Expr, right: Expr) -> bool:
    """Everywhere, with all NaNs alike and both zeros alike. False also if it cannot tell."""
    if not only_chooses(left, right):
        return False
    nodes = list(walk(left, right))
    variables = [node for node in nodes if isinstance(node, Variable)]
    samples = [_representatives(variable.type, nodes) for variable in variables]
    if prod(map(len, samples)) > _MOST_POINTS:
        return False
    values = dict(zip((variable.name for variable in variables), np.meshgrid(*samples, sparse=True), strict=True))
    a, b = evaluate(left, values), evaluate(right, values)
    return bool(((a == b) | ((a != a) & (b != b))).all())


def _representatives(type_: Type, nodes: list[Node]) -> Array:
    """The constants and extremes of a type, and between each two of them room for all its variables."""
    count = sum(isinstance(node, Variable) and node.type == type_ for node in nodes)
    constants = {n.value for n in nodes if isinstance(n, Const) and n.type == type_ and not math.isnan(n.value)}
    extremes = (-math.inf, math.inf) if type_.is_float else (type_.lowest, type_.highest)
    marks = sorted(constants.union(extremes))
    values = [*marks, *[math.nan] * type_.is_float]
    for value, end in pairwise(marks):
        for _ in range(count):
            value = np.nextafter(value, end, dtype=type_.dtype).item() if type_.is_float else min(value + 1, end)
            values.append(value)
    return np.unique(np.array(values, type_.dtype))
