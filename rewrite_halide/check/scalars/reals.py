"""Rules of real arithmetic. One must hold wherever its left side and its guard have real values."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
import sympy

from ...interpreter import evaluate_each
from ...ir import build
from ...ir.nodes import Const, Expr, Node, Op, Variable
from ...ir.operators import APPROXIMATIONS, TAGS
from ...ir.traversal import fold, with_children
from ..smt.numbers import as_written
from ..smt.solver import Solver
from .claims import Claim, Points, select_points
from .proofs import THOROUGH, Finding, Question, questions
from .search import random_points, sizes

_SAME_NAME = ("sqrt", "exp", "log", "floor", "sin", "cos", "tan", "asin", "acos", "atan", "atan2")
_HYPERBOLIC = ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh")
_ALGEBRA: dict[str, Callable[..., Any]] = {
    **{name: getattr(sympy, name) for name in (*_SAME_NAME, *_HYPERBOLIC)},
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "pow")},
    **{name: lambda a: a for name in (*TAGS, "strict_float", "cast")},
    "div": operator.truediv,
    "mod": lambda a, b: a - b * sympy.floor(a / b),
    "fma": lambda a, b, c: a * b + c,
    "abs": sympy.Abs,
    "absd": lambda a, b: sympy.Abs(a - b),
    "ceil": sympy.ceiling,
}
# These are computed only at a point. Between symbols they are left to z3.
_DECISIONS: dict[str, Callable[..., Any]] = {
    **{
        name: lambda a, b, name=name: sympy.Integer(bool(getattr(operator, name)(exact_sign(a - b), 0)))
        for name in ("eq", "ne", "lt", "le", "gt", "ge")
    },
    "min": lambda a, b: a if exact_sign(a - b) < 0 else b,
    "max": lambda a, b: a if exact_sign(a - b) > 0 else b,
    "trunc": lambda a: sympy.sign(a) * sympy.floor(abs(a)),
    "round": lambda a: sympy.Integer(round(a)),
    "is_nan": lambda a: sympy.S.Zero,
    "is_inf": lambda a: sympy.S.Zero,
    "is_finite": lambda a: sympy.S.One,
}
_TRIED = 16  # points, of each kind, that are worked out exactly
_HUGE = 10**60


class CannotTell(Exception):
    pass


def decide_real(claim: Claim, solver: Solver) -> Finding:
    (question,) = questions(claim, solver, THOROUGH)
    if _is_identity(claim, question) and question.ask(question.right_fails).is_impossible:
        return Finding(is_proved=True)
    for point in _suspects(claim):
        if _refutes(claim, point):
            return Finding(point=point)
    answer = question.ask(f"(or {question.right_fails} {question.differ})")
    found = question.point(answer)
    return Finding(answer.is_impossible, found if found is not None and _refutes(claim, found) else None)


def _is_identity(claim: Claim, question: Question) -> bool:
    def symbol(wildcard: Variable) -> Any:
        term = question.encoding.term(wildcard)
        opposites = {"positive": "<=", "negative": ">=", "nonnegative": "<"}
        signs = (sign for sign, relation in opposites.items() if question.ask(f"({relation} {term} 0)").is_impossible)
        return sympy.Symbol(wildcard.name, **{next(signs, "real"): True})

    def translate(node: Node, args: list[Any]) -> Any:
        if isinstance(node, Variable) and node.type.is_float:
            return symbol(node)
        if isinstance(node, Const) and node.type.is_float:
            return exact_constant(node)
        if isinstance(node, Op) and node.type.is_float and node.op in _ALGEBRA:
            return _ALGEBRA[node.op](*args)
        raise CannotTell

    translated: dict[Node, Any] = {}
    try:
        difference = fold(claim.lhs, translate, translated) - fold(claim.rhs, translate, translated)
    except CannotTell:
        return False
    return any(normalise(difference) == 0 for normalise in (sympy.cancel, sympy.expand, sympy.simplify))


def _suspects(claim: Claim) -> Iterator[Points]:
    """Modest points at which the floats differ: by more than rounding would explain, and then at all."""
    points = random_points(claim, 8192)
    with np.errstate(all="ignore"):
        modest = np.all([(np.abs(each) <= 1024) & (each * 1024 % 1 == 0) for each in points.values()], 0)
        points = {name: each[modest] + each.dtype.type(0) for name, each in points.items()}  # no -0.0
        points = select_points(points, np.argsort(sizes(points), kind="stable"))
        outcome = claim.run(points)
        differ = outcome.refutes & np.isfinite(outcome.left) & (outcome.left != outcome.right)
        far = ~np.isclose(outcome.left, outcome.right, rtol=1e-3, atol=1e-3)
    for kind in (differ & far, differ & ~far):
        distinct = {tuple(each[index] for each in points.values()): index for index in np.flatnonzero(kind)}
        yield from (select_points(points, [int(index)]) for index in islice(distinct.values(), _TRIED))


def _refutes(claim: Claim, point: Points) -> bool:
    """The sides differ here both in floats and in exact arithmetic."""
    if not claim.run(point).refutes[0] or not all(np.isfinite(each[0]) for each in point.values()):
        return False
    values = {each.name: exact_constant(Const(each.type, point[each.name].item())) for each in claim.wildcards}
    try:
        right, holds, left, *folds = [exact_value(expr, values) for expr in (claim.rhs, *claim.given)]
    except CannotTell:
        return False
    return bool(holds) and None not in (left, *folds) and (right is None or exact_sign(left - right) != 0)


def exact_value(expr: Expr, values: Mapping[str, Any]) -> Any:
    """The exact value, or None if there is no real one."""

    def compute(node: Node, args: list[Any]) -> Any:
        if isinstance(node, Variable):
            return values[node.name]
        if isinstance(node, Const):
            return exact_constant(node)
        assert isinstance(node, Op)
        if node.op == "select":
            return None if args[0] is None else args[1 if args[0] else 2]
        if None in args:
            deciding = {"and": sympy.S.Zero, "or": sympy.S.One}.get(node.op)
            return deciding if deciding in args else None
        if node.op in ("reinterpret", *APPROXIMATIONS) or (node.op == "pow" and abs(args[1]) > 1024):
            raise CannotTell
        if node.op == "cast" and node.args[0].type.is_float and not node.type.is_float:
            whole = min(max(_DECISIONS["trunc"](*args), node.type.lowest), node.type.highest)
            return sympy.Integer(exact_sign(*args) != 0 if node.type.is_bool else whole)
        if not node.type.is_float and not node.args[-1].type.is_float:
            constants = [build.const(arg.type, int(value)) for arg, value in zip(node.args, args, strict=True)]
            return sympy.Integer(int(evaluate_each(with_children(node, constants))[0]))
        result = (_ALGEBRA.get(node.op) or _DECISIONS[node.op])(*args)
        if result.is_real is False or result is sympy.nan:
            return None
        if not result.is_real or abs(result.evalf(5)) > _HUGE:
            raise CannotTell
        return result

    return fold(expr, compute)


def exact_constant(constant: Const) -> Any:
    if not constant.is_finite:
        raise CannotTell
    return sympy.Rational(as_written(constant.type, constant.value) if constant.type.is_float else int(constant.value))


def exact_sign(value: Any) -> int:
    approximate = value if value.is_Rational else value.evalf(60, chop=1e-45)
    return int(sympy.sign(approximate))
