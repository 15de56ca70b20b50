"""The scheduling calls that shape the loops of one definition."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn, Self

from ...ir import nodes, schedule
from ...ir.errors import HalideError
from ...ir.nodes import ForKind
from ...ir.schedule import Fuse, Loop, Rename, Split, StageSchedule
from ..enums import DeviceAPI, Partition, TailStrategy
from ..language.definitions import FuncState
from ..language.domains import RVar, VarOrRVar, loop_variable
from ..language.entities import shown
from ..language.expr import ExprLike, constant_of, node_of
from ..language.variables import Var, fixed_value
from ..offered import HalideClass, member_name

if TYPE_CHECKING:
    from .races import Analysis

_AUTO = TailStrategy.Auto
_CONCURRENT = (ForKind.PARALLEL, ForKind.VECTORIZED, ForKind.GPU_BLOCK, ForKind.GPU_THREAD, ForKind.GPU_PIXEL)


class Schedulable(HalideClass):
    _state: FuncState
    _stage: int
    _path: tuple[int, ...] = ()  # to a specialization: its place among those of each schedule on the way

    @property
    def _title(self) -> str:
        return self._state.label + (f".update({self._stage - 1})" if self._stage else "")

    @property
    def _schedule(self) -> StageSchedule:
        found = self._state.function().stages[self._stage].schedule
        for index in self._path:
            found = found.specializations[index].schedule
        return found

    @property
    def _is_update(self) -> bool:
        return self._stage > 0

    def _refuse(self, problem: str) -> NoReturn:
        raise HalideError(f"in the schedule of {self._title}: {problem}{self._state.origin_note}")

    def _change(self, **changes: Any) -> Self:
        stages, new = self._state.stages, replace(self._schedule, **changes)
        stages[self._stage] = replace(
            stages[self._stage], schedule=stages[self._stage].schedule.with_variant(self._path, new)
        )
        self._state.reschedule()
        return self

    def _position(self, var: VarOrRVar) -> int:
        names, wanted = [loop.var for loop in self._schedule.loops], loop_variable(var)
        if wanted._name not in names:
            self._refuse(f"there is no loop over {wanted.name()}; the loops are: {', '.join(map(shown, names))}")
        return names.index(wanted._name)

    def _loop(self, var: VarOrRVar) -> Loop:
        return self._schedule.loops[self._position(var)]

    def _derived(self, var: VarOrRVar, *sources: Loop) -> Loop:
        """The loop over a new variable that replaces `sources`, and takes after the first."""
        new, is_reduction = loop_variable(var), any(source.is_reduction for source in sources)
        if isinstance(new, RVar) != is_reduction:
            kind = "an RVar" if is_reduction else "a Var"
            self._refuse(f"{new.name()} must be {kind}, to take the place of {shown(sources[0].var)}")
        if any(loop.var == new._name and loop not in sources for loop in self._schedule.loops):
            self._refuse(f"there is already a loop over {new.name()}")
        return replace(sources[0], var=new._name, is_reduction=is_reduction)

    def _step(self, step: Split | Fuse | Rename, replacements: dict[Loop, list[Loop]]) -> Self:
        loops = [new for loop in self._schedule.loops for new in replacements.get(loop, [loop])]
        return self._change(loops=tuple(loops), steps=(*self._schedule.steps, step))

    def _analysis(self) -> Analysis:
        from .races import Analysis  # which loads egglog

        return Analysis(self._state.name, replace(self._state.stages[self._stage], schedule=self._schedule))

    def _require_no_race(self, loops: Sequence[Loop]) -> None:
        for loop in () if self._schedule.allow_race_conditions else loops:
            is_at_risk = loop.is_reduction and loop.kind in _CONCURRENT
            if is_at_risk and (problem := self._analysis().objection_to_concurrency(loop)):
                self._refuse(problem)

    def _mark(self, kind: ForKind, *variables: VarOrRVar) -> Self:
        marked = {loop: replace(loop, kind=kind) for loop in map(self._loop, variables)}
        self._require_no_race(list(marked.values()))
        return self._change(loops=tuple(marked.get(loop, loop) for loop in self._schedule.loops))

    def split(
        self, old: VarOrRVar, outer: VarOrRVar, inner: VarOrRVar, factor: ExprLike, tail: TailStrategy = _AUTO
    ) -> Self:
        loop = self._loop(old)
        name, new = shown(loop.var), [self._derived(inner, loop), self._derived(outer, loop)]
        if new[0].var == new[1].var:
            self._refuse(f"{name} cannot be split into two loops both named {shown(new[0].var)}")
        size = fixed_value(factor, f"the factor that splits {name} in the schedule of {self._title}")
        if (constant := constant_of(size)) is not None and constant < 1:
            self._refuse(f"{name} cannot be split by {constant}: the factor must be positive")
        strategy = schedule.TailStrategy[member_name(TailStrategy, tail)]
        if loop.is_reduction and tail.name not in ("Auto", "GuardWithIf", "Predicate"):
            self._refuse(f"{tail.name} would change the points that {name} visits: use GuardWithIf, Predicate or Auto")
        if self._is_update and tail.name == "ShiftInwards":
            self._refuse(f"splitting {name} with ShiftInwards would apply the update twice to some points")
        self._state.uses |= size._uses
        return self._step(Split(loop.var, new[1].var, new[0].var, node_of(size), strategy), {loop: new})

    def fuse(self, inner: VarOrRVar, outer: VarOrRVar, fused: VarOrRVar) -> Self:
        low, high = self._loop(inner), self._loop(outer)
        if low == high:
            self._refuse(f"{shown(low.var)} cannot be fused with itself")
        loop, loops = self._derived(fused, low, high), self._schedule.loops
        self._require_order([p for old in loops if old != high for p in ([low, high] if old == low else [old])])
        self._require_no_race([replace(high, kind=loop.kind)])
        return self._step(Fuse(low.var, high.var, loop.var), {low: [loop], high: []})

    def rename(self, old_name: VarOrRVar, new_name: VarOrRVar) -> Self:
        old = self._loop(old_name)
        new = self._derived(new_name, old)
        return self._step(Rename(old.var, new.var), {old: [new]})

    def _require_order(self, loops: Sequence[Loop]) -> None:
        before, after = ([loop for loop in side if loop.is_reduction] for side in (self._schedule.loops, loops))
        is_at_risk = before != after and not self._schedule.allow_race_conditions
        if is_at_risk and (problem := self._analysis().objection_to_order(loops)):
            self._refuse(problem)

    def reorder(self, *args: Any, vars: Sequence[VarOrRVar] = ()) -> Self:
        """From the innermost. Loops that aren't named keep their places."""
        named = listed(args) or list(vars)
        if named and loop_variable(named[-1])._name == schedule.OUTERMOST:
            named.pop()
        chosen = [self._loop(var) for var in named]
        for loop in chosen:
            if chosen.count(loop) > 1:
                self._refuse(f"reorder names {shown(loop.var)} twice")
        order = iter(chosen)
        loops = [next(order) if loop in chosen else loop for loop in self._schedule.loops]
        self._require_order(loops)
        return self._change(loops=tuple(loops))

    def _tiling(self, call: str, args: Sequence[Any], keywords: dict[str, Any]) -> tuple[list[Any], list[Any]]:
        """Split and reorder for any form of `tile` or `gpu_tile`. Returns the outer and the inner variables."""
        given = [*args, *(keywords.pop(name) for name in _TILE_KEYWORDS if name in keywords)]
        flat = [item for arg in given for item in listed([arg]) if not isinstance(item, DeviceAPI)]
        tail = flat.pop() if flat and isinstance(flat[-1], TailStrategy) else _AUTO
        variables = [item for item in flat if isinstance(item, VarOrRVar)]
        factors = flat[len(variables) :]
        count = len(factors)
        if keywords or not count or len(variables) not in (2 * count, 3 * count):
            self._refuse(f"{call} takes the old variables, optionally the outer ones, the inner ones, then the factors")
        old, outer, inner = variables[:count], variables[-2 * count : -count], variables[-count:]
        for parts in zip(old, outer, inner, factors, strict=True):
            self.split(*parts, tail)
        self.reorder(inner + outer)
        return outer, inner

    def tile(self, *args: Any, **keywords: Any) -> Self:
        """`tile(x, y, [xo, yo,] xi, yi, xfactor, yfactor, tail)`, or the same with lists."""
        self._tiling("tile", args, keywords)
        return self

    def _split_off(self, var: VarOrRVar, factor: ExprLike | None, tail: TailStrategy) -> VarOrRVar:
        """The inner loop of a split whose outer loop keeps the name."""
        if factor is None:
            return var
        inner = RVar() if self._loop(var).is_reduction else Var()
        self.split(var, var, inner, factor, tail)
        return inner

    def serial(self, var: VarOrRVar) -> Self:
        return self._mark(ForKind.SERIAL, var)

    def parallel(self, var: VarOrRVar, task_size: ExprLike | None = None, tail: TailStrategy = _AUTO) -> Self:
        self._split_off(var, task_size, tail)
        return self._mark(ForKind.PARALLEL, var)

    def vectorize(self, var: VarOrRVar, factor: ExprLike | None = None, tail: TailStrategy = _AUTO) -> Self:
        return self._mark(ForKind.VECTORIZED, self._split_off(var, factor, tail))

    def unroll(self, var: VarOrRVar, factor: ExprLike | None = None, tail: TailStrategy = _AUTO) -> Self:
        return self._mark(ForKind.UNROLLED, self._split_off(var, factor, tail))

    def _partition(self, loops: Sequence[Loop], policy: Partition) -> Self:
        new = nodes.Partition[member_name(Partition, policy)]
        return self._change(loops=tuple(replace(p, partition=new) if p in loops else p for p in self._schedule.loops))

    def partition(self, var: VarOrRVar, partition_policy: Partition) -> Self:
        return self._partition([self._loop(var)], partition_policy)

    def never_partition(self, *args: Any, vars: Sequence[VarOrRVar] = ()) -> Self:
        return self._partition([self._loop(var) for var in listed(args) or vars], Partition.Never)

    def always_partition(self, *args: Any, vars: Sequence[VarOrRVar] = ()) -> Self:
        return self._partition([self._loop(var) for var in listed(args) or vars], Partition.Always)

    def never_partition_all(self) -> Self:
        return self._partition(self._schedule.loops, Partition.Never)

    def always_partition_all(self) -> Self:
        return self._partition(self._schedule.loops, Partition.Always)

    def _gpu_variables(self, call: str, args: Sequence[Any], counts: Sequence[int]) -> list[VarOrRVar]:
        variables = [arg for arg in args if not isinstance(arg, DeviceAPI)]
        if len(variables) not in counts:
            self._refuse(f"{call} takes {' or '.join(map(str, counts))} variables, not {len(variables)}")
        return variables

    def gpu_blocks(self, *args: VarOrRVar | DeviceAPI, device_api: DeviceAPI = DeviceAPI.Default_GPU) -> Self:
        return self._mark(ForKind.GPU_BLOCK, *self._gpu_variables("gpu_blocks", args, (1, 2, 3)))

    def gpu_threads(self, *args: VarOrRVar | DeviceAPI, device_api: DeviceAPI = DeviceAPI.Default_GPU) -> Self:
        return self._mark(ForKind.GPU_THREAD, *self._gpu_variables("gpu_threads", args, (1, 2, 3)))

    def gpu_lanes(self, thread_x: VarOrRVar, device_api: DeviceAPI = DeviceAPI.Default_GPU) -> Self:
        """OpenCL has no warps, so lanes are threads."""
        return self.gpu_threads(thread_x)

    def gpu(self, *args: VarOrRVar | DeviceAPI, device_api: DeviceAPI = DeviceAPI.Default_GPU) -> Self:
        """The block variables, then as many thread variables."""
        variables = self._gpu_variables("gpu", args, (2, 4, 6))
        return self.gpu_blocks(*variables[: len(variables) // 2]).gpu_threads(*variables[len(variables) // 2 :])

    def gpu_tile(self, *args: Any, **keywords: Any) -> Self:
        """As `tile`, in one to three dimensions: the outer loops become blocks, and the inner ones threads."""
        blocks, threads = self._tiling("gpu_tile", args, keywords)
        return self.gpu_blocks(*blocks).gpu_threads(*threads)

    def gpu_single_thread(self, device_api: DeviceAPI = DeviceAPI.Default_GPU) -> Self:
        loops, steps = self._schedule.loops, self._schedule.steps
        for kind in (ForKind.GPU_THREAD, ForKind.GPU_BLOCK) if loops else ():
            # Splitting by one gives a loop of one iteration, which can go outermost whatever it came from.
            unit, source = Var()._name, loops[0].var
            steps += (Split(source, source, unit, node_of(1), schedule.TailStrategy.GuardWithIf),)
            loops += (Loop(unit, kind),)
        return self._change(loops=loops, steps=steps)

    def shader(
        self,
        x: VarOrRVar,
        y: VarOrRVar,
        c: VarOrRVar | None = None,
        device_api: DeviceAPI = DeviceAPI.Default_GPU,
    ) -> Self:
        """A work-item for each pixel, which computes all its channels. An inlined Func moves to the root."""
        named = [self._loop(var) for var in (c, x, y) if var is not None]
        if len(set(named)) < len(named):
            self._refuse("shader needs different variables for x, y and the channel")
        loops, first = self._schedule.loops, min(map(self._position, (x, y)))
        if any(loop.kind is ForKind.GPU_PIXEL and loop not in named[-2:] for loop in loops):
            self._refuse("it is already a shader, over other variables")
        inside, outside = ([loop for loop in part if loop not in named] for part in (loops[:first], loops[first:]))
        self._require_order(order := (*inside, *named, *outside))
        self._mark(ForKind.GPU_PIXEL, x, y)
        self._state.reschedule(compute_at=self._state.schedule.compute_at or schedule.ROOT)
        marked = {loop.var: loop for loop in self._schedule.loops}
        return self._change(loops=tuple(marked[loop.var] for loop in order))

    def allow_race_conditions(self) -> Self:
        return self._change(allow_race_conditions=True)

    def atomic(self, override_associativity_test: bool = False) -> Self:
        allowed = override_associativity_test or self._schedule.allow_race_conditions
        return self._change(atomic=True, allow_race_conditions=allowed)

    def dump_argument_list(self) -> str:
        return " ".join(["Vars:", *(shown(loop.var) for loop in self._schedule.loops), schedule.OUTERMOST]) + "\n"


_TILE_KEYWORDS = (
    *("previous", "x", "y", "z"),
    *("outers", "xo", "yo", "bx", "by", "bz"),
    *("inners", "xi", "yi", "tx", "ty", "tz"),
    *("factors", "xfactor", "yfactor", "x_size", "y_size", "z_size"),
    *("tail", "device_api"),
)


def listed(args: Sequence[Any]) -> list[Any]:
    """Arguments that were given either one by one or as one list."""
    return list(args[0] if len(args) == 1 and isinstance(args[0], list | tuple) else args)
