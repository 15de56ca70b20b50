"""The operands at which an operator's OpenCL text is tried."""

from __future__ import annotations

import math

import numpy as np

from ...interpreter import evaluate_each
from ...ir.buffers import Array
from ...ir.nodes import Const, Op, Variable
from ...ir.traversal import walk
from ..samples import edge_values
from ..scalars.claims import Claim, Points, select_points
from ..scalars.proofs import questions
from ..scalars.search import every_point, point_count, random_points
from ..scalars.unbounded import evaluate_unbounded
from ..smt.encoding import all_of
from ..smt.solver import Solver

_FEW_POINTS = 1 << 17  # two 8-bit operands, and a bool
_RANDOM_POINTS, _EDGE_POINTS = 1 << 15, 1 << 15
_ENOUGH, _MOST_SOLVED = 64, 16


def inputs_for(claim: Claim, solver: Solver) -> Points | None:
    """Points at which the guard holds and the meaning doesn't overflow. None if there are known to be none."""
    if point_count(claim) <= _FEW_POINTS:
        points = _applying(claim, _joined(*every_point(claim)))
        return points if length_of(points) else None
    points = _applying(claim, _joined(_edges(claim), random_points(claim, _RANDOM_POINTS)))
    if length_of(points) >= _ENOUGH:
        return points
    solved = _solved(claim, solver)
    return None if solved is None else _applying(claim, _joined(points, *(_around(claim, each) for each in solved)))


def length_of(points: Points) -> int:
    return len(next(iter(points.values())))


def _joined(*parts: Points) -> Points:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _applying(claim: Claim, points: Points) -> Points:
    outcome = claim.run(points)
    applies = outcome.applies
    if outcome.guard_overflows.any():  # the engine reads it on unbounded integers
        applies = np.all(evaluate_unbounded(claim.guard, points), 0) & ~outcome.right_overflows
    if claim.is_real:  # floats stand for reals only well within their range
        for node in (each for each in claim.nodes if each.type.is_float and isinstance(each, Op | Variable)):
            size, limit = np.abs(evaluate_each(node, points)[0]), 2.0 ** (10 if isinstance(node, Variable) else 60)
            applies = applies & ((size == 0) | ((size >= 1 / limit) & (size <= limit)))
    return select_points(points, applies)


def _edges(claim: Claim) -> Points:
    """Each combination of edge values, or a random choice of them."""
    hints = {node.value for node in walk(claim.lhs, claim.guard) if isinstance(node, Const) and node.is_finite}
    near = sorted({hint + step for hint in hints for step in (-1, 0, 1)})
    values: list[Array] = []
    for type_ in (each.type for each in claim.wildcards):
        fitting = [each for each in near if type_.is_float or type_.lowest <= each <= type_.highest]
        with np.errstate(over="ignore"):
            values.append(np.array([*edge_values(type_), *fitting], type_.dtype))
    sizes = [len(each) for each in values]
    if math.prod(sizes) <= _EDGE_POINTS:
        picks = np.indices(sizes).reshape(len(sizes), -1)
    else:
        picks = np.random.default_rng(0).integers(0, sizes, (_EDGE_POINTS, len(sizes))).T
    return {each.name: value[pick] for each, value, pick in zip(claim.wildcards, values, picks, strict=True)}


def _solved(claim: Claim, solver: Solver) -> list[Points] | None:
    """Some points of a guard that chance seldom meets."""
    for question in questions(claim, solver):
        found: list[Points] = []
        others: list[str] = []
        while len(found) < _MOST_SOLVED:
            answer = question.ask(*others)
            if answer.is_impossible and not found:
                return None
            if (point := question.point(answer)) is None or not claim.run(point).applies[0]:
                break
            found.append(point)
            term = question.encoding.term
            same = (f"(= {term(each)} {term(Const(each.type, point[each.name].item()))})" for each in claim.wildcards)
            others.append(f"(not {all_of(same)})")
        if found:
            return found
    return []


def _around(claim: Claim, point: Points) -> Points:
    """The point, and others that differ from it in some operands."""
    random, others = np.random.default_rng(0), random_points(claim, 1024)
    changed = {name: np.where(random.random(1024) < 0.3, others[name], value) for name, value in point.items()}
    return _joined(point, changed)
