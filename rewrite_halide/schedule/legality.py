"""Schedules that are wrong whatever the sizes. The rest show when the loop tree is built, or at run time."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NoReturn

from ..ir.definitions import Function, Pipeline
from ..ir.errors import HalideError
from ..ir.nodes import ForKind
from ..ir.schedule import OUTERMOST, ROOT, ComputeWith, LoopLevel
from .accesses import callees
from .places import legal_places

_VERBS = {"compute_at": "computed at", "store_at": "stored at", "hoist_storage": "hoisted to"}


def check_schedules(pipeline: Pipeline) -> None:
    functions = {function.name: function for function in pipeline.functions}
    for function in pipeline.functions:
        _check_levels(function)
        for call, level in _levels(function).items():
            if level and level != ROOT and (problem := _problem_with(level, function, functions)):
                refuse_level(pipeline, function, call, problem)
        _check_loops(function)
        for index, stage in enumerate(function.stages):
            if (link := stage.schedule.compute_with) and (
                problem := _problem_sharing(function, index, link, functions)
            ):
                raise HalideError(
                    f"{stage_name(function.name, index)} cannot be computed with "
                    f"{stage_name(link.func, link.stage)}: {problem}"
                )


def refuse_level(pipeline: Pipeline, function: Function, call: str, problem: str) -> NoReturn:
    """`call` is `compute_at`, `store_at` or `hoist_storage`."""
    subject = f"{function.name} cannot be {_VERBS[call]} {_level_name(_levels(function)[call] or ROOT)}"
    raise HalideError(f"{subject}: {problem}. {legal_places(pipeline, function, call)}")


def stage_name(func: str, index: int) -> str:
    return f"update {index - 1} of {func}" if index else func


def _levels(function: Function) -> dict[str, LoopLevel | None]:
    schedule = function.schedule
    return dict(zip(_VERBS, (schedule.compute_at, schedule.store_at, schedule.hoist_at), strict=True))


def _level_name(level: LoopLevel) -> str:
    return "root" if level == ROOT else f"{level.var} of {level.func}"


def _is_inlined(function: Function) -> bool:
    return not (function.schedule.compute_at or function.stages[1:])


def _check_levels(function: Function) -> None:
    name, advice = function.name, "Give it compute_at or compute_root too"
    for call, level in () if function.schedule.compute_at else _levels(function).items():
        if level:
            raise HalideError(f"{name} is {_VERBS[call]} {_level_name(level)}, but is inlined. {advice}")
    if _is_inlined(function) and (function.stages[0].schedule.specializations or function.stages[0].schedule.failure):
        raise HalideError(f"{name} is specialized, but is inlined. {advice}, or specialize the Func that reads it")


def _problem_with(level: LoopLevel, function: Function, functions: Mapping[str, Function]) -> str:
    host = functions.get(level.func)
    if host is None:
        return f"{level.func} is not part of this pipeline"
    if host is function:
        return "that is its own loop"
    if _is_inlined(host):
        return f"{host.name} is inlined, so it has no loops"
    stages = host.stages if level.stage is None else host.stages[level.stage : level.stage + 1]
    loops = list(
        dict.fromkeys(loop.var for stage in stages for each in stage.schedule.variants() for loop in each.loops)
    )
    if level.var not in (*loops, OUTERMOST):
        return f"{host.name} has no such loop, only {', '.join(loops) or 'its outermost level'}"
    return ""


def _problem_sharing(function: Function, index: int, link: ComputeWith, functions: Mapping[str, Function]) -> str:
    other, own = functions.get(link.func), function.stages[index].schedule
    if other is None:
        return f"{link.func} is not part of this pipeline"
    if link.stage >= len(other.stages):
        return "there is no such update"
    if own.specializations or own.failure:
        return "it has specializations"
    for one, another in ((function, other), (other, function)):
        if _reads(one, another.name, functions):
            return f"{one.name} depends on {another.name}"
        if not one.schedule.compute_at:
            return f"{one.name} is inlined"
    if (level := function.schedule.compute_at) != (other_level := other.schedule.compute_at):
        return f"one is computed at {_level_name(level or ROOT)}, and the other at {_level_name(other_level or ROOT)}"
    shared = []
    for name, schedule in (
        (function.name, own),
        *((other.name, s) for s in other.stages[link.stage].schedule.variants()),
    ):
        names = [*(loop.var for loop in schedule.loops), OUTERMOST]
        if link.var not in names:
            return f"{name} has no loop over {link.var}"
        shared.append(", ".join(f"{loop.kind} {loop.var}" for loop in schedule.loops[names.index(link.var) :][::-1]))
        if shared[-1] != shared[0]:
            return f"their loops down to {link.var} must be alike, but are ({shared[0]}) and ({shared[-1]})"
    return ""


def _reads(function: Function, name: str, functions: Mapping[str, Function]) -> bool:
    """Directly or not."""
    needed = {function.name}
    for each in reversed([*functions.values()]):
        if each.name in needed:
            needed.update(callees(each))
    return name in needed


def _check_loops(function: Function) -> None:
    for schedule in (each for stage in function.stages for each in stage.schedule.variants()):
        for loop in schedule.loops:
            subject = f"the loop over {loop.var} of {function.name} cannot be {loop.kind}"
            if loop.kind is not ForKind.SERIAL and _is_inlined(function):
                raise HalideError(f"{subject}: {function.name} is inlined. Give it compute_at or compute_root")
