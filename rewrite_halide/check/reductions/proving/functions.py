"""Truths of powers, of products and of the elementary functions that z3 lacks, stated for the terms of one question."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import combinations_with_replacement, islice, permutations
from math import comb, factorial

from ....ir.build import all_of
from ....ir.nodes import Const, Expr, Op, Reduce, Variable
from ....ir.traversal import walk
from .terms import (
    INTEGER,
    ONE,
    REAL,
    ZERO,
    add,
    between,
    combined,
    converted,
    eq,
    implies,
    is_op,
    le,
    lt,
    mul,
    not_,
    number,
    op,
    polynomial,
    select,
    sub,
    tidy,
    unbound,
    written,
)

_RISING = ("exp", "log", "sqrt", "atan", "sinh", "tanh", "asinh")
_ROUNDINGS = ("floor", "ceil", "trunc", "round")
_MOST_PAIRS = 60
_ZERO, _ONE = number(0, REAL), number(1, REAL)


def facts_of_functions(statements: Iterable[Expr]) -> Iterator[Expr]:
    uses: dict[str, list[Op]] = defaultdict(list)
    for node in walk(*statements, below=unbound):
        if isinstance(node, Op) and node.type is REAL:
            uses[node.op].append(node)
    for name in _RISING:
        for a, b in islice(permutations(uses[name], 2), 2 * _MOST_PAIRS):
            yield implies(op("and", _in_domain(a), lt(a.args[0], b.args[0])), lt(a, b))
    for name in _ROUNDINGS:
        for a, b in islice(permutations(uses[name], 2), 2 * _MOST_PAIRS):
            yield implies(le(a.args[0], b.args[0]), le(a, b))
    for power in uses["exp"]:
        yield from _exponential(power)
        if uses["log"]:
            yield eq(op("log", power), power.args[0])
    for logarithm in uses["log"] if uses["exp"] else ():
        yield implies(_in_domain(logarithm), eq(op("exp", logarithm), logarithm.args[0]))
    for logarithm in uses["log"]:
        if is_op(product := logarithm.args[0], "mul"):
            parts = add(*(op("log", each) for each in product.args))
            yield implies(all_of(lt(_ZERO, each) for each in product.args), eq(logarithm, parts))
    for name, combine in (("log", add), ("sqrt", mul)):
        for a, b in combinations_with_replacement(uses[name], 2):
            if (whole := tidy(op(name, mul(a.args[0], b.args[0])))) in uses[name]:
                yield implies(op("and", _in_domain(a), _in_domain(b)), eq(whole, combine(a, b)))
    for power in uses["pow"]:
        base, exponent = power.args
        yield implies(eq(exponent, _ZERO), eq(power, _ONE))
        if (lower := tidy(op("pow", base, sub(exponent, _ONE)))) in uses["pow"]:
            yield implies(op("or", le(_ONE, exponent), not_(eq(base, _ZERO))), eq(power, mul(base, lower)))


def _in_domain(use: Op) -> Expr:
    return all_of([(lt if use.op == "log" else le)(_ZERO, use.args[0])] * (use.op in ("log", "sqrt")))


def _exponential(power: Op) -> Iterator[Expr]:
    """It is the product of the exponentials of its terms."""
    rising: list[Expr] = []
    falling: list[Expr] = [power]
    for atoms, coefficient in polynomial(power.args[0]).items():
        count = int(abs(coefficient)) if coefficient.denominator == 1 and abs(coefficient) <= 4 else 1
        factor = op("exp", written({atoms: Fraction(abs(coefficient), count)}, REAL))
        (rising if coefficient > 0 else falling).extend([factor] * count)
    if rising != falling:
        yield eq(combined("mul", rising, REAL), combined("mul", falling, REAL))


def closed_form(total: Reduce) -> Iterator[Expr]:
    """A sum of powers of its variable telescopes: each is a difference of one polynomial, of the next degree."""
    if total.op != "add" or total.type not in (INTEGER, REAL):
        return
    atoms = next(iter(polynomial(total.body)))
    if (
        combined("mul", [converted(Variable(INTEGER, total.name), total.type)] * len(atoms), total.type)
        is not total.body
    ):
        return
    degree, scale = len(atoms), factorial(len(atoms) + 1)
    owed, ends = [Fraction(0)] * degree + [Fraction(scale)], []
    for power in range(degree + 1, 0, -1):  # (x + 1) ** power - x ** power pays the highest power still owed
        share = owed[power - 1] / power
        owed = [owed[lower] - share * comb(power, lower) for lower in range(power - 1)]
        high, low = (combined("mul", [end] * power, INTEGER) for end in (add(total.min, total.extent), total.min))
        assert share.denominator == 1
        ends.append(mul(number(share), sub(high, low)))
    whole = converted(combined("add", ends, INTEGER), total.type)
    yield implies(le(ZERO, total.extent), eq(mul(number(scale, total.type), total), whole))


def facts_of_quotients(statements: Iterable[Expr]) -> Iterator[Expr]:
    """A small step in a dividend changes the quotient only where it passes a multiple."""
    steps: dict[tuple[Expr, Expr], list[Expr]] = defaultdict(list)
    for node in walk(*statements, below=unbound):
        if is_op(node, "div") and node.type is INTEGER and isinstance(node.args[1], Const):
            step = number(polynomial(node.args[0]).get((), 0))
            steps[tidy(sub(node.args[0], step)), node.args[1]].append(step)
    for (base, divisor), some in steps.items():
        for step in some if some[1:] else ():
            passes = select(le(divisor, add(op("mod", base, divisor), step)), ONE, ZERO)
            is_small = op("and", le(ZERO, step), lt(step, divisor))
            yield implies(is_small, eq(op("div", add(base, step), divisor), add(op("div", base, divisor), passes)))


def facts_of_products(statements: Iterable[Expr]) -> Iterator[Expr]:
    """The multiples of an integer lie that far apart."""
    multipliers: dict[Expr, dict[Expr, None]] = defaultdict(dict)
    for node in walk(*statements, below=unbound):
        if (
            is_op(node, "mul", "div", "mod")
            and node.type is INTEGER
            and not any(isinstance(a, Const) for a in node.args[node.op != "mul" :])
        ):
            first, second = node.args
            if node.op == "mul":
                multipliers[first][second] = multipliers[second][first] = None
            else:
                quotient = op("div", first, second)
                multipliers[second][quotient] = None
                rest = sub(first, mul(second, quotient))
                yield implies(
                    lt(ZERO, second), op("and", between(ZERO, rest, second), eq(rest, op("mod", first, second)))
                )
    pairs = ((unit, *pair) for unit, counts in multipliers.items() for pair in permutations([ZERO, *counts], 2))
    for unit, fewer, more in islice(pairs, _MOST_PAIRS):
        yield implies(op("and", le(ZERO, unit), lt(fewer, more)), le(add(mul(unit, fewer), unit), mul(unit, more)))
        yield implies(eq(fewer, more), eq(mul(unit, fewer), mul(unit, more)))
