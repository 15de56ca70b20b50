"""Builds the loop tree, from the root inwards: what is computed at each site, over what, and in what loops."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...engine.direct import Box, at_most, constant, plus, span_of
from ...ir import build
from ...ir.definitions import Function, Pipeline
from ...ir.nodes import TRUE, Expr, Variable
from ...schedule.accesses import callees
from ...schedule.fixed_loads import FixedLoad
from ...schedule.recurrences import is_step
from .drift import Drift
from .first_rows import keep_first_rows_apart
from .gaps import Gaps
from .host import Host
from .levels import check_storage_levels, refuse_misplaced
from .regions import Region, has_points, leaves_no_point, propagate
from .runs import Runs
from .sharing import groups_of, units_of
from .sites import BoundsInside, Group, Production, Site
from .sliding import Window, fold_windows, slide_windows
from .stages import StagePlanner
from .warm_up import warm_up

if TYPE_CHECKING:
    from ...engine import Engine


@dataclass(frozen=True)
class LoopTree:
    pipeline: Pipeline
    sites: list[Site]  # each before those inside it
    regions: dict[str, Region]  # over the whole run
    host: Host
    gaps: Gaps

    @property
    def root(self) -> Site:
        return self.sites[0]

    @property
    def productions(self) -> list[Production]:
        return [production for site in self.sites for production in site.productions]

    @property
    def outputs(self) -> list[Production]:
        """In the pipeline's order. Their storage is the user's buffers."""
        return [self.root.visible[output.name] for output in self.pipeline.outputs]


def requested_box(output: Function) -> Box:
    buffer = output.buffers[0]
    return tuple(span_of(buffer.min(d), buffer.extent(d)) for d in range(buffer.dimensions))


def place_functions(pipeline: Pipeline, engine: Engine, loads: dict[Variable, FixedLoad]) -> LoopTree:
    """For a pipeline in which nothing is left to inline, and whose outputs are computed at the root."""
    return _Placer(pipeline, engine, loads).run()


class _Placer:
    def __init__(self, pipeline: Pipeline, engine: Engine, loads: dict[Variable, FixedLoad]) -> None:
        self._pipeline = pipeline
        self._engine = engine
        self._functions = {function.name: function for function in pipeline.functions}
        self._callees = {function.name: callees(function) for function in pipeline.functions}
        self._host = Host(loads)
        self._gaps = Gaps(self._host, engine)
        self._sites = [Site()]
        self._productions: Counter[str] = Counter()
        self._overall: dict[str, Region] = {}
        self._masked: dict[tuple[str, int], Expr] = {}  # by stage, for all its specializations and copies
        extents = (v.extent for f in pipeline.functions for stage in f.stages for v in stage.domain)
        self._has_empty_domains = any((constant(plus(extent, 0)) or 0) <= 0 for extent in extents)

    def run(self) -> LoopTree:
        pipeline, host, root = self._pipeline, self._host, self._sites[0]
        here = [f for f in pipeline.functions if f.schedule.compute_at and root.matches(f.schedule.compute_at)]
        needs = [(output.name, requested_box(output)) for output in pipeline.outputs]
        regions = propagate(pipeline.functions[::-1], needs, host, [f.name for f in here])
        self._overall = regions
        tiled = {name: regions[name].needed for name in regions.keys() - {f.name for f in here}}
        drift = Drift(self._engine.book.fast_math)
        self._functions = {name: drift.clamped_reads(f, tiled) for name, f in self._functions.items()}
        check_storage_levels(pipeline, here, root)
        boxes = [(self._functions[f.name], regions[f.name].box) for f in here]
        windows = slide_windows(root, boxes, self._gaps)
        self._produce(root, windows, regions, Runs(root, windows, lambda _: regions, self._gaps, host))
        for site in self._sites:  # which grows meanwhile
            if site.parent:
                site.visible = dict(site.parent.visible)
                self._fill(site)
        return LoopTree(pipeline, self._sites, regions, host, self._gaps)

    def _fill(self, site: Site) -> None:
        starts = [] if site.stage else list(site.starts_inside())
        stages = [site.stage] if site.stage else site.stages_inside()
        called = (name for stage in stages for name in callees(stage.production.function, stage.definition))
        direct = [name for name in dict.fromkeys(called) if name not in site.visible]
        inside = self._missing(site, direct)
        if site.inner or site.forks:
            here = [f for f in inside if f.schedule.compute_at and site.matches(f.schedule.compute_at)]
        else:
            here = [f for f in inside if f.name in direct]
            refuse_misplaced(self._pipeline, here, stages[0])
        if not here:
            return
        check_storage_levels(self._pipeline, here, site)
        consumers_first = inside[inside.index(here[0]) :][::-1]
        bounds = BoundsInside(site, starts)
        needs = [(read.target, bounds.box(s, read)) for s in stages for read in s.accesses if read.target in direct]
        names = [function.name for function in here]

        def regions_if(instead: Mapping[str, Box]) -> dict[str, Region]:
            return propagate(consumers_first, needs, self._host, names, instead)

        regions = regions_if({})
        windows = slide_windows(site, [(function, regions[function.name].box) for function in here], self._gaps)
        runs = Runs(site, windows, regions_if, self._gaps, self._host)
        warm_up(site, windows, runs.regions_if, self._host, self._gaps)
        runs.keep_neighbours()
        fold_windows(windows, self._gaps)
        if not runs.starts:
            keep_first_rows_apart(site, windows, regions_if, self._gaps)
        # The producers that keep nothing between iterations need only serve the fresh part.
        fresh = {window.function.name: window.fresh for window in windows if window.slides}
        self._produce(site, windows, runs.regions_if(fresh, is_exact=True) if fresh else regions, runs)

    def _missing(self, site: Site, names: Sequence[str]) -> list[Function]:
        """Those Funcs and all that they need, as far as they are still to be computed; producers first."""
        found, pending = set(names), list(names)
        for name in pending:
            new = [callee for callee in self._callees[name] if callee not in found and callee not in site.visible]
            found.update(new)
            pending += new
        return [function for name, function in self._functions.items() if name in found] if found else []

    def _produce(self, site: Site, windows: Sequence[Window], regions: dict[str, Region], runs: Runs) -> None:
        site.regions = regions
        regions = regions | {
            w.function.name: runs.parted(w, regions[w.function.name]) for w in windows if w.function.recurrence
        }
        for window in windows:
            function, region = window.function, regions[window.function.name]
            self._productions[function.name] += 1
            count = self._productions[function.name]
            name = function.name if count == 1 else f"{function.name}.copy{count}"
            boxes = region.needed, region.box, window.box
            production = Production(function, name, site, window.store_site, *boxes, window.folds, window.first_rows)
            if (level := function.schedule.hoist_at) and not site.matches(level):
                production.hoist_site = next(outer for outer in site.outwards() if outer.matches(level))
            site.productions.append(production)
            site.visible[function.name] = production
        exact = {w.function.name: {w.function.vars[dimension] for dimension in w.exact} for w in windows}
        for function in (window.function for window in windows):
            exact[function.name].update([function.recurrence.var] if function.recurrence else ())
        planner = StagePlanner(site, regions, exact, self._is_empty, self._host, self._engine)
        for group in groups_of(site.productions, self._dependencies):
            site.groups.append(Group(group, [planner.plan(unit) for unit in units_of(group)]))
        self._sites += planner.sites

    def _dependencies(self, name: str) -> set[str]:
        return {function.name for function in self._missing(Site(), self._callees[name])}

    def _is_empty(self, function: Function, index: int) -> Expr:
        """Only a reduction domain or its `where` can start an empty region, which its producers may then inherit."""
        spans, stage = self._overall[function.name].stages[index], (function.name, index)
        if stage not in self._masked:
            self._masked[stage] = leaves_no_point(function, index, spans, self._host)
        is_masked = self._masked[stage]
        if not self._has_empty_domains:
            return is_masked
        ends = dict.fromkeys(spans.values())
        causes = [is_masked, *(build.lt(high, low) for low, high in ends if at_most(low, high) is not TRUE)]
        if is_step(function, index) and has_points(function) is not TRUE:
            causes.append(build.not_(has_points(function)))
        return build.any_of(causes)
