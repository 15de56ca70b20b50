"""The cheapest way to compute integer expressions in a CPU's vectors, by the rules of `device.rules`."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import cast

from ...extract import SIZE, ENode, extract_dag
from ...extract.lane_costs import lane_cost
from ...ir.nodes import Expr
from ..encoding.decoding import decode
from ..encoding.export import Exported
from ..encoding.schema import TYPES
from ..encoding.terms import Terms
from .engine import Engine

_ANALYSES = ("terms", "folding", "intervals", "inequalities", "overflow")
_MOST_ROUNDS = 6  # each ends where a constant must be folded
_TIE_BREAK = 0.01  # of the cost by size, which prefers what was written


def for_lanes(engine: Engine) -> Engine:
    """One with the device's rules in place of the others, and the same reports."""
    other = copy(engine)
    other.book = engine.book.for_lanes
    return other


def cheapest_in_lanes(engine: Engine, groups: Sequence[Sequence[Expr]]) -> list[list[Expr]]:
    """The expressions are scalar. Those of one group are computed together, and so may share their parts."""
    terms = Terms()
    numbers = [[*map(terms.context().add, group)] for group in groups]
    with for_lanes(engine).run(terms, analyses=_ANALYSES) as run:
        # No rule here undoes another or regroups a sum, so they can run to their end.
        for _ in range(_MOST_ROUNDS):
            run.settle("terms", "intervals", "inequalities-steps", "overflow", "ask", "rewrite")
            before = run.sizes
            run.analyse(_ANALYSES)
            if run.sizes == before:
                break
        exported = Exported(run.snapshot(), terms, SIZE)
    types = {eclass: TYPES[nodes[0].data[1]] for eclass, nodes in exported.graph.items()}
    constants = {n.eclass: n.data[2] for nodes in exported.graph.values() for n in nodes if n.op == "const"}

    def priced(node: ENode) -> ENode:
        last = node.children[-1] if node.children else node.eclass
        cost = lane_cost(node.op, types[node.eclass], types[last], constants.get(last))
        return replace(node, cost=cost + _TIE_BREAK * node.cost)

    safe = exported.without_overflow(variables_are_exact=False)
    graph = {eclass: [*map(priced, nodes)] for eclass, nodes in safe.items()}
    roots = [exported.class_of[number] for group in numbers for number in group]
    choice = extract_dag(graph, roots, {eclass: priced(node) for eclass, node in exported.given.items()})
    found = iter(cast(list[Expr], decode(choice, roots, terms)))
    return [[next(found) for _ in group] for group in groups]
