"""Decides a condition that holds reductions. Each way ends in a question for the scalar engine."""

from __future__ import annotations

from itertools import combinations

from ...ir import build
from ...ir.nodes import Expr, Load, Op, Reduce, Variable
from ...ir.traversal import replace, substitute, walk
from .settling import DEFINITION, Place, Settler, swapped
from .terms import Atoms, body_at, in_range, names_in, outermost, renamed, unrolled, unused, written_out

_MOST_COMPARED = 12  # reductions, each with each
_MOST_UNROLLED = 64


def decide(settler: Settler, condition: Expr, assumption: Expr) -> bool | None:
    place, verdicts = Place(assumption), list[bool]()

    def is_decided(goal: Expr) -> bool:
        verdicts.extend(each for each in settler.decided([goal], assumption) if each is not None)
        return bool(verdicts)

    if is_decided(condition):
        return verdicts[0]
    goal = settler.settled(condition, assumption, is_decided)
    if not verdicts and (joined := _identified(settler, goal, assumption)) is not goal:
        is_decided(goal := settler.moved(goal, joined, place, how="the equality of two bodies over one range"))
    if not verdicts and (plain := unrolled(goal, _MOST_UNROLLED)) is not goal and is_decided(plain):
        settler.moved(goal, plain, place, how=DEFINITION)
    if not verdicts and (verdict := _by_induction(settler, goal, assumption)) is not None:
        settler.moved(goal, build.const(goal.type, verdict), place, how="induction on the extent")
        return verdict
    return verdicts[0] if verdicts else None


def _identified(settler: Settler, expr: Expr, assumption: Expr) -> Expr:
    """With one spelling for the reductions that take equal values in the same order."""
    gone: set[Reduce] = set()
    for first, second in combinations(Atoms([assumption, expr]).distinct[:_MOST_COMPARED], 2):
        if gone.isdisjoint((first, second)) and _are_alike(settler, first, second, assumption):
            expr = swapped(expr, second, first)
            gone.add(second)
    return expr


def _are_alike(settler: Settler, first: Reduce, second: Reduce, assumption: Expr) -> bool:
    kinds = {(r.op, r.type, frozenset(n.name for n in walk(r) if type(n) is Load)) for r in (first, second)}
    ends = [build.eq(first.min, second.min), build.eq(first.extent, second.extent)]
    if len(kinds) > 1 or settler.decided(ends, assumption) != [True, True]:
        return False
    name = unused("r", names_in(first, second, assumption))
    first, second = renamed(first, name), renamed(second, name)
    assumption = build.all_of([assumption, in_range(first)])
    goal = _identified(settler, build.eq(first.body, second.body), assumption)
    if not first.type.is_float:
        return settler.decided([goal], assumption) == [True]
    assert isinstance(goal, Op)
    left, right, assumed = Atoms([*goal.args, assumption]).hidden()  # `==` can't tell the zeros apart
    return settler.scalar.equal_all([(left, right)], assumed)[0]


def _by_induction(settler: Settler, goal: Expr, assumption: Expr) -> bool | None:
    """Of an inequality whose reductions have one extent. It holds after their first step, and each step keeps it."""
    reductions = outermost(goal)
    extents = {each.extent for each in reductions}
    if type(goal) is not Op or goal.op not in ("lt", "le", "gt", "ge") or len(extents) != 1 or goal.type.is_vector:
        return None
    (extent,), taken = extents, names_in(goal, assumption)
    steps = build.variable(unused("steps", taken))
    totals = {each: Variable(each.type, unused(f"total{n}_", taken)) for n, each in enumerate(reductions)}

    def after(count: Expr, values: dict[Reduce, Expr]) -> Expr:
        """The goal for so many steps, which its own uses of the extent then stand for."""
        plain = replace(goal, totals)
        plain = substitute(plain, {extent.name: count}) if type(extent) is Variable else plain
        return replace(plain, {totals[each]: values[each] for each in reductions})

    empty = after(extent, {each: written_out(each, 0) for each in reductions})
    first = after(build.i32(1), {each: written_out(each, 1) for each in reductions})
    following = {each: build.op(each.op, totals[each], body_at(each, steps)) for each in reductions}
    for truth in (True, False):
        so_far = after(steps, dict(totals)) if truth else build.not_(after(steps, dict(totals)))
        cases = (
            (first, [build.ge(extent, 1)]),
            (after(build.add(steps, 1), following), [build.ge(steps, 1), build.lt(steps, extent), so_far]),
            (empty, [build.le(extent, 0)]),
        )
        implied = (
            build.or_(build.not_(build.all_of(given)), claim if truth else build.not_(claim)) for claim, given in cases
        )
        if all(settler.decided([each], assumption) == [True] for each in implied):
            return truth
    return None
