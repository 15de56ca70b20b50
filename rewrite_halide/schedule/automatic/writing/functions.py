"""Writes a plan into a pipeline's Funcs. The result is a pipeline like any that a user could have scheduled."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from ....ir.definitions import Function, Pipeline
from ....ir.nodes import ForKind
from ....ir.remarks import remark
from ....ir.schedule import OUTERMOST, ROOT, FuncSchedule, LoopLevel, StageSchedule
from ...nesting import plain_loops
from ...races import Races
from ..accumulators import copy_of, redirected, renamed
from ..model import Graph, Tally
from ..search import ROW, Nest, Part, Site, readers_in
from .loops import Written, accumulator_loops, cpu_host, cpu_member, gpu_host, gpu_member, with_free_loop

if TYPE_CHECKING:
    from ....engine import Engine

_LEAST_STEPS = 1 << 16  # that are worth a proof of their independence

Copies = dict[str, tuple[str, tuple[str, ...]]]  # for each that a nest has of its own: the Func, and its readers there


class Writer:
    """`accumulators` has the name of those of each copy."""

    def __init__(self, graph: Graph, accumulators: Mapping[str, str], engine: Engine) -> None:
        self._graph, self._accumulators, self._engine = graph, accumulators, engine
        self._functions = {function.name: function for function in graph.pipeline.functions}
        self._loops: dict[tuple[str, int], StageSchedule] = {}
        self._places: dict[str, FuncSchedule] = {}
        self._names: dict[str, str] = {}  # the accumulators that keep their Func's name, since it needs no copy
        self.copies: Copies = {}

    def pipeline(self, nests: Iterable[Nest]) -> Pipeline:
        nests = [nest for nest in nests if nest.host.name not in self._graph.pipeline.kept]
        stored = {part.name for nest in nests for part in nest.parts}
        self._names = {own: copy for copy, own in self._accumulators.items() if copy not in stored}
        for nest in nests:
            self._write_nest(nest)
        functions = []
        for name, function in self._functions.items():
            if name not in self._names.values():
                function = self._scheduled(name, function)
                for copy, (source, readers) in self.copies.items():
                    function = redirected(function, source, copy) if name in readers else function
                if name in self._names:
                    function = replace(redirected(function, name, self._names[name]), name=self._names[name])
                functions.append(function)
                copies = (copy for copy, (source, _) in self.copies.items() if source == name)
                functions += (self._scheduled(copy, renamed(copy_of(function, name), copy)) for copy in copies)
        return replace(self._graph.pipeline, functions=tuple(functions), is_scheduled=True, kept=frozenset())

    def _scheduled(self, name: str, function: Function) -> Function:
        if name in self._graph.pipeline.kept:
            return function
        is_looped = name in self._graph.profiles and self._graph.profiles[name].is_looped
        stages = (
            replace(
                stage, schedule=self._loops.get((name, index)) or (plain_loops(stage) if is_looped else stage.schedule)
            )
            for index, stage in enumerate(function.stages)
        )
        # What is stated of an output holds of its buffer. A bound on another Func would only widen its tiles.
        schedule = (
            replace(function.schedule, compute_at=ROOT) if name in self._graph.outputs else self._places.get(name)
        )
        schedule = replace(schedule or FuncSchedule(), step_loops=self._loops.get((name, len(function.stages))))
        return replace(function, stages=tuple(stages), schedule=schedule)

    def _write_nest(self, nest: Nest) -> None:
        is_gpu, host = nest.machine.is_gpu, nest.host
        written = {host: (gpu_host if is_gpu else cpu_host)(nest)}
        written |= {part: (gpu_member if is_gpu else cpu_member)(nest, part) for part in nest.parts[1:]}
        steps = {part.name: part for part in nest.parts if part.has_steps}

        def level(site: Site) -> LoopLevel:
            owner = next((steps[name] for name in reversed(site) if name != ROW), host)
            return self._level(nest, owner, written[owner].rows if site[-1:] == (ROW,) else written[owner].storage)

        for part, loops in written.items():
            name = _storage_name(nest, part)
            self._loops[name, part.tally.stage] = loops.schedule
            variables, dense = part.profile.function.vars, part.dense[part.profile.name]
            computed = ROOT if part.site is None else level(part.site)
            kept = (
                level(part.site[:-1])
                if part.site and part.site[-1] == ROW and part.slides_along(nest.tiling.down or "")
                else computed
            )
            if part.within and part.site == (ROW,):
                scan = next(each.profile for each in nest.parts if each.name == part.within)
                computed = kept = LoopLevel(self._names.get(scan.name, scan.name), scan.runs_along or OUTERMOST)
            order = _order(variables, dense or 0)
            self._places[name] = FuncSchedule(computed, None if kept == computed else kept, storage_order=order)
            if part.is_copy:
                self.copies[name] = part.profile.name, tuple(sorted(readers_in(nest, part.profile.name)))
            self._tile_registers(nest, part, loops)
        if not nest.tiling.cut_vars(host.across):
            self._spread_steps(host.tally, ForKind.GPU_BLOCK if is_gpu else ForKind.PARALLEL)

    def _level(self, nest: Nest, part: Part, var: str) -> LoopLevel:
        stage = part.tally.stage if part.profile.bodies[1:] else None
        return LoopLevel(self._names.get(part.name, _storage_name(nest, part)), var, stage)

    def _tile_registers(self, nest: Nest, part: Part, loops: Written) -> None:
        shape = nest.shape_of(part)
        for name, points in shape.tally.tiles.items():
            function = self._functions[name]
            for index, stage in enumerate(function.stages):
                self._loops[name, index] = accumulator_loops(stage, function.vars, part, shape, name)
            dense = next((d for d, form in enumerate(points[0]) if form.slope(part.across or "")), 0)
            level = self._level(nest, part, loops.registers)
            self._places[name] = FuncSchedule(level, storage_order=_order(function.vars, dense))

    def _spread_steps(self, tally: Tally, kind: ForKind) -> None:
        """A stage without Vars can spread its outermost RVar, if it is proved that its iterations never meet."""
        body, name = tally.body, tally.profile.name
        if body.pure or body.steps < _LEAST_STEPS:
            sizes = [round(size) for size in tally.profile.sizes.values()]
            reason = (
                f"the automatic schedule expects too little work, at sizes {sizes}. set_estimates() gives it others"
            )
            remark((name, tally.stage), reason)
            return
        *inner, rvar = body.domain
        is_coordinate = any(form.slope(rvar) and not form.scattered for form in body.store)
        if inner and is_coordinate and Races(name, body.definition, self._engine).across(rvar) is None:
            self._loops[name, tally.stage] = with_free_loop(self._loops[name, tally.stage], [rvar], kind)


def _storage_name(nest: Nest, part: Part) -> str:
    return f"{part.name}.in.{nest.host.name}" if part.is_copy else part.name


def _order(variables: tuple[str, ...], dense: int) -> tuple[str, ...]:
    return (variables[dense], *variables[:dense], *variables[dense + 1 :]) if dense else ()
