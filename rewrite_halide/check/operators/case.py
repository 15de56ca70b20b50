"""Decides an `operator` line."""

from __future__ import annotations

from ...ir.nodes import TRUE
from ...rules.language import Meaning
from ..cases import Case, Refutation
from ..scalars.case import never_applies
from ..smt.solver import Solver
from .bench import Bench, claim_of


class OperatorCase(Case):
    """The cases of one line share a bench."""

    def __init__(self, meaning: Meaning, bench: Bench) -> None:
        self._meaning, self._bench = meaning, bench
        self.choices, self.nodes = meaning.choices, ()

    def decide(self, solver: Solver, is_patient: bool) -> Refutation | bool:
        return self._bench.verdict(self._meaning, solver)

    def search(self) -> None:
        return None

    def never_applies(self, solver: Solver) -> str | None:
        is_never = self._meaning.guard is not TRUE and never_applies(claim_of(self._meaning), solver)
        return "its guard can never hold" if is_never else None

    @property
    def obstacle(self) -> str | None:
        return self._bench.obstacle
