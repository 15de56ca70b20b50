"""Coordinates as slopes and ranges of numbers. They guide choices; no result depends on them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from math import inf
from typing import NamedTuple

from ...engine.direct.bounds import Bounds
from ...engine.direct.ends import constant
from ...ir import build
from ...ir.nodes import Call, Const, Expr, Node, Op, Variable
from ...ir.operators import TAGS
from ...ir.traversal import children, fold, free_variables, substitute

FAR = float(1 << 30)
_SHORT_PERIOD = 8  # the vectorizer takes such a remainder apart, phase by phase
_ROUNDINGS = ("floor", "ceil", "trunc", "round")


class Range(NamedTuple):
    low: float
    high: float

    @property
    def size(self) -> float:
        return self.high - self.low + 1

    def __or__(self, other: Range) -> Range:
        return Range(min(self.low, other.low), max(self.high, other.high))


_ANYWHERE = Range(-inf, inf)


class Form(NamedTuple):
    """`clamp(sum of slope * variable + offset, limits)`, for some offset in a range."""

    slopes: tuple[tuple[str, float], ...] = ()
    offset: Range = Range(0, 0)
    limits: Range = _ANYWHERE
    scattered: frozenset[str] = frozenset()  # the variables along which it jumps about
    is_guess: bool = False  # it rests on a Param or on data
    identity: int = 0  # tells apart coordinates that the other fields describe alike

    def slope(self, var: str) -> float:
        return next((slope for name, slope in self.slopes if name == var), 0)

    @property
    def variables(self) -> frozenset[str]:
        return self.scattered.union([name for name, _ in self.slopes])

    @property
    def is_clamped(self) -> bool:
        return self.limits != _ANYWHERE

    def over(self, ranges: Mapping[str, Range]) -> Range:
        low, high = self.offset
        for var, slope in self.slopes:
            first, last = sorted(slope * end for end in ranges[var])
            low, high = low + first, high + last
        floor, ceiling = max(self.limits.low, -FAR), min(self.limits.high, FAR)
        return Range(min(max(low, floor), ceiling), min(max(high, floor), ceiling))

    def at(self, values: Mapping[str, Form]) -> Form:
        """With forms in place of its variables."""
        result = Form((), self.offset, _ANYWHERE, frozenset(), self.is_guess)
        for var, slope in self.slopes:
            result = values[var].times(slope).plus(result)
        if self.is_clamped:
            result = result.within(self.limits)
        if not self.identity:
            return result
        jumps = [values[var] for var in sorted(self.scattered)]
        scattered = result.scattered.union(*(form.variables for form in jumps))
        return result._replace(scattered=scattered, identity=hash((self.identity, result.identity, *jumps)))

    def times(self, factor: float) -> Form:
        if factor == 1:
            return self
        if factor == 0:
            return Form()
        offset, limits = (Range(*sorted(end * factor for end in ends)) for ends in (self.offset, self.limits))
        slopes = tuple((var, slope * factor) for var, slope in self.slopes)
        return self._replace(slopes=slopes, offset=offset, limits=limits)

    def plus(self, other: Form) -> Form:
        if other.slopes and not self.slopes:
            return other.plus(self)
        slopes, limits, (low, high) = self.slopes, _ANYWHERE, other.offset
        if other.slopes:
            summed = {var: self.slope(var) + other.slope(var) for var, _ in self.slopes + other.slopes}
            slopes = tuple(sorted(pair for pair in summed.items() if pair[1]))
        else:
            limits = Range(self.limits.low + low, self.limits.high + high)
        identity = hash((self.identity, other.identity)) if other.identity else self.identity
        offset = Range(self.offset.low + low, self.offset.high + high)
        return Form(slopes, offset, limits, self.scattered | other.scattered, self.is_guess or other.is_guess, identity)

    def within(self, limits: Range) -> Form:
        clamped = self._replace(limits=Range(max(self.limits.low, limits.low), min(self.limits.high, limits.high)))
        return clamped if self.slopes else self._replace(offset=clamped.over({}))


def form_of_variable(name: str) -> Form:
    return Form(((name, 1),))


class Forms:
    """Of the coordinates of one definition. `fixed` guesses the variables that have no range in `ranges`."""

    def __init__(self, ranges: Mapping[str, Range], fixed: Callable[[Variable], Range]) -> None:
        self._ranges, self._fixed = ranges, fixed
        self._found: dict[Node, Form] = {}

    def of(self, coordinate: Expr) -> Form:
        return fold(coordinate, self._combine, self._found)

    def _combine(self, node: Node, parts: list[Form]) -> Form:
        if isinstance(node, Const):
            value = min(max(node.value, -FAR), FAR) if node.is_finite else 0
            return Form(offset=Range(value, value))
        if isinstance(node, Variable):
            if node.name in self._ranges:
                return form_of_variable(node.name)
            return Form(offset=self._fixed(node), is_guess=True, identity=hash(node))
        assert isinstance(node, Expr)
        if isinstance(node, Op) and (linear := _linear(node, parts)):
            return linear
        variables = frozenset[str]().union(*(part.variables for part in parts))
        form = _nearly_linear(node, parts, variables) if isinstance(node, Op) else None
        form = form or Form(offset=self._interval(node), scattered=variables, is_guess=True)
        return form._replace(identity=hash(node))

    def _interval(self, node: Expr) -> Range:
        if isinstance(node, Call) or not node.type.is_integer:
            return Range(node.type.lowest, node.type.highest) if node.type.bits <= 16 else Range(-FAR, FAR)
        ranges, values = {}, {}
        for variable in free_variables(node):
            if variable.name in self._ranges:
                low, high = (build.i32(int(end)) for end in self._ranges[variable.name])
                ranges[variable] = low, high
            elif variable.type.is_index:
                values[variable.name] = build.const(variable.type, int(self._fixed(variable).high))
        interval = Bounds(ranges).of(substitute(node, values))  # type: ignore[arg-type]
        first, last = constant(interval.min), constant(interval.max)
        return Range(-FAR if first is None else max(first, -FAR), FAR if last is None else min(last, FAR))


def _number(form: Form) -> float | None:
    return None if form.slopes or form.identity or form.offset.size > 1 else form.offset.low


def _linear(node: Op, parts: list[Form]) -> Form | None:
    first, last = parts[0], parts[-1]
    match node.op:
        case "add" | "sub":
            return first.plus(last.times(1 if node.op == "add" else -1))
        case "mul" if (factor := _number(last)) is not None:
            return first.times(factor)
        case "mul" if (factor := _number(first)) is not None:
            return last.times(factor)
        case "shift_left" if (amount := _number(last)) is not None and 0 <= amount < 31:
            return first.times(2**amount)
        case "cast" if node.type.bits >= 32 and node.type.is_float >= node.args[0].type.is_float:
            return first
    return first if node.op in (*TAGS, "strict_float") else None


def _nearly_linear(node: Op, parts: list[Form], variables: frozenset[str]) -> Form | None:
    first, last, number = parts[0], parts[-1], _number(parts[-1])
    match node.op:
        case "div" if number:
            return first.times(1 / number)
        case "shift_right" if number is not None and 0 <= number < 31:
            return first.times(0.5**number)
        case "mod" | "bitwise_and" if number and 0 < number <= _SHORT_PERIOD and not first.scattered:
            return Form(offset=Range(0, number - (node.op == "mod")))
        case "mul" | "div" if first.slopes and not last.variables:  # by a Param, which is taken to be near 1
            return first._replace(scattered=variables, is_guess=True)
        case "mul" if last.slopes and not first.variables:
            return last._replace(scattered=variables, is_guess=True)
        case "min" | "max" if not (first.variables and last.variables):
            value, limit = (first, last) if first.variables or number is not None else (last, first)
            return value.within(Range(-inf, limit.offset.high) if node.op == "min" else Range(limit.offset.low, inf))
        case "select":
            liked = [part for part, arm in zip(parts, children(node), strict=True) if _is_tag(arm)]
            if liked:
                return liked[-1]
            if parts[1].slopes == last.slopes:
                return last._replace(offset=parts[1].offset | last.offset, scattered=variables, is_guess=True)
        case name if name in _ROUNDINGS or (name == "cast" and node.type.bits >= 32):
            return first._replace(scattered=variables) if first.slopes else first
    return None


def _is_tag(node: Node) -> bool:
    return isinstance(node, Op) and node.op in TAGS
