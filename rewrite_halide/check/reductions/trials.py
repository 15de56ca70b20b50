"""Runs a law in the interpreter at many points, each with functions of its own.

At a point a function has a few values, and a hash of its arguments picks one, or else the side of an edge that they lie
on. So functions are drawn and made small as the other wildcards are.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from ...interpreter import Evaluator, Steps
from ...ir.buffers import Array
from ...ir.errors import HalideError
from ...ir.limits import MAX_REDUCTION_STEPS
from ...ir.nodes import Call, Expr, Load, Node, Variable
from ...ir.traversal import transform
from ...ir.types import I32, I64, U8
from ..scalars.claims import Points, differ, select_points
from .laws import Law

Tables = dict[str, dict[tuple[int, ...], int | float]]  # each function's values, by their arguments
Span = tuple[Array, Array]  # the least and the greatest index that is read, at each point

_POINT, SALT, EDGE = Variable(I32, "`point"), Variable(U8, "`salt"), Variable(I32, "`edge")
_STEPS, _MOST_HALVINGS = 3_000_000, 5  # for one run; and how often one that needs more is split


@dataclass
class Side:
    value: Array
    overflows: Array
    spans: dict[str, Span] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    applies: Array
    left: Side
    right: Side

    def strays(self, buffer: str) -> Array:
        """Where the right side reads outside the span that the left side reads."""
        (low, high), (first, last) = self.left.spans[buffer], self.right.spans[buffer]
        return cast(Array, (first < low) | (last > high))


class Trials:
    def __init__(self, law: Law, values: int) -> None:
        """Each function has so many `values`."""
        self.law, self._count = law, values
        self.slots = {
            name: [Variable(type_, f"{name} {each}") for each in range(values)] for name, type_ in law.functions.items()
        }
        self.unknowns = [*law.wildcards, *(each for slots in self.slots.values() for each in slots)]

    def holds(self, points: Points) -> Array:
        """Where the guard does. This and the next two are false at points that take too many steps."""
        return self._where(points, self._holds, _MOST_HALVINGS)

    def refutes(self, points: Points, tolerance: float = 0) -> Array:
        def test(outcome: Outcome) -> Array:
            left, right = outcome.left.value, outcome.right.value
            wrong = differ(left, right)
            if self.law.is_real and left.dtype.kind == "f":
                wrong = np.isfinite(left) & ~np.isclose(left, right, tolerance, tolerance)
                wrong &= ~np.isinf(right) | (not tolerance)  # which is most likely a float's overflow
            wrong = np.any([wrong, *map(outcome.strays, self.law.buffers)], 0)
            return cast(Array, wrong & ~outcome.right.overflows)

        return self.shows(points, test)

    def shows(self, points: Points, test: Callable[[Outcome], Array]) -> Array:
        """Where the law applies, and the outcome passes the test."""

        def run(some: Points) -> Array:
            outcome = self.run(some)
            return cast(Array, outcome.applies & test(outcome))

        return self._where(points, run, _MOST_HALVINGS)

    def run(self, points: Points, tables: Tables | None = None) -> Outcome:
        """What is read goes into `tables`, which is for a single point."""
        holds = self._holds(points, tables)
        left, right = (self._side(side, points, tables) for side in (self.law.lhs, self.law.rhs))
        return Outcome(holds & ~left.overflows, left, right)

    def _where(self, points: Points, test: Callable[[Points], Array], halvings: int) -> Array:
        count = len(points[SALT.name])
        try:
            with np.errstate(all="ignore"):
                return test(points) if count else np.zeros(0, bool)
        except HalideError:
            if count == 1 or not halvings:
                return np.zeros(count, bool)
        halves = (select_points(points, half) for half in (slice(count // 2), slice(count // 2, None)))
        return np.concatenate([self._where(half, test, halvings - 1) for half in halves])

    def _holds(self, points: Points, tables: Tables | None = None) -> Array:
        guard, *folds = (self._side(each, points, tables) for each in (self.law.guard, *self.law.folds))
        return cast(Array, guard.value & ~np.any([each.overflows for each in (guard, *folds)], 0))

    def _side(self, expr: Expr, points: Points, tables: Tables | None) -> Side:
        count = len(points[SALT.name])
        spans = {name: (np.full(count, I64.highest), np.full(count, I64.lowest)) for name in self.law.buffers}
        values = {name: np.stack([points[each.name] for each in slots], 1) for name, slots in self.slots.items()}

        def read(node: Load | Call, coordinates: Sequence[Array]) -> Array:
            point, *args = np.broadcast_arrays(*coordinates)
            salt, edge = points[SALT.name][point], points[EDGE.name][point]
            picks = np.where(salt % 3 == 0, args[0] >= edge, _hash(salt, args)) if self._count > 1 else np.uint64(0)
            found = values[node.name][point, picks % np.uint64(self._count)]
            if node.name in spans:
                for extreme, ends in zip((np.minimum, np.maximum), spans[node.name], strict=True):
                    extreme.at(ends, point, args[0].astype(np.int64))
            if tables is not None:
                keys = zip(*(each.ravel().tolist() for each in args), strict=True)
                tables.setdefault(node.name, {}).update(zip(keys, found.ravel().tolist(), strict=True))
            return cast(Array, found)

        evaluator = Evaluator(read, np.asarray(False), Steps(MAX_REDUCTION_STEPS - _STEPS))
        with np.errstate(all="ignore"):
            (value,) = evaluator.run((transform(expr, _at_point),), {**points, _POINT.name: np.arange(count)})
        return Side(np.broadcast_to(value, count), np.broadcast_to(cast(Array, evaluator.overflowed), count), spans)


def _at_point(node: Node) -> Node:
    if isinstance(node, Call | Load):
        return Call(node.type, node.name, (_POINT, *(node.args if isinstance(node, Call) else [node.index])))
    return node


def _hash(salt: Array, args: Sequence[Array]) -> Array:
    mixed = salt.astype(np.uint64)
    for each in (*args, salt):
        mixed = (mixed + each.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        mixed = mixed ^ mixed >> np.uint64(29)
    return mixed >> np.uint64(32)
