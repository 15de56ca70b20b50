"""From a pipeline's definitions and schedules to a program of loops, loads and stores."""

from ..schedule.target import Target
from .driver import Lowered, loop_nest_text, lower

__all__ = ["Lowered", "Target", "loop_nest_text", "lower"]
