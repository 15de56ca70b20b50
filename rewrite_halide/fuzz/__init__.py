"""Random pipelines and expressions, through the whole compiler and against the interpreter."""

from .campaign import Trial, fuzz
from .comparisons.checks import check_expressions, check_formula, check_pipeline
from .comparisons.pipelines import pixels
from .comparisons.samples import samples
from .diagnosis import Failure
from .speed import SpeedTrial, check_speed, fuzz_speed
from .stopwatch import Timed, time_in_batches

__all__ = [
    "Failure",
    "SpeedTrial",
    "Timed",
    "Trial",
    "check_expressions",
    "check_formula",
    "check_pipeline",
    "check_speed",
    "fuzz",
    "fuzz_speed",
    "pixels",
    "samples",
    "time_in_batches",
]
