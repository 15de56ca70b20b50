"""Expressions as the Python that builds them, in the API that real Halide has too."""

from __future__ import annotations

import math
from collections.abc import Callable

from ..ir.buffers import Array
from ..ir.nodes import Const, Expr, Node, Op, Variable
from ..ir.operators import OPERATORS
from ..ir.traversal import fold, inline_lets
from ..ir.types import I64, Type

_SYMBOLS = {name: operator.symbol for name, operator in OPERATORS.items() if operator.symbol}
_SYMBOLS |= {"or": "|", "and": "&", "not": "~", "shift_left": "<<", "shift_right": ">>"}
_SYMBOLS |= {"bitwise_or": "|", "bitwise_and": "&", "bitwise_xor": "^", "bitwise_not": "~"}
UNSPELLABLE = ("fma", "ramp", "broadcast", "shuffle")


def spelled_number(value: int | float) -> str:
    return repr(value) if math.isfinite(value) else str(value).replace("inf", "np.inf").replace("nan", "np.nan")


def spelled_list(values: Array) -> str:
    return f"[{', '.join(map(spelled_number, values.tolist()))}]"


def spelled_type(type_: Type) -> str:
    if type_.is_bool:
        return "hl.Bool()"
    kind = "Float" if type_.is_float else "Int" if type_.is_signed else "UInt"
    return f"hl.{kind}({type_.bits})"


def spelled_constant(type_: Type, value: int | float) -> str:
    if type_.is_bool:
        return f"hl.cast(hl.Bool(), {int(value)})"
    if type_.is_integer and value > I64.highest:  # Halide would read it as a float
        return f"hl.u64({spelled_constant(I64, I64.wrap(int(value)))})"
    return f"hl.{type_.short_name}({spelled_number(value)})"


def spelled_cast(type_: Type, source: Type, text: str) -> str:
    if type_.is_bool and not source.is_bool:
        return f"({text} != 0)"
    # From a float, both casts saturate here, but only this one does in Halide.
    suffix = "_sat" if source.is_float and type_.is_integer else ""
    return text if type_ == source else f"hl.{type_.short_name}{suffix}({text})"


def spelled(expr: Expr, leaf: Callable[[Variable], str]) -> str:
    """`leaf` is asked once for each variable."""

    def combine(node: Node, parts: list[str]) -> str:
        if isinstance(node, Variable):
            return leaf(node)
        if isinstance(node, Const):
            return spelled_constant(node.type, node.value)
        assert isinstance(node, Op)
        if node.op == "cast":
            return spelled_cast(node.type, node.args[0].type, parts[0])
        if symbol := _SYMBOLS.get(node.op):
            return f"({f' {symbol} '.join(parts)})" if parts[1:] else f"({symbol}{parts[0]})"
        name = node.op.replace("approximate_", "fast_")
        return f"hl.{name}({', '.join([spelled_type(node.type)] * (node.op == 'reinterpret') + parts)})"

    return fold(inline_lets(expr), combine)
