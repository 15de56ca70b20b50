"""The loop tree of a pipeline: which Funcs are computed and stored at each level of each stage."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ...engine.direct import Bounds, Box, Limit, Span
from ...ir import build
from ...ir.definitions import Definition, Function
from ...ir.nodes import FALSE, TRUE, Expr, Variable
from ...ir.schedule import OUTERMOST, ROOT, LoopLevel
from ...schedule.accesses import Access
from ...schedule.recurrences import is_step
from .loops import Nest, NestLoop
from .regions import Region


class WarmUp(NamedTuple):
    """A loop that starts early, for its producers alone. They know its variable by this second name."""

    variable: Variable
    span: Span


class FirstRows(NamedTuple):
    """The rows of a window's first iteration, which are stored after the ring that the later ones share."""

    dimension: int
    last: Expr
    room: Expr


@dataclass(eq=False)
class Site:
    """The root, or a level of a stage: around its loops, just inside one, or around its store.

    Where stages share loops, those are levels of no one stage, and each stage starts inside the last that it shares.
    """

    parent: Site | None = None
    stage: Stage | None = None
    loop: NestLoop | None = None
    inner: Site | None = None  # the next level of the same stage
    guards: list[Expr] = field(default_factory=list)
    limits: tuple[Limit, ...] = ()  # from the reduction predicates that are tested here or further out
    productions: list[Production] = field(default_factory=list)  # producers first
    visible: dict[str, Production] = field(default_factory=dict)  # computed here or further out
    regions: Mapping[str, Region] = field(default_factory=dict)  # that its productions serve, if it has any
    warm_up: WarmUp | None = None
    groups: list[Group] = field(default_factory=list)  # the productions, in the order in which they run
    sharers: frozenset[tuple[str, int]] = frozenset()  # the stages that share it, by Func and index
    forks: list[Site] = field(default_factory=list)  # what a shared level holds: stages, and further shared levels
    condition: Expr = TRUE  # under which the specialization that starts here is chosen
    assumed: Expr = TRUE  # the conditions of all the specializations around it, as the user wrote them

    @property
    def is_skipped(self) -> Expr:
        """Whether it is in a specialization that this run does not choose."""
        return build.any_of(build.not_(site.condition) for site in self.outwards() if site.condition is not TRUE)

    @property
    def is_idle(self) -> Expr:
        """Whether it is skipped, or in a stage that is empty. Then it touches nothing."""
        around = (site.stage.is_empty for site in self.outwards() if site.stage)
        return build.any_of([*dict.fromkeys(around), self.is_skipped])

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

    def starts_inside(self) -> Iterator[Site]:
        """The outermost level of each stage inside it, and the shared levels; each before those inside it."""
        sites = [self, *self.inwards()]
        for site in sites:
            for start in (*(start for group in site.groups for start in group.starts), *site.forks):
                yield start
                sites += [start, *start.inwards()]

    def stages_inside(self) -> list[Stage]:
        return [start.stage for start in self.starts_inside() if start.stage]

    def matches(self, level: LoopLevel) -> bool:
        """A level that stages share is found only where it is shared."""
        if self.parent is None:
            return level == ROOT
        stages, var = self.sharers, self.loop.scheduled.var if self.loop else OUTERMOST
        if self.stage:
            stages = frozenset([(self.stage.production.function.name, self.stage.index)])
            is_first = self is self.stage.sites[0] and not stages <= self.parent.sharers
            if self.loop.tie if self.loop else not is_first:
                return False
        return level.var == var and any(level.func == func and level.stage in (None, index) for func, index in stages)


class Choice(NamedTuple):
    condition: Expr
    chosen: Plan
    otherwise: Plan


# The loops of a stage, or of those that share some: where they start, or a choice of specializations. None fails.
Plan = Site | Choice | None


@dataclass(eq=False)
class Group:
    """Productions whose stages share loops. Most are alone."""

    productions: list[Production]
    plans: list[Plan] = field(default_factory=list)  # in the order in which they run

    @property
    def starts(self) -> Iterator[Site]:
        pending = self.plans[::-1]
        while pending:
            if isinstance(plan := pending.pop(), Choice):
                pending += [plan.otherwise, plan.chosen]
            elif plan:
                yield plan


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
    def is_step(self) -> bool:
        return is_step(self.production.function, self.index)


@dataclass(eq=False)
class Production:
    """One place where a Func is computed. There can be several, as when it is computed in each stage of another."""

    function: Function
    name: str  # of its storage
    site: Site
    store_site: Site  # as far in as its reuse allows
    needed: Box  # by the consumers of one production
    computed: Box
    window: Box  # what its storage must hold at one time
    folds: dict[int, Expr]
    first_rows: FirstRows | None = None
    hoist_site: Site | None = None  # where its memory is allocated, if that is further out than it is stored
    stages: list[Stage] = field(default_factory=list)  # one for each specialization of each definition
    stored: Box = ()  # what is touched of its storage, once that is allocated
    mins: tuple[Expr, ...] = ()
    extents: tuple[Expr, ...] = ()


class BoundsInside:
    """Bounds over all the iterations inside a site: of its own stage's loops, and of those that begin at `starts`."""

    def __init__(self, site: Site, starts: Iterable[Site] = ()) -> None:
        self._ranges: dict[Expr, Span] = {}
        self._limits = list(site.stage.nest.limits) if site.stage else []
        self._made: dict[tuple[Limit, ...], Bounds] = {}
        self._add_loops(site)
        for start in starts:
            if start.stage:
                self._limits += start.stage.nest.limits
                self._add_loops(start)
            elif start.loop and start.variable:
                self._ranges[start.variable] = start.loop.span

    def under(self, limits: tuple[Limit, ...] = ()) -> Bounds:
        if limits not in self._made:
            self._made[limits] = Bounds(self._ranges, [*self._limits, *limits])
        return self._made[limits]

    def box(self, stage: Stage, access: Access) -> Box:
        return access.box(self.under(stage.sites[0].limits + access.limits))

    def _add_loops(self, outside: Site) -> None:
        loops = {site.variable: site.loop.span for site in outside.inwards() if site.loop and site.variable}
        # A tied loop has all its iterations only if the shared one is inside too.
        ties = {site.variable: site.loop.tie for site in outside.inwards() if site.loop and site.loop.tie}
        whole = loops.keys() - {variable for variable, tie in ties.items() if tie.shared not in self._ranges}
        for cover in outside.stage.nest.covers if outside.stage else ():
            if cover.loops <= whole:
                self._ranges[cover.term] = cover.span
        self._ranges.update(loops.items())
        self._ranges.update(site.warm_up for site in outside.inwards() if site.warm_up)
