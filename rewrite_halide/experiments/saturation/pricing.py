"""From a checkpoint to an e-graph with costs."""

from __future__ import annotations

import pickle

from ...engine.encoding import TYPES, Exported, constant_of, decode
from ...extract import SIZE, Choice, Cost, CostModel, ENode, NodeInfo
from ...extract.graph import chosen_classes, reachable
from ...ir.nodes import Const, Expr, Node, Variable
from ...ir.operators import OPERATORS
from ...ir.printer import to_infix, to_text
from ..egraphs.egraph import EGraph
from ..egraphs.serialized import Named
from .jobs import Query


class Priced:
    """Only nodes that bring no new overflow are kept, as in the compiler."""

    def __init__(self, query: Query, tables: bytes, cost: Cost) -> None:
        self._terms, root, _, _ = query.encode()
        exported = Exported(pickle.loads(tables), self._terms, SIZE)
        self._root, self._fields, self._cost = exported.class_of[root], list(self._terms.fields), cost
        self._weights = exported.weights
        safe = reachable(exported.without_overflow(variables_are_exact=not query.is_statement), [self._root])
        self._constants = {
            eclass: self._constant(node) for eclass, nodes in safe.items() for node in nodes if node.data[0] == "Const"
        }
        # An extractor takes the first of equals, and the compiler's own costs put the usual spelling first.
        priced = {
            node: self._priced(node, f"{eclass}.{index}")
            for eclass, nodes in safe.items()
            for index, node in enumerate(sorted(nodes, key=lambda node: node.cost))
        }
        self._original = {new.data: old for old, new in priced.items()}
        graph: dict[int, list[ENode]] = {eclass: [] for eclass in safe}
        for node in priced.values():
            graph[node.eclass].append(node)
        known = {eclass: priced[exported.given[eclass]] for eclass in chosen_classes(exported.given, [self._root])}
        types = {eclass: nodes[0].data[1] for eclass, nodes in safe.items() if nodes}
        self.egraph = EGraph(Named(graph, (self._root,), {c: str(c) for c in safe}, types), known, self._spell)

    def node(self, choices: dict[str, str]) -> Node:
        choice = {int(eclass): self._original[id_] for eclass, id_ in choices.items()}
        return decode(choice, [self._root], self._terms)[0]

    def _spell(self, choice: Choice) -> str:
        node = self.node({str(eclass): choice[eclass].data for eclass in chosen_classes(choice, [self._root])})
        return to_infix(node) if isinstance(node, Expr) else to_text(node)

    def _constant(self, node: ENode) -> Const:
        return constant_of(TYPES[node.data[1]], node.data[2])

    def _priced(self, node: ENode, id_: str) -> ENode:
        values = tuple([self._constants[c].value if c in self._constants else None for c in node.children])
        weight = self._weights.get(node, 1) if isinstance(self._cost, CostModel) else 1
        cost = weight * self._cost.of(NodeInfo(node.op, node.data[1], values))
        return ENode(node.eclass, self._label(node), node.children, float(cost), id_)

    def _label(self, node: ENode) -> str:
        table, type_, number = node.data
        if table == "Const":
            return to_infix(self._constant(node))
        if table in ("Var", "Load", "Other"):
            shell = self._fields[number]
            name = getattr(shell, "name", "")
            return name if isinstance(shell, Variable) else f"{type(shell).__name__.lower()} {name}".strip()
        if node.op in ("cast", "reinterpret"):
            return f"{node.op} {type_}"
        return (node.op in OPERATORS and OPERATORS[node.op].symbol) or node.op
