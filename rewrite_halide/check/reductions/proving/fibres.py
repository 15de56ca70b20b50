"""Turns an equation of sums, or of products, into equations of their terms.

Each side is a total over the points of some ranges. Give every point a place, such as the argument of `f` there: the
sides are equal if at each place they have the same total. That is so whatever the places are, so they may be guessed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations, product
from typing import cast

from ....ir.build import all_of
from ....ir.nodes import FALSE, TRUE, Call, Expr, Op, Reduce, Variable
from ....ir.traversal import replace, substitute, walk
from ...scalars.claims import conjuncts
from .terms import (
    INTEGER,
    ONE,
    ZERO,
    add,
    bind,
    body_at,
    combined,
    constant,
    converted,
    covers,
    eq,
    identity,
    is_call,
    is_op,
    linear_in,
    mul,
    names_in,
    not_,
    number,
    op,
    polynomial,
    roots,
    select,
    sub,
    tidy,
    unbound,
    undivided,
)

Equation = tuple[Expr, Expr]
_MOST_PARTS, _MOST_CALLS = 200, 4


class _Stuck(Exception):
    pass


@dataclass(frozen=True)
class _Part:
    """The total of a product of factors, over the finitely many values of some variables that meet the conditions."""

    variables: tuple[str, ...] = ()  # the outermost first
    conditions: tuple[Expr, ...] = ()
    factors: tuple[Expr, ...] = ()

    def __mul__(self, other: _Part) -> _Part:
        return _Part(self.variables + other.variables, self.conditions + other.conditions, self.factors + other.factors)

    def changed(self, change: Callable[[Expr], Expr], without: str = "") -> _Part:
        return _Part(
            tuple(each for each in self.variables if each != without),
            _conditions(*map(change, self.conditions)),
            tuple(tidy(change(each)) for each in self.factors),
        )


def _conditions(*conditions: Expr) -> tuple[Expr, ...]:
    return tuple(dict.fromkeys(part for each in conditions for part in conjuncts(tidy(each)) if part is not TRUE))


class Fibres:
    """`follows` says whether a conclusion holds wherever some conditions and the goal's own do."""

    def __init__(
        self, name: str, fresh: Callable[[], Variable], follows: Callable[[Sequence[Expr], Expr], bool]
    ) -> None:
        self._op, self._fresh, self._follows = name, fresh, follows

    def reductions_of(self, left: Expr, right: Expr) -> Iterator[list[Equation]]:
        """Lists of equations, any of which implies that the sides are equal."""
        self._type = left.type
        for places in (_arguments, _variables):
            try:
                sides = [[self._pinned(part) for part in self._parts(side)] for side in (left, right)]
                yield list(self._equations(sides, places))
            except _Stuck:
                continue

    def _parts(self, term: Expr) -> list[_Part]:
        monomials = [(number(c, term.type), *atoms) for atoms, c in polynomial(term).items()]
        if self._op == "mul":
            if len(monomials) != 1:
                return [_Part(factors=(term,))]
            return [part for atom in monomials[0] for part in self._parts_of_atom(atom)]
        parts = []
        for atoms in monomials:
            for choice in product(*map(self._parts_of_atom, atoms)):
                parts.append(_product(choice))
                if len(parts) > _MOST_PARTS:
                    raise _Stuck
        return parts

    def _parts_of_atom(self, atom: Expr) -> list[_Part]:
        if isinstance(atom, Reduce) and atom.op == self._op:
            point = self._fresh()
            outer = _Part((point.name,), _conditions(covers(atom, point)))
            return [outer * inner for inner in self._parts(body_at(atom, point))]
        if is_op(atom, "select"):
            condition, yes, no = atom.args
            branches = ((condition, yes), (not_(condition), no))
            return [_Part((), _conditions(test)) * part for test, value in branches for part in self._parts(value)]
        if is_op(atom, "cast") and atom.args[0].type is INTEGER:
            return self._parts_of_atom(atom.args[0])
        return [_Part(factors=(converted(atom, self._type),))]

    def _equations(
        self, sides: list[list[_Part]], places: Callable[[_Part], tuple[object, list[list[Expr]]]]
    ) -> Iterator[Equation]:
        groups: dict[object, list[tuple[int, _Part]]] = defaultdict(list)
        for side, parts in enumerate(sides):
            for part in parts:
                groups[places(part)[0]].append((side, part))
        rest: list[list[Expr]] = [[], []]
        for members in groups.values():
            first = places(members[0][1])[1][0]
            if not first or not any(part.variables for _, part in members):
                for side, part in members:
                    rest[side].append(self._total(part))
                continue
            place = [self._fresh() for _ in _coordinates(first)]
            totals: list[list[Expr]] = [[], []]
            for side, part in members:
                totals[side] += (self._total(self._pinned(_at(part, each, place))) for each in places(part)[1])
            yield self._equation(totals)
        yield self._equation(rest)

    def _equation(self, totals: list[list[Expr]]) -> Equation:
        left, right = (tidy(combined(self._op, each, self._type)) for each in totals)
        return left, right

    def _pinned(self, part: _Part) -> _Part:
        """Without the variables that the conditions leave one value."""
        for is_sure in (True, False):
            for name in reversed(part.variables):
                for value in self._only_values(name, part, is_sure):
                    values = {name: value}
                    return self._pinned(part.changed(lambda each: substitute(each, values), name))  # noqa: B023
        return part

    def _only_values(self, name: str, part: _Part, is_sure: bool) -> Iterator[Expr]:
        """Unit slopes come first, since they bring in no division."""
        variable = Variable(INTEGER, name)
        for condition in part.conditions:
            if not (is_op(condition, "eq", "le") and condition.args[0] is ZERO):
                continue
            if not (line := linear_in(name, condition.args[1])):
                continue
            slope, (root,) = constant(line[0]), roots(name, condition.args[1])
            is_equation = condition.op == "eq"
            if is_sure or slope in (1, -1):
                is_only = is_equation and slope in (1, -1)
            elif slope and (is_equation or not _is_strip(condition, part)):
                is_only = is_equation
            else:
                is_only = self._follows(part.conditions, eq(variable, root))
            if is_only:
                yield root
        if not is_sure:
            zeros = [each.args[1] for each in part.conditions if is_op(each, "eq") and each.args[0] is ZERO]
            for guess in undivided(name, zeros):
                if self._follows(part.conditions, eq(variable, guess)):
                    yield guess

    def _total(self, part: _Part) -> Expr:
        neutral = identity(self._op, self._type)
        value, conditions = combined("mul", part.factors, self._type), list(part.conditions)
        if FALSE in conditions:
            return neutral
        for name in reversed(part.variables):
            own = [each for each in conditions if name in names_in(each)]
            conditions = [each for each in conditions if each not in own]
            lows, highs = (_bounds(name, own, slope) for slope in (1, -1))
            if not (lows and highs):
                raise _Stuck
            if name in names_in(value) or len(lows) + len(highs) < len(own):
                lows, highs = (dict([next(iter(each.items()))]) for each in (lows, highs))
            low, high = combined("max", lows.values(), INTEGER), combined("min", highs.values(), INTEGER)
            others = all_of(each for each in own if each not in lows and each not in highs)
            value = tidy(bind(self._op, name, low, add(sub(high, low), ONE), select(others, value, neutral)))
        return select(all_of(conditions), value, neutral)


