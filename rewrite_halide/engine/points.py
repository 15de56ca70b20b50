"""The question that `points.egg` answers."""

from __future__ import annotations

from typing import NamedTuple

from ..ir.nodes import Call, Expr, Variable
from .encoding import Terms
from .engine import Engine

MAX_POINTS = 4096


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
    with engine.run(terms, rewrites=False) as run:
        run.settle("points")
        is_settled = not run.step("points") and not run.is_exhausted
        return is_settled and run.sizes["visited"] == 2 * count and not run.sizes["owners-meet"]
