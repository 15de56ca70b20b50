"""What a condition says of the terms in it, by the lines of `limits.rules`."""

from __future__ import annotations

from typing import NamedTuple

from ...ir.nodes import TRUE, Expr, Op
from ...ir.types import I32
from ...rules.language.model import Stage
from .matching import MIRRORED
from .rewriting import current_rewriter

_MOST_FACTS = 48


class Limit(NamedTuple):
    """What is known of an int32 term where it is used."""

    term: Expr
    min: Expr | None
    max: Expr | None


def limits_of(condition: Expr) -> list[Limit]:
    rewriter = current_rewriter()
    solver = rewriter.at(Stage.LIMITS)
    # A comparison that was not derived from another is also read from right to left.
    facts, seen, limits = [(condition, True)], {condition}, []
    for fact, is_given in facts:
        if not isinstance(fact, Op) or len(facts) > _MOST_FACTS:
            continue
        is_comparison = fact.op in MIRRORED and fact.args[0].type == I32
        found = [(part, True) for part in fact.args] if fact.op == "and" else []
        if is_comparison and is_given:
            found.append((Op(fact.type, MIRRORED[fact.op], fact.args[::-1]), False))
        if is_comparison and fact.op in ("le", "ge"):
            term, end = fact.args
            limits.append(Limit(term, None, end) if fact.op == "le" else Limit(term, end, None))
        found += [(new, not is_comparison) for new, guard in solver.alternatives(fact, rewriter) if guard is TRUE]
        facts += [each for each in dict.fromkeys(found) if each[0] not in seen]
        seen.update(new for new, _ in found)
    return limits
