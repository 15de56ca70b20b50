"""The schedules that need no search: every Func stored, and written schedules fitted to a GPU."""

from .census import Census, Entry
from .gpu_fit import spread_over_gpu, without_schedule
from .operations import operations_in
from .schedule import in_defined_order, schedule_plainly, takes_step
from .usual import UsualValues

__all__ = [
    "Census",
    "Entry",
    "UsualValues",
    "in_defined_order",
    "operations_in",
    "schedule_plainly",
    "spread_over_gpu",
    "takes_step",
    "without_schedule",
]
