"""A cheap term with a shared subterm paid for once, by local search."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import count
from math import inf

from .graph import Choice, ENode, Graph, chosen_classes, dag_cost
from .tree import extract_tree

_NOISE = 1e-9
_STEPS_PER_NODE = 300  # weighing a switch can visit a whole term, which is quadratic in a deep one


def extract_dag(graph: Graph, roots: Sequence[int], known: Choice | None = None) -> Choice:
    """Improve the tree-optimal choice one class at a time. It is no dearer than `known`, an acyclic choice."""
    cheapest = extract_tree(graph)
    starts = [cheapest] if known is None else [cheapest, cheapest | known]
    return min((_Search(graph, roots, start).run() for start in starts), key=lambda found: dag_cost(found, roots))


class _Search:
    def __init__(self, graph: Graph, roots: Sequence[int], start: Choice) -> None:
        self.graph, self.roots, self.choice = graph, roots, dict(start)
        self.uses: Counter[int] = Counter()
        self.steps_left = _STEPS_PER_NODE * sum(map(len, graph.values()))
        self.moves = count()
        self.use(roots, +1)

    def run(self) -> Choice:
        improved = True
        while improved:
            improved = False
            for eclass in list(chosen_classes(self.choice, self.roots)):
                for node in self.graph[eclass]:
                    if self.steps_left > 0 and self.uses[eclass] and node is not self.choice[eclass]:
                        improved |= self.try_switch(node)
        return self.choice

    def try_switch(self, new: ENode) -> bool:
        if not all(child in self.choice for child in new.children):
            return False
        old = self.choice[new.eclass]
        change = new.cost - old.cost + self.use(new.children, +1) - self.use(old.children, -1)
        if change < -_NOISE and self.make_room(new):
            self.choice[new.eclass] = new
            return True
        self.use(old.children, +1)
        self.use(new.children, -1)
        return False

    @cached_property
    def place(self) -> dict[int, tuple[float, ...]]:
        """An order in which a class comes after its children. (..., n, inf) comes just before (..., inf)."""
        return {eclass: (index, inf) for index, eclass in enumerate(chosen_classes(self.choice, self.choice))}

    def make_room(self, new: ENode) -> bool:
        """Move whatever the node needs to before its class, unless that would close a cycle."""
        place, own = self.place, self.place[new.eclass]
        late: set[int] = set()
        pending = list(new.children)
        while pending:
            if (eclass := pending.pop()) == new.eclass:
                return False
            if place[eclass] > own and eclass not in late:
                late.add(eclass)
                pending += self.choice[eclass].children
        for eclass in sorted(late, key=place.__getitem__):
            place[eclass] = (*own[:-1], next(self.moves), inf)
        return True

    def use(self, classes: Iterable[int], step: int) -> float:
        """Add or remove one use of each class. Gives the cost of those that come into or go out of use."""
        total = 0.0
        threshold = max(step, 0)
        stack = list(classes)
        while stack:
            eclass = stack.pop()
            self.steps_left -= 1
            self.uses[eclass] += step
            if self.uses[eclass] == threshold:
                node = self.choice[eclass]
                total += node.cost
                stack += node.children
        return total
