"""Random pipelines and expressions, through the whole compiler and against the interpreter."""

from .campaign import Trial, fuzz
from .checks import check_expressions, check_pipeline
from .diagnosis import Failure
from .pipelines import pixels

__all__ = ["Failure", "Trial", "check_expressions", "check_pipeline", "fuzz", "pixels"]
