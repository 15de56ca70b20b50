"""A schedule from the structure of a pipeline alone. Every tail is guarded, so it works at every size.

The result is a pipeline like any that a user could have scheduled.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from ..ir import build
from ..ir.definitions import Definition, Function, Pipeline
from ..ir.nodes import ForKind
from ..ir.schedule import ROOT, Loop, LoopLevel, Split, StageSchedule, TailStrategy
from ..ir.traversal import inline_lets
from .accesses import map_function, pure_dimensions
from .auto_storage import STRIP_ROWS, choose_hosts, choose_stored, estimate_regions
from .target import Target

_VECTOR_BITS = 512
_MAX_LANES = 32
_STRIP_ELEMENTS = 1 << 14  # where there is only one dimension
_STRIP_COLUMNS = 128  # where a reduction runs down each of them
_GPU_TILES = {1: (256,), 2: (32, 8)}


def schedule_automatically(pipeline: Pipeline, target: Target) -> Pipeline:
    functions = {function.name: map_function(function, inline_lets) for function in pipeline.functions}
    in_order = list(functions.values())
    regions = estimate_regions(in_order)
    stored = choose_stored(in_order, regions)
    hosts = {} if target.is_gpu else choose_hosts(in_order, stored, regions)

    def scheduled(function: Function) -> Function:
        host = hosts.get(function.name)
        level = LoopLevel(host, _split(functions[host].vars[1], STRIP_ROWS).outer) if host else ROOT
        sizes = dict(zip(function.vars, map(len, regions[function.name]), strict=True))
        loops = _for_gpu if target.is_gpu else partial(_for_cpu, sizes=sizes, is_parallel=not host)
        stages = tuple(replace(stage, schedule=loops(function, stage)) for stage in function.stages)
        return replace(function, stages=stages, schedule=replace(function.schedule, compute_at=level))

    chosen = tuple(scheduled(function) if function.name in stored else function for function in in_order)
    return replace(pipeline, functions=chosen, is_scheduled=True)


def _variables(function: Function, stage: Definition) -> tuple[list[str], list[Loop]]:
    """The pure variables and the reduction loops, innermost first."""
    pure = [function.vars[dimension] for dimension in sorted(pure_dimensions(function, stage))]
    return pure, [loop for loop in stage.schedule.loops if loop.is_reduction]


def _for_cpu(function: Function, stage: Definition, sizes: Mapping[str, int], is_parallel: bool) -> StageSchedule:
    """Parallel strips of rows, vectors along them, and a reduction inside each vector."""
    pure, reductions = _variables(function, stage)
    if not pure:
        return stage.schedule
    is_dense, steps, loops = pure[0] == function.vars[0], [], list(map(Loop, pure))
    across, strip = pure[:2][-1], _STRIP_ELEMENTS if is_dense and not pure[1:] else STRIP_ROWS
    if is_dense and not pure[1:] and reductions:
        strip = _STRIP_COLUMNS
    if is_parallel and sizes[across] > strip:
        strips = _split(across, strip)
        loops = [Loop(strips.inner if var == across else var) for var in pure]
        steps, loops = [strips], [*loops, Loop(strips.outer, ForKind.PARALLEL)]
    lanes = min(_VECTOR_BITS // max(type_.bits for type_ in function.types), _MAX_LANES)
    if not is_dense or sizes[pure[0]] < lanes:
        return StageSchedule((*reductions, *loops), tuple(steps))
    vectors = _split(loops[0].var, lanes)
    inside = [Loop(vectors.inner, ForKind.VECTORIZED), *reductions, Loop(vectors.outer)]
    return StageSchedule((*inside, *loops[1:]), (*steps, vectors))


def _for_gpu(function: Function, stage: Definition) -> StageSchedule:
    """A work-item for each point of the first two dimensions."""
    pure, reductions = _variables(function, stage)
    if not pure:
        return stage.schedule
    tiled = pure[:2]
    steps = [_split(var, size) for var, size in zip(tiled, _GPU_TILES[len(tiled)], strict=True)]
    threads = [Loop(step.inner, ForKind.GPU_THREAD) for step in steps]
    blocks = [Loop(step.outer, ForKind.GPU_BLOCK) for step in steps]
    return StageSchedule((*reductions, *map(Loop, pure[2:]), *threads, *blocks), tuple(steps))


def _split(var: str, factor: int) -> Split:
    return Split(var, f"{var}.outer", f"{var}.inner", build.i32(factor), TailStrategy.GuardWithIf)
