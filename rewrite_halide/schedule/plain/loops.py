"""The loops of a stage that runs by itself, across its Vars. No tail touches a point outside the stage's region."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf, prod

from ...ir.definitions import Definition, Function
from ...ir.nodes import ForKind, Op
from ...ir.operators import TAGS
from ...ir.schedule import FuncSchedule, Loop, StageSchedule, TailStrategy
from ...ir.traversal import free_variables, walk
from ..nesting import Loops, plain_loops
from ..recurrences import step_of
from ..target import Target

MOST_CHANNELS = 4
_LEAST_POINTS = 1 << 10  # a stage with fewer is neither parallel nor vectorized
_TASK_POINTS = 1 << 14
_TASKS_A_CORE = 4
_MOST_LANES = 32
_SCAN_VECTORS = 32  # across one task of a scan down the columns
_GRID_DIMENSIONS = 3
_WARP, _BEST_BLOCK = 32, 256  # threads
_MOST_IN_A_ROW = 64  # threads, for a stage with one Var: it has few points, and they should make many blocks


def on_cpu(
    stage: Definition,
    sizes: Mapping[str, float],
    dense: str | None,
    channels: Sequence[str],
    points: float,
    target: Target,
    is_scan: bool = False,
) -> StageSchedule:
    """Parallel strips, and vectors along `dense`. `sizes` has the stage's Vars, and `channels` are interleaved."""
    if not (_LEAST_POINTS <= points < inf and sizes):  # lowering refuses a stage without bounds
        return plain_loops(stage)
    loops, tasks, columns, lanes = Loops(), [], None, 1
    share = min(_TASK_POINTS / points, 1)  # of the stage, for one task
    others = [var for var in sizes if var != dense and var not in channels]
    is_scan |= any(v.name == rvar.name for arg in stage.args for v in free_variables(arg) for rvar in stage.domain)
    if dense and dense in sizes:
        bits = max(min(value.type.bits for value in stage.values), 8)
        columns, lanes = dense, min(target.vector_bits // bits, _MOST_LANES, 1 << int(sizes[dense]).bit_length() - 1)
        rows = prod(sizes[var] for var in others)
        if is_scan or rows < _TASKS_A_CORE * target.cores:
            width = sizes[dense] * rows * share
            if is_scan:  # whole cache lines of each row, as far as that leaves a task for each core
                width = min(lanes * _SCAN_VECTORS, sizes[dense] * rows / (_TASKS_A_CORE * target.cores))
            tiles, columns = loops.split(dense, "tile", "column", _power_of_two(width, lanes), TailStrategy.Predicate)
            tasks.append(tiles)
    if others:
        longest = max(reversed(others), key=sizes.__getitem__)
        height = _power_of_two(sizes[longest] * share)
        strips, others[others.index(longest)] = loops.split(longest, "strip", "row", height, TailStrategy.Predicate)
        tasks.append(strips)
        while len(tasks) < _GRID_DIMENSIONS and sizes[longest] < _TASKS_A_CORE * target.cores and others[-1] in sizes:
            tasks.append(others.pop())
    groups = loops.unroll({var: int(sizes[var]) for var in channels if var in sizes})
    vectors = columns and loops.vectorize(columns, lanes, TailStrategy.Predicate)
    is_cut = bool(stage.domain) or any(isinstance(node, Op) and node.op in TAGS for node in walk(*stage.expressions))
    loops.add(vectors if is_scan else None, is_cut=is_cut)
    loops.add_reductions(stage, is_cut=not vectors)
    loops.add(None if is_scan else vectors, is_cut=is_cut)
    loops.add(*groups, *others)
    loops.add(*tasks, kind=ForKind.PARALLEL)
    return loops.schedule()


def on_gpu(stage: Definition, variables: Sequence[str], target: Target) -> StageSchedule:
    """A thread for each point of the first two Vars. It runs the other loops."""
    if not variables:
        return plain_loops(stage)
    loops, threads = Loops(), 1 << min(target.group_size, _BEST_BLOCK).bit_length() - 1
    across = min(threads, _WARP)
    sizes = (across, threads // across) if variables[1:] else (min(threads, _MOST_IN_A_ROW),)
    halves = [
        loops.split(v, "block", "thread", n, TailStrategy.GuardWithIf) for v, n in zip(variables, sizes, strict=False)
    ]
    loops.add_reductions(stage)
    loops.add(*variables[2:])
    loops.add(*(each for _, each in halves), kind=ForKind.GPU_THREAD)
    loops.add(*(blocks for blocks, _ in halves), kind=ForKind.GPU_BLOCK)
    return loops.schedule()


def step_on_gpu(function: Function, variables: Sequence[str], target: Target) -> StageSchedule:
    """Each thread has a whole line along the recurrence."""
    assert function.recurrence
    var, step = function.recurrence.var, step_of(replace(function, schedule=FuncSchedule()))
    across = on_gpu(step, others, target) if (others := [each for each in variables if each != var]) else None
    return replace(across, loops=(*_whole(var), *across.loops)) if across else plain_loops(step)


def step_on_cpu(function: Function, sizes: Mapping[str, float], dense: str | None, target: Target) -> StageSchedule:
    """Each task has whole lines along the recurrence."""
    assert function.recurrence
    var, step = function.recurrence.var, step_of(replace(function, schedule=FuncSchedule()))
    others = {each: size for each, size in sizes.items() if each != var}
    if not (others and _LEAST_POINTS <= prod(sizes.values()) < inf):
        return plain_loops(step)
    across = on_cpu(step, others, dense, (), prod(sizes.values()), target, is_scan=dense != var)
    place = 0 if dense == var else sum(loop.kind is not ForKind.PARALLEL for loop in across.loops)
    return replace(across, loops=(*across.loops[:place], *_whole(var, is_cut=dense == var), *across.loops[place:]))


def _whole(var: str, is_cut: bool = False) -> list[Loop]:
    loops = Loops()
    loops.add(var, is_cut=is_cut)
    return loops.loops


def _power_of_two(*least: float) -> int:
    return 1 << (max(round(max(least)), 1) - 1).bit_length()
