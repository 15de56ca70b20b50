"""Derivations of results about reductions. The engine works on those in steps, so none has to be searched for."""

from __future__ import annotations

from collections.abc import Sequence

from ..engine import Engine
from ..engine.reductions import LawEngine
from ..ir.nodes import Expr
from ..rules.language import Rule, Stage
from .engines import truth_of, without
from .steps import Derivation, Step

_SCALAR = "the rules and analyses of scalars"


def derive_by_laws(
    engine: Engine, start: Expr, result: Expr, assumption: Expr, needed: Sequence[Rule] | None
) -> Derivation:
    laws = (rule for rule in engine.book.rules if (rule.settings.stages or set()) & {Stage.ALGEBRA, Stage.QUESTIONS})
    fewer = without(engine, [] if needed is None else [law for law in laws if law not in needed])
    assert isinstance(fewer, LawEngine)
    moves = (fewer.simplification if truth_of(result) is None else fewer.proof)(start, assumption)[1]
    steps, term = [], start
    for new, by in [*((move.term, ", ".join(move.laws) or move.how or _SCALAR) for move in moves), (result, _SCALAR)]:
        if new is not term:
            steps.append(Step(new, term, new, by))
            term = new
    return Derivation(start, tuple(steps), assumption, engine.book.fast_math)
