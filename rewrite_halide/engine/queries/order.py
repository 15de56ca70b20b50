"""Asks `order.egg` which expressions no pixel changes, and which are linear in a pixel's coordinates."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from enum import IntEnum
from functools import reduce
from typing import NamedTuple, cast

from ...extract import extract_tree
from ...ir import build
from ...ir.nodes import Call, Expr, Load, Node, Op, Shuffle, Variable
from ...ir.traversal import inline_lets, replace, walk
from ...ir.types import F64, I32, I64
from ..egglog import Snapshot
from ..encoding import Context, Exported, Terms, decode
from .choosing import chosen, exported_costs
from .engine import Engine

# For a variable, the loop that binds it, and for a load, the innermost loop that it may not leave. 0 is none.
Depth = Callable[[Variable | Load | Call], int]

_RING = ("add", "sub", "mul")
_MONOMIALS = _ONE, _X, _Y = 0, 16, 17
_EXPANDING = ("terms", "folding", "linear", "order")


class Order(IntEnum):
    CONSTANT = 0
    LINEAR = 1
    NON_LINEAR = 2


class Plane(NamedTuple):
    """`at_origin + per_x*x + per_y*y`, in int64 or float64 terms that no pixel changes."""

    at_origin: Expr
    per_x: Expr
    per_y: Expr


class Orders(NamedTuple):
    """Of some expressions and their parts."""

    constant: frozenset[Node]
    planes: dict[Node, Plane]  # of the linear ones

    def of(self, expr: Expr) -> Order:
        plain = inline_lets(expr)
        return Order.CONSTANT if plain in self.constant else Order.LINEAR if plain in self.planes else Order.NON_LINEAR


def find_orders(
    engine: Engine, exprs: Iterable[Expr], pixel: tuple[Variable, Variable], unsteady: Collection[Node] = ()
) -> Orders:
    """`unsteady` has the other variables that change, and the loads that must stay in the pixels' loops."""
    terms = Terms()
    context = _pose(terms, map(inline_lets, exprs), lambda leaf: 2 if leaf in unsteady else int(leaf in pixel))
    numbers = [context.add(coordinate) for coordinate in pixel]
    for number, monomial in zip(numbers, (_X, _Y), strict=True):
        terms.mark("pixel", number, monomial)
    for node, number in context.numbers.items():
        if not (isinstance(node, Op) and node.op in _RING) and node not in pixel:
            terms.mark("factor", number)
    if engine.book.fast_math:
        terms.mark("reals", numbers[0], context.number)
        terms.operations |= {(operator, F64, F64) for operator in _RING}
    terms.operations |= {(operator, I64, I64) for operator in _RING}
    with engine.run(terms) as run:
        # The expressions are first expanded as they were written, since the rules fold constants in float32.
        run.settle("variation", "order-steps")
        run.step("seeds")
        run.analyse(_EXPANDING)
        run.rewrite()
        run.settle("variation")
        run.step("late-seeds")
        run.analyse(_EXPANDING)
        found = _read(engine, run.snapshot(), context)
    if ledger := engine.ledger:
        for node in cast("frozenset[Expr]", found.constant):
            at_origin = replace(node, dict.fromkeys(pixel, build.i32(0)))
            ledger.equal(engine.book, "a constant order", node, at_origin, given=[at_origin])
        for node, (origin, *slopes) in cast("dict[Expr, Plane]", found.planes).items():
            steps = (build.mul(slope, build.cast(origin.type, each)) for slope, each in zip(slopes, pixel, strict=True))
            ledger.equal(engine.book, "a plane", build.cast(origin.type, node), reduce(build.add, steps, origin))
    return found


def _pose(terms: Terms, exprs: Iterable[Expr], depth: Depth) -> Context:
    context = terms.context()
    terms.operations.add(("cast", I64, I32))  # the analysis widens coefficients
    for expr in exprs:
        context.add(expr)
    for node, number in context.numbers.items():
        if isinstance(node, Variable | Load | Call):
            terms.mark("varies" if isinstance(node, Variable) else "reads", number, depth(node))
        elif isinstance(node, Shuffle) or (isinstance(node, Op) and node.op == "strict_float"):
            leaves = (part for part in walk(node) if isinstance(part, Variable | Load | Call))
            terms.mark("varies", number, max(map(depth, leaves), default=0))
    return context


def _read(engine: Engine, snapshot: Snapshot, context: Context) -> Orders:
    exported = Exported(snapshot, context.terms, exported_costs(engine.policy, engine.costs))
    orders, series, depths = (dict(snapshot.rows(table)) for table in ("order", "plane", "varies-at"))
    monomials = {row[-1]: row[:-1] for row in snapshot.rows("Monomial")}
    # A coefficient is widened so that it fits, but its int32 parts are not. Its class may also hold terms like x - x.
    safe = exported.without_overflow(variables_are_exact=False, types=("i32",))
    steady = {eclass: nodes for eclass, nodes in safe.items() if not depths.get(eclass)}
    choice = extract_tree(steady)
    constant, coefficients = set(), {}
    for node, number in context.numbers.items():
        eclass = exported.class_of[number]
        if orders.get(eclass) == Order.CONSTANT:
            constant.add(node)
        elif orders.get(eclass) == Order.LINEAR:
            found, rest = {}, series[eclass]
            while rest in monomials:
                monomial, found[monomial], rest = monomials[rest]
            if all(coefficient in choice for coefficient in found.values()):
                coefficients[node] = found
    roots = list({eclass for found in coefficients.values() for eclass in found.values()})
    choice = choice if engine.policy.is_usual else chosen(engine.policy, exported, steady, roots, choice)
    term_of = dict(zip(roots, cast(list[Expr], decode(choice, roots, context.terms)), strict=True))

    def plane(found: dict[int, int]) -> Plane:
        zero = build.const(term_of[found[max(found)]].type, 0)
        return Plane(*(term_of[found[monomial]] if monomial in found else zero for monomial in _MONOMIALS))

    return Orders(frozenset(constant), {node: plane(found) for node, found in coefficients.items()})
