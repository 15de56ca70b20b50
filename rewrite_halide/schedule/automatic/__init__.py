"""A schedule from a search over a cost model, for the sizes that are known or usual."""

from .schedule import Automatic, schedule_automatically
from .script import script_of

__all__ = ["Automatic", "schedule_automatically", "script_of"]
