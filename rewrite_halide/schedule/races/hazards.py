"""Hazards: conditions under which one iteration of an update stores where another stores or loads.

The first iteration's variables keep their names, and the second's are primed. A pure Var is one variable for
both, since it is the same coordinate of every access.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

from ...engine.direct import plus
from ...ir import build
from ...ir.contents import conjuncts
from ...ir.definitions import Definition
from ...ir.nodes import Call, CallKind, Expr, Node, Variable
from ...ir.traversal import inline_lets, transform, walk
from ..accesses import map_definition, untagged


def primed(name: str) -> str:
    return f"{name}.other"


@dataclass(frozen=True)
class Touch:
    """A store to the Func that is being updated, or a load from it."""

    args: tuple[Expr, ...]
    conditions: tuple[Expr, ...]  # the parts of the predicate that hold whenever it happens
    is_store: bool = False


@dataclass(frozen=True)
class Hazard:
    """The first iteration makes `touch` where the second makes `store`, and the two are related by `when`."""

    touch: Touch
    store: Touch
    bounds: tuple[Expr, ...]
    when: Expr

    @property
    def setting(self) -> Expr:
        return build.all_of([*self.bounds, self.when])

    @property
    def meeting(self) -> Expr:
        same_place = map(build.eq, self.touch.args, self.store.args)
        return build.all_of([*self.touch.conditions, *self.store.conditions, *same_place])

    @property
    def condition(self) -> Expr:
        return build.all_of([self.setting, self.meeting])


class Update:
    def __init__(self, func: str, definition: Definition) -> None:
        self.func = func
        self.definition = map_definition(definition, lambda expr: untagged(inline_lets(expr)))
        self.variables = [variable.name for variable in definition.domain]
        self.conditions = tuple(conjuncts(self.definition.predicate))
        self.store = Touch(self.definition.args, self.conditions, is_store=True)

    def own_loads(self, *exprs: Expr) -> list[Call]:
        return [node for node in walk(*exprs) if self.is_own_load(node)]  # type: ignore[misc]

    def is_own_load(self, node: Node) -> bool:
        return isinstance(node, Call) and node.kind is CallKind.FUNC and node.name == self.func

    @cached_property
    def touches(self) -> list[Touch]:
        """A load in the predicate happens even where the rest of the predicate then fails."""
        loads = [
            Touch(load.args, self.conditions[:position])
            for position, condition in enumerate(self.conditions)
            for load in self.own_loads(condition)
        ]
        # A load from where the same iteration stores collides only when that store does.
        rest = self.own_loads(*self.definition.args, *self.definition.values)
        loads += [Touch(load.args, self.conditions) for load in rest if load.args != self.store.args]
        return [self.store, *dict.fromkeys(loads)]

    def in_other_iteration(self, expr: Expr, unchanging: Collection[Call] = ()) -> Expr:
        """There the Func may hold other values, but for the loads that are known to be `unchanging`."""

        def rename(node: Node) -> Node:
            is_counter = isinstance(node, Variable) and node.name in self.variables
            if is_counter or (self.is_own_load(node) and node not in unchanging):
                return replace(node, name=primed(node.name))  # type: ignore[type-var, attr-defined]
            return node

        return transform(expr, rename)

    def hazard(self, touch: Touch, when: Expr, unchanging: Collection[Call] = ()) -> Hazard:
        def other(exprs: tuple[Expr, ...]) -> tuple[Expr, ...]:
            return tuple(self.in_other_iteration(expr, unchanging) for expr in exprs)

        bounds: tuple[Expr, ...] = ()
        for variable in self.definition.domain:
            counter = build.variable(variable.name)
            bounds += (build.le(variable.min, counter), build.lt(counter, plus(variable.min, variable.extent)))
        store = Touch(other(self.store.args), other(self.conditions), is_store=True)
        return Hazard(touch, store, bounds + other(bounds), when)
