"""Sliding windows and folded storage, for Funcs that are stored further out than they are computed.

Along a serial loop that moves one dimension of the window one way, an iteration computes only what the one before
it did not. Storage then needs to hold only a window's worth of that dimension.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from ...engine.direct import Box, Span, extent_of, greatest, least, minus, moved_to, plus
from ...ir import build
from ...ir.definitions import Function
from ...ir.errors import HalideError
from ...ir.nodes import Const, Expr, Op, Variable
from ...ir.traversal import free_variables, substitute
from ...ir.types import I32
from ...schedule.accesses import pure_dimensions, untagged
from .gaps import Gaps, Goal
from .levels import levels_between
from .sites import FirstRows, Site, Stage

MAX_AUTOMATIC_FOLD = 1024


class Slide(NamedTuple):
    site: Site  # just inside the loop
    dimension: int | None  # None if the window stands still, so that the first iteration computes it all
    rises: bool = False


@dataclass
class Window:
    function: Function
    box: Box  # what storage must hold in one iteration
    fresh: Box  # what that iteration computes
    store_site: Site
    slides: list[Slide] = field(default_factory=list)  # that of the innermost loop first
    folds: dict[int, Expr] = field(default_factory=dict)
    # The dimensions in which a tail that left the window would spoil what storage keeps.
    exact: set[int] = field(default_factory=set)
    first_rows: FirstRows | None = None


def with_span(box: Box, dimension: int, span: Span) -> Box:
    return (*box[:dimension], span, *box[dimension + 1 :])


def previous(end: Expr, variable: Variable) -> Expr:
    """In the iteration before."""
    return moved_to(end, variable, minus(variable, 1))


def first_new(span: Span, variable: Variable, gaps: Gaps) -> Expr:
    """The least point of a rising window that the iteration before did not hold."""
    after = plus(previous(span[1], variable), 1)
    return after if gaps.is_plainly_at_most(span[0], after) else greatest(span[0], after)


def slide_windows(site: Site, boxes: Sequence[tuple[Function, Box]], gaps: Gaps) -> list[Window]:
    """For the Funcs that are computed at a site."""
    windows = [Window(function, box, box, site) for function, box in boxes]
    candidates = [(window, *pair) for window in windows for pair in _candidates(window, site, gaps)]
    verdicts = gaps.proved([goal for _, _, goal in candidates])
    for (window, slide, _), is_proved in zip(candidates, verdicts, strict=True):
        if is_proved and all(earlier.site is not slide.site for earlier in window.slides):
            _slide(window, slide, site, gaps)
    for window in windows:
        _skip_repeats(window)
    return windows


def fold_windows(windows: Sequence[Window], gaps: Gaps) -> None:
    """Only the outermost loop's dimension folds: that loop comes back for the whole of the others."""
    moving = [(window, window.slides[-1].dimension) for window in windows if window.slides]
    unfolded = [(window, d) for window, d in moving if d is not None and d not in window.folds]
    sizes = gaps.ceilings([extent_of(window.box[d]) for window, d in unfolded])
    for (window, dimension), size in zip(unfolded, sizes, strict=True):
        if ring := ring_for(size):
            window.folds[dimension] = ring


def ring_for(size: int | None) -> Const | None:
    """The extent to which a window of this size is folded, if it is."""
    return Const(I32, 1 << (size - 1).bit_length()) if size and 0 < size <= MAX_AUTOMATIC_FOLD else None


def _moved_by(box: Box, levels: Sequence[Site]) -> set[int]:
    variables = {level.variable for level in levels}
    return {d for d, span in enumerate(box) if any(variables & free_variables(end) for end in span)}


def _fold_as_asked(window: Window, between: Sequence[Site]) -> None:
    """As in Halide, `fold_storage` does nothing to a dimension that no loop moves."""
    function, moving = window.function, _moved_by(window.box, between)
    for var, factor in function.schedule.folds:
        if (dimension := function.vars.index(var)) in moving:
            if dimension not in pure_dimensions(function):
                raise HalideError(f"cannot fold {var} of {function.name}: an update moves along that dimension")
            window.folds[dimension] = plus(factor, 0)
            window.exact.add(dimension)


