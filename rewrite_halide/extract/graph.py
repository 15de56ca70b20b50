"""An e-graph as plain data."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True, eq=False)
class ENode:
    eclass: int
    op: str
    children: tuple[int, ...]
    cost: float
    data: Any = None  # whatever its maker needs to rebuild the term


Graph = dict[int, list[ENode]]
Choice = dict[int, ENode]


def chosen_classes(choice: Choice, roots: Iterable[int]) -> Iterator[int]:
    """The classes that an acyclic choice reaches from the roots, each once, after its children."""
    seen: set[int] = set()
    stack = [(root, False) for root in roots]
    while stack:
        eclass, finished = stack.pop()
        if finished:
            yield eclass
        elif eclass not in seen:
            seen.add(eclass)
            stack.append((eclass, True))
            stack += [(child, False) for child in choice[eclass].children]


def dag_cost(choice: Choice, roots: Iterable[int]) -> float:
    return sum(choice[eclass].cost for eclass in chosen_classes(choice, roots))


def tree_cost(choice: Choice, roots: Iterable[int]) -> float:
    """With a subterm paid for at each use."""
    roots = list(roots)
    totals: dict[int, float] = {}
    for eclass in chosen_classes(choice, roots):
        totals[eclass] = choice[eclass].cost + sum(totals[child] for child in choice[eclass].children)
    return sum(totals[root] for root in roots)


def least_cost(graph: Graph) -> float:
    """No choice costs less. It is 0 unless some costs are negative."""
    return sum(min([0.0, *(node.cost for node in nodes)]) for nodes in graph.values())


def reachable(graph: Graph, roots: Iterable[int]) -> Graph:
    """The classes that some term of a root could use."""
    found: Graph = {}
    pending = list(roots)
    while pending:
        eclass = pending.pop()
        if eclass not in found:
            found[eclass] = graph.get(eclass, [])
            pending += [child for node in found[eclass] for child in node.children]
    return found
