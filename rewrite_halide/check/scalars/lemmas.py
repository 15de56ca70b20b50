"""Truths of integer division that z3 doesn't find for itself, stated for the terms of one claim."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations
from typing import cast

from ...ir import build
from ...ir.nodes import TRUE, Const, Expr, Node, Op
from ...ir.traversal import children, fold
from .claims import Claim


def division_lemmas(claim: Claim) -> list[Expr]:
    divisions = [node for node in claim.nodes if isinstance(node, Op) and node.op in ("div", "mod")]
    dividends: dict[Expr, list[Expr]] = {}  # by divisor
    for dividend, divisor in dict.fromkeys(each.args for each in divisions):
        dividends.setdefault(divisor, []).append(dividend)
    lemmas: list[Expr] = []
    for remainder in divisions:
        if remainder.op == "mod" and (divides := build.eq(remainder, 0)) in claim.conditions:
            multiple, factor = remainder.args
            for dividend in dividends.get(multiple, ()):
                lemmas += _in_two_steps(dividend, multiple, factor, build.div(multiple, factor), divides)
    for divisor, divided in dividends.items():
        if divisor.type.is_index and not isinstance(divisor, Const):
            lemmas += (lemma for pair in combinations(divided, 2) for lemma in _spacing(*pair, divisor))
            if factors := _factors(divisor):
                lemmas += (lemma for each in divided for lemma in _in_two_steps(each, divisor, *factors[0], TRUE))
    return lemmas


def _factors(expr: Expr) -> list[tuple[Expr, Expr]]:
    """The operands of a product that doesn't wrap, in both orders."""
    if isinstance(expr, Op) and expr.op == "mul" and expr.type.is_index:
        return [(expr.args[0], expr.args[1]), (expr.args[1], expr.args[0])]
    return []


def _in_two_steps(dividend: Expr, multiple: Expr, factor: Expr, ratio: Expr, divides: Expr) -> Iterator[Expr]:
    """Dividing by `multiple` is dividing by `factor` and then by `ratio`."""
    partial, rest = build.div(dividend, factor), build.mod(dividend, multiple)
    facts = [
        build.eq(build.div(dividend, multiple), build.div(partial, ratio)),
        build.eq(build.div(rest, factor), build.mod(partial, ratio)),
        *(build.eq(partial, other) for one, other in _factors(dividend) if one is factor),
    ]
    yield _implies(build.all_of([divides, build.gt(multiple, 0), build.gt(factor, 0)]), build.all_of(facts))
    same_remainder = build.eq(build.mod(rest, factor), build.mod(dividend, factor))
    yield _implies(build.and_(divides, build.ne(multiple, 0)), same_remainder)


def _spacing(first: Expr, second: Expr, divisor: Expr) -> Iterator[Expr]:
    """Multiples of a divisor lie that far apart, and so do their sums and differences."""
    quotients = build.div(first, divisor), build.div(second, divisor)
    for combine in (build.add, build.sub):
        count, total = combine(*quotients), combine(*(build.mul(divisor, each) for each in quotients))
        facts = [
            _implies(compare(count, step), compare(total, build.mul(divisor, step)))
            for step in (-1, 0, 1)
            for compare in (build.le, build.ge)
        ]
        yield _implies(build.gt(divisor, 0), build.all_of(facts))


def _implies(condition: Expr, consequence: Expr) -> Expr:
    return build.or_(build.not_(condition), consequence)


def remainder_lemmas(claim: Claim) -> list[Expr]:
    """On unbounded integers, a remainder ignores multiples of its divisor."""
    remainders = [node for node in claim.nodes if isinstance(node, Op) and node.op == "mod" and node.type.is_index]
    lemmas = []
    for remainder in remainders:
        dividend, divisor = remainder.args
        if not isinstance(divisor, Const) and children(dividend):
            same = build.eq(remainder, build.mod(_congruent(dividend, divisor, set(remainders)), divisor))
            lemmas.append(build.or_(build.eq(divisor, 0), same))
    return lemmas


def _congruent(expr: Expr, divisor: Expr, remainders: set[Op]) -> Expr:
    """Something plainer that differs from `expr` by a multiple of a divisor that isn't zero."""

    def reduce(node: Node, args: list[Expr]) -> Expr:
        part = cast(Expr, node)
        if part is divisor or part.type != divisor.type:
            return build.const(part.type, 0) if part is divisor else part
        if isinstance(part, Op) and part.op in ("add", "sub", "mul"):
            return build.op(part.op, *args)
        if isinstance(part, Op) and part.op == "mod":
            rest = build.sub(args[0], build.mul(args[1], build.div(*part.args)))
            return args[0] if part.args[1] is divisor else build.select(build.eq(part.args[1], 0), 0, rest)
        return remainder if (remainder := build.mod(part, divisor)) in remainders else part

    return fold(expr, reduce)
