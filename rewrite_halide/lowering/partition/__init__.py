"""Loop partitioning: a loop becomes a prologue, a steady state without the rare cases, and an epilogue."""

from .loops import partition_loops
from .report import Finding, PartitionReport

__all__ = ["Finding", "PartitionReport", "partition_loops"]
