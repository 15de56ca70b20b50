"""The cheapest term of each class, with a repeated subterm paid for each time."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable
from itertools import count

from .graph import Choice, ENode, Graph, reachable


def extract_tree(graph: Graph) -> Choice:
    """Knuth's generalisation of Dijkstra's algorithm. A class with no finite term is left out.

    With negative costs the choice is still acyclic, but may not be the cheapest.
    """
    users: dict[int, list[ENode]] = defaultdict(list)
    unsettled_children: dict[ENode, int] = {}
    ready: list[tuple[float, int, ENode]] = []
    arrival = count()
    for nodes in graph.values():
        for node in nodes:
            unsettled_children[node] = len(node.children)
            for child in node.children:
                users[child].append(node)
            if not node.children:
                heapq.heappush(ready, (node.cost, next(arrival), node))

    choice: Choice = {}
    totals: dict[int, float] = {}
    while ready:
        total, _, node = heapq.heappop(ready)
        if node.eclass in choice:
            continue
        choice[node.eclass], totals[node.eclass] = node, total
        for user in users[node.eclass]:
            unsettled_children[user] -= 1
            if not unsettled_children[user] and user.eclass not in choice:
                cost = user.cost + sum([totals[child] for child in user.children])
                heapq.heappush(ready, (cost, next(arrival), user))
    return choice


def usable_part(graph: Graph, roots: Iterable[int]) -> Graph:
    """The nodes that some finite term of a root could use. A root that has no such term has no nodes."""
    finite = extract_tree(graph)
    usable = {eclass: [node for node in graph[eclass] if all(c in finite for c in node.children)] for eclass in finite}
    return reachable(usable, roots)
