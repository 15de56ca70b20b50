"""Cost models and extractors, over a plain exported graph."""

from .costs import CPU, SIZE, Cost, CostFunction, CostModel, NodeInfo
from .dag import extract_dag
from .extractors import EXTRACTORS, Extractor, Problem, solve
from .graph import Choice, ENode, Graph
from .policy import Policy
from .tree import extract_tree, usable_part

__all__ = [
    "CPU",
    "EXTRACTORS",
    "SIZE",
    "Choice",
    "Cost",
    "CostFunction",
    "CostModel",
    "ENode",
    "Extractor",
    "Graph",
    "NodeInfo",
    "Policy",
    "Problem",
    "extract_dag",
    "extract_tree",
    "solve",
    "usable_part",
]
