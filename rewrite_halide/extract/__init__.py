"""Cost models and extractors, over a plain exported graph."""

from .costs import CPU, SIZE, CostModel
from .dag import extract_dag
from .graph import Choice, ENode, Graph
from .tree import extract_tree

__all__ = ["CPU", "SIZE", "Choice", "CostModel", "ENode", "Graph", "extract_dag", "extract_tree"]
