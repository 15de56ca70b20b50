"""Verifies an equality with reductions as the checker proves a law."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count
from typing import cast

from ..check.reductions.bodies import has_equal_parts
from ..check.reductions.laws import Law
from ..check.reductions.proving.goals import exact_goal, general_goal
from ..check.reductions.proving.prover import Effort, proves
from ..check.smt.solver import Solver
from ..engine.reductions import has_reductions
from ..engine.saturation import Equality
from ..ir import build
from ..ir.contents import conjuncts
from ..ir.nodes import TRUE, Call, Expr, Load, Node, Op, Reduce
from ..ir.traversal import substitute, transform, walk


def is_proved_by_induction(equality: Equality, solver: Solver) -> bool:
    nodes = cast("Iterator[Expr]", walk(*equality[:3]))
    if any(node.type.is_vector or (isinstance(node, Load) and node.predicate is not TRUE) for node in nodes):
        return False
    before, after, assumption = _as_patterns(equality[:3])
    guard = build.all_of(part for part in conjuncts(assumption) if not has_reductions(part))

    def is_proved(left: Expr, right: Expr) -> bool:
        law = Law(left, right, guard, (), equality.fast_math and left.type.is_float, left)
        goals = (goal(law) for goal in (general_goal, lambda each: exact_goal(each, True)))
        return any(proves(goal, solver, Effort.GLANCE) for goal in goals) or has_equal_parts(law, solver)

    return all(is_proved(*pair) for pair in _differences(before, after)) or is_proved(before, after)


def _as_patterns(exprs: tuple[Expr, ...]) -> list[Expr]:
    """No two variables share a name, and a load is a function, since only values are compared."""
    numbers, changed = count(), dict[Node, Node]()

    def change(node: Node) -> Node:
        if isinstance(node, Reduce) and node not in changed:
            body = substitute(node.body, {node.name: (variable := build.variable(f"bound {next(numbers)}"))})
            changed[node] = build.reduction(node.op, variable.name, node.min, node.extent, body)
        if isinstance(node, Load):
            return Call(node.type, f"{node.name}[]", (node.index,))
        return changed.get(node, node)

    return [transform(expr, change) for expr in exprs]


def _differences(left: Expr, right: Expr) -> Iterator[tuple[Expr, Expr]]:
    """The operands that differ, under a comparison that both terms have."""
    heads = [(side.op, side.args[0].type) if isinstance(side, Op) else None for side in (left, right)]
    if isinstance(left, Op) and isinstance(right, Op) and left.type.is_bool and heads[0] == heads[1]:
        for pair in zip(left.args, right.args, strict=True):
            yield from _differences(*pair)
    elif left is not right:
        yield left, right
