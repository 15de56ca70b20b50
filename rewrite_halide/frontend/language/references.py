"""What `f[x, y]` gives, and Tuples."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ...ir import nodes
from ...ir.errors import HalideError
from ..offered import HalideClass
from .definitions import FuncState, Key
from .expr import Expr, ExprLike, Operand, binary, convert, node_of, to_expr, type_of
from .variables import Var

_IDENTITIES = {"add": 0, "sub": 0, "mul": 1, "div": 1}


class Tuple(HalideClass):
    def __init__(self, values: Values) -> None:
        self._values = [to_expr(value) for value in elements(values)]

    def size(self) -> int:
        return len(self._values)

    __len__ = size

    def __getitem__(self, index: int) -> Expr:
        return self._values[index]

    def __repr__(self) -> str:
        return f"<Tuple of size {len(self)}>"


def _updating(operator: str) -> Callable[[FuncRef, Any], Any]:
    """`f[x] += e` reaches us as `f[x] = f[x] + e`, whether or not `f` is defined yet."""

    def method(self: FuncRef, other: Any) -> Any:
        if not (isinstance(other, ExprLike) or is_tuple(other)):
            return NotImplemented
        if not self._func.stages:
            return FirstUpdate(self, operator, other)
        return _combine(operator, self, other) if is_tuple(other) else binary(operator, self, *elements(other))

    return method


def _combine(operator: str, left: FuncRef, right: Values) -> tuple[Expr, ...]:
    if len(left) != len(parts := elements(right)):
        raise HalideError(f"Func {left._func.label} has {len(left)} values, but is combined with {len(parts)}")
    return tuple(binary(operator, a, b) for a, b in zip(left, parts, strict=True))


class FuncTupleElementRef(Expr):
    """What `f[x][i]` gives."""

    __slots__ = ("_index",)

    def __init__(self, value: Expr, index: int) -> None:
        super().__init__(value)
        self._index = index

    def index(self) -> int:
        return self._index


class FuncRef(Operand):
    __slots__ = ("_func", "_key", "_values")

    def __init__(self, func: FuncState, key: Key) -> None:
        self._func, self._key = func, key
        self._values = func.call(key) if func.stages else None

    def _elements(self) -> list[Expr]:
        return self._values or self._func.call(self._key)

    def _as_expr(self) -> Expr:
        if len(self) != 1:
            raise HalideError(f"Func {self._func.label} gives a Tuple of {len(self)} values: pick one, as in f[x][0]")
        return self._elements()[0]

    __add__, __sub__, __mul__, __truediv__ = map(_updating, _IDENTITIES)

    def size(self) -> int:
        return len(self._elements())

    __len__ = size

    def __iter__(self) -> Iterator[Expr]:
        return iter(self._elements())

    def __getitem__(self, index: int) -> FuncTupleElementRef:
        if len(self) == 1:
            raise HalideError(f"Func {self._func.label} gives one value, not a Tuple, so it cannot be indexed twice")
        if not 0 <= index < len(self):
            raise HalideError(
                f"Func {self._func.label} gives a Tuple of {len(self)} values, without an element {index}"
            )
        return FuncTupleElementRef(self._elements()[index], index)

    def __setitem__(self, index: int, value: ExprLike) -> None:
        """Update one element of a Tuple."""
        values = list(self)
        values[self[index].index()] = to_expr(value)
        self._func.define(self._key, values)

    def __bool__(self) -> bool:
        return bool(self._as_expr())

    def __repr__(self) -> str:
        return f"<FuncRef to {self._func.label!r}>"


class _NoValueYet(HalideError, TypeError):
    """Halide raises a TypeError."""


class FirstUpdate(Operand):
    """`f[x] + e` where `f` is undefined. Assigned to `f[x]`, it starts `f` at the operator's identity."""

    __slots__ = ("_operator", "_other", "_reference")

    def __init__(self, reference: FuncRef, operator: str, other: Values) -> None:
        self._reference, self._operator, self._other = reference, operator, other

    def _as_expr(self) -> Expr:
        raise _NoValueYet(
            f"Func {self._reference._func.label} has not been defined before this read, which can only start "
            "that Func, once and at the same point, as in f[x] += 1"
        )

    def _starts(self, func: FuncState, key: Key) -> bool:
        values = list(map(to_expr, elements(self._other)))
        here, there = (list(map(node_of, func.first_coordinates(k, values))) for k in (key, self._reference._key))
        return func is self._reference._func and not func.stages and here == there

    def _define(self, func: FuncState, key: Key) -> None:
        values = list(map(to_expr, elements(self._other)))
        args = func.first_coordinates(key, values)
        pure: list[ExprLike] = []
        for position, arg in enumerate(args):
            is_var = isinstance(node_of(arg), nodes.Variable) and not arg._uses
            pure.append(arg if is_var and node_of(arg) not in map(node_of, args[:position]) else Var())
        func.define(pure, [convert(type_of(value), _IDENTITIES[self._operator]) for value in values])
        func.define(args, _combine(self._operator, FuncRef(func, args), values))


Values = ExprLike | Tuple | Sequence  # type: ignore[type-arg]


def is_tuple(value: Values) -> bool:
    """Any class of the user's with a length and items counts, such as one for complex numbers."""
    if isinstance(value, HalideClass | str):
        return isinstance(value, Tuple) or (isinstance(value, FuncRef) and len(value) > 1)
    return hasattr(value, "__len__") and hasattr(value, "__getitem__") and getattr(value, "ndim", 1) == 1


def elements(value: Any) -> list[ExprLike]:
    """Those of a Tuple, or a single value."""
    return [value[index] for index in range(len(value))] if is_tuple(value) else [value]


def assign(func: FuncState, key: Key, value: Values) -> None:
    if isinstance(value, FirstUpdate) and value._starts(func, key):
        value._define(func, key)
    else:
        func.define(key, [to_expr(element) for element in elements(value)])
