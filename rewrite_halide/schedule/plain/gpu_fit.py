"""Written schedules on a GPU, where a stage without GPU loops would run in one lane."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ...ir.definitions import Definition, Function, Pipeline
from ...ir.schedule import ROOT, FuncSchedule, Loop, StageSchedule
from ..accesses import pure_dimensions
from ..recurrences import step_of
from ..target import Target
from .loops import on_gpu, step_on_gpu


def without_schedule(pipeline: Pipeline) -> Pipeline:
    """The pipeline as it was defined, with its estimates and its outputs' bounds."""

    def unscheduled(function: Function) -> Function:
        bounds = function.schedule.bounds if pipeline.is_output(function) else ()
        stages = tuple(_unscheduled(function, stage) for stage in function.stages)
        place = FuncSchedule(bounds=bounds, estimates=function.schedule.estimates)
        return replace(function, stages=stages, schedule=place)

    return replace(
        pipeline, functions=tuple(map(unscheduled, pipeline.functions)), is_scheduled=False, kept=frozenset()
    )


def spread_over_gpu(pipeline: Pipeline, target: Target) -> Pipeline:
    """Give a thread to each point of the stages that no GPU loop runs. Whatever has a GPU loop stays as written."""
    functions = {function.name: function for function in pipeline.functions}
    roots = {name: _root_of(function, functions, pipeline) for name, function in functions.items()}
    written = [name for name, function in functions.items() if any(stage.has_gpu_loops for stage in function.stages)]
    if pipeline.shows_its_schedule or None in map(roots.get, written):
        return pipeline
    hosts = {root for name, root in roots.items() if root != name}
    fixed = {None, *(roots[name] for name in written if roots[name] in hosts)}

    def spread(function: Function, stage: Definition) -> Definition:
        axes = _pure_vars(function, stage)
        if stage.has_gpu_loops or not axes:
            return stage
        order = function.schedule.storage_order or function.vars
        return replace(stage, schedule=on_gpu(_unscheduled(function, stage), sorted(axes, key=order.index), target))

    def at_root(function: Function) -> Function:
        stages, place = tuple(spread(function, stage) for stage in function.stages), function.schedule
        if roots[function.name] != function.name:
            place = FuncSchedule(ROOT, None, place.bounds, place.storage_order, step_loops=place.step_loops)
        if function.recurrence and place.step_loops and not step_of(function).has_gpu_loops:
            place = replace(place, step_loops=step_on_gpu(function, place.storage_order or function.vars, target))
        return replace(function, stages=stages, schedule=place)

    return replace(pipeline, functions=tuple(f if roots[f.name] in fixed else at_root(f) for f in pipeline.functions))


def _root_of(function: Function, functions: Mapping[str, Function], pipeline: Pipeline) -> str | None:
    """The root Func in whose loops a Func is computed. None if it is inlined, or within one that is."""
    for _ in functions:  # an illegal schedule may go round in a circle
        level = function.schedule.compute_at
        if pipeline.is_output(function) or level == ROOT:
            return function.name
        if level is None or level.func not in functions:
            break
        function = functions[level.func]
    return None


def _pure_vars(function: Function, stage: Definition) -> list[str]:
    return [function.vars[dimension] for dimension in sorted(pure_dimensions(function, stage))]


def _unscheduled(function: Function, stage: Definition) -> Definition:
    loops = [*(Loop(rvar.name, is_reduction=True) for rvar in stage.domain), *map(Loop, _pure_vars(function, stage))]
    return replace(stage, schedule=StageSchedule(tuple(loops)))
