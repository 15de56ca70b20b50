"""The points at which one definition is evaluated."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import prod

import numpy as np

from ..ir.buffers import Array
from ..ir.contents import conjuncts
from ..ir.definitions import Definition, Function
from ..ir.limits import require_at_most
from ..ir.nodes import Call, CallKind, Expr, Node, Variable
from ..ir.traversal import children, inline_lets, walk
from .memory import MAX_ELEMENTS, Box, volume

Points = Mapping[str, Array]  # variables' values, which broadcast against each other

_POINTS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Stage:
    """A definition, taken apart. Axis 0 of its points runs over its domain, and axis 1 + d over dimension d."""

    definition: Definition
    pure: dict[int, str]  # the dimensions whose argument is the Func's own Var
    conditions: list[Expr]  # each is evaluated only where the ones before it hold
    leading: int  # how many of the first conditions depend on nothing but the domain
    calls: list[Call]  # to Funcs, this one included
    reads_data: set[Node]
    varies: set[Node]  # with a pure Var, or with this Func's own values

    @classmethod
    def of(cls, function: Function, definition: Definition) -> Stage:
        args = zip(function.vars, definition.args, strict=True)
        pure = {d: var for d, (var, arg) in enumerate(args) if isinstance(arg, Variable) and arg.name == var}
        conditions = conjuncts(inline_lets(definition.predicate))
        calls: list[Call] = []
        reads_data: set[Node] = set()
        varies: set[Node] = set()
        for node in walk(*conditions, *map(inline_lets, definition.args + definition.values)):
            if isinstance(node, Call):
                calls += [node] * (node.kind is CallKind.FUNC)
                reads_data.add(node)
            if isinstance(node, Call | Variable) and node.name in (function.name, *pure.values()):
                varies.add(node)
            for marked in (reads_data, varies):
                if not marked.isdisjoint(children(node)):
                    marked.add(node)
        leading = next((index for index, part in enumerate(conditions) if part in varies), len(conditions))
        return cls(definition, pure, conditions, leading, calls, reads_data, varies)

    @property
    def is_guarded(self) -> bool:
        """Whether its points show only as it runs."""
        return self.leading < len(self.conditions)

    def pure_points(self, box: Box) -> Points:
        def along(dimension: int) -> Array:
            shape = [-1 if axis == 1 + dimension else 1 for axis in range(1 + len(box))]
            return np.arange(box[dimension].start, box[dimension].stop, dtype=np.int32).reshape(shape)

        return {var: along(dimension) for dimension, var in self.pure.items()}

    def domain_points(self, domain: Box) -> Points:
        """In the order of iteration."""
        require_at_most(volume(domain), MAX_ELEMENTS, "a domain that is interpreted", "points")
        outermost_first = [np.arange(axis.start, axis.stop, dtype=np.int32) for axis in reversed(domain)]
        grids = np.meshgrid(*outermost_first, indexing="ij")[::-1]
        shape = [-1] + [1] * len(self.definition.args)
        return {var.name: grid.reshape(shape) for var, grid in zip(self.definition.domain, grids, strict=True)}


def count(domain_points: Points) -> int:
    return next((len(values) for values in domain_points.values()), 1)


def part_of(domain_points: Points, iterations: Array | slice) -> Points:
    return {name: values[iterations] for name, values in domain_points.items()}


def batches(domain_points: Points, pure_points: Points) -> Iterator[Points]:
    """Consecutive parts of the domain, each small enough to evaluate with all the pure points at once."""
    step = max(1, _POINTS_AT_ONCE // size(pure_points))
    return (part_of(domain_points, slice(start, start + step)) for start in range(0, count(domain_points), step))


def size(pure_points: Points) -> int:
    return prod(values.size for values in pure_points.values())
