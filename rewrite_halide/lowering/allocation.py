"""How much storage each production needs: all that is touched inside its store level, in extents the host knows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from ..ir import build
from ..ir.nodes import Expr, Node, Variable
from ..ir.traversal import free_variables
from .accesses import Access
from .ends import Box, constant, extent_of, greatest, hull, least, span_of
from .placement import LoopTree
from .sites import BoundsInside, Production, Site, Stage

if TYPE_CHECKING:
    from ..engine import Engine

MAX_ROUNDED_EXTENT = 1024  # a constant bound up to this size serves as the extent, even where less would do


class Footprints:
    """What the loops of a finished tree really touch, tails included."""

    def __init__(self, tree: LoopTree, engine: Engine) -> None:
        self._engine = engine
        self._loop_variables = {site.variable for site in tree.sites}
        self._free: dict[Node, frozenset[Variable]] = {}
        self.inside = cache(lambda site: BoundsInside(site, site.stages_inside()))
        self.overall: BoundsInside = self.inside(tree.root)
        self.accesses: dict[Production | str, list[tuple[Stage, Access]]] = defaultdict(list)  # images by name
        for stage in tree.root.stages_inside():
            for access in stage.accesses:
                self.accesses[stage.sites[-1].visible.get(access.target, access.target)].append((stage, access))

    def touched(self, target: Production | str, site: Site) -> Box:
        return hull(*(self.inside(site).box(stage, access) for stage, access in self.accesses[target]))

    def is_fixed(self, expr: Expr) -> bool:
        """The same in every iteration of every loop."""
        return self._loop_variables.isdisjoint(free_variables(expr, self._free))

    def ceilings(self, extents: Sequence[Expr]) -> list[Expr | None]:
        """Fixed upper bounds, where there are any."""
        moving = list(dict.fromkeys(extent for extent in extents if not self.is_fixed(extent)))
        simple = dict(zip(moving, self._engine.simplify_all(moving) if moving else [], strict=True))
        still_moving = list(dict.fromkeys(extent for extent in simple.values() if not self.is_fixed(extent)))
        bounds = self._engine.constant_bounds(still_moving) if still_moving else []
        sizes = {extent: size for extent, (_, size) in zip(still_moving, bounds, strict=True)}
        return [
            self._ceiling(simple.get(extent, extent), sizes.get(simple.get(extent, extent))) for extent in extents
        ]

    def _ceiling(self, extent: Expr, size: int | None) -> Expr | None:
        if self.is_fixed(extent):
            return extent
        if size is not None and size <= MAX_ROUNDED_EXTENT:
            return build.i32(max(size, 0))
        known = [build.i32(size)] if size is not None and size < extent.type.highest else []
        if symbolic := self.overall.under().of(extent).max:
            known.append(symbolic)
        return least(*known) if known else None


def allocate(tree: LoopTree, footprints: Footprints) -> None:
    """Set the mins and extents of every production but the output's."""
    productions = [production for production in tree.productions if production is not tree.output]
    boxes = [_stored_box(production, footprints, tree) for production in productions]
    ceilings = iter(footprints.ceilings([extent_of(span) for box in boxes for span in box]))
    for production, box in zip(productions, boxes, strict=True):
        extents = []
        for dimension, (var, span) in enumerate(zip(production.function.vars, box, strict=True)):
            extent = next(ceilings)
            if extent is None or not (constant(extent) is not None or footprints.is_fixed(extent_of(span))):
                overall = extent_of(footprints.touched(production, tree.root)[dimension])
                extent = least(overall, extent) if extent else overall
            extents.append(
                tree.host.named(greatest(extent, build.i32(1)), f"{production.name}.stored.{var}.extent")
            )
        production.mins, production.extents = tuple(low for low, _ in box), tuple(extents)


def _stored_box(production: Production, footprints: Footprints, tree: LoopTree) -> Box:
    spans = list(footprints.touched(production, production.store_site))
    for dimension, factor in production.folds.items():
        spans[dimension] = span_of(build.i32(0), factor)
    return tuple(
        tree.host.named_box((span,), f"{production.name}.stored", [var])[0]
        if all(map(footprints.is_fixed, span))
        else span
        for var, span in zip(production.function.vars, spans, strict=True)
    )
