"""A Func as it would be had the user made no scheduling call, for `schedule="automatic"`."""

from __future__ import annotations

from dataclasses import replace

from ...ir import build
from ...ir.definitions import Definition, Function
from ...ir.nodes import Const
from ...ir.schedule import FuncSchedule, Loop, StageSchedule
from ..language.definitions import FuncState
from ..language.entities import Entity
from ..language.wrappers import with_traces


def as_defined(state: FuncState) -> tuple[Function, frozenset[Entity]]:
    """The Func, which calls no wrapper unless its definition does, and all that it may use."""
    function = with_traces(state)
    written = function.schedule
    # A bound says what size is usual, and no longer refuses other sizes.
    sizes = {bound.var: int(bound.extent.value) for bound in written.bounds if isinstance(bound.extent, Const)}
    estimates = {var: size for var, size in sizes.items() if size > 0} | dict(written.estimates)
    schedule = FuncSchedule(
        trace_stores=written.trace_stores, tracing=written.tracing, estimates=tuple(estimates.items())
    )
    stages = tuple(state.unfactored.get(index, stage) for index, stage in enumerate(function.stages))
    return in_plain_loops(replace(function, stages=stages, schedule=schedule)), state.uses


def in_plain_loops(function: Function) -> Function:
    return replace(function, stages=tuple(_in_plain_loops(stage, function.vars) for stage in function.stages))


def _in_plain_loops(stage: Definition, variables: tuple[str, ...]) -> Definition:
    loops = [Loop(rvar.name, is_reduction=True) for rvar in stage.domain]
    loops += [Loop(var) for var, arg in zip(variables, stage.args, strict=True) if arg is build.variable(var)]
    return Definition(stage.args, stage.values, StageSchedule(tuple(loops)), stage.domain, stage.predicate)
