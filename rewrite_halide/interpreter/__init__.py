"""The meaning of the IR, in NumPy. Every later step must keep it."""

from .arithmetic import FUNCTIONS, OVERFLOWS, convert
from .expressions import Evaluator, Overflow, evaluate, evaluate_each
from .pipelines import run_pipeline
from .reductions import Steps
from .statements import StoreObserver, execute, run_program
from .whole_numbers import LONGEST_SHIFT, ON_WHOLE_NUMBERS

__all__ = [
    "FUNCTIONS",
    "LONGEST_SHIFT",
    "ON_WHOLE_NUMBERS",
    "OVERFLOWS",
    "Evaluator",
    "Overflow",
    "Steps",
    "StoreObserver",
    "convert",
    "evaluate",
    "evaluate_each",
    "execute",
    "run_pipeline",
    "run_program",
]
