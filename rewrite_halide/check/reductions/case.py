"""Decides a law."""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice
from typing import cast

import numpy as np

from ...ir.buffers import Array
from ...ir.nodes import FALSE, TRUE
from ...rules.language import Instance
from ..cases import Case, Refutation, as_text
from ..smt.solver import Solver
from .bodies import has_equal_parts
from .counterexamples import described, refutation
from .laws import Law, may_be_infinite
from .lemmas import Lemmas
from .proving.goals import Goal, exact_goal, general_goal
from .proving.prover import Effort, proves
from .search import large_draws, middling_draws, plainest_first, shrunk, small_draws
from .trials import SALT, Outcome

_MOST_LEMMAS, _NEAREST_LEMMAS = 6, 2  # only after the nearest is induction tried


class LawCase(Case):
    def __init__(self, instance: Instance, lemmas: Lemmas) -> None:
        self.law, self._lemmas, self._is_reversed = Law.of(instance), lemmas, instance.is_reversed
        self.choices, self.nodes, self.is_real = instance.choices, self.law.nodes, instance.is_real

    def decide(self, solver: Solver, is_patient: bool) -> Refutation | bool:
        law = self.law
        if general_goal(law) in solver.proved:
            return True
        if found := refutation(small_draws(law), self._is_reversed):
            return found
        if _proves(law, solver, Effort.GLANCE) or has_equal_parts(law, solver):
            return True
        return (
            proves(general_goal(law), solver, Effort.BRIEF)
            or refutation(middling_draws(law), self._is_reversed)
            or _proves(law, solver, Effort.BRIEF)
            or refutation(large_draws(law), self._is_reversed)
            or (is_patient and (self._follows_from_a_lemma(solver) or _proves(law, solver, Effort.FULL)))
        )

    def _follows_from_a_lemma(self, solver: Solver) -> bool:
        for position, law in enumerate(islice(self._lemmas.restatements(self.law, solver), _MOST_LEMMAS)):
            if _proves(law, solver, Effort.GLANCE) or has_equal_parts(law, solver):
                return True
            if position < _NEAREST_LEMMAS and proves(general_goal(law), solver, Effort.BRIEF):
                return True
        return False

    def search(self) -> Refutation | None:
        """`decide` has looked already, since that costs less than a long search for a proof."""
        return None

    def never_applies(self, solver: Solver) -> str | None:
        if self.law.guard is TRUE or any(len(points[SALT.name]) for _, points in small_draws(self.law)):
            return None
        goal = exact_goal(self.law, assumes_no_overflow=False)
        return (
            "its guard can never hold"
            if proves(Goal(goal.given, ((TRUE, FALSE),), goal.ranges), solver, Effort.BRIEF)
            else None
        )

    def new_overflow(self, solver: Solver) -> str | None:
        if not self.law.rhs.type.is_index or not (found := self._example(lambda outcome: outcome.right.overflows)):
            return None
        made, kept = ("left", "right") if self._is_reversed else ("right", "left")
        return f"{found[0]}the {made} side overflows and the {kept} side does not"

    def caution(self) -> str | None:
        def changes_infinity(outcome: Outcome) -> Array:
            left = outcome.left.value
            return cast(Array, np.isinf(left) & (left != outcome.right.value))

        if not (self.is_real and may_be_infinite(self.law.lhs) and (found := self._example(changes_infinity))):
            return None
        place, outcome = found
        was, becomes = (as_text(side.value[0]) for side in (outcome.left, outcome.right))
        return f"{place}it turns {was}, which is not a real number, into {becomes}; a guard on the extent prevents that"

    def _example(self, test: Callable[[Outcome], Array]) -> tuple[str, Outcome] | None:
        for trials, points in small_draws(self.law):
            for point in plainest_first(self.law, points, trials.shows(points, test)):
                return described(trials, shrunk(trials, point, lambda some: trials.shows(some, test)))[1:]  # noqa: B023
        return None


def _proves(law: Law, solver: Solver, effort: Effort) -> bool:
    """The plainer goals come first."""
    has_integers = any(each.is_integer for each in (law.lhs.type, *law.functions.values()))
    exact = (exact_goal(law, assumes_no_overflow) for assumes_no_overflow in (False, True)[: 1 + has_integers])
    return proves(general_goal(law), solver, effort) or any(proves(goal, solver, effort) for goal in exact)
