"""A chain of windows that cannot start early keeps its first iteration's rows apart, so that its rings stay small.

Behind boundary conditions no iteration is early enough: a clamp asks for the edge's row from any distance. So the
first iteration computes all of each window, which is n stencils high for a Func n stages up the chain. Only that
iteration needs the room. All later rows take turns in a ring of one stencil, which stays in the cache.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...engine.direct import constant, extent_of, hull, moved_to, plus
from .gaps import Gaps, Goal
from .sites import FirstRows, Site
from .sliding import Window, previous, ring_for, with_span
from .warm_up import Propagate

_LEAST_GAIN = 4  # how many times smaller the ring must get


def keep_first_rows_apart(site: Site, windows: Sequence[Window], propagate: Propagate, gaps: Gaps) -> None:
    """For windows that are folded already."""
    if not (site.loop and (variable := site.variable)) or site.warm_up:
        return
    rising = [
        (window, dimension, window.box[dimension][1])
        for window in windows
        if [(slide.site, slide.rises) for slide in window.slides] == [(site, True)]
        and (dimension := window.slides[0].dimension) is not None
    ]
    large = [(window, d, high) for window, d, high in rising if _may_shrink(window, d)]
    if not (large and rising[1:]):
        return
    steady = {w.function.name: with_span(w.box, d, (plus(previous(high, variable), 1), high)) for w, d, high in rising}
    regions = propagate(steady)
    live = [hull(regions[w.function.name].needed, steady[w.function.name])[d] for w, d, _ in large]
    rises = gaps.proved([Goal([(previous(high, variable), high)]) for _, _, high in large])
    sizes = gaps.ceilings([extent_of(span) for span in live])
    for (window, dimension, high), is_rising, size in zip(large, rises, sizes, strict=True):
        ring, whole = ring_for(size), window.folds[dimension]
        if is_rising and ring and int(ring.value) * _LEAST_GAIN <= (constant(whole) or 0):
            window.first_rows = FirstRows(dimension, moved_to(high, variable, site.loop.span[0]), whole)
            window.folds[dimension] = ring


def _may_shrink(window: Window, dimension: int) -> bool:
    """A choice of place would part the lanes of the innermost dimension, and a fold that was asked for stays."""
    function = window.function
    is_innermost = function.vars[dimension] == (function.schedule.storage_order or function.vars)[0]
    is_large = (constant(window.folds.get(dimension)) or 0) > _LEAST_GAIN
    return is_large and not (is_innermost or function.schedule.folds)
