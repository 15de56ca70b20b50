"""Timing rivals against each other in one run.

They take turns, so that a slow spell of the machine falls on all alike, and each is judged by its median.
"""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Mapping

Rivals = Mapping[str, Callable[[], object]]


def time_in_turns(rivals: Rivals, rounds: int = 15, calls: int = 1, rest: float = 0.0) -> dict[str, float]:
    """The median seconds that a call takes.

    Each turn starts with a call that is not timed, which compiles, warms the caches and wakes the threads.
    A `rest` in seconds before each turn lets the previous rival's threads stop spinning.
    """
    names = list(rivals)
    samples: dict[str, list[float]] = {name: [] for name in names}
    for round_ in range(rounds):
        first = round_ % len(names)
        for name in names[first:] + names[:first]:
            time.sleep(rest)
            rivals[name]()
            start = time.perf_counter()
            for _ in range(calls):
                rivals[name]()
            samples[name].append((time.perf_counter() - start) / calls)
    return {name: statistics.median(seconds) for name, seconds in samples.items()}


def print_table(seconds: Mapping[str, float], subject: str) -> None:
    """Each time, and how many times as fast as that rival the subject is."""
    width = max(map(len, seconds))
    print(f"{'':{width}}  {'ms':>9}  speed of {subject}")
    for name, taken in seconds.items():
        print(f"{name:{width}}  {taken * 1e3:9.3f}  {taken / seconds[subject]:.2f}x")
