"""The meaning of the IR, in NumPy. Every later step must keep it."""

from .expressions import Overflow, evaluate, evaluate_each
from .statements import execute, run_program

__all__ = ["Overflow", "evaluate", "evaluate_each", "execute", "run_program"]
