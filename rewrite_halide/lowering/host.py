"""What is computed and checked once, before any loop runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ..ir import build
from ..ir.nodes import TRUE, AssertStmt, Expr, LetStmt, Op, Stmt, Variable
from ..ir.traversal import free_variables, inline_lets
from .ends import Box, base_and_offset, minus, plus


class Host:
    """Bounds get names here, so that no term grows along a chain of stages, and the e-graph sees only the names."""

    def __init__(self) -> None:
        self.lets: dict[str, Expr] = {}
        self._asserts: dict[Stmt, None] = {}
        self._names: dict[Expr, Expr] = {}  # for bases
        self._uses: Counter[str] = Counter()

    def named(self, end: Expr, name: str) -> Expr:
        base, offset = base_and_offset(end)
        if not isinstance(base, Op) or abs(offset) > end.type.highest or not free_variables(base):
            return end
        if base not in self._names:
            self._uses[name] += 1
            unique = name if self._uses[name] == 1 else f"{name}.{self._uses[name]}"
            self.lets[unique] = end
            self._names[base] = minus(Variable(end.type, unique), offset)
        return plus(self._names[base], offset)

    def named_box(self, box: Box, prefix: str, dimensions: Sequence[str | int]) -> Box:
        return tuple(
            (self.named(low, f"{prefix}.{dimension}.min"), self.named(high, f"{prefix}.{dimension}.max"))
            for dimension, (low, high) in zip(dimensions, box, strict=True)
        )

    def spelled_out(self, expr: Expr) -> Expr:
        """Over the arguments of the pipeline alone."""
        for name, value in reversed(self.lets.items()):
            expr = build.let(name, value, expr)
        return inline_lets(expr)

    def require(self, condition: Expr, *message: str | Expr) -> None:
        if condition is not TRUE:
            self._asserts[AssertStmt(condition, build.message(*message))] = None

    def around(self, body: Stmt) -> Stmt:
        body = build.block(*self._asserts, body)
        for name, value in reversed(self.lets.items()):
            body = LetStmt(name, value, body)
        return body
