"""The levels at which a Func may be computed or stored, for the message that refuses another."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from ..ir.definitions import Function, Pipeline
from ..ir.nodes import ForKind
from ..ir.schedule import OUTERMOST, ROOT, LoopLevel, StageSchedule
from .accesses import callees

# The levels around something, outermost first, and whether the iterations of each run one after another.
_Path = dict[LoopLevel, bool]


def legal_places(pipeline: Pipeline, function: Function, call: str) -> str:
    """A sentence that lists them. `call` is `compute_at`, `store_at` or `hoist_storage`."""
    path, schedule = _around_uses(pipeline)[function.name], function.schedule
    levels = list(path)
    if call != "compute_at":
        levels = list(_down_to(path, schedule.compute_at))
        levels = levels[max((depth for depth, level in enumerate(levels) if not path[level]), default=0) :]
        if call == "hoist_storage" and schedule.store_at in levels:
            levels = levels[: levels.index(schedule.store_at) + 1]

    def as_call(level: LoopLevel) -> str:
        if level == ROOT:
            return f"{function.name}.{call.removesuffix('_at')}_root()"
        return f"{function.name}.{call}({level.func}, {'Var.outermost()' if level.var == OUTERMOST else level.var})"

    return f"The legal places are: {', '.join(map(as_call, levels))}"


def _around_uses(pipeline: Pipeline) -> dict[str, _Path]:
    """For each Func, the levels that are around all its uses."""
    functions = {function.name: function for function in pipeline.functions}
    found: dict[str, _Path] = {output.name: {ROOT: True} for output in pipeline.outputs}
    for function in reversed(pipeline.functions):
        uses, level = found.setdefault(function.name, {ROOT: True}), function.schedule.compute_at
        for index, stage in enumerate(function.stages):
            paths = [uses]
            if level or function.stages[1:]:
                outside = _down_to(uses, level)
                paths = [outside | _own(function, index, each, functions) for each in stage.schedule.variants()]
            for name in callees(function, stage):
                found[name] = _common([found.get(name, paths[0]), *paths])
    return found


def _own(function: Function, index: int, schedule: StageSchedule, functions: Mapping[str, Function]) -> _Path:
    """A loop that stages share has a level for each of their Funcs."""
    links = [(f.name, stage.schedule.compute_with) for f in functions.values() for stage in f.stages]
    partners = [(name, link.var) for name, link in links if link and (link.func, link.stage) == (function.name, index)]
    partners += [(link.func, link.var)] if (link := schedule.compute_with) else []
    path: _Path = {}
    for var, kind in [(OUTERMOST, ForKind.SERIAL), *((loop.var, loop.kind) for loop in schedule.loops[::-1])]:
        path[LoopLevel(function.name, var)] = kind in (ForKind.SERIAL, ForKind.UNROLLED)
        path |= {LoopLevel(name, var): True for name, _ in partners}
        partners = [(name, last) for name, last in partners if last != var]
    return path


def _down_to(path: _Path, level: LoopLevel | None) -> _Path:
    levels: Sequence[LoopLevel] = list(path)
    last = level and LoopLevel(level.func, level.var)
    return {each: path[each] for each in levels[: levels.index(last) + 1]} if last in path else path


def _common(paths: Iterable[_Path]) -> _Path:
    first, *others = paths
    shared = (level for level in first if all(level in other for other in others))
    return {level: all(path[level] for path in (first, *others)) for level in shared}
