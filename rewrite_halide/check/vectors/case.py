"""Decides a rewrite with vectors or loads, at every count of lanes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from ...ir import build
from ...ir.nodes import TRUE, Const
from ...ir.printer import to_infix
from ...rules.language import ONE_LANE, Instance
from ..cases import Refutation, place_of, values_of
from ..scalars.case import ScalarCase, examine, plainest
from ..scalars.claims import Claim, Points, conjuncts, differ, unfolded
from ..scalars.proofs import Finding
from ..scalars.search import search_with_hypothesis
from ..smt.solver import Solver
from .lanes import LaneClaim, equal_lanes, fitting_counts, reads_within_span
from .trial import Trial

# A counterexample is sought within each of these in turn. The last is the most lanes that the interpreter is given.
_LIMITS = (8, 512, 1 << 20)

_Confirm = Callable[[LaneClaim, Points, Finding], Refutation | None]


class VectorCase(ScalarCase):
    def __init__(self, instance: Instance) -> None:
        assert instance.shape
        self._shape, self._lanes = instance.shape, equal_lanes(instance)
        self._counts = [unfolded(count) for count in dict.fromkeys(self._shape.lanes.values())]
        super().__init__(instance, self._lanes.claim)

    def decide(self, solver: Solver, is_patient: bool) -> Refutation | bool:
        is_proved = True
        for about, confirm in self._claims():
            if about.claim in solver.proved:  # counts and spans are the same at every type
                continue
            found = examine(about.claim, solver, is_patient)
            if found.is_proved:
                solver.proved.add(about.claim)
                continue
            is_proved = False
            for limit in _LIMITS if found.point is not None else ():
                claim = self._within(about.claim, limit)
                if refutation := self._confirmed(about, confirm, claim, examine(claim, solver, is_patient=False)):
                    return refutation
            if confirm == self._misfit:  # the other claims rest on this one
                return self._confirmed(about, confirm, about.claim, found) or False
        return is_proved

    def search(self) -> Refutation | None:
        for about, confirm in self._claims():
            claim = self._within(about.claim, _LIMITS[1])
            point = None if claim.is_real else search_with_hypothesis(claim, 30)
            if refutation := self._confirmed(about, confirm, claim, Finding(point=point)):
                return refutation
        return None

    def never_applies(self, solver: Solver) -> str | None:
        cause = super().never_applies(solver)
        return "no counts of lanes fit its left side" if cause and self.instance.guard is TRUE else cause

    def shown(self, point: Points) -> Points:
        return Trial(self.instance, self._lanes, point).shown

    def _claims(self) -> Iterator[tuple[LaneClaim, _Confirm]]:
        if self._shape.owed is not TRUE:
            yield fitting_counts(self.instance), self._misfit
        yield self._lanes, self._difference
        for about in reads_within_span(self.instance):
            yield about, self._stray_read

    def _within(self, claim: Claim, limit: int) -> Claim:
        limits = (build.le(count, limit) for count in self._counts if not isinstance(count, Const))
        return replace(claim, guard=build.all_of([claim.guard, *limits]))

    def _confirmed(self, about: LaneClaim, confirm: _Confirm, claim: Claim, found: Finding) -> Refutation | None:
        point = plainest(claim, found)
        refutation = None if point is None else confirm(about, point, found)
        return refutation and replace(refutation, description=refutation.description + self.direction)

    @property
    def _names(self) -> tuple[str, str]:
        """Of the side that is matched, and of the one that is made."""
        return ("right", "left") if self.instance.is_reversed else ("left", "right")

    def _misfit(self, about: LaneClaim, point: Points, found: Finding) -> Refutation | None:
        trial, (matched, made) = Trial(self.instance, about, point), self._names
        value, shown = trial.number, trial.shown
        before, after = self._shape.lanes[self.instance.lhs], self._shape.lanes[self.instance.rhs]
        if after is not ONE_LANE and value(before) != value(after):
            said = f"the count of lanes is {value(before)} on the {matched} side, but {value(after)} on the {made}"
        else:
            needs = conjuncts(unfolded(self._shape.owed))
            need = to_infix(next((each for each in needs if not value(each)), build.all_of(needs))).replace("`", "")
            said = f"the lanes of the {made} side don't fit, since they need {need}"
        return Refutation(values_of(shown), place_of(shown) + said)

    def _difference(self, about: LaneClaim, point: Points, found: Finding) -> Refutation | None:
        trial = Trial(self.instance, about, point)
        if not (sides := trial.sides()):
            return None
        left, right = (side.lanes[trial.lane : trial.lane + 1] for side in sides)
        if not (differ(left, right)[0] if found.unbounded_right is None else sides[1].overflows):
            return None
        said = f"in lane {trial.lane} of {len(sides[0].lanes)} {self.sides(left[0], right[0], found)}"
        return Refutation({"lane": trial.lane, **values_of(trial.shown)}, place_of(trial.shown) + said)

    def _stray_read(self, about: LaneClaim, point: Points, found: Finding) -> Refutation | None:
        trial, (matched, made) = Trial(self.instance, about, point), self._names
        if not (sides := trial.sides()):
            return None
        for buffer, indices in sides[1].read.items():
            first, last = min(sides[0].read[buffer]), max(sides[0].read[buffer])
            for index in (each for each in indices if not first <= each <= last):
                span = f"{buffer}[{first}]" + f" to {buffer}[{last}]" * (first != last)
                said = f"the {made} side reads {buffer}[{index}], but the {matched} side reads only {span}"
                return Refutation(values_of(trial.shown), place_of(trial.shown) + said)
        return None
