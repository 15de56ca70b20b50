"""A workbench for experiments in equality saturation."""

from .algebra import from_sympy, to_sympy
from .egraph import EGraph, Extraction, read_egraph
from .reports import Iteration, Report, Stop
from .results import Results
from .saturation import Saturation, saturate
from .settings import NodeInfo
from .suggestions import Suggestion, suggest
from .sweeps import run_experiment

__all__ = [
    "EGraph",
    "Extraction",
    "Iteration",
    "NodeInfo",
    "Report",
    "Results",
    "Saturation",
    "Stop",
    "Suggestion",
    "from_sympy",
    "read_egraph",
    "run_experiment",
    "saturate",
    "suggest",
    "to_sympy",
]
