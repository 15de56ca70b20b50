"""Writes what a law claims at one type as terms of a proof.

A type that wraps is the integers modulo its span, so its sums and products are the integers', reduced once at the end.
An infinity of a real law is a number beyond all the others that the law computes, of which there are finitely many.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import cast

from ....ir.build import all_of, any_of
from ....ir.nodes import FALSE, TRUE, Call, CallKind, Const, Expr, Load, Op, Reduce, Variable
from ....ir.operators import TAGS
from ....ir.traversal import children, substitute, walk
from ....ir.types import BOOL, I32, Type
from ...scalars.claims import may_overflow
from ...smt.numbers import PARTIAL, as_written
from ..laws import CHOOSING, Law, may_be_infinite
from .terms import (
    COMPARISONS,
    INTEGER,
    ONE,
    REAL,
    RETYPED,
    ZERO,
    add,
    between,
    bind,
    converted,
    div,
    is_op,
    le,
    lt,
    mod,
    mul,
    not_,
    number,
    op,
    select,
    sub,
    tidy,
    unbound,
)

Ranges = tuple[tuple[str, Expr, Expr], ...]  # a function's name, and its least and greatest values

_INFINITY, _LOWEST, _HIGHEST = Variable(REAL, "`inf"), Variable(INTEGER, "`lowest"), Variable(INTEGER, "`highest")


@dataclass(frozen=True)
class Goal:
    given: tuple[Expr, ...]
    equations: tuple[tuple[Expr, Expr], ...]
    ranges: Ranges


def general_goal(law: Law) -> Goal:
    """More than the law claims: that it holds on all the integers. The widths share this goal, and so one proof."""
    has_ends = any(isinstance(node, Reduce) and node.op in ("min", "max") for node in law.nodes)
    open_type = law.lhs.type if has_ends and law.lhs.type.is_integer else None
    reading = _Reading(law, open_type)
    given = [le(_LOWEST, ZERO), lt(ZERO, _HIGHEST)] if open_type else []
    # Values of one type are equal if their low bits are. The left side has one, since it doesn't overflow.
    is_cut = is_op(law.rhs, "cast", "shift_left") and law.start is law.lhs and reading.is_modular(law.rhs, law.rhs.type)
    by_bits = is_cut or _is_known_by_bits(law)
    left, right = (
        reading.residue(side, side.type) if by_bits else reading.value(side) for side in (law.start, law.rhs)
    )
    return reading.goal(given, left, right, is_ranged=lambda type_: type_ is open_type)


def exact_goal(law: Law, assumes_no_overflow: bool) -> Goal:
    reading, type_ = _Reading(law, None), law.lhs.type
    given = [not_(reading.overflows(each)) for each in (law.lhs, *law.folds) if assumes_no_overflow]
    left, right = reading.value(law.start), reading.value(law.rhs)
    if _is_known_by_bits(law) and not any(
        isinstance(side, Reduce | Op) and side.op in CHOOSING for side in (law.start, law.rhs)
    ):
        difference = sub(reading.residue(law.start, type_), reading.residue(law.rhs, type_))
        left, right = mod(difference, number(1 << type_.bits)), ZERO
    return reading.goal(given, left, right, is_ranged=lambda each: each.is_integer)


def _is_known_by_bits(law: Law) -> bool:
    """Whether both sides are values of a type that wraps. The magnitude of an index that overflows is not one."""
    given = set(walk(law.lhs))
    new = (node for node in walk(law.rhs) if node not in given and is_op(node, "abs", "absd"))
    operands = walk(*(arg for node in new for arg in children(node)))
    may_not_fit = any(cast(Expr, each).type.is_index and isinstance(each, Op | Reduce) for each in operands)
    return _wraps(law.lhs.type) and not may_not_fit


def _wraps(type_: Type) -> bool:
    return type_.is_integer and not type_.is_index


def _retyped(term: Expr, type_: Type) -> Expr:
    return term if term.type is type_ else Call(type_, RETYPED, (term,), CallKind.INTRINSIC)


class _Reading:
    """The ends of `open_type` are read as unknowns."""

    def __init__(self, law: Law, open_type: Type | None) -> None:
        self.law, self.open_type = law, open_type
        self.value, self.has_no_value = cache(self._value), cache(self._has_no_value)

    def goal(self, given: list[Expr], left: Expr, right: Expr, is_ranged: Callable[[Type], bool]) -> Goal:
        law = self.law
        given = [*given, self.value(law.guard)]
        for wildcard in (each for each in law.wildcards if is_ranged(each.type)):
            low, high = self._ends(wildcard.type)
            given.append(between(low, self.value(wildcard), high))
        equations = [(left, right), *((self._stays_in_span(name), TRUE) for name in law.buffers)]
        if law.is_real:
            given += (not_(self.has_no_value(each)) for each in (law.guard, law.lhs, *law.folds))
            equations.append((self.has_no_value(law.rhs), FALSE))
            if any(map(may_be_infinite, law.nodes)):
                given += [lt(number(0, REAL), _INFINITY), not_(self._is_infinite(law.lhs))]
                given += (
                    not_(self._somewhere(each, self._reaches_infinity))
                    for each in (law.lhs, law.start, law.rhs, law.guard)
                )
        ranges = tuple((name, *self._ends(type_)) for name, type_ in law.functions.items() if is_ranged(type_))
        facts = dict.fromkeys(fact for fact in map(tidy, given) if fact is not TRUE)
        return Goal(tuple(facts), tuple((tidy(a), tidy(b)) for a, b in equations), ranges)

    def _ends(self, type_: Type) -> tuple[Expr, Expr]:
        if type_.is_float:
            return sub(number(0, REAL), _INFINITY), _INFINITY
        return (_LOWEST, _HIGHEST) if type_ is self.open_type else (number(type_.lowest), number(type_.highest))

    def _sort(self, type_: Type) -> Type:
        return INTEGER if type_.is_integer else REAL if type_.is_float and self.law.is_real else type_

    def _value(self, node: Expr) -> Expr:
        type_, sort = node.type, self._sort(node.type)
        if isinstance(node, Const):
            return self._constant(node) if sort is not type_ else node
        if isinstance(node, Variable):
            return Variable(sort, node.name)
        if isinstance(node, Call | Load):
            return Call(sort, node.name, tuple(map(self.value, node.args if isinstance(node, Call) else [node.index])))
        if self.is_modular(node, type_) and (_wraps(type_) or is_op(node, "cast")) and not is_op(node, "shift_left"):
            low = number(type_.lowest)
            return add(mod(sub(self.residue(node, type_), low), number(1 << type_.bits)), low)
        if isinstance(node, Op):
            return self._operation(node, [self.value(arg) for arg in node.args])
        assert isinstance(node, Reduce)
        result = self._bound(node, node.op, self.value(node.body))
        if node.op in ("add", "mul") or sort is type_:
            return result
        return select(lt(ZERO, result.extent), result, self._ends(type_)[node.op == "min"])

    def _constant(self, node: Const) -> Expr:
        if node.type.is_integer:
            ends = dict(zip((node.type.lowest, node.type.highest), self._ends(node.type), strict=True))
            return ends.get(int(node.value), number(int(node.value)))
        return (
            number(as_written(node.type, node.value), REAL) if node.is_finite else self._ends(node.type)[node.value > 0]
        )

    def _bound(self, node: Reduce, name: str, body: Expr) -> Reduce:
        return bind(name, node.name, self.value(node.min), self.value(node.extent), body)

    def _operation(self, node: Op, args: list[Expr]) -> Expr:
        name, sort, source = node.op, self._sort(node.type), node.args[-1].type
        if name in (*TAGS, "strict_float"):
            return args[0]
        if name == "cast" and source.is_bool:
            return select(args[0], *(self.value(Const(node.type, each)) for each in (1, 0)))
        if name == "cast" and sort.is_bool:
            return op("ne", args[0], self.value(Const(source, 0)))
        if name == "cast" and not (source.is_float and node.type.is_integer):
            return converted(args[0], sort)
        if name == "div" and sort is REAL:
            return mul(args[0], div(number(1, REAL), args[1]))
        if name == "fma" and sort is REAL:
            return add(mul(*args[:2]), args[2])
        is_plain = name in (*COMPARISONS, *CHOOSING, "add", "sub", "mul", "mod", "abs", "absd")
        if is_plain or (name == "div" and (source.is_index or not source.is_signed)):
            return op(name, *args)
        operands = tuple(_retyped(arg, source) if source.is_integer else arg for arg in args)
        return _retyped(Op(node.type if node.type.is_integer else sort, name, operands), sort)

    @staticmethod
    def is_modular(node: Expr, type_: Type) -> bool:
        """Whether the low bits of its value, as many as `type_` has, follow from those of its operands."""
        if not node.type.is_integer or node.type.bits < type_.bits:
            return False
        if is_op(node, "cast"):
            source = node.args[0].type
            widens = node.type.lowest <= source.lowest and source.highest <= node.type.highest
            return source.is_integer and (not widens or node.type.bits > type_.bits)
        return isinstance(node, Op | Reduce) and node.op in ("add", "sub", "mul", "bitwise_not", "shift_left")

    def residue(self, node: Expr, type_: Type) -> Expr:
        """An integer that has the value's low bits, as many as `type_` has."""
        if is_op(node, "select"):
            return select(self.value(node.args[0]), *(self.residue(arg, type_) for arg in node.args[1:]))
        if not self.is_modular(node, type_):
            return self.value(node)
        if isinstance(node, Reduce):
            return self._bound(node, node.op, self.residue(node.body, type_))
        assert isinstance(node, Op)
        first, *others = (self.residue(arg, type_) for arg in node.args)
        if node.op == "shift_left":
            value, places = map(self.value, node.args)
            scale = self._operation(node, [ONE, places])
            if isinstance(by := node.args[1], Const) and by.value >= 0:
                return mul(first, number(1 << min(int(by.value), node.type.bits)))
            product = mul(first, scale)
            return (
                select(le(ZERO, places), product, self._operation(node, [value, places]))
                if node.type.is_signed
                else product
            )
        return (
            sub(sub(ZERO, ONE), first) if node.op == "bitwise_not" else op(node.op, first, *others) if others else first
        )

    def _somewhere(self, root: Expr, test: Callable[[Expr], Expr]) -> Expr:
        """That the test holds of some part, at some step of the reductions around it."""

        def tests() -> Iterator[Expr]:
            for node in cast(list[Expr], walk(root, below=unbound)):
                yield test(node)
                if isinstance(node, Reduce):
                    yield self._bound(node, "or", self._somewhere(node.body, test))

        return any_of(tests())

    def overflows(self, root: Expr) -> Expr:
        def is_outside(term: Expr, type_: Type) -> Expr:
            return not_(between(number(type_.lowest), term, number(type_.highest)))

        def test(node: Expr) -> Expr:
            if not isinstance(node, Reduce):
                return is_outside(self.value(node), node.type) if may_overflow(node) else FALSE
            start, extent = self.value(node.min), self.value(node.extent)
            runs_over = op("and", lt(ZERO, extent), is_outside(sub(add(start, extent), ONE), I32))
            accumulates = node.type.is_index and node.op in ("add", "mul")
            return op("or", runs_over, is_outside(self.value(node), node.type) if accumulates else FALSE)

        return self._somewhere(root, test)

    def _stays_in_span(self, buffer: str) -> Expr:
        place = Variable(INTEGER, "`place")

        def reads(root: Expr, test: Callable[[Expr], Expr]) -> Expr:
            return self._somewhere(
                root,
                lambda node: test(self.value(node.index)) if isinstance(node, Load) and node.name == buffer else FALSE,
            )

        lhs = self.law.lhs
        in_span = op("and", reads(lhs, lambda index: le(index, place)), reads(lhs, lambda index: le(place, index)))
        return not_(reads(self.law.rhs, lambda index: not_(substitute(in_span, {place.name: index}))))

    def _is_infinite(self, node: Expr) -> Expr:
        return self._is_beyond(node) if may_be_infinite(node) else FALSE

    def _is_beyond(self, node: Expr) -> Expr:
        low, high = self._ends(node.type)
        return op("or", le(self.value(node), low), le(high, self.value(node)))

    def _reaches_infinity(self, node: Expr) -> Expr:
        """That a number which may be compared with an infinity is not short of it."""
        if not (may_be_infinite(node) or (is_op(node, *COMPARISONS) and any(map(may_be_infinite, node.args)))):
            return FALSE
        numbers = (
            each for each in cast(list[Expr], children(node)) if each.type.is_float and not may_be_infinite(each)
        )
        reaches = any_of(op("and", not_(self.has_no_value(each)), self._is_beyond(each)) for each in numbers)
        return self._bound(node, "or", reaches) if isinstance(node, Reduce) else reaches

    def _has_no_value(self, node: Expr) -> Expr:
        """That it is neither a real number nor an infinity that was only chosen or compared."""
        if isinstance(node, Const):
            return TRUE if node.value != node.value else FALSE
        operands = cast(list[Expr], children(node))
        failures = [self.has_no_value(each) for each in operands]
        if not (may_be_infinite(node) or is_op(node, *COMPARISONS)):
            failures = [
                any_of([failure, self._is_infinite(each)]) for failure, each in zip(failures, operands, strict=True)
            ]
        if isinstance(node, Reduce):
            return any_of([*failures[:2], self._bound(node, "or", failures[2])])
        values = tuple(map(self.value, operands))
        if is_op(node, "select"):
            return any_of([failures[0], op("and", values[0], failures[1]), op("and", not_(values[0]), failures[2])])
        if is_op(node, "and", "or"):
            silent = (value if node.op == "and" else not_(value) for value in values)
            return all_of([any_of(failures), *map(any_of, zip(failures, silent, strict=True))])
        if is_op(node, *PARTIAL) and node.type.is_float:
            asked = (number(1, REAL), values[1]) if node.op in ("div", "mod") else values
            failures.append(Call(BOOL, node.op, asked, CallKind.INTRINSIC))
        return any_of(failures)
