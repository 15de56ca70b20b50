"""Reductions over one domain that one Func reads at one point, such as a weighted sum and the sum of its weights.

As the elements of a Tuple they have one loop, so what both need is computed once.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import combinations

from ...ir import build
from ...ir.definitions import Function
from ...ir.nodes import Call, Expr, Node, Op
from ...ir.schedule import FuncSchedule
from ...ir.traversal import substitute, transform, walk
from ..accesses import calls_in, map_function, pure_dimensions
from .terms import may_change


def with_siblings_joined(functions: Sequence[Function], fixed: Collection[str]) -> Sequence[Function]:
    """The `fixed` ones stay as they are."""
    by_name = {function.name: function for function in functions}
    points: dict[str, set[tuple[str, int, tuple[Expr, ...]]]] = defaultdict(set)
    for function in functions:
        for number, stage in enumerate(function.stages):
            for call in calls_in(stage.expressions):
                points[call.name] |= {(function.name, number, call.args)} if call.name != function.name else set()
    families: dict[object, list[tuple[Function, tuple[Expr, ...]]]] = defaultdict(list)
    for function in functions:
        if len(points[function.name]) == 1 and function.name not in fixed and _is_reduction(function):
            ((reader, number, args),) = points[function.name]
            domain = tuple((rvar.min, rvar.extent) for rvar in function.stages[1].domain)
            if len(set(args)) == len(args) and not by_name[reader].recurrence:
                families[reader, number, frozenset(args), domain].append((function, args))
    for family in families.values():
        for (first, point), (second, other_point) in combinations(family, 2):
            order = [other_point.index(arg) for arg in point]
            if joined := _joined(first, second, order):
                moved = (_redirected(each, second, first, order) for each in functions if each is not first)
                later = [joined if each.name == second.name else each for each in moved]
                return with_siblings_joined(later, fixed)
    return functions


def _is_reduction(function: Function) -> bool:
    is_one_update = len(function.stages) == 2 and bool(function.stages[1].domain)
    is_pure = len(pure_dimensions(function)) == len(function.vars)
    return is_one_update and is_pure and may_change(function) and function.schedule == FuncSchedule()


def _joined(first: Function, second: Function, order: Sequence[int]) -> Function | None:
    """None unless they share some work. `order` has the second's dimension for each of the first's."""
    names = [(second.vars[d], var) for d, var in zip(order, first.vars, strict=True)]
    names += [(a.name, b.name) for a, b in zip(second.stages[1].domain, first.stages[1].domain, strict=True)]
    renamed = map_function(second, lambda expr: substitute(expr, {old: build.variable(new) for old, new in names}))
    renamed = _redirected(renamed, second, first, order)
    own, other = first.stages[1], renamed.stages[1]
    common = set(walk(*own.values)).intersection(walk(*other.values))
    is_work = any(type(node) is Op and calls_in([node]) and node.op != "cast" for node in common)
    is_work |= any(type(node) is Call and len(node.args) > len(first.vars) for node in common)
    if own.predicate is not other.predicate or not is_work:
        return None
    stages = zip(first.stages, renamed.stages, strict=True)
    return replace(first, stages=tuple(replace(a, values=(*a.values, *b.values)) for a, b in stages))


def _redirected(function: Function, old: Function, new: Function, order: Sequence[int]) -> Function:
    """One that reads the elements of a Func from the end of another's Tuple."""

    def redirect(node: Node) -> Node:
        if type(node) is not Call or node.name != old.name:
            return node
        args = tuple(node.args[d] for d in order)
        return replace(node, name=new.name, args=args, value_index=len(new.types) + node.value_index)

    return map_function(function, lambda expr: transform(expr, redirect))
