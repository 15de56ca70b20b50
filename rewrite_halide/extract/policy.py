"""How a compilation chooses among equal terms."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from .costs import DEVICE_COSTS, Cost, DeviceCosts, StatedCosts, TypedCosts
from .dag import extract_dag
from .extractors import Extractor, Problem, solve
from .graph import Choice, Graph, dag_cost
from .tree import usable_part


@dataclass(frozen=True)
class Policy:
    """By default, greedily and at the costs of the device."""

    cost: Cost | None = None
    extractor: Extractor = "greedy"
    seconds: float = 10  # for each extraction
    seed: int = 0

    @property
    def is_usual(self) -> bool:
        return self.cost is None and self.extractor == "greedy"

    @property
    def device_costs(self) -> DeviceCosts | None:
        """Those of the kind of device that `cost` names, if it names one."""
        return next((costs for costs in DEVICE_COSTS.values() if costs.untyped == self.cost), None)

    def vector_costs(self, device: str) -> TypedCosts:
        """For the algebra, which weighs an operator's cost by how often it runs."""
        usual = (self.device_costs or DEVICE_COSTS[device]).vectors
        return usual if self.cost is None or self.device_costs else StatedCosts(**vars(usual), stated=self.cost)

    def choose(self, graph: Graph, roots: Sequence[int], known: Choice | None = None) -> Choice:
        """An acyclic choice for the roots. `known` is one already, and its nodes may be copies of the graph's."""
        if self.is_usual or not roots:
            return extract_dag(graph, roots, known)
        # Later passes need an extent or a stride that is constant to be written as one, whatever that costs.
        offered = {c: [node for node in nodes if node.op == "const"] or nodes for c, nodes in graph.items()}
        usable = usable_part(offered, roots)
        start = {
            eclass: next((n for n in nodes if (n.op, n.children, n.data) == (old.op, old.children, old.data)), nodes[0])
            for eclass, nodes in usable.items()
            if known and (old := known.get(eclass))
        }
        choice, bound = solve(self.extractor, Problem(usable, roots, start or None, self.seconds, self.seed))
        if self.extractor == "ilp" and bound is not None and bound < dag_cost(choice, roots):
            warnings.warn(f"ilp did not show a choice to be optimal in {self.seconds:g} seconds", RuntimeWarning, 1)
        return choice
