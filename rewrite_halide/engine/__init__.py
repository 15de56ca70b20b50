"""Equality saturation. Only this package imports egglog."""

from .queries.engine import Engine
from .saturation.runs import Limits, Report, Stop

__all__ = ["Engine", "Limits", "Report", "Stop"]
