"""What a `bounds` line claims at one choice of types, as conditions on its operands and their bounds."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import cast

import numpy as np

from ...interpreter import LONGEST_SHIFT, ON_WHOLE_NUMBERS
from ...ir import build
from ...ir.buffers import Array
from ...ir.nodes import Const, Expr, Node, Op, Variable
from ...ir.traversal import fold, free_variables, walk, with_children
from ...ir.types import BOOL, Kind, Type
from ...rules.language import WHOLE, Bound, end_of, is_constant_wildcard
from ..samples import sample
from ..scalars.claims import Points, conjuncts, select_points
from ..scalars.unbounded import evaluate_unbounded


class BoundsClaim:
    """Wherever `given` holds, so does each of `goals`. The ends have an integer type wide enough never to overflow."""

    def __init__(self, bound: Bound) -> None:
        self.pattern, self._or_nan = bound.lhs, bound.or_nan
        # Each operand, with its bounds. A constant is its own.
        self.operands = {each: _bounds_of(each) for each in walk(bound.lhs) if isinstance(each, Variable)}
        variables = {
            end_of(each, side): end
            for each, ends in self.operands.items()
            for side, end in zip(("lo", "hi"), ends, strict=True)
        }
        ends = {side: end for side, end in (("low", bound.low), ("high", bound.high)) if end is not None}
        whole = _wide_enough([bound.guard, *ends.values()])
        self.ends = {side: _widened(end, whole, variables) for side, end in ends.items()}
        value = _converted(whole, bound.lhs) if bound.lhs.type.is_integer else bound.lhs
        self.goals = {
            side: self._ordered(end, value) if side == "low" else self._ordered(value, end)
            for side, end in self.ends.items()
        }
        self.given = build.all_of([*self._assumptions(bound.numbers), _widened(bound.guard, whole, variables)])

    def _ordered(self, low: Expr, high: Expr) -> Expr:
        if low.type.is_bool:
            return build.or_(build.not_(low), high)
        return build.not_(build.lt(high, low)) if low.type.is_float and self._or_nan else Op(BOOL, "le", (low, high))

    def _assumptions(self, numbers: Sequence[str]) -> Iterator[Expr]:
        for operand, (low, high) in self.operands.items():
            yield from (self._ordered(low, operand), self._ordered(operand, high))
            if operand.type.is_float and not self._or_nan:
                yield from (build.op("is_finite", low), build.op("is_finite", high))
            elif operand.type.is_float and operand.name in numbers:
                yield build.not_(build.op("is_nan", operand))

    @cached_property
    def nodes(self) -> list[Expr]:
        return cast(list[Expr], list(walk(self.given, *self.goals.values())))

    @cached_property
    def wildcards(self) -> list[Variable]:
        return list(dict.fromkeys(each for operand, ends in self.operands.items() for each in (operand, *ends)))

    def applies(self, points: Points) -> Array:
        return evaluate_unbounded(self.given, points)[0]

    def breaks(self, side: str, points: Points) -> Array:
        holds, is_defined = evaluate_unbounded(self.goals[side], points)
        return cast(Array, self.applies(points) & is_defined & ~holds)

    def random_points(self, count: int, seed: int = 0) -> Points:
        """Operands lie within their bounds, and often on them. If it can, each meets what is given of it alone."""
        random = np.random.default_rng(seed)
        hints = [node.value for node in self.nodes if isinstance(node, Const)]
        points: dict[str, Array] = {}
        for operand, (low, high) in self.operands.items():
            drawn = np.stack([sample(operand.type, count, random, hints) for _ in range(3)])
            values = np.sort(np.where(random.random((3, count)) < 0.2, drawn[0], drawn), 0)
            values[1] = np.choose(random.integers(0, 3, count), values)
            if operand.type.is_float:
                values[np.isnan(values) | (random.random((3, count)) < 0.05 * self._or_nan)] = np.nan
            own = {low.name: values[0], high.name: values[2], operand.name: values[1]}
            meets = evaluate_unbounded(self.given_of(operand), own)[0]
            points |= select_points(own, random.choice(np.flatnonzero(meets), count)) if meets.any() else own
        return {each.name: points[each.name] for each in self.wildcards}

    def given_of(self, operand: Variable) -> Expr:
        """What is given of one operand and its bounds alone."""
        own = {operand, *self.operands[operand]}
        return build.all_of(each for each in conjuncts(self.given) if free_variables(each) <= own)


def _bounds_of(operand: Variable) -> tuple[Variable, Variable]:
    if is_constant_wildcard(operand):
        return operand, operand
    return Variable(operand.type, end_of(operand, "lo").name), Variable(operand.type, end_of(operand, "hi").name)


def _wide_enough(roots: Sequence[Expr]) -> Type:
    def bits(node: Node, below: list[int]) -> int:
        if isinstance(node, Const) and node.type == WHOLE:
            return int(node.value).bit_length() + 1
        if not isinstance(node, Op) or node.type != WHOLE or node.op == "cast":
            return 65
        if node.op in ("shift_left", "shift_right"):
            places = build.constant_of(node.args[1])
            leftwards = LONGEST_SHIFT if places is None else int(places) * (1 if node.op == "shift_left" else -1)
            return max(below[0] + min(max(leftwards, 0), LONGEST_SHIFT), below[1])
        return sum(below) if node.op == "mul" else max(below) + (node.op in ("add", "sub", "div"))

    needed: dict[Node, int] = {}
    for root in roots:
        fold(root, bits, needed)
    return Type(Kind.INT, (max(65, *needed.values()) + 3) // 4 * 4)


def _widened(expr: Expr, whole: Type, variables: Mapping[Variable, Variable]) -> Expr:
    def rebuild(node: Node, args: list[Expr]) -> Expr:
        assert isinstance(node, Expr)
        type_ = whole if node.type == WHOLE else node.type
        if isinstance(node, Variable):
            return _converted(type_, variables[node])
        if isinstance(node, Const):
            return Const(type_, node.value)
        assert isinstance(node, Op)
        if node.op == "cast" and node.args[0].type.is_float:  # it saturates at the type that was written
            return _converted(type_, with_children(node, args))
        if node.op in ON_WHOLE_NUMBERS and all(isinstance(arg, Const) and arg.type == whole for arg in args):
            return Const(type_, int(ON_WHOLE_NUMBERS[node.op](*map(build.constant_of, args))))
        if node.op in ("shift_left", "shift_right"):
            limit, name = (LONGEST_SHIFT, "min") if node.op == "shift_left" else (-LONGEST_SHIFT, "max")
            if isinstance(places := args[1], Const):
                args[1] = Const(whole, (min if limit > 0 else max)(places.value, limit))
            else:
                args[1] = Op(whole, name, (places, Const(whole, limit)))
        return _converted(type_, args[0]) if node.op == "cast" else Op(type_, node.op, tuple(args))

    return fold(expr, rebuild)


def _converted(type_: Type, value: Expr) -> Expr:
    return value if value.type == type_ else Op(type_, "cast", (value,))
