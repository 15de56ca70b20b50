"""Decides a rewrite that works lane by lane."""

from __future__ import annotations

from collections.abc import Callable

from ...ir.buffers import Array
from ...ir.nodes import TRUE
from ...rules.language import Instance
from ..cases import Case, Refutation, as_text, place_of, values_of
from ..smt.bits import APPROXIMATE
from ..smt.numbers import LooseIntegers
from ..smt.solver import Solver
from .claims import Claim, Points
from .proofs import QUICK, THOROUGH, Finding, decide, decide_by_cases, questions
from .search import every_point, point_count, random_points, search_with_hypothesis, smallest

_FEW_POINTS, _MANY_POINTS = 1 << 17, 1 << 25  # two and three 8-bit wildcards, and a bool


class ScalarCase(Case):
    def __init__(self, instance: Instance, claim: Claim | None = None) -> None:
        self.instance, self.claim = instance, claim or Claim.of(instance)
        self.choices, self.nodes, self.is_real = instance.choices, self.claim.nodes, instance.is_real

    def decide(self, solver: Solver, is_patient: bool) -> Refutation | bool:
        found = examine(self.claim, solver, is_patient)
        return self._refutation(found) or found.is_proved

    def search(self) -> Refutation | None:
        return None if self.is_real else self._refutation(Finding(point=search_with_hypothesis(self.claim)))

    def never_applies(self, solver: Solver) -> str | None:
        if not never_applies(self.claim, solver):
            return None
        return "a fold or the left side always overflows" if self.claim.guard is TRUE else "its guard can never hold"

    def new_overflow(self, solver: Solver) -> str | None:
        if not self.claim.adds_arithmetic or (point := _overflowing_point(self.claim, solver)) is None:
            return None
        made, kept = ("left", "right") if self.instance.is_reversed else ("right", "left")
        return f"{place_of(self.shown(point))}the {made} side overflows and the {kept} side does not"

    def shown(self, point: Points) -> Points:
        """A point of the claim, in the rule's own names."""
        return point

    def sides(self, start: object, goal: object, found: Finding) -> str:
        """What the side that is matched gives, and what the other does, in words."""
        if found.unbounded_right is not None:
            exact = bool(found.unbounded_right) if self.claim.rhs.type.is_bool else found.unbounded_right
            goal = f"{exact} on unbounded integers, where it overflows"
        left, right = (goal, start) if self.instance.is_reversed else (start, goal)
        return f"the left side is {as_text(left)}, but the right side is {as_text(right)}"

    @property
    def direction(self) -> str:
        return " (from right to left)" * self.instance.is_reversed

    def _refutation(self, found: Finding) -> Refutation | None:
        if (point := plainest(self.claim, found)) is None:
            return None
        outcome = self.claim.run(point)
        description = place_of(point) + self.sides(outcome.left[0], outcome.right[0], found)
        if outcome.guard_overflows[0]:
            description += "; the guard holds on unbounded integers, where it overflows"
        return Refutation(values_of(point), description + self.direction)


def examine(claim: Claim, solver: Solver, is_patient: bool) -> Finding:
    if claim.is_real:
        from .reals import decide_real  # sympy is slow to import

        return decide_real(claim, solver)
    points = random_points(claim)
    if claim.run(points).refutes.any():
        return Finding(point=points)
    attempts: tuple[Callable[[], Finding], ...] = (
        lambda: _exhaust(claim, _FEW_POINTS),
        lambda: decide(claim, solver, QUICK),
        lambda: _exhaust(claim, _MANY_POINTS),
        lambda: decide_by_cases(claim, solver) if is_patient else Finding(),
        lambda: decide(claim, solver, THOROUGH) if is_patient else Finding(),
    )
    for attempt in attempts:
        found = attempt()
        if found.is_proved or found.point is not None:
            return found
    return Finding()


def plainest(claim: Claim, found: Finding) -> Points | None:
    """The one point to show of those that were found."""
    if found.point is None or found.unbounded_right is not None or claim.is_real:
        return found.point
    return smallest(claim.wildcards, found.point, lambda points: claim.run(points).refutes) or found.point


def _exhaust(claim: Claim, limit: int) -> Finding:
    if point_count(claim) > limit:
        return Finding()
    # Each device has its own sin and exp, so what holds of the interpreter's is no proof.
    is_proof = not claim.operators & APPROXIMATE
    for points in every_point(claim):
        outcome = claim.run(points)
        if outcome.refutes.any():
            return Finding(point=points)
        is_proof &= not (outcome.applies & outcome.right_overflows | outcome.guard_overflows).any()
    return Finding(is_proof)


def never_applies(claim: Claim, solver: Solver) -> bool:
    if not claim.is_real and claim.run(random_points(claim, 256)).applies.any():
        return False
    for question in questions(claim, solver):
        answer = question.ask()
        if answer.is_impossible or (answer.model is not None and question.encoding.script.is_exact):
            return answer.is_impossible
    return False


def _overflowing_point(claim: Claim, solver: Solver) -> Points | None:
    def overflows(points: Points) -> Array:
        outcome = claim.run(points)
        return outcome.applies & outcome.right_overflows

    if (found := smallest(claim.wildcards, random_points(claim), overflows)) is not None:
        return found
    for question in questions(claim, solver):
        if not isinstance(question.encoding.integers, LooseIntegers):
            answer = question.ask(question.right_fails)
            point = question.point(answer)
            if answer.is_impossible or (point is not None and (found := smallest(claim.wildcards, point, overflows))):
                break
    return found
