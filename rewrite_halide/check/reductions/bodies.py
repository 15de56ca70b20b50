"""Where the sides of a law differ only in scalar parts, the checker of scalar rewrites may prove those equal."""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

from ...ir import build
from ...ir.nodes import Call, Expr, Load, Node, Op, Reduce, Variable
from ...ir.traversal import children, replace, substitute, walk
from ...ir.types import I32
from ..scalars.case import examine
from ..scalars.claims import Claim, conjuncts
from ..smt.solver import Solver
from .laws import Law, may_be_infinite


def has_equal_parts(law: Law, solver: Solver) -> bool:
    if law.buffers and law.start is not law.lhs:
        return False
    return all(_is_proved(law, left, right, solver) for left, right in _differences(law.start, law.rhs))


def _differences(left: Expr, right: Expr) -> Iterator[tuple[Expr, Expr]]:
    if left is right:
        return
    if isinstance(left, Reduce) and isinstance(right, Reduce) and _domain(left) == _domain(right):
        variable = Variable(I32, f"{left.name} {right.name}")
        yield from _differences(*(substitute(each.body, {each.name: variable}) for each in (left, right)))
    elif (
        isinstance(left, Op)
        and isinstance(right, Op)
        and _head(left) == _head(right)
        and _reductions(left) != _reductions(right)
    ):
        for pair in zip(left.args, right.args, strict=True):
            yield from _differences(*pair)
    else:
        yield left, right


def _domain(node: Reduce) -> object:
    return node.op, node.min, node.extent


def _head(node: Op) -> object:
    return node.op, [arg.type for arg in node.args]


def _reductions(expr: Expr) -> set[Node]:
    return {node for node in walk(expr) if isinstance(node, Reduce)}


def _unknowns(expr: Expr) -> list[Expr]:
    opaque = Call | Load | Reduce
    nodes = walk(expr, below=lambda node: () if isinstance(node, opaque) else children(node))
    return [cast(Expr, node) for node in nodes if isinstance(node, opaque)]


def _is_proved(law: Law, left: Expr, right: Expr, solver: Solver) -> bool:
    unknowns = _unknowns(left)
    if not set(_unknowns(right)) <= set(unknowns) or (
        law.is_real and any(map(may_be_infinite, cast(Iterator[Expr], walk(left, right))))
    ):
        return False
    names = {node: Variable(node.type, f"`{position}") for position, node in enumerate(unknowns)}
    guard = build.all_of(each for each in conjuncts(law.guard) if not _unknowns(each))
    claim = Claim(replace(left, names), replace(right, names), guard, law.folds, law.is_real)
    # The claim takes its left side to have a value, which is known only of the law's own.
    if law.start is not law.lhs and (
        law.is_real or any(node.type.is_index and node not in law.wildcards for node in claim.nodes)
    ):
        return False
    return examine(claim, solver, is_patient=False).is_proved
