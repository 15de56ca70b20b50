"""Evaluate a condition at a few points, so that the e-graph isn't asked to prove what is plainly false."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ...interpreter import evaluate_each
from ...ir import build
from ...ir.buffers import Array
from ...ir.nodes import TRUE, Call, Const, Expr, Load, Variable
from ...ir.traversal import substitute, walk
from ...ir.types import Type

FEW_POINTS, MANY_POINTS = 1024, 1 << 16


@lru_cache(maxsize=256)
def column(position: int, type_: Type, count: int) -> Array:
    """Values of every modest magnitude. At half of the points all variables share one, so they often nearly meet."""
    random, shared = np.random.default_rng(position + 1), np.random.default_rng(0)
    point = np.arange(count)
    bits = np.where(point < count // 2, point % 13, random.integers(0, 17, count))
    values = random.integers(-(1 << bits), 1 << bits, endpoint=True)
    # A long chain of minima is large only where all its variables are.
    values += (point % 8 == 0) * shared.integers(-2 << bits, 2 << bits) * (point < count // 2)
    # And often only where one or two others are small.
    values += (point % 4 == 1) * (point >= count // 2) * (random.random(count) < 0.9) * (point % 8 - 3 << 15)
    return values % 2 == 0 if type_.is_bool else values.astype(type_.dtype)


def possible_truths(condition: Expr, assume: Expr, points: int = FEW_POINTS) -> list[bool]:
    """The truth values that the condition may yet have everywhere."""
    nodes = list(walk(condition, assume))
    if any(isinstance(node, Load | Call) or (isinstance(node, Expr) and node.type.is_vector) for node in nodes):
        return [True, False]
    variables = [node for node in nodes if isinstance(node, Variable)]
    values = {variable.name: column(position, variable.type, points) for position, variable in enumerate(variables)}
    truth, excluded = evaluate_each(condition, values)
    if assume is not TRUE:
        assumed, overflowed = evaluate_each(assume, values)
        excluded = excluded | overflowed | ~assumed
    return [value for value in (True, False) if ((truth == value) | excluded).all()]


def may_be_constant(expr: Expr) -> bool:
    variables = [node for node in walk(expr) if isinstance(node, Variable)]
    ones = {variable.name: Const(variable.type, 1) for variable in variables}
    return True in possible_truths(build.eq(expr, substitute(expr, ones)), TRUE)
