"""Symbolic bounds of expressions, over ranges of their variables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...ir.nodes import Call, Const, Expr, Node, Op
from ...ir.operators import TAGS
from ...ir.traversal import walk
from ...ir.types import I32
from .conditions import condition_interval, select_interval
from .ends import base_and_offset, constant, minus, plus, quotient
from .float_intervals import float_interval, float_point
from .intervals import Interval, integer_interval, intersection, point, whole

Ranges = Mapping[Expr, tuple[Expr | None, Expr | None]]

_ORDERS = {"lt": (False, 1), "le": (False, 0), "gt": (True, 1), "ge": (True, 0)}  # is it reversed, and the gap
_OPPOSITES = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "ne": "eq"}
_MAX_LIMITS_OF_A_COMPARISON = 32


class Limit(NamedTuple):
    """What is known of an int32 term where it is used."""

    term: Expr
    min: Expr | None
    max: Expr | None


def limits_of(condition: Expr) -> Iterator[Limit]:
    """What a comparison says of its sides, and of the operands of sums, differences and multiples in them."""
    name = condition.op if isinstance(condition, Op) else ""
    if isinstance(condition, Op) and name == "not" and isinstance(negated := condition.args[0], Op):
        condition, name = negated, _OPPOSITES.get(negated.op, "")
    if not (isinstance(condition, Op) and condition.args[0].type == I32):
        return
    left, right = condition.args[0], condition.args[-1]
    if name == "eq":
        found = [Limit(left, right, right), Limit(right, left, left)]
    elif name in _ORDERS:
        is_reversed, gap = _ORDERS[name]
        small, large = (right, left) if is_reversed else (left, right)
        found = [Limit(small, None, minus(large, gap)), Limit(large, plus(small, gap), None)]
    else:
        return
    for limit in found:
        yield limit
        term, low, high = _without_offset(limit)
        if isinstance(term, Op) and len(found) < _MAX_LIMITS_OF_A_COMPARISON:
            a, b = term.args[0], term.args[-1]
            if term.op == "add":
                found += [Limit(p, low and minus(low, q), high and minus(high, q)) for p, q in ((a, b), (b, a))]
            elif term.op == "mul":
                for p, q in ((a, b), (b, a)):
                    if (factor := constant(q) or 0) > 0:
                        found.append(Limit(p, low and quotient(plus(low, factor - 1), q), high and quotient(high, q)))
            elif term.op == "sub":
                found.append(Limit(a, low and plus(low, b), high and plus(high, b)))
                found.append(Limit(b, high and minus(a, high), low and minus(a, low)))


def _without_offset(limit: Limit) -> Limit:
    base, offset = base_and_offset(limit.term)
    if base is None or abs(offset) > I32.highest:
        return limit
    return Limit(base, limit.min and minus(limit.min, offset), limit.max and minus(limit.max, offset))


class Bounds:
    """`ranges` gives the ends of int32 terms, which may use each other. Every other variable has one value.

    `limits` narrow the intervals of other terms, and `values` has those of Funcs' elements, by name and index.
    """

    def __init__(
        self, ranges: Ranges, limits: Iterable[Limit] = (), values: Mapping[tuple[str, int], Interval] = {}
    ) -> None:
        self._ranges = ranges
        self._values = values
        self._varying: dict[Node, Interval | None] = {}  # None for a term that has one value
        self._limits: dict[Node, list[Limit]] = {}
        for limit in map(_without_offset, limits):
            self._limits.setdefault(limit.term, []).append(limit)
        # Limits can bound each other in a circle, as x <= y does, so their own ends get no help from limits.
        self._unlimited = Bounds(ranges, (), values) if self._limits else self

    def of(self, expr: Expr) -> Interval:
        for node in walk(expr, below=lambda node: () if node in self._varying else self.operands(node)):
            if node not in self._varying:
                assert isinstance(node, Expr)
                interval = self._compute(node)
                self._varying[node] = interval and self._limited(node, interval)
        return self._interval(expr)

    def operands(self, node: Node) -> Sequence[Node]:
        """The terms that a term's interval comes from."""
        if isinstance(node, Expr) and node in self._ranges:
            return [end for end in self._ranges[node] if end]
        return node.args if isinstance(node, Op) else ()

    def _limited(self, node: Expr, interval: Interval) -> Interval:
        for _, low, high in self._limits.get(node, ()):
            known = Interval(low and self._unlimited.of(low).min, high and self._unlimited.of(high).max)
            interval = intersection(interval, known)
        return interval

    def _interval(self, node: Expr) -> Interval:
        return self._varying[node] or (float_point(node) if node.type.is_float else point(node))

    def _compute(self, node: Expr) -> Interval | None:
        if node in self._ranges:
            low, high = self._ranges[node]
            return Interval(low and self._interval(low).min, high and self._interval(high).max)
        if isinstance(node, Call):
            return self._values.get((node.name, node.value_index), whole(node.type))
        if not isinstance(node, Op):
            return None
        if node.op in (*TAGS, "strict_float"):
            return self._varying[node.args[0]]
        if not any(self._varying[arg] for arg in node.args):
            return self._literal(node)
        operands = [self._interval(arg) for arg in node.args]
        if node.type.is_bool:
            return condition_interval(node, operands)
        if node.op == "select" and node.type.is_integer:
            return select_interval(*operands)
        if node.type.is_float or node.args[-1].type.is_float:
            return float_interval(node, operands)
        interval = integer_interval(node, operands)
        if node.op == "mul" and node.args[0] is node.args[1] and node.type.is_index:
            return Interval(Const(node.type, 0), interval.max)
        return interval

    def _literal(self, node: Op) -> Interval | None:
        """Arithmetic on literals, as in a window's offsets, counts as a literal."""
        if node.type == I32 and node.op in ("add", "sub", "mul") and None not in map(constant, node.args):
            interval = integer_interval(node, [point(arg) for arg in node.args])
            return interval if interval.constants else None
        return None
