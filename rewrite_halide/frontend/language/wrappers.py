"""`f.in_()`: a Func that stands between `f` and its callers, with a schedule of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

from ...ir import nodes
from ...ir.definitions import Function
from ...ir.errors import HalideError
from ...ir.traversal import transform
from .definitions import FuncState
from .entities import Entity
from .expr import Expr
from .variables import Var


def wrapper_of(
    source: Entity, callers: list[FuncState], args: list[Var], values: Callable[[list[Var]], Iterable[Expr]]
) -> FuncState:
    """For the given callers, or with none given, for all that have no wrapper of their own."""
    keys: list[Entity | None] = [*callers] or [None]
    if source in keys:
        raise HalideError(f"Func {source.label} cannot be wrapped in itself")
    existing = {source.wrappers.get(key) for key in keys}
    if len(existing) > 1:
        raise HalideError(f"{source.label} is already wrapped for some of {', '.join(c.label for c in callers)}")
    if isinstance(found := existing.pop(), FuncState):
        return found
    wrapper = FuncState(f"{source.label}_in_{callers[0].label}" if callers else f"{source.label}_in")
    wrapper.define(args, list(values(args)))
    wrapper.wrapped = source
    source.wrappers |= dict.fromkeys(keys, wrapper)
    source.revision += 1
    return wrapper


def _stand_in(callee: Entity, caller: FuncState) -> Entity:
    while caller.wrapped is not callee and (wrapper := callee.wrappers.get(caller) or callee.wrappers.get(None)):
        callee = wrapper
    return callee


def with_wrappers(state: FuncState) -> tuple[Function, frozenset[Entity]]:
    """The Func as it calls wrappers in place of what they wrap, and all that it then uses."""
    function = state.function()
    stand_ins = {used.name: new for used in state.uses if (new := _stand_in(used, state)) is not used}
    if not stand_ins:
        return function, state.uses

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
    return replace(function, stages=stages), state.uses.union(stand_ins.values())
