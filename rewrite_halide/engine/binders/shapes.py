"""A term as a function of the fewest coordinates. `a[x + r] * b[x + r + d]` is one of `x + r` and `d`.

Terms that are shifts of each other have one *shape*, and so can be one Func.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import gcd
from typing import NamedTuple, cast

from ...ir import build
from ...ir.nodes import Expr, Node, Reduce, Variable
from ...ir.traversal import children, transform, walk
from ...ir.types import I32
from .coordinates import ZERO, Linear, linear, tidied, with_binders_named, written
from .scope import Scope


def slot(number: int) -> Variable:
    return build.variable(f"slot.{number}")


@dataclass(frozen=True)
class Use:
    """A term is its shape, with `args` for the slots."""

    term: Expr
    from_zero: Expr  # the term, with each of its reductions starting there
    args: tuple[Expr, ...]
    pivots: tuple[Variable, ...]  # for each, a counter that it has once
    others: tuple[Variable, ...]  # the counters that only move a pivot

    @cached_property
    def shape(self) -> Expr:
        return with_binders_named(self.at(self.from_zero, [slot(n) for n in range(len(self.args))]), "bound.")

    def at(self, equal: Expr, point: Sequence[Expr]) -> Expr:
        """A term that equals this one, moved to where the args have other values."""
        values: dict[Expr, Expr] = dict.fromkeys(self.others, build.i32(0))
        rests = [
            tidied(arg, {**values, pivot: build.i32(0)}) for arg, pivot in zip(self.args, self.pivots, strict=True)
        ]
        for pivot, place, rest in zip(self.pivots, point, rests, strict=True):
            values[pivot] = written(linear(place).plus(linear(rest), -1))
        return tidied(equal, values)

    def offsets_from(self, other: Use) -> list[int] | None:
        """None unless it is the other at a constant distance."""
        if self.shape is not other.shape:
            return None
        gaps = [linear(own).plus(linear(its), -1) for own, its in zip(self.args, other.args, strict=True)]
        return None if any(gap.multiples for gap in gaps) else [gap.constant for gap in gaps]


class _Group(NamedTuple):
    """Atoms that move every coordinate in proportion."""

    pivot: Variable
    multiples: Mapping[Expr, int]


def use_of(given: Expr, scope: Scope) -> Use:
    term = transform(given, _from_zero) if scope.binders(given) else given
    free = scope.counters(term)
    # An atom such as `x / 2` can move a pivot too, if its counters occur nowhere else.
    forms = _forms(term, scope, ())
    whole = {
        atom
        for form in forms
        if not free.isdisjoint(form.multiples)
        for atom in form.multiples
        if type(atom) is not Variable and (own := scope.counters(atom)) and own <= free
    }
    while True:
        known = _forms(term, scope, whole) if whole else forms
        members = list(
            dict.fromkeys(atom for form in known for atom in form.multiples if atom in free or atom in whole)
        )
        groups = list(_groups(members, known, scope))
        grouped = {atom for group in groups for atom in group.multiples}
        apart = {
            atom
            for atom in whole & grouped
            if all(other is atom or scope.counters(other).isdisjoint(scope.counters(atom)) for other in members)
        }
        if apart == whole:
            break
        whole = apart
    pivots = tuple(group.pivot for group in groups)
    return Use(given, term, tuple(_args(groups, known, scope)), pivots, tuple(free.difference(pivots)))


def _from_zero(node: Node) -> Node:
    if type(node) is not Reduce or node.min is build.i32(0):
        return node
    variable = build.variable(node.name)
    body = tidied(node.body, {variable: build.add(variable, node.min)})
    return build.reduction(node.op, node.name, build.i32(0), node.extent, body)


def _forms(term: Expr, scope: Scope, whole: Collection[Expr]) -> list[Linear]:
    """Of the largest coordinates that use a free counter, and of those inside their atoms."""
    free, forms = scope.counters(term), dict[Node, Linear]()

    def below(node: Node) -> Sequence[Node]:
        if free.isdisjoint(scope.counters(node)):
            return ()
        if cast(Expr, node).type is not I32 or scope.reads(node):
            return children(node)
        form = forms[node] = linear(cast(Expr, node))
        return [part for atom in form.multiples if atom not in whole for part in children(atom)]

    for _ in walk(term, below=below):
        pass
    return list(forms.values())


def _groups(members: Sequence[Expr], forms: Sequence[Linear], scope: Scope) -> Iterator[_Group]:
    by_direction: dict[tuple[int, ...], dict[Expr, int]] = {}
    for atom in members:
        column = [form.multiples.get(atom, 0) for form in forms]
        scale = gcd(*column) * (1 if next(filter(None, column)) > 0 else -1)
        by_direction.setdefault(tuple(n // scale for n in column), {})[atom] = scale
    for scales in by_direction.values():
        unit = gcd(*scales.values())
        variables = [atom for atom in scales if type(atom) is Variable]
        if pivots := [each for each in variables if abs(scales[each]) == unit]:
            pivot = max(pivots, key=lambda each: (each not in scope.ranges, scope.sizes[each]))
            yield _Group(pivot, {atom: scale // scales[pivot] for atom, scale in scales.items()})
        else:
            yield from (_Group(each, {each: 1}) for each in variables)


def _args(groups: Sequence[_Group], forms: list[Linear], scope: Scope) -> Iterator[Expr]:
    """Each takes in the offset of one coordinate, which then has none in the shape."""
    forms, spent = list(forms), set[int]()
    for pivot, multiples in groups:
        first = next((n for n, form in enumerate(forms) if pivot in form.multiples and n not in spent), None)
        offset = ZERO
        if first is not None:
            spent.add(first)
            form, count = forms[first], forms[first].multiples[pivot]
            fixed = Linear({a: n for a, n in form.multiples.items() if not scope.counters(a)}, form.constant)
            offset = ZERO.plus(fixed, count) if abs(count) == 1 else Linear({}, form.constant // count)
            forms = [each.plus(offset, -each.multiples.get(pivot, 0)) for each in forms]
        yield written(Linear(multiples).plus(offset))
