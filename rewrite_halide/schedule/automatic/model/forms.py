"""Coordinates as slopes and ranges, found by trying out each operator. They guide choices, and no result."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cache, lru_cache
from math import inf
from typing import NamedTuple

import numpy as np

from ....engine.direct import Bounds, constant
from ....interpreter import evaluate_each
from ....ir import build
from ....ir.buffers import Array
from ....ir.nodes import Const, Expr, Node, Op, Variable
from ....ir.operators import TAGS
from ....ir.traversal import fold, free_variables
from ....ir.types import BOOL, F64, I32, I64, Kind

FAR = float(1 << 30)
_FEW_BINS = 8
_SHORT_PERIOD = 8  # the vectorizer takes such a remainder apart, phase by phase
_LONG_STEP = 1 << 36  # over which a slope is measured
_WIDE = {Kind.BOOL: BOOL, Kind.FLOAT: F64}  # with I64, they have room for such steps
_SAMPLES = np.sin(np.arange(3 * 128).reshape(3, -1) ** 2) * (1 << 16)  # for each operand; they follow no pattern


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
    wraps: bool = False  # near an edge it may go anywhere, as in a mirror

    def slope(self, var: str) -> float:
        return next((slope for name, slope in self.slopes if name == var), 0)

    @property
    def variables(self) -> frozenset[str]:
        return self.scattered.union([name for name, _ in self.slopes])

    @property
    def is_clamped(self) -> bool:
        return self.limits != _ANYWHERE

    def remainder(self, period: int) -> int | None:
        """What it leaves, if that is the same at all points. With a period of 0, its value."""
        if self.identity or self.offset.size > 1 or any(not period or slope % period for _, slope in self.slopes):
            return None
        return int(self.offset.low % period if period else self.offset.low)

    def over(self, ranges: Mapping[str, Range]) -> Range:
        low, high = self.offset
        for var, slope in self.slopes:
            first, last = sorted(slope * end for end in ranges[var])
            low, high = low + first, high + last
        floor, ceiling = max(self.limits.low, -FAR), min(self.limits.high, FAR)
        return Range(min(max(low, floor), ceiling), min(max(high, floor), ceiling))

    def at(self, values: Mapping[str, Form]) -> Form:
        """With forms in place of some of its variables."""
        result = Form((), self.offset, _ANYWHERE, frozenset(), self.is_guess, 0, self.wraps)
        for var, slope in self.slopes:
            result = (values.get(var) or form_of_variable(var)).times(slope).plus(result)
        if result.offset.low % 1 and not self.scattered and all(slope % 1 == 0 for _, slope in result.slopes):
            result = result._replace(offset=Range(*(end // 1 for end in result.offset)))
        if self.is_clamped:
            result = result.within(self.limits)
        if not self.identity:
            return result
        jumps = [values.get(var) or form_of_variable(var) for var in sorted(self.scattered)]
        scattered = result.scattered.union(*(form.variables for form in jumps))
        return result._replace(scattered=scattered, identity=hash((self.identity, result.identity, *jumps)))

    def times(self, factor: float) -> Form:
        if factor == 1:
            return self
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
        is_guess, wraps = self.is_guess or other.is_guess, self.wraps or other.wraps
        return Form(slopes, offset, limits, self.scattered | other.scattered, is_guess, identity, wraps)

    def within(self, limits: Range) -> Form:
        clamped = self._replace(limits=Range(max(self.limits.low, limits.low), min(self.limits.high, limits.high)))
        return clamped if self.slopes else self._replace(offset=clamped.over({}))


Point = tuple[Form, ...]


def form_of_variable(name: str) -> Form:
    return Form(((name, 1),))


def hull(points: Sequence[Point], ranges: Mapping[str, Range]) -> Point:
    """A point that covers them all. It keeps the slopes that they share, and spans the other variables' ranges."""

    def around(forms: Sequence[Form]) -> Form:
        shared = [pair for pair in forms[0].slopes if all(pair in form.slopes for form in forms)]
        rests = [
            Form(tuple(p for p in f.slopes if p not in shared), f.offset).over(ranges)
            if f.slopes[len(shared) :]
            else f.offset
            for f in forms
        ]
        offset = Range(min(rest.low for rest in rests), max(rest.high for rest in rests))
        is_guess = any(form.is_guess or len(form.slopes) > len(shared) for form in forms)
        scattered = frozenset[str]().union(*(form.scattered for form in forms))
        return Form(tuple(shared), offset, _ANYWHERE, scattered, is_guess, 1, any(form.wraps for form in forms))

    return tuple(map(around, zip(*points, strict=True)))


