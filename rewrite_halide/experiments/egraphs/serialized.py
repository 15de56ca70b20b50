"""The JSON of egraph-serialize, which extraction-gym, egg and egglog exchange."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...extract import ENode, Graph
from ...ir.errors import HalideError


class Named(NamedTuple):
    """A graph with names to show. Each node's `op` is its label, and its `data` is its id."""

    graph: Graph
    roots: tuple[int, ...]
    class_ids: dict[int, str]
    types: dict[int, str]


def to_json(named: Named) -> str:
    graph, roots, ids, types = named
    nodes = {
        node.data: {
            "op": node.op,
            "children": [graph[child][0].data for child in node.children],  # a node stands for its class
            "eclass": ids[eclass],
            "cost": node.cost,
        }
        for eclass, members in graph.items()
        for node in members
    }
    class_data = {ids[eclass]: {"type": types[eclass]} for eclass in graph if eclass in types}
    return json.dumps({"nodes": nodes, "root_eclasses": [ids[r] for r in roots], "class_data": class_data}, indent=1)


def from_json(text: str, file: str, roots: Sequence[str] = ()) -> Named:
    """Nodes that are subsumed or of infinite cost are left out."""
    try:
        return _read(json.loads(text), roots)
    except json.JSONDecodeError as error:
        raise HalideError(f"{file}:{error.lineno}:{error.colno}: this is not JSON: {error.msg}") from None
    except RecursionError:
        raise HalideError(f"{file}: this is nested too deep to be an e-graph") from None
    except (ValueError, OverflowError) as error:
        raise HalideError(f"{file}: {error}") from None


def _read(document: Any, given_roots: Sequence[str]) -> Named:
    if not isinstance(document, dict) or not isinstance(nodes := document.get("nodes"), dict):
        raise ValueError('expected an object in which "nodes" maps each id to a node')
    numbers: dict[str, int] = {}
    class_of = {}
    for id_, node in nodes.items():
        if not isinstance(node, dict) or not isinstance(node.get("eclass"), str | int):
            raise ValueError(f'node {id_!r} must be an object with an "eclass"')
        class_of[id_] = numbers.setdefault(str(node["eclass"]), len(numbers))

    graph: Graph = {eclass: [] for eclass in numbers.values()}
    known = numbers | class_of  # some writers name a child by its class
    for id_, node in nodes.items():
        children, cost = node.get("children", []), node.get("cost", 1)
        if not isinstance(children, list):
            raise ValueError(f'"children" of node {id_!r} must be a list')
        if missing := [child for child in children if str(child) not in known]:
            raise ValueError(f"node {id_!r} has the child {missing[0]!r}, but no node has that id")
        cost = math.inf if cost is None else cost  # as serde writes infinity
        if not isinstance(cost, int | float) or not cost > -math.inf:
            raise ValueError(f'"cost" of node {id_!r} must be a number, not {cost!r}')
        if math.isfinite(cost) and not node.get("subsumed"):
            operands = tuple([known[str(child)] for child in children])
            graph[class_of[id_]].append(ENode(class_of[id_], str(node.get("op", "")), operands, float(cost), id_))

    roots = list(given_roots) or document.get("root_eclasses")
    if not roots or not isinstance(roots, list):
        raise ValueError('"root_eclasses" lists no class; name one with --root, or roots= in Python')
    if missing := [root for root in roots if str(root) not in numbers]:
        raise ValueError(f"the root {missing[0]!r} is not the class of any node")
    data = document.get("class_data")
    types = {
        numbers[id_]: str(entry["type"])
        for id_, entry in (data.items() if isinstance(data, dict) else ())
        if id_ in numbers and isinstance(entry, dict) and entry.get("type")
    }
    return Named(graph, tuple(numbers[str(root)] for root in roots), {n: id_ for id_, n in numbers.items()}, types)
