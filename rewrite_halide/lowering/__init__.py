"""From a pipeline's definitions and schedules to a program of loops, loads and stores."""

from .driver import Lowered, loop_nest_text, lower, schedule_text
from .target import Target

__all__ = ["Lowered", "Target", "loop_nest_text", "lower", "schedule_text"]
