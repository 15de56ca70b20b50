"""The interpreter, but with arithmetic that cannot overflow: int32, int64 and wider values are Python's integers."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...interpreter import ON_WHOLE_NUMBERS, evaluate_each
from ...ir.buffers import Array
from ...ir.nodes import Const, Expr, Node, Op, Variable
from ...ir.operators import TAGS
from ...ir.traversal import fold, with_children
from ...ir.types import Type
from .claims import Points

_EXACT: dict[str, Callable[..., Any]] = {
    **{name: lambda a: a for name in (*TAGS, "strict_float")},
    "abs": abs,
    "absd": lambda a, b: abs(a - b),
    **ON_WHOLE_NUMBERS,
}


def evaluate_unbounded(expr: Expr, points: Points) -> tuple[Array, Array]:
    """The value at each point, and whether it has one: counting the bits of a value that has overflowed gives none."""
    count = max(map(len, points.values()), default=1)
    is_defined = np.ones(count, bool)

    def compute(node: Node, args: list[Array]) -> Array:
        if isinstance(node, Variable | Const):
            value = points[node.name] if isinstance(node, Variable) else np.array([node.value], _held_as(node.type))
            return value.astype(_held_as(node.type))
        assert isinstance(node, Op)
        source = node.args[-1].type
        if function := _exactly(node, source):
            with np.errstate(all="ignore"):
                return np.asarray(np.frompyfunc(function, len(args), 1)(*args), _held_as(node.type))
        if node.op == "cast" and node.type.bits > 64:
            return args[0].astype(np.uint8 if source.is_bool else object).astype(object)
        operands = [Variable(arg.type, str(position)) for position, arg in enumerate(node.args)]
        values = {}
        for operand, value in zip(operands, args, strict=True):
            if operand.type.is_integer:
                fits = (value >= operand.type.lowest) & (value <= operand.type.highest)
                is_defined[:] &= fits
                value = np.where(fits, value, 0)
            values[operand.name] = value.astype(operand.type.dtype)
        return evaluate_each(with_children(node, operands), values)[0].astype(_held_as(node.type))

    return np.broadcast_to(fold(expr, compute), count), is_defined


def _held_as(type_: Type) -> Any:
    return object if type_.is_integer else type_.dtype


def _exactly(node: Op, source: Type) -> Callable[..., Any] | None:
    target = node.type
    if not source.is_integer:
        return None
    if node.op == "cast":
        if not target.is_integer:
            return bool if target.is_bool else lambda value: _nearest(value, target)
        return int if target.lowest <= source.lowest and source.highest <= target.highest else target.wrap
    wraps = node.op in ("add", "sub", "mul", "div", "bitwise_not") and not source.is_index
    return None if wraps or (node.op.startswith("shift") and source.bits <= 64) else _EXACT.get(node.op)


def _nearest(value: int, type_: Type) -> float:
    """A float64 that rounds to the type as the integer does."""
    if type_.bits == 32 and (spare := abs(value).bit_length() - 53) > 0:  # to an odd one, so as not to round twice
        value = (value >> spare | (value % (1 << spare) != 0)) << spare
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf
