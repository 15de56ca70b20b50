"""The interval of a condition runs from "it holds everywhere" to "it holds somewhere"."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...ir import build
from ...ir.nodes import FALSE, TRUE, Expr, Op
from ...ir.types import BOOL
from .ends import at_most, greatest, least
from .intervals import Interval, whole


def _and(a: Expr, b: Expr) -> Expr:
    return FALSE if FALSE in (a, b) else build.all_of([a, b])


def _or(a: Expr, b: Expr) -> Expr:
    return TRUE if TRUE in (a, b) else build.any_of([a, b])


def _not(a: Expr) -> Expr:
    return FALSE if a is TRUE else TRUE if a is FALSE else build.not_(a)


def _ends(condition: Interval) -> tuple[Expr, Expr]:
    return condition.min or FALSE, condition.max or TRUE


def _joined(join: Callable[[Expr, Expr], Expr], a: Interval, b: Interval) -> Interval:
    return Interval(*map(join, _ends(a), _ends(b)))  # type: ignore[arg-type]


def _negated(a: Interval) -> Interval:
    always, ever = _ends(a)
    return Interval(_not(ever), _not(always))


def _at_most(a: Interval, b: Interval) -> Interval:
    return Interval(
        at_most(a.max, b.min) if a.max and b.min else FALSE, at_most(a.min, b.max) if a.min and b.max else TRUE
    )


def condition_interval(node: Op, operands: Sequence[Interval]) -> Interval:
    a, b, source = operands[0], operands[-1], node.args[-1].type
    match node.op:
        case "and" | "or":
            return _joined(_and if node.op == "and" else _or, a, b)
        case "not":
            return _negated(a)
        case "le" | "ge" if source.is_integer:
            return _at_most(a, b) if node.op == "le" else _at_most(b, a)
        case "lt" | "gt" if source.is_integer:
            return _negated(_at_most(b, a) if node.op == "lt" else _at_most(a, b))
        case "eq" | "ne" if source.is_integer:
            equal = _joined(_and, _at_most(a, b), _at_most(b, a))
            return equal if node.op == "eq" else _negated(equal)
    if source.is_float and a.min and a.max and b.min and b.max and not (a.may_be_nan or b.may_be_nan):
        if node.op == "is_finite":
            ends = (build.op("is_finite", end) for end in (a.min, a.max))
            return Interval(build.all_of(dict.fromkeys([a.holds, *ends])), TRUE)
        if node.op in ("lt", "le", "gt", "ge"):
            worst = (a.max, b.min) if node.op in ("lt", "le") else (a.min, b.max)
            return Interval(build.all_of([a.holds, b.holds, build.op(node.op, *worst)]), TRUE)
    return whole(BOOL)


def select_interval(condition: Interval, a: Interval, b: Interval) -> Interval:
    """Of integers: that of one operand where the condition decides, and otherwise the union."""
    always, ever = _ends(condition)

    def choose(test: Expr, then: Expr, otherwise: Expr) -> Expr:
        if test is TRUE or then is otherwise:
            return then
        return otherwise if test is FALSE else build.select(test, then, otherwise)

    def end(p: Expr | None, q: Expr | None, extreme: Callable[[Expr, Expr], Expr]) -> Expr | None:
        if not (p and q):
            return None
        return choose(always, p, q if always is ever else choose(ever, extreme(p, q), q))

    return Interval(end(a.min, b.min, least), end(a.max, b.max, greatest))
