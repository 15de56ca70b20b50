"""Instrumented copies of a program's kernels, which count what they move and show which Func they are in."""

from .probes import Counted, Legend, Quantity, probed

__all__ = ["Counted", "Legend", "Quantity", "probed"]
