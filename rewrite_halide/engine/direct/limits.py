"""What a condition says of the terms in it, by the lines of `limits.rules`."""

from __future__ import annotations

from typing import NamedTuple

from ...ir.nodes import TRUE, Expr, Op
from ...ir.traversal import children
from ...ir.types import I32
from ...rules.language import Stage
from .matching import MIRRORED
from .rewriting import current_rewriter

_MOST_FACTS = 64


class Limit(NamedTuple):
    """What is known of an int32 term where it is used."""

    term: Expr
    min: Expr | None
    max: Expr | None


def limits_of(condition: Expr) -> list[Limit]:
    rewriter = current_rewriter()
    solver = rewriter.at(Stage.LIMITS)
    # Each with the comparison that it comes from. One that has none is also read from right to left.
    facts: list[tuple[Expr, Op | None]] = [(condition, None)]
    limits: dict[Limit, None] = {}
    for fact, source in facts:
        if not isinstance(fact, Op):
            continue
        is_comparison = fact.op in MIRRORED and fact.args[0].type == I32
        found: list[tuple[Expr, Op | None]] = [(part, None) for part in fact.args if fact.op == "and"]
        if is_comparison and not source:
            found.append((mirrored := Op(fact.type, MIRRORED[fact.op], fact.args[::-1]), mirrored))
        if is_comparison and fact.op in ("le", "ge"):
            term, end = fact.args
            limits[Limit(term, None, end) if fact.op == "le" else Limit(term, end, None)] = None
        if len(facts) < _MOST_FACTS and (not source or fact.args[0] in (source.args[0], *children(source.args[0]))):
            alternatives = solver.alternatives(fact, rewriter)
            found += [(new, fact if is_comparison else None) for new, guard in alternatives if guard is TRUE]
        facts += [each for each in found if all(each[0] is not known for known, _ in facts)]
    return list(limits)
