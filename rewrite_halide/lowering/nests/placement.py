"""Builds the loop tree, from the root inwards: what is computed at each site, over what, and in what loops."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...engine.direct import Box, at_most, constant, limits_of, plus, span_of
from ...ir import build
from ...ir.definitions import Function, Pipeline
from ...ir.errors import HalideError
from ...ir.limits import MAX_LEVELS, MAX_SPLITS, require_at_most
from ...ir.nodes import FALSE, TRUE, Expr, ForKind
from ...ir.traversal import free_variables, substitute
from ...schedule.accesses import accesses_of, callees, conditions_of, map_definition, untagged
from .drift import Drift
from .host import Host
from .loops import NestBuilder
from .regions import Region, propagate
from .sites import BoundsInside, Production, Site, Stage
from .sliding import Window, fold_windows, slide_windows
from .warm_up import warm_up

if TYPE_CHECKING:
    from ...engine import Engine


@dataclass(frozen=True)
class LoopTree:
    pipeline: Pipeline
    sites: list[Site]  # each before those inside it
    regions: dict[str, Region]  # over the whole run
    host: Host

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


def place_functions(pipeline: Pipeline, engine: Engine) -> LoopTree:
    """For a pipeline in which nothing is left to inline, and whose outputs are computed at the root."""
    return _Placer(pipeline, engine).run()


class _Placer:
    def __init__(self, pipeline: Pipeline, engine: Engine) -> None:
        self._pipeline = pipeline
        self._engine = engine
        self._functions = {function.name: function for function in pipeline.functions}
        self._callees = {function.name: callees(function) for function in pipeline.functions}
        self._host = Host()
        self._sites = [Site()]
        self._productions: Counter[str] = Counter()
        self._overall: dict[str, Region] = {}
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
        boxes = [(self._functions[f.name], regions[f.name].box) for f in here]
        self._produce(root, slide_windows(root, boxes, self._engine), regions)
        for site in self._sites:  # which grows meanwhile
            if site.stage and site.parent:
                if site is not site.stage.sites[0]:
                    site.visible = dict(site.parent.visible)
                self._fill(site, site.stage)
        return LoopTree(pipeline, self._sites, regions, host)

    def _fill(self, site: Site, stage: Stage) -> None:
        direct = [name for name in callees(stage.production.function, stage.definition) if name not in site.visible]
        inside = self._missing(site, direct)
        if site.inner:
            here = [f for f in inside if f.schedule.compute_at and site.matches(f.schedule.compute_at)]
        else:
            here = [f for f in inside if f.name in direct]
            _refuse_misplaced(here, stage)
        if not here:
            return
        consumers_first = inside[inside.index(here[0]) :][::-1]
        bounds = BoundsInside(site)
        needs = [(read.target, bounds.box(stage, read)) for read in stage.accesses if read.target in direct]
        names = [function.name for function in here]

        def regions_if(instead: Mapping[str, Box]) -> dict[str, Region]:
            return propagate(consumers_first, needs, self._host, names, instead)

        regions = regions_if({})
        windows = slide_windows(site, [(function, regions[function.name].box) for function in here], self._engine)
        warm_up(site, windows, regions_if, self._host, self._engine)
        fold_windows(windows, self._engine)
        # The producers that keep nothing between iterations need only serve the fresh part.
        fresh = {window.function.name: window.fresh for window in windows if window.slides}
        self._produce(site, windows, regions_if(fresh) if fresh else regions)

    def _missing(self, site: Site, names: Sequence[str]) -> list[Function]:
        """Those Funcs and all that they need, as far as they are still to be computed; producers first."""
        found, pending = set(names), list(names)
        for name in pending:
            new = [callee for callee in self._callees[name] if callee not in found and callee not in site.visible]
            found.update(new)
            pending += new
        return [function for name, function in self._functions.items() if name in found] if found else []

    def _produce(self, site: Site, windows: Sequence[Window], regions: dict[str, Region]) -> None:
        for window in windows:
            function, region = window.function, regions[window.function.name]
            self._productions[function.name] += 1
            count = self._productions[function.name]
            name = function.name if count == 1 else f"{function.name}.copy{count}"
            production = Production(function, name, site, window.store_site, region.needed, window.box, window.folds)
            site.productions.append(production)
            site.visible[function.name] = production
            exact = {function.vars[dimension] for dimension in window.exact}
            for index in range(len(function.stages)):
                self._add_stage(production, index, region, exact)

    def _add_stage(self, production: Production, index: int, region: Region, exact: set[str]) -> None:
        function, outside = production.function, production.site
        subject, levels = f"the schedule of {function.name}", {site.stage for site in outside.outwards()} - {None}
        require_at_most(len(levels), MAX_LEVELS, subject, "Funcs around its compute level")
        require_at_most(len(function.stages[index].schedule.steps), MAX_SPLITS, subject, "splits and fusions")
        from_zero = any(site.loop and site.loop.scheduled.kind is ForKind.VECTORIZED for site in outside.outwards())
        builder = NestBuilder(function, index, production.name, self._host, self._engine, from_zero)
        nest = builder.build(region.stages[index], exact)
        definition = map_definition(function.stages[index], lambda expr: substitute(expr, nest.coordinates))
        stage = Stage(production, index, definition, accesses_of(function.name, definition), nest)
        stage.is_empty = self._is_empty(function, index)
        for loop in (None, *nest.loops, None):
            stage.sites.append(Site(stage.sites[-1] if stage.sites else outside, stage, loop))
        stage.sites[0].visible = dict(outside.visible)
        predicates = conditions_of(definition)[0]
        for guard in (*nest.guards, *predicates):
            _outermost_place(stage, guard).guards.append(guard)
        limits = outside.limits
        for site, inner in zip(stage.sites, [*stage.sites[1:], None], strict=True):
            tested = [untagged(guard) for guard in site.guards if guard in predicates]
            limits += tuple(limit for guard in tested for limit in limits_of(guard))
            site.inner, site.limits = inner, limits
        production.stages.append(stage)
        self._sites += stage.sites

    def _is_empty(self, function: Function, index: int) -> Expr:
        """Only a reduction domain can start an empty region, which its producers may then inherit."""
        if not self._has_empty_domains:
            return FALSE
        spans = dict.fromkeys(self._overall[function.name].stages[index].values())
        return build.any_of(build.lt(high, low) for low, high in spans if at_most(low, high) is not TRUE)


def _outermost_place(stage: Stage, guard: Expr) -> Site:
    used = free_variables(guard)
    return next((site for site in reversed(stage.sites) if site.variable in used), stage.sites[0])


def _refuse_misplaced(functions: Sequence[Function], user: Stage) -> None:
    """Only a reduction with no compute level is left to be computed right at its use."""
    for function in functions:
        if level := function.schedule.compute_at:
            stage = f"update {user.index - 1} of " if user.index else ""
            raise HalideError(
                f"{function.name} cannot be computed at {level.var} of {level.func}: "
                f"{stage}{user.production.function.name} uses it outside that loop"
            )
