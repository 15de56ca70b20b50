"""Equality saturation. Only this package imports egglog."""

from .queries import Engine
from .saturation import Limits, Report, Stop

__all__ = ["Engine", "Limits", "Report", "Stop"]
