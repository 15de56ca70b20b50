"""What a profile asks of a device, and what it gets back, as plain data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from .emitted import Emitted

# A task uses the row of a probe's table that its number gives. The count is prime, so that tasks seldom share one.
ROWS = 509
MARK_STRIDE = 16  # in words: a cache line for each task's mark


@dataclass(frozen=True)
class Probed:
    """A program's kernels again, each with a table of words as a further argument."""

    counting: Emitted  # each task adds to the counters in its row, which have two words each
    counters: int
    marking: Emitted | None  # each task keeps a mark in its row: from 1 up while it runs, and then 0


class Measurements(NamedTuple):
    """Those of one run of the pipeline, but for the samples, which are of many."""

    seconds: list[float]  # by kernel: the median over the timed runs
    launches: list[int]  # by kernel
    tasks: list[int]  # by kernel
    runs: int  # that were timed
    bytes_to_device: int
    bytes_to_host: int
    counts: list[int]  # by counter
    samples: dict[int, int]  # by mark
    marked_seconds: list[float]  # by kernel, with the marks in it; empty if none were sampled
