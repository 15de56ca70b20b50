"""A workbench for experiments in equality saturation."""

from ..extract import ENode, NodeInfo, Problem
from .algebra import from_sympy, to_sympy
from .egraphs.egraph import EGraph, Extraction, read_egraph
from .saturation.reports import Iteration, Report, Stop
from .saturation.runs import Saturation, saturate
from .suggestions.suggester import Suggestion, suggest
from .sweeps.results import Results
from .sweeps.running import run_experiment

__all__ = [
    "EGraph",
    "ENode",
    "Extraction",
    "Iteration",
    "NodeInfo",
    "Problem",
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
