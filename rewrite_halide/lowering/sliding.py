"""Sliding windows and folded storage, for Funcs that are stored further out than they are computed.

Along a serial loop that moves one dimension of the window one way, an iteration computes only what the one before
it did not. Storage then needs to hold only a window's worth of that dimension.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import TYPE_CHECKING

from ..ir import build
from ..ir.definitions import Function
from ..ir.errors import HalideError
from ..ir.nodes import Expr, ForKind, Variable
from ..ir.traversal import free_variables, substitute
from .accesses import pure_dimensions, untagged
from .ends import Box, extent_of, greatest, least, minus, plus
from .sites import Site

if TYPE_CHECKING:
    from ..engine import Engine

MAX_AUTOMATIC_FOLD = 1024


@dataclass
class Window:
    function: Function
    box: Box  # what one iteration needs
    fresh: Box  # what it computes
    site: Site
    store_site: Site
    slid: list[int] = field(default_factory=list)  # dimensions, that of the innermost loop first
    folds: dict[int, Expr] = field(default_factory=dict)

    @property
    def exact(self) -> set[int]:
        """The dimensions in which a tail that went outside the window would spoil what is kept in storage."""
        if not self.slid:
            return set(self.folds)
        kept_across = {
            site.variable for site in takewhile(lambda s: s is not self.store_site, self.site.outwards())
        }
        uses = [free_variables(low) | free_variables(high) for low, high in self.box]
        return {d for d, used in enumerate(uses) if d in self.folds or not used.isdisjoint(kept_across)}


@dataclass(frozen=True)
class _Slide:
    window: Window
    site: Site
    dimension: int
    rises: Expr
    falls: Expr


def plan_windows(site: Site, boxes: Sequence[tuple[Function, Box]], engine: Engine) -> list[Window]:
    """For the Funcs that are computed at a site."""
    windows = [Window(function, box, box, site, site, folds=_explicit_folds(function)) for function, box in boxes]
    slides = [slide for window in windows for slide in _candidates(window, site)]
    if not slides:
        return windows
    verdicts = engine.prove_all([goal for slide in slides for goal in (slide.rises, slide.falls)])
    for slide, rises, falls in zip(slides, verdicts[::2], verdicts[1::2], strict=True):
        if rises or falls:
            _slide(slide, bool(rises))
    # Only the outermost loop's dimension folds: that loop comes back for the whole of the others.
    open_ = [(window, window.slid[-1]) for window in windows if window.slid and window.slid[-1] not in window.folds]
    sizes = engine.constant_bounds([extent_of(window.box[d]) for window, d in open_]) if open_ else []
    for (window, dimension), (_, size) in zip(open_, sizes, strict=True):
        if size is not None and 0 < size <= MAX_AUTOMATIC_FOLD:
            window.folds[dimension] = build.i32(1 << (size - 1).bit_length())
    return windows


def _explicit_folds(function: Function) -> dict[int, Expr]:
    folds = {function.vars.index(var): plus(factor, 0) for var, factor in function.schedule.folds}
    for dimension in folds.keys() - pure_dimensions(function):
        raise HalideError(
            f"cannot fold {function.vars[dimension]} of {function.name}: an update moves along that dimension"
        )
    return folds


def _levels_between(function: Function, site: Site) -> list[Site]:
    """From where it is computed out to, but not including, where it is stored."""
    store, name = function.schedule.store_at, function.name
    if store is None:
        return []
    between = list(takewhile(lambda outer: not outer.matches(store), site.outwards()))
    if between and between[-1].parent is None:
        raise HalideError(
            f"{name} cannot be stored at {store.var} of {store.func}: that is not around where it is computed"
        )
    for level in between:
        if level.stage and level.loop and level.loop.scheduled.kind not in (ForKind.SERIAL, ForKind.UNROLLED):
            loop = level.loop.scheduled
            raise HalideError(
                f"{name} is stored outside the {loop.kind} loop over {loop.var} of "
                f"{level.stage.production.function.name}, but computed inside it: its iterations would race"
            )
    return between


def _previous(expr: Expr, variable: Variable) -> Expr:
    return substitute(expr, {variable.name: minus(variable, 1)})


def _candidates(window: Window, site: Site) -> Iterator[_Slide]:
    function, between = window.function, _levels_between(window.function, site)
    if any(bound.min is None for bound in function.schedule.bounds):
        return
    uses = [free_variables(low) | free_variables(high) for low, high in window.box]
    inner_variables: set[Variable] = set()
    inner_bounds_use: set[Variable] = set()
    guards: list[Expr] = []
    for level in between:
        assert level.stage
        guards += map(untagged, level.guards)
        if level.loop and (variable := level.variable):
            moved = [dimension for dimension, used in enumerate(uses) if variable in used]
            # The iteration before must have left all of its window in storage, whatever the inner loops did.
            is_steady = all(inner_variables.isdisjoint(uses[d]) for d in (*moved, *window.folds))
            if len(moved) == 1 and moved[0] in pure_dimensions(function) and is_steady:
                if variable not in inner_bounds_use:
                    yield _candidate(window, level, moved[0], build.all_of(guards))
            inner_variables.add(variable)
            inner_bounds_use.update(*map(free_variables, level.loop.span))
        # What a tail computes outside its region may be junk, which an outer loop must not come back for.
        if level is level.stage.sites[0] and level.stage.nest.overcomputes:
            return


def _candidate(window: Window, site: Site, dimension: int, guard: Expr) -> _Slide:
    assert site.variable
    low, high = window.box[dimension]
    goals = [build.le(_previous(low, site.variable), low), build.le(high, _previous(high, site.variable))]
    if site.variable in free_variables(guard):
        ran_before = build.or_(build.not_(guard), _previous(guard, site.variable))
        goals = [build.and_(goal, ran_before) for goal in goals]
    return _Slide(window, site, dimension, *goals)


def _slide(slide: _Slide, rises: bool) -> None:
    window, loop, variable = slide.window, slide.site.loop, slide.site.variable
    assert loop and variable and slide.site.parent
    low, high = window.box[slide.dimension]
    is_first = build.le(variable, loop.span[0])
    if rises:
        low = build.select(is_first, low, greatest(low, plus(_previous(high, variable), 1)))
    else:
        high = build.select(is_first, high, least(high, minus(_previous(low, variable), 1)))
    window.fresh = (*window.fresh[: slide.dimension], (low, high), *window.fresh[slide.dimension + 1 :])
    window.slid.append(slide.dimension)
    window.store_site = slide.site.parent
