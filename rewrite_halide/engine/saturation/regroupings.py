"""Finds the rules that only regroup an int32 or int64 sum. The linear forms know all that those can say."""

from __future__ import annotations

from functools import lru_cache
from typing import cast

import numpy as np

from ...interpreter import evaluate_each
from ...ir.nodes import Const, Expr, Node, Op, Variable
from ...ir.traversal import fold, free_variables, walk, with_children
from ...rules.language import Instance, is_fold
from ..encoding import is_constant

_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_POINTS, _REACH = 256, 6


@lru_cache(maxsize=8192)
def only_regroups(instance: Instance) -> bool:
    """Whether it builds a new sum, or a comparison of sums, that equals what it matched. A false rule does not."""
    lhs, rhs, guard = instance.lhs, instance.rhs, instance.guard
    if not (_is_linear(lhs, True) and _is_linear(rhs, True) and is_constant(guard)):
        return False
    if is_constant(rhs) or rhs in set(walk(lhs)):
        return False
    random = np.random.default_rng(0)
    wildcards = sorted(free_variables(lhs), key=lambda each: each.name)
    point = {each.name: random.integers(-_REACH, _REACH + 1, _POINTS).astype(each.type.dtype) for each in wildcards}
    left, right, holds = (evaluate_each(_unfolded(part), point)[0] for part in (lhs, rhs, guard))
    return bool(((left == right) | ~holds).all())


def _is_linear(term: Expr, may_compare: bool = False) -> bool:
    if isinstance(term, Variable | Const) or is_constant(term):
        return term.type.is_index
    if not isinstance(term, Op):
        return False
    is_scaling = term.op == "mul" and any(map(is_constant, term.args))
    is_allowed = is_scaling or term.op in ("add", "sub") or (may_compare and term.op in _COMPARISONS)
    return is_allowed and all(map(_is_linear, term.args))


def _unfolded(expr: Expr) -> Expr:
    def rebuilt(node: Node, parts: list[Node]) -> Node:
        return parts[0] if is_fold(node) else with_children(node, parts)

    return cast(Expr, fold(expr, rebuilt))
