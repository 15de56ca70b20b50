"""What the laws may know of a pipeline: the bounds of its terms, and the sizes of a usual run."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import count
from math import inf, prod
from typing import Any, cast

import numpy as np

from ...engine.binders import Scope, linear
from ...engine.direct import Bounds, Interval, constant, span_of, whole
from ...engine.direct.intervals import end_type
from ...interpreter import evaluate_each
from ...ir import build
from ...ir.definitions import Function, Pipeline
from ...ir.nodes import FALSE, TRUE, Call, Const, Expr, Node, Op, Reduce, Variable
from ...ir.traversal import children, free_variables, replace, transform, walk
from ...ir.types import U64, Type
from ..plain import UsualValues

_MOST_POINTS = 1 << 16  # at which a weight is tried
_MODERATE = 2.0**-40, 2.0**40  # the sizes of a float whose sign is assumed
_STRIP = 128  # rows, of which a core takes so many at a time
_MOST_OVERLAP = 1.25


class _Values(dict[tuple[str, int], Interval]):
    """The constant bounds of the values of pure Funcs, found when they are first asked for."""

    def __init__(self, functions: Iterable[Function]) -> None:
        self.waiting = {function.name: function for function in functions}

    def get(self, key: tuple[str, int], default: Any = None) -> Any:
        # Producers go first, so that no call of this is deep.
        while key[0] in self.waiting:
            function = self.waiting.pop(next(iter(self.waiting)))
            bounds = Bounds({build.variable(var): (None, None) for var in function.vars}, values=self)
            for index, value in enumerate(function.stages[0].values if not function.stages[1:] else ()):
                low, high, is_number = found = bounds.of(value)
                is_constant = all(type(end) is Const for end in (low, high, is_number))
                self[function.name, index] = found if is_constant else whole(value.type)
        return super().get(key, default)


class Knowledge(Scope):
    """With `may_assume`, what holds of the usual arguments counts as true, and is kept in `assumed`."""

    def __init__(self, pipeline: Pipeline, usual: UsualValues, fast_math: bool, may_assume: bool) -> None:
        super().__init__()
        self._usual, self._fast_math, self.may_assume = usual, fast_math, may_assume
        self.assumed: dict[Expr, None] = {}
        self.dense: Variable | None = None
        self._tables = count()
        self._values = _Values(pipeline.functions)
        self._enough: dict[tuple[Expr, bool], list[Expr]] = {}  # for each guard, what it needs of the arguments
        for function in pipeline.functions:
            names = (*function.vars, *(rvar.name for stage in function.stages for rvar in stage.domain))
            self.sizes |= dict.fromkeys(map(build.variable, names), 1)

    def regroups(self, type_: Type) -> bool:
        """Whether a reduction of a type may change its order."""
        return type_.is_integer or (type_.is_float and self._fast_math)

    def learn(self, function: Function) -> None:
        """Take note of a new Func. Another form of the pipeline may have had one of that name."""
        self._values.pop((function.name, 0), None)
        self._values.waiting.pop(function.name, None)
        self._values.waiting[function.name] = function

    def usual(self, extent: Expr) -> float:
        return float(self._usual.of(extent))

    def holds(self, condition: Expr) -> bool:
        return self._is_true(condition, False)

    def holds_in_range(self, condition: Expr) -> bool:
        return not self.counters(condition).isdisjoint(self.ranges) and self._is_true(condition, True)

    def _is_true(self, condition: Expr, in_range: bool) -> bool:
        if (condition, in_range) not in self._enough:
            term, signs = self._with_known_parts(condition, in_range)
            enough = self._interval(term, self._spans(self.counters(term) if in_range else ())).min or FALSE
            self._enough[condition, in_range] = [each for each in (*signs, enough) if each is not TRUE]
        needed = self._enough[condition, in_range]
        if not all(self.may_assume and self._usual.of(each) for each in needed):
            return False
        self.assumed |= dict.fromkeys(needed)
        return True

    def _with_known_parts(self, term: Expr, in_range: bool) -> tuple[Expr, list[Expr]]:
        """With values of constant bounds for some parts, and the conditions for that.

        A float of the arguments is taken to have its usual sign. A part that only constant ranges move is tried at
        every point.
        """
        known: dict[Node, Expr] = {}
        signs = []

        def below(node: Node) -> Sequence[Node]:
            if type(node) not in (Op, Variable):
                return ()
            assert isinstance(node, Expr)
            if node.type.is_float and not (self.reads(node) or self.counters(node)) and free_variables(node):
                low, high = _MODERATE if self._usual.of(node) > 0 else (-_MODERATE[1], -_MODERATE[0])
                signs.append(build.and_(build.le(low, node), build.le(node, high)))
                known[node] = self._between(node.type, low, high)
            elif in_range and type(node) is Op and (table := self._table(node)):
                known[node] = table
            return () if node in known else children(node)

        list(walk(term, below=below))
        return replace(term, known), signs

    def _between(self, type_: Type, low: float, high: float) -> Expr:
        name = f"known.{next(self._tables)}"
        self._values[name, 0] = Interval(build.const(end_type(type_), low), build.const(end_type(type_), high))
        return Call(type_, name, ())

    def _table(self, term: Op) -> Expr | None:
        variables = sorted(free_variables(term), key=lambda variable: variable.name)
        ranges = [tuple(map(constant, self.ranges.get(variable, (None, None)))) for variable in variables]
        if self.reads(term) or not ranges or any(None in each for each in ranges):
            return None
        axes = [range(start, start + extent) for start, extent in cast("list[tuple[int, int]]", ranges)]
        if not 0 < prod(map(len, axes)) <= _MOST_POINTS or term.type is U64:
            return None
        found, overflowed = evaluate_each(
            term, {v.name: grid for v, grid in zip(variables, np.meshgrid(*axes), strict=True)}
        )
        if np.any(overflowed) or not np.isfinite(found).all():
            return None
        return self._between(term.type, found.min().item(), found.max().item())

    def reach(self, coordinate: Expr) -> tuple[float, float]:
        return self._ends(coordinate, self._spans(self.counters(coordinate)))

    def spread(self, atom: Expr) -> float:
        counters = self.counters(atom)
        spans = {each: (build.i32(0), build.i32(int(self.sizes[each]) - 1)) for each in counters - self.ranges.keys()}
        low, high = self._ends(atom, spans | self._spans(counters))
        return high - low + 1

    def fits(self, term: Expr, variables: Collection[Variable] = ()) -> bool:
        spans = self._spans(variables)
        if self.counters(term) <= spans.keys():
            term = (type(term) is Op and self._table(term)) or term
        ends = self._interval(term, spans).constants
        return ends is not None and term.type.lowest < ends[0] and ends[1] < term.type.highest

    def points(self, coordinates: Iterable[Expr]) -> float:
        """A window across the rows is also computed twice where two strips meet."""
        total = 1.0
        for coordinate in coordinates:
            size, counters = super().points([coordinate]), self.counters(coordinate)
            if self.dense not in counters and len(linear(coordinate).multiples) > 1 and counters:
                size *= min(1 + max(size - max(map(self.sizes.__getitem__, counters)), 0) / _STRIP, _MOST_OVERLAP)
            total *= size
        return total

    def places(self, term: Expr) -> dict[Variable, int]:
        """For each counter, the first dimension that it moves in any read. That is how the data usually lie."""
        found: dict[Variable, int] = {}
        for call in (node for node in walk(term) if type(node) is Call and node.args[1:]):
            for place, arg in enumerate(call.args):
                found |= {counter: min(place, found.get(counter, place)) for counter in self.counters(arg)}
        return found

    def _spans(self, counters: Iterable[Variable]) -> dict[Variable, tuple[Expr, Expr]]:
        return {each: span_of(*self.ranges[each]) for each in counters if each in self.ranges}

    def _ends(self, term: Expr, spans: Mapping[Variable, tuple[Expr, Expr]]) -> tuple[float, float]:
        low, high, _ = self._interval(term, spans)
        return self.usual(low) if low else -inf, self.usual(high) if high else inf

    def _interval(self, term: Expr, spans: Mapping[Variable, tuple[Expr, Expr]]) -> Interval:
        """A counter with no span may have any value, since a term may be moved to any point."""
        spans = dict(spans)

        def without_binder(node: Node) -> Node:
            if type(node) is not Reduce:
                return node
            if node.op in ("add", "mul"):
                return Call(node.type, f"{node.name}.total", ())
            spans.update(self._spans([build.variable(node.name)]))  # it is one of its body's values
            return node.body

        term = transform(term, without_binder) if self.binders(term) else term
        counters = (cast(Expr, node) for node in walk(term) if node in self.sizes)
        return Bounds({**dict.fromkeys(counters, (None, None)), **spans}, values=self._values).of(term)  # type: ignore[dict-item]
