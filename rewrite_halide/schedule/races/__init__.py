"""Whether the iterations of an update can run together."""

from .hazards import Update
from .verdicts import Race, Races, precedes

__all__ = ["Race", "Races", "Update", "precedes"]
