"""The meaning of the IR, in NumPy. Every later step must keep it."""

from .expressions import Overflow, evaluate, evaluate_each
from .pipelines import run_pipeline
from .statements import execute, run_program

__all__ = ["Overflow", "evaluate", "evaluate_each", "execute", "run_pipeline", "run_program"]
