"""Scalar expressions as Python text. int32 and int64 are unbounded here, so that overflow cannot fool a check."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...interpreter import FUNCTIONS, convert
from ...ir.nodes import Const, Op
from ...ir.types import F32, I32, I64, Type

_ON_ANY_TYPE = {
    "or": "{0} or {1}",
    "and": "{0} and {1}",
    "not": "not {0}",
    "eq": "{0} == {1}",
    "ne": "{0} != {1}",
    "lt": "{0} < {1}",
    "le": "{0} <= {1}",
    "gt": "{0} > {1}",
    "ge": "{0} >= {1}",
    "min": "{0} if {0} < {1} else {1}",
    "max": "{0} if {0} > {1} else {1}",
    "select": "{1} if {0} else {2}",
    "likely": "{0}",
    "likely_if_innermost": "{0}",
    "strict_float": "{0}",
}
_ON_INDICES = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "div": "{0} // {1} if {1} > 0 else {1} and -({0} // -{1})",
    "mod": "{1} and {0} % abs({1})",
}
_ON_FLOATS = {name: _ON_INDICES[name] for name in ("add", "sub", "mul")} | {"cast": "float({0})"}
_BY_A_POSITIVE_CONSTANT = {
    "div": "{0} // {1}",
    "mod": "{0} % {1}",
    "shift_right": "{0} >> {1}",
    "bitwise_and": "{0} & {1}",
}


def python_template(node: Op) -> str | None:
    """With a hole for each operand's name. None where Python's own numbers cannot compute the operator."""
    last = node.args[-1]
    if node.op == "cast" and node.type.is_integer and last.type.is_integer:
        low = node.type.lowest
        return "{0}" if last.type == I32 and node.type == I64 else f"({{0}} + {-low}) % {1 << node.type.bits} + {low}"
    if (
        node.type.is_float
        and node.op in _ON_FLOATS
        and not (node.type == F32 and last.type.is_integer and last.type.bits > 32)
    ):
        # Rounding these to float64 first does not change how they round to float32.
        return f"c_float({_ON_FLOATS[node.op]}).value" if node.type == F32 else _ON_FLOATS[node.op]
    if node.op in _ON_ANY_TYPE or not last.type.is_index:
        return _ON_ANY_TYPE.get(node.op)
    if isinstance(last, Const) and last.value > 0 and node.op in _BY_A_POSITIVE_CONSTANT:
        return _BY_A_POSITIVE_CONSTANT[node.op]
    return _ON_INDICES.get(node.op)


def numpy_function(node: Op) -> Callable[..., Any]:
    """The operator as the interpreter computes it, on Python's numbers."""
    return partial(_compute, node.op, node.args[-1].type, node.type)


def _compute(name: str, source: Type, target: Type, *values: Any) -> Any:
    args = [np.asarray(source.wrap(value) if source.is_index else value, source.dtype) for value in values]
    with np.errstate(all="ignore"):
        if name == "reinterpret":
            return args[0].view(target.dtype).item()
        result = convert(args[0], target) if name == "cast" else FUNCTIONS[name](*args)
        return np.asarray(result, target.dtype).item()
