"""What the laws may know of a pipeline: the bounds of its terms, and the sizes of a usual run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from math import inf
from typing import Any, cast

from ...engine.binders import Scope, linear
from ...engine.direct import Bounds, Interval, span_of, whole
from ...ir import build
from ...ir.definitions import Function, Pipeline
from ...ir.nodes import TRUE, Call, Const, Expr, Node, Reduce, Variable
from ...ir.traversal import transform, walk
from ..plain import UsualValues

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

    def __init__(self, pipeline: Pipeline, usual: UsualValues, may_assume: bool) -> None:
        super().__init__()
        self._usual, self.may_assume = usual, may_assume
        self.assumed: dict[Expr, None] = {}
        self.dense: Variable | None = None
        self._values = _Values(pipeline.functions)
        self._holding: dict[Expr, Expr | None] = {}
        for function in pipeline.functions:
            names = (*function.vars, *(rvar.name for stage in function.stages for rvar in stage.domain))
            self.sizes |= dict.fromkeys(map(build.variable, names), 1)

    def learn(self, function: Function) -> None:
        """Take note of a new Func. Another form of the pipeline may have had one of that name."""
        self._values.pop((function.name, 0), None)
        self._values.waiting.pop(function.name, None)
        self._values.waiting[function.name] = function

    def usual(self, extent: Expr) -> float:
        return float(self._usual.of(extent))

    def holds(self, condition: Expr) -> bool:
        if condition not in self._holding:
            self._holding[condition] = self._interval(condition, {}).min
        enough = self._holding[condition]
        if enough is None or type(enough) is Const:
            return enough is TRUE
        if self.may_assume and self._usual.of(enough):
            self.assumed[enough] = None
            return True
        return False

    def reach(self, coordinate: Expr) -> tuple[float, float]:
        return self._ends(coordinate, self._spans(self.counters(coordinate)))

    def spread(self, atom: Expr) -> float:
        counters = self.counters(atom)
        spans = {each: (build.i32(0), build.i32(int(self.sizes[each]) - 1)) for each in counters - self.ranges.keys()}
        low, high = self._ends(atom, spans | self._spans(counters))
        return high - low + 1

    def fits(self, term: Expr, variable: Variable | None = None) -> bool:
        ends = self._interval(term, self._spans([variable] if variable else ())).constants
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
