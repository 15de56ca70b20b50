"""The loops of a planned stage. No tail reads an image or writes an output outside its region."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ....ir.definitions import Definition
from ....ir.nodes import ForKind
from ....ir.schedule import OUTERMOST, StageSchedule, TailStrategy
from ...nesting import Loops
from ..model import Point, Shape, reductions_are_outside
from ..search import GRID_DIMENSIONS, Nest, Part

_MANY_TILES = 12


class Written(NamedTuple):
    """A stage's loops, and those of them at which other Funcs go."""

    schedule: StageSchedule
    storage: str  # around a tile, or around a step of a reduction
    rows: str
    registers: str  # around a register tile


class _Stage:
    """Loops are added from the innermost. Each Var has a name for what is left of it."""

    def __init__(self, nest: Nest, part: Part) -> None:
        self.part, self.shape, self.loops = part, nest.shape_of(part), Loops()
        self.left = {var: var for var in part.tally.body.pure}
        self.tiling, self._definition = nest.tiling, part.tally.body.definition
        is_update = part.tally.stage and not part.tally.is_step
        self._shifts = nest.machine.shifts_tails and not (is_update or part.profile.function.effects)
        self.tail = TailStrategy.ShiftInwards if self._shifts else TailStrategy.Predicate

    def split(self, var: str, outer: str, inner: str, factor: int, tail: TailStrategy) -> str:
        """Leaves the outer half, and gives the inner."""
        self.left[var], inside = self.loops.split(self.left[var], outer, inner, factor, tail)
        return inside

    def unroll(self, counts: Mapping[str, int], tail: TailStrategy) -> None:
        for var, count in counts.items():
            self.loops.add(self.split(var, "block", "line", count, tail), kind=ForKind.UNROLLED)

    def copies(self) -> dict[str, int]:
        return {each.var: each.number for each in self.shape.tally.copies if each.var != self.part.across}

    def add(self, *variables: str | None) -> None:
        """What is left of these Vars. The steady state of a register tile keeps no guards."""
        for var in variables:
            if var and var in self.left:
                is_cut = (
                    self._is_cut_across() if var == self.part.across else var in self.shape.rows and not self._shifts
                )
                self.loops.add(self.left.pop(var), is_cut=is_cut)

    def _is_cut_across(self) -> bool:
        tally, across = self.shape.tally, self.part.across
        # A last vector that is moved back would hide which points are even.
        has_phases = any(each.var == across for each in tally.copies)
        has_guards = bool(tally.tiles or tally.stage) and self.shape.lanes > 1 and not self._shifts
        return across in tally.tagged or has_phases or has_guards

    def add_register_tile(self, tail: TailStrategy) -> None:
        shape, across = self.shape, self.part.across
        lanes = None
        if across and (factor := shape.factors[across]) > 1:
            # A vector that moves back loses its phase, and each of its many copies would keep every select.
            tail = TailStrategy.GuardWithIf if factor > 2 * shape.lanes else tail
            lanes = self.split(across, "vector", "lane", factor, tail)
            if factor > shape.lanes:
                lanes, phase = self.loops.split(lanes, "pair", "phase", factor // shape.lanes, TailStrategy.GuardWithIf)
                self.loops.add(phase, kind=ForKind.UNROLLED)
        # Stores that lie side by side must follow each other, to be joined: so phases come first, and then channels.
        self.unroll(self.copies(), TailStrategy.GuardWithIf)
        self.loops.add(lanes, kind=ForKind.VECTORIZED if shape.lanes > 1 else ForKind.SERIAL)
        self.unroll(shape.rows, self.tail)

    def add_reductions(self, is_cut: bool) -> None:
        self.loops.add_reductions(self._definition, is_cut)

    def add_row(self, tail: TailStrategy) -> None:
        """With the stage's own RVars, unless they go around all its rows."""
        tally, across = self.part.tally, self.part.across
        self.add_register_tile(tail)
        is_outside = reductions_are_outside(tally, across)
        if not is_outside:
            self.add_reductions(is_cut=True)
        self.add(across)
        if is_outside and (self.part.profile.needs_storage or tally.slice_of):
            self.add_reductions(is_cut=bool(tally.slice_of and self.part.profile.needs_storage))


def cpu_host(nest: Nest) -> Written:
    """Parallel tiles, the rows of each, and register tiles along those."""
    stage = _Stage(nest, nest.host)
    (extents, down), across, tiles = stage.tiling, nest.host.across, list[str]()
    for var in stage.tiling.cut_vars(across):
        factor = stage.shape.factors.get(var, 1)
        if (extent := -(-(extents[var] or 1) // factor) * factor) > 1:
            # Tiles that all have one size give simpler loops, and the last of many repeats little.
            tail = stage.tail if nest.tilings.sizes[var] >= _MANY_TILES * extent else TailStrategy.Predicate
            inside = stage.split(var, *(("tile", "column") if var == across else ("strip", "row")), extent, tail)
            tiles.append(stage.left[var])
            stage.left[var] = inside
        else:
            tiles.append(stage.left.pop(var))
    stage.add_row(stage.tail)
    stage.add(*(var for var in list(stage.left) if var != down))
    rows = stage.left.get(down or "")
    stage.add(down)
    # Loops beyond the grid's run in each task.
    stage.loops.add(*tiles[GRID_DIMENSIONS:])
    stage.loops.add(*tiles[:GRID_DIMENSIONS], kind=ForKind.PARALLEL)
    storage = next(iter(tiles[GRID_DIMENSIONS:] or tiles), OUTERMOST)
    return Written(stage.loops.schedule(), storage, rows or storage, _around(stage))


def _around(stage: _Stage) -> str:
    """The innermost loop that is no part of a register tile."""
    inner = (ForKind.VECTORIZED, ForKind.UNROLLED)
    return next((loop.var for loop in stage.loops.loops if loop.kind not in inner), OUTERMOST)


def cpu_member(nest: Nest, part: Part) -> Written:
    stage, tally, down = _Stage(nest, part), part.tally, nest.tiling.down or ""
    # Rounding up needs no scalar loop. But it must read no image, and stale bits make slow floats.
    is_plain = not (part.profile.bodies[1:] or tally.has_floats)
    is_safe = is_plain and tally.graph.images.isdisjoint(tally.loads) and not tally.loops
    stage.add_row(TailStrategy.RoundUp if is_safe and stage.tail is TailStrategy.Predicate else stage.tail)
    moving = [var for var, form in zip(part.profile.function.vars, part.point, strict=True) if form.slope(down)]
    stage.add(*(var for var in list(stage.left) if var not in moving))
    rows = next((stage.left[var] for var in moving if var in stage.left), None)
    stage.add(*moving)
    if reductions_are_outside(tally, part.across) and not (part.profile.needs_storage or tally.slice_of):
        stage.add_reductions(is_cut=False)
    step = next((loop.var for loop in stage.loops.loops if loop.is_reduction), OUTERMOST)
    return Written(stage.loops.schedule(), step, rows or step, _around(stage))


def gpu_host(nest: Nest) -> Written:
    """A thread for each point of a block, or for a few rows of one column. It runs the other loops."""
    stage = _Stage(nest, nest.host)
    (extents, down), across, blocks, threads = stage.tiling, nest.host.across, list[str](), list[str]()
    for var in stage.tiling.cut_vars(across):
        if var in (across, down):
            factor = stage.shape.factors.get(var, 1)
            inside = stage.split(
                var, "block", "thread", -(-(extents[var] or 1) // factor) * factor, TailStrategy.GuardWithIf
            )
            blocks.append(stage.left[var])
            stage.left[var] = inside
            threads.append(var)
        elif len(blocks) < GRID_DIMENSIONS:
            blocks.append(stage.left.pop(var))
    stage.unroll(stage.copies() | dict(stage.shape.rows), TailStrategy.GuardWithIf)
    stage.add_reductions(is_cut=False)
    stage.add(*(var for var in list(stage.left) if var not in threads))
    stage.loops.add(*(stage.left[var] for var in threads), kind=ForKind.GPU_THREAD, is_cut=bool(stage.shape.rows))
    stage.loops.add(*blocks, kind=ForKind.GPU_BLOCK)
    storage = next(iter(blocks), OUTERMOST)
    return Written(stage.loops.schedule(), storage, storage, _around(stage))


def gpu_member(nest: Nest, part: Part) -> Written:
    """The block's threads cover it in a few passes."""
    stage, host, threads = _Stage(nest, part), nest.shape_of(nest.host), list[str]()
    moving = dict(zip(part.profile.function.vars, part.point, strict=True))
    stage.unroll(stage.copies() | dict(stage.shape.rows), TailStrategy.GuardWithIf)
    for axis in filter(None, (nest.host.across, nest.tiling.down)):
        count = -(-(nest.tiling.extents[axis] or 1) // host.factors.get(axis, 1))
        if var := next((var for var in list(moving) if moving[var].slope(axis)), None):
            threads.append(stage.split(var, "pass", "thread", count, TailStrategy.GuardWithIf))
            del moving[var]
    stage.add(*list(stage.left))
    stage.loops.add(*threads, kind=ForKind.GPU_THREAD)
    return Written(stage.loops.schedule(), OUTERMOST, OUTERMOST, _around(stage))


def accumulator_loops(
    stage: Definition, variables: Sequence[str], part: Part, shape: Shape, name: str
) -> StageSchedule:
    """A reduction over one register tile of its reader."""
    loops, outside = Loops(), list[str]()
    points, symbolic = shape.tally.tiles[name], part.tally.tiles[name]
    moved = {var: form.slopes[0][0] for var, form in zip(variables, points[0], strict=True) if form.slopes}
    lanes = [var for var in moved if moved[var] == part.across and shape.lanes > 1]
    loops.add(*lanes, kind=ForKind.VECTORIZED)
    for dimension, var in enumerate(variables):
        count = len({point[dimension] for point in points})
        if moved.get(var) in shape.rows or (count > 1 and _is_one(symbolic, dimension)):
            loops.add(var, kind=ForKind.UNROLLED)
        elif count > 1:  # its extent rests on the reader's, which may not be a constant
            outside += loops.unroll({var: count})
        elif var not in lanes:
            outside.append(var)
    loops.add_reductions(stage)
    loops.add(*outside)
    return loops.schedule()


def _is_one(points: Sequence[Point], dimension: int) -> bool:
    return len({point[dimension] for point in points}) == 1


def with_free_loop(schedule: StageSchedule, free: Collection[str], kind: ForKind) -> StageSchedule:
    loops = tuple(replace(loop, kind=kind) if loop.var in free else loop for loop in schedule.loops)
    return replace(schedule, loops=loops)
