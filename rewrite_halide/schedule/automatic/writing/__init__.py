"""A plan as a scheduled pipeline, and that as Python calls."""

from .functions import Copies, Writer

__all__ = ["Copies", "Writer"]
