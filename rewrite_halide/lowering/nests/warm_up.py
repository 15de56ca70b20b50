"""Windows that feed each other start sliding a few iterations early.

Otherwise the first iteration would compute all of each window at once, and a Func n stencils up a chain would need
storage for n windows. With the early start every iteration is alike, and each Func keeps one window.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from ...engine.direct import Box, extent_of, greatest, hull, minus, moved_to, plus
from ...engine.screening import possible_truths
from ...ir import build
from ...ir.nodes import TRUE, Expr, ForKind, Variable
from ...schedule.accesses import callees
from .gaps import Gaps, Goal
from .host import Host
from .regions import Region
from .sites import Site, WarmUp
from .sliding import MAX_AUTOMATIC_FOLD, Window, first_new, previous, with_span

_LONG_AGO = 4 * MAX_AUTOMATIC_FOLD + 1  # iterations

# The regions at the site, if some Funcs computed only the given boxes.
Propagate = Callable[[Mapping[str, Box]], Mapping[str, Region]]


def warm_up(site: Site, windows: Sequence[Window], propagate: Propagate, host: Host, gaps: Gaps) -> None:
    """Where it can be done, change the site's loop and its windows to start early."""
    loop, variable, stage = site.loop, site.variable, site.stage
    if not (loop and variable and stage and loop.scheduled.kind is ForKind.SERIAL and _is_chain(site, windows)):
        return
    first, last = loop.span
    iterations = _iterations_needed(windows, variable, first, gaps)
    if iterations is None:
        return
    early = build.variable(f"{variable.name}.early")
    site.warm_up = WarmUp(early, (minus(first, iterations), last))
    host.loop_variables.add(early)
    stage.nest.limits += [
        limit._replace(term=moved_to(limit.term, variable, early)) for limit in stage.nest.limits if not limit.min
    ]
    steady = {window.function.name: _steady_part(window, variable, gaps) for window in windows}
    regions = propagate(steady)
    for window in windows:
        name, dimension = window.function.name, _dimension(window)
        start = moved_to(window.box[dimension][0], variable, first)
        live, fresh = (
            [moved_to(end, variable, early) for end in box[dimension]]
            for box in (hull(regions[name].needed, steady[name]), steady[name])
        )
        window.fresh = with_span(window.box, dimension, (greatest(fresh[0], start), fresh[1]))
        window.box = with_span(window.box, dimension, (live[0], live[1]))


def _is_chain(site: Site, windows: Sequence[Window]) -> bool:
    """Whether all of them rise along this loop alone, and some read others."""
    names = {window.function.name for window in windows}
    return (
        all([(slide.site, slide.rises) for slide in window.slides] == [(site, True)] for window in windows)
        and any(names.intersection(callees(window.function)) for window in windows)
        and all(site.stage and guard in site.stage.nest.guards for guard in site.guards)
    )


def _dimension(window: Window) -> int:
    dimension = window.slides[0].dimension
    assert dimension is not None
    return dimension


def _steady_part(window: Window, variable: Variable, gaps: Gaps) -> Box:
    dimension = _dimension(window)
    span = window.box[dimension]
    return with_span(window.box, dimension, (first_new(span, variable, gaps), span[1]))


def _iterations_needed(windows: Sequence[Window], variable: Variable, first: Expr, gaps: Gaps) -> int | None:
    """So many that, before them, no window has reached what the first iteration needs."""
    spans = [window.box[_dimension(window)] for window in windows]
    low, high = spans[-1]  # that of the last Func, whose terms are the shortest
    long_before = moved_to(high, variable, minus(first, _LONG_AGO))
    if True not in possible_truths(build.lt(long_before, moved_to(low, variable, first)), TRUE):
        return None
    sizes = gaps.ceilings([extent_of(span) for span in spans])
    if any(size is None or size > MAX_AUTOMATIC_FOLD for size in sizes):
        return None
    largest = max(filter(None, sizes), default=1)
    counts = [largest - 1, 2 * largest, 4 * largest]  # a window that is upsampled moves more slowly than the loop

    def is_enough(count: int) -> Goal:
        before = minus(first, count + 1)
        return Goal(
            [(plus(moved_to(high, variable, before), 1), moved_to(low, variable, first)) for low, high in spans]
        )

    # Only the lower ends were shown to rise, and the early iterations must stay below the first one's upper ends.
    rise = Goal([(previous(high, variable), high) for _, high in spans])
    rises, *verdicts = gaps.proved([rise, *map(is_enough, counts)])
    return next((count for count, verdict in zip(counts, verdicts, strict=True) if rises and verdict), None)
