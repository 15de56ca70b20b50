"""Schedules that are wrong whatever the sizes. The rest show when the loop tree is built, or at run time."""

from __future__ import annotations

from collections.abc import Mapping

from ..ir.definitions import Function, Pipeline
from ..ir.errors import HalideError
from ..ir.nodes import ForKind
from ..ir.schedule import OUTERMOST, ROOT, LoopLevel


def check_schedules(pipeline: Pipeline) -> None:
    functions = {function.name: function for function in pipeline.functions}
    for function in pipeline.functions:
        _check_levels(function)
        for verb, level in (("computed", function.schedule.compute_at), ("stored", function.schedule.store_at)):
            if level and level != ROOT:
                problem = _problem_with(level, function, functions)
                if problem:
                    raise HalideError(f"{function.name} cannot be {verb} at {level.var} of {level.func}: {problem}")
        _check_loops(function)


def _is_inlined(function: Function) -> bool:
    return not (function.schedule.compute_at or function.stages[1:])


def _check_levels(function: Function) -> None:
    name, schedule = function.name, function.schedule
    if schedule.store_at and not schedule.compute_at:
        place = "root" if schedule.store_at == ROOT else f"{schedule.store_at.var} of {schedule.store_at.func}"
        raise HalideError(f"{name} is stored at {place}, but is inlined. Give it compute_at or compute_root too")


def _problem_with(level: LoopLevel, function: Function, functions: Mapping[str, Function]) -> str:
    host = functions.get(level.func)
    if host is None:
        return f"{level.func} is not part of this pipeline"
    if host is function:
        return "that is its own loop"
    if _is_inlined(host):
        return f"{host.name} is inlined, so it has no loops"
    stages = host.stages if level.stage is None else host.stages[level.stage : level.stage + 1]
    loops = list(dict.fromkeys(loop.var for stage in stages for loop in stage.schedule.loops))
    if level.var not in (*loops, OUTERMOST):
        return f"{host.name} has no such loop, only {', '.join(loops) or 'its outermost level'}"
    return ""


def _check_loops(function: Function) -> None:
    for stage in function.stages:
        schedule = stage.schedule
        for loop in schedule.loops:
            subject = f"the loop over {loop.var} of {function.name} cannot be {loop.kind}"
            if loop.kind is not ForKind.SERIAL and _is_inlined(function):
                raise HalideError(f"{subject}: {function.name} is inlined. Give it compute_at or compute_root")
