"""The associative operators that updates are matched against."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import product
from typing import cast

from ...ir import build
from ...ir.build import add, mul, sub
from ...ir.nodes import Const, Expr, Op, Variable
from ...ir.traversal import children
from ...ir.types import Type
from ...rules.language import Stage
from ...rules.library import builtin_rules

Values = Sequence[Expr]


@dataclass(frozen=True)
class Operator:
    """`combine(earlier, later)` is associative. Floats count as real numbers."""

    name: str
    combine: Callable[[Values, Values], Values]
    identity: tuple[Expr, ...]
    is_commutative: bool = True
    # If not, the identity is one on the left only, so it must not be combined with what came before.
    is_neutral: bool = True
    # For an operator that keeps one operand whole: whether that is the later one.
    prefers_later: Callable[[Values, Values], Expr] | None = None


@cache
def identity_of(name: str, type_: Type, *, exactly: bool = False) -> Expr:
    """The constant that a law lets an operator drop. One that holds `exactly` tells the two zeros apart."""
    lines = (rule for rule in builtin_rules() if name in rule.roots and rule.settings.runs_in(Stage.ASSOCIATIVITY))
    laws = (each for line in lines for each in line.instances if each.lhs.type == type_)
    for law in sorted(laws, key=lambda each: each.is_real == exactly):
        constants = [part for part in children(law.lhs) if isinstance(part, Const)]
        if constants and isinstance(law.rhs, Variable) and cast(Op, law.lhs).op == name:
            return constants[0]
    raise AssertionError(f"no law gives the identity of {name} on {type_}")


def _highest(type_: Type) -> Expr:
    return build.const(type_, math.inf if type_.is_float else type_.highest)


def _lowest(type_: Type) -> Expr:
    return build.const(type_, -math.inf if type_.is_float else type_.lowest)


def _constants(type_: Type, *values: int) -> tuple[Expr, ...]:
    return tuple(build.const(type_, value) for value in values)


def primitives(type_: Type) -> list[Operator]:
    names = ["or", "and"] if type_.is_bool else ["add", "mul", "min", "max"]
    names += [] if type_.is_float else ["bitwise_or", "bitwise_and", "bitwise_xor"]

    def primitive(name: str) -> Operator:
        return Operator(name, lambda x, y: [build.op(name, x[0], y[0])], (identity_of(name, type_),))

    return list(map(primitive, names))


def extremes_with_nan(types: Sequence[Type]) -> Iterator[Operator]:
    """min and max, or with more values argmin and argmax, of a float that is best or else worst where it is NaN."""
    ties = product((True, False), repeat=2) if types[1:] else [(True, True)]
    for (least, nan_wins), (keeps_first, keeps_first_nan) in product(product((True, False), repeat=2), ties):
        yield _extreme_with_nan(types, least, nan_wins, keeps_first, keeps_first_nan)


def _extreme_with_nan(
    types: Sequence[Type], least: bool, nan_wins: bool, keeps_first: bool, keeps_first_nan: bool
) -> Operator:
    def prefers_later(x: Values, y: Values) -> Expr:
        beats = (build.lt if keeps_first else build.le)(*((y[0], x[0]) if least else (x[0], y[0])))
        earlier, later = (build.op("is_nan", side[0]) for side in (x, y))
        decides = later if nan_wins else earlier
        by_nan = build.and_(decides, build.ne(earlier, later)) if keeps_first_nan else decides
        return build.or_(beats, by_nan)

    def combine(x: Values, y: Values) -> Values:
        return [build.select(prefers_later(x, y), new, old) for old, new in zip(x, y, strict=True)]

    worst = (_highest if least else _lowest)(types[0]) if nan_wins else build.const(types[0], math.nan)
    identity = (worst, *(build.const(type_, 0) for type_ in types[1:]))
    name = f"{'arg' * bool(types[1:])}{'min' if least else 'max'} {'with' if nan_wins else 'without'} NaN"
    is_neutral = keeps_first if nan_wins else keeps_first_nan
    return Operator(name, combine, identity, not types[1:], is_neutral, prefers_later if types[1:] else None)


def saturating_sum(type_: Type) -> Operator:
    """Of an unsigned type."""

    def combine(x: Values, y: Values) -> Values:
        return [add(build.minimum(x[0], sub(_highest(type_), y[0])), y[0])]

    return Operator("saturating sum", combine, _constants(type_, 0))


def overwrite(type_: Type) -> Operator:
    return Operator("overwrite", lambda x, y: y, _constants(type_, 0), is_commutative=False, is_neutral=False)


def products(type_: Type, size: int) -> list[Operator]:
    """Those that mix this many numbers of one type."""

    def complex_product(x: Values, y: Values) -> Values:
        return [sub(mul(x[0], y[0]), mul(x[1], y[1])), add(mul(x[0], y[1]), mul(x[1], y[0]))]

    def composition(x: Values, y: Values) -> Values:
        return [mul(x[0], y[0]), add(mul(x[1], y[0]), y[1])]

    def matrix_product(x: Values, y: Values) -> Values:
        return [add(mul(x[row], y[column]), mul(x[row + 1], y[column + 2])) for row in (0, 2) for column in (0, 1)]

    unit, unit_matrix = _constants(type_, 1, 0), _constants(type_, 1, 0, 0, 1)
    known = [
        Operator("complex product", complex_product, unit),
        Operator("affine composition", composition, unit, is_commutative=False),
        Operator("matrix product", matrix_product, unit_matrix, is_commutative=False),
        Operator("matrix product", lambda x, y: matrix_product(y, x), unit_matrix, is_commutative=False),
    ]
    return [operator for operator in known if len(operator.identity) == size and not type_.is_bool]


def searches(types: Sequence[Type], keys: int) -> Iterator[Operator]:
    """argmin, argmax and their kin. The first values are keys, and each breaks the ties of those before."""
    for *wants_least, ties_keep_first in product((True, False), repeat=keys + 1):
        yield _search(types, wants_least, ties_keep_first)


def _search(types: Sequence[Type], wants_least: Sequence[bool], ties_keep_first: bool) -> Operator:
    def prefers_later(x: Values, y: Values) -> Expr:
        *leading, last = [(b, a) if least else (a, b) for a, b, least in zip(x, y, wants_least, strict=False)]
        return reduce(
            lambda rest, pair: build.or_(build.lt(*pair), build.and_(build.eq(*pair), rest)),
            reversed(leading),
            (build.lt if ties_keep_first else build.le)(*last),
        )

    def combine(x: Values, y: Values) -> Values:
        return [build.select(prefers_later(x, y), new, old) for old, new in zip(x, y, strict=True)]

    worst = [(_highest if least else _lowest)(type_) for type_, least in zip(types, wants_least, strict=False)]
    identity = (*worst, *(build.const(type_, 0) for type_ in types[len(worst) :]))
    has_no_ties = len(types) == len(wants_least)
    name = "argmin" if wants_least[0] else "argmax"
    return Operator(name, combine, identity, has_no_ties, ties_keep_first or has_no_ties, prefers_later)
