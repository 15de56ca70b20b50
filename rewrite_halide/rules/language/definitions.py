"""What a line of the `define` stage owes besides its identity, since the emitter writes its right side as C."""

from __future__ import annotations

from typing import cast

from ...ir import build
from ...ir.nodes import TRUE, Expr, Node, Op, Variable
from ...ir.traversal import children, free_variables, walk
from ...ir.types import Type
from .model import Instance, is_constant_wildcard

_LACKING_ON_FLOATS = ("absd", "is_nan", "is_inf", "is_finite")
_LACKING_ON_INTEGERS = ("abs", "absd", "count_trailing_zeros")
DIVISIONS, SHIFTS = ("div", "mod"), ("shift_left", "shift_right")


def needs_definition(name: str, source: Type, result: Type) -> bool:
    """Whether C lacks an operator, or defines it for only some operands. `source` is the last operand's type."""
    if source.is_float:
        return name in _LACKING_ON_FLOATS or (name == "cast" and result.is_integer)
    return name in (*_LACKING_ON_INTEGERS, *DIVISIONS, *SHIFTS)


def flaw_as_definition(line: Instance) -> str | None:
    """Why the emitter can't make a function of a line."""
    left, operands = line.lhs, children(line.lhs)
    if not isinstance(left, Op) or line.shape or not needs_definition(left.op, left.args[-1].type, left.type):
        return "the left side of a definition must be an operator that C lacks, or defines only in part"
    is_general = all(isinstance(each, Variable) and not is_constant_wildcard(each) for each in operands)
    if not is_general or len(set(operands)) < len(operands) or line.guard is not TRUE or line.is_real:
        return "a definition must hold exactly, for any operands, so its guard may speak only of types"
    if left.op not in (*DIVISIONS, *SHIFTS, "cast") and _own_operators(line):
        return f"C has no {left.op} for the right side to use"
    for node in _varying(line.rhs):
        if not isinstance(node, Op):
            return "the right side of a definition may hold only operators, constants and wildcards"
        if node.type.is_index and node.op in ("add", "sub", "mul", "div"):
            return f"the right side of a definition may not overflow, so its {node.op} must be unsigned"
    return None


def within_c(line: Instance) -> Expr:
    """That C defines each use which the right side makes of the line's own operator, and means the same by it."""
    return build.all_of(condition for node in _own_operators(line) for condition in domain_in_c(node))


def _varying(expr: Expr) -> list[Node]:
    """The operators that are not folded to constants."""
    return [node for node in walk(expr) if children(node) and free_variables(node)]


def _own_operators(line: Instance) -> list[Op]:
    name, source = cast(Op, line.lhs).op, cast(Op, line.lhs).args[-1].type
    operators = (node for node in _varying(line.rhs) if isinstance(node, Op))
    alike = (node for node in operators if (node.op, node.args[-1].type) == (name, source))
    return [node for node in alike if needs_definition(name, source, node.type)]


def domain_in_c(node: Op) -> list[Expr]:
    """The conditions under which C defines a division, a shift or a cast of a float."""
    first, last = node.args[0], node.args[-1]
    zero = build.const(last.type, 0)
    if node.op in DIVISIONS:
        return [build.ge(first, zero), build.gt(last, zero)]
    if node.op in SHIFTS:
        return [build.ge(last, zero), build.lt(last, build.const(last.type, first.type.bits))]
    lowest, beyond = (build.const(last.type, float(end)) for end in (node.type.lowest, node.type.highest + 1))
    return [build.ge(last, lowest), build.lt(last, beyond)]
