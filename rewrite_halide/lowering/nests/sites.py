"""The loop tree of a pipeline: which Funcs are computed and stored at each level of each stage."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ...engine.direct import Bounds, Box, Limit, Span
from ...ir import build
from ...ir.definitions import Definition, Function
from ...ir.nodes import FALSE, Expr, Variable
from ...ir.schedule import OUTERMOST, ROOT, LoopLevel
from ...schedule.accesses import Access
from .loops import Nest, NestLoop


class WarmUp(NamedTuple):
    """A loop that starts early, for its producers alone. They know its variable by this second name."""

    variable: Variable
    span: Span


@dataclass(eq=False)
class Site:
    """The root, or a level of a stage: around its loops, just inside one, or around its store."""

    parent: Site | None = None
    stage: Stage | None = None
    loop: NestLoop | None = None
    inner: Site | None = None  # the next level of the same stage
    guards: list[Expr] = field(default_factory=list)
    limits: tuple[Limit, ...] = ()  # from the reduction predicates that are tested here or further out
    productions: list[Production] = field(default_factory=list)  # producers first
    visible: dict[str, Production] = field(default_factory=dict)  # computed here or further out
    warm_up: WarmUp | None = None

    @property
    def variable(self) -> Variable | None:
        return self.loop.variable if self.loop else None

    def outwards(self) -> Iterator[Site]:
        """Itself, and then the sites around it."""
        site: Site | None = self
        while site:
            yield site
            site = site.parent

    def inwards(self) -> Iterator[Site]:
        """The further levels of its stage."""
        site = self.inner
        while site:
            yield site
            site = site.inner

    def stages_inside(self) -> Iterator[Stage]:
        sites = [self, *self.inwards()]
        for site in sites:
            for production in site.productions:
                yield from production.stages
                sites += [level for stage in production.stages for level in stage.sites]

    def matches(self, level: LoopLevel) -> bool:
        if self.stage is None:
            return level == ROOT
        var = self.loop.scheduled.var if self.loop else OUTERMOST if self is self.stage.sites[0] else None
        is_stage = level.func == self.stage.production.function.name and level.stage in (None, self.stage.index)
        return is_stage and level.var == var


@dataclass(eq=False)
class Stage:
    production: Production
    index: int
    definition: Definition  # over the loop variables
    accesses: list[Access]
    nest: Nest
    sites: list[Site] = field(default_factory=list)  # outermost first
    is_empty: Expr = FALSE  # over the whole run, which the host can tell

    @property
    def is_idle(self) -> Expr:
        """Whether it is empty, or inside a stage that is. Then it touches nothing."""
        around = (site.stage.is_empty for site in self.sites[0].outwards() if site.stage)
        return build.any_of(is_empty for is_empty in dict.fromkeys(around) if is_empty is not FALSE)


@dataclass(eq=False)
class Production:
    """One place where a Func is computed. There can be several, as when it is computed in each stage of another."""

    function: Function
    name: str  # of its storage
    site: Site
    store_site: Site  # as far in as its reuse allows
    needed: Box  # by the consumers of one production
    window: Box  # what its storage must hold at one time
    folds: dict[int, Expr]
    stages: list[Stage] = field(default_factory=list)
    mins: tuple[Expr, ...] = ()  # of its storage, once that is allocated
    extents: tuple[Expr, ...] = ()


class BoundsInside:
    """Bounds over all the iterations inside a site: of its own stage's loops, and of those of `stages`."""

    def __init__(self, site: Site, stages: Iterable[Stage] = ()) -> None:
        self._ranges: dict[Expr, Span] = {}
        self._limits = list(site.stage.nest.limits) if site.stage else []
        self._made: dict[tuple[Limit, ...], Bounds] = {}
        self._add_loops(site)
        for stage in stages:
            self._limits += stage.nest.limits
            self._add_loops(stage.sites[0])

    def under(self, limits: tuple[Limit, ...] = ()) -> Bounds:
        if limits not in self._made:
            self._made[limits] = Bounds(self._ranges, [*self._limits, *limits])
        return self._made[limits]

    def box(self, stage: Stage, access: Access) -> Box:
        return access.box(self.under(stage.sites[0].limits + access.limits))

    def _add_loops(self, outside: Site) -> None:
        loops = {site.variable: site.loop.span for site in outside.inwards() if site.loop and site.variable}
        for cover in outside.stage.nest.covers if outside.stage else ():
            if cover.loops <= loops.keys():
                self._ranges[cover.term] = cover.span
        self._ranges.update(loops.items())
        self._ranges.update(site.warm_up for site in outside.inwards() if site.warm_up)
