"""`autotune`: the best few automatic schedules are timed on the device, and the fastest is kept."""

from .report import Trial, Tuning
from .session import autotune

__all__ = ["Trial", "Tuning", "autotune"]
