"""Random well-typed expressions and statements, from any source of choices."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from ..ir import build
from ..ir.nodes import TRUE, Allocate, Expr, For, ForKind, IfThenElse, LetStmt, ProducerConsumer, Stmt, Variable
from ..ir.operators import OPERATORS
from ..ir.types import BOOL, I32, Type
from .smt.bits import APPROXIMATE

_T = TypeVar("_T")

ALL_OPERATORS = (*OPERATORS, "shuffle", "let")
APPROXIMATE_OPERATORS = tuple(name for name in ALL_OPERATORS if name in APPROXIMATE)
EXACT_OPERATORS = tuple(name for name in ALL_OPERATORS if name not in APPROXIMATE)
BUFFER_SIZE = 16
LANES = (2, 4, 8)

# Most rules are about these, so they are drawn more often.
_COMMON = ("add", "sub", "mul", "div", "mod", "min", "max", "select", "lt", "le", "eq", "and", "or", "not", "cast")


class Generator:
    """`number(n)` chooses among 0 to n - 1, where 0 is the plainest, and `scalar` chooses a value of a type."""

    def __init__(
        self,
        number: Callable[[int], int],
        scalar: Callable[[Type], int | float],
        operators: Iterable[str],
        types: Sequence[Type],
        vectors: bool = False,
    ) -> None:
        names = list(operators)
        if unknown := set(names) - set(ALL_OPERATORS):
            raise ValueError(f"unknown operators: {', '.join(sorted(unknown))}")
        self.number, self.scalar, self.types, self.vectors = number, scalar, tuple(types), vectors
        self.operators = [name for name in _COMMON if name in names] * 3 + names
        self.buffers: dict[str, Type] = {}
        self.visible: list[Expr] = []  # bound variables, and parts made so far, which may be used again
        self.binders = 0
        self._choices: dict[Type, list[tuple[str, Sequence[Type]]]] = {}

    def pick(self, choices: Sequence[_T]) -> _T:
        return choices[self.number(len(choices))]

    def expr(self, type_: Type, size: int) -> Expr:
        if type_ not in self._choices:
            self._choices[type_] = [
                (name, found) for name in self.operators if (found := self._operand_types(name, type_))
            ]
        if not size or not self._choices[type_]:
            return self._leaf(type_)
        name, operand_types = self.pick(self._choices[type_])
        result = self._apply(name, type_, self.pick(operand_types).with_lanes(type_.lanes), size - 1)
        self.visible.append(result)
        return result

    def _operand_types(self, name: str, type_: Type) -> Sequence[Type]:
        element = type_.element
        if name in ("let", "shuffle"):
            return self.types if name == "let" else [element] * self.vectors
        operator = OPERATORS[name]
        allowed = [found for found in dict.fromkeys((*self.types, element)) if found in operator.domain]
        if name in ("ramp", "broadcast"):
            return [element] * (type_.is_vector and element in allowed)
        if operator.result is None:
            return [found for found in allowed if found != element and (name == "cast" or found.bits == type_.bits)]
        return [found for found in allowed if operator.result(found) == element]

    def _apply(self, name: str, type_: Type, operand: Type, size: int) -> Expr:
        match name:
            case "cast":
                return build.cast(type_, self.expr(operand, size))
            case "reinterpret":
                value = self.expr(operand, size)
                if operand.is_float:  # a NaN's bits are not defined
                    value = build.select(build.eq(value, value), value, 0)
                return build.reinterpret(type_, value)
            case "broadcast":
                return build.broadcast(self.expr(type_.element, size), type_.lanes)
            case "ramp":
                base, stride = self._several([type_.element] * 2, size)
                return build.ramp(base, stride, type_.lanes)
            case "shuffle":
                parts = self._several([type_.with_lanes(self.pick(LANES))] * self.pick((1, 2)), size)
                lanes = range(sum(part.type.lanes for part in parts))
                return build.shuffle(parts, [self.pick(lanes) for _ in range(type_.lanes)])
            case "let":
                value, outside = self.expr(operand, size // 2), len(self.visible)
                variable = self._bind(operand)
                body = self.expr(type_, size - size // 2)
                del self.visible[outside:]
                return build.let(variable.name, value, body)
        operator = OPERATORS[name]
        conditions = [BOOL.with_lanes(type_.lanes)] * operator.conditions
        return build.op(name, *self._several(conditions + [operand] * (operator.arity - operator.conditions), size))

    def _several(self, types: Sequence[Type], size: int) -> list[Expr]:
        cuts = [0, *sorted(self.pick(range(size + 1)) for _ in types[1:]), size]
        return [self.expr(type_, cuts[index + 1] - cuts[index]) for index, type_ in enumerate(types)]

    def _leaf(self, type_: Type) -> Expr:
        known = [expr for expr in self.visible if expr.type == type_]
        buffers = [name for name, element in self.buffers.items() if element == type_.element]
        choices = ["variable", "constant", *["known"] * bool(known), *["load"] * bool(buffers)]
        match self.pick(choices + ["ramp"] * (type_.is_vector and type_.is_integer)):
            case "constant":
                return build.const(type_, self.scalar(type_.element))
            case "known":
                return self.pick(known)
            case "load":
                return build.load(type_, self.pick(buffers), *self._address(type_.lanes))
            case "ramp":
                return build.ramp(self._leaf(type_.element), self.pick((1, 2, 3)), type_.lanes)
        suffix = "" if type_.element == I32 else f"_{type_.short_name}"
        return build.broadcast(Variable(type_.element, self.pick("xyz") + suffix), type_.lanes)

    def _address(self, lanes: int) -> tuple[Expr, Expr]:
        """An index within any buffer, distinct in each lane, and a predicate."""
        index = build.mod(self.expr(I32, self.pick((0, 0, 1))), BUFFER_SIZE - lanes + 1)
        predicate = self.expr(BOOL.with_lanes(lanes), 1) if self.pick(range(6)) == 5 else TRUE
        return build.ramp(index, 1, lanes) if lanes > 1 else index, predicate

    def _bind(self, type_: Type) -> Variable:
        self.binders += 1
        variable = Variable(type_, f"t{self.binders}")
        self.visible += [variable] * 3
        return variable

    def stmt(self, size: int) -> Stmt:
        outside = len(self.visible)
        kind = self.pick(("block", "block", "for", "let", "if", "allocate")) if size > 1 else "store"
        stmt = self._compound(kind, size - 1) if size > 1 else self._store(self.pick(list(self.buffers)))
        if kind not in ("store", "block"):
            del self.visible[outside:]
        return stmt

    def _store(self, name: str) -> Stmt:
        lanes = self.pick((1, *LANES)) if self.vectors else 1
        value = self.expr(self.buffers[name].with_lanes(lanes), self.pick(range(5)))
        return build.store(name, value, *self._address(lanes))

    def _compound(self, kind: str, size: int) -> Stmt:
        match kind:
            case "for":
                first = build.mod(self._leaf(I32), 5) if self.pick((False, True)) else build.i32(self.pick((0, -2, 3)))
                fixed = self.pick((True, False))
                extent = build.i32(self.pick((3, 1, 0, 4))) if fixed else build.sub(build.mod(self._leaf(I32), 6), 1)
                loop_kind = self.pick((ForKind.SERIAL, ForKind.UNROLLED)) if fixed else ForKind.SERIAL
                return For(self._bind(I32).name, first, extent, self.stmt(size), loop_kind)
            case "let":
                value = self.expr(self.pick(self.types), self.pick(range(4)))
                return LetStmt(self._bind(value.type).name, value, self.stmt(size))
            case "if":
                condition = self.expr(BOOL, self.pick(range(4)))
                return IfThenElse(condition, *map(self.stmt, [size - size // 2, size // 2][: 1 + (size > 1)]))
            case "allocate":
                type_, outside = self.pick(list(self.buffers.values())), len(self.visible)
                counter = self._bind(I32)
                name = f"{counter.name}_buffer"
                fill = build.store(name, self.expr(type_, 2), counter)
                del self.visible[outside:]
                self.buffers[name] = type_
                rest = self.stmt(size)
                del self.buffers[name]
                filled = ProducerConsumer(name, True, For(counter.name, build.i32(0), build.i32(BUFFER_SIZE), fill))
                body = build.block(filled, ProducerConsumer(name, False, rest))
                return Allocate(name, type_, (build.i32(BUFFER_SIZE),), body)
        return build.block(self.stmt(size - size // 2), self.stmt(size // 2 + 1))
