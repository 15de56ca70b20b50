"""Type-checked constructors. They build exactly what they are asked for: simplifying is the e-graph's job.

A Python number takes the type of the expressions beside it, and a scalar beside a vector is broadcast.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial, reduce

import numpy as np

from .errors import HalideError
from .nodes import (
    FALSE,
    TRUE,
    Block,
    Call,
    CallKind,
    Const,
    Expr,
    Instruction,
    Let,
    Load,
    Op,
    Reduce,
    Selected,
    Shuffle,
    Stmt,
    Store,
    StringImm,
    Variable,
)
from .operators import OPERATORS
from .types import HANDLE, I32, Type

Operand = Expr | int | float


def const(type_: Type, value: int | float) -> Expr:
    """A float is rounded to the type; an integer must fit it."""
    if type_.is_float:
        with np.errstate(over="ignore"):
            value = float(np.dtype(type_.dtype).type(value))
    elif not type_.lowest <= value <= type_.highest or value != int(value):
        raise HalideError(f"{value} is not a value of type {type_.element}")
    else:
        value = int(value)
    return broadcast(Const(type_.element, value), type_.lanes)


def i32(value: int) -> Expr:
    return const(I32, value)


def variable(name: str, type_: Type = I32) -> Variable:
    return Variable(type_, name)


def op(name: str, *operands: Operand) -> Expr:
    operator = OPERATORS[name]
    assert operator.result is not None, f"{name} has its own constructor"
    typed = [operand for operand in operands[operator.conditions :] if isinstance(operand, Expr)]
    literal_type = typed[0].type.element if typed else I32
    scalars = [operand if isinstance(operand, Expr) else const(literal_type, operand) for operand in operands]
    lanes = max((arg.type.lanes for arg in scalars), default=1)
    args = tuple(arg if arg.type.is_vector else broadcast(arg, lanes) for arg in scalars)
    return Op(operator.result(operator.operand_type([arg.type for arg in args])), name, args)


add, sub, mul, div, mod = (partial(op, name) for name in ("add", "sub", "mul", "div", "mod"))
eq, ne, lt, le, gt, ge = (partial(op, name) for name in ("eq", "ne", "lt", "le", "gt", "ge"))
and_, or_, not_, select = (partial(op, name) for name in ("and", "or", "not", "select"))
minimum, maximum, likely = (partial(op, name) for name in ("min", "max", "likely"))


def clamp(value: Operand, low: Operand, high: Operand) -> Expr:
    return maximum(minimum(value, high), low)


def all_of(conditions: Iterable[Expr]) -> Expr:
    return reduce(and_, [condition for condition in conditions if condition is not TRUE] or [TRUE])


def any_of(conditions: Iterable[Expr]) -> Expr:
    return reduce(or_, [condition for condition in conditions if condition is not FALSE] or [FALSE])


def cast(type_: Type, value: Expr) -> Expr:
    """Convert each lane to the element type of `type_`."""
    target = type_.with_lanes(value.type.lanes)
    OPERATORS["cast"].operand_type([value.type])
    return value if target == value.type else Op(target, "cast", (value,))


def reinterpret(type_: Type, value: Expr) -> Expr:
    target = type_.with_lanes(value.type.lanes)
    if target.bits != value.type.bits:
        raise HalideError(f"cannot reinterpret {value.type} as {target}: their sizes differ")
    return value if target == value.type else Op(target, "reinterpret", (value,))


def broadcast(value: Expr, lanes: int) -> Expr:
    if lanes == value.type.lanes:
        return value
    if value.type.is_vector or lanes < 1:
        raise HalideError(f"cannot broadcast {value.type} to {lanes} lanes")
    return Op(value.type.with_lanes(lanes), "broadcast", (value,))


def ramp(base: Expr, stride: Operand, lanes: int) -> Expr:
    step = stride if isinstance(stride, Expr) else const(base.type, stride)
    if OPERATORS["ramp"].operand_type([base.type, step.type]).is_vector or lanes < 2:
        raise HalideError(f"cannot make a ramp of {lanes} lanes from {base.type}")
    return Op(base.type.with_lanes(lanes), "ramp", (base, step))


def shuffle(vectors: Iterable[Expr], indices: Iterable[int]) -> Expr:
    parts, picked = tuple(vectors), tuple(indices)
    if len({part.type.element for part in parts}) != 1:
        raise HalideError("a shuffle needs vectors of one element type")
    lanes = sum(part.type.lanes for part in parts)
    if not picked or not all(0 <= index < lanes for index in picked):
        raise HalideError(f"a shuffle of {lanes} lanes cannot pick {list(picked)}")
    return Shuffle(parts[0].type.with_lanes(len(picked)), parts, picked)


def selected(instruction: Instruction, *operands: Expr) -> Expr:
    lanes = max(operand.type.lanes for operand in operands)
    if [operand.type.element for operand in operands] != [each.type for each in instruction.parameters]:
        raise HalideError(f"{instruction.name} is not defined on {', '.join(str(each.type) for each in operands)}")
    args = tuple(broadcast(operand, lanes) for operand in operands)
    return Selected(instruction.meaning.type.with_lanes(lanes), instruction, args)


def let(name: str, value: Expr, body: Expr) -> Expr:
    return Let(body.type, name, value, body)


def reduction(operator: str, name: str, start: Expr, extent: Expr, body: Expr) -> Reduce:
    if start.type != I32 or extent.type != I32:
        raise HalideError(f"the min and the extent of a reduction are int32, not {start.type} and {extent.type}")
    if body.type not in OPERATORS[operator].domain:
        raise HalideError(f"the body of a reduction is a scalar number, not {body.type}")
    return Reduce(body.type, operator, name, start, extent, body)


def identity(operator: str, type_: Type) -> Expr:
    """The value from which a reduction starts."""
    lowest, highest = (-np.inf, np.inf) if type_.is_float else (type_.lowest, type_.highest)
    return const(type_, {"add": 0, "mul": 1, "min": highest, "max": lowest}[operator])


def load(type_: Type, name: str, index: Expr, predicate: Expr = TRUE) -> Expr:
    lanes = max(index.type.lanes, predicate.type.lanes)
    return Load(type_.with_lanes(lanes), name, broadcast(index, lanes), broadcast(predicate, lanes))


def store(name: str, value: Expr, index: Expr, predicate: Expr = TRUE) -> Stmt:
    lanes = max(part.type.lanes for part in (value, index, predicate))
    return Store(name, broadcast(value, lanes), broadcast(index, lanes), broadcast(predicate, lanes))


def block(*stmts: Stmt) -> Stmt:
    """A flat sequence, or its only statement."""
    flat = [part for stmt in stmts for part in (stmt.stmts if isinstance(stmt, Block) else (stmt,))]
    return flat[0] if len(flat) == 1 else Block(tuple(flat))


def message(*parts: str | Expr) -> Expr:
    """The text of a failed assertion."""
    args = tuple(StringImm(HANDLE, part) if isinstance(part, str) else part for part in parts)
    return Call(HANDLE, "stringify", args, CallKind.INTRINSIC)


def constant_of(expr: Expr) -> int | float | None:
    """The value of a constant or of a broadcast constant."""
    scalar = expr.args[0] if isinstance(expr, Op) and expr.op == "broadcast" else expr
    return scalar.value if isinstance(scalar, Const) else None
