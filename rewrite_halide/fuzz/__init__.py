"""Random pipelines and expressions, through the whole compiler and against the interpreter."""

from .campaign import Trial, fuzz
from .comparisons.checks import check_expressions, check_pipeline
from .comparisons.pipelines import pixels
from .diagnosis import Failure
from .stopwatch import Timed, time_in_batches

__all__ = ["Failure", "Timed", "Trial", "check_expressions", "check_pipeline", "fuzz", "pixels", "time_in_batches"]
