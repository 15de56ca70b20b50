"""Truths of integer division that z3 doesn't find for itself, stated for the terms of one claim."""

from __future__ import annotations

from typing import cast

from ..ir import build
from ..ir.nodes import Const, Expr, Node, Op
from ..ir.traversal import children, fold
from .claims import Claim


def divisibility_lemmas(claim: Claim) -> list[Expr]:
    """Where the guard makes one divisor a multiple of another, dividing by it takes two steps."""
    divisions = [node for node in claim.nodes if isinstance(node, Op) and node.op in ("div", "mod")]
    lemmas = []
    for remainder in divisions:
        multiple, factor = remainder.args
        if remainder.op != "mod" or (divides := build.eq(remainder, 0)) not in claim.conditions:
            continue
        ratio = build.div(multiple, factor)
        positive = build.all_of([divides, build.gt(multiple, 0), build.gt(factor, 0)])
        for dividend in dict.fromkeys(each.args[0] for each in divisions if each.args[1] is multiple):
            partial, rest = build.div(dividend, factor), build.mod(dividend, multiple)
            same_quotient = build.eq(build.div(dividend, multiple), build.div(partial, ratio))
            same_digit = build.eq(build.div(rest, factor), build.mod(partial, ratio))
            same_remainder = build.eq(build.mod(rest, factor), build.mod(dividend, factor))
            if (
                isinstance(dividend, Op)
                and dividend.op == "mul"
                and dividend.type.is_index
                and factor in dividend.args
            ):
                lemmas.append(_implies(positive, build.eq(partial, dividend.args[dividend.args[0] is factor])))
            lemmas.append(_implies(positive, build.and_(same_quotient, same_digit)))
            lemmas.append(_implies(build.and_(divides, build.ne(multiple, 0)), same_remainder))
    return lemmas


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
