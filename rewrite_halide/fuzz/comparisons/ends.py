"""The symbolic ends of an expression, as bounds inference builds them, at some points."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from ...engine.direct import Bounds, Interval
from ...interpreter import evaluate_each
from ...ir import build
from ...ir.buffers import Array
from ...ir.nodes import Call, CallKind, Expr, Variable
from ...ir.traversal import free_variables, inline_lets, substitute
from ...ir.types import I64


def ends_at(expr: Expr, points: Mapping[str, Array]) -> Iterator[tuple[bool, Array, Array]]:
    """For each end: whether it is the high one, its values, and where it overflows.

    In turn, the variables are data, Params, and values between ends that are known only at run time.
    """
    values, reads, known = dict(points), {}, {}
    for turn, variable in enumerate(sorted(free_variables(expr), key=lambda each: each.name)):
        type_, name, own = variable.type, variable.name, points[variable.name]
        role = (turn + len(expr.type.short_name) + own.size) % 4
        if role:
            reads[name] = Call(type_, name, (), CallKind.IMAGE)
        if role > 1 and type_.highest <= I64.highest:
            other = np.roll(own, 1)
            values[f"{name}.low"], values[f"{name}.high"] = np.minimum(own, other), np.maximum(own, other)
            low, high = (_as_end(Variable(type_, f"{name}.{side}")) for side in ("low", "high"))
            known[name, 0] = Interval(low, high, build.eq(variable, variable))
    interval = Bounds({}, values=known).of(substitute(inline_lets(expr), reads))
    for is_high, end in enumerate((interval.min, interval.max)):
        if end is not None:
            yield bool(is_high), *evaluate_each(end, values)


def _as_end(variable: Variable) -> Expr:
    return build.cast(I64, variable) if variable.type.is_integer and not variable.type.is_index else variable