def _candidates(window: Window, site: Site, gaps: Gaps) -> Iterator[tuple[Slide, Goal]]:
    """Each with the condition that makes it right."""
    function, between = window.function, levels_between(site, window.function.schedule.store_at)
    _fold_as_asked(window, between)
    # A window whose extent alone is set may end in points whose producers were never computed.
    if any(b.min is None for b in function.schedule.bounds) or any(
        not a.remainder for a in function.schedule.alignments
    ):
        return
    pure = pure_dimensions(function)
    inner_bounds_use: set[Variable] = set()
    guards: list[Expr] = []
    for depth, level in enumerate(between):
        guards += map(untagged, level.guards)
        if level.loop and level.variable:
            moved = _moved_by(window.box, [level])
            # The iteration before must have left all of its window in storage, whatever the inner loops did.
            is_whole = _moved_by(window.box, between[:depth]).isdisjoint([*moved, *window.folds])
            is_whole &= level.variable not in inner_bounds_use and not level.loop.tie
            if is_whole and len(moved) <= 1 and pure and moved <= pure:
                yield from _directions(window, level, min(moved, default=None), guards, gaps)
            inner_bounds_use.update(*map(free_variables, level.loop.span))
        # What a tail computes outside its region may be junk, which an outer loop must not come back for.
        if any(stage.nest.overcomputes for stage in _stages_begun(level)):
            return


def _stages_begun(level: Site) -> list[Stage]:
    """Those whose loops are all just inside this level."""
    if level.stage:
        return [level.stage] * (level is level.stage.sites[0])
    return [] if level.loop else level.stages_inside()


def _directions(
    window: Window, site: Site, dimension: int | None, guards: Sequence[Expr], gaps: Gaps
) -> Iterator[tuple[Slide, Goal]]:
    variable = site.variable
    assert variable
    also = [_held_before(guard, variable) for guard in guards if variable in free_variables(guard)]
    if dimension is None:
        yield Slide(site, None), Goal((), also)
        return
    low, high = window.box[dimension]
    yield Slide(site, dimension, True), Goal([(previous(low, variable), low)], also)
    if also or not gaps.is_plainly_at_most(previous(low, variable), low):
        yield Slide(site, dimension, False), Goal([(high, previous(high, variable))], also)


def _held_before(guard: Expr, variable: Variable) -> Expr:
    """A condition under which no iteration passes the guard unless the one before it did."""
    if isinstance(guard, Op) and guard.op in ("lt", "le") and guard.args[0].type == I32:
        room = build.sub(guard.args[1], guard.args[0])
        return build.le(room, previous(room, variable))
    return build.or_(build.not_(guard), substitute(guard, {variable.name: minus(variable, 1)}))


def _is_first(site: Site) -> Expr:
    assert site.loop and site.variable
    return build.le(site.variable, site.loop.span[0])


def _slide(window: Window, slide: Slide, compute_site: Site, gaps: Gaps) -> None:
    variable, outside = slide.site.variable, slide.site.parent
    assert variable and outside
    window.slides.append(slide)
    window.store_site = outside
    window.exact |= _moved_by(window.box, list(takewhile(lambda s: s is not outside, compute_site.outwards())))
    if slide.dimension is not None:
        low, high = window.box[slide.dimension]
        if slide.rises:
            low = build.select(_is_first(slide.site), low, first_new((low, high), variable, gaps))
        else:
            high = build.select(_is_first(slide.site), high, least(high, minus(previous(low, variable), 1)))
        window.fresh = with_span(window.fresh, slide.dimension, (low, high))


def _skip_repeats(window: Window) -> None:
    if still := [slide.site for slide in window.slides if slide.dimension is None]:
        dimension = max(pure_dimensions(window.function))
        low, high = window.fresh[dimension]
        low = build.select(build.all_of(map(_is_first, still)), low, plus(high, 1))
        window.fresh = with_span(window.fresh, dimension, (low, high))
        window.exact.add(dimension)
