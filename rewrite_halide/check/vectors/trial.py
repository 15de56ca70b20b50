"""Runs a vector rule whole, in the interpreter, at what a claim about one lane points to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...interpreter import Evaluator, evaluate_each
from ...ir.buffers import Array
from ...ir.nodes import Call, Expr, Load, Variable
from ...ir.traversal import free_variables, walk
from ...rules.language import Instance, is_constant_wildcard
from ..scalars.claims import Points, unfolded
from .concrete import at_lanes
from .lanes import LANE, LaneClaim


class Side(NamedTuple):
    lanes: Array
    overflows: bool
    read: dict[str, list[int]]  # the indices, by buffer


class Trial:
    """A wildcard's lanes that the claim doesn't read repeat its first, and a buffer's other elements are 0."""

    def __init__(self, instance: Instance, about: LaneClaim, point: Points) -> None:
        self._instance, self._point = instance, point
        unknowns = {read.unknown.name for read in about.reads}
        self.shown = {name: values for name, values in point.items() if name not in unknowns and name != LANE.name}
        self._contents: dict[str, dict[int, Any]] = defaultdict(dict)
        for read in about.reads:
            index, value = self.number(read.index), point.get(read.unknown.name, np.zeros(1, read.unknown.type.dtype))
            self.shown.setdefault(f"{read.name}[{index}]", value)
            self._contents[read.name].setdefault(index, value[0])
        self.lane = int(point[LANE.name][0]) if LANE.name in point else 0

    def number(self, expr: Expr) -> Any:
        """The value of a scalar. A wildcard that the claim doesn't hold is 0."""
        missing = {each.name: 0 for each in walk(expr) if isinstance(each, Variable)}
        return evaluate_each(unfolded(expr), {**missing, **self._point})[0].item()

    def sides(self) -> tuple[Side, Side] | None:
        """None unless the rule applies in every lane, and its right side can be built."""
        instance = self._instance
        assert instance.shape
        if not self.number(instance.shape.owed):
            return None
        constants = filter(is_constant_wildcard, free_variables(instance.lhs) | free_variables(instance.shape.given))
        concrete = at_lanes(instance, {each.name: self.number(each) for each in constants})
        left, right, guard = map(self._run, (concrete.lhs, concrete.rhs, concrete.guard))
        # A scalar guard is settled already, and on unbounded integers.
        holds = not concrete.guard.type.is_vector or (guard.lanes.all() and not guard.overflows)
        return (left, right) if holds and not left.overflows else None

    def _run(self, expr: Expr) -> Side:
        read: dict[str, list[int]] = defaultdict(list)

        def reader(load: Load | Call, coordinates: Sequence[Array]) -> Array:
            indices, contents = coordinates[0].ravel().tolist(), self._contents[load.name]
            read[load.name] += indices
            found = np.array([contents.get(index, 0) for index in indices], load.type.dtype)
            return found.reshape(coordinates[0].shape)

        values = {each.name: self._value(each) for each in walk(expr) if isinstance(each, Variable)}
        evaluator = Evaluator(reader, overflowed=np.asarray(False))
        with np.errstate(all="ignore"):
            (lanes,) = evaluator.run((expr,), values)
        return Side(lanes.reshape(-1), bool(np.any(evaluator.overflowed)), read)

    def _value(self, wildcard: Variable) -> Any:
        if wildcard.name in self._point:
            return self._point[wildcard.name][0]
        known = self._contents[wildcard.name]
        lanes = np.full(wildcard.type.lanes, known.get(0, next(iter(known.values()), 0)), wildcard.type.dtype)
        lanes[list(known)] = list(known.values())
        return lanes if wildcard.type.is_vector else lanes[0]