class Forms:
    """Of the coordinates of one definition. `fixed` guesses the variables that have no range in `ranges`."""

    def __init__(self, ranges: Mapping[str, Range], fixed: Callable[[Variable], Range]) -> None:
        self._ranges, self._fixed = ranges, fixed
        self._found: dict[Node, Form] = {}

    def of(self, coordinate: Expr) -> Form:
        form = fold(coordinate, self._combine, self._found)
        if not (form.is_clamped and form.slopes):
            return form
        free = form._replace(limits=_ANYWHERE)
        span, reach = form.over(self._ranges), free.over(self._ranges)
        if 2 * span.size < reach.size:  # it is mostly outside, so it neither moves with its tile nor has a steady state
            return form._replace(wraps=True, scattered=form.variables)
        return free if span == reach else form

    def _combine(self, node: Node, parts: list[Form]) -> Form:
        if isinstance(node, Const):
            value = min(max(node.value, -FAR), FAR) if node.is_finite else 0
            return Form(offset=Range(value, value))
        if isinstance(node, Variable):
            if node.name in self._ranges:
                return form_of_variable(node.name)
            return Form(offset=self._fixed(node), is_guess=True, identity=hash(node))
        assert isinstance(node, Expr)
        jumping = Form((), _ANYWHERE, _ANYWHERE, frozenset().union(*(p.variables for p in parts)), True, hash(node))
        if isinstance(node, Op) and node.type.bits >= 32:  # narrower types soon wrap
            result, *types = (_WIDE.get(each.type.kind, I64) for each in (node, *node.args))
            probe = Op(result, node.op, tuple(Variable(type_, str(i)) for i, type_ in enumerate(types)))
            operands = {str(i): part for i, part in enumerate(parts)}
            numbers = tuple(None if p.slopes or p.identity or p.offset.size > 1 else p.offset.low for p in parts)
            if (line := _line(probe, numbers)) and (line.slopes or not any(part.scattered for part in parts)):
                if steps := [
                    abs(k) for i, k in line.slopes if abs(k) > 1 and _is_rounded(operands[i], node.args[int(i)])
                ]:
                    stairs = line.at(operands).plus(Form(offset=Range(1 - max(steps), 0)))
                    return stairs._replace(scattered=stairs.variables, identity=hash(node))
                return line.at(operands)._replace(identity=hash(node)) if line.identity else line.at(operands)
            if chosen := _chosen(node, parts, _choices(probe), jumping):
                return chosen
            # A Param that scales a variable is taken to be near 1, and one that scales data to give a few bins.
            usual = 1 if any(part.slopes for part in parts) else _FEW_BINS
            guesses = tuple(None if p.variables else min(max(usual, p.offset.low), p.offset.high) for p in parts)
            if (line := _line(probe, guesses)) and line.slopes:
                return line.at(operands)._replace(scattered=jumping.scattered, is_guess=True, identity=hash(node))
        return jumping._replace(offset=self._interval(node) if node.type.is_integer else Range(-FAR, FAR))

    def _interval(self, node: Expr) -> Range:
        spans = {v: self._ranges.get(v.name) or self._fixed(v) for v in free_variables(node) if v.type == I32}
        found = Bounds({v: (build.i32(int(low)), build.i32(int(high))) for v, (low, high) in spans.items()}).of(node)
        first, last = constant(found.min), constant(found.max)
        return Range(-FAR if first is None else max(first, -FAR), FAR if last is None else min(last, FAR))


def _is_rounded(form: Form, expr: Expr) -> bool:
    """Whether it is a quotient, whose multiples go in stairs."""
    return expr.type.is_integer and any(slope % 1 for _, slope in form.slopes)


def _chosen(node: Op, parts: list[Form], sides: Mapping[int, int], jumping: Form) -> Form | None:
    """The form of an operator that gives one of its operands: the likely one, or those that are no mere limits."""
    limiting = [i for i in sides if sides[i] and not parts[i].variables]
    liked = [i for i in sides if isinstance(arg := node.args[i], Op) and arg.op in TAGS]
    arms = [parts[i] for i in liked[-1:] or [i for i in sides if i not in limiting] or limiting]
    if len({arm.slopes for arm in arms}) != 1:
        return None
    form = jumping._replace(slopes=arms[0].slopes, offset=arms[0].offset | arms[-1].offset) if arms[1:] else arms[0]
    for i in limiting:
        form = form.within(Range(-inf, parts[i].offset.high) if sides[i] > 0 else Range(parts[i].offset.low, inf))
    wraps = form.wraps or any(i not in limiting and parts[i].slopes != form.slopes for i in sides)
    return form._replace(identity=hash(node), wraps=wraps)


def _run(probe: Op, points: Iterable[Array]) -> tuple[Array, Array]:
    """An operator's operands at some points, as their types hold them, and its results there."""
    rows = [r > 0 if a.type.is_bool else r.astype(a.type.dtype) for a, r in zip(probe.args, points, strict=False)]
    results, _ = evaluate_each(probe, {str(i): row for i, row in enumerate(rows)})
    return np.array(rows, float), np.nan_to_num(results.astype(float)).clip(-1e30, 1e30)


@lru_cache(maxsize=4096)
def _line(probe: Op, held: tuple[float | None, ...]) -> Form | None:
    """The sum of multiples of its operands that an operator stays near, with some of them held at a value."""
    points = np.hstack([np.zeros((3, 1)), np.eye(3) * _LONG_STEP, _SAMPLES])
    operands, results = _run(probe, (p if h is None else p * 0 + h for p, h in zip(points, held, strict=False)))
    rises = results[1 : 1 + len(held)] - (origin := float(results[0]))
    slopes = [float(Fraction(rise / _LONG_STEP).limit_denominator(1 << 20)) for rise in rises]
    rest = (results - np.dot(slopes, operands))[4:]
    form = Form(tuple((str(i), slope) for i, slope in enumerate(slopes) if slope), Range(origin, origin))
    if (error := abs(rest - origin).max()) >= 1:  # which is more than rounding
        form = form._replace(offset=Range(float(rest.min()), float(rest.max())))
    floats = frozenset(str(i) for i, arg in enumerate(probe.args) if arg.type.is_float)  # they round unevenly
    is_exact = error < 0.1 or (error < 1 and not floats and any(slope % 1 for slope in slopes))  # as a quotient is
    return form if is_exact else form._replace(scattered=floats, identity=1) if error < _SHORT_PERIOD else None


@cache
def _choices(probe: Op) -> dict[int, int]:
    """If an operator always gives an operand: each such, with 1 if it is an upper limit too, and -1 if a lower one."""
    operands, results = _run(probe, _SAMPLES)
    sides, is_given = (operands >= results).all(1) * 1 - (operands <= results).all(1), operands == results
    return {i: side for i, side in enumerate(np.ravel(sides).tolist()) if is_given[i].any() and is_given.any(0).all()}
