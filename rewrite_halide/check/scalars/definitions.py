"""Decides whether a line of the `define` stage keeps to what C defines."""

from __future__ import annotations

from ...ir.nodes import FALSE, TRUE
from ...rules.language import Instance, flaw_as_definition, within_c
from ..cases import Refutation
from ..smt.solver import Solver
from .case import ScalarCase
from .claims import Claim
from .proofs import Finding


class DefinitionCase(ScalarCase):
    def __init__(self, instance: Instance) -> None:
        self._flaw = flaw_as_definition(instance)
        super().__init__(instance, Claim(FALSE if self._flaw else within_c(instance), TRUE, TRUE))

    def decide(self, solver: Solver, is_patient: bool) -> Refutation | bool:
        if self._flaw:
            return Refutation({}, self._flaw)
        return self.claim.lhs is TRUE or super().decide(solver, is_patient)

    def sides(self, start: object, goal: object, found: Finding) -> str:
        return "the right side gives its own operator an operand for which C does not define it"
