"""What is computed and checked once, before any loop runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import cast

from ...engine.direct import Box, base_and_offset, minus, plus
from ...ir import build
from ...ir.definitions import BufferArgument
from ...ir.nodes import TRUE, AssertStmt, Call, Expr, LetStmt, Node, Op, Stmt, Variable
from ...ir.traversal import fold, free_variables, with_children
from ...schedule.fixed_loads import FixedLoad

_SECRET_ZERO = build.variable("host.zero")


class Host:
    """Bounds get names here, so that no term grows along a chain of stages, and the e-graph sees only the names."""

    def __init__(self, loads: dict[Variable, FixedLoad]) -> None:
        self.lets: dict[str, Expr] = {}
        self.loads = loads  # read first, since lets and checks may use them
        self.misses_overflow = False  # whether constants alone carry a coordinate past its type, which no check sees
        self._asserts: dict[Stmt, None] = {}
        self._names: dict[Expr, Expr] = {}  # for bases
        self._uses: Counter[str] = Counter()
        self._free: dict[Node, frozenset[Variable]] = {}
        self._has_secret = False
        self.loop_variables: set[Variable] = set()

    def knows(self, expr: Expr) -> bool:
        """Whether it is the same in every iteration of every loop."""
        return self.loop_variables.isdisjoint(free_variables(expr, self._free))

    def named(self, end: Expr, name: str) -> Expr:
        """A short term for an end that the host knows. Any other is given back."""
        base, offset = base_and_offset(end)
        if not isinstance(base, Op) or abs(offset) > end.type.highest:
            return end
        if not (free_variables(base, self._free) and self.knows(base)):
            return end
        if base not in self._names:
            self._names[base] = minus(self.computed(end, name), offset)
        return plus(self._names[base], offset)

    def computed(self, value: Expr, name: str) -> Variable:
        """A new variable, with the value that the host finds."""
        self._uses[name] += 1
        unique = name if self._uses[name] == 1 else f"{name}.{self._uses[name]}"
        self.lets[unique] = value
        return Variable(value.type, unique)

    def secret_zero(self) -> Expr:
        """A variable whose value no pass is told."""
        self._has_secret = True
        return _SECRET_ZERO

    def named_box(self, box: Box, prefix: str, dimensions: Sequence[str | int]) -> Box:
        return tuple(
            (self.named(low, f"{prefix}.{dimension}.min"), self.named(high, f"{prefix}.{dimension}.max"))
            for dimension, (low, high) in zip(dimensions, box, strict=True)
        )

    def spelled_out(self, exprs: Sequence[Expr]) -> list[Expr]:
        """Over the arguments of the pipeline alone."""
        values: dict[Node, Node] = {}
        for variable, load in self.loads.items():
            values[variable] = fold(load.call, with_children, values)
        for name, value in self.lets.items():
            values[Variable(value.type, name)] = fold(value, with_children, values)
        return [cast(Expr, fold(expr, with_children, values)) for expr in exprs]

    def require(self, condition: Expr, *message: str | Expr) -> None:
        if condition is not TRUE:
            self._asserts[AssertStmt(condition, build.message(*message))] = None

    def around(self, body: Stmt) -> Stmt:
        if self._has_secret:
            body = LetStmt(_SECRET_ZERO.name, build.i32(0), body)
        body = build.block(*self._asserts, body)
        for name, value in reversed(self.lets.items()):
            body = LetStmt(name, value, body)
        for variable, load in reversed(self.loads.items()):
            body = LetStmt(variable.name, _element_or_zero(load.call), body)
        return body


def _element_or_zero(call: Call) -> Expr:
    """A place outside the image is not read. A check then refuses it, unless no stage that reads it runs."""
    image, index, inside = BufferArgument(call.name, call.type, len(call.args)), build.i32(0), list[Expr]()
    for dimension, arg in enumerate(call.args):
        offset = minus(arg, image.min(dimension))
        index = plus(index, build.mul(offset, image.stride(dimension)))
        inside += [build.le(0, offset), build.lt(offset, image.extent(dimension))]
    return build.load(call.type, call.name, index, build.all_of(inside))
