"""Shortcuts for reductions of many points to few cells. Each gives exactly what one iteration at a time would."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..ir import build
from ..ir.buffers import Array
from ..ir.definitions import Definition, Function
from ..ir.errors import HalideError
from ..ir.nodes import Call, Expr, Op, Variable
from ..ir.operators import OPERATORS
from ..ir.traversal import walk
from ..ir.types import Kind, Type
from .arithmetic import magnitude
from .memory import Memory

_LONGEST_LOOK = 1 << 14
_UFUNCS: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.logical_and,
    "or": np.logical_or,
    **{name: getattr(np, name) for name in ("bitwise_and", "bitwise_or", "bitwise_xor")},
}


def _cells(function: Function, update: Definition) -> list[Call]:
    """What the update overwrites."""
    return [Call(type_, function.name, update.args, value_index=i) for i, type_ in enumerate(function.types)]


def _loads(function: Function, *exprs: Expr) -> set[Call]:
    return {node for node in walk(*exprs) if isinstance(node, Call) and node.name == function.name}


def _ufunc(value: Op) -> np.ufunc | None:
    """None for a product that can overflow, and for min and max of floats, where NumPy differs at NaN."""
    if (value.op == "mul" and value.type.is_index) or (value.op in ("min", "max") and value.type.is_float):
        return None
    return _UFUNCS.get(value.op)


@dataclass(frozen=True)
class Accumulation:
    """`f[args] += term` and its kin, where nothing else reads `f`. `ufunc.at` applies the terms in order."""

    ufuncs: tuple[np.ufunc, ...]
    terms: tuple[Expr, ...]

    @classmethod
    def of(cls, function: Function, update: Definition) -> Accumulation | None:
        ufuncs, terms = [], []
        for cell, value in zip(_cells(function, update), update.values, strict=True):
            if not isinstance(value, Op) or not (ufunc := _ufunc(value)):
                return None
            first, second = value.args
            if second is cell and value.type in OPERATORS[value.op].commutes_on:
                first, second = second, first
            if first is not cell:
                return None
            ufuncs.append(ufunc)
            terms.append(second)
        return None if _loads(function, *terms, *update.args, update.predicate) else cls(tuple(ufuncs), tuple(terms))

    def apply(self, memories: Sequence[Memory], coordinates: Sequence[Array], terms: Sequence[Array]) -> bool:
        """False, with nothing done, if a sum might overflow on the way."""
        for ufunc, expr, memory, term in zip(self.ufuncs, self.terms, memories, terms, strict=True):
            if ufunc in (np.add, np.subtract) and expr.type.is_index:
                reach = magnitude(memory.array) + np.abs(term, dtype=np.float64).sum()
                if reach >= expr.type.highest * (1 - 1e-9):  # the margin covers the float's rounding
                    return False
        for ufunc, memory, term in zip(self.ufuncs, memories, terms, strict=True):
            offsets = np.zeros(term.shape, np.intp)
            for axis, low, stride in zip(coordinates, memory.mins, memory.array.strides, strict=True):
                offsets += np.subtract(axis, low, dtype=np.intp) * (stride // memory.array.itemsize)
            ufunc.at(memory.array.ravel("K"), offsets.ravel(), term.ravel())
        return True


def changes(function: Function, update: Definition) -> Expr | None:
    """Whether an iteration stores other bits than it finds, if all iterations load and store the same cell."""
    cells, loads = _cells(function, update), _loads(function, *update.values, update.predicate)
    moving = {function.name, *(variable.name for variable in update.domain)}
    moves = any(isinstance(node, Call | Variable) and node.name in moving for node in walk(*update.args))
    coordinates = [arg for node in walk(*update.values) if isinstance(node, Call) for arg in node.args]
    if moves or not loads or not loads.issubset(cells) or _loads(function, *coordinates):
        return None

    def bits(value: Expr) -> Expr:
        return build.reinterpret(Type(Kind.UINT, value.type.bits), value) if value.type.is_float else value

    return build.any_of(build.ne(bits(cell), bits(value)) for cell, value in zip(cells, update.values, strict=True))


def changing_iterations(count: int, changes_at: Callable[[slice], Array]) -> Iterator[slice]:
    """Skip the iterations that change nothing, as most of a search do. Each that is yielded must run at once."""
    start, look = 0, 1
    while start < count:
        try:
            found = changes_at(slice(start, start + look))
        except HalideError:  # perhaps in an iteration that will see another value
            found = np.asarray(True)
        if found.any():
            skipped = int(np.unravel_index(found.argmax(), found.shape)[0]) if found.ndim else 0
            yield slice(start + skipped, start + skipped + 1)
            start, look = start + skipped + 1, 2 * skipped + 1
        else:
            start, look = start + look, min(4 * look, _LONGEST_LOOK)
