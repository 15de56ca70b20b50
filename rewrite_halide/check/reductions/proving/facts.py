"""True statements, without quantifiers, about the reductions in a question.

A minimum is attained at some point, its witness, and is at most the body at every other. The points that are tried are
those at which the body applies a function where the question already does.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import cast

from ....ir.build import all_of
from ....ir.nodes import TRUE, Call, Expr, Node, Op, Reduce
from ....ir.traversal import substitute, walk
from .functions import closed_form, facts_of_functions, facts_of_products, facts_of_quotients
from .goals import Ranges
from .terms import (
    INTEGER,
    ONE,
    ZERO,
    add,
    between,
    body_at,
    converted,
    covers,
    eq,
    identity,
    implies,
    is_call,
    is_extreme,
    is_number,
    is_op,
    last_of,
    le,
    lt,
    mul,
    number,
    op,
    peeled,
    roots,
    same,
    sub,
    tidy,
    unbound,
    undivided,
)

_MOST_FACTS = 400


class Facts:
    """The statements of a question, and more of what is true of them after each call of `grow`."""

    def __init__(self, statements: Iterable[Expr], ranges: Ranges, fresh: Callable[[], Expr]) -> None:
        self._facts: dict[Expr, None] = {}
        self._ranges, self._fresh = {name: ends for name, *ends in ranges}, fresh
        self._seen: set[tuple[Node, bool]] = set()
        self._binders: dict[Reduce, set[Expr]] = {}  # those that say something of every point, with the points tried
        self._folds: list[Reduce] = []  # the sums, the products and all of floats that have yet to be opened
        self._calls: list[Call] = []
        self._witnesses: list[Expr] = []
        for statement in statements:
            self._add(statement)

    def grow(self, is_wide: bool) -> list[Expr]:
        folds, self._folds = (self._folds, []) if is_wide else ([], self._folds)
        for fold in folds:
            self._open(fold)
        calls, witnesses, done = list(self._calls), list(self._witnesses), 0
        while done < len(self._binders) and len(self._facts) < _MOST_FACTS:
            binder = list(self._binders)[done]
            points = list(_matching_points(binder, calls))
            if is_wide or not points:
                points += [binder.min, last_of(binder), *_turning_points(binder), *witnesses]
            for point in dict.fromkeys(points):
                self._try(binder, point)
            done += 1
        for fact in [
            *facts_of_functions(self._facts),
            *facts_of_quotients(self._facts),
            *(facts_of_products(self._facts) if is_wide else ()),
        ]:
            self._add(fact)
        return list(self._facts)

    def with_bounds(self) -> list[Expr]:
        """With the bounds of each sum and product, and of those in their bodies."""
        while self._folds and len(self._facts) < _MOST_FACTS:
            self._bound(self._folds.pop())
        return self.grow(is_wide=False)

    def _add(self, fact: Expr, *owners: Reduce) -> None:
        """The `owners` are the reductions that it is a fact about."""
        if (fact := tidy(fact)) is not TRUE:
            self._facts[fact] = None
            self._notice(fact, True, owners)

    def _notice(self, node: Node, is_asserted: bool, owners: tuple[Reduce, ...]) -> None:
        """`is_asserted` says whether it helps the solver if a condition is true. A number counts as both."""
        if node in owners or (node, is_asserted) in self._seen:
            return
        self._seen.add((node, is_asserted))
        for child in unbound(node):
            senses = (
                [is_asserted]
                if is_op(node, "and", "or")
                else [not is_asserted]
                if is_op(node, "not")
                else [True, False]
            )
            for sense in senses:
                self._notice(child, sense, owners)
        if isinstance(node, Reduce):
            self._define(node, is_asserted)
        elif is_call(node) and is_asserted:
            self._calls.append(node)
            if ends := self._ranges.get(node.name):
                self._facts[tidy(between(ends[0], node, ends[1]))] = None

    def _define(self, binder: Reduce, is_asserted: bool) -> None:
        if binder.type.is_bool and is_asserted:
            point = self._witness()
            self._add(implies(binder, op("and", covers(binder, point), body_at(binder, point))), binder)
        elif binder.type.is_bool:
            self._binders[binder] = set()
        elif is_asserted and is_extreme(binder):
            self._binders[binder] = set()
            self._somewhere(binder, lambda value: eq(binder, value))
        elif is_asserted:
            self._add(implies(le(binder.extent, ZERO), same(binder, identity(binder.op, binder.type))))
            self._folds.append(binder)
            for fact in closed_form(binder):
                self._add(fact)

    def _witness(self) -> Expr:
        self._witnesses.append(self._fresh())
        return self._witnesses[-1]

    def _somewhere(self, binder: Reduce, holds: Callable[[Expr], Expr]) -> None:
        point = self._witness()
        self._add(implies(lt(ZERO, binder.extent), op("and", covers(binder, point), holds(body_at(binder, point)))))

    def _open(self, fold: Reduce) -> None:
        self._add(implies(lt(ZERO, fold.extent), same(fold, peeled(fold))))
        self._bound(fold)

    def _bound(self, fold: Reduce) -> None:
        if not is_number(fold):
            return
        zero, count = number(0, fold.type), converted(fold.extent, fold.type)
        if fold.op == "add":  # some term is at least the mean, and some at most
            self._somewhere(fold, lambda value: le(fold, mul(count, value)))
            self._somewhere(fold, lambda value: le(mul(count, value), fold))
        else:  # the least factor settles the sign, and a zero product has a zero factor
            self._somewhere(
                fold, lambda value: all_of(implies(test(zero, value), test(zero, fold)) for test in (lt, le))
            )
            self._somewhere(fold, lambda value: implies(eq(fold, zero), eq(value, zero)))
            self._binders[fold] = set()

    def _try(self, binder: Reduce, point: Expr) -> None:
        if point in self._binders[binder]:
            return
        self._binders[binder].add(point)
        value = body_at(binder, point)
        if binder.op == "or":
            self._add(implies(op("and", covers(binder, point), value), binder), binder)
        elif binder.op == "mul":
            zero = number(0, binder.type)
            self._add(implies(op("and", covers(binder, point), eq(value, zero)), eq(binder, zero)))
        else:
            self._add(implies(covers(binder, point), le(binder, value) if binder.op == "min" else le(value, binder)))


def _at_first_steps(binder: Reduce, wanted: Callable[[Node], bool]) -> Iterator[Expr]:
    """Some parts of the body, with each inner variable at its min."""
    pending: list[tuple[Expr, dict[str, Expr]]] = [(binder.body, {})]
    for body, starts in pending:
        for node in walk(body, below=unbound):
            if wanted(node):
                yield substitute(cast(Expr, node), starts)
            if isinstance(node, Reduce) and node.name != binder.name:
                pending.append((node.body, {**starts, node.name: substitute(node.min, starts)}))


def _matching_points(binder: Reduce, calls: list[Call]) -> Iterator[Expr]:
    for pattern in cast(Iterator[Call], _at_first_steps(binder, is_call)):
        for call in (each for each in calls if each.name == pattern.name):
            differences = [tidy(sub(*pair)) for pair in zip(pattern.args, call.args, strict=True)]
            yield from (root for each in differences for root in roots(binder.name, each))
            yield from undivided(binder.name, differences)


def _turning_points(binder: Reduce) -> Iterator[Expr]:
    """Those on both sides of where a comparison in the body changes."""
    tests = _at_first_steps(binder, lambda node: is_op(node, "le", "eq", "min", "max", "abs", "absd"))
    for test in cast(Iterator[Op], tests):
        if test.args[0].type is INTEGER:
            for root in roots(binder.name, tidy(sub(*test.args) if test.args[1:] else test.args[0])):
                yield from (root, tidy(add(root, ONE)))
