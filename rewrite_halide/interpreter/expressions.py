"""Expressions, at many points at once. A vector's lanes are the last axis."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from ..ir.buffers import Array
from ..ir.errors import HalideError
from ..ir.messages import printed
from ..ir.names import as_typed
from ..ir.nodes import (
    Call,
    CallKind,
    Const,
    Expr,
    Instruction,
    Load,
    Node,
    Op,
    Reduce,
    Selected,
    Shuffle,
    StringImm,
    Variable,
)
from ..ir.traversal import children, free_variables, inline_lets, walk
from ..ir.types import Type
from .arithmetic import FUNCTIONS, OVERFLOWS, convert, might_overflow
from .memory import Memory
from .reductions import Steps, reduced

# The values of a Load or of a Func or image Call, at some coordinates.
Reader = Callable[[Load | Call, Sequence[Array]], Array]


class Overflow(HalideError):
    """int32 or int64 arithmetic overflowed, which is outside the contract."""


def evaluate(expr: Expr, values: Mapping[str, ArrayLike] = {}, buffers: Mapping[str, Array] = {}) -> Array:
    """The value at each point. Buffers start at index 0, and axis 0 is the first coordinate."""
    with np.errstate(all="ignore"):
        return Evaluator(_reader(buffers)).run((expr,), values)[0]


def evaluate_each(
    expr: Expr, values: Mapping[str, ArrayLike] = {}, buffers: Mapping[str, Array] = {}
) -> tuple[Array, Array]:
    """The value at each point, and whether any part of the expression overflowed there."""
    evaluator = Evaluator(_reader(buffers), overflowed=np.asarray(False))
    with np.errstate(all="ignore"):
        (result,) = evaluator.run((expr,), values)
    points = result.shape[:-1] if expr.type.is_vector else result.shape
    return result, np.broadcast_to(cast(Array, evaluator.overflowed), points)


def _reader(buffers: Mapping[str, Array]) -> Reader:
    def read(node: Load | Call, coordinates: Sequence[Array]) -> Any:
        if node.name not in buffers:
            raise HalideError(f"there is no buffer named {node.name}")
        array = np.asarray(buffers[node.name], node.type.dtype)
        return Memory(node.name, array, (0,) * array.ndim).read(coordinates)

    return read


@dataclass(frozen=True, slots=True)
class _Step:
    node: Expr
    operands: tuple[Node, ...]
    dtype: np.dtype[Any]
    spent: list[Node]  # not needed after this step: on a photograph, keeping them all would fill the memory


@lru_cache(maxsize=1024)
def _plan(exprs: tuple[Expr, ...]) -> tuple[list[_Step], list[Expr]]:
    roots = [inline_lets(expr) for expr in exprs]
    nodes = cast(list[Expr], walk(*roots, below=_operands))
    steps = [_Step(node, _operands(node), _dtype(node.type), []) for node in nodes]
    last_users = {operand: step for step in steps for operand in step.operands}
    for operand, step in last_users.items():
        if operand not in roots:
            step.spent.append(operand)
    return steps, roots


def _operands(node: Node) -> tuple[Node, ...]:
    """A reduction's body has points of its own, so it is a run of its own, on the values of its free variables."""
    if type(node) is not Reduce:
        return children(node)
    return node.min, node.extent, *_outer_variables(node)


@lru_cache(maxsize=1024)
def _outer_variables(reduction: Reduce) -> list[Variable]:
    outer = (each for each in free_variables(reduction.body) if each.name != reduction.name)
    return sorted(outer, key=lambda variable: variable.name)


def _dtype(type_: Type) -> np.dtype[Any]:
    return np.dtype(object if type_.short_name == "handle" else type_.dtype)


