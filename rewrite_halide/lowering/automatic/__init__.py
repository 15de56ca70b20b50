"""A schedule from a pipeline's structure and a cost model. It gives the same results at every size."""

from .schedule import Automatic, schedule_automatically, schedule_plainly
from .script import script_of

__all__ = ["Automatic", "schedule_automatically", "schedule_plainly", "script_of"]
