"""Puts a hazard to the e-graph point by point, for updates that are safe because their domain is small."""

from __future__ import annotations

from math import prod

from ...engine import Engine
from ...engine.direct import constant, plus
from ...engine.queries import MAX_POINTS, Access, never_meet
from ...ir import build
from ...ir.nodes import Expr
from ...ir.traversal import free_variables, substitute
from ..accesses import calls_in
from .hazards import Touch, Update

_NUMBER = build.variable("point.number")


def never_meets_store(update: Update, touch: Touch, rvar: str, engine: Engine) -> bool:
    """Leaving out what depends on data, a Param or an RVar of unknown range can only add meetings."""
    spans = {v.name: (constant(plus(v.min, 0)), constant(plus(v.extent, 0))) for v in update.definition.domain}
    known = {name: (low, extent) for name, (low, extent) in spans.items() if low is not None and extent is not None}

    def is_known(*exprs: Expr) -> bool:
        return not calls_in(exprs) and _names_in(*exprs) <= known.keys()

    owner, store = build.variable(rvar), update.store
    dimensions = [d for d, pair in enumerate(zip(touch.args, store.args, strict=True)) if is_known(*pair)]
    rows = [
        (build.all_of(filter(is_known, side.conditions)), owner, *(side.args[d] for d in dimensions))
        for side in (touch, store)
    ]
    used = sorted(_names_in(*rows[0], *rows[1]))
    if rvar not in known or not 0 < prod(max(known[name][1], 0) for name in used) <= MAX_POINTS:
        return False
    coordinates, count = {}, 1
    for name in used:
        low, extent = known[name]
        coordinates[name] = build.add(build.mod(build.div(_NUMBER, count), extent), low)
        count *= extent
    first, second = ([substitute(expr, coordinates) for expr in row] for row in rows)
    accesses = (Access(happens, owner, tuple(place)) for happens, owner, *place in (first, second))
    return never_meet(engine, _NUMBER, count, *accesses)


def _names_in(*exprs: Expr) -> set[str]:
    return {variable.name for expr in exprs for variable in free_variables(expr)}
