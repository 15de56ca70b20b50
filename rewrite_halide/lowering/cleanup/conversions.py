"""A cast of a float to an integer saturates. Where the bounds lines show that the float fits, C's own cast serves."""

from __future__ import annotations

from functools import cache
from typing import cast

from ...engine.direct import Bounds
from ...ir import build
from ...ir.nodes import TRUE, Call, Const, Expr, Instruction, Op
from ...ir.types import Type
from ...rules.language import domain_in_c

_DEEPEST = 5  # operators below the cast, among which a clamp is looked for
# A device's library may round the others in its own way.
_EXACT = frozenset(("add", "sub", "mul", "fma", "min", "max", "abs", "cast", "floor", "ceil", "trunc", "round"))


def without_idle_saturation(node: Op) -> Expr:
    if node.op != "cast" or not node.type.is_integer or not node.args[0].type.is_float:
        return node
    lane, bounds = _one_lane(node, _DEEPEST + 1), Bounds({})
    if all(bounds.of(condition).min is TRUE for condition in domain_in_c(cast(Op, lane))):
        return build.selected(_truncation(node.args[0].type.element, node.type.element), node.args[0])
    return node


def _one_lane(term: Expr, depth: int, path: str = "") -> Expr:
    """Each leaf may have any value of its type."""
    if isinstance(term, Op) and term.op == "broadcast":
        return _one_lane(term.args[0], depth, path)
    if isinstance(term, Op) and term.op in _EXACT and depth:
        operands = (_one_lane(arg, depth - 1, f"{path}{number}") for number, arg in enumerate(term.args))
        return Op(term.type.element, term.op, tuple(operands))
    return term if isinstance(term, Const) else Call(term.type.element, path, ())


@cache
def _truncation(source: Type, target: Type) -> Instruction:
    x = build.variable("x", source)
    return Instruction("truncated", (x,), build.cast(target, x), "x")
