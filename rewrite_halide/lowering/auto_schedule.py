"""A schedule from the structure of a pipeline alone. Every tail is guarded, so it works at every size."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from math import prod

from ..ir import build
from ..ir.definitions import Definition, Function, Pipeline
from ..ir.nodes import Call, CallKind, Expr, ForKind, Node, Op
from ..ir.schedule import ROOT, Loop, Split, StageSchedule, TailStrategy
from ..ir.traversal import free_variables, inline_lets, substitute, walk
from .accesses import calls_in, expressions_of, map_function, pure_dimensions
from .bounds import Bounds
from .ends import constant, extent_of
from .target import Target

_CHEAP_OPERATORS = 32  # around at most one load: boundary conditions and casts stay below it
_MAX_TABLE = 1 << 22  # elements, of a Func that is read at data-dependent coordinates
_VECTOR_BYTES = 64
_STRIP_ROWS = 8
_STRIP_ELEMENTS = 1 << 14  # where there is only one dimension
_GPU_TILES = {1: (256,), 2: (32, 8)}

_Use = tuple[tuple[str, int], tuple[Expr, ...]]  # a stage that has loops, and the point that it reads


def schedule_automatically(pipeline: Pipeline, target: Target) -> Pipeline:
    functions = [map_function(function, inline_lets) for function in pipeline.functions]
    stored = _choose_stored(functions)

    def scheduled(function: Function) -> Function:
        stages = tuple(replace(stage, schedule=_loops(function, stage, target)) for stage in function.stages)
        return replace(function, stages=stages, schedule=replace(function.schedule, compute_at=ROOT))

    chosen = tuple(scheduled(function) if function.name in stored else function for function in functions)
    return replace(pipeline, functions=chosen, is_scheduled=True)


def _choose_stored(functions: list[Function]) -> set[str]:
    """A Func is inlined if it is cheap, or if that computes it at one point for each point of one stage."""
    cheap = _cheap(functions)
    uses: dict[str, dict[_Use, None]] = defaultdict(dict)
    repeated: set[Expr] = set()  # reduction variables
    stored = {functions[-1].name}
    for function in reversed(functions):
        own = list(uses[function.name])
        is_reused = own[1:] or any(not repeated.isdisjoint(free_variables(arg)) for _, args in own for arg in args)
        is_pointwise = len(pure_dimensions(function)) == len(function.vars)
        if function.name not in cheap and (is_reused or not is_pointwise) and _fits_storage(own):
            stored.add(function.name)
        for index, stage in enumerate(function.stages):
            repeated.update(build.variable(variable.name) for variable in stage.domain)
            # Two uses are enough to show reuse, and keeping more could take exponential time.
            places = [((function.name, index), None)] if function.name in stored else _telling(own)
            for call in calls_in(expressions_of(stage)):
                for user, args in places if call.kind is CallKind.FUNC and call.name != function.name else ():
                    values = {} if args is None else dict(zip(function.vars, args, strict=True))
                    uses[call.name][user, tuple(substitute(arg, values) for arg in call.args)] = None
    return stored


def _telling(uses: list[_Use]) -> list[tuple[tuple[str, int], tuple[Expr, ...] | None]]:
    return [*sorted(uses, key=lambda use: _fits_storage([use]))[:2]]


def _cheap(functions: Iterable[Function]) -> dict[str, int]:
    """The Funcs that cost about as much as loading them would, with their counts of operators."""
    sizes: dict[str, int] = {}
    reductions = set()

    def below(node: Node) -> tuple[Expr, ...]:
        return node.args if isinstance(node, Op) else ()

    for function in functions:
        if function.stages[1:]:
            reductions.add(function.name)
            continue
        values = function.stages[0].values
        calls = calls_in(values)
        size = sum(
            sizes.get(node.name, 0) if isinstance(node, Call) else isinstance(node, Op)
            for node in walk(*values, below=below)
        )
        # Around a reduction it is the Func that gets storage, so that the reduction stays in registers.
        if len(calls) <= 1 and size <= _CHEAP_OPERATORS and not any(call.name in reductions for call in calls):
            sizes[function.name] = size
    return sizes


def _fits_storage(uses: Iterable[_Use]) -> bool:
    """Data may pick coordinates out of a range that has no bounds, or one that is too large to fill."""
    bounds = Bounds({})
    for _, args in uses:
        intervals = [bounds.of(arg) for arg in args]
        extents = [extent_of((each.min, each.max)) for each in intervals if each.min and each.max]
        if len(extents) < len(args) or prod(constant(extent) or 1 for extent in extents) > _MAX_TABLE:
            return False
    return True


def _loops(function: Function, stage: Definition, target: Target) -> StageSchedule:
    pure = [function.vars[dimension] for dimension in sorted(pure_dimensions(function, stage))]
    reductions = [loop for loop in stage.schedule.loops if loop.is_reduction]
    if not pure:
        return stage.schedule
    if target.is_gpu:
        tiled = pure[:2]
        steps = [_split(var, size) for var, size in zip(tiled, _GPU_TILES[len(tiled)], strict=True)]
        threads = [Loop(step.inner, ForKind.GPU_THREAD) for step in steps]
        blocks = [Loop(step.outer, ForKind.GPU_BLOCK) for step in steps]
        return StageSchedule((*reductions, *map(Loop, pure[2:]), *threads, *blocks), tuple(steps))
    is_dense = pure[0] == function.vars[0]
    strips = _split(pure[:2][-1], _STRIP_ELEMENTS if is_dense and not pure[1:] else _STRIP_ROWS)
    row, *rest = (strips.inner if var == strips.old else var for var in pure)
    outside = [*map(Loop, rest), Loop(strips.outer, ForKind.PARALLEL)]
    if not is_dense:
        return StageSchedule((*reductions, Loop(row), *outside), (strips,))
    vectors = _split(row, min(_VECTOR_BYTES * 8 // max(type_.bits for type_ in function.types), 32))
    inside = [Loop(vectors.inner, ForKind.VECTORIZED), *reductions, Loop(vectors.outer)]
    return StageSchedule((*inside, *outside), (strips, vectors))


def _split(var: str, factor: int) -> Split:
    return Split(var, f"{var}.outer", f"{var}.inner", build.i32(factor), TailStrategy.GuardWithIf)
