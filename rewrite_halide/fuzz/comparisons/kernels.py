"""One statement that computes many expressions at many points, since building a kernel is slow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ...engine import Engine
from ...ir import build
from ...ir.buffers import Array
from ...ir.nodes import Expr, For, ForKind, Stmt
from ...ir.traversal import free_variables, inline_lets, substitute
from ...lowering.cleanup import expand_arithmetic, select_instructions, share_subexpressions
from ...lowering.vector import vectorize_loops


class Tabulation:
    """`body` computes each expression at the first `count` points, `lanes` at a time, in `arrays`.

    With an `engine`, its instructions are selected as a pipeline's are.
    """

    def __init__(
        self, exprs: Sequence[Expr], points: Mapping[str, Array], count: int, lanes: int, engine: Engine | None = None
    ) -> None:
        outer, lane = build.variable("outer"), build.variable("lane")
        point = build.add(build.mul(outer, lanes), lane)
        self.arrays, self._count = dict(points), count // lanes * lanes
        self._places: list[tuple[str, slice]] = []
        stores = []
        for expr in exprs:
            name, width = f"out.{expr.type.short_name}", expr.type.lanes
            start = len(self.arrays.get(name, ()))
            self.arrays[name] = np.zeros(start + self._count * width, expr.type.dtype)
            self._places.append((name, slice(start, len(self.arrays[name]))))
            index = build.add(build.mul(point, width), start)
            value = substitute(expr, {v.name: build.load(v.type, v.name, point) for v in free_variables(expr)})
            stores.append(build.store(name, value, build.ramp(index, 1, width) if width > 1 else index))
        zero = build.i32(0)
        inner = vectorize_loops(For(lane.name, zero, build.i32(lanes), build.block(*stores), ForKind.VECTORIZED))
        assert isinstance(inner, For) == (lanes == 1)
        body: Stmt = For(outer.name, zero, build.i32(count // lanes), inner)
        if engine:
            with engine.reading_directly():
                body = expand_arithmetic(select_instructions(inline_lets(body), engine))
        self.body = share_subexpressions(body)

    def values(self, arrays: Mapping[str, Array]) -> list[Array]:
        """For each expression, a row for each point and a column for each of its own lanes."""
        return [arrays[name][place].reshape(self._count, -1) for name, place in self._places]
