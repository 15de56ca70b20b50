"""A real law at one point, in exact arithmetic."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, cast

import sympy

from ...ir import build
from ...ir.nodes import Call, Const, Expr, Load, Op, Reduce, Variable
from ...ir.traversal import with_children
from ..scalars.claims import Points
from ..scalars.reals import CannotTell, exact_constant, exact_sign, exact_value
from .laws import CHOOSING, Law
from .trials import Tables

_MOST_STEPS = 3000
_INFINITIES = (sympy.oo, -sympy.oo)


def exact_verdict(law: Law, point: Points, tables: Tables, reads_too_far: bool) -> bool:
    """Whether the point refutes the law with no rounding too."""
    exact = _Exact(tables)
    try:
        values = {each.name: _number(Const(each.type, point[each.name].item())) for each in law.wildcards}
        holds, right, left, *folds = (exact.value(each, values) for each in (law.guard, law.rhs, law.lhs, *law.folds))
    except CannotTell:
        return False
    if not holds or any(each in (None, *_INFINITIES) for each in (left, *folds)):
        return False
    return reads_too_far or right in (None, *_INFINITIES) or exact_sign(left - right) != 0


def _number(constant: Const) -> Any:
    return sympy.sympify(constant.value) if abs(constant.value) == float("inf") else exact_constant(constant)


class _Exact:
    def __init__(self, tables: Tables) -> None:
        self._tables, self._steps = tables, 0

    def value(self, node: Expr, values: Mapping[str, Any]) -> Any:
        """A number, an infinity, or None."""
        if isinstance(node, Const):
            return _number(node)
        if isinstance(node, Variable):
            return values[node.name]
        if isinstance(node, Reduce):
            return self._fold(node, values)
        args = [self.value(arg, values) for arg in ([node.index] if isinstance(node, Load) else cast(Op, node).args)]
        if isinstance(node, Op):
            return _applied(node, args)
        assert isinstance(node, Call | Load)
        if None in args or (key := tuple(map(int, args))) not in self._tables.get(node.name, ()):
            raise CannotTell
        return _number(Const(node.type, self._tables[node.name][key]))

    def _fold(self, node: Reduce, values: Mapping[str, Any]) -> Any:
        start, extent = self.value(node.min, values), self.value(node.extent, values)
        if None in (start, extent):
            return None
        self._steps += max(extent, 0)
        if self._steps > _MOST_STEPS:
            raise CannotTell
        result, step = _number(cast(Const, build.identity(node.op, node.type))), build.op(node.op, node, node.body)
        for each in range(int(start), int(start + extent)):
            result = _applied(
                cast(Op, step), [result, self.value(node.body, {**values, node.name: sympy.Integer(each)})]
            )
        return result


def _applied(node: Op, args: list[Any]) -> Any:
    if any(each in _INFINITIES for each in args) and node.op != "select":
        if node.type.is_bool:
            raise CannotTell
        if None in args or not (node.op in CHOOSING or (node.op == "cast" and node.type.is_float)):
            return None
        return (sympy.Max if node.op == "max" else sympy.Min)(*args)
    operands = [Variable(arg.type, str(position)) for position, arg in enumerate(node.args)]
    return exact_value(
        with_children(node, operands), {each.name: arg for each, arg in zip(operands, args, strict=True)}
    )
