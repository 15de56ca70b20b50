"""What a rule claims at one type, and what the interpreter says of that at given points."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from ...interpreter import evaluate_each
from ...ir import build
from ...ir.buffers import Array
from ...ir.nodes import Const, Expr, Node, Op, Variable
from ...ir.traversal import children, free_variables, transform, walk
from ...rules.language import Instance, is_constant_wildcard, is_fold

Points = Mapping[str, Array]  # each wildcard's values, in arrays of one length


def unfolded(expr: Expr) -> Expr:
    return transform(expr, lambda node: children(node)[0] if is_fold(node) else node)


def conjuncts(condition: Expr) -> list[Expr]:
    def is_and(node: Node) -> bool:
        return isinstance(node, Op) and node.op == "and"

    parts = walk(condition, below=lambda node: children(node) if is_and(node) else ())
    return [cast(Expr, part) for part in parts if not is_and(part)]


def may_overflow(node: Node) -> bool:
    return isinstance(node, Op) and node.type.is_index and node.op in ("add", "sub", "mul", "div")


def differ(left: Array, right: Array) -> Array:
    """The two zeros differ, and NaNs don't."""
    unequal = left != right
    if left.dtype.kind == "f":
        unequal |= np.signbit(left) != np.signbit(right)
        unequal &= ~(np.isnan(left) & np.isnan(right))
    return cast(Array, unequal)


@dataclass(frozen=True)
class Outcome:
    applies: Array  # the guard holds, and neither it, the left side nor a fold overflows
    left: Array
    right: Array
    right_overflows: Array
    guard_overflows: Array

    @property
    def refutes(self) -> Array:
        return cast(Array, self.applies & ~self.right_overflows & differ(self.left, self.right))


@dataclass(frozen=True)
class Claim:
    """The sides are equal wherever the guard holds and nothing in `in_range` overflows."""

    lhs: Expr
    rhs: Expr
    guard: Expr
    folds: tuple[Expr, ...] = ()
    is_real: bool = False

    @classmethod
    def of(cls, instance: Instance) -> Claim:
        folds = tuple(unfolded(cast(Expr, node)) for node in walk(instance.rhs) if is_fold(node))
        return cls(instance.lhs, unfolded(instance.rhs), unfolded(instance.guard), folds, instance.is_real)

    @property
    def given(self) -> tuple[Expr, ...]:
        return (self.guard, self.lhs, *self.folds)

    @cached_property
    def in_range(self) -> tuple[Expr, ...]:
        return self.given if self.is_real else (self.lhs, *self.folds, *self.guard_constants)

    @cached_property
    def guard_constants(self) -> list[Expr]:
        """The engine computes these. It reasons about the rest of a guard on unbounded integers."""
        arithmetic = (cast(Expr, node) for node in walk(self.guard) if may_overflow(node))
        return [node for node in arithmetic if all(map(is_constant_wildcard, free_variables(node)))]

    @cached_property
    def conditions(self) -> list[Expr]:
        return conjuncts(self.guard)

    @cached_property
    def nodes(self) -> list[Expr]:
        return cast(list[Expr], list(walk(self.lhs, self.rhs, self.guard, *self.folds)))

    @cached_property
    def wildcards(self) -> list[Variable]:
        return [node for node in self.nodes if isinstance(node, Variable)]

    @cached_property
    def operators(self) -> set[str]:
        return {node.op for node in self.nodes if isinstance(node, Op)}

    @cached_property
    def adds_arithmetic(self) -> bool:
        """Whether the right side has an operation of its own that could overflow."""
        return any(map(may_overflow, set(walk(self.rhs)) - set(walk(*self.given))))

    def specialised(self, values: Mapping[Expr, Expr]) -> Claim:
        """With constants for some wildcards, and with the integer arithmetic on them done."""

        def change(node: Node) -> Node:
            is_whole = all(isinstance(arg, Const) and not arg.type.is_float for arg in children(node))
            if is_whole and isinstance(node, Op) and not node.type.is_vector:
                result, overflows = evaluate_each(node)
                return node if overflows else build.const(node.type, result.item())
            return values.get(cast(Expr, node), node)

        lhs, rhs, guard, *folds = (transform(expr, change) for expr in (self.lhs, self.rhs, self.guard, *self.folds))
        return Claim(lhs, rhs, guard, tuple(folds), self.is_real)

    def point(self, values: Mapping[str, int | float]) -> Points | None:
        return point_of(self.wildcards, values)

    def run(self, points: Points) -> Outcome:
        count = max(map(len, points.values()), default=1)
        (right, right_overflows), (holds, guard_overflows), (left, _), *_ = results = [
            [np.broadcast_to(part, count) for part in evaluate_each(expr, points)] for expr in (self.rhs, *self.given)
        ]
        applies = holds & ~np.any([overflows for _, overflows in results[1:]], 0)
        return Outcome(applies, left, right, right_overflows, guard_overflows)


def select_points(points: Points, which: Array | slice | list[int]) -> Points:
    return {name: values[which] for name, values in points.items()}


def point_of(wildcards: Sequence[Variable], values: Mapping[str, int | float]) -> Points | None:
    """None if some value is outside its wildcard's type."""
    for wildcard in wildcards:
        type_ = wildcard.type
        if not type_.is_float and not type_.lowest <= values[wildcard.name] <= type_.highest:
            return None
    with np.errstate(over="ignore"):
        return {each.name: np.array([values[each.name]], each.type.dtype) for each in wildcards}
