"""A cheap term with a shared subterm paid for once, by local search."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from .graph import Choice, ENode, Graph, chosen_classes, dag_cost
from .tree import extract_tree

_NOISE = 1e-9


def extract_dag(graph: Graph, roots: Sequence[int], known: Choice | None = None) -> Choice:
    """Improve the tree-optimal choice one class at a time. The result is no dearer than `known`, an acyclic choice."""
    cheapest = extract_tree(graph)
    starts = [cheapest] if known is None else [cheapest, cheapest | known]
    return min((_Search(graph, roots, start).run() for start in starts), key=lambda found: dag_cost(found, roots))


class _Search:
    def __init__(self, graph: Graph, roots: Sequence[int], start: Choice) -> None:
        self.graph, self.roots, self.choice = graph, roots, dict(start)
        self.uses: Counter[int] = Counter()
        self.count(roots, +1)

    def run(self) -> Choice:
        improved = True
        while improved:
            improved = False
            for eclass in list(chosen_classes(self.choice, self.roots)):
                for node in self.graph[eclass]:
                    if self.uses[eclass] and node is not self.choice[eclass]:
                        improved |= self.try_switch(node)
        return self.choice

    def try_switch(self, new: ENode) -> bool:
        if not all(child in self.choice for child in new.children):
            return False
        old = self.choice[new.eclass]
        change = new.cost - old.cost + self.count(new.children, +1) - self.count(old.children, -1)
        if change < -_NOISE and new.eclass not in chosen_classes(self.choice, set(new.children) - {*old.children}):
            self.choice[new.eclass] = new
            return True
        self.count(old.children, +1)
        self.count(new.children, -1)
        return False

    def count(self, classes: Iterable[int], step: int) -> float:
        """Add or remove one use of each class. Gives the cost of the classes that come into or go out of use."""
        total = 0.0
        threshold = max(step, 0)
        stack = list(classes)
        while stack:
            eclass = stack.pop()
            self.uses[eclass] += step
            if self.uses[eclass] == threshold:
                node = self.choice[eclass]
                total += node.cost
                stack += node.children
        return total
