"""The loops of a stage, on a CPU and on a GPU. No tail reads an image or writes an output outside its region."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from math import prod
from typing import NamedTuple

from ...ir.definitions import Definition
from ...ir.nodes import ForKind
from ...ir.remarks import remark
from ...ir.schedule import StageSchedule, TailStrategy
from ..nesting import Loops, plain_loops
from .costs import Costs, Shape
from .graph import Body, Point, Profile, volume
from .machine import Machine
from .tiles import Group

_LEAST_TASK = 20_000  # cycles; a stage with fewer in all is neither parallel nor vectorized
_SCAN_BYTES = 1024  # of each row, for one task of a scan down the columns
_GRID_DIMENSIONS = 3
_MOST_IN_A_ROW = 64  # threads, for a stage with one Var: it has few points, and they should make many blocks


class Levels(NamedTuple):
    """The loops of a host at which others go."""

    storage: str
    rows: str
    registers: str


def accumulator_loops(
    stage: Definition, variables: Sequence[str], point: Point, group: Group, shape: Shape
) -> StageSchedule:
    """A reduction over one register tile of its reader."""
    loops = Loops()
    across, down = (
        next(var for var, form in zip(variables, point, strict=True) if form.slope(axis or ""))
        for axis in (group.across, group.down)
    )
    loops.add(across, kind=ForKind.VECTORIZED if shape.lanes > 1 else ForKind.SERIAL)
    loops.add(down, kind=ForKind.UNROLLED)
    loops.add_reductions(stage)
    loops.add(*(var for var in variables if var not in (across, down)))
    return loops.schedule()


def lane_loops(stage: Definition, variables: Sequence[str]) -> StageSchedule:
    """Of partial results whose last dimension is one vector."""
    loops = Loops()
    loops.add(variables[-1], kind=ForKind.VECTORIZED)
    loops.add_reductions(stage, is_cut=True)
    loops.add(*variables[:-1])
    return loops.schedule()


class CpuLoops:
    def __init__(self, costs: Costs) -> None:
        self._costs = costs

    def host(self, group: Group, shape: Shape) -> tuple[StageSchedule, Levels]:
        """Parallel tiles, the rows of each, and vectors along those."""
        profile, (width, height, holds_depth), loops = group.host, group.tiling, Loops()
        across, down = group.across, group.down
        if across is None or (not group.members and shape.cycles * prod(profile.sizes.values()) < _LEAST_TASK):
            _remark_on_brief_stage(profile, 0)
            return plain_loops(profile.function.stages[0]), Levels("", "", "")
        depth = [var for var in profile.function.vars if var not in (across, down, *shape.channels)]
        is_cut = across in shape.tally.tagged or shape.rows > 1  # whole register tiles keep no guards
        tiles, columns = loops.split(across, "tile", "column", width, TailStrategy.Predicate)
        strips, rows = loops.split(down, "strip", "row", height, TailStrategy.Predicate) if down else (None, None)
        groups = loops.unroll(shape.channels)
        vectors = self._vectorize(loops, columns, profile, shape, TailStrategy.Predicate)
        if rows and shape.rows > 1:
            rows, lines = loops.split(rows, "block", "line", shape.rows, TailStrategy.Predicate)
            loops.add(lines, kind=ForKind.UNROLLED)
        # A last vector that is moved back would hide which points are even.
        loops.add(vectors, is_cut=is_cut or self._has_phases(profile, shape))
        loops.add(*groups, *(depth if holds_depth else ()))
        loops.add(rows, is_cut=shape.rows > 1)
        outside = [] if holds_depth else depth
        spread = [var for var in (tiles, strips, *outside) if var][:_GRID_DIMENSIONS]
        serial = [var for var in outside if var not in spread]
        loops.add(*serial)
        loops.add(*spread, kind=ForKind.PARALLEL)
        storage = (serial or spread)[0]
        return loops.schedule(), Levels(storage, rows or storage, vectors)

    def _has_phases(self, profile: Profile, shape: Shape) -> bool:
        """Where it reads a Func of half its size, the even and the odd points each get a vector."""
        graph = self._costs.graph
        is_large = 2 * volume(profile.layout.region) >= max(volume(graph.layouts[o].region) for o in graph.outputs)
        slopes = {abs(form.slope(profile.dense_var or "")) for read in shape.tally.loads for form in read.point} - {0}
        return shape.lanes > 1 and not shape.channels and not shape.tally.chain and slopes == {0.5} and is_large

    def _vectorize(self, loops: Loops, var: str, profile: Profile, shape: Shape, tail: TailStrategy) -> str:
        if not self._has_phases(profile, shape):
            return loops.vectorize(var, shape.lanes, tail)
        vectors, both = loops.split(var, "vector", "both", 2 * shape.lanes, tail)
        lanes, phase = loops.split(both, "lane", "phase", 2, TailStrategy.GuardWithIf)
        loops.add(phase, kind=ForKind.UNROLLED)
        loops.add(lanes, kind=ForKind.VECTORIZED)
        return vectors

    def member(self, profile: Profile, shape: Shape) -> StageSchedule:
        """Of a Func without updates."""
        loops, across = Loops(), profile.dense_var
        groups = loops.unroll(shape.channels)
        if across:
            vectors = self._vectorize(loops, across, profile, shape, self._tail(profile, shape))
            loops.add(vectors, is_cut=across in shape.tally.tagged)
        loops.add(*groups, *(var for var in profile.function.vars if var not in (across, *shape.channels)))
        return loops.schedule()

    def _tail(self, profile: Profile, shape: Shape) -> TailStrategy:
        """Rounding up needs no scalar loop. But it must read no image, and stale bits make slow floats."""
        loads = shape.tally.loads
        is_safe = all(read.target not in self._costs.graph.images for read in loads) and not shape.tally.has_floats
        return TailStrategy.RoundUp if is_safe else TailStrategy.Predicate

    def staged(self, profile: Profile, body: Body, shape: Shape, is_root: bool, free: Collection[str]) -> StageSchedule:
        """A stage of a Func whose updates need storage. No two iterations that differ in a `free` RVar meet."""
        loops, stage = Loops(), body.definition
        sizes = {var: profile.sizes[var] for var in body.pure}
        cycles = shape.cycles * prod(sizes.values())
        if is_root and cycles < _LEAST_TASK:
            _remark_on_brief_stage(profile, profile.bodies.index(body))
            return plain_loops(stage)
        across = profile.dense_var if profile.dense_var in body.pure else None
        others = [var for var in body.pure if var not in (across, *shape.channels)]
        is_scan = any(form.variables & body.domain.keys() for form in body.store)
        columns, tasks = across, []
        if is_root and across and (is_scan or not others):
            width = _SCAN_BYTES * 8 // profile.bits if is_scan else sizes[across] * _LEAST_TASK / cycles
            tiles, columns = loops.split(
                across, "tile", "column", _power_of_two(max(width, shape.lanes)), TailStrategy.Predicate
            )
            tasks = [tiles]
        if is_root and others:
            longest = max(others, key=sizes.__getitem__)
            height = _power_of_two(sizes[longest] * _LEAST_TASK / cycles)
            strips, others[others.index(longest)] = loops.split(longest, "strip", "row", height, TailStrategy.Predicate)
            tasks.append(strips)
        groups = loops.unroll(shape.channels)
        vectors = columns and loops.vectorize(columns, shape.lanes, TailStrategy.Predicate)
        loops.add(vectors if is_scan else None, is_cut=True)
        loops.add_reductions(stage, is_cut=not (is_scan and across))
        loops.add(None if is_scan else vectors, is_cut=True)
        loops.add(*groups, *others)
        loops.add(*tasks, kind=ForKind.PARALLEL)
        return loops.schedule() if tasks or not is_root else _with_free_loop(loops.schedule(), free, ForKind.PARALLEL)


class GpuLoops:
    def __init__(self, machine: Machine) -> None:
        self._threads = machine.threads

    def host(self, group: Group, shape: Shape) -> tuple[StageSchedule, Levels]:
        """A thread for each point of a block, or for a few rows of one column."""
        profile, loops = group.host, Loops()
        if group.across is None:
            return plain_loops(profile.function.stages[0]), Levels("", "", "")
        axes = [var for var in (group.across, group.down) if var]
        depth = [var for var in profile.function.vars if var not in (*axes, *shape.channels)]
        halves = [
            loops.split(v, "block", "thread", n, TailStrategy.GuardWithIf)
            for v, n in zip(axes, group.tiling, strict=False)
        ]
        blocks, threads = map(list, zip(*halves, strict=True))
        groups = loops.unroll(shape.channels)
        if shape.rows > 1:
            threads[1], lines = loops.split(threads[1], "own", "line", shape.rows, TailStrategy.GuardWithIf)
            loops.add(lines, kind=ForKind.UNROLLED)
        spread = depth[: _GRID_DIMENSIONS - len(blocks)]
        inside = [*groups, *depth[len(spread) :]]
        loops.add(*inside)
        loops.add(*threads, kind=ForKind.GPU_THREAD, is_cut=shape.rows > 1)
        loops.add(*blocks, *spread, kind=ForKind.GPU_BLOCK)
        return loops.schedule(), Levels(blocks[0], blocks[0], [*inside, *threads][0])

    def member(self, profile: Profile, axes: Sequence[str], sizes: Sequence[int]) -> StageSchedule:
        """The block's threads cover it in a few passes."""
        loops = Loops()
        halves = [
            loops.split(v, "pass", "thread", n, TailStrategy.GuardWithIf) for v, n in zip(axes, sizes, strict=False)
        ]
        loops.add(*(passes for passes, _ in halves), *(var for var in profile.function.vars if var not in axes))
        loops.add(*(threads for _, threads in halves), kind=ForKind.GPU_THREAD)
        return loops.schedule()

    def staged(self, profile: Profile, body: Body, free: Collection[str]) -> StageSchedule:
        if not body.pure:
            return _with_free_loop(plain_loops(body.definition), free, ForKind.GPU_BLOCK)
        return self.by_points(body.definition, sorted(body.pure, key=lambda var: var != profile.dense_var))

    def by_points(self, stage: Definition, variables: Sequence[str]) -> StageSchedule:
        """A thread for each point of the first two Vars. It runs the other loops."""
        loops, axes = Loops(), variables[:2]
        sizes = self._threads if axes[1:] else (min(prod(self._threads), _MOST_IN_A_ROW),)
        halves = [
            loops.split(v, "block", "thread", n, TailStrategy.GuardWithIf) for v, n in zip(axes, sizes, strict=True)
        ]
        loops.add_reductions(stage)
        loops.add(*variables[2:])
        loops.add(*(threads for _, threads in halves), kind=ForKind.GPU_THREAD)
        loops.add(*(blocks for blocks, _ in halves), kind=ForKind.GPU_BLOCK)
        return loops.schedule()


def _remark_on_brief_stage(profile: Profile, stage: int) -> None:
    sizes = [round(size) for size in profile.sizes.values()]
    reason = f"the automatic schedule expects too little work, at sizes {sizes}. set_estimates() gives it others"
    remark((profile.function.name, stage), reason)


def _with_free_loop(schedule: StageSchedule, free: Collection[str], kind: ForKind) -> StageSchedule:
    loops = tuple(replace(loop, kind=kind) if loop.var in free else loop for loop in schedule.loops)
    return replace(schedule, loops=loops)


def _power_of_two(least: float) -> int:
    return 1 << (max(round(least), 1) - 1).bit_length()
