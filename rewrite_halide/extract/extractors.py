"""The extractors, ours and users', behind one interface."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from numbers import Real
from typing import NamedTuple

from ..ir.errors import HalideError
from ..plugins import Plugin
from .dag import extract_dag
from .graph import Choice, ENode, Graph, dag_cost
from .tree import extract_tree

_ROUNDING = 1e-9


class Problem(NamedTuple):
    """What an extractor is given."""

    graph: Graph  # each class's nodes. Every node is a part of some finite term
    roots: Sequence[int]
    known: Choice | None  # an acyclic choice to improve on
    seconds: float
    seed: int


# An acyclic choice, and if it is known, a lower bound on the DAG cost of any.
Answer = tuple[Choice, float | None]
Extractor = str | Plugin


def _by_tree(problem: Problem) -> Answer:
    for node in (node for nodes in problem.graph.values() for node in nodes if node.cost < 0):
        raise HalideError(
            f"the extractor tree takes no negative cost, but a node {node.op!r} has one: use greedy or ilp"
        )
    return extract_tree(problem.graph), None


def _by_ilp(problem: Problem) -> Answer:
    from .ilp import extract_ilp

    return extract_ilp(*problem[:3], seconds=problem.seconds, seed=problem.seed)


EXTRACTORS: dict[str, Callable[[Problem], Answer]] = {
    "tree": _by_tree,
    "greedy": lambda problem: (extract_dag(problem.graph, problem.roots, problem.known), None),
    "ilp": _by_ilp,
}


def solve(extractor: Extractor, problem: Problem) -> Answer:
    """A user's extractor gets a copy of the problem, and its answer is checked."""
    if isinstance(extractor, str):
        return EXTRACTORS[extractor](problem)
    graph, roots, known, *rest = problem
    copied = {eclass: list(nodes) for eclass, nodes in graph.items()}
    answer = extractor(Problem._make([copied, tuple(roots), known and dict(known), *rest]))
    given, bound = answer if isinstance(answer, tuple) and len(answer) == 2 else (answer, None)
    if not isinstance(given, Mapping):
        raise extractor.refusal(f"gave {repr(answer)[:80]}; expected a dict from each class to one of its nodes")
    choice = _checked(extractor, given, graph, roots)
    if bound is None:
        return choice, None
    cost = dag_cost(choice, roots)
    if not isinstance(bound, Real) or not -float("inf") < float(bound) <= cost + _ROUNDING * abs(cost):
        raise extractor.refusal(f"gave the lower bound {repr(bound)[:80]} for a choice that costs {cost:.10g}")
    return choice, min(float(bound), cost)


def _checked(extractor: Plugin, given: Mapping[int, ENode], graph: Graph, roots: Sequence[int]) -> Choice:
    """The part of a choice that the roots use."""
    choice: Choice = {}
    pending = list(roots)
    while pending:
        if (eclass := pending.pop()) not in choice:
            if (node := given.get(eclass)) is None:
                raise extractor.refusal(f"chose no node for the class {eclass}, which its term needs")
            if not any(node is member for member in graph[eclass]):
                raise extractor.refusal(f"chose {repr(node)[:120]} for the class {eclass}, which has no such node")
            choice[eclass] = node
            pending += node.children
    try:
        TopologicalSorter({eclass: node.children for eclass, node in choice.items()}).prepare()
    except CycleError as error:
        raise extractor.refusal(f"chose a cycle, through the classes {str(error.args[1][1:])[1:-1][:80]}") from None
    return choice
