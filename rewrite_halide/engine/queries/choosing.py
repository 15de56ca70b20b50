"""A run's choice among equal terms, at a user's costs or by a user's extractor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...extract import Choice, CostFunction, CostModel, ENode, Graph, NodeInfo, Policy
from ...extract.graph import reachable
from ..encoding import TYPES, Exported, constant_of

# Under it, a node costs only what breaks ties.
NO_COSTS = CostModel({}, {}, 0)


def describer(exported: Exported) -> Callable[[ENode], NodeInfo]:
    """What a cost function is told of each node of a run."""
    leaves = (node for nodes in exported.graph.values() for node in nodes if node.data[0] == "Const")
    values = {node.eclass: constant_of(TYPES[node.data[1]], node.data[2]).value for node in leaves}
    for node in (node for nodes in exported.graph.values() for node in nodes if node.op == "broadcast"):
        if node.children[0] in values:
            values[node.eclass] = values[node.children[0]]
    return lambda node: NodeInfo(node.op, node.data[1], tuple(map(values.get, node.children)))


def chosen(policy: Policy, exported: Exported, graph: Graph, roots: Sequence[int], known: Choice) -> Choice:
    """`graph` is a part of the exported one, which has `NO_COSTS` if the policy has a cost function."""
    if isinstance(cost := policy.cost, CostFunction):
        described = describer(exported)
        graph = {
            eclass: [replace(n, cost=n.cost + exported.weights.get(n, 1) * cost.of(described(n))) for n in nodes]
            for eclass, nodes in reachable(graph, roots).items()
        }
    return policy.choose(graph, roots, known)


def exported_costs(policy: Policy, usual: CostModel) -> CostModel:
    """Those to export a run with."""
    return NO_COSTS if isinstance(policy.cost, CostFunction) else policy.cost or usual
