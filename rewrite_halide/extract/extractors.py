"""The extractors, behind one interface."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .dag import extract_dag
from .graph import Choice, Graph
from .ilp import extract_ilp
from .tree import extract_tree


class Problem(NamedTuple):
    graph: Graph  # in which each root has a finite term
    roots: Sequence[int]
    known: Choice | None  # an acyclic choice to improve on
    seconds: float
    seed: int


# Gives an acyclic choice, and if it can, a lower bound on the DAG cost of any.
Extractor = Callable[[Problem], tuple[Choice, float | None]]

EXTRACTORS: dict[str, Extractor] = {
    "tree": lambda problem: (extract_tree(problem.graph), None),
    "greedy": lambda problem: (extract_dag(problem.graph, problem.roots, problem.known), None),
    "ilp": lambda problem: extract_ilp(*problem[:3], seconds=problem.seconds, seed=problem.seed),
}
