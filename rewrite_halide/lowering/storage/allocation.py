"""How much storage each production needs: all that is touched inside its store level, in extents the host knows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from ...engine.direct import Box, constant, extent_of, greatest, hull, least, plus, quotient, span_of, times
from ...ir import build
from ...ir.nodes import FALSE, Expr
from ...ir.traversal import count_nodes
from ...ir.types import I32
from ...schedule.accesses import Access
from ..nests import BoundsInside, Host, LoopTree, Production, Site, Stage, merged_hull, rounded_up

if TYPE_CHECKING:
    from ...engine import Engine

MAX_ROUNDED_EXTENT = 1024  # a constant bound up to this size serves as the extent, even where less would do
MAX_ROUNDED_ROW = 8192  # the same, for the dimension that is stored innermost
_LINE_BYTES, _MANY_LINES = 64, 16
_MOST_PADDED = 1 << 15  # elements in a row
_MAX_SIMPLIFIED_NODES = 20
_T = TypeVar("_T")


class Footprints:
    """What the loops of a finished tree really touch, tails included."""

    def __init__(self, tree: LoopTree, engine: Engine) -> None:
        self._engine, self._gaps = engine, tree.gaps
        self._host, self._root, self._outputs = tree.host, tree.root, tree.outputs
        self.inside = cache(lambda site: BoundsInside(site, site.starts_inside()))
        self.overall: BoundsInside = self.inside(tree.root)
        self.accesses: dict[Production | str, list[tuple[Stage, Access]]] = defaultdict(list)  # images by name
        for stage in tree.root.stages_inside():
            for access in stage.accesses:
                self.accesses[stage.sites[-1].visible.get(access.target, access.target)].append((stage, access))
            name = stage.production.function.name
            for call, readers in tree.host.loads.values():
                if (name, stage.index) in readers:
                    self.accesses[call.name].append((stage, Access(name, call.name, call.args, ())))

    def touched(self, target: Production | str, site: Site) -> Box:
        """Of an input or an output, only in the specializations that a run chooses."""
        is_argument = site is self._root and (isinstance(target, str) or target in self._outputs)
        boxes: dict[Expr, list[Box]] = defaultdict(list)
        for stage, access in self.accesses[target]:
            boxes[stage.sites[0].is_skipped if is_argument else FALSE].append(self.inside(site).box(stage, access))
        whole = merged_hull(*(box for parts in boxes.values() for box in parts))
        if boxes.keys() <= {FALSE}:
            return whole
        chosen = hull(*(_unless(is_skipped, hull(*parts), whole) for is_skipped, parts in boxes.items()))
        return tuple((low, greatest(low, high)) for low, high in chosen)

    def ceilings(self, extents: Sequence[Expr], rows: Container[Expr] = ()) -> list[Expr | None]:
        """Upper bounds that the host knows, where there are any."""
        moving = [extent for extent in dict.fromkeys(extents) if not self._host.knows(extent)]
        sizes = dict(zip(moving, self._gaps.ceilings(moving), strict=True))
        most = {e: MAX_ROUNDED_ROW if e in rows else MAX_ROUNDED_EXTENT for e in moving}
        found = {e: build.i32(max(n, 0)) for e, n in sizes.items() if n is not None and n <= most[e]}
        # Loop variables that cancel, as in a tile whose size is a Param, would make an interval far too wide.
        open_ = [e for e in moving if e not in found and count_nodes(e) <= _MAX_SIMPLIFIED_NODES]
        simple = dict(zip(open_, _ask(self._engine.simplify_all, open_), strict=True))

        def ceiling(extent: Expr) -> Expr | None:
            size = sizes.get(extent)
            known = [] if size is None or size >= I32.highest else [build.i32(size)]
            known += filter(None, [self.overall.under().of(simple.get(extent, extent)).max])
            return least(*known) if known else None

        return [found.get(extent) or ceiling(extent) for extent in extents]


def _unless(is_skipped: Expr, box: Box, whole: Box) -> Box:
    """If it is skipped, a box that widens no hull within `whole`."""
    pairs = zip(box, whole, strict=True)
    return tuple((build.select(is_skipped, b[1], a[0]), build.select(is_skipped, b[0], a[1])) for a, b in pairs)


def _ask(question: Callable[[Sequence[Expr]], list[_T]], exprs: Sequence[Expr]) -> list[_T]:
    return question(exprs) if exprs else []


def allocate(tree: LoopTree, footprints: Footprints) -> None:
    """Set the mins and extents of every production but the outputs'."""
    host, productions = tree.host, [production for production in tree.productions if production not in tree.outputs]
    boxes = [_stored_box(production, footprints, host) for production in productions]
    rows = {extent_of(box[_innermost(each)]) for each, box in zip(productions, boxes, strict=True) if box}
    ceilings = iter(footprints.ceilings([extent_of(span) for box in boxes for span in box], rows))
    for production, box in zip(productions, boxes, strict=True):
        extents, schedule = [], production.function.schedule
        bounds, alignments = dict(schedule.storage_bounds), dict(schedule.storage_alignments)
        for dimension, (var, span) in enumerate(zip(production.function.vars, box, strict=True)):
            extent = next(ceilings)
            if extent is None or not (constant(extent) is not None or host.knows(extent_of(span))):
                overall = extent_of(footprints.touched(production, tree.root)[dimension])
                extent = least(overall, extent) if extent else overall
            if box[1:] and dimension == _innermost(production) and dimension not in production.folds:
                extent = extent if var in bounds or var in alignments else _in_whole_lines(extent, production)
            if var in bounds and dimension not in production.folds:
                # The host checks the first iteration, and cannot know whether a later one needs more.
                extent = plus(bounds[var], 0) if host.knows(extent_of(span)) else greatest(bounds[var], extent)
            extent = greatest(extent, build.i32(1))
            extent = rounded_up(extent, alignments[var]) if var in alignments else extent
            extents.append(host.named(extent, f"{production.name}.stored.{var}.extent"))
        production.stored = box
        production.mins, production.extents = tuple(low for low, _ in box), tuple(extents)


def _innermost(production: Production) -> int:
    function = production.function
    return function.vars.index((function.schedule.storage_order or function.vars)[0])


def _in_whole_lines(extent: Expr, production: Production) -> Expr:
    """Long rows are padded, so that each starts at a cache line and no vector store straddles two.

    Very long ones take an odd number of lines. At a stride such as 4 KB, a column would meet in one set of the cache.
    """
    size, line = constant(extent), _LINE_BYTES * 8 // max(min(type_.bits for type_ in production.function.types), 8)
    if size is not None:
        lines = -(-size // line)
        return build.i32((lines | (lines >= _MANY_LINES)) * line) if 2 * line < size <= _MOST_PADDED else extent
    odd_lines = plus(times(quotient(plus(extent, line - 1), 2 * line), 2 * line), line)
    return build.select(
        build.and_(build.le(_MANY_LINES * line, extent), build.le(extent, _MOST_PADDED)), odd_lines, extent
    )


def _stored_box(production: Production, footprints: Footprints, host: Host) -> Box:
    spans = list(footprints.touched(production, production.store_site))
    for dimension, factor in production.folds.items():
        spans[dimension] = span_of(build.i32(0), factor)
    if first := production.first_rows:
        spans[first.dimension] = span_of(build.i32(0), plus(production.folds[first.dimension], first.room))
    return host.named_box(tuple(spans), f"{production.name}.stored", production.function.vars)