def _is_strip(bound: Op, part: _Part) -> bool:
    """Whether another condition bounds the same quantity from the other side, a constant away."""
    others = (each for each in part.conditions if is_op(each, "le") and each.args[0] is ZERO)
    return any(constant(add(bound.args[1], each.args[1])) is not None for each in others)


def _product(parts: Sequence[_Part]) -> _Part:
    return parts[0] * _product(parts[1:]) if parts else _Part()


def _bounds(name: str, conditions: Sequence[Expr], slope: int) -> Mapping[Expr, Expr]:
    """The variable's lower bounds for a slope of 1, and its upper ones for -1, by the condition that says each."""
    bounds: dict[Expr, Expr] = {}
    for each in conditions:
        line = linear_in(name, each.args[1]) if is_op(each, "le") and each.args[0] is ZERO else None
        if line and (steepness := (constant(line[0]) or 0) * slope) > 0:
            bounds[each] = mul(number(-slope), op("div", line[1], number(steepness)))
    return bounds


def _arguments(part: _Part) -> tuple[object, list[list[Expr]]]:
    """The functions that a part applies, and its calls of them in each order that keeps the names sorted.

    Every part with these functions has as many orders, so each is counted as often.
    """
    calls = [node for factor in part.factors for node in walk(factor, below=unbound) if is_call(node)]
    calls += [node for node in walk(*part.conditions, below=unbound) if is_call(node) and node not in calls]
    if len(calls) > _MOST_CALLS:
        return (), [[]]
    names = sorted(call.name for call in calls)
    return tuple(names), [list(order) for order in permutations(calls) if [call.name for call in order] == names]


def _variables(part: _Part) -> tuple[object, list[list[Expr]]]:
    return len(part.variables), [[Variable(INTEGER, name) for name in part.variables]]


def _coordinates(marks: Sequence[Expr]) -> list[Expr]:
    return [each for mark in marks for each in (mark.args if isinstance(mark, Call) else [mark])]


def _at(part: _Part, marks: Sequence[Expr], place: Sequence[Variable]) -> _Part:
    """The share of a part that falls at one place."""
    coordinates = iter(place)
    calls = cast(list[Call], [mark for mark in marks if isinstance(mark, Call)])
    moved = {call: Call(call.type, call.name, tuple(next(coordinates) for _ in call.args)) for call in calls}
    there = _conditions(*map(eq, place, _coordinates(marks)))
    return part.changed(lambda each: replace(each, moved)) * _Part((), there)
