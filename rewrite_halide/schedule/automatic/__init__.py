"""A schedule from a pipeline's structure and a cost model. It gives the same results at every size."""

from .gpu_fit import spread_over_gpu, without_schedule
from .schedule import Automatic, schedule_automatically, schedule_plainly
from .script import script_of

__all__ = [
    "Automatic",
    "schedule_automatically",
    "schedule_plainly",
    "script_of",
    "spread_over_gpu",
    "without_schedule",
]
