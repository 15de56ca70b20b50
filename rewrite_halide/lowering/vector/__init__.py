"""Loops as lanes."""

from .accesses import densify_accesses, steps_from_ramp
from .interleaving import interleave_accesses
from .neighbours import LONGEST_RUN_BITS, Run, join_neighbours, run_in
from .phases import compute_in_phases
from .prefetching import prefetch_streams
from .scans import vectorize_scans
from .scatters import vectorize_scatters
from .widening import vectorize_loops

__all__ = [
    "LONGEST_RUN_BITS",
    "Run",
    "compute_in_phases",
    "densify_accesses",
    "interleave_accesses",
    "join_neighbours",
    "prefetch_streams",
    "run_in",
    "steps_from_ramp",
    "vectorize_loops",
    "vectorize_scans",
    "vectorize_scatters",
]
