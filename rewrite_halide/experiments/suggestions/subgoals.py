"""The equalities among the parts of a condition that sampling supports. Any of them may be what the rules lack."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, cast

import numpy as np

from ...check.samples import sample
from ...interpreter import evaluate_each
from ...ir import build
from ...ir.buffers import Array
from ...ir.nodes import Const, Expr, Node, Op, Variable
from ...ir.traversal import fold, free_variables, walk
from ...rules.language import is_constant_wildcard

Points = dict[str, Array]
POINTS = 30_000


class Equality(NamedTuple):
    lhs: Expr
    rhs: Expr


def size_of(expr: Expr) -> int:
    def count(node: Node, below: list[int]) -> int:
        return 1 + sum(below)

    return fold(expr, count)


def parts_of(*exprs: Expr) -> list[Expr]:
    return cast(list[Expr], list(walk(*exprs)))


def points_for(exprs: Sequence[Expr], hints: Iterable[Const] = (), *, has_wildcards: bool = False) -> Points:
    """Index values stay modest, so that few overflow. Constant wildcards are small, so that they often relate."""
    random, parts = np.random.default_rng(0), parts_of(*exprs)
    values = [int(each.value) for each in (*parts, *hints) if isinstance(each, Const) and each.type.is_integer]
    largest = min(max(map(abs, [*values, 4])), 1 << 28)
    scale = random.choice([3, 12, 60, 2 * largest, min(8 * largest * largest, 1 << 30)], POINTS)
    points = {}
    for variable in (part for part in parts if isinstance(part, Variable)):
        type_ = variable.type
        if has_wildcards and is_constant_wildcard(variable):
            usual = random.integers(-6 * type_.is_signed, 13, POINTS)
        else:
            usual = random.integers(-scale, scale, endpoint=True)
        near = np.array([type_.wrap(value + step) for value in [*values, 0] for step in (-1, 0, 1)], type_.dtype)
        special = random.choice(near, POINTS) if type_.is_index else sample(type_, POINTS, random, values)
        is_usual = random.random(POINTS) < (0.85 if type_.is_index else 0.4 * (not type_.is_bool))
        points[variable.name] = np.where(is_usual, usual.astype(type_.dtype), special)
    return points


def values_at(expr: Expr, points: Points, count: int) -> tuple[Array, Array]:
    """The values, and where they overflow."""
    values, overflows = evaluate_each(expr, points)
    return np.broadcast_to(values, count), np.broadcast_to(overflows, count)


def equalities(conditions: Sequence[Expr], assumption: Expr) -> list[Equality]:
    """Of forms of one condition, smallest first. A part equals a constant, or the smallest part with its values."""
    points = points_for([*conditions, assumption])
    counts, _ = values_at(assumption, points, POINTS)
    for expr in (*conditions, assumption):
        counts = counts & ~values_at(expr, points, POINTS)[1]
    alike: dict[tuple[object, bytes], list[Expr]] = defaultdict(list)
    for part in sorted(parts_of(*conditions), key=size_of) if counts.any() else ():
        values = values_at(part, points, POINTS)[0][counts]
        group = alike[part.type, values.tobytes()]
        if not group and not isinstance(part, Const) and (values == values[0]).all():
            group.append(build.const(part.type, values[0].item()))
        group.append(part)
    found = []
    for group in alike.values():
        for index, lhs in enumerate(group):
            others = (*group[:index], *group[index + 1 :])
            rhs = next((each for each in others if free_variables(each) <= free_variables(lhs)), None)
            if isinstance(lhs, Op) and rhs and lhs not in parts_of(rhs):
                found.append(Equality(lhs, rhs))
    return sorted(found, key=lambda each: (max(map(size_of, each)), size_of(each.rhs)))
