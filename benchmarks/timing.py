"""Timing rivals against each other in one run.

They take turns, so that a slow spell of the machine falls on all alike, and each is judged by its median.
"""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial

Rivals = Mapping[str, Callable[[], object]]
Turns = Mapping[str, Callable[[], float | None]]
REST = 0.005  # Halide's and PoCL's threads spin for a while after their work


def seconds_of(run: Callable[[], object], calls: int = 1) -> float:
    """The mean seconds of some calls."""
    start = time.perf_counter()
    for _ in range(calls):
        run()
    return (time.perf_counter() - start) / calls


def timed_turn(run: Callable[[], object], calls: int) -> float:
    """The mean seconds of some calls, after one that is not timed: it compiles, warms the caches and wakes threads."""
    run()
    return seconds_of(run, calls)


def take_turns(turns: Turns, rounds: int, rest: float = 0.0) -> dict[str, float]:
    """The median of the seconds that each rival's turns report. A turn that reports None was sat out.

    A `rest` in seconds before each turn lets the previous rival's threads stop spinning.
    """
    names = list(turns)
    samples: dict[str, list[float]] = {name: [] for name in names}
    for round_ in range(rounds if names else 0):
        first = round_ % len(names)
        for name in names[first:] + names[:first]:
            time.sleep(rest)
            if (seconds := turns[name]()) is not None:
                samples[name].append(seconds)
    return {name: statistics.median(seconds) for name, seconds in samples.items() if seconds}


def time_in_turns(rivals: Rivals, rounds: int = 15, calls: int = 1, rest: float = 0.0) -> dict[str, float]:
    """The median seconds that a call takes, for rivals in this process."""
    return take_turns({name: partial(timed_turn, run, calls) for name, run in rivals.items()}, rounds, rest)


def print_table(seconds: Mapping[str, float], subject: str) -> None:
    """Each time, and how many times as fast as that rival the subject is."""
    width = max(map(len, seconds))
    print(f"{'':{width}}  {'ms':>9}  speed of {subject}")
    for name, taken in seconds.items():
        print(f"{name:{width}}  {taken * 1e3:9.3f}  {taken / seconds[subject]:.2f}x")
