"""`f.in_()` and `f.clone_in()`: a Func that the callers of `f` read in its place, with a schedule of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from ...ir import nodes
from ...ir.definitions import Function
from ...ir.errors import HalideError
from ...ir.traversal import transform
from .definitions import FuncState
from .entities import Entity
from .expr import Expr
from .variables import Var


def _stand_in_for(source: Entity, callers: list[FuncState], role: str, fill: Callable[[FuncState], None]) -> FuncState:
    keys: list[Entity | None] = [*callers] or [None]
    if source in keys:
        raise HalideError(f"Func {source.label} cannot be wrapped in itself")
    existing = {source.wrappers.get(key) for key in keys}
    if len(existing) > 1:
        raise HalideError(f"{source.label} is already wrapped for some of {', '.join(c.label for c in callers)}")
    if isinstance(found := existing.pop(), FuncState):
        return found
    stand_in = FuncState("_".join([source.label, role, *(caller.label for caller in callers[:1])]))
    fill(stand_in)
    source.wrappers |= dict.fromkeys(keys, stand_in)
    source.revision += 1
    return stand_in


def wrapper_of(
    source: Entity, callers: list[FuncState], args: list[Var], values: Callable[[list[Var]], Iterable[Expr]]
) -> FuncState:
    """For the given callers, or with none given, for all that have no wrapper of their own."""

    def fill(wrapper: FuncState) -> None:
        wrapper.define(args, list(values(args)))
        wrapper.wrapped = source

    return _stand_in_for(source, callers, "in", fill)


def clone_of(source: FuncState, callers: list[FuncState]) -> FuncState:
    def fill(clone: FuncState) -> None:
        function = _redirected(source.function(), {source.name: clone})
        clone.stages, clone.recurrence = list(function.stages), function.recurrence
        clone.vars, clone.domains, clone.uses = source.vars, list(source.domains), source.uses
        clone.schedule, clone.is_scheduled = source.schedule, source.is_scheduled
        # An update of one alone would change what the callers compute.
        clone.first_caller = source.first_caller = source.first_caller or callers[0].label

    return _stand_in_for(source, callers, "clone_in", fill)


def _stand_in(callee: Entity, caller: FuncState) -> Entity:
    while caller.wrapped is not callee and (wrapper := callee.wrappers.get(caller) or callee.wrappers.get(None)):
        callee = wrapper
    return callee


def with_traces(state: FuncState) -> Function:
    """The Func, with the images whose loads it is to print."""
    function = state.function()
    if traced := sorted(used.name for used in state.uses if used.traces_loads):
        tracing = replace(function.schedule.tracing, images=tuple(traced))
        function = replace(function, schedule=replace(function.schedule, tracing=tracing))
    return function


def with_wrappers(state: FuncState) -> tuple[Function, frozenset[Entity]]:
    """The Func as it calls wrappers in place of what they wrap, and all that it then uses."""
    function = with_traces(state)
    stand_ins = {used.name: new for used in state.uses if (new := _stand_in(used, state)) is not used}
    if not stand_ins:
        return function, state.uses
    return _redirected(function, stand_ins), state.uses.union(stand_ins.values())


def _redirected(function: Function, stand_ins: Mapping[str, Entity]) -> Function:
    def redirect(node: nodes.Node) -> nodes.Node:
        if isinstance(node, nodes.Call) and node.name in stand_ins:
            return replace(node, name=stand_ins[node.name].name, kind=nodes.CallKind.FUNC)
        return node

    stages = tuple(
        replace(
            stage,
            args=tuple(transform(arg, redirect) for arg in stage.args),
            values=tuple(transform(value, redirect) for value in stage.values),
            predicate=transform(stage.predicate, redirect),
        )
        for stage in function.stages
    )
    recurrence = function.recurrence and replace(
        function.recurrence, step=transform(function.recurrence.step, redirect)
    )
    return replace(function, stages=stages, recurrence=recurrence)
