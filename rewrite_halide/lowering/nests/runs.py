"""Where the runs of a recurrence start. The stages compute a run's first slice, and the step the others.

A run is one production of the Func. If its window slides along the recurrence, it is all the iterations of that loop.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...engine.direct import Box, Span, at_most, greatest, hull, least, minus, moved_to, plus
from ...ir import build
from ...ir.definitions import Function
from ...ir.nodes import TRUE, Expr
from .gaps import Gaps, Goal
from .host import Host
from .levels import levels_between
from .regions import Region, axis_of, has_points
from .sites import BoundsInside, Site
from .sliding import Window, previous, with_span
from .warm_up import Propagate


class Runs:
    """Of the windows of one site. `starts` has the first point of each run that goes on across iterations."""

    def __init__(self, site: Site, windows: Sequence[Window], propagate: Propagate, gaps: Gaps, host: Host) -> None:
        self._site, self._windows, self._propagate, self._host = site, windows, propagate, host
        self._functions = {window.function.name: window.function for window in windows}
        self.starts: dict[str, Expr] = {}
        for window in filter(self._may_go_on, windows):
            loop, (dimension, descends) = window.slides[0].site, axis_of(window.function)
            assert loop.loop and loop.variable
            low, high = span = window.box[dimension]
            meets = (previous(low, loop.variable), high) if descends else (low, previous(high, loop.variable))
            if gaps.proved([Goal([(meets[0], plus(meets[1], 1))])])[0]:
                self.starts[window.function.name] = moved_to(span[descends], loop.variable, loop.loop.span[0])

    def _may_go_on(self, window: Window) -> bool:
        """Whether it slides along its recurrence, and its producers can keep or compute what its last point read."""
        if not (window.function.recurrence and len(window.slides) == 1):
            return False
        (slide,), (dimension, descends) = window.slides, axis_of(window.function)
        levels = levels_between(self._site, window.function.schedule.store_at)
        return (
            (slide.dimension, slide.rises) == (dimension, not descends)
            and not any(level.productions for level in levels[1 : levels.index(slide.site) + 1])
            and all(each.site is slide.site for other in self._windows for each in other.slides)
        )

    def regions_if(self, computed: Mapping[str, Box], is_exact: bool = False) -> dict[str, Region]:
        """A run that goes on reads what its last point did too. Only an exact region leaves that out at the start."""
        wider = dict(computed)
        for name in self.starts.keys() & computed.keys():
            dimension, descends = axis_of(self._functions[name])
            span = _with_neighbour(computed[name][dimension], descends)
            span = _from(self.starts[name], span, descends) if is_exact else span
            wider[name] = with_span(computed[name], dimension, span)
        return dict(self._propagate(wider))

    def keep_neighbours(self) -> None:
        """Widen the windows by the last point of each run that goes on, and by what that point read."""
        held = {}
        for window in (each for each in self._windows if each.function.name in self.starts):
            loop, (dimension, descends) = window.slides[0].site, axis_of(window.function)
            variable = loop.warm_up.variable if loop.warm_up else loop.variable
            assert variable
            last = previous(window.box[dimension][not descends], variable)
            window.box = held[window.function.name] = hull(window.box, with_span(window.box, dimension, (last, last)))
        # Windows that start early were sized with `regions_if`.
        if held and not self._site.warm_up:
            regions = self._propagate(held)
            for window in self._windows:
                window.box = hull(window.box, regions[window.function.name].needed)

    def parted(self, window: Window, region: Region) -> Region:
        """The region of a Func that steps, with the first slice for its stages and the rest for its step."""
        function = window.function
        (dimension, descends), first = axis_of(function), self.starts.get(function.name)
        var, span = function.vars[dimension], region.box[dimension] if first is None else window.fresh[dimension]
        start = self._sound(function, span[descends] if first is None else first)
        head = greatest(span[0], start), least(span[1], start)
        rest = _from(plus(start, -1 if descends else 1), span, descends)
        if (is_true := has_points(function)) is not TRUE:  # else the step is skipped
            low, high = (build.select(is_true, *ends) for ends in zip(head, span, strict=True))
            head = (low, head[1]) if descends else (head[0], high)
        *stages, step = region.stages
        box = with_span(region.box, dimension, span)
        return replace(region, box=box, stages=(*(spans | {var: head} for spans in stages), step | {var: rest}))

    def _sound(self, function: Function, start: Expr) -> Expr:
        """A reader's tail may ask for points whose producers were not computed. Those would spoil the whole run."""
        dimension, descends = axis_of(function)
        for outer in self._site.outwards():
            if outer is not self._site and function.name in outer.regions:
                limit = outer.regions[function.name].box[dimension][descends]
                furthest = BoundsInside(outer, outer.starts_inside()).under().of(start)[descends]
                ends = furthest and [self._host.named(plus(furthest, 0), f"{function.name}.start"), limit]
                if not ends or at_most(*(ends if descends else ends[::-1])) is not TRUE:
                    start = (least if descends else greatest)(start, limit)
        return start


def _with_neighbour(span: Span, descends: bool) -> Span:
    return (span[0], plus(span[1], 1)) if descends else (minus(span[0], 1), span[1])


def _from(start: Expr, span: Span, descends: bool) -> Span:
    return (span[0], least(span[1], start)) if descends else (greatest(span[0], start), span[1])
