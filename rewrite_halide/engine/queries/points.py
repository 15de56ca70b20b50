"""The question that `points.egg` answers."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from ...ir import build
from ...ir.nodes import Call, Expr, Variable
from ...ir.traversal import substitute
from ..encoding import Terms
from ..saturation import running
from .engine import Engine

MAX_POINTS = 4096
_ROWS_PER_POINT = 200  # about two for each operator


class Access(NamedTuple):
    happens: Expr
    owner: Expr
    place: tuple[Expr, ...]


def never_meet(engine: Engine, number: Variable, count: int, first: Access, second: Access) -> bool:
    """Whether it is shown that, at no two values of `number` below `count`, different owners reach one place."""
    terms = Terms()
    context = terms.context()
    terms.mark("numbers points", context.add(number), count)
    for side, access in enumerate((first, second)):
        row = Call(number.type, "access", (access.happens, access.owner, *access.place))
        terms.mark("access", context.add(row), side)
    limits = replace(engine.limits, nodes=engine.limits.nodes + _ROWS_PER_POINT * count)
    with running(engine.book, terms, limits, rewrites=False, bounds=False) as run:
        run.settle("terms")
        run.settle("points")
        is_settled = not run.step("points") and not run.is_exhausted
        is_shown = is_settled and run.sizes["visited"] == 2 * count and not run.sizes["owners-meet"]
    if is_shown and engine.ledger:
        other = Variable(number.type, f"{number.name}.other")
        happens, owner, *place = (substitute(each, {number.name: other}) for each in (*second[:2], *second.place))
        meeting = [first.happens, happens, build.ne(first.owner, owner), *map(build.eq, first.place, place)]
        within = build.all_of(build.and_(build.le(0, each), build.lt(each, count)) for each in (number, other))
        engine.ledger.decided(engine.book, "no race", build.all_of(meeting), False, within)
    return is_shown
