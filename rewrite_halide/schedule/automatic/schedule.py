"""Puts the choices together. The result is a pipeline like any that a user could have scheduled."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import TYPE_CHECKING

from ...ir import build
from ...ir.definitions import Definition, Function, Pipeline
from ...ir.nodes import Call, Node
from ...ir.remarks import remark
from ...ir.schedule import OUTERMOST, ROOT, Bound, FuncSchedule, LoopLevel, StageSchedule
from ...ir.traversal import inline_lets, transform
from ..accesses import map_function, pure_dimensions
from ..nesting import plain_loops
from ..races import Races
from ..target import Target
from .costs import Costs, Shape
from .factoring import Factoring, factor_reductions
from .graph import Body, Graph, Profile, Role
from .loops import CpuLoops, GpuLoops, Levels, accumulator_loops, lane_loops
from .machine import Machine
from .storage import choose_storage
from .tiles import Group, choose_groups

if TYPE_CHECKING:
    from ...engine import Engine

ACCUMULATOR = ".accumulator"  # ends the name of a Func's updates, once a copy of them has taken its own
_LEAST_STEPS = 1 << 16  # that are worth a proof of their independence


@dataclass(frozen=True)
class Automatic:
    pipeline: Pipeline
    factorings: tuple[Factoring, ...] = ()


def schedule_automatically(pipeline: Pipeline, target: Target, engine: Engine) -> Automatic:
    if pipeline.shows_its_schedule:
        remark(
            None,
            "the automatic schedule keeps a pipeline that traces, prints or may fail in the order of its definitions",
        )
        return schedule_plainly(pipeline)
    pipeline = replace(pipeline, functions=tuple(map_function(f, inline_lets) for f in pipeline.functions))
    machine, graph = Machine.of(target), Graph(pipeline, target, {}, {})
    pipeline, factorings = factor_reductions(pipeline, graph, machine, engine)
    if factorings:
        pipeline = pipeline.map_outputs(lambda output: _with_sizes(output, graph.profiles[output.name].sizes))
        roles = {name: role for each in factorings for name, role in each.roles.items()}
        origins = {var: rvar for each in factorings for var, rvar in each.origins.items()}
        graph = Graph(pipeline, target, roles, origins)
    costs = Costs(graph, machine)
    shapes = choose_storage(costs)
    # Without some rules, the size of a block's local memory might not be proved.
    groups = choose_groups(costs, shapes, may_share=not (target.is_gpu and engine.book.lacking))
    chosen = replace(pipeline, functions=tuple(_Writer(costs, shapes, engine).functions(groups)), is_scheduled=True)
    chosen = chosen.map_outputs(lambda output: _with_known_channels(output, shapes[output.name][0], target))
    return Automatic(chosen, tuple(factorings))


def schedule_plainly(pipeline: Pipeline) -> Automatic:
    """One Func after another, in the order of their definitions."""

    def placed(function: Function) -> Function:
        is_stored = function.schedule.is_traced or len(pure_dimensions(function)) < len(function.vars)
        return replace(function, schedule=replace(function.schedule, compute_at=ROOT)) if is_stored else function

    return Automatic(replace(pipeline, functions=tuple(map(placed, pipeline.functions)), is_scheduled=True))


class _Writer:
    def __init__(self, costs: Costs, shapes: Mapping[str, list[Shape]], engine: Engine) -> None:
        self._costs, self._shapes, self._engine = costs, shapes, engine
        self._profiles, self._is_gpu = costs.graph.profiles, costs.machine.is_gpu
        self._cpu, self._gpu = CpuLoops(costs), GpuLoops(costs.machine)
        # The Funcs with their updates, which stay inlined or move into registers unless they need storage.
        self._inner = {
            name: _with_loops(p.function, map(plain_loops, p.function.stages)) for name, p in self._profiles.items()
        }
        self._stored: dict[str, Function] = {}

    def functions(self, groups: Mapping[str, Group]) -> list[Function]:
        for name, group in groups.items():
            self._write_group(name, group)
        for name in self._shapes.keys() - self._stored.keys():
            self._write_stages(self._profiles[name], FuncSchedule(ROOT))
        functions = []
        for name, profile in self._profiles.items():
            inner = self._inner[name] if profile.is_looped else profile.function
            if profile.role is Role.LANES and not profile.needs_storage:
                functions.append(self._in_one_vector(profile))
            elif name not in self._stored:
                functions.append(inner)
            elif profile.bodies[1:] and not profile.needs_storage:
                functions += [_renamed(inner, name + ACCUMULATOR), self._stored[name]]
            else:
                functions.append(self._stored[name])
        return functions

    def _in_one_vector(self, profile: Profile) -> Function:
        """Partial results, which are computed afresh for each point of the Func that merges them."""
        function, (merge,) = profile.function, self._costs.graph.readers[profile.function.name]
        level = LoopLevel(merge + ACCUMULATOR * (merge in self._stored), OUTERMOST)
        if self._profiles[merge].needs_storage:
            level = ROOT
        place = FuncSchedule(level, storage_order=_order(function, len(function.vars) - 1))
        return replace(
            _with_loops(function, (lane_loops(stage, function.vars) for stage in function.stages)), schedule=place
        )

    def _write_group(self, name: str, group: Group) -> None:
        (shape,) = self._shapes[name]
        loops, levels = (self._gpu if self._is_gpu else self._cpu).host(group, shape)
        self._write_pure(group.host, loops, FuncSchedule(ROOT))
        if shape.rows > 1 and levels.registers:
            self._tile_registers(name, group, shape, levels)
        slides = group.slides and levels.storage != levels.rows
        per_row = FuncSchedule(LoopLevel(name, levels.rows), LoopLevel(name, levels.storage) if slides else None)
        for member, point in group.members.items():
            profile = self._profiles[member]
            place = FuncSchedule(LoopLevel(name, levels.storage)) if member in group.per_tile else per_row
            if profile.needs_storage:
                self._write_stages(profile, place)
            elif self._is_gpu:
                moving = dict(zip(profile.function.vars, point, strict=True))
                axes = [v for axis in (group.across, group.down) for v in moving if axis and moving[v].slope(axis)]
                threads = self._costs.machine.threads
                sizes = threads if group.down else (prod(threads),)
                self._write_pure(
                    profile, self._gpu.member(profile, list(dict.fromkeys(axes))[: len(sizes)], sizes), place
                )
            else:
                self._write_pure(profile, self._cpu.member(profile, self._shapes[member][0]), place)

    def _tile_registers(self, host: str, group: Group, shape: Shape, levels: Levels) -> None:
        assert group.across and group.down
        for name, point in self._costs.tiled_reductions(shape.tally, group.across, group.down).items():
            if sum(name in each.tally.inlined for stages in self._shapes.values() for each in stages) > 1:
                continue  # another stage computes it too
            function = self._profiles[name].function
            loops = (accumulator_loops(stage, function.vars, point, group, shape) for stage in function.stages)
            across = next(d for d, form in enumerate(point) if form.slope(group.across))
            place = FuncSchedule(LoopLevel(host, levels.registers), storage_order=_order(function, across))
            self._inner[name] = replace(_with_loops(function, loops), schedule=place)

    def _write_pure(self, profile: Profile, loops: StageSchedule, place: FuncSchedule) -> None:
        function = profile.function
        if profile.bodies[1:]:
            point, source = function.stages[0].args, function.name + ACCUMULATOR
            values = tuple(Call(type_, source, point, value_index=i) for i, type_ in enumerate(function.types))
            function = replace(function, stages=(Definition(point, values, loops),))
        self._place(profile, _with_loops(function, [loops]), place)

    def _write_stages(self, profile: Profile, place: FuncSchedule) -> None:
        is_root, loops = place.compute_at == ROOT, []
        for body, shape in zip(profile.bodies, self._shapes[profile.function.name], strict=True):
            free = self._free_rvars(profile, body) if is_root else []
            loops.append(
                self._gpu.staged(profile, body, free)
                if self._is_gpu
                else self._cpu.staged(profile, body, shape, is_root, free)
            )
        self._place(profile, _with_loops(profile.function, loops), place)

    def _free_rvars(self, profile: Profile, body: Body) -> list[str]:
        """The outermost RVar of a stage without Vars, if it is proved that its iterations never meet."""
        if body.pure or body.steps < _LEAST_STEPS or len(body.domain) < 2:
            return []
        rvar = list(body.domain)[-1]
        is_coordinate = any(form.slope(rvar) and not form.scattered for form in body.store)
        is_free = is_coordinate and Races(profile.function.name, body.definition, self._engine).across(rvar) is None
        return [rvar] if is_free else []

    def _place(self, profile: Profile, function: Function, place: FuncSchedule) -> None:
        order = () if function.name in self._costs.graph.outputs else _order(function, profile.layout.dense or 0)
        schedule = replace(function.schedule, compute_at=place.compute_at, store_at=place.store_at, storage_order=order)
        self._stored[function.name] = replace(function, schedule=schedule)


def _order(function: Function, dense: int) -> tuple[str, ...]:
    return (function.vars[dense], *function.vars[:dense], *function.vars[dense + 1 :]) if dense else ()


def _with_loops(function: Function, loops: Iterable[StageSchedule]) -> Function:
    stages = (replace(stage, schedule=schedule) for stage, schedule in zip(function.stages, loops, strict=True))
    return replace(function, stages=tuple(stages))


def _renamed(function: Function, name: str) -> Function:
    def redirect(node: Node) -> Node:
        return replace(node, name=name) if isinstance(node, Call) and node.name == function.name else node

    renamed = map_function(function, lambda expr: transform(expr, redirect))
    return replace(renamed, name=name, schedule=replace(function.schedule, bounds=()))


def _with_sizes(output: Function, sizes: Mapping[str, float]) -> Function:
    """Its updates showed how large it is, and a merge of partial results no longer does."""
    estimates = tuple((var, round(size)) for var, size in sizes.items())
    return replace(output, schedule=replace(output.schedule, estimates=estimates))


def _with_known_channels(output: Function, shape: Shape, target: Target) -> Function:
    """The code is compiled for one number of channels anyway, and a bound lets every producer see that."""
    shapes, buffer, bounds = dict(target.shapes or ()), output.buffers[0], list(output.schedule.bounds)
    for dimension, var in enumerate(output.vars):
        low, extent = shapes.get(buffer.min(dimension).name), shapes.get(buffer.extent(dimension).name)
        if low is not None and extent and all(bound.var != var for bound in bounds) and var in shape.channels:
            bounds.append(Bound(var, build.i32(low), build.i32(extent)))
    return replace(output, schedule=replace(output.schedule, bounds=tuple(bounds)))
