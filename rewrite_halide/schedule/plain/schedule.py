"""The plain schedule. It gives the same results at every size, and is what a chosen schedule is held to."""

from __future__ import annotations

from dataclasses import replace

from ...engine.direct import constant, plus
from ...ir.definitions import Function, Pipeline
from ...ir.schedule import ROOT
from ..accesses import pure_dimensions
from ..nesting import plain_loops
from ..recurrences import can_step
from ..target import Target
from .census import Census, Entry
from .loops import MOST_CHANNELS, on_cpu, on_gpu, step_on_cpu, step_on_gpu

_LONG = 32  # points, which fill the widest vector


def schedule_plainly(pipeline: Pipeline, target: Target, census: Census) -> Pipeline:
    """Each Func that the census stores is computed at the root, in parallel vectors. The kept ones stay as written."""

    def placed(function: Function) -> Function:
        entry = census.entries.get(function.name)
        if function.name in pipeline.kept:
            return function
        if entry and entry.is_stored:
            return _at_root(function, entry, pipeline.is_output(function), target)
        stages = (replace(stage, schedule=plain_loops(stage)) for stage in function.stages)
        return replace(function, stages=tuple(stages)) if function.stages[1:] else function

    return replace(pipeline, functions=tuple(map(placed, pipeline.functions)), is_scheduled=True)


def in_defined_order(pipeline: Pipeline) -> Pipeline:
    """Serial loops, one Func after another, for a pipeline in which the order of the points can be seen."""

    def placed(function: Function) -> Function:
        is_stored = function.schedule.is_traced or len(pure_dimensions(function)) < len(function.vars)
        if not is_stored or function.name in pipeline.kept:
            return function
        return replace(function, schedule=replace(function.schedule, compute_at=ROOT))

    return replace(pipeline, functions=tuple(map(placed, pipeline.functions)), is_scheduled=True)


def _at_root(function: Function, entry: Entry, is_output: bool, target: Target) -> Function:
    sizes, order = entry.sizes, list(function.schedule.storage_order or function.vars)
    if is_output:
        strides = {var: target.stride(function.buffers[0].name, d) for d, var in enumerate(function.vars)}
        order.sort(key=lambda var: abs(strides[var] or 1 << 31))
    is_fixed = is_output or bool(function.schedule.storage_order)
    least = (MOST_CHANNELS + 1,) if is_fixed else (_LONG, MOST_CHANNELS + 1)
    dense = next((var for size in least for var in order if sizes[var] >= size), None)
    channels = [var for var in order[: order.index(dense)] if sizes[var] > 1][:1] if dense and is_fixed else []
    order.sort(key=lambda var: var != dense)
    stages = []
    for stage, points, steps in zip(function.stages, entry.points, entry.steps, strict=True):
        pure = {function.vars[d] for d in pure_dimensions(function, stage)}
        own = {var: sizes[var] for var in order if var in pure}
        if target.is_gpu:
            loops = on_gpu(stage, sorted(own, key=lambda var: sizes[var] <= MOST_CHANNELS), target)
        else:
            loops = on_cpu(stage, own, dense, channels, points * steps, target)
        stages.append(replace(stage, schedule=loops))
    storage_order = function.schedule.storage_order if is_fixed or tuple(order) == function.vars else tuple(order)
    schedule = replace(function.schedule, compute_at=ROOT, storage_order=storage_order)
    if takes_step(entry):
        own = {var: sizes[var] for var in order}
        loops = step_on_gpu(function, order, target) if target.is_gpu else step_on_cpu(function, own, dense, target)
        schedule = replace(schedule, step_loops=loops)
    return replace(function, stages=tuple(stages), schedule=schedule)


def takes_step(entry: Entry) -> bool:
    """Whether the plain schedule computes a Func by its recurrence: its reduction is long, or may be."""
    function = entry.function
    is_open = any(constant(plus(rvar.extent, 0)) is None for stage in function.stages for rvar in stage.domain)
    return entry.is_stored and can_step(function) and (is_open or sum(entry.steps) > _LONG)