@dataclass
class Evaluator:
    """Callers turn NumPy's floating-point warnings off around it."""

    read: Reader
    overflowed: Array | None = None  # None: raise Overflow
    steps: Steps | None = None  # of the reductions so far

    def run(self, exprs: tuple[Expr, ...], values: Mapping[str, ArrayLike]) -> list[Array]:
        steps, roots = _plan(exprs)
        results: dict[Node, Array] = {}
        for step in steps:
            args = [results[operand] for operand in step.operands]
            results[step.node] = np.asarray(self._compute(step.node, args, values), step.dtype)
            for operand in step.spent:
                del results[operand]
        return [results[root] for root in roots]

    def _compute(self, node: Expr, args: list[Array], values: Mapping[str, ArrayLike]) -> Any:
        match node:
            case Op():
                return self._operate(node, args)
            case Const() | StringImm():
                return node.value
            case Variable():
                if node.name not in values:
                    raise HalideError(f"the variable {as_typed(node.name)} has no value")
                value = values[node.name]
                return _spread(np.asarray(value, node.type.dtype), node.type) if node.type.is_vector else value
            case Load():
                return self._load(node, *args)
            case Selected(instruction=instruction):
                return self._selected(instruction, args, node.type)
            case Shuffle():
                parts = [a if v.type.is_vector else a[..., None] for a, v in zip(args, node.vectors, strict=True)]
                points = np.broadcast_shapes(*(part.shape[:-1] for part in parts))
                lanes = np.concatenate([np.broadcast_to(part, (*points, part.shape[-1])) for part in parts], -1)
                return lanes[..., list(node.indices) if node.type.is_vector else node.indices[0]]
            case Reduce():
                return self._reduce(node, *args)
            case Call(kind=CallKind.INTRINSIC):
                return _intrinsic(node, args)
            case Call():
                return self.read(node, args)
        raise AssertionError(f"unknown expression {type(node).__name__}")

    def _operate(self, node: Op, args: list[Array]) -> Any:
        match node.op:
            case "cast":
                return convert(args[0], node.type)
            case "reinterpret":
                return args[0].view(node.type.dtype)
            case "broadcast":
                return _spread(args[0][..., None], node.type)
            case "ramp":
                base, stride = (arg[..., None] for arg in args)
                lanes = np.arange(node.type.lanes).astype(node.type.dtype)
                return self._apply("add", node.type, [base, self._apply("mul", node.type, [lanes, stride])])
        return self._apply(node.op, node.type, args)

    def _selected(self, instruction: Instruction, args: list[Array], type_: Type) -> Array:
        """Lanes are points to the meaning, which is scalar."""
        inner = Evaluator(self.read, None if self.overflowed is None else np.asarray(False))
        values = {parameter.name: arg for parameter, arg in zip(instruction.parameters, args, strict=True)}
        (result,) = inner.run((instruction.meaning,), values)
        if self.overflowed is not None and (wrong := cast(Array, inner.overflowed)).any():
            self.overflowed = self.overflowed | (wrong.any(-1) if type_.is_vector else wrong)
        return result

    def _reduce(self, node: Reduce, start: Array, extent: Array, *outer: Array) -> Array:
        steps = self.steps = self.steps or Steps()

        def body(values: Mapping[str, Array]) -> tuple[Array, Array]:
            inner = Evaluator(self.read, None if self.overflowed is None else np.asarray(False), steps)
            return inner.run((node.body,), values)[0], np.asarray(
                False if inner.overflowed is None else inner.overflowed
            )

        given = dict(zip(_outer_variables(node), outer, strict=True))
        result, wrong = reduced(node, start, extent, given, body, steps)
        if wrong.any():
            if self.overflowed is None:
                raise Overflow(f"overflow in the reduction over {as_typed(node.name)}")
            self.overflowed = self.overflowed | wrong
        return result

    def _apply(self, name: str, type_: Type, args: list[Array]) -> Any:
        result = FUNCTIONS[name](*args)
        if not (name in OVERFLOWS and type_.is_index and might_overflow(name, args[0], args[1], type_)):
            return result
        if (wrong := OVERFLOWS[name](args[0], args[1], result)).any():
            if self.overflowed is None:
                a, b = (np.broadcast_to(arg, wrong.shape)[wrong][0] for arg in args)
                raise Overflow(f"{type_.element} overflow in {name}({a}, {b})")
            self.overflowed = self.overflowed | (wrong.any(-1) if type_.is_vector else wrong)
        return result

    def _load(self, node: Load, index: Array, predicate: Array) -> Any:
        if not predicate.ndim and predicate:
            return self.read(node, [index])
        index, predicate = np.broadcast_arrays(index, predicate)
        result = np.zeros(index.shape, node.type.dtype)
        result[predicate] = self.read(node, [index[predicate]])
        return result


def _spread(value: Array, type_: Type) -> Array:
    return np.broadcast_to(value, (*value.shape[:-1], type_.lanes))


def _intrinsic(call: Call, args: list[Array]) -> str | int:
    parts = zip(args, call.args, strict=True)
    text = "".join(str(arg) if arg.ndim else printed(arg[()], part.type) for arg, part in parts)
    if call.name == "stringify":
        return text
    if call.name == "print":
        print(as_typed(text), end="")
        return 0
    raise HalideError(f"the interpreter does not know the intrinsic {call.name}")
