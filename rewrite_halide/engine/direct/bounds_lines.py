"""The interval of an operator, from those of its operands, by the `bounds` lines."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple, cast

from ...ir.nodes import FALSE, TRUE, Const, Expr, Op, Variable
from ...ir.traversal import free_variables
from ...ir.types import BOOL, Type
from ...rules.language import Bound, Rule, end_of, is_constant_wildcard
from .end_terms import EndTerms, Unwritable, Value, sized
from .ends import extreme
from .intervals import Interval, end_type, extremes, whole
from .matching import Binding
from .rewriting import current_rewriter
from .tables import Bounding, key_of

# The host checks that the ends of these fit their type, since the terms themselves must not overflow.
_CHECKED = ("add", "sub", "mul", "div", "mod", "min", "max", "select")

_Matches = Sequence[tuple[Bounding, Sequence[Binding]]]
_Operands = Sequence[tuple[Variable, Interval]]


class _End(NamedTuple):
    term: Expr
    provided: Expr
    rule: Rule


def interval_of(node: Op, known: Callable[[Expr], Interval]) -> Interval:
    """`known` gives the intervals of the terms below the node."""
    # Most lines see only the operands' intervals, which many terms and many scopes share.
    rewriter, matches = current_rewriter(), _matches(node)
    if node.type.is_float:
        return _interval(node, matches, known)
    key = tuple([(id(line), *map(known, each.values())) for line, found in matches for each in found])
    if (interval := rewriter.remembered.get((node.type, key))) is None:
        interval = rewriter.remembered[node.type, key] = _interval(node, matches, known)
    return cast(Interval, interval)


def _matches(node: Op) -> _Matches:
    return [(line, found) for line in current_rewriter().tables.bounds(key_of(node)) if (found := line.match(node, {}))]


def _interval(node: Op, matches: _Matches, known: Callable[[Expr], Interval]) -> Interval:
    lows, highs, is_number = _ends(node, matches, known)
    if node.type.is_float:
        test = Op(BOOL, "is_nan", (node,))
        _, is_nan, _ = _ends(test, _matches(test), lambda term: whole(term.type) if term is node else known(term))
        op = current_rewriter().op
        is_number = op("or", is_number, op("not", _tightest(is_nan, BOOL, 1) or TRUE))
    return Interval(_tightest(lows, node.type, 0), _tightest(highs, node.type, 1), is_number)


def _ends(node: Op, matches: _Matches, known: Callable[[Expr], Interval]) -> tuple[list[_End], list[_End], Expr]:
    """What the lines give for the low end and the high end, and where they show that a float is a number."""
    rewriter = current_rewriter()
    trusted = node.type if node.type.is_index and node.op in _CHECKED else None
    sides: tuple[list[_End], list[_End]] = [], []
    is_number: Expr = FALSE if node.type.is_float else TRUE
    for (rule, bound, _), bindings in matches:
        is_spare = [rule.settings.fallbacks and any(_spares(end, rule) for end in side) for side in sides]
        if all(is_spare) and not all(_has_constant(known(arg)) for arg in node.args):
            continue
        # A commuted match that speaks of the same operands would say the same in another order.
        found: dict[tuple[int, frozenset[Expr]], _End] = {}
        for binding in bindings:
            for side, pattern in enumerate((bound.low, bound.high)):
                key = side, _operands_in(pattern, bound.guard, binding)
                if pattern is None or (key in found and found[key].provided is TRUE):
                    continue
                operands = tuple([(wildcard, known(term)) for wildcard, term in binding.items()])
                term, provided = _end(bound, side, operands, node.type, trusted)
                if node.type.is_float and not bound.or_nan:
                    is_number = rewriter.op("or", is_number, provided)
                is_welcome = not is_spare[side] or (provided is TRUE and type(term) is Const)
                if term and is_welcome and (provided is TRUE or key not in found):
                    found[key] = _End(term, provided, rule)
        for (side, _), end in found.items():
            sides[side].append(end)
        if found:
            rewriter.fired[rule.name] += 1
    return *sides, is_number


def _end(bound: Bound, side: int, operands: _Operands, type_: Type, trusted: Type | None) -> tuple[Expr | None, Expr]:
    """One end that a line gives, if it gives any, and what must hold for that."""
    pattern = bound.high if side else bound.low
    assert pattern
    terms, premise = EndTerms(_leaves(operands), trusted), _premise(bound, operands)
    with suppress(Unwritable):
        if premise is not FALSE and (guard := cast(Expr, terms.value(bound.guard))) is not FALSE:
            term = terms.end(pattern, type_, bool(side))
            if (provided := _all([premise, guard, terms.provided])) is not FALSE:
                return term, provided
    return None, FALSE


def _spares(end: _End, rule: Rule) -> bool:
    """Whether the rule is only a fallback for the one that gave the end."""
    is_earlier = end.rule.settings.fallbacks < rule.settings.fallbacks
    return is_earlier and end.provided is TRUE and end.rule.file == rule.file and _says_something(end.term)


def _has_constant(interval: Interval) -> bool:
    return type(interval.min) is Const or type(interval.max) is Const


def _says_something(end: Expr) -> bool:
    return not (isinstance(end, Const) and end.type.is_float and not end.is_finite)


def _all(conditions: Sequence[Expr]) -> Expr:
    found = conditions[0]
    for condition in conditions[1:]:
        found = found if condition is TRUE else current_rewriter().op("and", found, condition)
    return found


def _premise(bound: Bound, operands: _Operands) -> Expr:
    """What the line takes for granted of its floats."""
    conditions: list[Expr] = [TRUE]
    for wildcard, interval in operands:
        if wildcard.type.is_float and (wildcard.name in bound.numbers or not bound.or_nan):
            conditions.append(interval.is_number)
            for end in () if bound.or_nan else (interval.min, interval.max):
                conditions.append(current_rewriter().op("is_finite", end) if end else FALSE)
    return _all(conditions)


@lru_cache(maxsize=1024)
def _ends_of(wildcard: Variable) -> tuple[Variable, Variable]:
    return end_of(wildcard, "lo"), end_of(wildcard, "hi")


def _leaves(operands: _Operands) -> dict[Expr, Value]:
    leaves: dict[Expr, Value] = {}
    for wildcard, interval in operands:
        type_ = wildcard.type
        if interval.min is not interval.max and is_constant_wildcard(wildcard):
            continue  # a uint64 that no end can hold
        for leaf, end, limit in zip(_ends_of(wildcard), (interval.min, interval.max), extremes(type_), strict=True):
            if end is not None:
                leaves[leaf] = sized(end, type_)
            elif not type_.is_index:
                leaves[leaf] = int(limit) if type_.is_integer else Const(type_, limit)
    return leaves


@lru_cache(maxsize=4096)
def _mentions(pattern: Expr | None, guard: Expr, wildcard: Variable) -> bool:
    return not free_variables(guard).union(free_variables(pattern or guard)).isdisjoint(_ends_of(wildcard))


def _operands_in(pattern: Expr | None, guard: Expr, binding: Binding) -> frozenset[Expr]:
    return frozenset([term for wildcard, term in binding.items() if _mentions(pattern, guard, wildcard)])


def tighter(a: Expr | None, b: Expr | None, side: int) -> Expr | None:
    """Of two low ends, or with `side` 1 of two high ends."""
    if a is None or b is None or a is b:
        return a or b
    if a.type.is_integer:
        return extreme(("max", "min")[side], a, b)
    # A float that is NaN on the left gives the right one, so a constant goes there.
    name = (("or", "and") if a.type.is_bool else ("max", "min"))[side]
    return current_rewriter().op(name, *((b, a) if isinstance(a, Const) else (a, b)))


def _tightest(ends: Sequence[_End], type_: Type, side: int) -> Expr | None:
    wide, limit = end_type(type_), extremes(type_)[side]
    found: Expr | None = None
    for term, provided, _ in sorted(ends, key=lambda end: end.provided is not TRUE):
        if not _says_something(term) or (isinstance(term, Const) and term.value == limit):
            continue
        if provided is TRUE:
            found = tighter(found, term, side)
        elif found or type_.is_float or limit <= wide.highest:
            both = tighter(found, term, side) or term
            found = current_rewriter().op("select", provided, both, found or Const(wide, limit))
    anything = whole(type_)
    return found or (anything.max if side else anything.min)
