"""Symbolic bounds of expressions, over ranges of their variables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import cast

from ...ir import build
from ...ir.effects import is_effect
from ...ir.nodes import Call, Const, Expr, Node, Op
from ...ir.operators import TAGS
from ...ir.traversal import walk
from ...ir.types import I32
from .bounds_lines import interval_of, tighter
from .constants import computed
from .ends import applied, base_and_offset, minus
from .intervals import Interval, point, whole
from .limits import Limit, limits_of

Ranges = Mapping[Expr, tuple[Expr | None, Expr | None]]

_MOST_NESTED_TESTS = 4  # of selects, each of which has its arms bounded anew


class Bounds:
    """`ranges` gives the ends of int32 terms, which may use each other. Every other variable has one value.

    `limits` narrow the intervals of other terms, and `values` has those of Funcs' elements, by name and index.
    """

    def __init__(
        self,
        ranges: Ranges,
        limits: Iterable[Limit] = (),
        values: Mapping[tuple[str, int], Interval] = {},
        outside: Bounds | None = None,
    ) -> None:
        self._ranges = ranges
        self._values = values
        self._varying: dict[Node, Interval | None] = {}  # None for a term that has one value
        self._limits: dict[Node, list[Limit]] = dict(outside._limits) if outside else {}
        for term, low, high in limits:
            base, offset = base_and_offset(term)
            if base is not None and abs(offset) <= I32.highest:
                limit = Limit(base, low and minus(low, offset), high and minus(high, offset))
                self._limits[base] = [*self._limits.get(base, ()), limit]
        self._tests: int = outside._tests + 1 if outside else 0
        # Limits can bound each other in a circle, as x <= y does, so their own ends get no help from limits.
        self._unlimited: Bounds = (
            outside._unlimited if outside else Bounds(ranges, (), values) if self._limits else self
        )

    def of(self, expr: Expr) -> Interval:
        for node in walk(expr, below=lambda node: () if node in self._varying else self.operands(node)):
            if node not in self._varying:
                assert isinstance(node, Expr)
                interval = self._compute(node)
                self._varying[node] = self._limited(node, interval) if interval and self._limits else interval
        return self._interval(expr)

    def operands(self, node: Node) -> Sequence[Node]:
        """The terms that a term's interval comes from."""
        if isinstance(node, Expr) and node in self._ranges:
            return [end for end in self._ranges[node] if end]
        return node.args if isinstance(node, Op) else node.args[:1] if is_effect(node) else ()

    def _limited(self, node: Expr, interval: Interval) -> Interval:
        base, offset = node, 0
        if node not in self._limits and _is_sum_with_offset_inside(node):
            found, offset = base_and_offset(applied(cast(Op, node).op, *cast(Op, node).args))
            base = found or node
        for _, low, high in self._limits.get(base, ()):
            low, high = low and self._unlimited.of(low).min, high and self._unlimited.of(high).max
            low, high = (end and applied("add", end, offset) if offset else end for end in (low, high))
            interval = Interval(tighter(interval.min, low, 0), tighter(interval.max, high, 1))
        return interval

    def _interval(self, node: Expr) -> Interval:
        return self._varying.get(node) or point(node)

    def _compute(self, node: Expr) -> Interval | None:
        if node in self._ranges:
            low, high = self._ranges[node]
            return Interval(low and self._interval(low).min, high and self._interval(high).max)
        if is_effect(node):
            return self._interval(node.args[0])
        if isinstance(node, Call):
            return self._values.get((node.name, node.value_index), whole(node.type))
        if not isinstance(node, Op):
            return None
        if node.op in (*TAGS, "strict_float"):
            return self._varying[node.args[0]]
        args = tuple(map(self._as_constant, node.args))
        if all(type(arg) is Const for arg in args):  # arithmetic on literals, as in a window's offsets, is a literal
            value = computed(node.op, node.type, cast("Sequence[Const]", args))
            return point(value) if value else whole(node.type) if args != node.args else None
        if not any(self._varying[arg] for arg in node.args):
            return None
        arms = self._arms(node) if node.op == "select" and node.type == I32 else {}
        return interval_of(Op(node.type, node.op, args), lambda term: arms.get(term) or self._interval(term))

    def _as_constant(self, term: Expr) -> Expr:
        interval = self._varying[term]
        if interval and type(end := interval.min) is Const and end is interval.max and not term.type.is_float:
            return Const(term.type, end.value)
        return term

    def _arms(self, select: Op) -> dict[Expr, Interval]:
        """The intervals of a select's arms, where its own test narrows them."""
        test, *arms = select.args
        if self._tests >= _MOST_NESTED_TESTS or not self._varying[test] or arms[0] is arms[1]:
            return {}
        found = {}
        for arm, holds in zip(arms, (test, build.not_(test)), strict=True):
            if self._varying[arm]:
                parts = {part for part in walk(arm, below=self._parts) if self._varying.get(part)}
                if limits := [limit for limit in limits_of(holds) if base_and_offset(limit.term)[0] in parts]:
                    found[arm] = Bounds(self._ranges, limits, self._values, self).of(arm)
        return found

    def _parts(self, node: Node) -> Sequence[Node]:
        return node.args if isinstance(node, Op) else ()


def _is_sum_with_offset_inside(node: Expr) -> bool:
    """Such as `(x + 1) - y`, of which a limit on `x - y` tells."""
    is_sum = isinstance(node, Op) and node.op in ("add", "sub") and node.type == I32
    return is_sum and not any(isinstance(arg, Const) for arg in cast(Op, node).args)
