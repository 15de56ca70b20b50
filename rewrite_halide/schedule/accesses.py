"""What a definition reads and writes, and the boxes that those accesses cover."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import cast

from ..engine.direct import Bounds, Box, Limit, limits_of, plus
from ..ir.contents import conjuncts
from ..ir.definitions import Definition, Function
from ..ir.errors import HalideError
from ..ir.nodes import Call, CallKind, Expr, Node, Op, Variable
from ..ir.operators import TAGS
from ..ir.traversal import fold, walk, with_children


@dataclass(frozen=True)
class Access:
    user: str
    target: str  # a Func or an image
    args: tuple[Expr, ...]
    limits: tuple[Limit, ...]  # from the conditions under which it happens
    is_store: bool = False

    def box(self, bounds: Bounds) -> Box:
        spans = []
        for dimension, arg in enumerate(self.args):
            interval = bounds.of(arg)
            if interval.min is None or interval.max is None:
                action = "stores to" if self.is_store else "reads"
                raise HalideError(
                    f"{self.user} {action} {self.target} at a coordinate that has no bounds, in dimension "
                    f"{dimension}. Clamp the coordinate, or compute it in a narrower type"
                )
            spans.append((plus(interval.min, 0), plus(interval.max, 0)))
        return tuple(spans)


def expressions_of(definition: Definition) -> tuple[Expr, ...]:
    return (definition.predicate, *definition.args, *definition.values)


def map_definition(definition: Definition, change: Callable[[Expr], Expr]) -> Definition:
    args, values = (tuple(map(change, exprs)) for exprs in (definition.args, definition.values))
    return replace(definition, args=args, values=values, predicate=change(definition.predicate))


def map_function(function: Function, change: Callable[[Expr], Expr]) -> Function:
    stages, recurrence = tuple(map_definition(stage, change) for stage in function.stages), function.recurrence
    return replace(function, stages=stages, recurrence=recurrence and replace(recurrence, step=change(recurrence.step)))


def untagged(expr: Expr, memo: dict[Node, Node] | None = None) -> Expr:
    def combine(node: Node, new: list[Node]) -> Node:
        return new[0] if isinstance(node, Op) and node.op in TAGS else with_children(node, new)

    return cast(Expr, fold(expr, combine, memo))


def calls_in(exprs: Iterable[Expr]) -> list[Call]:
    """To Funcs and images."""
    return [node for node in walk(*exprs) if isinstance(node, Call) and node.kind is not CallKind.INTRINSIC]


def callees(function: Function, *stages: Definition) -> list[str]:
    """The other Funcs that it reads, in some stages or in all."""
    calls = calls_in(expr for stage in stages or function.stages for expr in expressions_of(stage))
    names = (call.name for call in calls if call.kind is CallKind.FUNC and call.name != function.name)
    return list(dict.fromkeys(names))


def needed_by(outputs: Iterable[Function], functions: Sequence[Function]) -> tuple[Function, ...]:
    """Those of the Funcs, which have producers first, that are outputs or lead to one."""
    names = {output.name for output in outputs}
    for function in reversed(functions):
        if function.name in names:
            names.update(callees(function))
    return tuple(function for function in functions if function.name in names)


def pure_dimensions(function: Function, *stages: Definition) -> set[int]:
    """Those whose argument is the Func's own Var, in some stages or in all."""

    def is_pure(arg: Expr, var: str) -> bool:
        return isinstance(arg, Variable) and arg.name == var

    chosen = stages or function.stages
    return {d for d, var in enumerate(function.vars) if all(is_pure(stage.args[d], var) for stage in chosen)}


def conditions_of(definition: Definition) -> tuple[list[Expr], list[Expr]]:
    """The parts of its predicate that read no memory, and the rest. Each of the rest guards those after it."""
    parts = conjuncts(definition.predicate)
    reading = [part for part in parts if calls_in([part])]
    return [part for part in parts if part not in reading], reading


def accesses_of(name: str, definition: Definition) -> list[Access]:
    definition = map_definition(definition, untagged)
    plain, reading = conditions_of(definition)
    limits = tuple(limit for condition in plain for limit in limits_of(condition))
    accesses = []
    for condition in reading:
        accesses += [Access(name, call.name, call.args, limits) for call in calls_in([condition])]
        limits += tuple(limits_of(condition))
    accesses += [Access(name, call.name, call.args, limits) for call in calls_in(definition.args + definition.values)]
    return [*dict.fromkeys(accesses), Access(name, name, definition.args, limits, is_store=True)]
