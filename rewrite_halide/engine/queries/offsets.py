"""Which indices lie a constant apart, by their linear forms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...ir import build
from ...ir.nodes import Expr
from ..encoding import Terms
from .engine import Engine


class Place(NamedTuple):
    """Two indices with one origin differ by the difference of their offsets."""

    origin: int
    offset: int


def find_places(engine: Engine, indices: Sequence[Expr]) -> dict[Expr, Place]:
    """For the indices that have a linear form. They are taken in one scope and one state of memory."""
    terms = Terms()
    context = terms.context()
    numbers = [context.add(index) for index in indices]
    with engine.run(terms, rewrites=False, analyses=("terms", "linear")) as run:
        snapshot = run.snapshot()
        class_of = dict(snapshot.rows("Input"))
        places = {eclass: Place(form, offset) for eclass, form, offset, _ in snapshot.rows("form")}
    classes = {index: class_of[number] for index, number in zip(indices, numbers, strict=True)}
    found = {index: places[eclass] for index, eclass in classes.items() if eclass in places}
    if engine.ledger:
        firsts: dict[int, Expr] = {}
        for index, (origin, offset) in found.items():
            first = firsts.setdefault(origin, index)
            if first is not index and first.type == index.type and abs(apart := offset - found[first].offset) < 1 << 31:
                engine.ledger.equal(engine.book, "an offset", index, build.add(first, apart), given=[first])
    return found
