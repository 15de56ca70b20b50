"""The `select` stage: the cheapest instructions for a device, by the rules and `operator` lines of that stage."""

from .choice import cheapest_instructions

__all__ = ["cheapest_instructions"]
