"""Loops as lanes."""

from .accesses import densify_accesses, steps_from_ramp
from .interleaving import interleave_accesses
from .prefetching import prefetch_streams
from .widening import vectorize_loops

__all__ = ["densify_accesses", "interleave_accesses", "prefetch_streams", "steps_from_ramp", "vectorize_loops"]
