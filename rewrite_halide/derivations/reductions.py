"""Derivations of results about reductions. The engine works on those in steps, so none has to be searched for."""

from __future__ import annotations

from collections.abc import Sequence

from ..engine import Engine
from ..engine.reductions import LawEngine, Move
from ..ir.nodes import Expr
from ..ir.printer import to_infix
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
    for new, by in [*((move.term, _in_words(move)) for move in moves), (result, _SCALAR)]:
        if new is not term:
            steps.append(Step(new, term, new, by))
            term = new
    return Derivation(start, tuple(steps), assumption, engine.book.fast_math)


def _in_words(move: Move) -> str:
    uses = (
        f"{law}, with {', '.join(f'{wildcard} = {to_infix(term)}' for wildcard, term in pairs)}" if pairs else law
        for law, pairs in move.laws
    )
    return "; ".join(dict.fromkeys(uses)) or move.how or _SCALAR
