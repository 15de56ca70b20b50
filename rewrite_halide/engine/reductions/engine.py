"""The engine that answers a user's questions. It takes reductions, which no lowered program has."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir import build
from ...ir.nodes import TRUE, Expr
from ...ir.traversal import inline_lets
from ...rules.language import Stage
from ..queries import Engine
from .laws import Cost, cost_of, size, tangle
from .proofs import decide
from .settling import DEFINITION, Move, Place, Settler
from .terms import has_reductions, unrolled

_MOST_UNROLLED = 16


class LawEngine(Engine):
    def prove_all(self, conditions: Sequence[Expr], assume: Expr = TRUE) -> list[bool | None]:
        plain = [each for each in conditions if not has_reductions(each, assume)]
        found = dict(zip(plain, super().prove_all(plain, assume) if plain else (), strict=True))
        return [found[each] if each in found else self.proof(each, assume)[0] for each in conditions]

    def simplify_all(self, exprs: Sequence[Expr], assume: Expr = TRUE, *, exact_integers: bool = False) -> list[Expr]:
        plain = [each for each in exprs if not has_reductions(each, assume)]
        answers = super().simplify_all(plain, assume, exact_integers=exact_integers) if plain else ()
        found = dict(zip(plain, answers, strict=True))
        assert exact_integers or found.keys() >= set(exprs), "the laws take int32 and int64 for integers"
        return [found.get(each) or self.simplification(each, assume)[0] for each in exprs]

    def equal_all(self, pairs: Sequence[tuple[Expr, Expr]], assume: Expr = TRUE) -> list[bool]:
        if not has_reductions(assume, *(side for pair in pairs for side in pair)):
            return super().equal_all(pairs, assume)
        return [self.simplification(a, assume)[0] is self.simplification(b, assume)[0] for a, b in pairs]

    def proof(self, condition: Expr, assume: Expr) -> tuple[bool | None, Sequence[Move]]:
        """The verdict, and the terms that lead to one which the scalar engine decides."""
        condition, settler = inline_lets(condition), self._settler(condition, assume, tangle)
        return decide(settler, condition, self._settled_assumption(assume, tangle)), settler.trail

    def simplification(self, expr: Expr, assume: Expr) -> tuple[Expr, Sequence[Move]]:
        """The smallest form of three: as it is, once it has been taken apart, and once it has been written out."""
        expr, assumed = inline_lets(expr), self._settled_assumption(assume, size)
        direct, apart = self._settler(expr, assume, size), self._settler(expr, assume, tangle)
        forms = [(best := direct.settled(expr, assumed), direct.trail)]
        if has_reductions(best):
            for before, start in ((apart, apart.settled(expr, assumed)), (None, unrolled(best, _MOST_UNROLLED))):
                if start not in (expr, best):
                    again = self._settler(expr, assume, size, (before or direct).trail)
                    again.moved(start if before else best, start, Place(assumed), how=DEFINITION)
                    forms.append((again.settled(start, assumed), again.trail))
        return min(forms, key=lambda form: cost_of(form[0], size))

    def _settled_assumption(self, assume: Expr, cost: Cost) -> Expr:
        """With its reductions in the forms that those of the question will get, too."""
        assume = inline_lets(assume)
        if not has_reductions(assume):
            return assume
        return build.all_of(dict.fromkeys([assume, self._settler(assume, TRUE, cost).settled(assume, TRUE)]))

    def _settler(self, expr: Expr, assume: Expr, cost: Cost, trail: Sequence[Move] = ()) -> Settler:
        scalar = self._for_parts_of(expr)._for_parts_of(assume)
        laws = dict.fromkeys(
            rule for stage in (Stage.ALGEBRA, Stage.QUESTIONS) for rule in scalar.book.at(stage).running
        )
        return Settler(scalar, scalar.book.with_running(laws, ()), cost, trail)
