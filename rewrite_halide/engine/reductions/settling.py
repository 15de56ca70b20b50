"""Brings an expression with reductions to a cheap form, by the laws and the scalar engine in turn."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from ...ir import build
from ...ir.nodes import TRUE, Const, Expr, Reduce
from ...ir.traversal import children, fold, with_children
from ..queries import Engine
from ..saturation import Rulebook
from .laws import Cost, LawUse, by_laws
from .terms import Atoms, has_reductions, in_range, names_in, outermost, renamed, unused, value_of, written_out

_TURNS = 4
_MOST_GUARDS = 100  # that one question may put to the prover
DEFINITION = "the meaning of a reduction"


class Move(NamedTuple):
    """A step from one whole term to the next."""

    term: Expr
    laws: Sequence[LawUse] = ()
    how: str = ""  # if neither they nor the scalar engine made it


class Place(NamedTuple):
    """Where a part stands in the whole."""

    assumption: Expr
    whole: Callable[[Expr], Expr] = lambda part: part

    def within(self, around: Callable[[Expr], Expr], known: Expr = TRUE) -> Place:
        return Place(build.all_of([self.assumption, known]), lambda part: self.whole(around(part)))


def swapped(expr: Expr, old: Reduce, new: Expr) -> Expr:
    """Outside the other reductions, in which `old` may mean something else."""
    return fold(expr, with_children, {each: new if each is old else each for each in outermost(expr)})  # type: ignore[arg-type]


class Settler:
    """`scalar` sees each outermost reduction as a variable."""

    def __init__(self, scalar: Engine, laws: Rulebook, cost: Cost, trail: Sequence[Move] = ()) -> None:
        self.scalar, self._laws, self._cost, self.trail = scalar, laws, cost, list(trail)
        # Each turn meets most of the last one's parts again.
        self._verdicts = cache(scalar.prove_all)
        self._simplest = cache(lambda expr, assumed: scalar.simplify_all([expr], assumed, exact_integers=True)[0])
        self._guards: dict[tuple[Expr, Expr], bool] = {}

    def decided(self, conditions: Sequence[Expr], assumption: Expr) -> list[bool | None]:
        *hidden, assumed = Atoms([*conditions, assumption]).hidden()
        return self._verdicts(tuple(hidden), assumed)

    def settled(self, expr: Expr, assumption: Expr, is_done: Callable[[Expr], bool] = lambda _: False) -> Expr:
        place, seen = Place(assumption), {expr}
        for _ in range(_TURNS):
            # The laws go first, so that they meet the reductions as they were written.
            for change in (self._by_laws, self._in_parts, self._simplified):
                before, expr = expr, change(expr, place)
                if expr is not before and is_done(expr):
                    return expr
            if expr in seen or not has_reductions(expr):
                break
            seen.add(expr)
        return expr

    def moved(self, old: Expr, new: Expr, place: Place, laws: Sequence[LawUse] = (), how: str = "") -> Expr:
        if new is not old:
            self.trail.append(Move(place.whole(new), laws, how))
        return new

    def _by_laws(self, expr: Expr, place: Place) -> Expr:
        if not has_reductions(expr):
            return expr

        def holds(guard: Expr) -> bool:
            if type(guard) is Const:
                return guard is TRUE
            if (key := (guard, place.assumption)) not in self._guards and len(self._guards) < _MOST_GUARDS:
                self._guards[key] = self.decided([guard], place.assumption) == [True]
            return self._guards.get(key, False)

        new, uses, report = by_laws(self._laws, expr, holds, self._cost)
        self.scalar.reports.append(report)
        return self.moved(expr, new, place, uses, "" if uses else "renaming a variable")

    def _simplified(self, expr: Expr, place: Place) -> Expr:
        if not children(expr) or type(expr) is Reduce:
            return expr
        hidden, assumed = (atoms := Atoms([expr, place.assumption])).hidden()
        new = atoms.shown(self._simplest(hidden, assumed))
        # One from the assumption costs more than the variable that stood for it.
        return self.moved(expr, new, place) if set(outermost(new)) <= set(outermost(expr)) else expr

    def _in_parts(self, expr: Expr, place: Place) -> Expr:
        for reduction in outermost(expr):

            def around(new: Expr, expr: Expr = expr, old: Reduce = reduction) -> Expr:
                return swapped(expr, old, new)

            expr = around(self._reduction(reduction, place.within(around)))
        return expr

    def _reduction(self, node: Reduce, place: Place) -> Expr:
        if node.name in (taken := names_in(place.assumption, node)):
            new = renamed(node, unused(node.name, taken))
            return self._reduction(new, place) if self.moved(node, new, place, how="renaming a variable") else node
        for index in range(3):
            parts = [node.min, node.extent, node.body]

            def around(new: Expr, node: Reduce = node, parts: list[Expr] = parts, index: int = index) -> Expr:
                return with_children(node, [*parts[:index], new, *parts[index + 1 :]])

            if index == 2 and (known := self._known(node, place.assumption)):
                return self.moved(node, known, place, how=DEFINITION)
            inner = place.within(around, in_range(node) if index == 2 else TRUE)
            part = self._simplified(self._in_parts(self._by_laws(parts[index], inner), inner), inner)
            node = with_children(node, [*parts[:index], part, *parts[index + 1 :]])
        return self.moved(node, value_of(node) or node, place, how=DEFINITION)

    def _known(self, node: Reduce, assumption: Expr) -> Expr | None:
        """A reduction that has a constant value or at most one step, with none."""
        if type(node.extent) is Const:
            return value_of(node) or (written_out(node, int(node.extent.value)) if node.extent.value <= 1 else None)
        verdicts = self.decided([build.le(node.extent, 0), build.eq(node.extent, 1)], assumption)
        return written_out(node, verdicts.index(True)) if True in verdicts else None
